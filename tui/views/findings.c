// The Findings view: the whole list, and below it the functions that are hot only when summed over many callers.
#include "core/query/change.h"
#include "core/report/line_words.h"
#include "tui/explorer/findings_pane.h"
#include "tui/views/columns.h"
#include "tui/views/trail.h"

enum {
    MOST_SPREAD = 10
};

// A heading has neither a finding nor a function.
typedef struct {
    const Finding *finding;
    Selection selection;
    uint32_t places;   // Of a function.
    uint64_t identity; // The same in a later analysis.
} Entry;

typedef struct {
    VEC(Entry) entries;
    List list;
    bool ready;
    IdMap order; // While rows are not to move: each entry's place on screen, by its identity.
} FindingsView;

typedef struct {
    Analysis *analysis;
    SpreadFunctions spread;
} SpreadJob;

static void spread_job_run(void *data, Progress *progress) {
    (void)progress;
    SpreadJob *job = data;
    job->spread = hot_spread_functions(job->analysis, MOST_SPREAD);
}

static void spread_job_free(void *data) {
    SpreadJob *job = data;
    analysis_release(job->analysis);
    vec_free(&job->spread);
    free(job);
}

static bool is_heading(const Entry *entry) {
    return !entry->finding && entry->selection.function == NO_ID;
}

static void view_update(void *state, Explorer *explorer) {
    FindingsView *view = state;
    idmap_free(&view->order);
    for (uint32_t i = 0; explorer_keeps_order(explorer) && i < view->entries.count; i++)
        idmap_set(&view->order, view->entries.items[i].identity, i);
    view->entries.count = 0;
    view->ready = false;
    SpreadJob *job = memory_zeroed(1, sizeof *job);
    job->analysis = analysis_retain(explorer_analysis(explorer));
    worker_submit(explorer_view_worker(explorer, VIEW_FINDINGS), (Job){spread_job_run, spread_job_free, job});
}

// A heading is followed by a row, and only the first has none before it.
static void leave_heading(FindingsView *view, bool upward) {
    List *list = &view->list;
    if (view->entries.count > 0 && is_heading(&view->entries.items[list->cursor]))
        list->cursor = upward && list->cursor > 0 ? list->cursor - 1 : list->cursor + 1;
    if (list->cursor == 1)
        list->top = 0;
}

// Within its section, an entry goes back to the place that it had.
static void add_entry(FindingsView *view, Entry entry, const char *name, uint64_t detail) {
    entry.identity = hash_mix(hash_bytes(name, strlen(name)), detail);
    uint32_t place = idmap_get(&view->order, entry.identity);
    vec_push(&view->entries, entry);
    for (Entry *at = &vec_last(&view->entries); !is_heading(at - 1) && idmap_get(&view->order, at[-1].identity) > place;
         at--) {
        at[0] = at[-1];
        at[-1] = entry;
    }
}

static void add_findings(FindingsView *view, const Explorer *explorer) {
    const Analysis *analysis = explorer_analysis(explorer);
    const FindingList *list = &explorer_findings(explorer)->list;
    if (list->count)
        vec_push(&view->entries, (Entry){.selection = NO_SELECTION});
    for (size_t i = 0; i < list->count; i++) {
        const Finding *finding = &list->items[i];
        Entry entry = {.finding = finding, .selection = {finding->function, NO_ID, 0}};
        if (finding->node != NO_ID && finding->analysis == analysis)
            entry.selection = (Selection){analysis->shape->function[finding->node], finding->node, finding->place};
        const char *name =
            finding->function == NO_ID ? "" : symbols_name(analysis_symbols(analysis), finding->function);
        add_entry(view, entry, name, hash_pair(finding->source.line, finding->kind));
    }
}

static void add_spread(FindingsView *view, const Analysis *analysis, const SpreadFunctions *spread) {
    size_t before = view->entries.count;
    for (size_t i = 0; i < spread->count; i++) {
        FunctionId function = spread->items[i].function;
        Change change = change_of_total(analysis, analysis_function_cost(analysis, function));
        if (analysis_is_diff(analysis) && !change_is_growth(change))
            continue;
        if (view->entries.count == before)
            vec_push(&view->entries, (Entry){.selection = NO_SELECTION});
        Entry entry = {.selection = {function, NO_ID, 0}, .places = spread->items[i].places};
        add_entry(view, entry, symbols_name(analysis_symbols(analysis), function), UINT64_MAX);
    }
}

static void view_collect(void *state, Explorer *explorer) {
    FindingsView *view = state;
    SpreadJob *job = worker_collect(explorer_view_worker(explorer, VIEW_FINDINGS));
    if (!job)
        return;
    add_findings(view, explorer);
    add_spread(view, job->analysis, &job->spread);
    spread_job_free(job);
    view->ready = true;
    list_set_count(&view->list, view->entries.count);
    leave_heading(view, false);
}

