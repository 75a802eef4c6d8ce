#include "loaders/input/cells.h"

#include <ctype.h>

static size_t skip_spaces(Str line, size_t at) {
    while (at < line.len && line.ptr[at] == ' ')
        at++;
    return at;
}

// Where the next delimiter is, or the line's length.
static size_t find_delimiter(Str line, size_t from, const char *delimiter) {
    for (; from < line.len; from++) {
        if (line.ptr[from] != delimiter[0])
            continue;
        if (!delimiter[1] || from + 1 == line.len)
            break;
        if (line.ptr[from + 1] == delimiter[1] || line.ptr[from + 1] == '"')
            break;
    }
    return from;
}

// Returns where the cell ends, or STR_NOT_FOUND if the quote at `open` does not enclose one.
static size_t read_quoted(Cells *cells, size_t open, Cell *cell) {
    Str line = cells->line;
    char *text = cells->unquoted.items + open;
    size_t length = 0;
    for (size_t at = open + 1; at < line.len; at++) {
        if (line.ptr[at] == '"' && at + 1 < line.len && line.ptr[at + 1] == '"') {
            at++; // Two quotes stand for one.
        } else if (line.ptr[at] == '"') {
            size_t end = skip_spaces(line, at + 1);
            if (end < line.len && line.ptr[end] != cells->delimiter[0])
                return STR_NOT_FOUND;
            cell->indent += skip_spaces((Str){text, length}, 0);
            cell->text = str_trim((Str){text, length});
            cell->quoted = true;
            return end;
        }
        text[length++] = line.ptr[at];
    }
    cells->unclosed = MIN(cells->unclosed, cells->cells.count);
    return STR_NOT_FOUND;
}

// Returns where the cell ends. Markdown puts a backslash before punctuation that is part of the text.
static size_t read_markdown(Cells *cells, size_t first, Cell *cell) {
    Str line = cells->line;
    char *text = cells->unquoted.items + first;
    size_t length = 0, at = first;
    for (; at < line.len && line.ptr[at] != '|'; at++) {
        if (line.ptr[at] == '\\' && at + 1 < line.len && ispunct((unsigned char)line.ptr[at + 1]))
            at++;
        text[length++] = line.ptr[at];
    }
    cell->text = str_trim((Str){text, length});
    return at;
}

void cells_split(Cells *cells, Str line, const char *delimiter) {
    cells->line = line;
    cells->delimiter = delimiter;
    cells->cells.count = 0;
    cells->unclosed = STR_NOT_FOUND;
    vec_reserve(&cells->unquoted, line.len);
    bool is_markdown = delimiter[0] == '|' && str_starts(line, "|");
    for (size_t start = 0; start <= line.len;) {
        size_t first = skip_spaces(line, start);
        Cell cell = {.indent = first - start, .start = start};
        size_t end = first < line.len && line.ptr[first] == '"' ? read_quoted(cells, first, &cell) : STR_NOT_FOUND;
        if (end == STR_NOT_FOUND && is_markdown) {
            end = read_markdown(cells, first, &cell);
        } else if (end == STR_NOT_FOUND) {
            end = find_delimiter(line, first, delimiter);
            cell.text = str_trim(str_slice(line, first, end));
        }
        vec_push(&cells->cells, cell);
        start = end + 1;
        if (delimiter[1] && start < line.len && line.ptr[start] == delimiter[1])
            start++;
    }
}

size_t cells_filled(const Cells *cells) {
    size_t count = cells->cells.count;
    while (count && !cells->cells.items[count - 1].text.len)
        count--;
    return count;
}

void cells_join(Cells *cells, size_t first, size_t count) {
    Cell *items = cells->cells.items;
    size_t after = first + count;
    if (count < 2 || after > cells->cells.count)
        return;
    Str text = str_slice(cells->line, items[first].start, after < cells->cells.count ? items[after].start : SIZE_MAX);
    if (after < cells->cells.count && !str_eat_suffix(&text, cells->delimiter))
        text.len--;
    items[first].text = str_trim(text);
    memmove(items + first + 1, items + after, (cells->cells.count - after) * sizeof *items);
    cells->cells.count -= count - 1;
}

void cells_mend(Cells *cells, size_t first, size_t count) {
    cells_join(cells, first, count);
    Cell *cell = &cells->cells.items[first];
    char *text = cells->unquoted.items + cell->start;
    size_t length = 0;
    for (size_t i = 0; i < cell->text.len; i++)
        if (cell->text.ptr[i] != '"')
            text[length++] = (char)(cell->text.ptr[i] == cells->delimiter[0] ? ',' : cell->text.ptr[i]);
    cell->text = str_trim((Str){text, length});
}

void cells_free(Cells *cells) {
    vec_free(&cells->cells);
    vec_free(&cells->unquoted);
}
