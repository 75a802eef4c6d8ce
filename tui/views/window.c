#include "tui/views/window.h"

#include "core/model/names.h"
#include "core/report/describe.h"
#include "core/report/line_words.h"
#include "tui/views/columns.h"
#include "tui/views/trail.h"

enum {
    MOST_INDENT = 64,   // Columns.
    MARGIN_COLUMNS = 4, // Leaving out no more than this gains nothing, since their number is shown instead.
    LINE_UNKNOWN = -1
};

void window_jump(Window *window, Row row) {
    window->cursor = row;
    window->line = LINE_UNKNOWN;
    window->indent.fitted = false;
    for (size_t i = 0; i < window->shown.count; i++)
        if (row_equal(window->shown.items[i], row))
            window->line = (int)i;
}

// Returns how many rows it went.
static int window_walk(Rows *rows, Row *row, int count, Row (*step)(Rows *rows, Row row)) {
    int gone = 0;
    for (; gone < count; gone++) {
        Row next = step(rows, *row);
        if (next.branch == NO_ID)
            break;
        *row = next;
    }
    return gone;
}

bool window_act(Window *window, Rows *rows, Action action) {
    int page = MAX(window->area.height - 1, 1);
    if (action == ACTION_UP || action == ACTION_DOWN) {
        int gone = window_walk(rows, &window->cursor, 1, action == ACTION_UP ? rows_previous : rows_next);
        window->line = MAX(0, MIN(window->line + (action == ACTION_UP ? -gone : gone), page));
        // Fitting the indentation repaints every row, so it waits for a step that moves nothing.
        if (gone == 0)
            window->indent.fitted = false;
    } else if (action == ACTION_PAGE_UP || action == ACTION_PAGE_DOWN) {
        window_walk(rows, &window->cursor, page, action == ACTION_PAGE_UP ? rows_previous : rows_next);
        window->indent.fitted = false;
    } else if (action == ACTION_FIRST || action == ACTION_LAST) {
        window_jump(window, action == ACTION_FIRST ? rows_first(rows) : rows_last(rows));
    } else {
        return false;
    }
    return true;
}

// The first row stays in sight if it can, and otherwise the cursor has a third of the window below it.
static int window_choose_line(const Window *window, Rows *rows) {
    Row row = window->cursor;
    int most = window->area.height - 2, above = window_walk(rows, &row, most, rows_previous);
    return above < most ? above : (window->area.height - 1) * 2 / 3;
}

// The cursor keeps its line, unless that would leave lines empty while there are rows to fill them.
static void window_fill(Window *window, Rows *rows) {
    int last = window->area.height - 1;
    Row bottom = window->cursor, row = window->cursor;
    int line = window->line == LINE_UNKNOWN ? window_choose_line(window, rows) : MIN(window->line, last);
    line = MIN(MAX(line, 1), last); // The first line may go to the rows that have scrolled off.
    line = last - window_walk(rows, &bottom, last - line, rows_next);
    window->line = window_walk(rows, &row, line, rows_previous);
    window->at_top = rows_previous(rows, row).branch == NO_ID;
    window->shown.count = 0;
    for (; row.branch != NO_ID && (int)window->shown.count <= last; row = rows_next(rows, row))
        vec_push(&window->shown, row);
}

// Keys may have come since the last frame, so the rows are worked out again.
Row window_row_at(Window *window, Rows *rows, int row, int column) {
    window_fill(window, rows);
    size_t line = (size_t)(row - window->area.top);
    return area_holds(window->area, row, column) && line < window->shown.count ? window->shown.items[line] : NO_ROW;
}

// Two columns for each level if the window's levels fit so, and otherwise one.
static void indent_fit(Window *window, Rows *rows, int columns) {
    uint32_t least = UINT32_MAX, most = 0;
    for (size_t i = 0; i < window->shown.count; i++) {
        uint32_t level = rows_facts(rows, window->shown.items[i]).level;
        least = MIN(least, level);
        most = MAX(most, level);
    }
    Indent *indent = &window->indent;
    uint32_t base = least > 0 ? least - 1 : 0;
    indent->step = (most - base) * 2 <= (uint32_t)columns ? 2 : 1;
    indent->band = (uint32_t)MAX(columns / indent->step, 1);
    if (most <= indent->band && (indent->step == 2 || base <= MARGIN_COLUMNS))
        indent->base = 0;
    else if (indent->base == 0 || indent->base > base || most > indent->base + indent->band)
        indent->base = base;
    indent->fitted = true;
}

