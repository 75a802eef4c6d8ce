// What all parts of the explorer share: the analysis on screen, the query that the user wants, the views and the
// workers. Only the UI thread touches it. A job takes copies or references of what it needs.
#pragma once

#include "core/base/worker.h"
#include "core/query/costly.h"
#include "core/query/outline.h"
#include "core/query/problems.h"
#include "core/query/search.h"
#include "core/query/waits.h"
#include "loaders/loader.h"
#include "tui/explorer/dialog.h"
#include "tui/explorer/view.h"

// A job supersedes only the earlier ones of its own worker.
typedef enum {
    WORKER_SEARCH,
    WORKER_QUERY,
    WORKER_EXPORT,
    WORKER_LOAD,
    WORKER_FETCH,
    WORKER_VIEWS, // The first of one for each view.
    WORKER_COUNT = WORKER_VIEWS + VIEW_COUNT
} WorkerId;

typedef struct {
    const View *view;
    void *state;
    uint64_t generation; // Of the analysis that it last saw.
} ViewSlot;

#define LIVE_USUAL_WINDOW UINT64_C(10000000000)

// What the explorer opens, and how. It borrows what these point to, so they are not for jobs, which may outlive them.
typedef struct {
    const LoadOptions *load;
    const Query *query;
    const char *event; // The name of the event to open on, or NULL.
    bool ascii;
    bool bottom_up;                 // Open on the callers.
    bool debuginfod;                // Fetch missing debug files at once.
    const PathList *symbol_servers; // Likewise PDBs, from these.

    // For `perfwalk live`, which has no files but a name in their place.
    struct LiveFeed *feed; // The explorer starts it and frees it. NULL for files.
    uint64_t window;       // In nanoseconds, or 0 for everything since the start.
    const char *notes;     // What the recorder had to say, one to a line.
} ExplorerOptions;

// What is worked out with an analysis, so that the UI thread need not.
typedef struct {
    Problems problems;
    LineTexts line_texts;
    Outline *outline;                // From outline_prepare.
    Waits waits;                     // Empty unless the event is wall-time.
    bool has_modules, has_libraries; // Its rows are of more than one module, and some are of a library.
    bool has_code, has_types;        // The profile can be annotated, and data types can be found in it.
} AnalysisFacts;

void analysis_facts_free(AnalysisFacts *facts);

struct Explorer {
    ExplorerOptions options;
    Theme theme;
    Area screen;
    SearchPaths paths; // The options' paths, and those that the user has added since.

    Profile *profile;    // The newest. NULL until the files are read.
    Query query;         // What the user wants. The analysis follows it in the background.
    Query shown_query;   // What that was when the analysis on screen was asked for.
    Analysis *analysis;  // What is on screen. NULL until the first one is ready.
    AnalysisFacts facts; // Of the analysis.
    uint64_t generation; // Counts the analyses.
    Matches matches;     // Of the current search, in the analysis.

    bool can_fetch; // A known server may have what is missing.

    bool held;      // A newer analysis must wait, because a search is relying on this one.
    bool comparing; // The query's time range is compared with the time before it.

    // For a profile that grows.
    bool refreshing;  // The jobs in hand only bring in newer samples, so no frame is drawn until they have ended.
    bool is_update;   // The analysis differs from the one before it only by newer samples.
    bool keeps_order; // During a view's `update`: the user is reading its rows, so they are not to change places.
    bool stale;       // The screen needs a frame, although no key asked for one.
    bool greeted;     // The opening view has been chosen, on enough samples.
    bool steered;     // The user has pressed a key, so the choice of event is theirs.

    bool whole_names, absolute_units;
    double threshold; // Rows under this percentage of the whole are summed in one. 0 for none.
    bool touched;     // The user has pressed a key, so the cursor is theirs.

