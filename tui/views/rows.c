#include "tui/views/rows.h"

enum {
    MARK_OPEN = 1 << 0,
    MARK_DEEP = 1 << 1,      // Branches below it start open.
    MARK_UNFOLDED = 1 << 2,  // Never hidden in a folded row.
    MARK_SHOWN = 1 << 3,     // Exempt from the threshold,
    MARK_ALL_SHOWN = 1 << 4, // or all its children are.
    MARK_TRANSLATED = 1 << 5,
    MARK_TRIMMED = 1 << 6, // Its children below the rows' `least` are summed.
    MOST_TRIMMED = 5000,   // Children: summing more at each repaint would be felt.
    NEAREST_CALLERS = 3,
    LEAST_FOLDED = 4 // Shorter runs are easier to read as they are.
};

#define OMITTED_SHARE 0.02 // Of the selection.
#define MOST_SUMMED 0.2    // Likewise: a sum holds no more, unless all its rows are
#define TINY_SHARE 0.01    // below this.

typedef struct RowMark {
    BranchId parent;
    BranchId fork; // The nearest branch at or above it that has siblings, or the root.
    BranchId head; // If it ends a folded row, the row's first branch; otherwise itself.
    uint32_t level;
    uint8_t state;
} RowMark;

static bool rows_is_headless(const Rows *rows, BranchId id) {
    return id == 0 && outline_branch(rows->outline, 0).function == FUNCTION_ROOT;
}

// A call into a library opens only when that is asked for.
static bool rows_is_library_call(const Rows *rows, BranchId id) {
    return outline_direction(rows->outline) == OUTLINE_TOP_DOWN &&
           analysis_role(outline_analysis(rows->outline), outline_branch(rows->outline, id).node) == FOLD_CALL;
}

static uint8_t state_inherited(const Rows *rows, BranchId id, BranchId parent) {
    bool is_deep = parent != NO_ID && (rows->marks.items[parent].state & MARK_DEEP);
    return is_deep && !rows_is_library_call(rows, id) ? MARK_OPEN | MARK_DEEP : 0;
}

// Gives a mark to the branches that the outline has worked out since the last call.
static void rows_catch_up(Rows *rows) {
    vec_reserve(&rows->marks, outline_size(rows->outline));
    for (BranchId id = (BranchId)rows->marks.count; id < outline_size(rows->outline); id++) {
        RowMark mark = {.parent = outline_branch(rows->outline, id).parent, .fork = id, .head = id};
        if (mark.parent != NO_ID) {
            RowMark above = rows->marks.items[mark.parent];
            bool forks = outline_children(rows->outline, mark.parent).count > 1;
            mark.fork = forks ? id : above.fork;
            mark.level = above.level + (forks ? 1 : 0);
        }
        mark.state = state_inherited(rows, id, mark.parent);
        vec_push(&rows->marks, mark);
    }
}

static RowMark *rows_mark(Rows *rows, BranchId id) {
    if (id >= rows->marks.count)
        rows_catch_up(rows);
    return &rows->marks.items[id];
}

static bool rows_is_open(Rows *rows, BranchId id) {
    return (rows_mark(rows, id)->state & MARK_OPEN) || rows_is_headless(rows, id);
}

// What a branch and its smaller siblings hold together.
static double rows_tail(Rows *rows, BranchId id) {
    BranchId parent = rows_mark(rows, id)->parent;
    Cost above = outline_branch(rows->outline, parent).cost.main;
    double tail = above.total - above.self;
    for (BranchId earlier = outline_children(rows->outline, parent).first; earlier < id; earlier++)
        tail -= outline_branch(rows->outline, earlier).cost.main.total;
    return tail;
}

static bool rows_is_small(Rows *rows, BranchId id) {
    const Analysis *analysis = outline_analysis(rows->outline);
    if ((rows_mark(rows, id)->state & MARK_SHOWN) || analysis->main.whole <= 0)
        return false;
    double selected = analysis_selected(analysis);
    Costs cost = outline_branch(rows->outline, id).cost;
    if (!analysis_is_below(analysis, cost, rows->least * selected / analysis->main.whole))
        return false;
    return cost.main.total < TINY_SHARE * selected || rows_tail(rows, id) <= MOST_SUMMED * selected;
}

