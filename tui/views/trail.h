// What the tree and the flame graph share: stepping through findings, and the breadcrumb of a root drilled into.
#pragma once

#include "core/query/hot.h"
#include "tui/explorer/explorer.h"

// Where the cursor was last led: to a finding, or along a hot path. A zeroed Trail has led nowhere.
typedef struct {
    size_t number; // Of the finding, from 1; or 0.
    HotPath path;
    bool followed;
} Trail;

// Serves ACTION_HOT_PATH, ACTION_NEXT_FINDING and ACTION_PREVIOUS_FINDING, and returns the branch to go to. That is
// NO_ID if the finding is of another event, which the explorer then shows.
BranchId trail_follow(Trail *trail, Explorer *explorer, Outline *outline, BranchId root, BranchId cursor,
                      Action action);

// Leads to a finding that can be shown, and returns its branch. For one without a row, that is the first.
BranchId trail_lead_to(Trail *trail, const Explorer *explorer, Outline *outline, const Finding *finding);

// Where it has led, or NO_ID.
BranchId trail_end(const Trail *trail);

// The same, if that row is to be marked as hot.
BranchId trail_mark(const Trail *trail, const Explorer *explorer);

// The finding that a branch stands for, or NULL.
const Finding *trail_finding(const Trail *trail, const Explorer *explorer, const Outline *outline, BranchId branch);

// Adds why a path ends where it does, as the end of a sentence.
void trail_describe_stop(Outline *outline, HotPath path, StrBuf *out);

// Forgets everything, as when the outline is replaced.
void trail_clear(Trail *trail);

// The way from the outline's root to a branch: as much of its end as fits.
void trail_draw_breadcrumb(const Outline *outline, BranchId branch, Pen pen);

// The way from `root` down to a branch, by its landmarks: the outermost row, and the nearest of the program's own
// functions.
void trail_draw_way(const Outline *outline, BranchId root, BranchId branch, Pen pen);

// True if the branch is the ancestor, or lies below it.
bool trail_holds(const Outline *outline, BranchId ancestor, BranchId branch);

// The branch for a selection in a top-down outline, which is `cursor` if that will do; or NO_ID.
BranchId trail_locate(Outline *outline, Selection selection, BranchId cursor);

// Adds a branch and its ancestors, to be translated; trail_survivor then gives the nearest that is left, or the root.
void trail_add_lineage(const Outline *outline, BranchId branch, IdVec *out);
BranchId trail_survivor(const BranchId *lineage, size_t count);

// Says in the middle of an area that it has nothing to show.
void trail_draw_nothing(const Explorer *explorer, Area area);
