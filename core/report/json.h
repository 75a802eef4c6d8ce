// Writes JSON as it goes. The result is valid whatever bytes the texts hold, and has no raw control characters.
#pragma once

#include "core/base/str.h"

#include <stdio.h>

// Set `out` and zero the rest. A newline follows each outermost value, so several of them make JSON Lines.
typedef struct {
    FILE *out;
    size_t depth;
    bool needs_comma;
} JsonWriter;

// `key` is NULL for an element of an array and for the outermost value.
void jsonw_begin_object(JsonWriter *writer, const char *key);
void jsonw_end_object(JsonWriter *writer);
void jsonw_begin_array(JsonWriter *writer, const char *key);
void jsonw_end_array(JsonWriter *writer);
void jsonw_str(JsonWriter *writer, const char *key, Str text);
// NULL is written as null.
void jsonw_text(JsonWriter *writer, const char *key, const char *text);
void jsonw_number(JsonWriter *writer, const char *key, double value);
void jsonw_integer(JsonWriter *writer, const char *key, uint64_t value);
void jsonw_bool(JsonWriter *writer, const char *key, bool value);
void jsonw_null(JsonWriter *writer, const char *key);
