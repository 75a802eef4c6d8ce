#include "loaders/input/table.h"

#include "core/base/utf8.h"

#include <stdio.h>

#define MAX_TITLE_LINES 200
#define MAX_HEADER_BYTES 2048
#define ENOUGH_EVIDENCE 100

// Reduces "Weight (in view) (ms)" to "weight" and "CPU Time:Self (%)" to "cputimeself%".
static void reduce_heading(Str heading, StrBuf *out) {
    strbuf_truncate(out, 0);
    size_t depth = 0;
    for (size_t i = 0; i < heading.len; i++) {
        char byte = (char)(heading.ptr[i] >= 'A' && heading.ptr[i] <= 'Z' ? heading.ptr[i] | 0x20 : heading.ptr[i]);
        depth += byte == '(' || byte == '[';
        depth -= depth && (byte == ')' || byte == ']');
        bool is_plain = (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9') || byte == '%';
        if (is_plain && (!depth || (byte == '%' && strchr("([", heading.ptr[i - 1]))))
            strbuf_add_char(out, byte);
    }
}

static double heading_nanoseconds(Str heading) {
    static const struct {
        const char *name;
        double nanoseconds;
    } units[] = {{"s", 1e9},  {"sec", 1e9},       {"ms", 1e6},        {"msec", 1e6},
                 {"us", 1e3}, {"\xc2\xb5s", 1e3}, {"\xce\xbcs", 1e3}, {"ns", 1}};
    size_t open = heading.len;
    while (open && !strchr("([", heading.ptr[open - 1]))
        open--;
    size_t close = open;
    while (close < heading.len && !strchr(",)]", heading.ptr[close]))
        close++;
    for (size_t i = 0; open && i < COUNT_OF(units); i++)
        if (str_is_nocase(str_slice(heading, open, close), units[i].name))
            return units[i].nanoseconds;
    return 0;
}

// Earlier headings of a column are preferred. Returns the rank, or STR_NOT_FOUND.
static size_t heading_rank(const Column *column, Str reduced) {
    Str headings = str_from(column->headings);
    for (size_t rank = 0; headings.len; rank++)
        if (str_equal(str_cut(&headings, '|'), reduced))
            return rank;
    return STR_NOT_FOUND;
}

// Returns how many columns the row names, or 0 if a required one is missing.
static size_t match_header(Table *table) {
    size_t ranks[TABLE_MAX_COLUMNS], found = 0;
    for (size_t column = 0; column < TABLE_MAX_COLUMNS; column++)
        ranks[column] = table->places[column] = STR_NOT_FOUND;
    StrBuf reduced = {0};
    for (size_t place = 0; place < table->row.cells.count; place++) {
        reduce_heading(cells_text(&table->row, place), &reduced);
        for (size_t column = 0; column < table->column_count; column++) {
            size_t rank = heading_rank(&table->columns[column], strbuf_str(&reduced));
            if (rank >= ranks[column])
                continue;
            found += !table_has(table, column);
            ranks[column] = rank;
            table->places[column] = place;
            table->nanoseconds[column] = heading_nanoseconds(cells_text(&table->row, place));
        }
    }
    strbuf_free(&reduced);
    for (size_t column = 0; column < table->column_count; column++)
        if (table->columns[column].required && !table_has(table, column))
            return 0;
    return found;
}

// WPA copies its tables with a comma and a space between cells, and quotes nothing.
static bool try_header(Table *table, Str line) {
    static const char *const delimiters[] = {"\t", ";", ", ", ",", "|"};
    // JSON and the settings in perf's comments have lists of words too.
    if (line.len > MAX_HEADER_BYTES || str_contains(line, "{") || str_contains(line, "=") || str_contains(line, "\":"))
        return false;
    size_t best = 0;
    for (size_t i = 0; i < COUNT_OF(delimiters); i++) {
        cells_split(&table->row, line, delimiters[i]);
        size_t found = match_header(table);
        if (found > best) {
            best = found;
            table->delimiter = delimiters[i];
        }
    }
    if (!best)
        return false;
    cells_split(&table->row, line, table->delimiter);
    // A title may be the name of a column, such as "Stack".
    if (match_header(table) < 2)
        return false;
    table->width = cells_filled(&table->row);
    strbuf_add(&table->header, line);
    return true;
}

static size_t name_place(const Table *table) {
    for (size_t column = 0; column < table->column_count; column++)
        if (table->columns[column].kind == COLUMN_NAME)
            return table->places[column];
    return STR_NOT_FOUND;
}

// Surplus cells are the name's, unless they look like the halves of a number with a decimal comma.
static bool fit_row(Table *table) {
    Cells *row = &table->row;
    size_t count = table->delimiter[1] ? row->cells.count : cells_filled(row), name = name_place(table);
    if (cells_filled(row) <= table->width)
        return true;
    if (name == STR_NOT_FOUND)
        return false;
    size_t last = name + count - table->width;
    if (str_starts(cells_text(row, name), "\"") && str_ends(cells_text(row, last), "\"")) {
        cells_mend(row, name, last - name + 1);
        return true;
    }
    if (row->cells.items[name].quoted || row->cells.items[last].quoted || !cells_text(row, last).len ||
        number_like(cells_text(row, last)))
        return false;
    cells_join(row, name, last - name + 1);
    return true;
}

static void split_row(Table *table, Str line) {
    cells_split(&table->row, line, table->delimiter);
    if (table->delimiter[1] && table->row.cells.count == 1)
        cells_split(&table->row, line, ",");
}

bool table_next(Table *table) {
    for (Str line; lines_next(&table->lines, &line);) {
        split_row(table, line);
        if (!cells_filled(&table->row) || str_equal(line, strbuf_str(&table->header)))
            continue;
        if (fit_row(table))
            return true;
        lines_skip(&table->lines, "it has %zu cells and the header %zu", cells_filled(&table->row), table->width);
    }
    return false;
}

Cell table_cell(const Table *table, size_t column) {
    size_t place = table->places[column];
    return place < table->row.cells.count ? table->row.cells.items[place] : (Cell){.text = STR("")};
}

// Visual Studio puts the share after the number, as in "1234 (56.7%)".
static Str number_text(const Table *table, size_t column) {
    Str text = table_cell(table, column).text;
    return str_ends(text, "%)") ? str_trim(str_cut(&text, '(')) : text;
}

// Reads ahead until the numbers have shown their decimal mark. Semicolons come with a decimal comma.
static void learn_style(Table *table) {
    Table ahead = *table;
    ahead.row = (Cells){0};
    ahead.lines.recoded = ahead.lines.skipped_examples = (StrBuf){0};
    NumberStyle *style = &table->style;
    style->usual = table->delimiter[0] == ';' ? ',' : '.';
    while (style->points + style->commas < ENOUGH_EVIDENCE && table_next(&ahead))
        for (size_t column = 0; column < table->column_count; column++)
            if (table->columns[column].kind >= COLUMN_COUNT)
                number_observe(style, number_text(&ahead, column), table->columns[column].kind == COLUMN_COUNT);
    Error ignored;
    lines_close(&ahead.lines, NULL, &ignored);
    cells_free(&ahead.row);
}

bool table_open(Table *table, const Input *input, const Column *columns, size_t count, bool head_only,
                Progress *progress) {
    *table = (Table){.columns = columns, .column_count = count};
    if (input->is_directory)
        return false;
    table->lines = head_only ? lines_open_head(input) : lines_open(input, progress);
    table->lines.plain_spaces = true;
    for (Str line; table->lines.number < MAX_TITLE_LINES && lines_next(&table->lines, &line);) {
        if (!try_header(table, line))
            continue;
        if (!head_only)
            learn_style(table);
        return true;
    }
    Error ignored;
    table_close(table, NULL, &ignored);
    return false;
}

static void remember_doubt(Table *table, size_t *line, Str text) {
    if (*line || table->ambiguous_line)
        return;
    *line = table->lines.number;
    snprintf(table->doubtful, sizeof table->doubtful, "%.*s", STR_ARG(text));
}

bool table_number(Table *table, size_t column, double *value) {
    *value = 0;
    if (!table_has(table, column))
        return true;
    Str text = number_text(table, column);
    bool whole = table->columns[column].kind == COLUMN_COUNT;
    NumberStatus status = number_parse(&table->style, text, whole, value);
    if (status == NUMBER_ASSUMED)
        remember_doubt(table, &table->assumed_line, text);
    else if (status == NUMBER_AMBIGUOUS)
        remember_doubt(table, &table->ambiguous_line, text);
    else if (status == NUMBER_BAD || (whole && *value < 0x1p53 && *value != (double)(uint64_t)*value))
        status = NUMBER_BAD;
    if (status == NUMBER_BAD)
        lines_skip(&table->lines, "\"%.*s\" in column %zu is not a %s", STR_ARG(utf8_head(text, 20)),
                   table->places[column] + 1, whole ? "count" : "number");
    return status == NUMBER_OK || status == NUMBER_ASSUMED;
}

bool table_close(Table *table, Builder *builder, Error *error) {
    strbuf_free(&table->header);
    cells_free(&table->row);
    if (!lines_close(&table->lines, builder, error))
        return false;
    if (table->ambiguous_line)
        return error_set_line(
            error, table->ambiguous_line, "save the table without thousands marks, or with other than three decimals",
            "%s is ambiguous: no number in the file shows whether its mark is for thousands or decimals",
            table->doubtful);
    if (table->assumed_line && builder)
        builder_note(builder, "Read the mark in %s (line %zu) as decimal; no number shows whether it marks thousands.",
                     table->doubtful, table->assumed_line);
    return true;
}
