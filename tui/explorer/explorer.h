// What all parts of the explorer share: the controller, the views, and what is open on the screen. Only the UI thread
// touches it.
#pragma once

#include "core/query/search.h"
#include "tui/explorer/controller.h"
#include "tui/explorer/dialog.h"

typedef struct {
    const View *view;
    void *state;
    uint64_t generation; // Of the analysis that it last saw.
    bool saw_previous;   // It saw the analysis before that one too.
} ViewSlot;

// What the explorer opens, and how. It borrows what these point to, so they are not for jobs, which may outlive them.
typedef struct {
    const LoadOptions *load; // For `perfwalk live`, the one file is the name to show.
    bool ascii;
    bool bottom_up;                 // Open on the callers.
    bool debuginfod;                // Fetch missing debug files at once.
    const PathList *symbol_servers; // Likewise PDBs, from these.
    const char *notes;              // What the recorder had to say, one to a line; or NULL.
} ExplorerOptions;

struct Explorer {
    ExplorerOptions options;
    Controller *controller;
    Theme theme;
    Area screen;
    Matches matches; // Of the current search, in the analysis.
    bool can_fetch;  // A known server may have what is missing.

    bool whole_names, absolute_units;
    double threshold; // Rows under this percentage of the whole are summed in one. 0 for none.

    ViewSlot views[VIEW_COUNT];
    ViewId tab;
    ViewId origin;          // The tab from which a jump led here, or `tab` itself.
    VEC(ViewId) pages;      // Open over the tab, the uppermost last.
    Selection carried;      // What the last view with a selection handed on.
    size_t awaited_finding; // The number of the one to go to when its event is on screen, from 1; or 0.
    size_t keys_here;       // Pressed since the tab was switched to, counting the one in hand.

    VEC(Key) typed_ahead; // While there was no analysis for them to act on.
    Prompt prompt;
    Menu menu;
    StrBuf message; // Shown until the next key.
    bool message_warns;

    // Private to the files that define them.
    struct Fetching *fetching;
    struct SearchState *search;
    struct FilterState *filters;
    struct ExportState *exporting;

    bool done, failed;
    Error failure;
};

// `views` has a row for each ViewId. The terminal must be open.
void explorer_init(Explorer *explorer, const ExplorerOptions *options, Controller *controller,
                   const View *const *views);

// The controller must have been freed, as its jobs use what the views hold.
void explorer_release(Explorer *explorer);

static inline Analysis *explorer_analysis(const Explorer *explorer) {
    return controller_analysis(explorer->controller);
}

static inline const AnalysisFacts *explorer_facts(const Explorer *explorer) {
    return controller_facts(explorer->controller);
}

static inline const Findings *explorer_findings(const Explorer *explorer) {
    return &explorer_facts(explorer)->findings;
}

static inline const Query *explorer_query(const Explorer *explorer) {
    return controller_query(explorer->controller);
}

// Until the user takes the cursor, a view puts it on the costliest row of each new analysis.
bool explorer_user_has_cursor(const Explorer *explorer);

// During a view's `update`: the user is reading its rows, so they are not to change places.
bool explorer_keeps_order(const Explorer *explorer);

// A message for the footer, as a sentence.
PRINTF_LIKE(2, 3) void explorer_say(Explorer *explorer, const char *format, ...);
PRINTF_LIKE(2, 3) void explorer_warn(Explorer *explorer, const char *format, ...);

// Shows the error. Before there is an analysis, it ends the explorer.
void explorer_fail(Explorer *explorer, const Error *error);

Worker *explorer_view_worker(Explorer *explorer, ViewId id);

// Whether an action can come to anything in this analysis. Tabs and hints are shown only for those that can.
bool explorer_has_use_for(const Explorer *explorer, Action action);
bool explorer_shows_tab(const Explorer *explorer, ViewId id);

// The view on screen.
ViewId explorer_current(const Explorer *explorer);

// A view with its state, brought up to date with the analysis.
ViewSlot *explorer_view(Explorer *explorer, ViewId id);

// Of the view on screen; if that has none of its own, what was carried to it.
Selection explorer_selection(Explorer *explorer);

// The finding under the cursor of the view on screen, or NULL.
const Finding *explorer_finding(Explorer *explorer);

// Whether a finding can be shown without a change of event.
bool explorer_can_show(const Explorer *explorer, const Finding *finding);

// Shows a finding in the tree, after a change of event if it needs one.
void explorer_go_to_finding(Explorer *explorer, const Finding *finding);

// Brings a view on screen. A tab closes all pages; a page opens over what is there.
void explorer_show(Explorer *explorer, ViewId id, Selection selection);

// The same for a tab, from which ACTION_BACK then returns to this one.
void explorer_jump(Explorer *explorer, ViewId id, Selection selection);

// Offers an action to the view on screen.
bool explorer_offer(Explorer *explorer, Action action);

// Moves the cursor of the view on screen.
void explorer_select(Explorer *explorer, Selection selection);

// To be called when a new analysis has taken the place of `replaced`, in which the selection and the matches were made.
void explorer_leave_analysis(Explorer *explorer, const Analysis *replaced);

// A function's name as it is shown.
const char *explorer_name(const Explorer *explorer, FunctionId function);

// A new top-down outline of the analysis on screen.
Outline *explorer_outline(const Explorer *explorer);

// True if the current search matches the function.
static inline bool explorer_matches(const Explorer *explorer, FunctionId function) {
    return explorer->matches.matched && explorer->matches.matched[function];
}
