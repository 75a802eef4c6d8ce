#include "core/query/transformed_tree.h"

#include "core/query/recursion.h"
#include "core/query/targets.h"

// The old shape is walked in preorder, and each node is kept, merged into an ancestor, or left out.
typedef struct {
    const Symbols *symbols;
    const Shape *old;
    const bool *targets;
    Draft draft;
    NodeId *under; // For each old node, the draft node under which its children go; NO_ID if it is left out.
    NodeId *lands; // For each old node, the draft node that takes its samples, perhaps with MAP_ flags; or NO_ID.
    Recursion recursion;
} Walk;

static void keep(Walk *walk, NodeId node, NodeId parent) {
    walk->under[node] = walk->lands[node] = (NodeId)walk->draft.count;
    vec_push(&walk->draft, (DraftNode){parent, walk->old->function[node], walk->old->flags[node]});
}

// Weight that ran in parallel is no part of its caller's, so it cannot be given to it.
static void merge(Walk *walk, NodeId node, NodeId into) {
    if (starts_parallel(walk->old->flags[node], walk->draft.items[into].flags))
        return;
    walk->under[node] = into;
    if (!function_is_code(symbols_function(walk->symbols, walk->draft.items[into].function))) {
        vec_push(&walk->draft, (DraftNode){into, FUNCTION_ALL_HIDDEN, FRAME_HIDDEN});
        into = (NodeId)walk->draft.count - 1;
    }
    walk->lands[node] = into | MAP_MERGED;
}

static void keep_outer_call(Walk *walk, NodeId node, NodeId parent) {
    NodeId outer = recursion_visit(&walk->recursion, &walk->draft, node, parent).lands;
    if (outer == walk->draft.count)
        keep(walk, node, parent);
    else
        walk->under[node] = walk->lands[node] = outer;
}

static void visit_target(Walk *walk, TransformKind kind, NodeId node, NodeId parent) {
    switch (kind) {
    case TRANSFORM_DROP:
        break;
    case TRANSFORM_COLLAPSE_RECURSION:
        keep_outer_call(walk, node, parent);
        break;
    case TRANSFORM_COLLAPSE_MODULE:
        if (walk->targets[walk->draft.items[parent].function])
            merge(walk, node, parent);
        else
            keep(walk, node, parent);
        break;
    case TRANSFORM_FOCUS:
    case TRANSFORM_KEEP_MATCHING:
    case TRANSFORM_KEEP_MODULE:
        keep(walk, node, parent);
        break;
    default:
        merge(walk, node, parent);
    }
}

static void visit(Walk *walk, TransformKind kind, NodeId node) {
    NodeId old_parent = walk->old->parent[node], parent = walk->under[old_parent];
    bool is_target = walk->targets[walk->old->function[node]];
    if (parent == NO_ID)
        return;
    if (is_target) {
        visit_target(walk, kind, node, parent);
    } else if (kind == TRANSFORM_FOCUS && parent == 0) {
        walk->under[node] = 0;
    } else {
        keep(walk, node, parent);
        if (kind == TRANSFORM_KEEP_MODULE ||
            (kind == TRANSFORM_KEEP_MATCHING && (walk->lands[old_parent] & MAP_EMPTIED)))
            walk->lands[node] |= MAP_EMPTIED;
    }
}

static NodeId follow(const NodeId *map, NodeId node) {
    NodeId flags = node & (MAP_MERGED | MAP_EMPTIED);
    return node == NO_ID ? NO_ID : map[node ^ flags] | flags;
}

TransformedTree *transformed_tree_finish(const Symbols *symbols, const FullTree *full, TransformedTree *earlier,
                                         const Draft *draft, const NodeId *lands, NodeId **merged) {
    TransformedTree *transformed = memory_alloc(1, sizeof *transformed);
    *transformed = (TransformedTree){.references = 1,
                                     .earlier = transformed_tree_retain(earlier),
                                     .map = memory_alloc(full->shape.count, sizeof(NodeId))};
    *merged = shape_from_draft(&transformed->shape, draft, symbols->functions.count);
    for (NodeId node = 0; node < full->shape.count; node++)
        transformed->map[node] = follow(*merged, follow(lands, earlier ? earlier->map[node] : node));
    return transformed;
}

TransformedTree *transformed_tree_apply(const Symbols *symbols, const FullTree *full, TransformedTree *earlier,
                                        const Transform *transform, Error *error) {
    bool *targets = targets_find(symbols, transform, error);
    if (!targets)
        return NULL;
    const Shape *old = earlier ? &earlier->shape : &full->shape;
    Walk walk = {symbols,
                 old,
                 targets,
                 {0},
                 ids_new(old->count),
                 ids_new(old->count),
                 recursion_new(old, symbols->functions.count)};
    vec_reserve(&walk.draft, old->count);
    keep(&walk, 0, NO_ID);
    walk.lands[0] = NO_ID;
    for (NodeId node = 1; node < old->count; node++)
        visit(&walk, transform->kind, node);

    NodeId *merged;
    TransformedTree *transformed = transformed_tree_finish(symbols, full, earlier, &walk.draft, walk.lands, &merged);
    transformed->matched_nothing = !memchr(targets, true, symbols->functions.count);
    free(merged);
    free(targets);
    free(walk.under);
    free(walk.lands);
    recursion_free(&walk.recursion);
    vec_free(&walk.draft);
    return transformed;
}

TransformedTree *transformed_tree_retain(TransformedTree *transformed) {
    if (transformed)
        atomic_fetch_add(&transformed->references, 1);
    return transformed;
}

void transformed_tree_release(TransformedTree *transformed) {
    while (transformed && atomic_fetch_sub(&transformed->references, 1) == 1) {
        TransformedTree *earlier = transformed->earlier;
        shape_free(&transformed->shape);
        free(transformed->map);
        free(transformed->marks);
        free(transformed);
        transformed = earlier;
    }
}
