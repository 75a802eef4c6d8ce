// One outline to open, close and drill into, with its cursor: what the Tree and Callers views are made of.
#pragma once

#include "tui/views/trail.h"
#include "tui/views/window.h"

typedef struct {
    bool kept;
    RowMarks marks;
    IdVec roots;
    BranchId root;
    Row cursor;
    int line;
    Indent indent;
} Bookmark;

// A zeroed Browser has no outline, and can only be started or released.
typedef struct {
    Rows rows;
    Window window;
    Trail trail;
    IdVec roots; // Those to go back to.
    Bookmark bookmark;
} Browser;

// The analysis of its outline, or NULL.
const Analysis *browser_analysis(const Browser *browser);

// The branch under the cursor, or NO_ID if there are no rows.
static inline BranchId browser_cursor(const Browser *browser) {
    return browser->window.cursor.branch;
}

// Both take over an outline. browser_start closes everything and goes to the first row. browser_carry_over keeps what
// is open, and leaves the cursor on its call or, if that has gone, on the nearest caller that is left; it returns
// false if none is. With `keeps_order`, no row changes places.
void browser_start(Browser *browser, const Explorer *explorer, Outline *outline);
bool browser_carry_over(Browser *browser, Outline *outline, bool keeps_order);

// Opens the way to a branch, leaving any root that it does not lie under.
void browser_go(Browser *browser, BranchId branch);

// Puts the cursor on a finding that can be shown.
void browser_lead_to(Browser *browser, const Finding *finding);

// The finding under the cursor, or NULL.
const Finding *browser_finding(const Browser *browser);

// Once the cursor has been led: opens the ways to the other costly findings and sums small rows, to fill `height` rows.
void browser_fit(Browser *browser, int height);

// Opens the row under the cursor.
void browser_open(Browser *browser);

Selection browser_selection(const Browser *browser);
bool browser_act(Browser *browser, Explorer *explorer, Action action);
void browser_click(Browser *browser, int row, int column);
void browser_draw(Browser *browser, Area area, Footer *footer);

// A bookmark lasts until the outline is replaced.
void browser_remember(Browser *browser);
void browser_restore(Browser *browser);

void browser_free(Browser *browser);

extern const Hint browser_hints[];
