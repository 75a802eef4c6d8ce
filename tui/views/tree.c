// The Tree and Callers views: one outline, top-down or bottom-up, to open, close and drill into.
#include "tui/views/columns.h"
#include "tui/views/trail.h"
#include "tui/views/window.h"

// The view as it was when a search began.
typedef struct {
    RowMarks marks;
    IdVec roots;
    BranchId root;
    Row cursor;
    int line;
    Indent indent;
    FunctionId callee;
    Outline *outline; // Set aside, and owned here, if the search has replaced it.
    bool shares_outline;
} Memory;

typedef struct {
    Direction direction;
    FunctionId callee; // Bottom-up, the function whose callers alone are shown; or NO_ID.
    Explorer *explorer;
    Rows rows;
    Window window;
    Trail trail;
    IdVec roots; // Those to go back to.
    Memory memory;
} Tree;

static BranchId tree_cursor(const Tree *tree) {
    return tree->window.cursor.branch;
}

static void tree_leave_root(Tree *tree) {
    tree->rows.root = vec_pop(&tree->roots);
}

static void tree_go(Tree *tree, BranchId branch) {
    while (!trail_holds(tree->rows.outline, tree->rows.root, branch))
        tree_leave_root(tree);
    window_jump(&tree->window, rows_reveal(&tree->rows, branch));
}

static void tree_follow(Tree *tree, Action action) {
    tree_go(tree, trail_follow(&tree->trail, tree->rows.outline, tree->rows.root, tree_cursor(tree), action));
    if (tree->trail.path.stop == HOT_STOP_SCATTER && tree_cursor(tree) != NO_ID && trail_end(&tree->trail) != 0)
        rows_set_open(&tree->rows, tree->window.cursor, true, false);
}

static Outline *tree_make_outline(const Tree *tree) {
    Analysis *analysis = tree->explorer->analysis;
    return tree->callee != NO_ID ? outline_callers(analysis, tree->callee) : outline_new(analysis, tree->direction);
}

// Top-down it opens on the hot path, and bottom-up on the first row.
static void tree_start(Tree *tree, FunctionId callee) {
    tree->callee = callee;
    if (tree->memory.shares_outline) {
        tree->memory.outline = tree->rows.outline;
        tree->rows.outline = NULL;
        tree->memory.shares_outline = false;
    }
    rows_free(&tree->rows);
    tree->rows = rows_new(tree->explorer, tree_make_outline(tree));
    tree->roots.count = tree->window.shown.count = 0;
    trail_clear(&tree->trail);
    window_jump(&tree->window, rows_first(&tree->rows));
    if (tree_cursor(tree) != NO_ID && tree->direction == OUTLINE_TOP_DOWN)
        tree_follow(tree, ACTION_NEXT_PATH);
    else if (callee != NO_ID)
        rows_set_open(&tree->rows, tree->window.cursor, true, false);
}

static void tree_adopt_roots(Tree *tree, const BranchId *roots, size_t count) {
    tree->roots.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (roots[i] != NO_ID && roots[i] != tree->rows.root &&
            trail_holds(tree->rows.outline, tree->rows.root, roots[i])) {
            vec_push(&tree->roots, tree->rows.root);
            tree->rows.root = roots[i];
        }
    }
}

// The cursor stays on its call or, if that has gone, on the nearest caller that is left.
static void tree_carry_over(Tree *tree) {
    IdVec kept = {0};
    for (size_t i = 0; i < tree->roots.count; i++)
        vec_push(&kept, tree->roots.items[i]);
    vec_push(&kept, tree->rows.root);
    size_t root_count = kept.count;
    trail_add_lineage(tree->rows.outline, tree_cursor(tree), &kept);
    rows_replace(&tree->rows, tree_make_outline(tree), kept.items, kept.count);
    trail_clear(&tree->trail);
    tree_adopt_roots(tree, kept.items, root_count);
    int line = tree->window.line;
    tree->window.shown.count = 0;
    tree_go(tree, trail_survivor(kept.items + root_count, kept.count - root_count));
    tree->window.line = line;
    vec_free(&kept);
}