static Selection view_selection(void *state) {
    FindingsView *view = state;
    return view->entries.count > 0 ? view->entries.items[view->list.cursor].selection : NO_SELECTION;
}

static const Finding *view_finding(void *state, const Explorer *explorer) {
    (void)explorer;
    FindingsView *view = state;
    return view->entries.count > 0 ? view->entries.items[view->list.cursor].finding : NULL;
}

static bool view_act(void *state, Explorer *explorer, Action action) {
    FindingsView *view = state;
    if (view->entries.count == 0)
        return false;
    const Finding *finding = view_finding(view, explorer);
    if (action == ACTION_ENTER && finding) {
        explorer_go_to_finding(explorer, finding);
        return true;
    }
    if (action == ACTION_ENTER) {
        explorer_jump(explorer, VIEW_CALLERS, view_selection(view));
        explorer_offer(explorer, ACTION_CALLERS_OF);
        return true;
    }
    if (action == ACTION_NEXT_FINDING || action == ACTION_PREVIOUS_FINDING)
        action = action == ACTION_NEXT_FINDING ? ACTION_DOWN : ACTION_UP;
    bool moved = list_act(&view->list, action);
    leave_heading(view, action == ACTION_UP);
    return moved;
}

static void view_click(void *state, Explorer *explorer, int row, int column) {
    FindingsView *view = state;
    size_t before = view->list.cursor;
    if (view->entries.count > 0 && list_click(&view->list, row, column) && view->list.cursor == before)
        view_act(view, explorer, ACTION_ENTER);
    leave_heading(view, false);
}

static void entry_draw(const Entry *entry, const Columns *columns, Pen pen) {
    const Explorer *explorer = columns->explorer;
    const Analysis *analysis = explorer_analysis(explorer);
    FunctionId function = entry->selection.function;
    if (entry->finding) {
        pen_printf(&pen, STYLE_FAINT, "%-8s", finding_kind_name(entry->finding->kind));
        findings_pane_draw_row(explorer, entry->finding, line_place_width(explorer_findings(explorer), SIZE_MAX), &pen);
    } else if (function != NO_ID) {
        Costs cost = analysis_function_cost(analysis, function);
        columns_draw_figures(columns, &pen, &(FlatRow){.cost = cost},
                             symbols_module(analysis_symbols(analysis), function));
        columns_draw_name(explorer, &pen, function, 0, cost, NULL);
    } else if (entry[1].finding) {
        pen_printf(&pen, STYLE_HEADING, "%-8s%*s  Finding", "Kind", findings_pane_figure_width(explorer), "Cost");
    } else {
        columns_draw_headings(columns, &pen, NULL);
        pen_clipped(&pen, STYLE_HEADING, STR("Hot across many callers"));
    }
}

static void view_draw(void *state, Explorer *explorer, Area area, Footer *footer) {
    FindingsView *view = state;
    if (view->entries.count == 0) {
        Pen middle = pen_at(&explorer->theme, area, area.height / 2);
        if (view->ready && analysis_selected(explorer_analysis(explorer)) > 0)
            pen_text(&middle, STYLE_STRONG, " Nothing stands out.");
        else if (view->ready)
            trail_draw_nothing(explorer, area);
        return;
    }
    Columns columns = columns_plan(explorer, area.width);
    columns.table.counts = false;
    columns.module = area.width >= 100 ? columns.module : 0;
    size_t end = list_place(&view->list, area);
    for (size_t i = view->list.top; i < end; i++)
        entry_draw(&view->entries.items[i], &columns, list_pen(&view->list, &explorer->theme, i));
    const Entry *entry = &view->entries.items[view->list.cursor];
    if (!entry->finding)
        strbuf_printf(&footer->remark, "Summed over %s places in the tree; %s shows who calls it.",
                      units_count(entry->places).text, KEY(ENTER));
}

static void view_close(void *state) {
    FindingsView *view = state;
    vec_free(&view->entries);
    idmap_free(&view->order);
}

static const Hint hints[] = {{ACTION_ENTER, "go there"},
                             {ACTION_CALLERS_OF, "callers"},
                             {ACTION_ANNOTATE, "source"},
                             {ACTION_FOCUS, "focus"},
                             {0}};

const View findings_view = {
    .name = "Findings",
    .hints = hints,
    .size = sizeof(FindingsView),
    .update = view_update,
    .collect = view_collect,
    .draw = view_draw,
    .act = view_act,
    .click = view_click,
    .selection = view_selection,
    .finding = view_finding,
    .close = view_close,
};