// A sum of one row would save nothing.
static bool rows_trims(Rows *rows, BranchId id, BranchId parent) {
    Children siblings = outline_children(rows->outline, parent);
    return (rows_mark(rows, parent)->state & MARK_TRIMMED) && rows_is_small(rows, id) &&
           ((id > siblings.first && rows_is_small(rows, id - 1)) ||
            (id + 1 < siblings.first + siblings.count && rows_is_small(rows, id + 1)));
}

static bool rows_may_hide_in(Rows *rows, BranchId parent) {
    uint8_t state = rows_mark(rows, parent)->state;
    return !(state & MARK_ALL_SHOWN) && (rows->explorer->threshold > 0 || (state & MARK_TRIMMED));
}

static bool rows_hides(Rows *rows, BranchId id) {
    RowMark mark = *rows_mark(rows, id);
    if (!rows_may_hide_in(rows, mark.parent) || (mark.state & MARK_SHOWN) || mark.fork != id)
        return false;
    return rows->explorer->threshold > 0
               ? analysis_is_below(outline_analysis(rows->outline), outline_branch(rows->outline, id).cost,
                                   rows->explorer->threshold / 100)
               : rows_trims(rows, id, mark.parent);
}

typedef enum {
    REST_NONE,
    REST_SUMMED,
    REST_OMITTED // It is too small to be worth a row.
} Rest;

static Rest rows_rest(Rows *rows, BranchId parent) {
    Children children = outline_children(rows->outline, parent);
    bool may_omit = rows->omits_sums && rows->explorer->threshold == 0;
    double room = may_omit ? OMITTED_SHARE * analysis_selected(outline_analysis(rows->outline)) : -1;
    Rest rest = REST_NONE;
    for (uint32_t i = rows_may_hide_in(rows, parent) ? children.count : 0; i-- > 0 && rest != REST_SUMMED;) {
        if (rows_hides(rows, children.first + i)) {
            room -= outline_branch(rows->outline, children.first + i).cost.main.total;
            rest = room < 0 || i == 0 ? REST_SUMMED : REST_OMITTED;
        }
    }
    return rest;
}

static bool rows_has_rest(Rows *rows, BranchId parent) {
    return rows_rest(rows, parent) == REST_SUMMED;
}

static BranchId rows_only_child(Rows *rows, BranchId id) {
    Children children = outline_children(rows->outline, id);
    return children.count == 1 ? children.first : NO_ID;
}

static bool rows_recurses(Rows *rows, BranchId id) {
    BranchId child = rows_only_child(rows, id);
    return child != NO_ID &&
           outline_branch(rows->outline, child).function == outline_branch(rows->outline, id).function;
}

// Whether a branch may hide in the row of its only child. Nothing is lost by it: it has no cost of its own, or its cost
// is the same function's, and it carries no mark that the reader must see.
static bool rows_can_fold(Rows *rows, BranchId id, bool recursive) {
    if (rows_mark(rows, id)->state & MARK_UNFOLDED)
        return false;
    if (recursive)
        return rows_recurses(rows, id);
    Branch branch = outline_branch(rows->outline, id);
    const Function *function = symbols_function(analysis_symbols(outline_analysis(rows->outline)), branch.function);
    BranchId child = rows_only_child(rows, id);
    return child != NO_ID && !costs_have_self(branch.cost) && branch.calls == 0 && function_is_code(function) &&
           !(branch.flags & (FRAME_JOINED | FRAME_INFERRED | FRAME_PARALLEL)) &&
           !(outline_branch(rows->outline, child).flags & FRAME_PARALLEL) && !rows_recurses(rows, child) &&
           !rows_is_library_call(rows, id) && !rows_is_library_call(rows, child);
}

// Bottom-up, the nearest callers are the ones that matter, so they stay in sight.
static bool rows_can_start_fold(Rows *rows, BranchId id) {
    RowMark mark = *rows_mark(rows, id);
    uint32_t run = outline_branch(rows->outline, id).depth - outline_branch(rows->outline, mark.fork).depth;
    return !rows_is_headless(rows, mark.parent) &&
           run > (outline_direction(rows->outline) == OUTLINE_BOTTOM_UP ? NEAREST_CALLERS : 0u);
}

// The row that starts at a branch.
static Row rows_enter(Rows *rows, BranchId head) {
    BranchId tail = head;
    uint32_t count = 1;
    if (rows_can_start_fold(rows, head)) {
        bool recursive = rows_recurses(rows, head);
        for (; rows_can_fold(rows, tail, recursive); count++)
            tail = rows_only_child(rows, tail);
    }
    tail = count >= LEAST_FOLDED ? tail : head;
    rows_mark(rows, tail)->head = head;
    return (Row){tail, false};
}

