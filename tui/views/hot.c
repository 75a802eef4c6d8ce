// The Hot view: the user's costliest lines or, where libraries are shown, the ends of the hot paths and the calls with
// much cost of their own that those go on through; and the functions that are hot only when summed over many callers.
#include "core/query/change.h"
#include "core/report/line_words.h"
#include "tui/explorer/line_pane.h"
#include "tui/views/columns.h"
#include "tui/views/trail.h"

enum {
    MOST_LINES = 12,
    MOST_ENDS = 8,
    MOST_PASSED = 3,
    MOST_SPREAD = 10
};

#define LINE_SHARE 0.005
#define PASSED_SHARE 0.02 // Of the selection: the least cost of its own for which a call on a path is listed.

// A heading has only its text.
typedef struct {
    Selection selection;
    Costs cost;
    uint8_t flags;
    char *text;
    double heat;            // Orders its section.
    bool is_end;            // Of a hot path.
    const CostlyLine *line; // In the analysis, if the spot is one of its lines.
    uint64_t identity;      // The same in a later analysis.
} Spot;

typedef VEC(Spot) Spots;

typedef struct {
    Spots spots;
    List list;
    bool ready;
    IdMap places; // While rows are not to move: each spot's place on screen, by its identity.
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

// Keeps `section` in the order of falling heat, and equals in the order of their coming.
static void section_insert(Spots *section, Spot spot) {
    vec_push(section, spot);
    for (Spot *at = &vec_last(section); at > section->items && at[-1].heat < spot.heat; at--) {
        at[0] = at[-1];
        at[-1] = spot;
    }
}

// Moves the first spots of a section under a heading, and releases the section.
static void spots_add_section(Spots *spots, const char *heading, Spots *section, size_t most) {
    if (section->count > 0)
        vec_push(spots, (Spot){.selection = NO_SELECTION, .text = memory_strdup(heading)});
    for (size_t i = 0; i < MIN(section->count, most); i++) {
        vec_push(spots, section->items[i]);
        section->items[i].text = NULL;
    }
    spots_free(section);
}

static bool hot_is_worth_listing(const Analysis *analysis, Change change) {
    return !analysis_is_diff(analysis) || change_is_growth(change);
}

static void hot_add_end(Outline *outline, HotPath path, size_t number, Spots *ends) {
    Branch end = outline_branch(outline, path.end);
    StrBuf text = {0};
    strbuf_printf(&text, "Hot path %zu ends here: ", number);
    trail_describe_stop(outline, path, &text);
    section_insert(ends, (Spot){{end.function, end.node, path.place},
                                end.cost,
                                end.flags,
                                strbuf_take(&text),
                                analysis_heat(outline_analysis(outline), end.cost).total,
                                true,
                                NULL,
                                0});
}

static void hot_add_passed(const Outline *outline, HotPath path, size_t number, Spots *passed) {
    const Analysis *analysis = outline_analysis(outline);
    for (BranchId id = path.end; id != path.start;) {
        id = outline_branch(outline, id).parent;
        Branch call = outline_branch(outline, id);
        double own = analysis_heat(analysis, call.cost).self;
        if (id == 0 || own < PASSED_SHARE * analysis_selected(analysis) ||
            !hot_is_worth_listing(analysis, change_of_self(analysis, call.cost)))
            continue;
        char *text = memory_printf("Hot path %zu goes on through this call, which has much cost of its own.", number);
        section_insert(passed, (Spot){{call.function, call.node, 0}, call.cost, call.flags, text, own, false, NULL, 0});
    }
}

static void hot_job_add_paths(HotJob *job) {
    Outline *outline = outline_new(job->analysis, OUTLINE_TOP_DOWN);
    HotPaths paths = hot_paths(outline, 0, TRAIL_MOST_PATHS);
    Spots ends = {0}, passed = {0};
    for (size_t i = 0; i < paths.count; i++) {
        hot_add_end(outline, paths.items[i], i + 1, &ends);
        hot_add_passed(outline, paths.items[i], i + 1, &passed);
    }
    spots_add_section(&job->spots, "Where the hot paths end", &ends, MOST_ENDS);
    spots_add_section(&job->spots, "Hot on the way there", &passed, MOST_PASSED);
    vec_free(&paths);
    outline_free(outline);
}

// Returns false if there are none to list.
static bool hot_job_add_lines(HotJob *job) {
    const Analysis *analysis = job->analysis;
    Spots section = {0};
    for (size_t i = 0; costly_lines_lead(analysis) && i < MIN(analysis->lines->costly.count, MOST_LINES); i++) {
        const CostlyLine *line = &analysis->lines->costly.items[i];
        if (i > 0 && line->total < LINE_SHARE * analysis_selected(analysis))
            break;
        StrBuf text = {0};
        line_add_sentence(analysis, line, &text);
        vec_push(&section, (Spot){.selection = {analysis->shape->function[line->node], line->node, line->place},
                                  .text = strbuf_take(&text),
                                  .line = line});
    }
    bool any = section.count > 0;
    spots_add_section(&job->spots, "Your costliest lines", &section, MOST_LINES);
    return any;
}

static void hot_job_run(void *data, Progress *progress) {
    (void)progress;
    HotJob *job = data;
    if (!hot_job_add_lines(job))
        hot_job_add_paths(job);
    SpreadFunctions spread = hot_spread_functions(job->analysis, MOST_SPREAD);
    Spots section = {0};
    for (size_t i = 0; i < spread.count; i++) {
        SpreadFunction found = spread.items[i];
        Costs cost = analysis_function_cost(job->analysis, found.function);
        if (!hot_is_worth_listing(job->analysis, change_of_total(job->analysis, cost)))
            continue;
        char *text = memory_printf("Summed over %s places in the tree; %s shows who calls it.",
                                   units_count(found.places).text, KEY(ENTER));
        section_insert(
            &section,
            (Spot){
                {found.function, NO_ID, 0}, cost, 0, text, analysis_heat(job->analysis, cost).total, false, NULL, 0});
    }
    spots_add_section(&job->spots, "Hot across many callers", &section, MOST_SPREAD);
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
    idmap_free(&hot->places);
    for (uint32_t i = 0; explorer_keeps_order(explorer) && i < hot->spots.count; i++)
        idmap_set(&hot->places, hot->spots.items[i].identity, i);
    spots_free(&hot->spots);
    hot->ready = false;
    HotJob *job = memory_zeroed(1, sizeof *job);
    job->analysis = analysis_retain(explorer_analysis(explorer));
    worker_submit(explorer_view_worker(explorer, VIEW_HOT), (Job){hot_job_run, hot_job_free, job});
}

// A heading is followed by a row, and only the first has none before it.
static void hot_leave_heading(Hot *hot, bool upward) {
    if (hot->spots.count > 0 && hot->spots.items[hot->list.cursor].selection.function == NO_ID)
        hot->list.cursor = upward && hot->list.cursor > 0 ? hot->list.cursor - 1 : hot->list.cursor + 1;
    if (hot->list.cursor == 1)
        hot->list.top = 0;
}

static uint64_t spot_identity(const Analysis *analysis, const Spot *spot) {
    FunctionId function = spot->line ? spot->line->function : spot->selection.function;
    const char *name = function == NO_ID ? spot->text : symbols_name(analysis_symbols(analysis), function);
    return hash_mix(hash_bytes(name, strlen(name)),
                    hash_pair(costly_source(analysis, spot->selection.place).line, spot->selection.node == NO_ID));
}

// Within each section, spots go back to the order that they had.
static void hot_keep_order(Hot *hot, const Analysis *analysis) {
    for (Spot *spot = hot->spots.items; hot->spots.count && spot <= &vec_last(&hot->spots); spot++) {
        Spot moved = *spot, *at = spot;
        moved.identity = spot_identity(analysis, spot);
        uint32_t place = idmap_get(&hot->places, moved.identity);
        for (; moved.selection.function != NO_ID && at[-1].selection.function != NO_ID &&
               idmap_get(&hot->places, at[-1].identity) > place;
             at--)
            *at = at[-1];
        *at = moved;
    }
}

static void hot_collect(void *state, Explorer *explorer) {
    Hot *hot = state;
    HotJob *job = worker_collect(explorer_view_worker(explorer, VIEW_HOT));
    if (!job)
        return;
    hot->spots = job->spots;
    job->spots = (Spots){0};
    hot_keep_order(hot, job->analysis);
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
        if (selection.node == NO_ID || hot->spots.items[hot->list.cursor].is_end)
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

// Paths that end in the same function are told apart by their nearest callers that were not inlined. Recursion is
// named once, and the root of broken stacks is no caller.
static void hot_draw_callers(const Analysis *analysis, NodeId node, Pen *pen) {
    const Shape *shape = analysis->shape;
    const Symbols *symbols = analysis_symbols(analysis);
    FunctionId last = shape->function[node];
    for (node = shape->parent[node]; node != NO_ID && node != 0 && pen_room(pen) >= 16; node = shape->parent[node]) {
        if ((shape->flags[node] & FRAME_INLINED) || shape->function[node] == last ||
            symbols_function(symbols, shape->function[node])->kind == FUNCTION_BROKEN)
            continue;
        last = shape->function[node];
        pen_text(pen, STYLE_FAINT, " in ");
        Pen name = *pen;
        name.end = MIN(pen->end, pen->column + 28);
        pen_name(&name, STYLE_FAINT, str_from(symbols_name(symbols, last)));
        pen->column = name.column;
    }
}

static void spot_draw(const Spot *spot, const Columns *columns, Pen pen) {
    const Explorer *explorer = columns->explorer;
    FunctionId function = spot->selection.function;
    if (spot->line) {
        line_pane_draw_line(explorer, spot->line, line_place_width(explorer_analysis(explorer), MOST_LINES), &pen);
        return;
    }
    if (function == NO_ID && spot[1].line) {
        pen_printf(&pen, STYLE_HEADING, "%*s  %s", columns->table.figure, "Cost", spot->text);
        return;
    }
    if (function == NO_ID) {
        columns_draw_headings(columns, &pen, NULL);
        pen_clipped(&pen, STYLE_HEADING, str_from(spot->text));
        return;
    }
    columns_draw_figures(columns, &pen, &(FlatRow){.cost = spot->cost},
                         symbols_module(analysis_symbols(explorer_analysis(explorer)), function));
    Pen name = pen;
    if (spot->selection.node != NO_ID)
        name.end -= pen_room(&pen) >= 44 ? pen_room(&pen) * 2 / 5 : 0;
    columns_draw_name(explorer, &name, function, spot->flags, spot->cost, NULL);
    pen.column = name.column;
    if (spot->selection.node != NO_ID)
        hot_draw_callers(explorer_analysis(explorer), spot->selection.node, &pen);
}

static void hot_draw(void *state, Explorer *explorer, Area area, Footer *footer) {
    Hot *hot = state;
    if (hot->spots.count == 0) {
        if (hot->ready)
            trail_draw_nothing(explorer, area);
        return;
    }
    Columns columns = columns_plan(explorer, area.width);
    columns.table.counts = false;
    columns.module = area.width >= 100 ? columns.module : 0;
    size_t end = list_place(&hot->list, area);
    for (size_t i = hot->list.top; i < end; i++)
        spot_draw(&hot->spots.items[i], &columns, list_pen(&hot->list, &explorer->theme, i));
    const Spot *spot = &hot->spots.items[hot->list.cursor];
    strbuf_add_text(&footer->remark, spot->text);
    footer->own = spot->line != NULL;
    if (spot->line) {
        strbuf_add_text(&footer->title,
                        symbols_name(analysis_symbols(explorer_analysis(explorer)), spot->line->function));
        line_add_place(explorer_analysis(explorer), spot->line->place, &footer->place);
    }
}

static void hot_close(void *state) {
    spots_free(&((Hot *)state)->spots);
    idmap_free(&((Hot *)state)->places);
}

static const Hint hot_hints[] = {{ACTION_ENTER, "go there"},
                                 {ACTION_CALLERS_OF, "callers"},
                                 {ACTION_ANNOTATE, "source"},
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
