// Reads an input as lines of UTF-8, with progress, the limit on line length, and the tally of bad lines.
#pragma once

#include "core/model/builder.h"
#include "loaders/input/input.h"

typedef struct {
    const Input *input;
    Progress *progress;
    size_t number;   // Of the line last returned, from 1.
    size_t position; // Of the next line.
    size_t released;
    StrBuf recoded;
    bool too_long, cancelled;
    size_t skipped;
    StrBuf skipped_examples;
} Lines;

Lines lines_open(const Input *input, Progress *progress);

// The next line, without LF or CRLF. One that is not valid UTF-8 is read as code page 1252. The text lasts until the
// next call. Returns false at the end, and also when cancelled or at a line that is too long, which lines_close tells.
bool lines_next(Lines *lines, Str *line);

// Counts the current line as bad. The first few are reported with their numbers and `why`, a lower-case phrase.
PRINTF_LIKE(2, 3) void lines_skip(Lines *lines, const char *why, ...);

// Releases the reader and, unless `builder` is NULL, notes the bad lines. Returns false if reading stopped early.
bool lines_close(Lines *lines, Builder *builder, Error *error);
