// A cursor and a window over rows that are counted. A zeroed List is empty.
#pragma once

#include "tui/explorer/keys.h"
#include "tui/explorer/pen.h"

typedef struct {
    size_t count, cursor, top;
    Area area; // Where it was last drawn.
} List;

// Keeps the cursor on a row that exists.
void list_set_count(List *list, size_t count);

// Serves the actions that move up and down, and returns false for the others.
bool list_act(List *list, Action action);

// Moves the cursor to the row at a place on the screen, if there is one.
bool list_click(List *list, int row, int column);

// Scrolls the cursor into the area. The rows to draw are from `top` up to the one returned, which is not included.
size_t list_place(List *list, Area area);

// A pen for a row in the window, selected if the cursor is on it.
Pen list_pen(const List *list, const Theme *theme, size_t index);