static BranchId rows_head(Rows *rows, BranchId id) {
    return id == rows->root ? id : rows_mark(rows, id)->head;
}

// The first row among the parent's children from `from` on.
static Row rows_child_from(Rows *rows, BranchId parent, BranchId from) {
    Children children = outline_children(rows->outline, parent);
    for (BranchId id = MAX(from, children.first); id < children.first + children.count; id++)
        if (!rows_hides(rows, id))
            return rows_enter(rows, id);
    return rows_has_rest(rows, parent) ? (Row){parent, true} : NO_ROW;
}

// The last row among the parent's children before `limit`, not counting their sum.
static Row rows_child_before(Rows *rows, BranchId parent, BranchId limit) {
    Children children = outline_children(rows->outline, parent);
    for (BranchId id = MIN(limit, children.first + children.count); children.count > 0 && id-- > children.first;)
        if (!rows_hides(rows, id))
            return rows_enter(rows, id);
    return NO_ROW;
}

static Row rows_of(const Rows *rows, BranchId id) {
    return rows_is_headless(rows, id) ? NO_ROW : (Row){id, false};
}

static Row rows_last_below(Rows *rows, BranchId id) {
    while (rows_is_open(rows, id)) {
        if (rows_has_rest(rows, id))
            return (Row){id, true};
        Row child = rows_child_before(rows, id, NO_ID);
        if (child.branch == NO_ID)
            break;
        id = child.branch;
    }
    return rows_of(rows, id);
}

Row rows_first(Rows *rows) {
    return rows_is_headless(rows, rows->root) ? rows_child_from(rows, 0, 0) : (Row){rows->root, false};
}

Row rows_last(Rows *rows) {
    return rows_last_below(rows, rows->root);
}

Row rows_next(Rows *rows, Row row) {
    Row next = !row.rest && rows_is_open(rows, row.branch) ? rows_child_from(rows, row.branch, 0) : NO_ROW;
    for (BranchId id = row.branch; next.branch == NO_ID && id != rows->root;) {
        BranchId head = rows_head(rows, id);
        id = rows_mark(rows, head)->parent;
        next = rows_child_from(rows, id, head + 1);
    }
    return next;
}

Row rows_parent(Rows *rows, Row row) {
    if (row.rest)
        return rows_of(rows, row.branch);
    return row.branch == rows->root ? NO_ROW : rows_of(rows, rows_mark(rows, rows_head(rows, row.branch))->parent);
}

Row rows_previous(Rows *rows, Row row) {
    if (!row.rest && row.branch == rows->root)
        return NO_ROW;
    BranchId head = row.rest ? NO_ID : rows_head(rows, row.branch);
    BranchId parent = row.rest ? row.branch : rows_mark(rows, head)->parent;
    Row sibling = rows_child_before(rows, parent, head);
    return sibling.branch == NO_ID ? rows_of(rows, parent) : rows_last_below(rows, sibling.branch);
}

// The children of a root that is no row stand at the margin, as a root does.
static uint32_t rows_level(Rows *rows, uint32_t absolute) {
    uint32_t margin = rows_mark(rows, rows->root)->level;
    if (rows_is_headless(rows, rows->root) && outline_children(rows->outline, 0).count > 1)
        margin++;
    return absolute - margin;
}

static RowFacts rows_rest_facts(Rows *rows, BranchId parent) {
    RowFacts facts = {.branch = {.function = NO_ID, .node = NO_ID, .has_children = true}};
    facts.level = rows_level(rows, rows_mark(rows, parent)->level + 1);
    Children children = outline_children(rows->outline, parent);
    for (BranchId id = children.first; id < children.first + children.count; id++) {
        if (!rows_hides(rows, id))
            continue;
        Branch child = outline_branch(rows->outline, id);
        facts.count++;
        if (child.flags & FRAME_PARALLEL)
            continue;
        costs_add(&facts.branch.cost, child.cost);
        facts.branch.calls += child.calls;
    }
    return facts;
}

