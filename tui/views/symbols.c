// The Symbols view: what keeps frames from having names and stacks from being whole, above the reason and the fix.
#include "core/report/describe.h"
#include "tui/explorer/fetching.h"
#include "tui/explorer/search_keys.h"
#include "tui/explorer/terminal.h"
#include "tui/views/columns.h"
#include "tui/views/page.h"

typedef struct {
    List list;
    Page page;
    DiagnosisId described; // What the page is about, or NO_ID.
    bool reading;          // The page has the whole area, and the keys.
    size_t copies;         // How often a command of this page has been copied.
} SymbolsView;

typedef struct {
    Analysis *analysis;
    DiagnosisId diagnosis;
    Page page;
} DiagnosisJob;

static void diagnosis_job_run(void *data, Progress *progress) {
    (void)progress;
    DiagnosisJob *job = data;
    describe_diagnosis(job->analysis, job->diagnosis, page_add, &job->page);
}

static void diagnosis_job_free(void *data) {
    DiagnosisJob *job = data;
    analysis_release(job->analysis);
    page_clear(&job->page);
    free(job);
}

static DiagnosisId symbols_view_current(const SymbolsView *view, const Explorer *explorer) {
    return view->list.count > 0 ? explorer_facts(explorer)->problems.items[view->list.cursor].diagnosis : NO_ID;
}

static void symbols_view_update(void *state, Explorer *explorer) {
    SymbolsView *view = state;
    worker_cancel(explorer_view_worker(explorer, VIEW_SYMBOLS));
    if (view->list.count != explorer_facts(explorer)->problems.count)
        view->reading = false;
    list_set_count(&view->list, explorer_facts(explorer)->problems.count);
    view->described = NO_ID;
}

static void symbols_view_show(void *state, Explorer *explorer, Selection selection) {
    SymbolsView *view = state;
    view->reading = false;
    if (selection.function == NO_ID)
        return;
    DiagnosisId diagnosis =
        symbols_function(analysis_symbols(explorer_analysis(explorer)), selection.function)->diagnosis;
    for (size_t i = 0; i < explorer_facts(explorer)->problems.count; i++)
        if (problems_same(explorer_analysis(explorer)->profile, explorer_facts(explorer)->problems.items[i].diagnosis,
                          diagnosis))
            view->list.cursor = i;
}

static void symbols_view_collect(void *state, Explorer *explorer) {
    SymbolsView *view = state;
    Worker *worker = explorer_view_worker(explorer, VIEW_SYMBOLS);
    DiagnosisJob *job = worker_collect(worker);
    if (job) {
        Page old = view->page;
        view->page = job->page;
        view->described = job->diagnosis;
        view->copies = 0;
        job->page = old;
        diagnosis_job_free(job);
    }
    if (worker_busy(worker) || symbols_view_current(view, explorer) == view->described)
        return;
    job = memory_alloc(1, sizeof *job);
    *job = (DiagnosisJob){.analysis = analysis_retain(explorer_analysis(explorer)),
                          .diagnosis = symbols_view_current(view, explorer)};
    worker_submit(worker, (Job){diagnosis_job_run, diagnosis_job_free, job});
}

// A command that the screen has wrapped cannot be selected in one piece. Each press takes the fix's next one.
static void symbols_view_copy_command(SymbolsView *view, Explorer *explorer, DiagnosisId id) {
    const Symbols *symbols = analysis_symbols(explorer_analysis(explorer));
    const Diagnosis *diagnosis = &symbols->diagnoses.items[id];
    if (!diagnosis->command_count) {
        explorer_warn(explorer, "This fix has no command to copy. One that came with the file is never copied.");
        return;
    }
    size_t index = view->copies++ % diagnosis->command_count;
    Str command = strpool_str(&symbols->strings, symbols->commands.items[diagnosis->first_command + index]);
    terminal_copy(command);
    explorer_say(explorer, "Sent command %zu of %u to the clipboard: %s", index + 1, diagnosis->command_count,
                 command.ptr);
}

static bool symbols_view_act(void *state, Explorer *explorer, Action action) {
    SymbolsView *view = state;
    DiagnosisId diagnosis = symbols_view_current(view, explorer);
    if (diagnosis == NO_ID)
        return false;
    if (action == ACTION_NEXT_UNRESOLVED) {
        explorer_jump(explorer, VIEW_TREE, NO_SELECTION);
        search_keys_unresolved(explorer, diagnosis);
    } else if (action == ACTION_COPY_NAME) {
        symbols_view_copy_command(view, explorer, diagnosis);
    } else if (action == ACTION_ENTER || action == ACTION_EXPLAIN || (action == ACTION_BACK && view->reading)) {
        view->reading = !view->reading;
        view->page.top = 0;
    } else {
        return view->reading ? page_act(&view->page, explorer, action) : list_act(&view->list, action);
    }
    return true;
}

