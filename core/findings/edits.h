// Whether the user edited a function between the two sides of a diff. Samples cannot tell a function that was mended
// from those that it has stopped calling, but its source can.
#pragma once

#include "core/base/str.h"

// A source file. One that is not known has no lines.
typedef struct {
    const Str *lines;
    size_t count;
} SourceText;

// A line, counted from 1, without the space around it. Empty if there is none.
Str edits_line(SourceText text, uint32_t number);

// True if `other`, another version of the file, does not have the function that holds the lines `first` to `last` of
// `text` as it stands there. Comments, blank lines and indentation do not count. False if either text is not known.
bool edits_touch_function(SourceText text, Str name, uint32_t first, uint32_t last, SourceText other);
