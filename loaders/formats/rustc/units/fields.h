// Members of the JSON objects that cargo and rustc write. The object may be NULL, or anything else.
#pragma once

#include "loaders/formats/rustc/units/build.h"

#include <jansson.h>

// Empty if it is not a string.
static inline Str field_text(const json_t *object, const char *key) {
    return str_from(json_string_value(json_object_get(object, key)));
}

// 0 if it is not an amount of memory.
static inline int64_t field_bytes(const json_t *object, const char *key) {
    json_int_t bytes = json_integer_value(json_object_get(object, key));
    return bytes > 0 && bytes < RSS_LIMIT ? bytes : 0;
}

static inline bool field_seconds(const json_t *object, const char *key, int64_t *time) {
    const json_t *seconds = json_object_get(object, key);
    return json_is_number(seconds) && time_from_seconds(json_number_value(seconds), time);
}

static inline bool field_nanoseconds(const json_t *object, const char *key, int64_t *time) {
    const json_t *nanoseconds = json_object_get(object, key);
    return json_is_number(nanoseconds) && time_from_seconds(json_number_value(nanoseconds) / SECOND, time);
}
