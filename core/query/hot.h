// Hot paths. Where libraries are folded or hidden, they lead down to the costliest places in the user's code. In a
// build they follow its critical path. Elsewhere a path follows the heaviest child until the cost is there or scatters.
#pragma once

#include "core/query/costly.h"
#include "core/query/outline.h"

typedef enum {
    HOT_STOP_SELF,    // Its own cost is at least its heaviest child's.
    HOT_STOP_SCATTER, // Its heaviest child holds under a fifth of it, or too little to matter.
    HOT_STOP_LIBRARY, // It is a call into a library.
} HotStop;

typedef struct {
    BranchId start; // Where this path leaves the earlier ones.
    BranchId end;
    HotStop stop;
    PlaceId place; // The user's line that it leads to, or 0.
} HotPath;

typedef VEC(HotPath) HotPaths;

HotPath hot_path_from(Outline *outline, BranchId start);

// Up to `limit` paths under `root`. Each after the first starts from the heaviest branch that the earlier ones passed
// over, or leads to the next costliest place, while that holds at least 1% of the root. Released with vec_free.
HotPaths hot_paths(Outline *outline, BranchId root, size_t limit);

// Adds why the path stops, as a phrase such as "95% of this call's cost is its own".
void hot_describe_stop(Outline *outline, HotPath path, StrBuf *out);

// A function that is hot only when summed over its callers or the levels of its recursion, so that no path leads to it.
typedef struct {
    FunctionId function;
    uint32_t callers; // Distinct functions that call it.
    uint32_t places;  // Nodes of the tree.
} SpreadFunction;

typedef VEC(SpreadFunction) SpreadFunctions;

// Up to `limit`, costliest first. Released with vec_free.
SpreadFunctions hot_spread_functions(const Analysis *analysis, size_t limit);

// A recording of a whole machine samples the idle task like any process, so that often leads the tree. This is its row
// at the top, if that holds a tenth of the selection or more; otherwise NO_ID.
NodeId hot_idle_node(const Analysis *analysis);
