// The Callers view: from the functions where the cost is, up to who called them; or all the callers of one function.
#include "tui/views/browser.h"

typedef struct {
    Browser all, one;
    bool alone; // `one` is on screen.
    bool ready; // `all` is of the current analysis; its top rows are summed in the background.
    bool keeps_order;
    FunctionId wanted;     // Until then, where the cursor is to go; or NO_ID.
    FunctionId remembered; // Whose callers were on screen when a search began, or NO_ID.
} Callers;

typedef struct {
    Outline *outline;
} OutlineJob;

static void outline_job_run(void *data, Progress *progress) {
    (void)progress;
    outline_children(((OutlineJob *)data)->outline, 0);
}

static void outline_job_free(void *data) {
    outline_free(((OutlineJob *)data)->outline);
    free(data);
}

static Browser *callers_browser(void *state) {
    Callers *callers = state;
    return callers->alone ? &callers->one : &callers->all;
}

static bool callers_is_waiting(const Callers *callers) {
    return !callers->alone && !callers->ready;
}

static FunctionId callers_callee(const Callers *callers) {
    return callers->alone ? outline_branch(callers->one.rows.outline, 0).function : NO_ID;
}

static void callers_single_out(Callers *callers, Explorer *explorer, FunctionId function) {
    browser_start(&callers->one, explorer, outline_callers(explorer_analysis(explorer), function));
    browser_open(&callers->one);
    callers->alone = true;
}

static void callers_update(void *state, Explorer *explorer) {
    Callers *callers = state;
    OutlineJob *job = memory_alloc(1, sizeof *job);
    job->outline = outline_new(explorer_analysis(explorer), OUTLINE_BOTTOM_UP);
    worker_submit(explorer_view_worker(explorer, VIEW_CALLERS), (Job){outline_job_run, outline_job_free, job});
    callers->ready = false;
    callers->keeps_order = explorer_keeps_order(explorer);
    callers->wanted = NO_ID;

    FunctionId callee = callers_callee(callers);
    if (callee != NO_ID)
        callee =
            profile_translate(browser_analysis(&callers->one)->profile, callee, explorer_analysis(explorer)->profile);
    callers->alone = callee != NO_ID && analysis_heaviest_node(explorer_analysis(explorer), callee) != NO_ID;
    callers->remembered = NO_ID;
    if (callers->alone) {
        browser_carry_over(&callers->one, outline_callers(explorer_analysis(explorer), callee),
                           explorer_keeps_order(explorer));
    } else {
        browser_free(&callers->one);
        callers->one = (Browser){0};
    }
}

// A function at the top stands for all its calls.
static Selection callers_selection(void *state) {
    Callers *callers = state;
    if (callers_is_waiting(callers))
        return (Selection){callers->wanted, NO_ID, 0};
    Browser *browser = callers_browser(state);
    Selection selection = browser_selection(browser);
    if (selection.function != NO_ID &&
        outline_branch(browser->rows.outline, browser_cursor(browser)).depth == (callers->alone ? 0 : 1))
        selection.node = NO_ID;
    return selection;
}

// A function without a cost of its own is not among the top rows, so its callers are shown alone.
static void callers_show(void *state, Explorer *explorer, Selection selection) {
    Callers *callers = state;
    if (selection.function == NO_ID || selection.function == callers_selection(callers).function ||
        !function_is_code(symbols_function(analysis_symbols(explorer_analysis(explorer)), selection.function)))
        return;
    if (!callers->ready) {
        callers->alone = false;
        callers->wanted = selection.function;
        return;
    }
    BranchId branch = outline_find_child(callers->all.rows.outline, 0, selection.function);
    if (branch == NO_ID) {
        callers_single_out(callers, explorer, selection.function);
        return;
    }
    callers->alone = false;
    browser_go(&callers->all, branch);
    browser_open(&callers->all);
}

static void callers_collect(void *state, Explorer *explorer) {
    Callers *callers = state;
    OutlineJob *job = worker_collect(explorer_view_worker(explorer, VIEW_CALLERS));
    if (!job)
        return;
    bool fresh = !browser_analysis(&callers->all) || !explorer_user_has_cursor(explorer) ||
                 browser_cursor(&callers->all) == NO_ID;
    if (fresh)
        browser_start(&callers->all, explorer, job->outline);
    else
        browser_carry_over(&callers->all, job->outline, callers->keeps_order);
    free(job);
    callers->ready = true;
    if (callers->alone)
        return;
    callers_show(callers, explorer, (Selection){callers->wanted, NO_ID, 0});
    if ((fresh || callers->wanted != NO_ID) && browser_cursor(callers_browser(callers)) != NO_ID)
        browser_open(callers_browser(callers));
}

// While the new rows are summed the old ones stay, if their functions are still the same.
static void callers_draw(void *state, Explorer *explorer, Area area, Footer *footer) {
    const Analysis *shown = browser_analysis(callers_browser(state));
    if (shown && shown->profile == explorer_analysis(explorer)->profile)
        browser_draw(callers_browser(state), area, footer);
}

static bool callers_act(void *state, Explorer *explorer, Action action) {
    Callers *callers = state;
    FunctionId function = callers_selection(callers).function;
    if (action == ACTION_CALLERS_OF && function != NO_ID) {
        callers_single_out(callers, explorer, function);
        return true;
    }
    if (callers_is_waiting(callers))
        return false;
    if (browser_act(callers_browser(callers), explorer, action))
        return true;
    if (action != ACTION_BACK || !callers->alone)
        return false;
    // If another view asked for these callers, the explorer goes back there too.
    callers->alone = false;
    return explorer->origin == explorer->tab;
}

static void callers_click(void *state, Explorer *explorer, int row, int column) {
    (void)explorer;
    if (!callers_is_waiting(state))
        browser_click(callers_browser(state), row, column);
}

static void callers_remember(void *state) {
    Callers *callers = state;
    callers->remembered = callers_callee(callers);
    if (callers->ready)
        browser_remember(&callers->all);
    if (callers->alone)
        browser_remember(&callers->one);
}

static void callers_restore(void *state, Explorer *explorer) {
    Callers *callers = state;
    browser_restore(&callers->all);
    callers->alone = callers->remembered != NO_ID;
    if (callers_callee(callers) != callers->remembered)
        callers_single_out(callers, explorer, callers->remembered);
    browser_restore(callers_browser(callers));
}

static void callers_close(void *state) {
    Callers *callers = state;
    browser_free(&callers->all);
    browser_free(&callers->one);
}

const View callers_view = {
    .name = "Callers",
    .hints = browser_hints,
    .size = sizeof(Callers),
    .search = STEPS_FUNCTIONS,
    .update = callers_update,
    .show = callers_show,
    .collect = callers_collect,
    .draw = callers_draw,
    .act = callers_act,
    .click = callers_click,
    .selection = callers_selection,
    .remember = callers_remember,
    .restore = callers_restore,
    .close = callers_close,
};
