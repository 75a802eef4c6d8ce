// The Tree view: from callers down to callees. It opens on the first finding.
#include "tui/explorer/findings_pane.h"
#include "tui/explorer/footer.h"
#include "tui/views/browser.h"

enum {
    CHROME_ROWS = 6 // Above and below the rows, without the advice.
};

// A focus makes quite another tree, so the whole one is kept as it was for when the focus is undone.
typedef struct {
    Browser whole, focused;
    size_t focus_count;
    bool keeps_list; // The findings have their rows, from when the cursor is led until a key that is more than a step.
    bool seen;       // It has been on screen, or has taken a key.
} Tree;

static Browser *tree_browser(void *state) {
    Tree *tree = state;
    return tree->focus_count > 0 ? &tree->focused : &tree->whole;
}

static size_t query_focus_count(const Query *query) {
    size_t count = 0;
    for (size_t i = 0; i < query->transforms.count; i++)
        count += query->transforms.items[i].kind == TRANSFORM_FOCUS;
    return count;
}

// The one that the user has asked for, or else the first that this event can show. NULL if there is none.
static const Finding *tree_choose_finding(Explorer *explorer) {
    const FindingList *list = &explorer_findings(explorer)->list;
    size_t first = explorer->awaited_finding ? explorer->awaited_finding - 1 : 0;
    explorer->awaited_finding = 0;
    for (size_t i = 0; i < list->count; i++) {
        const Finding *finding = &list->items[(first + i) % list->count];
        bool is_mere_remark = finding->node == NO_ID && finding->weight == 0 && i > 0;
        if (explorer_can_show(explorer, finding) && !is_mere_remark)
            return finding;
    }
    return NULL;
}

static void tree_lead(Browser *browser, Explorer *explorer) {
    const Analysis *analysis = explorer_analysis(explorer);
    const Finding *finding = tree_choose_finding(explorer);
    if (finding)
        browser_lead_to(browser, finding);
    else
        browser_act(browser, explorer, ACTION_HOT_PATH);
    if (browser_cursor(browser) == NO_ID || !analysis_comparison(analysis)->has_causes)
        return;
    bool shows_all_frames = !analysis->folds && !analysis_recording(analysis)->leads.count;
    if (shows_all_frames && (!finding || finding_is_cost(finding)))
        return;
    int height = explorer->screen.height - CHROME_ROWS - footer_advice_height(explorer, finding);
    browser_fit(browser, height - findings_pane_height(explorer, height));
}

static void tree_update(void *state, Explorer *explorer) {
    Tree *tree = state;
    size_t earlier = tree->focus_count;
    tree->focus_count = query_focus_count(&explorer_analysis(explorer)->query);
    Browser *browser = tree_browser(tree);
    Outline *outline = explorer_outline(explorer);
    if (browser_analysis(browser) && explorer_user_has_cursor(explorer) && tree->focus_count <= earlier &&
        browser_cursor(browser) != NO_ID) {
        if (!browser_carry_over(browser, outline, explorer_keeps_order(explorer)))
            tree_lead(browser, explorer);
    } else {
        browser_start(browser, explorer, outline);
        tree_lead(browser, explorer);
    }
    if (tree->focus_count == 0) {
        browser_free(&tree->focused);
        tree->focused = (Browser){0};
    }
}

// A way that the user has never seen is closed again, as it would only bury the row that was asked for.
static void tree_show(void *state, Explorer *explorer, Selection selection) {
    Browser *browser = tree_browser(state);
    if (explorer->awaited_finding) {
        const Finding *finding = tree_choose_finding(explorer);
        if (finding)
            browser_lead_to(browser, finding);
        return;
    }
    BranchId branch = trail_locate(browser->rows.outline, selection, browser_cursor(browser));
    if (branch == NO_ID || branch == 0)
        return;
    if (!((Tree *)state)->seen && branch != browser_cursor(browser)) {
        browser_act(browser, explorer, ACTION_COLLAPSE_ALL);
        trail_clear(&browser->trail);
    }
    browser_go(browser, branch);
}

// The footer does not grow for a finding that the cursor only passes, as that would move every row.
static const Finding *tree_finding(void *state, const Explorer *explorer) {
    const Browser *browser = tree_browser(state);
    const Finding *finding = browser_finding(browser);
    bool was_led = browser_cursor(browser) == trail_end(&browser->trail);
    bool fits = footer_advice_height(explorer, finding) == footer_advice_height(explorer, NULL);
    return was_led || fits ? finding : NULL;
}

static void tree_draw(void *state, Explorer *explorer, Area area, Footer *footer) {
    Tree *tree = state;
    Browser *browser = tree_browser(tree);
    tree->seen = true;
    BranchId led_to = trail_end(&browser->trail);
    if (browser->trail.number > 0 && browser_cursor(browser) == led_to)
        tree->keeps_list = true;
    bool keeps_list = tree->keeps_list && browser->trail.number > 0 && browser->rows.root == 0;
    const Finding *in_footer = tree_finding(tree, explorer);
    const Finding *current =
        keeps_list ? trail_finding(&browser->trail, explorer, browser->rows.outline, led_to) : NULL;
    if (keeps_list)
        area_take_bottom(&area, footer_advice_height(explorer, current) - footer_advice_height(explorer, in_footer));
    const Finding *blind_spot = findings_pane_keep_blind_spot(explorer, keeps_list ? current : in_footer, &area);
    Area kept = area_take_bottom(&area, keeps_list ? findings_pane_list_height(explorer, area.height) : 0);
    browser_draw(browser, area, footer);
    int spare = kept.height;
    if (browser_cursor(browser) != NO_ID && browser->rows.root == 0)
        spare += browser->window.area.height - (int)browser->window.shown.count;
    area.height += kept.height;
    findings_pane_draw(explorer, current, blind_spot, area_take_bottom(&area, spare));
}

// A step must not repaint the screen, so it leaves the layout as it is.
static bool tree_act(void *state, Explorer *explorer, Action action) {
    Tree *tree = state;
    tree->seen = true;
    if (action != ACTION_UP && action != ACTION_DOWN)
        tree->keeps_list = false;
    return browser_act(tree_browser(state), explorer, action);
}

static void tree_click(void *state, Explorer *explorer, int row, int column) {
    (void)explorer;
    browser_click(tree_browser(state), row, column);
}

static Selection tree_selection(void *state) {
    return browser_selection(tree_browser(state));
}

static void tree_remember(void *state) {
    browser_remember(tree_browser(state));
}

static void tree_restore(void *state, Explorer *explorer) {
    (void)explorer;
    browser_restore(tree_browser(state));
}

static void tree_close(void *state) {
    Tree *tree = state;
    browser_free(&tree->whole);
    browser_free(&tree->focused);
}

const View tree_view = {
    .name = "Tree",
    .hints = browser_hints,
    .size = sizeof(Tree),
    .search = STEPS_CALLS,
    .update = tree_update,
    .show = tree_show,
    .draw = tree_draw,
    .act = tree_act,
    .click = tree_click,
    .selection = tree_selection,
    .finding = tree_finding,
    .remember = tree_remember,
    .restore = tree_restore,
    .close = tree_close,
};
