// One line of delimited text as cells, whether a spreadsheet quoted them or a tool only padded them.
#pragma once

#include "core/base/str.h"
#include "core/base/vec.h"

typedef struct {
    Str text;      // Without its quotes and padding.
    size_t indent; // The spaces before the text, outside and inside the quotes.
    size_t start;  // Where the cell starts in the line.
    bool quoted;
} Cell;

// Zeroed, it is ready. The texts last as long as the line, and until the next split.
typedef struct {
    Str line;
    const char *delimiter;
    VEC(Cell) cells;
    VEC(char) unquoted;
    size_t unclosed; // The first cell whose quote is still open at the end of the line, or STR_NOT_FOUND.
} Cells;

// A quote counts only if it encloses a whole cell, so that xperf's `"Unknown"!0x10` stays as it is. A line that
// starts with the delimiter "|" is Markdown, whose escapes are undone.
void cells_split(Cells *cells, Str line, const char *delimiter);

// The empty text for a cell that the line lacks.
static inline Str cells_text(const Cells *cells, size_t index) {
    return index < cells->cells.count ? cells->cells.items[index].text : STR("");
}

// The count without the empty cells at the end.
size_t cells_filled(const Cells *cells);

// Makes one cell of the `count` cells from `first`, for a name whose delimiters were not quoted.
void cells_join(Cells *cells, size_t first, size_t count);

// The same for a quoted name that a spreadsheet has split at its commas, because spaces stood before the quote.
void cells_mend(Cells *cells, size_t first, size_t count);

void cells_free(Cells *cells);
