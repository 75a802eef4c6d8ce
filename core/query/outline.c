#include "core/query/outline.h"

#include "core/query/recursion.h"

// Bottom-up, a branch is a set of walks from sampled nodes towards the root. Opening it moves each one step up and
// sorts them by the function that they arrive at, in place, so that every child owns a part of its parent's range.
//
// Deep in a recursion, many walkers would each be moved at every step. They then form a batch behind the deepest, and
// are moved only when they leave it. Those that leave soonest come last, so the batch is a shrinking part of the
// range.
typedef struct {
    NodeId node;
    uint32_t stays_for; // In a batch, this many steps.
    double weights[MOST_SERIES];
} Walker;

enum {
    BATCH_DEPTH = 256,
    BATCH_SIZE = 256,
    VERY_MANY_CHILDREN = 30000
};

typedef struct {
    Branch branch;
    Children children; // `first` is NO_ID until the branch is opened.
    uint32_t first_walker, walker_count;
    uint32_t lag; // The steps that a batch is ahead of its walkers' nodes; 0 if it is none.
} Row;

struct Outline {
    Analysis *analysis;
    Direction direction;
    bool is_held;
    VEC(Row) rows;
    VEC(Walker) walkers;
    CallerIndex index; // Made for the first batch.
};

static bool has_callees(const Analysis *analysis, NodeId node) {
    const Shape *shape = analysis->shape;
    for (NodeId child = node + 1; child < shape->end[node]; child = shape->end[child])
        if (analysis_node_counts(analysis, child))
            return true;
    return false;
}

static Row *add_row(Outline *outline, BranchId parent, NodeId node) {
    const Shape *shape = outline->analysis->shape;
    uint32_t depth = parent == NO_ID ? 0 : outline->rows.items[parent].branch.depth + 1;
    Branch branch = {
        .parent = parent, .function = shape->function[node], .node = node, .depth = depth, .flags = shape->flags[node]};
    vec_push(&outline->rows, (Row){.branch = branch, .children.first = NO_ID});
    return &vec_last(&outline->rows);
}

static void add_node_row(Outline *outline, BranchId parent, NodeId node) {
    const Analysis *analysis = outline->analysis;
    Branch *branch = &add_row(outline, parent, node)->branch;
    branch->cost = analysis_cost(analysis, node);
    branch->has_children = has_callees(analysis, node);
    branch->calls = analysis->main.weights.calls ? analysis->main.weights.calls[node] : 0;
    branch->memory = analysis->main.weights.memory ? analysis->main.weights.memory[node] : 0;
}

// A walker's weight is self cost where its walk ends.
static void add_walker(Costs *cost, const Walker *walker, bool to_self, bool to_total) {
    for (size_t i = 0; i < MOST_SERIES; i++) {
        cost->of[i].self += to_self ? walker->weights[i] : 0;
        cost->of[i].total += to_total ? walker->weights[i] : 0;
    }
}

static void add_walkers_row(Outline *outline, BranchId parent, size_t first, size_t count) {
    const Shape *shape = outline->analysis->shape;
    const Walker *walkers = outline->walkers.items + first, *heaviest = walkers;
    Costs cost = {0};
    bool has_callers = false;
    unsigned inlined = FRAME_INLINED;
    for (const Walker *walker = walkers; walker < walkers + count; walker++) {
        bool ends = shape->parent[walker->node] == 0;
        add_walker(&cost, walker, ends, true);
        if (!ends)
            has_callers = true;
        inlined &= shape->flags[walker->node];
        if (walker->weights[MAIN_SERIES] > heaviest->weights[MAIN_SERIES])
            heaviest = walker;
    }
    Row *row = add_row(outline, parent, heaviest->node);
    row->first_walker = (uint32_t)first;
    row->walker_count = (uint32_t)count;
    row->branch.cost = cost;
    row->branch.has_children = has_callers;
    row->branch.flags = (uint8_t)((row->branch.flags & ~(unsigned)FRAME_INLINED) | inlined);
}