// How many levels are left out at the margin.
static uint32_t indent_hidden(const Indent *indent, uint32_t level) {
    uint32_t origin = level > indent->base ? indent->base : 0;
    return level == 0 ? 0 : origin + (level - origin - 1) / indent->band * indent->band;
}

static void indent_draw(const Indent *indent, Rows *rows, Row row, const RowFacts *facts, Pen *pen) {
    const Glyphs *glyphs = pen->theme->glyphs;
    uint32_t hidden = indent_hidden(indent, facts->level), count = facts->level - hidden;
    bool trunks[MOST_INDENT];
    rows_trunks(rows, row, trunks, count);
    StrBuf guides = {0};
    if (hidden > 0)
        strbuf_printf(&guides, "+%-2u", hidden);
    for (uint32_t i = 0; i < count; i++) {
        if (!facts->only_child && i + 1 == count)
            strbuf_add_text(&guides, trunks[i] ? glyphs->fork : glyphs->last_fork);
        else
            strbuf_add_text(&guides, trunks[i] ? glyphs->trunk : " ");
        strbuf_repeat(&guides, ' ', (size_t)indent->step - 1);
    }
    pen_str(pen, STYLE_FAINT, strbuf_str(&guides));
    strbuf_free(&guides);
}

// An only child is not indented, so its handle says that it lies below the row above.
static const char *window_handle(const Glyphs *glyphs, const RowFacts *facts) {
    if (facts->branch.has_children && !facts->open)
        return glyphs->closed;
    if (facts->only_child)
        return glyphs->below;
    return facts->branch.has_children ? glyphs->open : " ";
}

static void window_draw_name(const Explorer *explorer, Pen *pen, const RowFacts *facts, bool hot) {
    const Glyphs *glyphs = pen->theme->glyphs;
    const Branch *branch = &facts->branch;
    pen_printf(pen, STYLE_PLAIN, "%s ", window_handle(glyphs, facts));
    if (branch->function == NO_ID && explorer->threshold > 0) {
        pen_printf(pen, STYLE_FAINT, "%s more under %s%%", units_count(facts->count).text,
                   units_exact(explorer->threshold).text);
        return;
    }
    if (branch->function == NO_ID) {
        pen_printf(pen, STYLE_FAINT, "%s smaller rows", units_count(facts->count).text);
        return;
    }
    uint32_t between = facts->count - 1 + facts->fold.skipped;
    const char *noun = between > 1 ? " frames" : " frame";
    if (facts->recursive)
        pen_printf(pen, STYLE_FAINT, "%u%s ", facts->count, glyphs->times);
    else if (between > 0)
        pen_printf(pen, STYLE_FAINT, "%s %u%s %s ", glyphs->ellipsis, between, pen_room(pen) < 36 ? "" : noun,
                   glyphs->path);
    // How a call into a library was compiled is nothing to its caller.
    uint8_t flags = (uint8_t)(facts->fold.role == FOLD_CALL ? branch->flags & ~FRAME_INLINED : branch->flags);
    const uint8_t *waits = explorer_analysis(explorer)->lines->wait_of;
    WaitKind wait = waits && facts->fold.role == FOLD_CALL ? waits[branch->node] : WAIT_NONE;
    char tag[64];
    snprintf(tag, sizeof tag, "%s%s%s", wait ? wait_row_name(wait) : "", wait && hot ? " " : "",
             hot ? glyphs->hot : "");
    columns_draw_name(explorer, pen, branch->function, flags, branch->cost,
                      *tag && pen_room(pen) >= (int)strlen(tag) + 13 ? tag : NULL);
    StrBuf recursion = {0};
    describe_recursion(facts->fold, pen_room(pen) < 24, &recursion);
    if (recursion.len && pen_room(pen) >= (int)recursion.len + 3)
        pen_printf(pen, STYLE_FAINT, " (%s)", strbuf_text(&recursion));
    strbuf_free(&recursion);
}

