// The Hot view: the top hot paths, and the functions that are hot only when summed over many callers.
#include "tui/views/columns.h"
#include "tui/views/trail.h"

enum {
    MOST_PATHS = 10,
    MOST_SPREAD = 10
};

// A heading has only its text.
typedef struct {
    Selection selection;
    Cost cost;
    uint8_t flags;
    char *text;
} Spot;

typedef VEC(Spot) Spots;

typedef struct {
    Spots spots;
    List list;
    bool ready;
} Hot;

typedef struct {
    Analysis *analysis;
    Spots spots;
} HotJob;

static void spots_free(Spots *spots) {
    for (size_t i = 0; i < spots->count; i++)
        free(spots->items[i].text);
    vec_free(spots);
}

static void spots_add_heading(Spots *spots, const char *text) {
    vec_push(spots, (Spot){.selection = NO_SELECTION, .text = memory_strdup(text)});
}

static void hot_job_add_paths(HotJob *job) {
    Outline *outline = outline_new(job->analysis, OUTLINE_TOP_DOWN);
    HotPaths paths = hot_paths(outline, 0, MOST_PATHS);
    for (size_t i = 0; i < paths.count; i++) {
        Branch end = outline_branch(outline, paths.items[i].end);
        StrBuf text = {0};
        strbuf_printf(&text, "Hot path %zu ends here: ", i + 1);
        hot_describe_stop(outline, paths.items[i], &text);
        strbuf_add_char(&text, '.');
        if (i == 0)
            spots_add_heading(&job->spots, "Where the hot paths end");
        vec_push(&job->spots, (Spot){{end.function, end.node}, end.cost, end.flags, strbuf_take(&text)});
    }
    vec_free(&paths);
    outline_free(outline);
}

static void hot_job_run(void *data, Progress *progress) {
    (void)progress;
    HotJob *job = data;
    hot_job_add_paths(job);
    SpreadFunctions spread = hot_spread_functions(job->analysis, MOST_SPREAD);
    for (size_t i = 0; i < spread.count; i++) {
        SpreadFunction found = spread.items[i];
        char *text = memory_printf("Summed over %s places in the tree; Enter shows who calls it.",
                                   units_count(found.places).text);
        if (i == 0)
            spots_add_heading(&job->spots, "Hot across many callers");
        vec_push(&job->spots, (Spot){{found.function, NO_ID}, job->analysis->functions[found.function], 0, text});
    }
    vec_free(&spread);
}

static void hot_job_free(void *data) {
    HotJob *job = data;
    analysis_release(job->analysis);
    spots_free(&job->spots);
    free(job);
}

static void hot_update(void *state, Explorer *explorer) {
    Hot *hot = state;
    spots_free(&hot->spots);
    hot->ready = false;
    HotJob *job = memory_zeroed(1, sizeof *job);
    job->analysis = analysis_retain(explorer->analysis);
    worker_submit(explorer_view_worker(explorer, VIEW_HOT), (Job){hot_job_run, hot_job_free, job});
}

// A heading is followed by a row, and only the first has none before it.
static void hot_leave_heading(Hot *hot, bool upward) {
    if (hot->spots.count > 0 && hot->spots.items[hot->list.cursor].selection.function == NO_ID)
        hot->list.cursor = upward && hot->list.cursor > 0 ? hot->list.cursor - 1 : hot->list.cursor + 1;
    if (hot->list.cursor == 1)
        hot->list.top = 0;
}

static void hot_collect(void *state, Explorer *explorer) {
    Hot *hot = state;
    HotJob *job = worker_collect(explorer_view_worker(explorer, VIEW_HOT));
    if (!job)
        return;
    hot->spots = job->spots;
    job->spots = (Spots){0};
    hot_job_free(job);
    hot->ready = true;
    list_set_count(&hot->list, hot->spots.count);
    hot_leave_heading(hot, false);
}

static Selection hot_selection(void *state) {
    Hot *hot = state;
    return hot->spots.count > 0 ? hot->spots.items[hot->list.cursor].selection : NO_SELECTION;
}

