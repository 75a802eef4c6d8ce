// A step of an analysis. A sample is charged to the innermost frame of the user's code in its stack, at that frame's
// line, so the charges are disjoint, and recursion, thread pools and callbacks cannot split them. Also where each call
// is made.
#pragma once

#include "core/query/owners.h"
#include "core/query/sample_sums.h"
#include "core/query/transformed_tree.h"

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

typedef struct {
    VEC(CostlyLine) costly; // By falling total.
    NodeLines *nodes;       // NULL if the profile has no lines.
    uint8_t *wait_of;       // For each call into a library, the WaitKind of most of its time. NULL but for wall-time.
    uint32_t *rank_of;      // For each place, its index in `costly`, or NO_ID.
} CostlyLines;

// `transformed` may be NULL.
CostlyLines *charges_find(const Symbols *symbols, const FullTree *full, const SampleSums *sums,
                          const TransformedTree *transformed, const Owners *owners);

// Fills `wait_of`, as a closed row would hide the row within it that gives the kind of the wait.
void charges_find_waits(CostlyLines *lines, const Symbols *symbols, const TransformedTree *folded,
                        const Weights *weights);

// Accepts NULL.
void charges_free(CostlyLines *lines);