// Where a row of the user's code, or a call into a library, is called. A row inside a library has its module there.
static void window_draw_call_site(const Analysis *analysis, const RowFacts *facts, Pen pen) {
    NodeLines lines = costly_lines_of(analysis, facts->branch.node);
    StrBuf text = {0};
    if (lines.called_at && facts->fold.role != FOLD_INSIDE) {
        line_add_place(analysis, lines.called_at, &text);
        strbuf_add_text(&text, lines.called_elsewhere_too ? "+" : "");
        pen_tail(&pen, STYLE_PLAIN, strbuf_str(&text));
    } else if (facts->fold.role != FOLD_PLAIN) {
        Str module = str_from(symbols_module(analysis_symbols(analysis), facts->branch.function));
        pen_clipped(&pen, STYLE_FAINT, name_module_stem(module, (size_t)pen_room(&pen)));
    }
    strbuf_free(&text);
}

static void window_draw_row(const Window *window, Rows *rows, const Columns *columns, int line, BranchId hot) {
    const Explorer *explorer = rows->explorer;
    Row row = window->shown.items[line];
    RowFacts facts = rows_facts(rows, row);
    FlatRow figures = {.cost = facts.branch.cost, .calls = facts.branch.calls, .memory = facts.branch.memory};
    const char *module =
        row.rest ? "" : symbols_module(analysis_symbols(explorer_analysis(explorer)), facts.branch.function);
    Pen pen = pen_at(&explorer->theme, window->area, line);
    if (row_equal(row, window->cursor))
        pen_select(&pen);
    if (columns->call_site) {
        window_draw_call_site(outline_analysis(rows->outline), &facts, pen_take_right(&pen, columns->call_site));
        pen_take_right(&pen, 1);
    }
    columns_draw_figures(columns, &pen, &figures, module);
    indent_draw(&window->indent, rows, row, &facts, &pen);
    window_draw_name(explorer, &pen, &facts, row.branch == hot);
}

// Once the top has scrolled off, the first line says what the rows below it lie under.
static bool window_draw_way(const Window *window, Rows *rows) {
    Row parent = window->at_top || window->line == 0 ? NO_ROW : rows_parent(rows, window->shown.items[1]);
    if (parent.branch != NO_ID)
        trail_draw_way(rows->outline, rows->root, parent.branch, pen_at(&rows->explorer->theme, window->area, 0));
    return parent.branch != NO_ID;
}

void window_draw(Window *window, Rows *rows, Area area, BranchId hot) {
    bool upward = outline_direction(rows->outline) == OUTLINE_BOTTOM_UP;
    Columns columns = columns_plan(rows->explorer, area.width);
    if (upward)
        columns.table.self = false;
    Pen heading = pen_at(&rows->explorer->theme, area_take_top(&area, 1), 0);
    if (!upward)
        columns_plan_call_sites(&columns, area.width);
    Pen site = pen_take_right(&heading, columns.call_site);
    pen_text(&site, STYLE_HEADING, "Called at");
    columns_draw_headings(&columns, &heading, NULL);
    int indent_columns = MIN(pen_room(&heading) / 3, MOST_INDENT);
    pen_clipped(&heading, STYLE_HEADING, upward ? STR("Function, and below it its callers") : STR("Function"));

    if (area.width != window->area.width)
        window->indent.fitted = false;
    window->area = area;
    window_fill(window, rows);
    if (!window->indent.fitted)
        indent_fit(window, rows, indent_columns);
    int first = window_draw_way(window, rows) ? 1 : 0;
    for (int line = first; line < (int)window->shown.count; line++)
        window_draw_row(window, rows, &columns, line, hot);
}

void window_free(Window *window) {
    vec_free(&window->shown);
}
