// The words for the rows of a listing and for fields, the same in the reports and in the explorer.
#pragma once

#include "loaders/annotate/listing/listing.h"

// How much room a text has. With a width of 0, names are whole and not yet inert.
typedef struct {
    size_t width;
    bool ascii;
} Room;

typedef struct {
    StrBuf margin; // A line's number, or an instruction's address.
    StrBuf text;
    StrBuf remark; // The data that an instruction touches, or what it refers to.
} RowWords;

// Replaces the words. `room` is for the text and the remark together, which the caller still has to clip.
void wording_row(const Annotation *annotation, const ListingRow *row, Room room, RowWords *words);
void row_words_free(RowWords *words);

// The widest margin of any row.
size_t wording_margin_width(const Annotation *annotation, const Listing *listing);

// The column at which remarks begin, if the text leaves room.
#define REMARK_COLUMN 28

// Adds "Node.next", or "long total" for a type without fields. The type is shortened before the field.
void wording_field(const char *type, const char *field, const char *variable, Room room, StrBuf *out);

// What stands for the field of a type that has none.
static inline const char *wording_variable(const char *variable) {
    return variable[0] ? variable : "(pointed to)";
}

// Adds the field with its offset, or why there is none.
void wording_data(const CodeData *data, Room room, StrBuf *out);

// Adds "Shares are of its 7.4 s (48.0% of all)".
void wording_cost(const Annotation *annotation, StrBuf *out);
