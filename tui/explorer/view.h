// A view: one way to look at the analysis. Each is a file of tui/views/ and a row of the table in view_table.c.
#pragma once

#include "core/findings/findings.h"
#include "core/query/costly.h"
#include "tui/explorer/keys.h"
#include "tui/explorer/pen.h"

typedef struct Explorer Explorer;

typedef enum {
    // Tabs.
    VIEW_TREE,
    VIEW_CALLERS,
    VIEW_FUNCTIONS,
    VIEW_FLAME,
    VIEW_SYMBOLS,
    VIEW_TIMELINE,
    VIEW_FINDINGS,
    VIEW_TYPES,
    // Pages, which open over another view and are closed by ACTION_BACK, unless they take it themselves.
    VIEW_ANNOTATE,
    VIEW_EXPLAIN,
    VIEW_WAITS,
    VIEW_INFO,
    VIEW_HELP,
    VIEW_COUNT,
    VIEW_TAB_COUNT = VIEW_ANNOTATE
} ViewId;

// What the cursor stands on, in the explorer's current analysis. Either id may be NO_ID.
typedef struct {
    FunctionId function;
    NodeId node;   // One call path to the function; NO_ID stands for all of them.
    PlaceId place; // The line that a finding or a hot path led to, or 0.
} Selection;

#define NO_SELECTION ((Selection){NO_ID, NO_ID, 0})

// What a view says beneath its rows. Where it leaves a text empty, the selected function's own is shown.
typedef struct {
    StrBuf title;           // By default the whole name,
    StrBuf place;           // the file and line, at the title's right,
    StrBuf remark;          // and the function's remark, or why it has no name.
    const CostlyLine *line; // The user's line that explains the row, which then takes the title's room.
    bool own;               // Nothing is filled in: the view is not about a function.
} Footer;

// A key to show in the last line, for as many as fit. A list of them ends with a zeroed one.
typedef struct {
    Action action;
    const char *label;
} Hint;

// What a search steps through in a view.
typedef enum {
    STEPS_NOTHING, // The search moves to the tree.
    STEPS_FUNCTIONS,
    STEPS_CALLS
} SearchSteps;

// Only `name`, `size` and `draw` are required. Apart from `close`, the functions are called only once there is an
// analysis, and after `update` has seen it.
typedef struct {
    const char *name;
    const Hint *hints;
    size_t size;    // Of its state, which starts zeroed and lasts until the explorer ends.
    bool no_footer; // The view takes the footer's rows too.
    SearchSteps search;

    // The analysis is new to the view. It is called lazily: a view that is not on screen may miss some. Ids of an
    // earlier analysis mean nothing in this one, so a view that keeps any retains their analysis and translates them.
    void (*update)(void *state, Explorer *explorer);
    // The view comes on screen with what was selected before, or a search asks it to move its cursor.
    void (*show)(void *state, Explorer *explorer, Selection selection);
    // Called before each frame while the view is on screen: the time for worker_collect.
    void (*collect)(void *state, Explorer *explorer);
    void (*draw)(void *state, Explorer *explorer, Area area, Footer *footer);
    // Returns false for an action that means nothing here, which the explorer then serves if it can.
    bool (*act)(void *state, Explorer *explorer, Action action);
    // Whether the hint for an action is worth its room just now. Without this, all are.
    bool (*has_use_for)(const void *state, Action action);
    // The place is on the screen, not within the area.
    void (*click)(void *state, Explorer *explorer, int row, int column);
    Selection (*selection)(void *state);
    // The finding that the cursor stands on, or NULL. The footer then gives that.
    const Finding *(*finding)(void *state, const Explorer *explorer);
    // Required of a view that can be searched: a search that is given up puts the view back as it was.
    void (*remember)(void *state);
    void (*restore)(void *state, Explorer *explorer);
    // Releases what the state holds. The view's worker has ended by then.
    void (*close)(void *state);
} View;
