// Visual Studio's call-tree CSV, from sampling or from instrumentation. Rows are in preorder; level 0 is the process.
#include "loaders/input/table.h"
#include "loaders/text/roots.h"
#include "loaders/text/tree_rows.h"

#include <math.h>

// Percentages and milliseconds have two decimals.
#define ROUNDING 0.005

// Each measure is a column of inclusive values followed by one of exclusive values, the best measure first.
enum {
    LEVEL,
    FUNCTION,
    MODULE,
    CALLS,
    SAMPLES,
    TIME = SAMPLES + 2,
    TIME_SHARE = TIME + 2,
    SAMPLE_SHARE = TIME_SHARE + 2,
    NO_MEASURE = SAMPLE_SHARE + 2
};

static const Column columns[] = {
    [LEVEL] = {"level", COLUMN_COUNT, false},
    [FUNCTION] = {"functionname", COLUMN_NAME, true},
    [MODULE] = {"modulename|module", COLUMN_TEXT, false},
    [CALLS] = {"numberofcalls", COLUMN_COUNT, false},
    [SAMPLES] = {"inclusivesamples", COLUMN_COUNT, false},
    [SAMPLES + 1] = {"exclusivesamples", COLUMN_COUNT, false},
    [TIME] = {"elapsedinclusivetime|totalcpu", COLUMN_NUMBER, false},
    [TIME + 1] = {"elapsedexclusivetime|selfcpu", COLUMN_NUMBER, false},
    [TIME_SHARE] = {"elapsedinclusivetime%|totalcpu%", COLUMN_NUMBER, false},
    [TIME_SHARE + 1] = {"elapsedexclusivetime%|selfcpu%", COLUMN_NUMBER, false},
    [SAMPLE_SHARE] = {"inclusivesamples%", COLUMN_NUMBER, false},
    [SAMPLE_SHARE + 1] = {"exclusivesamples%", COLUMN_NUMBER, false},
};

static const char remedy[] = "export the Call Tree view with its Level, inclusive and exclusive columns";

typedef struct {
    Table table;
    TreeRows tree;
    size_t measure;
    double scale; // From the measure's unit to the event's.
} Reader;

static size_t find_measure(const Table *table) {
    size_t measure = SAMPLES;
    while (measure < NO_MEASURE && !table_has(table, measure) && !table_has(table, measure + 1))
        measure += 2;
    return measure;
}

static Sniff vs_sniff(const Input *input) {
    Table table;
    if (!table_open(&table, input, columns, COUNT_OF(columns), true, NULL))
        return SNIFF_NO;
    bool is_ours = table_has(&table, LEVEL) || find_measure(&table) != NO_MEASURE;
    table_free(&table);
    return is_ours ? SNIFF_SURE : SNIFF_NO;
}

static bool read_amount(Reader *reader, size_t column, Amount *amount) {
    double value;
    if (!table_number(&reader->table, column, &value))
        return false;
    if (reader->measure == SAMPLES)
        amount->count = value;
    else
        amount->time = reader->measure == TIME ? round(value * reader->scale) : value;
    return true;
}

// A row with a bad number has no weight, and still is the parent of the rows under it.
static void read_values(Reader *reader, TreeRow *row) {
    TreeRow read = *row;
    double calls;
    if (!table_number(&reader->table, CALLS, &calls) || !read_amount(reader, reader->measure, &read.total) ||
        !read_amount(reader, reader->measure + 1, &read.self))
        return;
    read.has_total = table_has(&reader->table, reader->measure);
    read.has_self = table_has(&reader->table, reader->measure + 1);
    read.calls = tally_round(calls);
    *row = read;
}

static bool read_level(Table *table, size_t *level) {
    double value = (double)table_cell(table, FUNCTION).indent;
    if (table_has(table, LEVEL) && !table_number(table, LEVEL, &value))
        return false;
    *level = tally_round(value);
    if (!table_cell(table, FUNCTION).text.len)
        lines_skip(&table->lines, "it names no function");
    return table_cell(table, FUNCTION).text.len > 0;
}