static void symbols_view_click(void *state, Explorer *explorer, int row, int column) {
    (void)explorer;
    SymbolsView *view = state;
    size_t before = view->list.cursor;
    if (!view->reading && list_click(&view->list, row, column))
        view->reading = view->list.cursor == before;
}

static void symbols_view_draw_cells(Pen *pen, Style style, const char *recovers, const char *total, const char *cause) {
    pen_figure(pen, style, recovers, 8);
    if (pen_room(pen) >= 52)
        pen_figure(pen, style, total, 9);
    pen_skip(pen, 2);
    Pen cell = pen_take(pen, MIN(31, pen_room(pen) * 2 / 3));
    pen_clipped(&cell, style, str_from(cause));
    pen_skip(pen, 1);
}

static void problem_draw(const Explorer *explorer, const Problem *problem, Pen pen) {
    const Diagnosis *diagnosis = &analysis_symbols(explorer_analysis(explorer))->diagnoses.items[problem->diagnosis];
    char *cause = memory_printf("%s%s", diagnosis->likely ? "likely " : "", cause_id(diagnosis->cause));
    symbols_view_draw_cells(&pen, STYLE_PLAIN, columns_weight(explorer, problem->recovers).text,
                            columns_weight(explorer, problem->total).text, cause);
    pen_clipped(&pen, STYLE_PLAIN,
                str_from(problems_module_name(explorer_analysis(explorer)->profile, problem->diagnosis)));
    free(cause);
}

static void symbols_view_draw_list(SymbolsView *view, const Explorer *explorer, Area *area) {
    const Theme *theme = &explorer->theme;
    Pen heading = pen_at(theme, area_take_top(area, 1), 0);
    symbols_view_draw_cells(&heading, STYLE_HEADING, "Recovers", "Affects", "Cause");
    pen_text(&heading, STYLE_HEADING, "Module");
    int height = view->reading ? 1 : MIN((int)view->list.count, MAX(area->height / 3, 2));
    size_t end = list_place(&view->list, area_take_top(area, height));
    for (size_t i = view->list.top; i < end; i++)
        problem_draw(explorer, &explorer_facts(explorer)->problems.items[i], list_pen(&view->list, theme, i));
    Pen rule = pen_at(theme, area_take_top(area, 1), 0);
    if (!view->reading && end < view->list.count) {
        char *more = memory_printf("%zu more", view->list.count - end);
        pen_flush_right(&rule, STYLE_KEY, more);
        free(more);
    }
    pen_fill(&rule, STYLE_FAINT, theme->glyphs->rule);
}

static void symbols_view_draw(void *state, Explorer *explorer, Area area, Footer *footer) {
    SymbolsView *view = state;
    if (view->list.count == 0) {
        Pen pen = pen_at(&explorer->theme, area, area.height / 2);
        bool knows_roots = analysis_event(explorer_analysis(explorer))->flags & EVENT_KNOWS_ROOTS;
        pen_printf(&pen, STYLE_GOOD, " Every frame has a name%s.", knows_roots ? ", and every stack is whole" : "");
        return;
    }
    const char *hint = fetching_hint(explorer, symbols_view_current(view, explorer));
    if (hint) {
        Pen pen = pen_at(&explorer->theme, area_take_bottom(&area, 1), 0);
        pen_clipped(&pen, STYLE_STRONG, str_from(hint));
    }
    symbols_view_draw_list(view, explorer, &area);
    if (view->described == symbols_view_current(view, explorer))
        page_draw(&view->page, explorer, area, footer);
}

static void symbols_view_close(void *state) {
    page_clear(&((SymbolsView *)state)->page);
}

static const Hint symbols_view_hints[] = {
    {ACTION_ENTER, "read all"},
    {ACTION_NEXT_UNRESOLVED, "in tree"},
    {ACTION_ADD_SYMBOLS, "add symbols"},
    {ACTION_COPY_NAME, "copy fix"},
    {ACTION_RESCAN, "rescan"},
    {ACTION_FETCH, "download"},
    {0},
};

const View symbols_view = {
    .name = "Symbols",
    .hints = symbols_view_hints,
    .size = sizeof(SymbolsView),
    .no_footer = true,
    .update = symbols_view_update,
    .show = symbols_view_show,
    .collect = symbols_view_collect,
    .draw = symbols_view_draw,
    .act = symbols_view_act,
    .click = symbols_view_click,
    .close = symbols_view_close,
};
