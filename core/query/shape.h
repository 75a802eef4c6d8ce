// A call tree without weights, as columns in preorder. Node 0 is the root; the subtree of n is [n, end[n]).
// No two children of a node share a function.
#pragma once

#include "core/model/symbols.h"

typedef uint32_t NodeId;

typedef uint32_t PlaceId; // Of a SourcePlace, among those of a full tree; 0 for none.

typedef struct {
    StrId file;
    uint32_t line;
} SourcePlace;

typedef struct {
    uint32_t count;
    NodeId *parent; // NO_ID for the root.
    NodeId *end;
    FunctionId *function;
    uint8_t *flags; // FRAME_ flags. FRAME_INLINED holds only if every call was inlined.

    // The nodes of function f, in preorder, are by_function[function_start[f] .. function_start[f + 1]).
    uint32_t *function_start;
    NodeId *by_function;
} Shape;

// Whether a frame runs beside a caller that does not. Its weight is then no part of that caller's.
static inline bool starts_parallel(unsigned flags, unsigned caller_flags) {
    return (flags & FRAME_PARALLEL) && !(caller_flags & FRAME_PARALLEL);
}

// What a node is in a tree whose libraries are folded.
typedef enum {
    FOLD_PLAIN,  // The user's code, or a heading.
    FOLD_CALL,   // A call into a library.
    FOLD_INSIDE, // Below such a call.
} FoldRole;

// The counts stop at these.
#define FOLD_MOST_SKIPPED 0xfffu
#define FOLD_MOST_DEPTH 0x1ffffu

typedef struct {
    unsigned role : 2;
    unsigned skipped : 12; // The fewest library frames, other than glue, that lay between it and its parent.
    unsigned depth : 17;   // At the outermost call of a recursion, the most calls of the function on a stack; or 0.
    bool is_inner : 1;     // A function further up, called again. It holds its calls until they come round once more.
} FoldMark;

// A tree in which siblings may still share a function. Each node comes after its parent; node 0 is the root.
typedef struct {
    NodeId parent;
    FunctionId function;
    uint8_t flags;
} DraftNode;

typedef VEC(DraftNode) Draft;

// Merges the siblings that share a function. Returns the shape's node for each draft node, to be released with free().
NodeId *shape_from_draft(Shape *shape, const Draft *draft, size_t function_count);

void shape_free(Shape *shape);
