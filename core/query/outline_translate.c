// Finds the branches of one outline in another: by their path of functions, or else by a witness, which is a sample
// that passes through the old branch and is still in the new tree.
#include "core/query/outline.h"

#define UNKNOWN (NO_ID - 1)
#define SCANNED_CHILDREN 256u       // The costliest are the ones that are looked for, so an index is seldom needed.
#define MOST_WITNESS_STEPS 2000000u // Past these, what is left of a very deep path falls back on its ancestors.

typedef struct {
    const Outline *from;
    Outline *to;
    const Analysis *old, *new;
    IdMap functions, branches; // What is known so far, plus one, so that NO_ID can be stored.
    IdMap bases;               // For a branch that has no translation, that of its nearest ancestor that has.
    IdMap children;            // Of the branches of `to` that were searched, by parent and function.
    NodeId *witnesses;         // For each old node, where a sample that passes through it now ends; NULL until needed.
    size_t witness_steps;
    size_t searched; // Samples, or nodes of the full tree, that have been asked to be witnesses.
} Translation;

static uint32_t recall(const IdMap *map, uint32_t key) {
    return idmap_get(map, key) - 1;
}

static uint32_t remember(IdMap *map, uint32_t key, uint32_t value) {
    idmap_set(map, key, value + 1);
    return value;
}

static FunctionId translate_function(Translation *translation, FunctionId function) {
    FunctionId known = recall(&translation->functions, function);
    if (known != UNKNOWN)
        return known;
    return remember(&translation->functions, function,
                    profile_translate(translation->old->profile, function, translation->new->profile));
}

static BranchId find_child(Translation *translation, BranchId parent, FunctionId function) {
    if (parent == NO_ID || function == NO_ID)
        return NO_ID;
    Children children = outline_children(translation->to, parent);
    for (BranchId child = children.first; child < children.first + MIN(children.count, SCANNED_CHILDREN); child++)
        if (outline_branch(translation->to, child).function == function)
            return child;
    const uint32_t *starts = translation->new->shape->function_start;
    if (children.count <= SCANNED_CHILDREN || starts[function] == starts[function + 1])
        return NO_ID;
    if (idmap_get(&translation->children, hash_pair(parent, NO_ID)) == NO_ID) {
        idmap_set(&translation->children, hash_pair(parent, NO_ID), parent);
        for (BranchId child = children.first; child < children.first + children.count; child++)
            idmap_set(&translation->children, hash_pair(parent, outline_branch(translation->to, child).function),
                      child);
    }
    return idmap_get(&translation->children, hash_pair(parent, function));
}

// Where the samples at one node of a shared stage ended, and where they end now. That spares a walk over the samples.
static void follow_stage_node(const Translation *translation, NodeId node, NodeId *then, NodeId *now) {
    bool counts = translation->new->sums->series[MAIN_SERIES].own.self[node] > 0;
    *now = counts ? transformed_tree_follow(translation->new->transformed, node) : NO_ID;
    *then = transformed_tree_follow(translation->old->transformed, node);
}

// Goes on from where the last search stopped, and only until the node has a witness.
static NodeId find_witness(Translation *translation, NodeId wanted) {
    const Analysis *old = translation->old, *new = translation->new;
    bool shared = old->full == new->full;
    size_t count = shared ? old->full->shape.count : analysis_event(old)->count;
    if (!translation->witnesses)
        translation->witnesses = ids_new(old->shape->count);
    NodeId *witnesses = translation->witnesses, then, now;
    for (size_t *at = &translation->searched; witnesses[wanted] == NO_ID && *at < count; ++*at) {
        if (shared) {
            follow_stage_node(translation, (NodeId)*at, &then, &now);
        } else {
            now = analysis_sample_node(new, *at);
            then = analysis_unfiltered_sample_node(old, *at);
        }
        for (; now != NO_ID && then != NO_ID && witnesses[then] == NO_ID; then = old->shape->parent[then])
            witnesses[then] = now;
    }
    return witnesses[wanted];
}

static size_t calls_on_path(const Shape *shape, NodeId node, FunctionId function) {
    size_t calls = 0;
    for (; node != NO_ID; node = shape->parent[node])
        if (shape->function[node] == function)
            calls++;
    return calls;
}

// On the witness's new stack, the call of the function that is as deep in recursion as the old one was.
static BranchId find_by_witness(Translation *translation, Branch branch, FunctionId function) {
    const Analysis *old = translation->old, *new = translation->new;
    bool has_same_samples =
        old->query.event == new->query.event &&analysis_event(old)->count == analysis_event(new)->count;
    if (function == NO_ID || old->shape == new->shape || !has_same_samples)
        return NO_ID;
    translation->witness_steps += branch.depth;
    if (translation->witness_steps > MOST_WITNESS_STEPS)
        return NO_ID;
    NodeId node = new->main.functions[function].total > 0 ? find_witness(translation, branch.node) : NO_ID;
    size_t wanted = calls_on_path(old->shape, branch.node, branch.function);
    for (size_t calls = calls_on_path(new->shape, node, function); node != NO_ID; node = new->shape->parent[node])
        if (new->shape->function[node] == function && calls-- <= wanted)
            break;
    return outline_find_node(translation->to, node);
}

// `base` is the translation of the nearest ancestor that has one.
static BranchId translate_step(Translation *translation, BranchId id, BranchId base) {
    Branch branch = outline_branch(translation->from, id);
    FunctionId function = translate_function(translation, branch.function);
    bool parent_found = recall(&translation->branches, branch.parent) != NO_ID;
    bool top_down = outline_direction(translation->to) == OUTLINE_TOP_DOWN;
    bool same_shape = translation->old->shape == translation->new->shape;
    BranchId found = parent_found || (!top_down && !same_shape) ? find_child(translation, base, function) : NO_ID;
    if (found == NO_ID && top_down)
        found = find_by_witness(translation, branch, function);
    return remember(&translation->branches, id, found);
}

static BranchId translate_branch(Translation *translation, BranchId id, IdVec *path) {
    BranchId at = id;
    for (; recall(&translation->branches, at) == UNKNOWN; at = outline_branch(translation->from, at).parent)
        vec_push(path, at);
    BranchId base = recall(&translation->branches, at);
    if (base == NO_ID)
        base = recall(&translation->bases, at);
    while (path->count) {
        at = vec_pop(path);
        BranchId found = translate_step(translation, at, base);
        base = found == NO_ID ? remember(&translation->bases, at, base) : found;
    }
    return recall(&translation->branches, id);
}

void outline_translate(const Outline *from, Outline *to, BranchId *branches, size_t count) {
    Translation translation = {.from = from, .to = to, .old = outline_analysis(from), .new = outline_analysis(to)};
    remember(&translation.branches, 0, 0);
    IdVec path = {0};
    for (size_t i = 0; i < count; i++)
        if (branches[i] != NO_ID)
            branches[i] = translate_branch(&translation, branches[i], &path);
    vec_free(&path);
    idmap_free(&translation.functions);
    idmap_free(&translation.branches);
    idmap_free(&translation.children);
    idmap_free(&translation.bases);
    free(translation.witnesses);
}