RowFacts rows_facts(Rows *rows, Row row) {
    if (row.rest)
        return rows_rest_facts(rows, row.branch);
    RowFacts facts = {.branch = outline_branch(rows->outline, row.branch), .count = 1};
    facts.level = rows_level(rows, rows_mark(rows, row.branch)->level);
    facts.open = rows_is_open(rows, row.branch);
    facts.omits = facts.open && rows->omits_sums && rows_rest(rows, row.branch) == REST_OMITTED;
    const FoldMark *folds = outline_analysis(rows->outline)->folds;
    if (folds && outline_direction(rows->outline) == OUTLINE_TOP_DOWN)
        facts.fold = folds[facts.branch.node];
    facts.only_child = rows_mark(rows, row.branch)->fork != row.branch && rows_parent(rows, row).branch != NO_ID;
    bool has_inlined = facts.branch.flags & FRAME_INLINED;
    for (BranchId id = row.branch, head = rows_head(rows, id); id != head; facts.count++) {
        id = rows_mark(rows, id)->parent;
        Branch above = outline_branch(rows->outline, id);
        facts.branch.cost = costs_self_only(facts.branch.cost);
        costs_add(&facts.branch.cost, above.cost);
        facts.branch.calls += above.calls;
        facts.recursive = (facts.count == 1 || facts.recursive) && above.function == facts.branch.function;
        has_inlined = has_inlined || (above.flags & FRAME_INLINED);
    }
    if (facts.count == 2 && has_inlined) // The compiler split the function in two.
        facts.recursive = false;
    return facts;
}

void rows_trunks(Rows *rows, Row row, bool *trunks, size_t count) {
    if (row.rest && count > 0)
        trunks[--count] = false;
    for (BranchId id = row.branch; count > 0;) {
        BranchId fork = rows_mark(rows, id)->fork;
        id = rows_mark(rows, fork)->parent;
        Children siblings = outline_children(rows->outline, id);
        trunks[--count] = fork + 1 < siblings.first + siblings.count || rows_has_rest(rows, id);
    }
}

static void rows_unfold(Rows *rows, BranchId tail) {
    for (BranchId id = tail, head = rows_head(rows, tail); id != head;) {
        id = rows_mark(rows, id)->parent;
        rows_mark(rows, id)->state |= MARK_UNFOLDED | MARK_OPEN;
        rows_mark(rows, id)->head = id;
    }
    rows_mark(rows, tail)->head = tail;
}

Row rows_reveal(Rows *rows, BranchId branch) {
    IdVec path = {0};
    for (BranchId id = branch; id != rows->root; id = rows_mark(rows, id)->parent) {
        vec_push(&path, id);
        rows_mark(rows, rows_mark(rows, id)->parent)->state |= MARK_OPEN;
        if (rows_hides(rows, id))
            rows_mark(rows, id)->state |= MARK_SHOWN;
    }
    // A child's id is above its parent's, so ids tell how far down the path a row reaches.
    for (BranchId reached = rows->root; path.count > 0;) {
        BranchId head = vec_pop(&path);
        if (head <= reached)
            continue;
        reached = rows_enter(rows, head).branch;
        if (reached > branch)
            rows_unfold(rows, reached);
    }
    vec_free(&path);
    return rows_is_headless(rows, branch) ? rows_first(rows) : (Row){branch, false};
}

void rows_set_open(Rows *rows, Row row, bool open, bool deep) {
    RowMark *mark = rows_mark(rows, row.branch);
    if (row.rest) {
        mark->state |= open ? MARK_ALL_SHOWN : 0;
        return;
    }
    mark->state = (uint8_t)(open ? mark->state | MARK_OPEN : mark->state & ~MARK_OPEN);
    BranchId only = open ? rows_only_child(rows, row.branch) : NO_ID;
    for (; only != NO_ID && !rows_is_library_call(rows, only); only = rows_only_child(rows, only))
        rows_mark(rows, only)->state |= MARK_OPEN;
    if (!deep)
        return;
    rows_catch_up(rows);
    bool *below = memory_zeroed(rows->marks.count, sizeof *below);
    for (BranchId id = row.branch; id < rows->marks.count; id++) {
        mark = &rows->marks.items[id];
        bool stays_closed = open && rows_is_library_call(rows, id);
        below[id] = id == row.branch || (below[mark->parent] && !stays_closed);
        uint8_t kept = id == row.branch ? mark->state & (MARK_UNFOLDED | MARK_SHOWN) : 0;
        if (below[id])
            mark->state = (uint8_t)(open ? (mark->state | MARK_OPEN | MARK_DEEP) & ~MARK_TRIMMED : kept);
    }
    free(below);
}

