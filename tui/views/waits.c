// The Waits page: the costliest waits and, hop by hop, what the thread that ended one was doing meanwhile.
#include "core/report/waits_report.h"
#include "tui/views/columns.h"

enum {
    MOST_HOPS = 64,
    MOST_ENDERS = 3,
    THREAD_WIDTH = 16
};

// A wait that was followed, in terms that outlast its list.
typedef struct {
    ThreadId thread;
    FunctionId function;
    WaitKind kind;
} Hop;

typedef VEC(Hop) Hops;

typedef struct {
    Analysis *analysis;
    Hops hops;   // Cut short where one leads nowhere.
    Hop cursor;  // Where the cursor is to be.
    Waits waits; // Those at the end of the hops.
    StrBuf from; // The last wait that was followed, and who ended it: two lines.
} WaitsJob;

typedef struct {
    WaitsJob *shown; // NULL until the first is ready.
    bool is_stale;   // It is of an earlier analysis.
    List list;
} WaitsPage;

static Hop hop_of(const WaitRow *row) {
    return (Hop){row->thread, row->place.function, row->kind};
}

static const WaitRow *find_row(const Waits *waits, Hop hop) {
    for (size_t i = 0; i < waits->rows.count; i++) {
        const WaitRow *row = &waits->rows.items[i];
        if (row->thread == hop.thread && row->place.function == hop.function && row->kind == hop.kind)
            return row;
    }
    return NULL;
}

static void add_ender(const Analysis *analysis, const WaitEnder *ender, StrBuf *out) {
    waits_describe_ender(analysis, ender, out);
    strbuf_add_text(out, ender->place.function != NO_ID ? " in " : "");
    waits_describe_stack(analysis, &ender->place, 3, 40, out);
}

static void describe_hop(const Analysis *analysis, const WaitRow *row, const WaitEnder *ender, StrBuf *out) {
    strbuf_truncate(out, 0);
    waits_describe_thread(analysis, row->thread, row->thread_count, out);
    strbuf_printf(out, " waited %s (%s) in ", units_weight(row->total, UNIT_NANOSECONDS).text, wait_label(row->kind));
    waits_describe_stack(analysis, &row->place, 1, 40, out);
    strbuf_add_char(out, '\n');
    add_ender(analysis, ender, out);
}

static int compare_idleness(const void *left, const void *right) {
    const WaitRow *a = left, *b = right;
    return a->is_idle != b->is_idle ? COMPARE(a->is_idle, b->is_idle) : COMPARE(b->total, a->total);
}

static void waits_job_run(void *data, Progress *progress) {
    WaitsJob *job = data;
    WaitScope scope = {0};
    job->waits = waits_find(job->analysis, NULL);
    for (size_t i = 0; i < job->hops.count && !progress_cancelled(progress); i++) {
        const WaitRow *row = find_row(&job->waits, job->hops.items[i]);
        const WaitEnder *ender = row ? waits_next_hop(row) : NULL;
        if (!ender) {
            job->cursor = job->hops.items[i];
            job->hops.count = i;
            break;
        }
        describe_hop(job->analysis, row, ender, &job->from);
        WaitScope next = waits_follow(job->analysis, &job->waits, i ? &scope : NULL, ender);
        vec_free(&scope);
        scope = next;
        waits_free(&job->waits);
        job->waits = waits_find(job->analysis, &scope);
    }
    vec_free(&scope);
    vec_sort(&job->waits.rows, compare_idleness);
}

static void waits_job_free(void *data) {
    WaitsJob *job = data;
    if (!job)
        return;
    analysis_release(job->analysis);
    vec_free(&job->hops);
    waits_free(&job->waits);
    strbuf_free(&job->from);
    free(job);
}

static Hop hop_translate(const WaitsPage *page, const Explorer *explorer, Hop hop) {
    hop.function =
        profile_translate(page->shown->analysis->profile, hop.function, explorer_analysis(explorer)->profile);
    return hop;
}

// Keeps the first `kept` of the hops on screen, and adds `next` unless that is NULL.
static void waits_request(const WaitsPage *page, Explorer *explorer, size_t kept, const Hop *next, Hop cursor) {
    if (!analysis_traits(explorer_analysis(explorer))->has_waits)
        return;
    WaitsJob *job = memory_zeroed(1, sizeof *job);
    job->analysis = analysis_retain(explorer_analysis(explorer));
    for (size_t i = 0; i < kept; i++)
        vec_push(&job->hops, hop_translate(page, explorer, page->shown->hops.items[i]));
    if (next)
        vec_push(&job->hops, *next);
    job->cursor = cursor;
    worker_submit(explorer_view_worker(explorer, VIEW_WAITS), (Job){waits_job_run, waits_job_free, job});
}

