#include "tui/views/browser.h"

#include "core/query/change.h"
#include "tui/views/columns.h"

// Of the selection: a finding that holds this much is opened with the first, if there is room.
#define SHOWN_SHARE 0.08

const Hint browser_hints[] = {
    {ACTION_ENTER, "drill in"},
    {ACTION_WAITS, "who"},
    {ACTION_NEXT_FINDING, "next finding"},
    {ACTION_ANNOTATE, "source"},
    {ACTION_LIBRARIES, "libraries"},
    {ACTION_SEARCH, "search"},
    {ACTION_NEXT_UNRESOLVED, "unresolved"},
    {ACTION_CALLERS_OF, "callers"},
    {ACTION_HOT_PATH, "hot path"},
    {ACTION_FOCUS, "focus"},
    {ACTION_EXPLAIN, "explain"},
    {0},
};

const Analysis *browser_analysis(const Browser *browser) {
    return browser->rows.outline ? outline_analysis(browser->rows.outline) : NULL;
}

void browser_go(Browser *browser, BranchId branch) {
    while (!trail_holds(browser->rows.outline, browser->rows.root, branch))
        browser->rows.root = vec_pop(&browser->roots);
    window_jump(&browser->window, rows_reveal(&browser->rows, branch));
}

void browser_start(Browser *browser, const Explorer *explorer, Outline *outline) {
    Area area = browser->window.area;
    browser_free(browser);
    *browser = (Browser){.rows = rows_new(explorer, outline), .window.area = area};
    window_jump(&browser->window, rows_first(&browser->rows));
}

static void browser_adopt_roots(Browser *browser, const BranchId *roots, size_t count) {
    browser->roots.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (roots[i] != NO_ID && roots[i] != browser->rows.root &&
            trail_holds(browser->rows.outline, browser->rows.root, roots[i])) {
            vec_push(&browser->roots, browser->rows.root);
            browser->rows.root = roots[i];
        }
    }
}

bool browser_carry_over(Browser *browser, Outline *outline, bool keeps_order) {
    if (keeps_order) {
        for (size_t i = 0; i < browser->window.shown.count; i++)
            rows_pin(&browser->rows, browser->window.shown.items[i]);
        outline_keep_order(browser->rows.outline, outline, true);
    }
    IdVec kept = {0};
    for (size_t i = 0; i < browser->roots.count; i++)
        vec_push(&kept, browser->roots.items[i]);
    vec_push(&kept, browser->rows.root);
    size_t root_count = kept.count;
    trail_add_lineage(browser->rows.outline, browser_cursor(browser), &kept);
    rows_replace(&browser->rows, outline, kept.items, kept.count);
    browser->bookmark.kept = false;
    trail_clear(&browser->trail);
    browser_adopt_roots(browser, kept.items, root_count);
    int line = browser->window.at_top ? browser->window.area.height : browser->window.line;
    browser->window.shown.count = 0;
    BranchId survivor = trail_survivor(kept.items + root_count, kept.count - root_count);
    browser_go(browser, survivor);
    browser->window.line = line;
    vec_free(&kept);
    return survivor != 0;
}

Selection browser_selection(const Browser *browser) {
    if (browser_cursor(browser) == NO_ID || browser->window.cursor.rest)
        return NO_SELECTION;
    Branch branch = outline_branch(browser->rows.outline, browser_cursor(browser));
    bool is_end = browser_cursor(browser) == trail_end(&browser->trail);
    return (Selection){branch.function, branch.node, is_end ? browser->trail.path.place : 0};
}

const Finding *browser_finding(const Browser *browser) {
    if (!browser->rows.outline || browser->window.cursor.rest)
        return NULL;
    return trail_finding(&browser->trail, browser->rows.explorer, browser->rows.outline, browser_cursor(browser));
}

