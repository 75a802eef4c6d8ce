#include "core/query/folded_tree.h"

#include "core/model/library_names.h"
#include "core/query/recursion.h"

// Where the walk stands at a node of the old shape. All are nodes of the draft.
typedef struct {
    NodeId anchor; // The nearest of the user's functions, or the heading.
    NodeId call;   // The call into a library that it lies in, or NO_ID.
    uint16_t skipped;
    bool in_interrupt;
} Position;

typedef struct {
    const Shape *old;
    const uint8_t *owners;
    LibraryMode libraries;
    bool *is_interrupt;  // For each function: whether an interrupt enters the kernel there.
    NodeId sole_process; // An old node that is left out, or NO_ID.
    Draft draft;
    VEC(FoldMark) marks;
    Position *positions;
    NodeId *lands; // For each old node, as transformed_tree_finish takes it.
    Recursion recursion;
} Folding;

static NodeId add_node(Folding *folding, DraftNode node, FoldMark mark) {
    vec_push(&folding->draft, node);
    vec_push(&folding->marks, mark);
    return (NodeId)folding->draft.count - 1;
}

static NodeId keep(Folding *folding, NodeId node, NodeId parent, FoldMark mark) {
    DraftNode kept = {parent, folding->old->function[node], folding->old->flags[node]};
    folding->lands[node] = add_node(folding, kept, mark);
    return folding->lands[node];
}

static bool is_users(const Folding *folding, NodeId drafted) {
    return owner_is_user(folding->owners[folding->draft.items[drafted].function]);
}

static Position visit_user(Folding *folding, NodeId node, Position above) {
    OpenCall call = recursion_visit(&folding->recursion, &folding->draft, node, above.anchor);
    if (call.lands == folding->draft.count) {
        unsigned skipped = is_users(folding, above.anchor) ? above.skipped : 0;
        keep(folding, node, above.anchor,
             (FoldMark){.skipped = skipped & FOLD_MOST_SKIPPED, .is_inner = call.recurses});
    }
    FoldMark *outermost = &folding->marks.items[call.outermost];
    if (call.recurses && call.depth > outermost->depth)
        outermost->depth = MIN(call.depth, FOLD_MOST_DEPTH) & FOLD_MOST_DEPTH;
    folding->lands[node] = call.lands;
    return (Position){call.lands, .call = NO_ID};
}

static void merge_into_anchor(Folding *folding, NodeId node, NodeId anchor) {
    if (!is_users(folding, anchor))
        anchor = add_node(folding, (DraftNode){anchor, FUNCTION_ALL_HIDDEN, FRAME_HIDDEN}, (FoldMark){0});
    folding->lands[node] = anchor | MAP_MERGED;
}

// A call is named by its first frame that is not glue.
static Position visit_library(Folding *folding, NodeId node, Position above) {
    bool is_glue = owner_is_glue(folding->owners[folding->old->function[node]]);
    if (!is_glue && above.skipped < FOLD_MOST_SKIPPED)
        above.skipped++;
    if (above.call != NO_ID)
        keep(folding, node, folding->lands[folding->old->parent[node]] & ~MAP_MERGED, (FoldMark){.role = FOLD_INSIDE});
    else if (folding->libraries == LIBRARIES_HIDE || (is_glue && is_users(folding, above.anchor)))
        merge_into_anchor(folding, node, above.anchor);
    else if (is_glue)
        keep(folding, node, above.anchor, (FoldMark){.role = FOLD_CALL});
    else
        above.call = keep(folding, node, above.anchor, (FoldMark){.role = FOLD_CALL});
    return above;
}

// An interrupt has nothing to do with the code that it stopped, so it is no call of that. Its time stays that code's.
static bool folds_as_interrupt(const Folding *folding, NodeId node, Position above) {
    const Shape *old = folding->old;
    CodeOwner owner = folding->owners[old->function[node]];
    if (!owner_is_library(owner) || owner == OWNER_WAIT)
        return false;
    bool stopped_code = folding->owners[old->function[old->parent[node]]] != OWNER_HEADING;
    return above.in_interrupt || (stopped_code && folding->is_interrupt[old->function[node]]);
}

