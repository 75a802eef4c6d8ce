// What the tree and the flame graph share: stepping through hot paths, and the breadcrumb of a root drilled into.
#pragma once

#include "core/query/hot.h"
#include "tui/explorer/explorer.h"

enum {
    TRAIL_MOST_PATHS = 20
};

// The hot path that the cursor was last led along. A zeroed Trail has none.
typedef struct {
    HotPaths paths; // Under `root`; worked out when first needed.
    bool more;      // There are more than those.
    BranchId root;
    size_t number; // Of `path` among them, from 1; or 0 for one that starts at the cursor.
    HotPath path;
    bool followed;
} Trail;

// Serves ACTION_HOT_PATH, ACTION_NEXT_PATH and ACTION_PREVIOUS_PATH, and returns the branch at which the path ends.
BranchId trail_follow(Trail *trail, Outline *outline, BranchId root, BranchId cursor, Action action);

// The end of the path, or NO_ID.
BranchId trail_end(const Trail *trail);

// Adds why a path ends where it does, as the end of a sentence.
void trail_describe_stop(Outline *outline, HotPath path, StrBuf *out);

// Says that in the footer; beside the name, if the function has a remark of its own.
void trail_describe(const Trail *trail, Outline *outline, Footer *footer);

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