static size_t focus_count(const Analysis *analysis) {
    size_t count = 0;
    for (size_t i = 0; i < analysis->query.transforms.count; i++)
        count += analysis->query.transforms.items[i].kind == TRANSFORM_FOCUS;
    return count;
}

static void tree_forget(Tree *tree) {
    if (tree->memory.outline)
        outline_free(tree->memory.outline);
    vec_free(&tree->memory.marks);
    vec_free(&tree->memory.roots);
    tree->memory = (Memory){0};
}

static void tree_update(Tree *tree, Explorer *explorer, Direction direction) {
    tree_forget(tree);
    const Analysis *old = tree->rows.outline ? outline_analysis(tree->rows.outline) : NULL;
    tree->explorer = explorer;
    tree->direction = direction;
    bool afresh = !old || !explorer->touched || tree_cursor(tree) == NO_ID ||
                  (direction == OUTLINE_TOP_DOWN && focus_count(explorer->analysis) > focus_count(old));
    if (!afresh && tree->callee != NO_ID) {
        tree->callee = profile_translate(old->profile, tree->callee, explorer->analysis->profile);
        afresh = tree->callee == NO_ID;
    }
    if (afresh)
        tree_start(tree, NO_ID);
    else
        tree_carry_over(tree);
}

static void top_down_update(void *state, Explorer *explorer) {
    tree_update(state, explorer, OUTLINE_TOP_DOWN);
}

static void bottom_up_update(void *state, Explorer *explorer) {
    tree_update(state, explorer, OUTLINE_BOTTOM_UP);
}

static Selection tree_selection(void *state) {
    Tree *tree = state;
    if (tree_cursor(tree) == NO_ID || tree->window.cursor.rest)
        return NO_SELECTION;
    Branch branch = outline_branch(tree->rows.outline, tree_cursor(tree));
    // A function at the top of a bottom-up tree stands for all its calls.
    bool whole = tree->direction == OUTLINE_BOTTOM_UP && branch.depth <= (tree->callee == NO_ID);
    return (Selection){branch.function, whole ? NO_ID : branch.node};
}

static void top_down_show(void *state, Explorer *explorer, Selection selection) {
    (void)explorer;
    Tree *tree = state;
    BranchId branch = trail_locate(tree->rows.outline, selection, tree_cursor(tree));
    if (branch != NO_ID)
        tree_go(tree, branch);
}

// A function without a cost of its own is not among the top rows, so its callers are shown alone.
static void bottom_up_show(void *state, Explorer *explorer, Selection selection) {
    Tree *tree = state;
    if (selection.function == NO_ID || selection.function == tree_selection(tree).function ||
        !function_is_code(symbols_function(analysis_symbols(explorer->analysis), selection.function)))
        return;
    if (tree->callee != NO_ID)
        tree_start(tree, NO_ID);
    BranchId branch = outline_find_child(tree->rows.outline, 0, selection.function);
    if (branch == NO_ID) {
        tree_start(tree, selection.function);
        return;
    }
    tree_go(tree, branch);
    rows_set_open(&tree->rows, tree->window.cursor, true, false);
}

static void tree_set_open(Tree *tree, bool open, bool deep) {
    Row row = tree->window.cursor, above = rows_previous(&tree->rows, row);
    rows_set_open(&tree->rows, row, open, deep);
    tree->window.indent.fitted = false;
    if (row.rest)
        tree->window.cursor = above.branch == NO_ID ? rows_first(&tree->rows) : rows_next(&tree->rows, above);
    else if (open)
        tree->window.line = MIN(tree->window.line, tree->window.area.height * 2 / 3);
}

static void tree_set_all_open(Tree *tree, bool open) {
    Rows *rows = &tree->rows;
    Row top = tree->window.cursor;
    for (Row above; !open && (above = rows_parent(rows, top)).branch != NO_ID;)
        top = above;
    rows_set_open(rows, (Row){rows->root, false}, open, true);
    if (!open)
        tree_go(tree, top.branch);
    tree->window.indent.fitted = false;
}

static bool tree_toggle_fold(Tree *tree) {
    Row row = rows_toggle_fold(&tree->rows, tree->window.cursor);
    if (row.branch == NO_ID)
        return false;
    tree->window.cursor = row;
    tree->window.indent.fitted = false;
    return true;
}

