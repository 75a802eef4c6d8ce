// A table of a Firefox profile, in either of its layouts. The "processed" format, which samply writes, has an array for
// each column. The "Gecko" format, which Firefox itself writes, has an array for each row and a schema.
#pragma once

#include "core/base/str.h"
#include "core/base/vec.h"

#include <jansson.h>

// Zeroed, it is a column that the table does not have.
typedef struct {
    const json_t *values;
    bool in_rows;
    size_t place; // Within each row.
} Column;

Column firefox_column(const json_t *table, const char *name);

static inline size_t column_size(Column column) {
    return json_array_size(column.values);
}

// NULL if there is no such row.
const json_t *column_value(Column column, size_t row);

// A cell that refers to a row of another table. NO_ID for null, a negative number, or anything else.
uint32_t column_index(Column column, size_t row);
uint32_t firefox_index(const json_t *value);

// A string's text; empty for anything else.
Str firefox_text(const json_t *value);
