// The Functions view: costs summed over the whole tree, by function or by group, above one function's neighbours.
#include "tui/views/columns.h"
#include "tui/views/neighbours.h"
#include "tui/views/trail.h"

// Which rows are listed.
typedef struct {
    Grouping grouping;
    FlatSort sort;
    bool inside;       // The members of one group, rather than the groups.
    FunctionId wanted; // The cursor goes to its row, and `inside` is its group. May be NO_ID.
    bool to_top;       // The cursor goes to the first row instead.
} Listing;

typedef struct {
    Listing listing, listed; // What the user has asked for, and what the rows are.
    Analysis *analysis;      // That the rows are of; NULL until there are any.
    FlatRows rows;           // A sum of small rows has no function.
    List list;
    Neighbours pane;
    IdVec visited; // The functions from which the pane has led on.
    bool listing_pending;
    Listing remembered;
} Functions;

typedef struct {
    Analysis *analysis;
    Listing listing;
    bool for_pane;
    double threshold;  // A share of the whole.
    Analysis *earlier; // Or NULL. Its rows, which come in `rows`, give the order.
    FlatRows rows;
    Neighbours pane;
} FunctionsJob;

static bool listing_is_of_groups(const Listing *listing) {
    return listing->grouping != GROUP_FUNCTION && !listing->inside;
}

static bool row_stands_for(const Symbols *symbols, const Listing *listing, const FlatRow *row, FunctionId function) {
    if (function == NO_ID || row->function == NO_ID || !listing_is_of_groups(listing))
        return function != NO_ID && row->function == function;
    return str_equal(targets_group_name(symbols, row->function, listing->grouping),
                     targets_group_name(symbols, function, listing->grouping));
}

// Totals overlap, so only self costs can be summed.
static void functions_job_sift(FunctionsJob *job) {
    const Symbols *symbols = analysis_symbols(job->analysis);
    Listing groups = {.grouping = job->listing.grouping};
    FlatRow rest = {.function = NO_ID};
    size_t kept = 0;
    for (size_t i = 0; i < job->rows.count; i++) {
        FlatRow row = job->rows.items[i];
        if (job->listing.inside && !row_stands_for(symbols, &groups, &row, job->listing.wanted))
            continue;
        if (!analysis_is_below(job->analysis, row.cost, job->threshold) ||
            row_stands_for(symbols, &job->listing, &row, job->listing.wanted)) {
            job->rows.items[kept++] = row;
            continue;
        }
        rest.members++;
        costs_add(&rest.cost, costs_self_only(row.cost));
    }
    job->rows.count = kept;
    if (rest.members > 0)
        vec_push(&job->rows, rest);
}

static void functions_job_run(void *data, Progress *progress) {
    (void)progress;
    FunctionsJob *job = data;
    if (job->for_pane) {
        job->pane = neighbours_find(job->analysis, job->listing.wanted);
        return;
    }
    FlatRows earlier = job->rows;
    Grouping grouping = job->listing.inside ? GROUP_FUNCTION : job->listing.grouping;
    job->rows = flat_rows(job->analysis, grouping);
    flat_sort(job->analysis, &job->rows, job->listing.sort);
    if (job->earlier)
        flat_keep_order(job->earlier, &earlier, job->analysis, grouping, &job->rows);
    vec_free(&earlier);
    functions_job_sift(job);
}

static void functions_job_free(void *data) {
    FunctionsJob *job = data;
    analysis_release(job->analysis);
    analysis_release(job->earlier);
    vec_free(&job->rows);
    neighbours_clear(&job->pane);
    free(job);
}

static void functions_submit(Explorer *explorer, FunctionsJob wanted) {
    FunctionsJob *job = memory_alloc(1, sizeof *job);
    *job = wanted;
    job->analysis = analysis_retain(explorer_analysis(explorer));
    job->threshold = explorer->threshold / 100;
    worker_submit(explorer_view_worker(explorer, VIEW_FUNCTIONS), (Job){functions_job_run, functions_job_free, job});
}

static void functions_relist_after(Functions *view, Explorer *explorer, FunctionId wanted, FunctionsJob job) {
    view->listing.wanted = wanted;
    if (wanted == NO_ID)
        view->listing.inside = false;
    view->listing_pending = true;
    view->pane.side = SIDE_NONE;
    job.listing = view->listing;
    functions_submit(explorer, job);
}

