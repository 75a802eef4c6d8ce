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
    NodeId *map;          // For each node of the full tree, where its samples end; as weights_sum takes it.
    bool matched_nothing; // No function is what the transform is about.
    FoldMark *marks;      // For each node. Only in the link that folded_tree.h makes.
} TransformedTree;

// Applies one transform after `earlier`, which may be NULL and is retained. Returns NULL for a bad pattern.
TransformedTree *transformed_tree_apply(const Symbols *symbols, const FullTree *full, TransformedTree *earlier,
                                        const Transform *transform, Error *error);

// Makes the link for a draft. `lands` is like `map`, from the earlier shape to the draft. Sets `merged` to the node for
// each of the draft's, to be released with free().
TransformedTree *transformed_tree_finish(const Symbols *symbols, const FullTree *full, TransformedTree *earlier,
                                         const Draft *draft, const NodeId *lands, NodeId **merged);

// Where the samples at a node of the full tree end, or NO_ID. Without transforms they stay.
static inline NodeId transformed_tree_follow(const TransformedTree *transformed, NodeId node) {
    node = transformed ? transformed->map[node] : node;
    return node & MAP_EMPTIED ? NO_ID : node & ~MAP_MERGED;
}

// The node that stands for the frame at a node of the full tree, or NO_ID if that frame is gone.
static inline NodeId transformed_tree_image(const TransformedTree *transformed, NodeId node) {
    node = transformed ? transformed->map[node] : node;
    return node & MAP_MERGED ? NO_ID : node & ~MAP_EMPTIED;
}

// The link of the last transform, before any folding; or NULL.
static inline TransformedTree *transformed_tree_unfolded(const TransformedTree *transformed) {
    return transformed && transformed->marks ? transformed->earlier : (TransformedTree *)transformed;
}

static inline FoldRole transformed_tree_role(const TransformedTree *transformed, NodeId node) {
    return transformed && transformed->marks && node != NO_ID ? transformed->marks[node].role : FOLD_PLAIN;
}

// Both accept NULL.
TransformedTree *transformed_tree_retain(TransformedTree *transformed);
void transformed_tree_release(TransformedTree *transformed);
