// The one table of what the user can do. It feeds the keys, the hints, the help page and the manual.
#pragma once

#include "core/base/str.h"

#include <stdio.h>

typedef enum {
    ACTION_NONE,
    // Moving.
    ACTION_UP,
    ACTION_DOWN,
    ACTION_LEFT,
    ACTION_RIGHT,
    ACTION_PAGE_UP,
    ACTION_PAGE_DOWN,
    ACTION_FIRST,
    ACTION_LAST,
    ACTION_ENTER,
    ACTION_BACK,
    // Finding the cost.
    ACTION_HOT_PATH,
    ACTION_NEXT_FINDING,
    ACTION_PREVIOUS_FINDING,
    ACTION_CALLERS_OF,
    ACTION_SEARCH,
    ACTION_NEXT_MATCH,
    ACTION_PREVIOUS_MATCH,
    ACTION_PATH_THROUGH_MATCH,
    ACTION_EXPLAIN,
    ACTION_ANNOTATE,
    ACTION_WAITS,
    ACTION_LIBRARIES,
    ACTION_CHANGE_OWNER,
    // Views. The tabs are in the order of ViewId.
    ACTION_VIEW_TREE,
    ACTION_VIEW_CALLERS,
    ACTION_VIEW_FUNCTIONS,
    ACTION_VIEW_FLAME,
    ACTION_VIEW_SYMBOLS,
    ACTION_VIEW_TIMELINE,
    ACTION_VIEW_FINDINGS,
    ACTION_VIEW_TYPES,
    ACTION_NEXT_VIEW,
    ACTION_PREVIOUS_VIEW,
    ACTION_INFO,
    ACTION_EVENT,
    // Trees.
    ACTION_TOGGLE,
    ACTION_TOGGLE_ALL_BELOW,
    ACTION_EXPAND_ALL,
    ACTION_COLLAPSE_ALL,
    ACTION_FOLD,
    ACTION_TOP_LEVEL,
    ACTION_INLINES,
    // Functions and flame graph.
    ACTION_SORT,
    ACTION_GROUP,
    // Filters and transforms.
    ACTION_FOCUS,
    ACTION_MERGE,
    ACTION_DROP,
    ACTION_COLLAPSE_MODULE,
    ACTION_COLLAPSE_RECURSION,
    ACTION_HIDE_KERNEL,
    ACTION_KEEP_MATCHING,
    ACTION_HIDE_MATCHING,
    ACTION_ONLY_MODULE,
    ACTION_ONLY_THREAD,
    ACTION_THRESHOLD,
    ACTION_UNDO,
    ACTION_ACTIVE,
    // Timeline.
    ACTION_PICK_THREAD,
    ACTION_RANGE_START,
    ACTION_RANGE_END,
    ACTION_ZOOM_IN,
    ACTION_ZOOM_OUT,
    ACTION_CLEAR_PICKS,
    ACTION_COMPARE,
    // Live.
    ACTION_PAUSE,
    ACTION_WINDOW,
    // Missing names.
    ACTION_NEXT_UNRESOLVED,
    ACTION_PREVIOUS_UNRESOLVED,
    ACTION_ADD_SYMBOLS,
    ACTION_RESCAN,
    ACTION_FETCH,
    // Annotation.
    ACTION_CYCLE_CODE,
    ACTION_NEXT_HOT_LINE,
    ACTION_PREVIOUS_HOT_LINE,
    ACTION_FOLLOW,
    ACTION_EDIT,
    // Reading and sharing.
    ACTION_WHOLE_NAMES,
    ACTION_UNITS,
    ACTION_NORMALIZE,
    ACTION_COPY_NAME,
    ACTION_COPY_PATH,
    ACTION_EXPORT,
    ACTION_MOUSE,
    ACTION_REDRAW,
    ACTION_HELP,
    ACTION_QUIT,
} Action;

// A key may stand in several rows. The view on screen is offered each of its actions, and then the explorer is.
typedef struct {
    const char *section;
    Action action;
    const char *keys; // Names of keys, separated by spaces.
    const char *description;
} Binding;

// Returns NULL past the last.
const Binding *keys_at(size_t index);

bool keys_binds(const Binding *binding, const char *key);

// The first key of an action.
Str keys_name(Action action);

typedef struct {
    char text[12];
} KeyName;

KeyName keys_text(Action action);

// An action's first key, for a message: printf("%s undoes it", KEY(UNDO)). It lasts to the end of the statement.
#define KEY(action) (keys_text(ACTION_##action).text)

// Prints a line for each row: section, keys and description, separated by tabs.
void keys_print(FILE *out);