static void functions_relist(Functions *view, Explorer *explorer, FunctionId wanted) {
    functions_relist_after(view, explorer, wanted, (FunctionsJob){0});
}

static FunctionId functions_current(const Functions *view) {
    if (view->listing_pending)
        return view->listing.wanted;
    return view->rows.count > 0 ? view->rows.items[view->list.cursor].function : NO_ID;
}

static bool functions_find(Functions *view, FunctionId function) {
    for (size_t i = 0; i < view->rows.count; i++) {
        if (row_stands_for(analysis_symbols(view->analysis), &view->listed, &view->rows.items[i], function)) {
            view->list.cursor = i;
            return true;
        }
    }
    return false;
}

static void functions_update(void *state, Explorer *explorer) {
    Functions *view = state;
    FunctionId wanted = view->analysis && explorer_user_has_cursor(explorer) ? functions_current(view) : NO_ID;
    if (view->analysis && view->analysis->profile != explorer_analysis(explorer)->profile) {
        wanted = wanted == NO_ID
                     ? NO_ID
                     : profile_translate(view->analysis->profile, wanted, explorer_analysis(explorer)->profile);
        view->visited.count = 0;
        view->remembered.wanted = NO_ID;
    }
    // Much of a build's item is LLVM's work on other threads, which is no self cost.
    if (!view->analysis && !analysis_traits(explorer_analysis(explorer))->rows_are_calls &&
        explorer_facts(explorer)->has_code)
        view->listing.sort = SORT_TOTAL;
    FunctionsJob job = {0};
    if (explorer_keeps_order(explorer) && !view->listing_pending) {
        job = (FunctionsJob){.earlier = view->analysis, .rows = view->rows};
        view->rows = (FlatRows){0};
    } else {
        analysis_release(view->analysis);
    }
    view->analysis = analysis_retain(explorer_analysis(explorer));
    view->rows.count = view->list.count = 0;
    neighbours_clear(&view->pane);
    functions_relist_after(view, explorer, wanted, job);
}

// A function that was searched for, or lies outside the group on screen, is shown among all functions.
static void functions_show(void *state, Explorer *explorer, Selection selection) {
    Functions *view = state;
    view->pane.side = SIDE_NONE;
    if (selection.function == NO_ID)
        return;
    bool sought = listing_is_of_groups(&view->listing) && explorer_matches(explorer, selection.function);
    if (!sought && !view->listing_pending && functions_find(view, selection.function))
        return;
    if (sought || view->listing.inside)
        view->listing = (Listing){.sort = view->listing.sort};
    functions_relist(view, explorer, selection.function);
}

static void functions_remember(void *state) {
    Functions *view = state;
    view->remembered = view->listing;
    view->remembered.wanted = functions_current(view);
}

static void functions_restore(void *state, Explorer *explorer) {
    Functions *view = state;
    view->listing = view->remembered;
    functions_relist(view, explorer, view->listing.wanted);
}

static void functions_adopt(Functions *view, FunctionsJob *job) {
    if (job->for_pane) {
        neighbours_clear(&view->pane);
        view->pane = job->pane;
        job->pane = (Neighbours){0};
        return;
    }
    FlatRows old = view->rows;
    view->rows = job->rows;
    job->rows = old;
    view->listed = job->listing;
    view->listing_pending = false;
    list_set_count(&view->list, view->rows.count);
    if (job->listing.wanted == NO_ID || job->listing.to_top)
        view->list.cursor = 0;
    else
        functions_find(view, job->listing.wanted);
    view->listing.to_top = false;
}

static bool functions_pane_is_current(const Functions *view) {
    return view->pane.filled && !view->listing_pending && view->pane.function == functions_current(view);
}

static void functions_collect(void *state, Explorer *explorer) {
    Functions *view = state;
    Worker *worker = explorer_view_worker(explorer, VIEW_FUNCTIONS);
    FunctionsJob *job = worker_collect(worker);
    if (job) {
        functions_adopt(view, job);
        functions_job_free(job);
    }
    FunctionId current = functions_current(view);
    if (!worker_busy(worker) && current != NO_ID && !listing_is_of_groups(&view->listed) &&
        !functions_pane_is_current(view))
        functions_submit(explorer, (FunctionsJob){.listing.wanted = current, .for_pane = true});
}