    ViewSlot views[VIEW_COUNT];
    ViewId tab;
    ViewId origin;     // The tab from which a jump led here, or `tab` itself.
    VEC(ViewId) pages; // Open over the tab, the uppermost last.
    Selection carried; // What the last view with a selection handed on.
    size_t keys_here;  // Pressed since the tab was switched to, counting the one in hand.
    Worker *workers[WORKER_COUNT];

    VEC(Key) typed_ahead; // While there was no analysis for them to act on.
    Prompt prompt;
    Menu menu;
    StrBuf message; // Shown until the next key.
    bool message_warns;

    // Private to the files that define them.
    struct Loading *loading;
    struct Live *live;
    struct Fetching *fetching;
    struct SearchState *search;
    struct FilterState *filters;
    struct ExportState *exporting;

    bool done, failed;
    Error failure;
};

// `views` has a row for each ViewId. The terminal must be open.
void explorer_init(Explorer *explorer, const ExplorerOptions *options, const View *const *views);

// Cancels every job and waits for the workers, which must come before anything that a job uses is released.
void explorer_stop_workers(Explorer *explorer);
void explorer_release(Explorer *explorer);

// What is on screen. The analysis is NULL until the first one is ready.
Analysis *explorer_analysis(const Explorer *explorer);
const AnalysisFacts *explorer_facts(const Explorer *explorer);

// What the user wants. The analysis follows it in the background.
const Query *explorer_query(const Explorer *explorer);

// Until the user takes the cursor, a view puts it on the costliest row of each new analysis.
bool explorer_user_has_cursor(const Explorer *explorer);

// During a view's `update`: the user is reading its rows, so they are not to change places.
bool explorer_keeps_order(const Explorer *explorer);

// A message for the footer, as a sentence.
PRINTF_LIKE(2, 3) void explorer_say(Explorer *explorer, const char *format, ...);
PRINTF_LIKE(2, 3) void explorer_warn(Explorer *explorer, const char *format, ...);

// Shows the error. Before there is an analysis, it ends the explorer.
void explorer_fail(Explorer *explorer, const Error *error);

// A worker is made when it is first asked for. The header shows while any is busy.
Worker *explorer_worker(Explorer *explorer, WorkerId id);
Worker *explorer_view_worker(Explorer *explorer, ViewId id);
bool explorer_is_busy(const Explorer *explorer, WorkerId id);

// The busy worker whose result the screen waits for most, or WORKER_COUNT if it waits for none.
WorkerId explorer_busy_worker(const Explorer *explorer);

// The same, without the work that never ends while a recording goes on, whose progress is not shown.
WorkerId explorer_shown_worker(const Explorer *explorer);

// Whether an action can come to anything in this analysis. Tabs and hints are shown only for those that can.
bool explorer_has_use_for(const Explorer *explorer, Action action);
bool explorer_shows_tab(const Explorer *explorer, ViewId id);

// The view on screen.
ViewId explorer_current(const Explorer *explorer);

// A view with its state, brought up to date with the analysis.
ViewSlot *explorer_view(Explorer *explorer, ViewId id);

// Of the view on screen; if that has none of its own, what was carried to it.
Selection explorer_selection(Explorer *explorer);

// Brings a view on screen. A tab closes all pages; a page opens over what is there.
void explorer_show(Explorer *explorer, ViewId id, Selection selection);

// The same for a tab, from which ACTION_BACK then returns to this one.
void explorer_jump(Explorer *explorer, ViewId id, Selection selection);

// Offers an action to the view on screen.
bool explorer_offer(Explorer *explorer, Action action);

// Moves the cursor of the view on screen.
void explorer_select(Explorer *explorer, Selection selection);

// Puts an analysis on screen, and takes over it and its facts.
void explorer_adopt(Explorer *explorer, Analysis *analysis, AnalysisFacts facts);

// A new top-down outline of the analysis on screen.
Outline *explorer_outline(const Explorer *explorer);

// True if the current search matches the function.
static inline bool explorer_matches(const Explorer *explorer, FunctionId function) {
    return explorer->matches.matched && explorer->matches.matched[function];
}