// Where the cost scatters, the callees that it scatters over are shown.
static void browser_arrive(Browser *browser, BranchId end) {
    browser_go(browser, end);
    const Finding *finding = browser_finding(browser);
    bool scatters = browser->trail.path.stop == HOT_STOP_SCATTER;
    if (finding) {
        bool is_one_of_many = explorer_findings(browser->rows.explorer)->is_flat &&
                              finding->total < analysis_selected(finding->analysis) / 2;
        scatters = finding->kind == FINDING_CALL && !is_one_of_many;
    }
    bool is_change = finding && finding->kind == FINDING_CHANGE && finding->node != NO_ID;
    if ((scatters || is_change) && browser_cursor(browser) == end)
        browser_open(browser);
}

static void browser_release_order(Browser *browser) {
    size_t number = browser->trail.number;
    if (!outline_is_held(browser->rows.outline))
        return;
    browser_carry_over(browser, outline_renew(browser->rows.outline), false);
    browser->trail.number = number;
}

void browser_lead_to(Browser *browser, const Finding *finding) {
    browser_release_order(browser);
    browser_arrive(browser, trail_lead_to(&browser->trail, browser->rows.explorer, browser->rows.outline, finding));
}

static void browser_follow(Browser *browser, Explorer *explorer, Action action) {
    browser_release_order(browser);
    BranchId end = trail_follow(&browser->trail, explorer, browser->rows.outline, browser->rows.root,
                                browser_cursor(browser), action);
    if (end != NO_ID)
        browser_arrive(browser, end);
}

// Rows that hold little give way to the later findings, but not rows that hold more than such a finding. The first that
// is a cost is shown in any case.
void browser_fit(Browser *browser, int height) {
    Rows *rows = &browser->rows;
    const Analysis *analysis = browser_analysis(browser);
    const FindingList *list = &explorer_findings(rows->explorer)->list;
    IdVec ends = {0};
    RowMarks before = {0};
    vec_push(&ends, browser_cursor(browser));
    bool fits = rows_trim(rows, ends.items, 1, height);
    bool shows_cost = trail_mark(&browser->trail, rows->explorer) != NO_ID;
    for (size_t i = 0; (fits || !shows_cost) && i < list->count; i++) {
        const Finding *finding = &list->items[i];
        if (finding->analysis != analysis || finding->node == NO_ID || !finding_is_cost(finding))
            continue;
        double share = analysis->main.weights.total[finding->node] / analysis_selected(analysis), least = rows->least;
        bool omits_sums = rows->omits_sums;
        BranchId end = outline_find_node(rows->outline, finding->node);
        if (end == NO_ID || end == ends.items[0] || (share < SHOWN_SHARE && shows_cost))
            continue;
        rows_save(rows, &before);
        rows_reveal(rows, end);
        vec_push(&ends, end);
        fits = rows_trim(rows, ends.items, ends.count, height) && rows->least < share;
        if (!fits && shows_cost) {
            rows_restore(rows, &before);
            rows->least = least;
            rows->omits_sums = omits_sums;
        }
        shows_cost = true;
    }
    vec_free(&before);
    vec_free(&ends);
}

static void browser_set_open(Browser *browser, bool open, bool deep) {
    Row row = browser->window.cursor, above = rows_previous(&browser->rows, row);
    rows_set_open(&browser->rows, row, open, deep);
    browser->window.indent.fitted = false;
    if (row.rest)
        browser->window.cursor = above.branch == NO_ID ? rows_first(&browser->rows) : rows_next(&browser->rows, above);
    else if (open)
        browser->window.line = MIN(browser->window.line, browser->window.area.height * 2 / 3);
}

void browser_open(Browser *browser) {
    browser_set_open(browser, true, false);
}

static void browser_set_all_open(Browser *browser, bool open) {
    Rows *rows = &browser->rows;
    Row top = browser->window.cursor;
    while (!open && rows_parent(rows, top).branch != NO_ID)
        top = rows_parent(rows, top);
    rows_set_open(rows, (Row){rows->root, false}, open, true);
    if (!open)
        browser_go(browser, top.branch);
    browser->window.indent.fitted = false;
}

