#include "tui/explorer/list.h"

void list_set_count(List *list, size_t count) {
    list->count = count;
    list->cursor = count ? MIN(list->cursor, count - 1) : 0;
}

bool list_act(List *list, Action action) {
    size_t page = (size_t)MAX(list->area.height - 1, 1);
    switch (action) {
    case ACTION_UP:
        list->cursor -= MIN(1, list->cursor);
        break;
    case ACTION_DOWN:
        list->cursor++;
        break;
    case ACTION_PAGE_UP:
        list->cursor -= MIN(page, list->cursor);
        list->top -= MIN(page, list->top);
        break;
    case ACTION_PAGE_DOWN:
        list->cursor += page;
        list->top += page;
        break;
    case ACTION_FIRST:
        list->cursor = 0;
        break;
    case ACTION_LAST:
        list->cursor = list->count;
        break;
    default:
        return false;
    }
    list_set_count(list, list->count);
    return true;
}

bool list_click(List *list, int row, int column) {
    if (!area_holds(list->area, row, column) || list->top + (size_t)(row - list->area.top) >= list->count)
        return false;
    list->cursor = list->top + (size_t)(row - list->area.top);
    return true;
}

size_t list_place(List *list, Area area) {
    list->area = area;
    size_t height = (size_t)MAX(area.height, 1);
    // A cursor that jumped far lands in the middle, among its neighbours.
    if (list->cursor + height / 2 < list->top || list->cursor > list->top + height + height / 2)
        list->top = list->cursor - MIN(list->cursor, height / 2);
    list->top = MIN(list->top, list->cursor);
    if (list->cursor >= list->top + height)
        list->top = list->cursor + 1 - height;
    list->top = MIN(list->top, list->count - MIN(list->count, height));
    return MIN(list->count, list->top + height);
}

Pen list_pen(const List *list, const Theme *theme, size_t index) {
    Pen pen = pen_at(theme, list->area, (int)(index - list->top));
    if (index == list->cursor)
        pen_select(&pen);
    return pen;
}
