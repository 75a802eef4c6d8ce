// Text as a terminal shows it. Widths come from the locale; without a UTF-8 one, every character takes one column.
#pragma once

#include "core/base/str.h"

#define UTF8_INVALID UINT32_MAX

// Takes one character off a non-empty text. A byte that starts no valid character is taken alone, as UTF8_INVALID.
uint32_t utf8_next(Str *text);
void utf8_add(StrBuf *out, uint32_t character);
bool utf8_valid(Str text);

// False for control characters, direction overrides, line separators and UTF8_INVALID.
bool utf8_printable(uint32_t character);

// Columns taken. An unprintable character counts as the one column of its stand-in.
size_t utf8_width(Str text);

// The longest start, or end, of the text that fits in `width` columns.
Str utf8_head(Str text, size_t width);
Str utf8_tail(Str text, size_t width);

// Adds the text with '?' for each unprintable character, and with `ascii` for each column of a non-ASCII one too.
// The width is unchanged. All text from a profile passes through here on its way to a terminal.
void utf8_add_inert(StrBuf *out, Str text, bool ascii);

// Takes one line of at most `width` columns off the text, ending at a newline or, if it can, at a space.
Str utf8_wrap(Str *text, size_t width);
