// Numbers as any locale writes them: 1,234.5 and 1.234,5 and 1 234,5 and 1'234.5. Only a lone mark before three digits,
// as in 1.234, can mean two things, and the other numbers of the file decide which.
#pragma once

#include "core/base/str.h"

// What a file's numbers have shown of its decimal mark. A zeroed style knows nothing.
typedef struct {
    size_t points, commas;
    char usual; // The decimal mark to take if the numbers show none, or 0.
} NumberStyle;

typedef enum {
    NUMBER_OK,
    NUMBER_BAD,
    NUMBER_ASSUMED,  // Read with the style's usual mark, for want of evidence.
    NUMBER_AMBIGUOUS // Not read.
} NumberStatus;

// `whole` says that the column holds counts, in which a mark before three digits can only group thousands.
void number_observe(NumberStyle *style, Str text, bool whole);

// Reads a finite number that is not negative. It may have an exponent, a plus sign and a per cent sign.
NumberStatus number_parse(const NumberStyle *style, Str text, bool whole, double *value);

// True if some locale would read the text as a number.
bool number_like(Str text);

// The number of decimal digits at the start of the text.
static inline size_t number_digits(Str text) {
    size_t count = 0;
    while (count < text.len && text.ptr[count] >= '0' && text.ptr[count] <= '9')
        count++;
    return count;
}

// "0x" and up to 16 hexadecimal digits.
bool number_parse_address(Str text, uint64_t *address);

// A process or thread id, in decimal.
bool number_parse_id(Str text, uint32_t *id);
