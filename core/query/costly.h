// What the costly lines of an analysis say about its rows. charges.h finds them.
#pragma once

#include "core/base/arena.h"
#include "core/query/analysis.h"

// Whether the costly lines are the answer to show first.
static inline bool costly_lines_lead(const Analysis *analysis) {
    return analysis->lines && analysis->folds && analysis_comparison(analysis)->has_causes;
}

static inline NodeLines costly_lines_of(const Analysis *analysis, NodeId node) {
    const CostlyLines *lines = analysis->lines;
    return lines && lines->nodes && node != NO_ID ? lines->nodes[node] : (NodeLines){0};
}

// The line to look at for a node: where it is called if it is a library's, and otherwise its own costliest. Or 0.
PlaceId costly_place_of(const Analysis *analysis, NodeId node);

// The file and line of a place. Both are 0 for place 0.
SourcePlace costly_source(const Analysis *analysis, PlaceId place);

// The place of a file and line, or 0.
PlaceId costly_place_at(const Analysis *analysis, StrId file, uint32_t line);

// The charge of a place, or NULL.
const CostlyLine *costly_lines_at(const Analysis *analysis, PlaceId place);

// The line that explains a row or, without a node, a function over all its calls: where it is called if it is a
// library's, and otherwise its own costliest. NULL if no line holds much of its cost.
const CostlyLine *costly_line_for(const Analysis *analysis, FunctionId function, NodeId node);

// True if most of the line's cost lies in `calls`.
static inline bool costly_line_is_call(const CostlyLine *line) {
    return line->calls != NO_ID && line->in_calls >= line->total / 2;
}

#define EDITED_SINCE "(edited since) " // Precedes the text of a line that may have moved.

typedef struct {
    const char *text; // NULL if it was not read.
    bool is_newer;    // The file has changed since the build.
} LineText;

// The source text at some places. A zeroed one has none.
typedef struct {
    LineText *of; // For each place.
    Arena arena;
} LineTexts;

void line_texts_free(LineTexts *texts);