// Starts a walk at each node of the function: with its self cost, or with the totals of its outermost calls.
static void add_function_row(Outline *outline, BranchId parent, FunctionId function, bool totals) {
    const Analysis *analysis = outline->analysis;
    const Shape *shape = analysis->shape;
    size_t first = outline->walkers.count;
    NodeId covered_until = 0;
    uint64_t calls = 0, memory = 0;
    for (uint32_t i = shape->function_start[function]; i < shape->function_start[function + 1]; i++) {
        NodeId node = shape->by_function[i];
        Costs cost = totals ? analysis_cost(analysis, node) : analysis_closed_cost(analysis, node);
        Walker walker = {.node = node};
        for (size_t series = 0; series < MOST_SERIES; series++)
            walker.weights[series] = totals ? cost.of[series].total : cost.of[series].self;
        if (node >= covered_until && (totals ? costs_have_total(cost) : costs_have_self(cost)))
            vec_push(&outline->walkers, walker);
        covered_until = totals ? MAX(covered_until, shape->end[node]) : 0;
        calls += analysis->main.weights.calls ? analysis->main.weights.calls[node] : 0;
        memory = MAX(memory, analysis->main.weights.memory ? analysis->main.weights.memory[node] : 0);
    }
    if (outline->walkers.count == first)
        return;
    add_walkers_row(outline, parent, first, outline->walkers.count - first);
    vec_last(&outline->rows).branch.calls = calls;
    vec_last(&outline->rows).branch.memory = memory;
}

static void open_callees(Outline *outline, BranchId id) {
    const Shape *shape = outline->analysis->shape;
    NodeId node = outline->rows.items[id].branch.node;
    for (NodeId child = node + 1; child < shape->end[node]; child = shape->end[child])
        if (analysis_node_counts(outline->analysis, child))
            add_node_row(outline, id, child);
}

static void open_leaves(Outline *outline) {
    const Analysis *analysis = outline->analysis;
    for (FunctionId function = 0; function < analysis_symbols(analysis)->functions.count; function++) {
        Costs cost = analysis_function_cost(analysis, function);
        if (analysis->folds ? costs_have_total(cost) : costs_have_self(cost))
            add_function_row(outline, 0, function, false);
    }
}

// Moves the walkers up and groups them by function. Returns where each group ends.
static IdVec step_up(const Shape *shape, Walker *walkers, size_t count) {
    IdMap groups = {0};
    IdVec ends = {0};
    uint32_t *group_of = ids_new(count);
    Walker *moved = memory_alloc(count, sizeof *moved);
    for (size_t i = 0; i < count; i++) {
        moved[i] = walkers[i];
        moved[i].node = shape->parent[walkers[i].node];
        group_of[i] = idmap_intern(&groups, shape->function[moved[i].node], (uint32_t)ends.count);
        if (group_of[i] >= ends.count)
            vec_push(&ends, 0);
        ends.items[group_of[i]]++;
    }
    for (uint32_t group = 0, start = 0; group < ends.count; group++) {
        uint32_t size = ends.items[group];
        ends.items[group] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++)
        walkers[ends.items[group_of[i]]++] = moved[i];
    free(moved);
    free(group_of);
    idmap_free(&groups);
    return ends;
}

static int compare_stays(const void *left, const void *right) {
    const Walker *a = left, *b = right;
    return a->stays_for != b->stays_for ? COMPARE(b->stays_for, a->stays_for) : COMPARE(b->node, a->node);
}

static void form_batch(Outline *outline, Walker *walkers, size_t count) {
    if (!outline->index.hashes)
        outline->index = caller_index_new(outline->analysis->shape);
    NodeId deepest = walkers->node;
    for (size_t i = 1; i < count; i++)
        if (outline->index.places.items[walkers[i].node].depth > outline->index.places.items[deepest].depth)
            deepest = walkers[i].node;
    for (size_t i = 0; i < count; i++)
        walkers[i].stays_for = caller_index_agreement(&outline->index, walkers[i].node, deepest);
    qsort(walkers, count, sizeof *walkers, compare_stays);
}

// Adds the row of the walkers that stay for another step, and returns their number.
static uint32_t advance_batch(Outline *outline, BranchId id, Row row) {
    Walker *walkers = outline->walkers.items + row.first_walker;
    const Ancestry *places = outline->index.places.items;
    uint32_t count = row.walker_count, lag = row.lag + 1;
    Costs cost = {.main.total = row.branch.cost.main.total, .other.total = row.branch.cost.other.total};
    for (; count && walkers[count - 1].stays_for < lag; count--) {
        Walker *leaver = &walkers[count - 1];
        leaver->node = caller_index_up(&outline->index, leaver->node, row.lag);
        for (size_t i = 0; i < MOST_SERIES; i++)
            cost.of[i].total = MAX(cost.of[i].total - leaver->weights[i], 0);
    }
    for (uint32_t i = count; i-- > 0 && walkers[i].stays_for == lag;)
        if (places[walkers[i].node].depth == lag + 1)
            add_walker(&cost, &walkers[i], true, false);
    if (count) {
        Row *next = add_row(outline, id, caller_index_up(&outline->index, walkers->node, lag));
        next->first_walker = row.first_walker;
        next->walker_count = count;
        next->lag = lag;
        next->branch.cost = cost;
        next->branch.has_children = walkers->stays_for > lag;
    }
    return count;
}

