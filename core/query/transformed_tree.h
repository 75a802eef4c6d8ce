// The third step of an analysis: the tree that transforms make of the stage. Each transform adds a link to a chain, so
// that adding or undoing the last one leaves the others' work as it is.
#pragma once

#include "core/base/error.h"
#include "core/query/full_tree.h"
#include "core/query/weights.h"

typedef struct Reshape {
    atomic_uint references;
    struct Reshape *earlier; // NULL for the first transform.
    Shape shape;
    NodeId *map; // For each node of the stage, where its samples end; as weights_sum takes it.
} Reshape;

// Applies one transform after `earlier`, which may be NULL and is retained. Returns NULL for a bad pattern.
Reshape *reshape_apply(const Symbols *symbols, const Stage *stage, Reshape *earlier, const Transform *transform,
                       Error *error);

// Where the samples at a node of the stage end, or NO_ID. Without a reshape they stay.
static inline NodeId reshape_follow(const Reshape *reshape, NodeId node) {
    node = reshape ? reshape->map[node] : node;
    return node == NO_ID ? NO_ID : node & ~MAP_MERGED;
}

// Both accept NULL.
Reshape *reshape_retain(Reshape *reshape);
void reshape_release(Reshape *reshape);
