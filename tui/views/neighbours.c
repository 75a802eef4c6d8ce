#include "tui/views/neighbours.h"

#include "tui/views/columns.h"

Neighbours neighbours_find(const Analysis *analysis, FunctionId function) {
    Neighbours pane = {.filled = true, .function = function};
    pane.rows[SIDE_CALLERS] = flat_callers(analysis, function);
    pane.rows[SIDE_CALLEES] = flat_callees(analysis, function);
    for (Side side = SIDE_CALLERS; side < SIDE_COUNT; side++)
        list_set_count(&pane.lists[side], pane.rows[side].count);
    return pane;
}

FunctionId neighbours_selected(const Neighbours *pane) {
    return pane->side == SIDE_NONE ? NO_ID : pane->rows[pane->side].items[pane->lists[pane->side].cursor].function;
}

bool neighbours_act(Neighbours *pane, Action action) {
    if (action == ACTION_RIGHT || action == ACTION_LEFT) {
        int step = action == ACTION_RIGHT ? 1 : -1, side = (int)pane->side + step;
        while (side > SIDE_NONE && side < SIDE_COUNT && pane->rows[side].count == 0)
            side += step;
        if (side >= SIDE_NONE && side < SIDE_COUNT)
            pane->side = (Side)side;
        return true;
    }
    if (pane->side == SIDE_NONE)
        return false;
    if (action == ACTION_BACK)
        pane->side = SIDE_NONE;
    return action == ACTION_BACK || list_act(&pane->lists[pane->side], action);
}

bool neighbours_click(Neighbours *pane, int row, int column) {
    pane->side = SIDE_NONE;
    for (Side side = SIDE_CALLERS; side < SIDE_COUNT; side++)
        if (list_click(&pane->lists[side], row, column))
            pane->side = side;
    return pane->side != SIDE_NONE;
}

static void side_draw(Neighbours *pane, Side side, const Explorer *explorer, Area area) {
    List *list = &pane->lists[side];
    bool shows_change = analysis_is_diff(explorer_analysis(explorer));
    int width = columns_table(explorer).figure + (shows_change ? 1 : 0);
    size_t end = list_place(list, area);
    for (size_t i = list->top; i < end; i++) {
        const FlatRow *row = &pane->rows[side].items[i];
        Pen pen = pane->side == side ? list_pen(list, &explorer->theme, i)
                                     : pen_at(&explorer->theme, area, (int)(i - list->top));
        Figure figure =
            shows_change ? columns_change(explorer, row->cost) : columns_weight(explorer, row->cost.main.total);
        pen_figure(&pen, STYLE_PLAIN, figure.text, width);
        pen_skip(&pen, 1);
        (explorer->whole_names ? pen_clipped : pen_name)(&pen, STYLE_PLAIN, row->name);
    }
}

void neighbours_draw(Neighbours *pane, const Explorer *explorer, Area area, bool current) {
    const Theme *theme = &explorer->theme;
    for (Side side = SIDE_CALLERS; side < SIDE_COUNT; side++) {
        Area half = {area.top, side == SIDE_CALLERS ? 0 : area.width / 2, area.height, area.width / 2};
        Pen title = pen_at(theme, area_take_top(&half, 1), 0);
        pen_text(&title, STYLE_FAINT, theme->glyphs->rule);
        pen_text(&title, STYLE_HEADING, side == SIDE_CALLERS ? " Called by " : " Calls ");
        Pen count = pen_take(&title, 7);
        if (current && (int)pane->rows[side].count > half.height)
            pen_printf(&count, STYLE_PLAIN, "(%zu) ", pane->rows[side].count);
        title.column = count.column;
        pen_fill(&title, STYLE_FAINT, theme->glyphs->rule);
        half.width--;
        if (current)
            side_draw(pane, side, explorer, half);
    }
}

void neighbours_clear(Neighbours *pane) {
    for (Side side = SIDE_CALLERS; side < SIDE_COUNT; side++)
        vec_free(&pane->rows[side]);
    *pane = (Neighbours){0};
}
