// Findings on screen: one to a row, in the footer, in their own view, and in the rows that the tree leaves empty.
#pragma once

#include "tui/explorer/explorer.h"

// The rows that the list would like in an area of this height, and those that it and a blind spot would.
int findings_pane_list_height(const Explorer *explorer, int height);
int findings_pane_height(const Explorer *explorer, int height);

// A large blind spot stays in sight with its fix, unless it is `current`, which the footer shows. This takes its rows
// off the bottom of the area, and returns it; or NULL.
const Finding *findings_pane_keep_blind_spot(const Explorer *explorer, const Finding *current, Area *area);

// At the bottom of the area, if it has room. The rows kept for `blind_spot` lie just below the area, and it is listed
// in its rank. `current` is marked. Either may be NULL.
void findings_pane_draw(const Explorer *explorer, const Finding *current, const Finding *blind_spot, Area area);

// The columns that the findings' costs need.
int findings_pane_figure_width(const Explorer *explorer);

// A cost, a place and its text or, without a text, the function and what that calls. `place_width` aligns the texts.
void findings_pane_draw_row(const Explorer *explorer, const Finding *finding, int place_width, Pen *pen);

// The same for a costly line of the analysis on screen, which need not be a finding.
void findings_pane_draw_line(const Explorer *explorer, const CostlyLine *line, Pen *pen);
