#include "loaders/input/table.h"

#include "core/base/bounds.h"
#include "core/base/utf8.h"
#include "loaders/input/unit_words.h"

#include <stdio.h>

#define MAX_TITLE_LINES 200
#define MAX_HEADER_BYTES 2048
#define MAX_ROW_LINES 20
#define ENOUGH_EVIDENCE 100

// Reduces "Weight (in view) (ms)" to "weight" and "CPU Time:Self (%)" to "cputimeself%".
static void reduce_heading(Str heading, StrBuf *out) {
    strbuf_truncate(out, 0);
    size_t depth = 0;
    for (size_t i = 0; i < heading.len; i++) {
        char byte = (char)(heading.ptr[i] >= 'A' && heading.ptr[i] <= 'Z' ? heading.ptr[i] | 0x20 : heading.ptr[i]);
        if (byte == '(' || byte == '[')
            depth++;
        else if (depth && (byte == ')' || byte == ']'))
            depth--;
        bool is_plain = (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9') || byte == '%';
        bool is_percent_unit = depth && byte == '%' && strchr("([", heading.ptr[i - 1]);
        if ((is_plain && !depth) || is_percent_unit)
            strbuf_add_char(out, byte);
    }
}

static double heading_nanoseconds(Str heading) {
    size_t open = heading.len;
    while (open && !strchr("([", heading.ptr[open - 1]))
        open--;
    size_t close = open;
    while (close < heading.len && !strchr(",)]", heading.ptr[close]))
        close++;
    ScaledUnit named = unit_words_parse(str_slice(heading, open, close));
    return open && named.unit == UNIT_NANOSECONDS ? named.scale : 0;
}

// Earlier headings of a column are preferred. Returns the rank, or STR_NOT_FOUND.
static size_t heading_rank(const Column *column, Str reduced) {
    for (size_t rank = 0; rank < COUNT_OF(column->headings) && column->headings[rank]; rank++)
        if (str_is(reduced, column->headings[rank]))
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
            if (!table_has(table, column))
                found++;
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

// Splits the row that starts with `line`, looking ahead while a quoted cell is open. Returns how many more lines the
// row has. If the cell is not closed soon, and within `limit` bytes, the row is this line alone.
static size_t split_lines(Table *table, Str line, const char *delimiter, size_t limit) {
    Cells *row = &table->row;
    cells_split(row, line, delimiter);
    if (row->unclosed == STR_NOT_FOUND)
        return 0;
    Lines ahead = lines_ahead(&table->lines);
    strbuf_truncate(&table->joined, 0);
    strbuf_add(&table->joined, line);
    size_t more = 0, open = row->unclosed;
    for (Str next; ++more < MAX_ROW_LINES && lines_next(&ahead, &next) && table->joined.len + next.len < limit;) {
        open = row->unclosed;
        strbuf_add_char(&table->joined, ' ');
        strbuf_add(&table->joined, next);
        cells_split(row, strbuf_str(&table->joined), delimiter);
        if (row->unclosed == STR_NOT_FOUND || (row->unclosed != open && !row->cells.items[open].quoted))
            break;
    }
    lines_free(&ahead);
    if (row->unclosed == STR_NOT_FOUND && row->cells.items[open].quoted)
        return more;
    cells_split(row, line, delimiter);
    return 0;
}

static void pass_lines(Table *table, size_t count) {
    for (Str line; count && lines_next(&table->lines, &line);)
        count--;
}

// WPA copies its tables with a comma and a space between cells, and quotes nothing.
static bool try_header(Table *table, Str line) {
    static const char *const delimiters[] = {"\t", ";", ", ", ",", "|"};
    // JSON and the settings in perf's comments have lists of words too.
    if (line.len > MAX_HEADER_BYTES || str_contains(line, "{") || str_contains(line, "=") || str_contains(line, "\":"))
        return false;
    size_t best = 0;
    for (size_t i = 0; i < COUNT_OF(delimiters); i++) {
        split_lines(table, line, delimiters[i], MAX_HEADER_BYTES);
        size_t found = match_header(table);
        if (found > best) {
            best = found;
            table->delimiter = delimiters[i];
        }
    }
    if (!best)
        return false;
    size_t more = split_lines(table, line, table->delimiter, MAX_HEADER_BYTES);
    // A title may be the name of a column, such as "Stack".
    if (match_header(table) < 2)
        return false;
    table->width = cells_filled(&table->row);
    strbuf_add(&table->header, table->row.line);
    pass_lines(table, more);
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
        if (!table->mended_line)
            table->mended_line = table->lines.number;
        return true;
    }
    if (row->cells.items[name].quoted || row->cells.items[last].quoted || !cells_text(row, last).len ||
        number_like(cells_text(row, last)))
        return false;
    cells_join(row, name, last - name + 1);
    return true;
}

// Under a header with ", " between its cells, some commas of a row may lack their spaces. The row then has too few
// cells, and a comma for each that it lacks, none of them inside a number.
static bool lacks_padding(const Table *table) {
    size_t count = table->row.cells.count, commas = 0;
    if (!table->delimiter[1] || count >= table->width)
        return false;
    for (size_t i = 0; i < count; i++) {
        const Cell *cell = &table->row.cells.items[i];
        for (size_t at = 0; at < cell->text.len && !cell->quoted; at++)
            if (cell->text.ptr[at] == ',')
                commas++;
        if (!cell->quoted && str_contains(cell->text, ",") && number_like(cell->text))
            return count == 1;
    }
    return count == 1 || count + commas == table->width;
}

// A row may span several lines, and reading those makes `line` invalid. Use the row's own text afterwards.
static void split_row(Table *table, Str line) {
    size_t more = split_lines(table, line, table->delimiter, LIMIT_LINE_BYTES);
    if (lacks_padding(table))
        more = split_lines(table, line, ",", LIMIT_LINE_BYTES);
    pass_lines(table, more);
}

// Markdown draws a line such as "|---|--:|" under the header.
static bool is_rule(Str line) {
    for (size_t i = 0; i < line.len; i++)
        if (!line.ptr[i] || !strchr("|-: ", line.ptr[i]))
            return false;
    return true;
}

bool table_next(Table *table) {
    for (Str line; lines_next(&table->lines, &line);) {
        split_row(table, line);
        line = table->row.line;
        if (!cells_filled(&table->row) || is_rule(line) || str_equal(line, strbuf_str(&table->header)))
            continue;
        if (table->row.unclosed != STR_NOT_FOUND)
            lines_skip(&table->lines, "the quote in column %zu is not closed", table->row.unclosed + 1);
        else if (!fit_row(table))
            lines_skip(&table->lines, "it has %zu cells and the header %zu", cells_filled(&table->row), table->width);
        else
            return true;
    }
    return false;
}

Cell table_cell(const Table *table, size_t column) {
    size_t place = table->places[column];
    return place < table->row.cells.count ? table->row.cells.items[place] : (Cell){.text = STR("")};
}

// Visual Studio puts the share after the number, as in "1234 (56.7%)". A cell may also repeat its heading's unit.
static Str number_text(const Table *table, size_t column) {
    Str text = table_cell(table, column).text;
    if (str_ends(text, "%)"))
        return str_trim(str_cut(&text, '('));
    if (table->nanoseconds[column] <= 0 || !str_ends(text, "s"))
        return text;
    size_t end = text.len;
    while (end && !strchr("0123456789 ", text.ptr[end - 1]))
        end--;
    ScaledUnit named = unit_words_parse(str_skip(text, end));
    return named.unit == UNIT_NANOSECONDS && named.scale == table->nanoseconds[column] ? str_slice(text, 0, end) : text;
}

// Reads ahead until the numbers have shown their decimal mark. Semicolons come with a decimal comma.
static void learn_style(Table *table) {
    Table ahead = *table;
    ahead.row = (Cells){0};
    ahead.joined = (StrBuf){0};
    ahead.lines = lines_ahead(&table->lines);
    NumberStyle *style = &table->style;
    style->usual = table->delimiter[0] == ';' ? ',' : '.';
    while (style->points + style->commas < ENOUGH_EVIDENCE && table_next(&ahead))
        for (size_t column = 0; column < table->column_count; column++)
            if (table->columns[column].kind >= COLUMN_COUNT)
                number_observe(style, number_text(&ahead, column), table->columns[column].kind == COLUMN_COUNT);
    lines_free(&ahead.lines);
    cells_free(&ahead.row);
    strbuf_free(&ahead.joined);
}

bool table_open(Table *table, const Input *input, const Column *columns, size_t count, bool head_only,
                Progress *progress) {
    *table = (Table){.columns = columns, .column_count = count};
    table->lines = head_only ? lines_open_head(input) : lines_open(input, progress);
    table->lines.plain_spaces = true;
    for (Str line; table->lines.number < MAX_TITLE_LINES && lines_next(&table->lines, &line);) {
        if (!try_header(table, line))
            continue;
        if (!head_only)
            learn_style(table);
        return true;
    }
    table_free(table);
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

void table_free(Table *table) {
    lines_free(&table->lines);
    strbuf_free(&table->header);
    strbuf_free(&table->joined);
    cells_free(&table->row);
}

bool table_close(Table *table, Builder *builder, Error *error) {
    bool read = lines_close(&table->lines, builder, error);
    table_free(table);
    if (!read)
        return false;
    if (table->ambiguous_line)
        return error_set_line(
            error, table->ambiguous_line, "save the table without thousands marks, or with other than three decimals",
            "%s is ambiguous: no number in the file shows whether its mark is for thousands or decimals",
            table->doubtful);
    if (table->mended_line && builder)
        builder_note(builder,
                     "Joined names that a spreadsheet had split at their commas, first in line %zu. If columns were "
                     "added or moved there, those rows are misread.",
                     table->mended_line);
    if (table->assumed_line && builder)
        builder_note(builder, "Read the mark in %s (line %zu) as decimal; no number shows whether it marks thousands.",
                     table->doubtful, table->assumed_line);
    return true;
}