static bool browser_toggle_fold(Browser *browser) {
    Row row = rows_toggle_fold(&browser->rows, browser->window.cursor);
    if (row.branch == NO_ID)
        return false;
    browser->window.cursor = row;
    browser->window.indent.fitted = false;
    return true;
}

static void browser_left(Browser *browser, const RowFacts *facts) {
    Row parent = rows_parent(&browser->rows, browser->window.cursor);
    if (facts->open && facts->branch.has_children)
        browser_set_open(browser, false, false);
    else if (parent.branch != NO_ID)
        window_jump(&browser->window, parent);
}

static void browser_right(Browser *browser, const RowFacts *facts) {
    if (facts->branch.has_children && !facts->open)
        browser_set_open(browser, true, false);
    else if (facts->omits)
        rows_set_open(&browser->rows, (Row){browser_cursor(browser), true}, true, false);
    else if (facts->count > 1)
        browser_toggle_fold(browser);
    else if (facts->branch.has_children)
        window_act(&browser->window, &browser->rows, ACTION_DOWN);
}

static void browser_drill(Browser *browser, Explorer *explorer, const RowFacts *facts) {
    if (!facts->branch.has_children) {
        explorer_say(explorer, "Nothing lies below this row; %s shows its callers, and %s its code.", KEY(CALLERS_OF),
                     KEY(ANNOTATE));
        return;
    }
    bool is_root = !browser->window.cursor.rest && browser_cursor(browser) != browser->rows.root;
    browser_set_open(browser, true, false);
    if (is_root) {
        vec_push(&browser->roots, browser->rows.root);
        browser->rows.root = browser_cursor(browser);
    }
}

static bool browser_back(Browser *browser) {
    if (browser->roots.count == 0)
        return false;
    BranchId left = browser->rows.root;
    browser->rows.root = vec_pop(&browser->roots);
    browser->window.shown.count = 0;
    browser_go(browser, left);
    return true;
}

static bool browser_act_on_row(Browser *browser, Explorer *explorer, Action action) {
    RowFacts facts = rows_facts(&browser->rows, browser->window.cursor);
    if (action == ACTION_LEFT)
        browser_left(browser, &facts);
    else if (action == ACTION_RIGHT)
        browser_right(browser, &facts);
    else if (action == ACTION_ENTER)
        browser_drill(browser, explorer, &facts);
    else if (action == ACTION_TOGGLE || action == ACTION_TOGGLE_ALL_BELOW)
        browser_set_open(browser, !facts.open, action == ACTION_TOGGLE_ALL_BELOW);
    else if (action == ACTION_EXPAND_ALL || action == ACTION_COLLAPSE_ALL)
        browser_set_all_open(browser, action == ACTION_EXPAND_ALL);
    else if (action == ACTION_HOT_PATH || action == ACTION_NEXT_FINDING || action == ACTION_PREVIOUS_FINDING)
        browser_follow(browser, explorer, action);
    else if (action != ACTION_FOLD)
        return false;
    else if (!browser_toggle_fold(browser))
        explorer_say(explorer, "This row is not part of a chain that folds.");
    return true;
}

bool browser_act(Browser *browser, Explorer *explorer, Action action) {
    if (action == ACTION_BACK)
        return browser_back(browser);
    bool steps = action == ACTION_NEXT_FINDING || action == ACTION_PREVIOUS_FINDING;
    if (steps && browser->rows.outline && outline_direction(browser->rows.outline) == OUTLINE_BOTTOM_UP)
        return false; // Findings are shown in the tree.
    if (browser_cursor(browser) == NO_ID)
        return steps || action == ACTION_HOT_PATH;
    return window_act(&browser->window, &browser->rows, action) || browser_act_on_row(browser, explorer, action);
}

void browser_click(Browser *browser, int row, int column) {
    if (browser_cursor(browser) == NO_ID)
        return;
    Row clicked = window_row_at(&browser->window, &browser->rows, row, column);
    if (row_equal(clicked, browser->window.cursor))
        browser_set_open(browser, !rows_facts(&browser->rows, clicked).open, false);
    else if (clicked.branch != NO_ID)
        window_jump(&browser->window, clicked);
}

