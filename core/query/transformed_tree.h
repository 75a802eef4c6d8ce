// The third step of an analysis: the tree that transforms make of the full tree. Each transform adds a link to a chain,
// so that adding or undoing the last one leaves the others' work as it is.
#pragma once

#include "core/base/error.h"
#include "core/query/full_tree.h"
#include "core/query/weights.h"

typedef struct TransformedTree {
    atomic_uint references;
    struct TransformedTree *earlier; // NULL for the first transform.
    Shape shape;
    NodeId *map; // For each node of the full tree, where its samples end; as weights_sum takes it.
} TransformedTree;

// Applies one transform after `earlier`, which may be NULL and is retained. Returns NULL for a bad pattern.
TransformedTree *transformed_tree_apply(const Symbols *symbols, const FullTree *full, TransformedTree *earlier,
                                        const Transform *transform, Error *error);

// Where the samples at a node of the full tree end, or NO_ID. Without transforms they stay.
static inline NodeId transformed_tree_follow(const TransformedTree *transformed, NodeId node) {
    node = transformed ? transformed->map[node] : node;
    return node == NO_ID ? NO_ID : node & ~MAP_MERGED;
}

// Both accept NULL.
TransformedTree *transformed_tree_retain(TransformedTree *transformed);
void transformed_tree_release(TransformedTree *transformed);