static void tree_left(Tree *tree, const RowFacts *facts) {
    Row parent = rows_parent(&tree->rows, tree->window.cursor);
    if (facts->open && facts->branch.has_children)
        tree_set_open(tree, false, false);
    else if (parent.branch != NO_ID)
        window_jump(&tree->window, parent);
}

static void tree_right(Tree *tree, const RowFacts *facts) {
    if (facts->branch.has_children && !facts->open)
        tree_set_open(tree, true, false);
    else if (facts->count > 1)
        tree_toggle_fold(tree);
    else if (facts->branch.has_children)
        window_act(&tree->window, &tree->rows, ACTION_DOWN);
}

static void tree_drill(Tree *tree, const RowFacts *facts) {
    if (!facts->branch.has_children) {
        explorer_say(tree->explorer, "Nothing lies below this row; c shows its callers, and a its code.");
        return;
    }
    bool is_root = !tree->window.cursor.rest && tree_cursor(tree) != tree->rows.root;
    tree_set_open(tree, true, false);
    if (is_root) {
        vec_push(&tree->roots, tree->rows.root);
        tree->rows.root = tree_cursor(tree);
    }
}

// Leaving the callers of one function also returns to the view that asked for them, if one did.
static bool tree_back(Tree *tree) {
    if (tree->roots.count > 0) {
        BranchId left = tree->rows.root;
        tree_leave_root(tree);
        tree->window.shown.count = 0;
        tree_go(tree, left);
        return true;
    }
    FunctionId callee = tree->callee;
    if (callee == NO_ID)
        return false;
    tree_start(tree, NO_ID);
    BranchId branch = outline_find_child(tree->rows.outline, 0, callee);
    if (branch != NO_ID)
        tree_go(tree, branch);
    return tree->explorer->origin == tree->explorer->tab;
}

static bool tree_act_on_row(Tree *tree, Action action) {
    RowFacts facts = rows_facts(&tree->rows, tree->window.cursor);
    if (action == ACTION_LEFT)
        tree_left(tree, &facts);
    else if (action == ACTION_RIGHT)
        tree_right(tree, &facts);
    else if (action == ACTION_ENTER)
        tree_drill(tree, &facts);
    else if (action == ACTION_TOGGLE || action == ACTION_TOGGLE_ALL_BELOW)
        tree_set_open(tree, !facts.open, action == ACTION_TOGGLE_ALL_BELOW);
    else if (action == ACTION_EXPAND_ALL || action == ACTION_COLLAPSE_ALL)
        tree_set_all_open(tree, action == ACTION_EXPAND_ALL);
    else if (action == ACTION_HOT_PATH || action == ACTION_NEXT_PATH || action == ACTION_PREVIOUS_PATH)
        tree_follow(tree, action);
    else if (action == ACTION_CALLERS_OF && tree->direction == OUTLINE_BOTTOM_UP && !tree->window.cursor.rest)
        tree_start(tree, facts.branch.function);
    else if (action != ACTION_FOLD)
        return false;
    else if (!tree_toggle_fold(tree))
        explorer_say(tree->explorer, "This row is not part of a chain that folds.");
    return true;
}

static bool tree_act(void *state, Explorer *explorer, Action action) {
    (void)explorer;
    Tree *tree = state;
    if (action == ACTION_BACK)
        return tree_back(tree);
    return tree_cursor(tree) != NO_ID &&
           (window_act(&tree->window, &tree->rows, action) || tree_act_on_row(tree, action));
}

static void tree_click(void *state, Explorer *explorer, int row, int column) {
    Tree *tree = state;
    Row clicked = tree_cursor(tree) == NO_ID ? NO_ROW : window_row_at(&tree->window, &tree->rows, row, column);
    if (clicked.branch == NO_ID)
        return;
    if (row_equal(clicked, tree->window.cursor))
        tree_act(tree, explorer, ACTION_TOGGLE);
    else
        window_jump(&tree->window, clicked);
}

