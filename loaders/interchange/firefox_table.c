#include "loaders/interchange/firefox_table.h"

uint32_t firefox_index(const json_t *value) {
    double number = json_is_number(value) ? json_number_value(value) : -1;
    return number >= 0 && number < NO_ID ? (uint32_t)number : NO_ID;
}

Column firefox_column(const json_t *table, const char *name) {
    uint32_t place = firefox_index(json_object_get(json_object_get(table, "schema"), name));
    if (place != NO_ID)
        return (Column){json_object_get(table, "data"), true, place};
    return (Column){.values = json_object_get(table, name)};
}

const json_t *column_value(Column column, size_t row) {
    const json_t *value = json_array_get(column.values, row);
    return column.in_rows ? json_array_get(value, column.place) : value;
}

uint32_t column_index(Column column, size_t row) {
    return firefox_index(column_value(column, row));
}

Str firefox_text(const json_t *value) {
    return str_from(json_string_value(value));
}
