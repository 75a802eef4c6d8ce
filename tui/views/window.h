// The part of a tree's rows that is on screen: the cursor, the rows around it, and how they are indented and drawn.
#pragma once

#include "tui/views/rows.h"

// Indentation is relative to `base`, and starts again at the margin every `band` levels. It is fitted to the window
// after a jump but not after a step, so that scrolling by a row never redraws the others.
typedef struct {
    uint32_t base, band;
    int step; // Columns for each level.
    bool fitted;
} Indent;

// A zeroed Window has no rows; its cursor must be set before it is used.
typedef struct {
    Row cursor;
    int line;    // The cursor's, within the area.
    bool at_top; // The first row was on screen.
    Indent indent;
    VEC(Row) shown;
    Area area;
} Window;

// Moves the cursor to a row, which keeps its line if it is on screen.
void window_jump(Window *window, Row row);

// Serves the actions that move up and down, and returns false for the others.
bool window_act(Window *window, Rows *rows, Action action);

// The row at a place on the screen, or NO_ROW.
Row window_row_at(Window *window, Rows *rows, int row, int column);

// `hot` is the branch to mark as the end of a hot path, or NO_ID.
void window_draw(Window *window, Rows *rows, Area area, BranchId hot);

void window_free(Window *window);