static Position visit(Folding *folding, NodeId node) {
    const Shape *old = folding->old;
    Position above = folding->positions[old->parent[node]];
    CodeOwner owner = folding->owners[old->function[node]];
    if (node == folding->sole_process) {
        folding->lands[node] = MAP_MERGED;
        return above;
    }
    // What runs in parallel is no part of its caller's cost, so it cannot be merged into that.
    if (owner == OWNER_HEADING || starts_parallel(old->flags[node], old->flags[old->parent[node]])) {
        (void)recursion_visit(&folding->recursion, &folding->draft, node, NO_ID);
        return (Position){keep(folding, node, above.anchor, (FoldMark){0}), .call = NO_ID};
    }
    if (folds_as_interrupt(folding, node, above)) {
        folding->lands[node] = folding->lands[old->parent[node]] | MAP_MERGED;
        above.in_interrupt = true;
        return above;
    }
    return owner_is_user(owner) ? visit_user(folding, node, above) : visit_library(folding, node, above);
}

static NodeId find_sole_process(const Symbols *symbols, const Shape *shape) {
    bool is_sole = shape->count > 1 && shape->end[1] == shape->count &&
                   symbols_function(symbols, shape->function[1])->kind == FUNCTION_PROCESS;
    return is_sole ? 1 : NO_ID;
}

static bool *find_interrupts(const Symbols *symbols) {
    bool *found = memory_alloc(symbols->functions.count, sizeof *found);
    for (FunctionId id = 0; id < symbols->functions.count; id++)
        found[id] = library_name_enters_interrupt(strpool_str(&symbols->strings, symbols_function(symbols, id)->name));
    return found;
}

static FoldMark *merge_marks(const Folding *folding, const NodeId *merged, size_t count) {
    FoldMark *marks = memory_alloc(count, sizeof *marks);
    for (NodeId node = 0; node < count; node++)
        marks[node] = (FoldMark){.skipped = FOLD_MOST_SKIPPED};
    for (size_t i = 0; i < folding->marks.count; i++) {
        FoldMark *into = &marks[merged[i]], from = folding->marks.items[i];
        into->role = from.role;
        into->is_inner = into->is_inner || from.is_inner;
        if (from.skipped < into->skipped)
            into->skipped = from.skipped;
        if (from.depth > into->depth)
            into->depth = from.depth;
    }
    return marks;
}

TransformedTree *folded_tree_make(const Symbols *symbols, const FullTree *full, TransformedTree *earlier,
                                  const Owners *owners, LibraryMode libraries) {
    const Shape *old = earlier ? &earlier->shape : &full->shape;
    Folding folding = {.old = old,
                       .owners = owners->of,
                       .libraries = libraries,
                       .is_interrupt = find_interrupts(symbols),
                       .sole_process = find_sole_process(symbols, old),
                       .positions = memory_alloc(old->count, sizeof(Position)),
                       .lands = memory_alloc(old->count, sizeof(NodeId)),
                       .recursion = recursion_new(old, symbols->functions.count)};
    vec_reserve(&folding.draft, old->count);
    vec_reserve(&folding.marks, old->count);
    folding.positions[0] = (Position){keep(&folding, 0, NO_ID, (FoldMark){0}), .call = NO_ID};
    for (NodeId node = 1; node < old->count; node++)
        folding.positions[node] = visit(&folding, node);
    free(folding.positions);
    free(folding.is_interrupt);
    recursion_free(&folding.recursion);

    NodeId *merged;
    TransformedTree *folded = transformed_tree_finish(symbols, full, earlier, &folding.draft, folding.lands, &merged);
    folded->marks = merge_marks(&folding, merged, folded->shape.count);
    free(merged);
    free(folding.lands);
    vec_free(&folding.draft);
    vec_free(&folding.marks);
    return folded;
}