static void open_callers(Outline *outline, BranchId id) {
    Row row = outline->rows.items[id];
    bool forms = !row.lag && row.branch.depth >= BATCH_DEPTH && row.walker_count >= BATCH_SIZE;
    if (forms)
        form_batch(outline, outline->walkers.items + row.first_walker, row.walker_count);
    uint32_t staying = forms || row.lag ? advance_batch(outline, id, row) : 0, first = row.first_walker + staying;
    IdVec ends = step_up(outline->analysis->shape, outline->walkers.items + first, row.walker_count - staying);
    for (uint32_t group = 0, start = 0; group < ends.count; group++) {
        if (outline->walkers.items[first + start].node != 0)
            add_walkers_row(outline, id, first + start, ends.items[group] - start);
        start = ends.items[group];
    }
    vec_free(&ends);
}

static int compare_rows(const void *left, const void *right, void *context) {
    const Outline *outline = context;
    const Branch *a = &((const Row *)left)->branch, *b = &((const Row *)right)->branch;
    int order =
        COMPARE(analysis_heat(outline->analysis, b->cost).total, analysis_heat(outline->analysis, a->cost).total);
    if (!order)
        order = COMPARE(b->cost.main.total, a->cost.main.total);
    if (!order)
        order = COMPARE(b->cost.other.total, a->cost.other.total);
    const uint32_t *ranks = outline->analysis->name_ranks;
    return order ? order : COMPARE(ranks[a->function], ranks[b->function]);
}

static Outline *new_outline(Analysis *analysis, Direction direction) {
    Outline *outline = memory_zeroed(1, sizeof *outline);
    outline->analysis = analysis_retain(analysis);
    outline->direction = direction;
    return outline;
}

Outline *outline_new(Analysis *analysis, Direction direction) {
    Outline *outline = new_outline(analysis, direction);
    add_node_row(outline, NO_ID, 0);
    return outline;
}

Outline *outline_prepare(Analysis *analysis) {
    const Shape *shape = analysis->shape;
    Outline *outline = NULL;
    for (NodeId node = 0; node < shape->count;) {
        uint32_t children = 0;
        for (NodeId child = node + 1; child < shape->end[node] && children < VERY_MANY_CHILDREN;
             child = shape->end[child])
            children++;
        if (children == VERY_MANY_CHILDREN) {
            outline = outline ? outline : outline_new(analysis, OUTLINE_TOP_DOWN);
            BranchId branch = outline_find_node(outline, node);
            if (branch != NO_ID)
                outline_children(outline, branch);
        }
        node = shape->end[node] - node > VERY_MANY_CHILDREN ? node + 1 : shape->end[node];
    }
    return outline;
}

Outline *outline_copy(const Outline *prepared) {
    Outline *outline = new_outline(prepared->analysis, prepared->direction);
    outline->rows = prepared->rows;
    vec_unshare(&outline->rows);
    return outline;
}

Outline *outline_callers(Analysis *analysis, FunctionId function) {
    Outline *outline = new_outline(analysis, OUTLINE_BOTTOM_UP);
    if (function == FUNCTION_ROOT)
        add_node_row(outline, NO_ID, 0);
    else
        add_function_row(outline, NO_ID, function, true);
    if (outline->rows.count == 0)
        add_row(outline, NO_ID, 0)->branch.function = function;
    return outline;
}

Analysis *outline_analysis(const Outline *outline) {
    return outline->analysis;
}

Direction outline_direction(const Outline *outline) {
    return outline->direction;
}

size_t outline_size(const Outline *outline) {
    return outline->rows.count;
}

Branch outline_branch(const Outline *outline, BranchId id) {
    return outline->rows.items[id].branch;
}

Children outline_children(Outline *outline, BranchId id) {
    Row row = outline->rows.items[id];
    if (row.children.first != NO_ID)
        return row.children;
    BranchId first = (BranchId)outline->rows.count;
    if (outline->direction == OUTLINE_TOP_DOWN)
        open_callees(outline, id);
    else if (row.branch.function == FUNCTION_ROOT)
        open_leaves(outline);
    else if (row.branch.has_children)
        open_callers(outline, id);
    Children children = {first, (uint32_t)outline->rows.count - first};
    qsort_r(outline->rows.items + first, children.count, sizeof(Row), compare_rows, outline);
    outline->rows.items[id].children = children;
    return children;
}

