// Draws a frame: the header, the tabs, the view, its footer and the line of keys, or else the progress of loading.
#pragma once

#include "tui/explorer/explorer.h"

void screen_draw(Explorer *explorer);

// The tab at a place on the screen, or VIEW_COUNT.
ViewId screen_tab_at(const Explorer *explorer, int row, int column);