static bool rows_fit(Rows *rows, int height) {
    Row row = rows_first(rows);
    for (; height > 0 && row.branch != NO_ID; height--)
        row = rows_next(rows, row);
    return row.branch == NO_ID;
}

bool rows_trim(Rows *rows, const BranchId *ends, size_t count, int height) {
    static const double shares[] = {0.005, 0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1, 0.15};
    for (size_t i = 0; i < count; i++) {
        for (BranchId id = ends[i];; id = rows_mark(rows, id)->parent) {
            bool is_open = rows_is_open(rows, id) && outline_children(rows->outline, id).count <= MOST_TRIMMED;
            rows_mark(rows, id)->state |= MARK_SHOWN | (is_open ? MARK_TRIMMED : 0);
            if (id == rows->root)
                break;
        }
    }
    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        rows->least = shares[i];
        rows->omits_sums = false;
        if (rows_fit(rows, height))
            return true;
        rows->omits_sums = shares[i] >= OMITTED_SHARE;
        if (rows_fit(rows, height))
            return true;
    }
    return false;
}

void rows_pin(Rows *rows, Row row) {
    if (!row.rest)
        rows_mark(rows, rows_head(rows, row.branch))->state |= MARK_SHOWN;
}

Row rows_toggle_fold(Rows *rows, Row row) {
    if (row.rest || row.branch == rows->root)
        return NO_ROW;
    BranchId head = rows_head(rows, row.branch), top = row.branch;
    if (head != row.branch) {
        rows_unfold(rows, row.branch);
        return (Row){head, false};
    }
    for (BranchId above = rows_mark(rows, top)->parent; above != rows->root; above = rows_mark(rows, top)->parent) {
        if (!(rows_mark(rows, above)->state & MARK_UNFOLDED))
            break;
        top = above;
    }
    if (!(rows_mark(rows, top)->state & MARK_UNFOLDED))
        return NO_ROW;
    BranchId end = top;
    for (; rows_mark(rows, end)->state & MARK_UNFOLDED && rows_only_child(rows, end) != NO_ID;
         end = rows_only_child(rows, end))
        rows_mark(rows, end)->state &= (uint8_t)~MARK_UNFOLDED;
    return rows_reveal(rows, end);
}

Rows rows_new(const Explorer *explorer, Outline *outline) {
    return (Rows){.explorer = explorer, .outline = outline};
}

// Only the branches whose state is not simply inherited are translated.
void rows_replace(Rows *rows, Outline *outline, BranchId *branches, size_t count) {
    IdVec marked = {0}, moved = {0};
    for (BranchId id = 0; id < rows->marks.count; id++) {
        if (rows->marks.items[id].state != state_inherited(rows, id, rows->marks.items[id].parent)) {
            vec_push(&marked, id);
            vec_push(&moved, id);
        }
    }
    for (size_t i = 0; i < count; i++)
        vec_push(&moved, branches[i]);
    outline_translate(rows->outline, outline, moved.items, moved.count);
    for (size_t i = count; i-- > 0;)
        branches[i] = vec_pop(&moved);

    Rows next = rows_new(rows->explorer, outline);
    rows_catch_up(&next);
    for (size_t i = 0; i < marked.count; i++)
        if (moved.items[i] != NO_ID)
            rows_mark(&next, moved.items[i])->state |= rows->marks.items[marked.items[i]].state | MARK_TRANSLATED;
    for (BranchId id = 0; id < next.marks.count; id++) {
        RowMark *mark = &next.marks.items[id];
        mark->state =
            mark->state & MARK_TRANSLATED ? mark->state ^ MARK_TRANSLATED : state_inherited(&next, id, mark->parent);
    }
    next.least = rows->least;
    next.omits_sums = rows->omits_sums;
    vec_free(&marked);
    vec_free(&moved);
    rows_free(rows);
    *rows = next;
}

static void marks_copy(RowMarks *to, const RowMarks *from) {
    vec_reserve(to, from->count);
    to->count = from->count;
    if (from->count > 0)
        memcpy(to->items, from->items, from->count * sizeof(RowMark));
}

void rows_save(const Rows *rows, RowMarks *saved) {
    marks_copy(saved, &rows->marks);
}

void rows_restore(Rows *rows, const RowMarks *saved) {
    marks_copy(&rows->marks, saved);
}

void rows_free(Rows *rows) {
    if (rows->outline)
        outline_free(rows->outline);
    vec_free(&rows->marks);
}