static const WaitRow *waits_current(const WaitsPage *page) {
    return page->shown && page->shown->waits.rows.count ? &page->shown->waits.rows.items[page->list.cursor] : NULL;
}

static const Hop no_hop = {NO_ID, NO_ID, WAIT_KIND_COUNT};

static void waits_update(void *state, Explorer *explorer) {
    WaitsPage *page = state;
    const WaitRow *row = waits_current(page);
    page->is_stale = true;
    waits_request(page, explorer, page->shown ? page->shown->hops.count : 0, NULL,
                  row ? hop_translate(page, explorer, hop_of(row)) : no_hop);
}

static void waits_show(void *state, Explorer *explorer, Selection selection) {
    WaitsPage *page = state;
    waits_job_free(page->shown);
    page->shown = NULL;
    const WaitRow *row = selection.function == NO_ID
                             ? NULL
                             : waits_row_for(explorer_analysis(explorer), &explorer_facts(explorer)->waits,
                                             selection.function, selection.node);
    Hop hop = row ? hop_of(row) : no_hop;
    waits_request(page, explorer, 0, row ? &hop : NULL, no_hop);
}

static void waits_collect(void *state, Explorer *explorer) {
    WaitsPage *page = state;
    WaitsJob *job = worker_collect(explorer_view_worker(explorer, VIEW_WAITS));
    if (!job)
        return;
    waits_job_free(page->shown);
    page->shown = job;
    page->is_stale = job->analysis != explorer_analysis(explorer);
    list_set_count(&page->list, job->waits.rows.count);
    const WaitRow *row = find_row(&job->waits, job->cursor);
    page->list.cursor = row ? (size_t)(row - job->waits.rows.items) : 0;
}

static Selection waits_selection(void *state) {
    const WaitsPage *page = state;
    const WaitRow *row = waits_current(page);
    if (!row || row->place.function == NO_ID || page->is_stale)
        return NO_SELECTION;
    return (Selection){row->place.function, NO_ID,
                       costly_place_at(page->shown->analysis, row->place.file, row->place.line)};
}

static void waits_hop(WaitsPage *page, Explorer *explorer, const WaitRow *row) {
    const char *reason = waits_describe_no_ender(explorer_analysis(explorer), row);
    Hop hop = hop_of(row);
    if (waits_next_hop(row) && page->shown->hops.count < MOST_HOPS)
        waits_request(page, explorer, page->shown->hops.count, &hop, no_hop);
    else if (row->kind == WAIT_NONE)
        explorer_say(explorer, "The thread was running here, so this is what was waited for. %s shows the source.",
                     KEY(ANNOTATE));
    else
        explorer_say(explorer, "%s", *reason ? reason : "No thread ended this wait, but a timer or a device.");
}

static bool waits_act(void *state, Explorer *explorer, Action action) {
    WaitsPage *page = state;
    if (!page->shown || page->is_stale)
        return action == ACTION_WAITS;
    const Hops *hops = &page->shown->hops;
    if ((action == ACTION_BACK || action == ACTION_LEFT) && hops->count)
        waits_request(page, explorer, hops->count - 1, NULL, vec_last(hops));
    else if (waits_current(page) && (action == ACTION_WAITS || action == ACTION_ENTER || action == ACTION_RIGHT))
        waits_hop(page, explorer, waits_current(page));
    else
        return list_act(&page->list, action);
    return true;
}

static void waits_click(void *state, __attribute__((unused)) Explorer *explorer, int row, int column) {
    list_click(&((WaitsPage *)state)->list, row, column);
}

static void draw_cells(Pen *pen, Style style, const char *time, const char *kind, const char *thread) {
    pen_figure(pen, style, time, 8);
    pen_printf(pen, style, "  %-10s ", kind);
    Pen name = pen_take(pen, MIN(THREAD_WIDTH, pen_room(pen) / 3));
    pen_clipped(&name, style, str_from(thread));
    pen_skip(pen, 1);
}

