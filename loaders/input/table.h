// A table as tools and spreadsheets save it. The delimiter, the line of the header, the order and case of the columns
// and the locale of the numbers are found out; titles, empty rows and repeated headers are passed over.
// A line break inside a quoted cell is read as a space.
#pragma once

#include "loaders/input/cells.h"
#include "loaders/input/lines.h"
#include "loaders/input/numbers.h"

#define TABLE_MAX_COLUMNS 16

typedef enum {
    COLUMN_TEXT,
    COLUMN_NAME,  // Text that may hold the delimiter without quotes. A table has one such column.
    COLUMN_COUNT, // A whole number.
    COLUMN_NUMBER
} ColumnKind;

typedef struct {
    // Its headings, as lower-case letters, digits and '%' only. Other characters of a heading do not
    // count, nor does what it has in brackets, apart from a per cent sign that stands alone there.
    const char *headings[3];
    ColumnKind kind;
    bool required;
} Column;

typedef struct {
    Lines lines;
    const Column *columns;
    size_t column_count;
    size_t places[TABLE_MAX_COLUMNS];      // Of each column in a row, or STR_NOT_FOUND.
    double nanoseconds[TABLE_MAX_COLUMNS]; // In the unit of time that each heading names, or 0.
    size_t width;
    const char *delimiter;
    StrBuf header;
    Cells row;
    StrBuf joined; // The text of a row that spans lines.
    NumberStyle style;
    size_t mended_line;                  // The first whose name a spreadsheet had split, or 0.
    size_t assumed_line, ambiguous_line; // The first at which a number was so, or 0.
    char doubtful[32];                   // That number.
} Table;

// Finds the header among the first lines. Returns false, with nothing to release, if no line has the required columns.
// With `head_only`, reads no further than input_head.
bool table_open(Table *table, const Input *input, const Column *columns, size_t count, bool head_only,
                Progress *progress);

static inline bool table_has(const Table *table, size_t column) {
    return table->places[column] != STR_NOT_FOUND;
}

// The nanoseconds in the unit that the column's heading names, or `usual` if it names none.
static inline double table_time_unit(const Table *table, size_t column, double usual) {
    return table->nanoseconds[column] > 0 ? table->nanoseconds[column] : usual;
}

// Moves to the next row that has content. One with too many cells or an unclosed quote is reported and passed over.
bool table_next(Table *table);

// A column that the table or the row lacks is empty.
Cell table_cell(const Table *table, size_t column);

// Gives 0 for a column that the table lacks. Otherwise returns false, and reports the row, unless the cell has a
// number.
bool table_number(Table *table, size_t column, double *value);

// Releases the table as lines_close does. Also fails if a number was ambiguous.
bool table_close(Table *table, Builder *builder, Error *error);

// Releases a table whose outcome does not matter.
void table_free(Table *table);
