// Costly lines. A sample is charged to the innermost frame of the user's code in its stack, at that frame's line, so
// the charges are disjoint, and recursion, thread pools and callbacks cannot split them. Also where each call is made.
#pragma once

#include "core/base/arena.h"
#include "core/query/analysis.h"

// Where its functions have no lines, a CostlyLine is a whole function.
typedef struct {
    PlaceId place;
    FunctionId function; // Of those that share the line, the costliest.
    FunctionId calls;    // The library function that takes most of it, or NO_ID.
    NodeId node;         // The row that holds most of it: a call into a library, or the user's function.
    uint32_t contexts;   // The nodes of the user's functions that it is summed over.
    double total;
    double in_libraries, in_calls; // The part of the total in any library, and in `calls`.
} CostlyLine;

// The lines that bear on one node. Each is the costliest of its kind, or 0.
typedef struct {
    PlaceId called_at; // In its parent.
    PlaceId own;       // In the function itself, without the user's functions that it calls.
    bool called_elsewhere_too;
} NodeLines;

typedef struct CostlyLines {
    VEC(CostlyLine) costly; // By falling total.
    double charged;         // Their sum. The rest of the selection has no frame of the user's.
    NodeLines *nodes;       // NULL if the profile has no lines.
    uint8_t *wait_of;       // For each call into a library, the WaitKind of most of its time. NULL but for wall-time.
    uint32_t *rank_of;      // For each place, its index in `costly`, or NO_ID.
} CostlyLines;

// The analysis must have its shape and owners, and for the second its weights too.
CostlyLines *costly_lines_find(const Analysis *analysis);
void costly_lines_find_waits(CostlyLines *lines, const Analysis *analysis);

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

// Accepts NULL.
void costly_lines_free(CostlyLines *lines);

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