static void draw_row(const Analysis *analysis, const WaitRow *row, Pen pen) {
    StrBuf thread = {0}, line = {0};
    waits_describe_thread(analysis, row->thread, row->thread_count, &thread);
    waits_describe_line(analysis, row->place.file, row->place.line, &line);
    Style style = row->is_idle ? STYLE_FAINT : STYLE_PLAIN;
    draw_cells(&pen, style, units_weight(row->total, UNIT_NANOSECONDS).text,
               row->kind == WAIT_NONE ? "running" : wait_label(row->kind), strbuf_text(&thread));
    pen_flush_right(&pen, style, pen_room(&pen) >= 2 * (int)line.len ? strbuf_text(&line) : "");
    pen_text(&pen, style, row->is_idle ? "(idle) " : "");
    pen_name(&pen, style,
             row->place.function == NO_ID ? STR("[no stack recorded]")
                                          : str_from(symbols_name(analysis_symbols(analysis), row->place.function)));
    strbuf_free(&thread);
    strbuf_free(&line);
}

static void draw_enders(const Explorer *explorer, const WaitRow *row, Area area) {
    Pen pen = pen_at(&explorer->theme, area_take_top(&area, 1), 0);
    pen_text(&pen, STYLE_HEADING, row->enders.count ? "    Time  Who ended it" : "");
    StrBuf text = {0};
    for (size_t i = 0; i < MIN(row->enders.count, MOST_ENDERS); i++) {
        strbuf_truncate(&text, 0);
        strbuf_printf(&text, "%8s  ", units_weight(row->enders.items[i].total, UNIT_NANOSECONDS).text);
        add_ender(explorer_analysis(explorer), &row->enders.items[i], &text);
        pen = pen_at(&explorer->theme, area, (int)i);
        pen_clipped(&pen, STYLE_PLAIN, strbuf_str(&text));
    }
    strbuf_free(&text);
}

static void waits_draw(void *state, Explorer *explorer, Area area, Footer *footer) {
    WaitsPage *page = state;
    footer->own = true;
    if (!page->shown || page->is_stale)
        return;
    const Analysis *analysis = explorer_analysis(explorer);
    bool has_hopped = page->shown->hops.count > 0;
    for (Str rest = has_hopped ? strbuf_str(&page->shown->from) : STR(""); rest.len && area.height > 6;) {
        Pen pen = pen_at(&explorer->theme, area_take_top(&area, 1), 0);
        pen_clipped(&pen, STYLE_STRONG, str_cut(&rest, '\n'));
    }
    const WaitRow *row = waits_current(page);
    Pen heading = pen_at(&explorer->theme, area_take_top(&area, 1), 0);
    if (!row) {
        pen_text(&heading, STYLE_STRONG,
                 has_hopped ? "What it did meanwhile was not recorded." : "There are no waits to show.");
        return;
    }
    draw_cells(&heading, STYLE_HEADING, "Time", has_hopped ? "Meanwhile" : "Kind", "Thread");
    pen_text(&heading, STYLE_HEADING, "Function");
    if (area.height >= 3 * MOST_ENDERS)
        draw_enders(explorer, row, area_take_bottom(&area, MOST_ENDERS + 1));
    for (size_t end = list_place(&page->list, area), i = page->list.top; i < end; i++)
        draw_row(analysis, &page->shown->waits.rows.items[i], list_pen(&page->list, &explorer->theme, i));
    waits_describe_stack(analysis, &row->place, 4, (size_t)area.width / 2, &footer->title);
    if (waits_next_hop(row))
        strbuf_printf(&footer->remark, "%s shows what that thread did meanwhile.", KEY(WAITS));
    else
        strbuf_add_text(&footer->remark, waits_describe_no_ender(analysis, row));
}

static void waits_close(void *state) {
    waits_job_free(((WaitsPage *)state)->shown);
}

static const Hint waits_hints[] = {
    {ACTION_WAITS, "follow"}, {ACTION_ANNOTATE, "source"}, {ACTION_CALLERS_OF, "callers"}, {ACTION_BACK, "back"}, {0}};

const View waits_view = {
    .name = "Waits",
    .hints = waits_hints,
    .size = sizeof(WaitsPage),
    .update = waits_update,
    .show = waits_show,
    .collect = waits_collect,
    .draw = waits_draw,
    .act = waits_act,
    .click = waits_click,
    .selection = waits_selection,
    .close = waits_close,
};
