// Reads an input as lines of UTF-8, with progress, the limit on line length, and the tally of bad lines.
#pragma once

#include "core/model/builder.h"
#include "loaders/input/pace.h"

typedef struct {
    const Input *input;
    Pace pace;
    size_t end;
    size_t number;    // Of the line last returned, from 1.
    size_t position;  // Of the next line.
    size_t ascii_end; // Bytes from the current line up to here are known to be ASCII.
    char terminator;
    bool plain_spaces; // Set by the caller: no-break spaces, which mail and web pages put in, become spaces.
    StrBuf recoded;
    bool too_long, cancelled;
    size_t skipped;
    StrBuf skipped_examples;
    size_t first_skipped;
    char first_reason[160];
} Lines;

Lines lines_open(const Input *input, Progress *progress);

// Reads only the whole lines of input_head, with plain spaces, for recognising a format.
Lines lines_open_head(const Input *input);

// A reader of the lines that follow, which leaves this one where it is.
Lines lines_ahead(const Lines *lines);

// The next line, without LF, CRLF or, in a file that has no LF, CR. One that is not valid UTF-8 is read as code page
// 1252. The text lasts until the next call. Returns false at the end, and also when cancelled or at a line that is too
// long, which lines_close tells.
bool lines_next(Lines *lines, Str *line);

// Counts the current line as bad. The first few are reported with their numbers and `why`, a lower-case phrase.
PRINTF_LIKE(2, 3) void lines_skip(Lines *lines, const char *why, ...);

// Fails because the input holds no `what`, such as "stacks". The error names the first bad line, if there was one.
bool lines_fail_empty(const Lines *lines, const char *what, const char *remedy, Error *error);

// Releases the reader and, unless `builder` is NULL, notes the bad lines. Returns false if reading stopped early.
bool lines_close(Lines *lines, Builder *builder, Error *error);

// Releases a reader whose outcome does not matter.
void lines_free(Lines *lines);
