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
} Sheet;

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

static DiagnosisId sheet_current(const Sheet *sheet, const Explorer *explorer) {
    return sheet->list.count > 0 ? explorer_facts(explorer)->problems.items[sheet->list.cursor].diagnosis : NO_ID;
}

static void sheet_update(void *state, Explorer *explorer) {
    Sheet *sheet = state;
    worker_cancel(explorer_view_worker(explorer, VIEW_SYMBOLS));
    sheet->reading &= sheet->list.count == explorer_facts(explorer)->problems.count;
    list_set_count(&sheet->list, explorer_facts(explorer)->problems.count);
    sheet->described = NO_ID;
}

static void sheet_show(void *state, Explorer *explorer, Selection selection) {
    Sheet *sheet = state;
    sheet->reading = false;
    if (selection.function == NO_ID)
        return;
    DiagnosisId diagnosis =
        symbols_function(analysis_symbols(explorer_analysis(explorer)), selection.function)->diagnosis;
    for (size_t i = 0; i < explorer_facts(explorer)->problems.count; i++)
        if (problems_same(explorer_analysis(explorer)->profile, explorer_facts(explorer)->problems.items[i].diagnosis,
                          diagnosis))
            sheet->list.cursor = i;
}

static void sheet_collect(void *state, Explorer *explorer) {
    Sheet *sheet = state;
    Worker *worker = explorer_view_worker(explorer, VIEW_SYMBOLS);
    DiagnosisJob *job = worker_collect(worker);
    if (job) {
        Page old = sheet->page;
        sheet->page = job->page;
        sheet->described = job->diagnosis;
        sheet->copies = 0;
        job->page = old;
        diagnosis_job_free(job);
    }
    if (worker_busy(worker) || sheet_current(sheet, explorer) == sheet->described)
        return;
    job = memory_alloc(1, sizeof *job);
    *job = (DiagnosisJob){.analysis = analysis_retain(explorer_analysis(explorer)),
                          .diagnosis = sheet_current(sheet, explorer)};
    worker_submit(worker, (Job){diagnosis_job_run, diagnosis_job_free, job});
}

// A command that the screen has wrapped cannot be selected in one piece. Each press takes the fix's next one.
static void sheet_copy_command(Sheet *sheet, Explorer *explorer, DiagnosisId id) {
    const Symbols *symbols = analysis_symbols(explorer_analysis(explorer));
    const Diagnosis *diagnosis = &symbols->diagnoses.items[id];
    if (!diagnosis->command_count) {
        explorer_warn(explorer, "This fix has no command to copy. One that came with the file is never copied.");
        return;
    }
    size_t index = sheet->copies++ % diagnosis->command_count;
    Str command = strpool_str(&symbols->strings, symbols->commands.items[diagnosis->first_command + index]);
    terminal_copy(command);
    explorer_say(explorer, "Sent command %zu of %u to the clipboard: %s", index + 1, diagnosis->command_count,
                 command.ptr);
}

static bool sheet_act(void *state, Explorer *explorer, Action action) {
    Sheet *sheet = state;
    DiagnosisId diagnosis = sheet_current(sheet, explorer);
    if (diagnosis == NO_ID)
        return false;
    if (action == ACTION_NEXT_UNRESOLVED) {
        explorer_jump(explorer, VIEW_TREE, NO_SELECTION);
        search_keys_unresolved(explorer, diagnosis);
    } else if (action == ACTION_COPY_NAME) {
        sheet_copy_command(sheet, explorer, diagnosis);
    } else if (action == ACTION_ENTER || action == ACTION_EXPLAIN || (action == ACTION_BACK && sheet->reading)) {
        sheet->reading = !sheet->reading;
        sheet->page.top = 0;
    } else {
        return sheet->reading ? page_act(&sheet->page, explorer, action) : list_act(&sheet->list, action);
    }
    return true;
}

static void sheet_click(void *state, Explorer *explorer, int row, int column) {
    (void)explorer;
    Sheet *sheet = state;
    size_t before = sheet->list.cursor;
    if (!sheet->reading && list_click(&sheet->list, row, column))
        sheet->reading = sheet->list.cursor == before;
}

static void sheet_draw_cells(Pen *pen, Style style, const char *recovers, const char *total, const char *cause) {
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
    sheet_draw_cells(&pen, STYLE_PLAIN, columns_weight(explorer, problem->recovers).text,
                     columns_weight(explorer, problem->total).text, cause);
    pen_clipped(&pen, STYLE_PLAIN,
                str_from(problems_module_name(explorer_analysis(explorer)->profile, problem->diagnosis)));
    free(cause);
}

static void sheet_draw_list(Sheet *sheet, const Explorer *explorer, Area *area) {
    const Theme *theme = &explorer->theme;
    Pen heading = pen_at(theme, area_take_top(area, 1), 0);
    sheet_draw_cells(&heading, STYLE_HEADING, "Recovers", "Affects", "Cause");
    pen_text(&heading, STYLE_HEADING, "Module");
    int height = sheet->reading ? 1 : MIN((int)sheet->list.count, MAX(area->height / 3, 2));
    size_t end = list_place(&sheet->list, area_take_top(area, height));
    for (size_t i = sheet->list.top; i < end; i++)
        problem_draw(explorer, &explorer_facts(explorer)->problems.items[i], list_pen(&sheet->list, theme, i));
    Pen rule = pen_at(theme, area_take_top(area, 1), 0);
    if (!sheet->reading && end < sheet->list.count) {
        char *more = memory_printf("%zu more", sheet->list.count - end);
        pen_flush_right(&rule, STYLE_KEY, more);
        free(more);
    }
    pen_fill(&rule, STYLE_FAINT, theme->glyphs->rule);
}

static void sheet_draw(void *state, Explorer *explorer, Area area, Footer *footer) {
    Sheet *sheet = state;
    if (sheet->list.count == 0) {
        Pen pen = pen_at(&explorer->theme, area, area.height / 2);
        bool knows_roots = analysis_event(explorer_analysis(explorer))->flags & EVENT_KNOWS_ROOTS;
        pen_printf(&pen, STYLE_GOOD, " Every frame has a name%s.", knows_roots ? ", and every stack is whole" : "");
        return;
    }
    const char *hint = fetching_hint(explorer, sheet_current(sheet, explorer));
    if (hint) {
        Pen pen = pen_at(&explorer->theme, area_take_bottom(&area, 1), 0);
        pen_clipped(&pen, STYLE_STRONG, str_from(hint));
    }
    sheet_draw_list(sheet, explorer, &area);
    if (sheet->described == sheet_current(sheet, explorer))
        page_draw(&sheet->page, explorer, area, footer);
}

static void sheet_close(void *state) {
    page_clear(&((Sheet *)state)->page);
}

static const Hint sheet_hints[] = {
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
    .hints = sheet_hints,
    .size = sizeof(Sheet),
    .no_footer = true,
    .update = sheet_update,
    .show = sheet_show,
    .collect = sheet_collect,
    .draw = sheet_draw,
    .act = sheet_act,
    .click = sheet_click,
    .close = sheet_close,
};
