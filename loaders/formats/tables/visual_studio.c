// Visual Studio's call-tree CSV, from sampling or from instrumentation. Rows are in preorder; level 0 is the process.
// Rows that were copied from its window have no Level column, and draw the level before the name:
//
//     || + main       Two bars: level 2. The plus says that the row was expanded.
//     ||| - work
#include "loaders/formats/common/roots.h"
#include "loaders/formats/tables/tree_rows.h"
#include "loaders/input/table.h"

#include <math.h>

// Percentages and milliseconds have two decimals.
#define ROUNDING 0.005
#define PID_LABEL " (PID: "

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
    [LEVEL] = {{"level"}, COLUMN_COUNT, false},
    [FUNCTION] = {{"functionname"}, COLUMN_NAME, true},
    [MODULE] = {{"modulename", "module"}, COLUMN_TEXT, false},
    [CALLS] = {{"numberofcalls"}, COLUMN_COUNT, false},
    [SAMPLES] = {{"inclusivesamples"}, COLUMN_COUNT, false},
    [SAMPLES + 1] = {{"exclusivesamples"}, COLUMN_COUNT, false},
    [TIME] = {{"elapsedinclusivetime", "totalcpu"}, COLUMN_NUMBER, false},
    [TIME + 1] = {{"elapsedexclusivetime", "selfcpu"}, COLUMN_NUMBER, false},
    [TIME_SHARE] = {{"elapsedinclusivetime%", "totalcpu%"}, COLUMN_NUMBER, false},
    [TIME_SHARE + 1] = {{"elapsedexclusivetime%", "selfcpu%"}, COLUMN_NUMBER, false},
    [SAMPLE_SHARE] = {{"inclusivesamples%"}, COLUMN_NUMBER, false},
    [SAMPLE_SHARE + 1] = {{"exclusivesamples%"}, COLUMN_NUMBER, false},
};

static const char remedy[] = "export the Call Tree view with its Level, inclusive and exclusive columns";

typedef struct {
    Table table;
    TreeRows tree;
    size_t measure;
    bool is_flat; // A list of functions, whose totals overlap.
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
    read.has_total = table_has(&reader->table, reader->measure) && !reader->is_flat;
    read.has_self = table_has(&reader->table, reader->measure + 1) || reader->is_flat;
    read.calls = tally_round(calls);
    *row = read;
}

typedef struct {
    Str name;
    size_t level;
    bool is_counted; // By a column or by bars. An indent can grow by any number of spaces.
} Heading;

static bool take_drawing(Str *name, size_t *bars) {
    Str rest = *name;
    size_t count = 0;
    while (str_eat(&rest, "|"))
        count++;
    rest = str_trim(rest);
    if (!str_eat(&rest, "+ ") && !str_eat(&rest, "- "))
        return false;
    *name = str_trim(rest);
    *bars = count;
    return true;
}

static bool read_heading(Table *table, Heading *heading) {
    Cell cell = table_cell(table, FUNCTION);
    *heading = (Heading){cell.text, cell.indent, true};
    double level;
    if (!table_has(table, LEVEL))
        heading->is_counted = take_drawing(&heading->name, &heading->level);
    else if (table_number(table, LEVEL, &level))
        heading->level = tally_round(level);
    else
        return false;
    if (!heading->name.len)
        lines_skip(&table->lines, "it names no function");
    return heading->name.len > 0;
}

// The Functions view has the columns of a tree, and several rows that are all of one level.
static bool is_function_list(const Input *input) {
    Table table;
    if (!table_open(&table, input, columns, COUNT_OF(columns), true, NULL))
        return false;
    size_t rows = 0, level = 0;
    bool is_flat = !table_has(&table, LEVEL);
    for (Heading heading; is_flat && table_next(&table);) {
        if (!read_heading(&table, &heading))
            continue;
        is_flat = !rows++ || heading.level == level;
        level = heading.level;
    }
    table_free(&table);
    return is_flat && rows > 1;
}

// "app.exe", or in newer versions "app.exe (PID: 412)".
static bool read_process(Reader *reader, Str name, TreeRow *row) {
    Owner owner = OWNER_UNKNOWN;
    size_t at = str_find(name, PID_LABEL);
    roots_read_process(str_slice(name, 0, at), &owner);
    if (at != STR_NOT_FOUND)
        number_parse_id(str_slice(name, at + strlen(PID_LABEL), name.len - 1), &owner.pid);
    bool has_no_module = table_has(&reader->table, MODULE) && !table_cell(&reader->table, MODULE).text.len;
    if (owner.pid == NO_ID && !str_ends_nocase(owner.process, ".exe") && !(has_no_module && name.ptr[0] != '['))
        return false;
    row->thread = roots_thread(reader->tree.frames->builder, &owner);
    return true;
}

static LocationId read_location(Reader *reader, Str name) {
    Str module = table_cell(&reader->table, MODULE).text;
    Spelling spelling = spelling_parse(name, false);
    if (!spelling.module.len && module.len)
        spelling = spelling_in_module(module, name);
    // In an instrumented profile, a hexadecimal name is a .NET metadata token.
    if (table_has(&reader->table, CALLS) && spelling.flags & LOCATION_HAS_ADDRESS && !spelling.is_offset)
        spelling = (Spelling){.module = spelling.module, .name = name, .cause = CAUSE_UNNAMED_IN_INPUT};
    return frames_add(reader->tree.frames, spelling);
}

static void read_row(Reader *reader) {
    Heading heading;
    if (!read_heading(&reader->table, &heading))
        return;
    TreeRow row = {.level = heading.level, .stack = NO_ID, .thread = NO_ID};
    read_values(reader, &row);

    const TreeRow *parent = tree_rows_parent(&reader->tree, row.level);
    bool may_be_process = !parent && (!row.level || str_contains(heading.name, PID_LABEL));
    if (!may_be_process || !read_process(reader, heading.name, &row)) {
        StackId stack = parent ? parent->stack : NO_ID;
        if (heading.is_counted && row.level > (parent ? parent->level : 0) + 1)
            stack = frames_left_out(reader->tree.frames, stack);
        row.thread = parent ? parent->thread : NO_ID;
        row.stack = builder_stack(reader->tree.frames->builder, stack, read_location(reader, heading.name));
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
    reader.is_flat = is_function_list(load->input);
    if (reader.is_flat)
        builder_note(load->builder, "All rows are of one level, as in the Functions view, so only their own cost is "
                                    "counted. The Call Tree view, expanded, also gives their callers.");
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
    .name = "vs-csv", .summary = "Visual Studio's call tree, as CSV or copied", .sniff = vs_sniff, .load = vs_load};
