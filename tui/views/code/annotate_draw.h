// Draws a visit of the Annotate page: a heading, its notes, its rows, and what the footer says of the cursor's.
#pragma once

#include "tui/views/code/annotate_visit.h"

void annotate_draw_visit(Visit *visit, const Explorer *explorer, Area area, Footer *footer);