// "app.exe", or in newer versions "app.exe (PID: 412)".
static bool read_process(Reader *reader, Str name, TreeRow *row) {
    Owner owner = OWNER_UNKNOWN;
    size_t at = str_find(name, " (PID: ");
    roots_read_process(str_slice(name, 0, at), &owner);
    if (at != STR_NOT_FOUND)
        number_parse_id(str_slice(name, at + strlen(" (PID: "), name.len - 1), &owner.pid);
    bool has_no_module = table_has(&reader->table, MODULE) && !table_cell(&reader->table, MODULE).text.len;
    if (owner.pid == NO_ID && !str_ends_nocase(owner.process, ".exe") && !(has_no_module && name.ptr[0] != '['))
        return false;
    row->thread = roots_thread(reader->tree.frames->builder, &owner);
    return true;
}

static LocationId read_location(Reader *reader) {
    Str name = table_cell(&reader->table, FUNCTION).text, module = table_cell(&reader->table, MODULE).text;
    Spelling spelling = spelling_parse(name, false);
    if (!spelling.module.len && module.len)
        spelling = spelling_in_module(module, name);
    // In an instrumented profile, a hexadecimal name is a .NET metadata token.
    if (table_has(&reader->table, CALLS) && spelling.flags & LOCATION_HAS_ADDRESS && !spelling.is_offset)
        spelling = (Spelling){.module = spelling.module, .name = name, .cause = CAUSE_UNNAMED_IN_INPUT};
    return frames_add(reader->tree.frames, spelling);
}

static void read_row(Reader *reader) {
    Builder *builder = reader->tree.frames->builder;
    TreeRow row = {.stack = NO_ID, .thread = NO_ID};
    if (!read_level(&reader->table, &row.level))
        return;
    read_values(reader, &row);
    const TreeRow *parent = tree_rows_parent(&reader->tree, row.level);
    if (parent || row.level || !read_process(reader, table_cell(&reader->table, FUNCTION).text, &row)) {
        StackId stack = parent ? parent->stack : NO_ID;
        if (parent && table_has(&reader->table, LEVEL) && row.level > parent->level + 1)
            stack = frames_left_out(reader->tree.frames, stack);
        row.thread = parent ? parent->thread : NO_ID;
        row.stack = builder_stack(builder, stack, read_location(reader));
    }
    tree_rows_add(&reader->tree, &row);
}

static void emit(const Reader *reader) {
    bool measured = table_has(&reader->table, CALLS);
    if (reader->measure == SAMPLES)
        tree_rows_emit(&reader->tree, NULL, UNIT_SAMPLES, 0);
    else if (reader->measure == TIME)
        tree_rows_emit(&reader->tree, measured ? "elapsed-time" : "cpu-time", UNIT_NANOSECONDS, EVENT_MEASURED);
    else
        tree_rows_emit(&reader->tree, measured ? "elapsed-percent" : "cpu-percent", UNIT_EVENTS, EVENT_MEASURED);
}

static bool vs_load(const Load *load, Error *error) {
    Frames frames = frames_open(load);
    Reader reader = {.tree.frames = &frames};
    Table *table = &reader.table;
    if (!table_open(table, load->input, columns, COUNT_OF(columns), false, load->progress))
        return error_set(error, remedy, "no header with a Function Name column was found");
    builder_source(load->builder)->platform = PLATFORM_WINDOWS;
    reader.measure = find_measure(table);
    reader.scale = reader.measure == TIME ? table_time_unit(table, TIME + 1, table_time_unit(table, TIME, 1e6)) : 1;
    reader.tree.has_counts = reader.measure == SAMPLES;
    reader.tree.rounding = ROUNDING * reader.scale;
    while (reader.measure != NO_MEASURE && table_next(table))
        read_row(&reader);
    tree_rows_finish(&reader.tree);
    emit(&reader);

    const char *lacking = reader.measure == NO_MEASURE ? "column of samples or time" : "rows with a cost";
    bool ok = reader.tree.counts.rows.count || reader.tree.times.rows.count ||
              lines_fail_empty(&table->lines, lacking, remedy, error);
    tree_rows_free(&reader.tree);
    frames_close(&frames);
    return table_close(table, load->builder, error) && ok;
}

const Format vs_format = {
    .name = "vs-csv", .summary = "Visual Studio's call-tree CSV", .sniff = vs_sniff, .load = vs_load};
