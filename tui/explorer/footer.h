// The bottom of the screen: what the cursor stands on, messages, the keys worth knowing, and the work in progress.
#pragma once

#include "tui/explorer/explorer.h"

// The rows that the footer needs beneath this view, without the line of keys.
int footer_height(Explorer *explorer, const View *view);

// Releases the footer's texts.
void footer_draw(Explorer *explorer, Footer *footer, Area area);

// The last line: the hints of the view on screen, or the prompt.
void footer_draw_keys(Explorer *explorer, Pen pen);

// The rows that the remark takes with the cursor on a finding, or on none.
int footer_advice_height(const Explorer *explorer, const Finding *finding);
