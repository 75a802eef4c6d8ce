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

// False also if either is not known.
bool edits_differ(SourceText text, SourceText other);

// How well an edit explains why a function costs more in one version than in the other, least first.
typedef enum {
    EDIT_NONE,     // Or a text is not known.
    EDIT_ADDITION, // The cheaper version only has more statements, none of which skips anything.
    EDIT_FUNCTION,
    EDIT_STATEMENT, // The cheaper version does not have its costliest line.
} Edit;

// The lines of a function that have samples.
typedef struct {
    uint32_t first, last, costliest;
} SampledLines;

// Looks for the function that holds these lines of `text` in the cheaper version of the file. Comments, blank lines and
// indentation do not count.
Edit edits_find(SourceText text, Str name, SampledLines lines, SourceText cheaper);