static Selection functions_selection(void *state) {
    Functions *view = state;
    return (Selection){view->pane.side != SIDE_NONE ? neighbours_selected(&view->pane) : functions_current(view), NO_ID,
                       0};
}

static void functions_enter(Functions *view, Explorer *explorer) {
    Selection selection = functions_selection(view);
    if (selection.function == NO_ID)
        return;
    if (view->pane.side != SIDE_NONE) {
        vec_push(&view->visited, functions_current(view));
        functions_show(view, explorer, selection);
    } else if (listing_is_of_groups(&view->listing)) {
        view->listing.inside = true;
        functions_relist(view, explorer, selection.function);
    } else {
        explorer_jump(explorer, VIEW_TREE, selection);
    }
}

static bool functions_back(Functions *view, Explorer *explorer) {
    if (view->visited.count > 0) {
        functions_show(view, explorer, (Selection){vec_pop(&view->visited), NO_ID, 0});
        return true;
    }
    if (!view->listing.inside)
        return false;
    view->listing.inside = false;
    functions_relist(view, explorer, view->listing.wanted);
    return true;
}

// A new order is asked for to see what leads it, so the cursor goes to the top.
static void functions_rearrange(Functions *view, Explorer *explorer, Action action) {
    Listing *listing = &view->listing;
    if (action == ACTION_SORT) {
        listing->sort =
            (listing->sort + 1) % (explorer_analysis(explorer)->main.weights.calls ? SORT_CALLS + 1 : SORT_CALLS);
    } else {
        listing->grouping = (listing->grouping + 1) % (GROUP_NAMESPACE + 1);
        listing->inside = false;
    }
    listing->to_top = true;
    view->visited.count = 0;
    functions_relist(view, explorer, listing->inside ? listing->wanted : NO_ID);
}

static bool action_needs_function(Action action) {
    return action == ACTION_FOCUS || action == ACTION_MERGE || action == ACTION_DROP || action == ACTION_ANNOTATE ||
           action == ACTION_CALLERS_OF || action == ACTION_EXPLAIN || action == ACTION_COPY_NAME ||
           action == ACTION_COPY_PATH;
}

static bool functions_act(void *state, Explorer *explorer, Action action) {
    Functions *view = state;
    if (functions_pane_is_current(view) && !listing_is_of_groups(&view->listed) && neighbours_act(&view->pane, action))
        return true;
    if (action == ACTION_ENTER)
        functions_enter(view, explorer);
    else if (action == ACTION_SORT || action == ACTION_GROUP)
        functions_rearrange(view, explorer, action);
    else if (listing_is_of_groups(&view->listing) && action_needs_function(action))
        explorer_warn(explorer, "This row is a group; Enter lists its functions.");
    else
        return action == ACTION_BACK ? functions_back(view, explorer) : list_act(&view->list, action);
    return true;
}

static void functions_click(void *state, Explorer *explorer, int row, int column) {
    Functions *view = state;
    FunctionId before = functions_selection(view).function;
    bool in_pane = functions_pane_is_current(view) && neighbours_click(&view->pane, row, column);
    if ((in_pane || list_click(&view->list, row, column)) && functions_selection(view).function == before)
        functions_enter(view, explorer);
}

static void functions_draw_row(const Functions *view, const Columns *columns, size_t index) {
    const Explorer *explorer = columns->explorer;
    const Symbols *symbols = analysis_symbols(view->analysis);
    const FlatRow *row = &view->rows.items[index];
    Pen pen = view->pane.side == SIDE_NONE ? list_pen(&view->list, &explorer->theme, index)
                                           : pen_at(&explorer->theme, view->list.area, (int)(index - view->list.top));
    columns_draw_figures(columns, &pen, row, row->function == NO_ID ? "" : symbols_module(symbols, row->function));
    if (row->function == NO_ID) {
        pen_printf(&pen, STYLE_FAINT, "%s more under %s%%", units_count(row->members).text,
                   units_exact(explorer->threshold).text);
    } else if (listing_is_of_groups(&view->listed)) {
        pen_flush_right(&pen, STYLE_PLAIN, units_count(row->members).text);
        pen_tail(&pen, STYLE_PLAIN, row->name.len ? row->name : STR("(none)"));
    } else {
        uint8_t flags = (uint8_t)symbols_function(symbols, row->function)->flags;
        bool origin = view->pane.side != SIDE_NONE && index == view->list.cursor;
        columns_draw_name(explorer, &pen, row->function, flags, row->cost, origin ? "<" : NULL);
    }
}

