#include "loaders/formats/firefox/firefox_table.h"

#include <math.h>

static const struct {
    const char *table, *name;
} COLUMNS[FIREFOX_COLUMNS] = {
    [SAMPLE_STACK] = {"samples", "stack"},
    [SAMPLE_TIME] = {"samples", "time"},
    [SAMPLE_TIME_DELTA] = {"samples", "timeDeltas"},
    [SAMPLE_WEIGHT] = {"samples", "weight"},
    [SAMPLE_PROCESSOR_TIME] = {"samples", "threadCPUDelta"},
    [STACK_FRAME] = {"stackTable", "frame"},
    [STACK_PREFIX] = {"stackTable", "prefix"},
    [STACK_PREFIX_OFFSET] = {"stackTable", "prefixOffset"},
    [FRAME_FUNCTION] = {"frameTable", "func"},
    [FRAME_ADDRESS] = {"frameTable", "address"},
    [FRAME_LIBRARY] = {"frameTable", "lib"},
    [FRAME_LINE] = {"frameTable", "line"},
    [FRAME_INLINE_DEPTH] = {"frameTable", "inlineDepth"},
    [FRAME_FLAGS] = {"frameTable", "flags"},
    [FRAME_TEXT] = {"frameTable", "location"},
    [FUNCTION_NAME] = {"funcTable", "name"},
    [FUNCTION_RESOURCE] = {"funcTable", "resource"},
    [FUNCTION_FILE] = {"funcTable", "fileName"},
    [FUNCTION_SOURCE] = {"funcTable", "source"},
    [FUNCTION_FLAGS] = {"funcTable", "flags"},
    [RESOURCE_LIBRARY] = {"resourceTable", "lib"},
    [SOURCE_FILE] = {"sources", "filename"},
};

static const char *const MEMBERS[MEMBER_WEIGHT_TYPE] = {
    [MEMBER_META] = "meta",       [MEMBER_LIBRARIES] = "libs",           [MEMBER_SHARED] = "shared",
    [MEMBER_THREADS] = "threads", [MEMBER_PROCESSES] = "processes",      [MEMBER_PROFILE] = "profile",
    [MEMBER_NAME] = "name",       [MEMBER_PROCESS_NAME] = "processName", [MEMBER_PID] = "pid",
    [MEMBER_TID] = "tid",
};

// Where the columns of a Gecko table lie in its rows.
typedef struct {
    FirefoxColumn *columns[FIREFOX_COLUMNS];
    uint32_t places[FIREFOX_COLUMNS];
    size_t count;
} Schema;

static bool is_table(Str key) {
    for (size_t id = 0; id < FIREFOX_COLUMNS; id++)
        if (str_is(key, COLUMNS[id].table))
            return true;
    return false;
}

// NULL for a column that is not used, or has been read.
static FirefoxColumn *new_column(FirefoxObject *object, Str table, Str name) {
    for (size_t id = 0; id < FIREFOX_COLUMNS; id++)
        if (str_is(table, COLUMNS[id].table) && str_is(name, COLUMNS[id].name) && !object->columns[id].items) {
            vec_reserve(&object->columns[id], 1);
            return &object->columns[id];
        }
    return NULL;
}

static double read_cell(JsonScan *scan) {
    char first = scan_peek(scan);
    double value;
    if (scan_number(scan, &value))
        return value;
    scan->failed |= first == '-' || (first >= '0' && first <= '9');
    return NAN;
}

static void read_column(JsonScan *scan, FirefoxColumn *column) {
    if (!column)
        scan_value(scan);
    else if (scan_enter(scan, '['))
        while (scan_element(scan))
            vec_push(column, read_cell(scan));
}

static Schema read_schema(FirefoxObject *object, Str table, JsonScan scan) {
    Schema schema = {0};
    bool is_object = scan_enter(&scan, '{');
    for (Str name; is_object && scan_member(&scan, &name);) {
        uint32_t place = scan_index(&scan);
        FirefoxColumn *column = new_column(object, table, name);
        if (column) {
            schema.columns[schema.count] = column;
            schema.places[schema.count++] = place;
        }
    }
    return schema;
}

// A row may leave out the nulls at its end.
static void read_row(JsonScan *scan, const Schema *schema) {
    for (size_t i = 0; i < schema->count; i++)
        vec_push(schema->columns[i], NAN);
    bool is_array = scan_enter(scan, '[');
    for (size_t place = 0; is_array && scan_element(scan); place++) {
        double value = read_cell(scan);
        for (size_t i = 0; i < schema->count; i++)
            if (schema->places[i] == place)
                vec_last(schema->columns[i]) = value;
    }
}

static void read_table(FirefoxObject *object, Str table, JsonScan *scan) {
    JsonScan rows = {0};
    Schema schema = {0};
    bool is_object = scan_enter(scan, '{');
    for (Str key; is_object && scan_member(scan, &key);) {
        if (str_is(key, "schema"))
            schema = read_schema(object, table, scan_defer(scan));
        else if (str_is(key, "data"))
            rows = scan_defer(scan);
        else if (str_is(key, "weightType"))
            object->members[MEMBER_WEIGHT_TYPE] = scan_defer(scan);
        else
            read_column(scan, scan_peek(scan) == '[' ? new_column(object, table, key) : NULL);
    }
    if (!schema.count || scan->failed || !scan_enter(&rows, '['))
        return;
    while (scan_element(&rows))
        read_row(&rows, &schema);
    if (rows.failed)
        *scan = rows;
}

static void read_strings(FirefoxObject *object, JsonScan *scan) {
    if (!scan_enter(scan, '['))
        return;
    StrBuf scratch = {0};
    object->strings.count = 0;
    while (scan_element(scan)) {
        Str text = scan_text(scan, &scratch);
        vec_push(&object->strings, (Str){arena_copy(&object->arena, text), text.len});
    }
    strbuf_free(&scratch);
}

static void keep_member(FirefoxObject *object, Str key, JsonScan value) {
    for (size_t id = 0; id < COUNT_OF(MEMBERS); id++)
        if (str_is(key, MEMBERS[id]))
            object->members[id] = value;
}

FirefoxObject firefox_object_read(JsonScan *scan) {
    FirefoxObject object = {0};
    bool is_object = scan_enter(scan, '{');
    for (Str key; is_object && scan_member(scan, &key);) {
        if (is_table(key))
            read_table(&object, key, scan);
        else if (str_is(key, "stringArray") || str_is(key, "stringTable"))
            read_strings(&object, scan);
        else
            keep_member(&object, key, scan_defer(scan));
    }
    return object;
}

void firefox_object_free(FirefoxObject *object) {
    for (size_t id = 0; id < FIREFOX_COLUMNS; id++)
        vec_free(&object->columns[id]);
    vec_free(&object->strings);
    arena_free(&object->arena);
}

double firefox_cell(const FirefoxColumn *column, size_t row) {
    return row < column->count ? column->items[row] : NAN;
}

uint32_t firefox_index(const FirefoxColumn *column, size_t row) {
    double value = firefox_cell(column, row);
    return value >= 0 && value < NO_ID ? (uint32_t)value : NO_ID;
}
