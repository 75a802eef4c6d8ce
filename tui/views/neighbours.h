// The pane beneath the function list: one function's callers at the left, and its callees at the right.
#pragma once

#include "tui/explorer/explorer.h"

typedef enum {
    SIDE_NONE,
    SIDE_CALLERS,
    SIDE_CALLEES,
    SIDE_COUNT
} Side;

// A zeroed Neighbours is empty, and the cursor is not in it.
typedef struct {
    bool filled;
    FunctionId function;
    FlatRows rows[SIDE_COUNT];
    List lists[SIDE_COUNT];
    Side side; // Where the cursor is.
} Neighbours;

// For a worker's thread.
Neighbours neighbours_find(const Analysis *analysis, FunctionId function);

// The function under the cursor, or NO_ID if the cursor is not in the pane.
FunctionId neighbours_selected(const Neighbours *pane);

// Left and right move the cursor into and out of the pane, and the other ways of moving serve it while it is there.
bool neighbours_act(Neighbours *pane, Action action);
bool neighbours_click(Neighbours *pane, int row, int column);

// Only the headings are drawn unless the pane is `current`.
void neighbours_draw(Neighbours *pane, const Explorer *explorer, Area area, bool current);

void neighbours_clear(Neighbours *pane);
