// The user's costly lines on screen: one in the footer, and the costliest in the rows that a tree leaves empty, or else
// why there are none.
#pragma once

#include "tui/explorer/explorer.h"

// The rows that the notice and the pane would like in an area of this height.
int line_pane_height(const Explorer *explorer, int height);

// Takes the rows for the notice, if there is one, off the bottom of the area.
void line_pane_draw_notice(const Explorer *explorer, Area *area);

// At the bottom of the area, if it has room.
void line_pane_draw(const Explorer *explorer, Area area);

// A line's cost, place and text or, without a text, its function and what that calls. `place_width` aligns the texts.
void line_pane_draw_line(const Explorer *explorer, const CostlyLine *line, int place_width, Pen *pen);