static void tree_describe(Tree *tree, Footer *footer) {
    Row row = tree->window.cursor;
    RowFacts facts = rows_facts(&tree->rows, row);
    if (row.rest)
        strbuf_add_text(&footer->remark, "The sum of the rows under the threshold; Right shows them.");
    else if (row.branch == trail_end(&tree->trail))
        trail_describe(&tree->trail, tree->rows.outline, &footer->remark);
    else if (facts.count > 1)
        strbuf_printf(&footer->remark, "%u %s folded into this row; z unfolds them.", facts.count - !facts.recursive,
                      facts.recursive ? "recursive calls are" : "frames are");
    else if (analysis_is_diff(tree->explorer->analysis))
        columns_describe_change(tree->explorer, facts.branch.cost, &footer->remark);
}

static void tree_draw(void *state, Explorer *explorer, Area area, Footer *footer) {
    Tree *tree = state;
    if (tree_cursor(tree) == NO_ID) {
        trail_draw_nothing(explorer, area);
        return;
    }
    if (tree->rows.root != 0 || tree->callee != NO_ID)
        trail_draw_breadcrumb(tree->rows.outline, tree->rows.root,
                              pen_at(&explorer->theme, area_take_top(&area, 1), 0));
    window_draw(&tree->window, &tree->rows, area, trail_end(&tree->trail));
    tree_describe(tree, footer);
}

static void ids_assign(IdVec *to, const IdVec *from) {
    to->count = 0;
    for (size_t i = 0; i < from->count; i++)
        vec_push(to, from->items[i]);
}

static void tree_remember(void *state) {
    Tree *tree = state;
    Memory *memory = &tree->memory;
    tree_forget(tree);
    memory->shares_outline = true;
    rows_save(&tree->rows, &memory->marks);
    ids_assign(&memory->roots, &tree->roots);
    memory->root = tree->rows.root;
    memory->cursor = tree->window.cursor;
    memory->line = tree->window.line;
    memory->indent = tree->window.indent;
    memory->callee = tree->callee;
}

static void tree_restore(void *state) {
    Tree *tree = state;
    Memory *memory = &tree->memory;
    if (!memory->outline && !memory->shares_outline)
        return;
    if (memory->outline) {
        rows_free(&tree->rows);
        trail_clear(&tree->trail);
        tree->rows = rows_new(tree->explorer, memory->outline);
        tree->callee = memory->callee;
        memory->outline = NULL;
        memory->shares_outline = true;
    }
    tree->window.shown.count = 0;
    rows_restore(&tree->rows, &memory->marks);
    ids_assign(&tree->roots, &memory->roots);
    tree->rows.root = memory->root;
    tree->window.cursor = memory->cursor;
    tree->window.line = memory->line;
    tree->window.indent = memory->indent;
}

static void tree_close(void *state) {
    Tree *tree = state;
    rows_free(&tree->rows);
    window_free(&tree->window);
    trail_clear(&tree->trail);
    vec_free(&tree->roots);
    tree_forget(tree);
}

static const Hint tree_hints[] = {
    {ACTION_ENTER, "drill in"},      {ACTION_HOT_PATH, "hot path"},
    {ACTION_NEXT_PATH, "next path"}, {ACTION_SEARCH, "search"},
    {ACTION_CALLERS_OF, "callers"},  {ACTION_NEXT_UNRESOLVED, "unresolved"},
    {ACTION_ANNOTATE, "annotate"},   {ACTION_FOCUS, "focus"},
    {ACTION_EXPLAIN, "explain"},     {0},
};

const View tree_view = {
    .name = "Tree",
    .hints = tree_hints,
    .size = sizeof(Tree),
    .search = STEPS_CALLS,
    .update = top_down_update,
    .show = top_down_show,
    .draw = tree_draw,
    .act = tree_act,
    .click = tree_click,
    .selection = tree_selection,
    .remember = tree_remember,
    .restore = tree_restore,
    .close = tree_close,
};

const View callers_view = {
    .name = "Callers",
    .hints = tree_hints,
    .size = sizeof(Tree),
    .search = STEPS_FUNCTIONS,
    .update = bottom_up_update,
    .show = bottom_up_show,
    .draw = tree_draw,
    .act = tree_act,
    .click = tree_click,
    .selection = tree_selection,
    .remember = tree_remember,
    .restore = tree_restore,
    .close = tree_close,
};
