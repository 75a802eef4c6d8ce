// Folding recursion and comparing callers, without work that grows with the square of the depth.
#pragma once

#include "core/query/shape.h"

typedef struct {
    uint32_t depth;
    NodeId parent;
    NodeId jump; // An ancestor, so chosen that any other is reached in a logarithmic number of jumps and steps.
} Ancestry;

typedef VEC(Ancestry) Ancestries;

// A call on the path from the root to where the walk stands.
typedef struct {
    NodeId node;      // In the old shape. The next three are in the draft.
    NodeId lands;     // Where it went.
    NodeId outermost; // Where the first call of its function went.
    NodeId newest;    // The last node on its path that brought a new function.
    uint32_t outer;   // The open call of the same function that it lies in, or NO_ID.
    uint32_t depth;   // How many calls of its function are open, with itself.
    bool recurses;
} OpenCall;

// Folds recursion while a shape is walked in preorder into a draft. A call merges into an outer one of its function
// only if every function between the two also lies further up. So no function leaves a stack and none gets a new
// caller: a b c a b c a b becomes a b c a b, and a b c a b c becomes a b c.
typedef struct {
    const Shape *old;
    VEC(OpenCall) path;
    uint32_t *innermost; // For each function, its place in `path`, or NO_ID.
    Ancestries places;   // In the draft.
} Recursion;

Recursion recursion_new(const Shape *old, size_t function_count);

// Takes an old node that belongs under `parent` in the draft. If it lands at the draft's count, the caller must add it
// there. `parent` is NO_ID for a node that may not merge, and past which nothing may.
OpenCall recursion_visit(Recursion *recursion, const Draft *draft, NodeId node, NodeId parent);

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
