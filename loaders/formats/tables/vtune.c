// VTune's top-down report as CSV. A function's depth is the number of spaces before its name.
#include "loaders/formats/tables/tree_rows.h"
#include "loaders/input/table.h"

#include <math.h>

enum {
    FUNCTION,
    SELF_TIME,
    MODULE
};

static const Column columns[] = {
    [FUNCTION] = {{"functionstack"}, COLUMN_NAME, true},
    [SELF_TIME] = {{"cputimeself", "cputimeeffectivetimeself"}, COLUMN_NUMBER, false},
    [MODULE] = {{"module"}, COLUMN_TEXT, false},
};

static const char remedy[] = "export it with `vtune -report top-down -call-stack-mode all -column=\"CPU Time:Self\","
                             "Module -format csv -csv-delimiter comma`";

static Sniff vtune_sniff(const Input *input) {
    Table table;
    if (!table_open(&table, input, columns, COUNT_OF(columns), true, NULL))
        return SNIFF_NO;
    table_free(&table);
    return SNIFF_SURE;
}

static void read_row(Table *table, TreeRows *tree) {
    Cell function = table_cell(table, FUNCTION);
    TreeRow row = {.level = function.indent, .stack = NO_ID, .thread = NO_ID, .has_self = true};
    // A row with a bad number still is the parent of the rows under it.
    if (table_number(table, SELF_TIME, &row.self.time))
        row.self.time = round(row.self.time * table_time_unit(table, SELF_TIME, 1e9));
    else
        row.self.time = 0;
    const TreeRow *parent = tree_rows_parent(tree, row.level);
    if (parent || !str_is_nocase(function.text, "Total")) {
        Spelling spelling = spelling_in_module(table_cell(table, MODULE).text, function.text);
        row.stack =
            builder_stack(tree->frames->builder, parent ? parent->stack : NO_ID, frames_add(tree->frames, spelling));
    }
    tree_rows_add(tree, &row);
}

static bool vtune_load(const Load *load, Error *error) {
    Table table;
    if (!table_open(&table, load->input, columns, COUNT_OF(columns), false, load->progress))
        return error_set(error, remedy, "no header with a Function Stack column was found");
    Frames frames = frames_open(load);
    TreeRows tree = {.frames = &frames};
    while (table_has(&table, SELF_TIME) && table_next(&table))
        read_row(&table, &tree);
    tree_rows_finish(&tree);
    tree_rows_emit(&tree, "cpu-time", UNIT_NANOSECONDS, EVENT_MEASURED);

    const char *lacking = table_has(&table, SELF_TIME) ? "rows with time" : "CPU Time:Self column";
    bool ok = tree.times.rows.count || lines_fail_empty(&table.lines, lacking, remedy, error);
    tree_rows_free(&tree);
    frames_close(&frames);
    return table_close(&table, load->builder, error) && ok;
}

const Format vtune_format = {
    .name = "vtune", .summary = "VTune's top-down CSV", .sniff = vtune_sniff, .load = vtune_load};