static void browser_describe_path(Browser *browser, Footer *footer) {
    footer->line = costly_lines_at(browser_analysis(browser), browser->trail.path.place);
    strbuf_add_text(&footer->remark, "The hot path ends here: ");
    trail_describe_stop(browser->rows.outline, browser->trail.path, &footer->remark);
}

static void browser_describe(Browser *browser, Footer *footer) {
    Row row = browser->window.cursor;
    RowFacts facts = rows_facts(&browser->rows, row);
    bool has_remark =
        !row.rest && symbols_function(analysis_symbols(browser_analysis(browser)), facts.branch.function)->remark;
    if (row.rest)
        strbuf_printf(&footer->remark, "The sum of the smaller rows; %s shows them.", KEY(RIGHT));
    else if (row.branch == trail_end(&browser->trail) && !has_remark)
        browser_describe_path(browser, footer);
    else if (facts.omits)
        strbuf_printf(&footer->remark, "Its smallest callees are left out; %s shows them.", KEY(RIGHT));
    else if (facts.count > 1)
        strbuf_printf(&footer->remark, "%u %s folded into this row; %s unfolds them.",
                      facts.recursive ? facts.count : facts.count - 1,
                      facts.recursive ? "recursive calls are" : "frames are", KEY(FOLD));
    else if (change_of_total(browser_analysis(browser), facts.branch.cost) != CHANGE_NONE)
        columns_describe_change(browser->rows.explorer, facts.branch.cost, &footer->remark);
    else if (facts.fold.skipped)
        strbuf_printf(&footer->remark, "It is called through a library; %s shows the frames between.", KEY(LIBRARIES));
    else if (facts.fold.depth)
        strbuf_printf(&footer->remark, "It recurses, up to %u calls deep. This row's total covers all of them.",
                      (unsigned)facts.fold.depth);
    else if (facts.fold.is_inner)
        strbuf_add_text(&footer->remark, "Its inner calls, until they come round again. Its whole total is above.");
}

void browser_draw(Browser *browser, Area area, Footer *footer) {
    const Explorer *explorer = browser->rows.explorer;
    if (browser_cursor(browser) == NO_ID) {
        trail_draw_nothing(explorer, area);
        return;
    }
    if (outline_branch(browser->rows.outline, browser->rows.root).function != FUNCTION_ROOT)
        trail_draw_breadcrumb(browser->rows.outline, browser->rows.root,
                              pen_at(&explorer->theme, area_take_top(&area, 1), 0));
    window_draw(&browser->window, &browser->rows, area, trail_mark(&browser->trail, explorer));
    browser_describe(browser, footer);
}

static void ids_assign(IdVec *to, const IdVec *from) {
    to->count = 0;
    for (size_t i = 0; i < from->count; i++)
        vec_push(to, from->items[i]);
}

void browser_remember(Browser *browser) {
    Bookmark *bookmark = &browser->bookmark;
    bookmark->kept = true;
    rows_save(&browser->rows, &bookmark->marks);
    ids_assign(&bookmark->roots, &browser->roots);
    bookmark->root = browser->rows.root;
    bookmark->cursor = browser->window.cursor;
    bookmark->line = browser->window.line;
    bookmark->indent = browser->window.indent;
}

void browser_restore(Browser *browser) {
    const Bookmark *bookmark = &browser->bookmark;
    if (!bookmark->kept)
        return;
    rows_restore(&browser->rows, &bookmark->marks);
    ids_assign(&browser->roots, &bookmark->roots);
    browser->rows.root = bookmark->root;
    browser->window.shown.count = 0;
    browser->window.cursor = bookmark->cursor;
    browser->window.line = bookmark->line;
    browser->window.indent = bookmark->indent;
}

void browser_free(Browser *browser) {
    rows_free(&browser->rows);
    window_free(&browser->window);
    vec_free(&browser->roots);
    vec_free(&browser->bookmark.marks);
    vec_free(&browser->bookmark.roots);
}