// A row for a branch that has no cost any more. Returns false if the new tree has no place for it at all.
static bool add_empty_row(Outline *outline, BranchId parent, FunctionId function) {
    const Shape *shape = outline->analysis->shape;
    NodeId above = outline->rows.items[parent].branch.node;
    for (uint32_t i = shape->function_start[function]; i < shape->function_start[function + 1]; i++) {
        NodeId node = shape->by_function[i];
        if (outline->direction == OUTLINE_BOTTOM_UP || shape->parent[node] == above) {
            add_row(outline, parent, node);
            return true;
        }
    }
    return false;
}

// Opens a branch with its children in the order that they had in `from`, and notes in `images` what became of those.
static void open_in_order(const Outline *from, Children old, Outline *to, BranchId id, bool keeps_empty,
                          BranchId *images) {
    Children fresh = outline_children(to, id);
    Row *sorted = memory_alloc(fresh.count, sizeof *sorted);
    IdMap places = {0};
    for (uint32_t i = 0; i < fresh.count; i++) {
        sorted[i] = to->rows.items[fresh.first + i];
        idmap_set(&places, sorted[i].branch.function, i);
    }
    to->rows.count = fresh.first;
    for (BranchId child = old.first; child < old.first + old.count; child++) {
        FunctionId function =
            profile_translate(from->analysis->profile, from->rows.items[child].branch.function, to->analysis->profile);
        uint32_t place = function == NO_ID ? NO_ID : idmap_get(&places, function);
        if (place < fresh.count) {
            vec_push(&to->rows, sorted[place]);
            sorted[place].branch.function = NO_ID;
        } else if (!keeps_empty || function == NO_ID || place != NO_ID || !add_empty_row(to, id, function)) {
            continue;
        }
        idmap_set(&places, function, fresh.count);
        images[child] = (BranchId)to->rows.count - 1;
    }
    for (uint32_t i = 0; i < fresh.count; i++)
        if (sorted[i].branch.function != NO_ID)
            vec_push(&to->rows, sorted[i]);
    Row *row = &to->rows.items[id];
    row->children.count = (uint32_t)to->rows.count - fresh.first;
    if (row->children.count > 0)
        row->branch.has_children = true;
    idmap_free(&places);
    free(sorted);
}

void outline_keep_order(const Outline *from, Outline *to, bool keeps_empty) {
    BranchId *images = ids_new(from->rows.count);
    images[0] = 0;
    for (BranchId id = 0; id < from->rows.count; id++) {
        Children old = from->rows.items[id].children;
        if (images[id] != NO_ID && old.first != NO_ID &&
            (id == 0 || to->rows.items[images[id]].children.first == NO_ID))
            open_in_order(from, old, to, images[id], keeps_empty, images);
    }
    free(images);
    to->is_held = true;
}

Outline *outline_renew(const Outline *outline) {
    FunctionId root = outline->rows.items[0].branch.function;
    return root == FUNCTION_ROOT ? outline_new(outline->analysis, outline->direction)
                                 : outline_callers(outline->analysis, root);
}

bool outline_is_held(const Outline *outline) {
    return outline->is_held;
}

BranchId outline_find_child(Outline *outline, BranchId parent, FunctionId function) {
    Children children = outline_children(outline, parent);
    for (BranchId child = children.first; child < children.first + children.count; child++)
        if (outline->rows.items[child].branch.function == function)
            return child;
    return NO_ID;
}

BranchId outline_find_node(Outline *outline, NodeId node) {
    if (node == NO_ID)
        return NO_ID;
    const Shape *shape = outline->analysis->shape;
    IdVec path = {0};
    for (; node != 0; node = shape->parent[node])
        vec_push(&path, shape->function[node]);
    BranchId branch = 0;
    while (path.count && branch != NO_ID)
        branch = outline_find_child(outline, branch, vec_pop(&path));
    vec_free(&path);
    return branch;
}

void outline_free(Outline *outline) {
    if (!outline)
        return;
    analysis_release(outline->analysis);
    vec_free(&outline->rows);
    vec_free(&outline->walkers);
    caller_index_free(&outline->index);
    free(outline);
}