static void functions_draw_headings(const Functions *view, const Columns *columns, Pen pen) {
    static const char *const titles[] = {[GROUP_FUNCTION] = "Function",
                                         [GROUP_MODULE] = "Module",
                                         [GROUP_FILE] = "Source file",
                                         [GROUP_NAMESPACE] = "Crate or namespace"};
    const Listing *listed = &view->listed;
    columns_draw_headings(columns, &pen, &listed->sort);
    if (listing_is_of_groups(listed))
        pen_flush_right(&pen, STYLE_HEADING, "Functions");
    pen_text(&pen, STYLE_HEADING, listed->inside ? "Function" : titles[listed->grouping]);
    pen_text(&pen, STYLE_KEY, listed->sort == SORT_NAME ? pen.theme->glyphs->sorted : "");
    if (!(columns->table.self && columns->table.total))
        pen_text(&pen, STYLE_PLAIN, columns->table.self ? " (self cost)" : " (total cost)");
    if (listed->inside && !view->listing_pending) {
        pen_text(&pen, STYLE_HEADING, " in ");
        pen_tail(&pen, STYLE_KEY,
                 targets_group_name(analysis_symbols(view->analysis), listed->wanted, listed->grouping));
    }
}

static void functions_describe(const Functions *view, const Explorer *explorer, Footer *footer) {
    const FlatRow *row = &view->rows.items[view->list.cursor];
    if (view->pane.side != SIDE_NONE) {
        strbuf_add_text(&footer->remark, "Enter goes to this function; Left returns to the list.");
    } else if (row->function != NO_ID && listing_is_of_groups(&view->listed)) {
        footer->own = true;
        strbuf_add(&footer->title, row->name);
        strbuf_add_text(&footer->remark, "Enter lists its functions.");
    } else {
        columns_describe_change(explorer, row->cost, &footer->remark);
    }
}

static void functions_draw(void *state, Explorer *explorer, Area area, Footer *footer) {
    Functions *view = state;
    if (view->rows.count == 0) {
        if (!view->listing_pending)
            trail_draw_nothing(explorer, area);
        return;
    }
    Columns columns = columns_plan(explorer, area.width);
    columns.bar_is_self = view->listed.sort != SORT_TOTAL;
    if (!columns.is_crowded) {
        columns.table.self = true;
    } else if (!columns.table.self) {
        columns.table.self = columns.bar_is_self;
        columns.table.total = !columns.bar_is_self;
    }
    if (listing_is_of_groups(&view->listed))
        columns.module = 0;
    else if (area.height >= 9 || view->pane.side != SIDE_NONE)
        neighbours_draw(&view->pane, explorer, area_take_bottom(&area, MAX(area.height / 4, 3)),
                        functions_pane_is_current(view));
    functions_draw_headings(view, &columns, pen_at(&explorer->theme, area_take_top(&area, 1), 0));
    size_t end = list_place(&view->list, area);
    for (size_t i = view->list.top; i < end; i++)
        functions_draw_row(view, &columns, i);
    functions_describe(view, explorer, footer);
}

static void functions_close(void *state) {
    Functions *view = state;
    analysis_release(view->analysis);
    vec_free(&view->rows);
    vec_free(&view->visited);
    neighbours_clear(&view->pane);
}

static const Hint functions_hints[] = {
    {ACTION_ENTER, "open"},    {ACTION_CALLERS_OF, "callers"}, {ACTION_SORT, "sort"},       {ACTION_GROUP, "group"},
    {ACTION_SEARCH, "search"}, {ACTION_RIGHT, "pane"},         {ACTION_ANNOTATE, "source"}, {0},
};

const View functions_view = {
    .name = "Functions",
    .hints = functions_hints,
    .size = sizeof(Functions),
    .search = STEPS_FUNCTIONS,
    .update = functions_update,
    .show = functions_show,
    .collect = functions_collect,
    .draw = functions_draw,
    .act = functions_act,
    .click = functions_click,
    .selection = functions_selection,
    .remember = functions_remember,
    .restore = functions_restore,
    .close = functions_close,
};
