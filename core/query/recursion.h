// What keeps the work on deep recursion from growing with the square of its depth.
#pragma once

#include "core/query/shape.h"

typedef struct {
    uint32_t depth;
    NodeId parent;
    NodeId jump; // An ancestor, so chosen that any other is reached in a logarithmic number of jumps and steps.
} Ancestry;

typedef VEC(Ancestry) Ancestries;

typedef struct {
    NodeId innermost; // The function's node that was met last.
    NodeId until;     // The end of its outermost one.
} OpenCall;

// Finds the outer call that a recursive one merges into, while a shape is walked in preorder into a draft.
typedef struct {
    const Shape *old;
    OpenCall *calls;   // For each function.
    NodeId *outer;     // For each such node, the call of the same function that it lies in.
    Ancestries places; // In the draft.
} Recursion;

Recursion recursion_new(const Shape *old, size_t function_count);

// The node of the same function among `parent` and its ancestors in the draft, or NO_ID. `lands` has the draft's node
// for each old node that was asked about before.
NodeId recursion_outer_call(Recursion *recursion, const Draft *draft, const NodeId *lands, NodeId node, NodeId parent);

void recursion_free(Recursion *recursion);

// Compares the callers of nodes without walking up to the root.
typedef struct {
    Ancestries places;
    uint64_t *hashes; // Of the functions from the root to each node.
    uint64_t *powers; // Of the hash's base.
} CallerIndex;

CallerIndex caller_index_new(const Shape *shape);

// The node that lies `steps` above one of at least that depth.
NodeId caller_index_up(const CallerIndex *index, NodeId node, uint32_t steps);

// For how many steps up two nodes have callers of the same functions. The root is no caller.
uint32_t caller_index_agreement(const CallerIndex *index, NodeId a, NodeId b);

void caller_index_free(CallerIndex *index);
