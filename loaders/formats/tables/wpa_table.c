#include "loaders/formats/tables/wpa_table.h"

#include <math.h>

static const Column columns[] = {
    [WPA_STACK] = {{"stack", "callstack", "newthreadstack"}, COLUMN_NAME, true},
    [WPA_PROCESS] = {{"process", "processname", "newprocess"}, COLUMN_TEXT, false},
    [WPA_THREAD_ID] = {{"threadid", "tid", "newthreadid"}, COLUMN_TEXT, false},
    [WPA_THREAD_NAME] = {{"threadname"}, COLUMN_TEXT, false},
    [WPA_COUNT] = {{"count", "countsum"}, COLUMN_COUNT, false},
    [WPA_WEIGHT] = {{"weight", "weightsum"}, COLUMN_NUMBER, false},
    [WPA_SHARE] = {{"%weight", "%weightsum", "weight%"}, COLUMN_NUMBER, false},
    [WPA_TIMESTAMP] = {{"timestamp"}, COLUMN_NUMBER, false},
    [WPA_LINE] = {{"line"}, COLUMN_TEXT, false},
};

static bool has_process_column(const Input *input) {
    static const Column others[] = {{{"process"}, COLUMN_TEXT, true},
                                    {{"threadid", "weight", "%weight"}, COLUMN_TEXT, true}};
    Table table;
    bool found = table_open(&table, input, others, COUNT_OF(others), true, NULL);
    table_free(&table);
    return found;
}

// In a tree, a row's own frame is drawn after bars, or at least indented under [Root].
WpaLayout wpa_table_layout(const Input *input) {
    Table table;
    if (!table_open(&table, input, columns, COUNT_OF(columns), true, NULL))
        return has_process_column(input) ? WPA_WITHOUT_STACKS : WPA_NONE;
    bool has_bars = false, has_root = false, has_paths = false;
    while (!has_bars && table_next(&table)) {
        Str stack = table_cell(&table, WPA_STACK).text;
        has_bars = str_starts(stack, "|");
        has_root |= str_is(stack, "[Root]");
        has_paths |= str_find_char(stack, '/') != STR_NOT_FOUND && !str_is(stack, "n/a");
    }
    table_free(&table);
    return has_bars || (has_root && !has_paths) ? WPA_TREE : WPA_FLAT;
}

bool wpa_table_open(Table *table, const Load *load, Error *error) {
    builder_source(load->builder)->platform = PLATFORM_WINDOWS;
    return table_open(table, load->input, columns, COUNT_OF(columns), false, load->progress) ||
           error_set(error, "in WPA, add the Stack column to the CPU Usage (Sampled) table and export that",
                     "the table has no Stack column");
}

static bool has_time(const Table *table) {
    return table_has(table, WPA_WEIGHT) || (table_has(table, WPA_SHARE) && !table_has(table, WPA_COUNT));
}

static double weight_scale(const Table *table) {
    return table_time_unit(table, WPA_WEIGHT, 1e6);
}

bool wpa_table_amount(Table *table, Amount *amount) {
    *amount = (Amount){.count = 1};
    if (table_has(table, WPA_COUNT) && !table_number(table, WPA_COUNT, &amount->count))
        return false;
    if (!table_has(table, WPA_WEIGHT))
        return !has_time(table) || table_number(table, WPA_SHARE, &amount->time);
    bool ok = table_number(table, WPA_WEIGHT, &amount->time);
    amount->time = round(amount->time * weight_scale(table));
    return ok;
}

static Str keep(Builder *builder, Str text) {
    return strpool_str(&builder_recording(builder)->strings, builder_string(builder, text));
}

void wpa_table_owner(const Table *table, Builder *builder, Owner *owner, bool *process, bool *thread) {
    Str process_text = table_cell(table, WPA_PROCESS).text, name = table_cell(table, WPA_THREAD_NAME).text;
    *process = process_text.len > 0;
    if (*process) {
        *owner = OWNER_UNKNOWN;
        roots_read_process(keep(builder, process_text), owner);
    }
    double id;
    bool has_id = number_parse(&table->style, table_cell(table, WPA_THREAD_ID).text, true, &id) == NUMBER_OK;
    if (has_id && id < NO_ID) {
        owner->tid = (uint32_t)id;
        owner->thread = (Str){0};
    }
    if (name.len)
        owner->thread = keep(builder, name);
    *thread = has_id || (name.len && !table_has(table, WPA_THREAD_ID));
}

// Weights have six decimals, or fewer after a spreadsheet; shares have two.
TreeRows wpa_table_rows(const Table *table, Frames *frames) {
    return (TreeRows){.frames = frames,
                      .has_counts = table_has(table, WPA_COUNT) || !has_time(table),
                      .rounding = table_has(table, WPA_WEIGHT) ? 0.005 * weight_scale(table) : 0.005};
}

void wpa_table_emit(const Table *table, const TreeRows *rows) {
    uint32_t flags = rows->has_counts ? 0 : EVENT_MEASURED;
    if (table_has(table, WPA_WEIGHT))
        tree_rows_emit(rows, "cpu-time", UNIT_NANOSECONDS, flags);
    else
        tree_rows_emit(rows, has_time(table) ? "cpu-percent" : NULL, UNIT_EVENTS, flags);
}