static bool hot_act(void *state, Explorer *explorer, Action action) {
    Hot *hot = state;
    Selection selection = hot_selection(hot);
    if (selection.function == NO_ID)
        return false;
    if (action == ACTION_ENTER) {
        explorer_jump(explorer, selection.node != NO_ID ? VIEW_TREE : VIEW_CALLERS, selection);
        explorer_offer(explorer, selection.node != NO_ID ? ACTION_HOT_PATH : ACTION_CALLERS_OF);
        return true;
    }
    bool moved = list_act(&hot->list, action);
    hot_leave_heading(hot, action == ACTION_UP);
    return moved;
}

static void hot_click(void *state, Explorer *explorer, int row, int column) {
    Hot *hot = state;
    size_t before = hot->list.cursor;
    if (hot->spots.count > 0 && list_click(&hot->list, row, column) && hot->list.cursor == before)
        hot_act(hot, explorer, ACTION_ENTER);
    hot_leave_heading(hot, false);
}

// Paths that end in the same function are told apart by their nearest callers that were not inlined.
static void hot_draw_callers(const Analysis *analysis, NodeId node, Pen *pen) {
    while (node != NO_ID && (node = analysis->shape->parent[node]) != NO_ID && node != 0 && pen_room(pen) >= 16) {
        if (analysis->shape->flags[node] & FRAME_INLINED)
            continue;
        pen_text(pen, STYLE_FAINT, " in ");
        Pen name = *pen;
        name.end = MIN(pen->end, pen->column + 28);
        pen_name(&name, STYLE_FAINT,
                 str_from(symbols_name(analysis_symbols(analysis), analysis->shape->function[node])));
        pen->column = name.column;
    }
}

static void spot_draw(const Spot *spot, const Columns *columns, Pen pen) {
    const Explorer *explorer = columns->explorer;
    FunctionId function = spot->selection.function;
    if (function == NO_ID) {
        columns_draw_headings(columns, &pen, NULL);
        pen_clipped(&pen, STYLE_HEADING, str_from(spot->text));
        return;
    }
    columns_draw_figures(columns, &pen, &(FlatRow){.cost = spot->cost},
                         symbols_module(analysis_symbols(explorer->analysis), function));
    Pen name = pen;
    if (spot->selection.node != NO_ID)
        name.end -= pen_room(&pen) >= 44 ? pen_room(&pen) * 2 / 5 : 0;
    columns_draw_name(explorer, &name, function, spot->flags, spot->cost, NULL);
    pen.column = name.column;
    hot_draw_callers(explorer->analysis, spot->selection.node, &pen);
}

static void hot_draw(void *state, Explorer *explorer, Area area, Footer *footer) {
    Hot *hot = state;
    if (hot->spots.count == 0) {
        if (hot->ready)
            trail_draw_nothing(explorer, area);
        return;
    }
    Columns columns = columns_plan(explorer, area.width);
    columns.calls = columns.memory = false;
    columns.module = area.width >= 100 ? columns.module : 0;
    size_t end = list_place(&hot->list, area);
    for (size_t i = hot->list.top; i < end; i++)
        spot_draw(&hot->spots.items[i], &columns, list_pen(&hot->list, &explorer->theme, i));
    strbuf_add_text(&footer->remark, hot->spots.items[hot->list.cursor].text);
}

static void hot_close(void *state) {
    spots_free(&((Hot *)state)->spots);
}

static const Hint hot_hints[] = {{ACTION_ENTER, "go there"},
                                 {ACTION_CALLERS_OF, "callers"},
                                 {ACTION_ANNOTATE, "annotate"},
                                 {ACTION_FOCUS, "focus"},
                                 {0}};

const View hot_view = {
    .name = "Hot",
    .hints = hot_hints,
    .size = sizeof(Hot),
    .update = hot_update,
    .collect = hot_collect,
    .draw = hot_draw,
    .act = hot_act,
    .click = hot_click,
    .selection = hot_selection,
    .close = hot_close,
};
