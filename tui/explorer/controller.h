// Owns the source of profiles, the query that the user wants, the analysis on screen, and the workers. It keeps the
// analysis in step with the other two in the background, and the old one stays on screen until the new is ready. Only
// the UI thread calls it. A job takes copies or references of what it needs.
#pragma once

#include "loaders/profile_source.h"
#include "tui/explorer/analysis_job.h"
#include "tui/explorer/view.h"

typedef struct Controller Controller;

// Who decides what is on screen. Each step leaves less to the program.
typedef enum {
    STEERING_OPENING,   // There are too few samples yet, so each analysis chooses the event and the view afresh.
    STEERING_PROGRAM,   // The view is chosen. The event is chosen once more, when the profile is complete.
    STEERING_FOLLOWING, // The user has pressed a key, so the event is theirs. The cursor follows the costliest row.
    STEERING_USER       // The cursor is theirs too, and rows keep their order while samples arrive.
} Steering;

// Why the analysis changed. Where one job replaces another, the later reason in this list counts.
typedef enum {
    REASON_NONE,
    REASON_SAMPLES, // A partial profile has grown, and that is all.
    REASON_PROFILE, // It is the first, or is now complete, or has gained inline frames.
    REASON_QUERY,
    REASON_RESCAN
} Reason;

// A job supersedes only the earlier ones of its own worker.
typedef enum {
    WORKER_SEARCH,
    WORKER_QUERY,
    WORKER_EXPORT,
    WORKER_SOURCE, // Stands for the source, which can be busy and has a progress, but takes no jobs.
    WORKER_FETCH,
    WORKER_VIEWS, // The first of one for each view.
    WORKER_COUNT = WORKER_VIEWS + VIEW_COUNT
} WorkerId;

#define LIVE_USUAL_WINDOW UINT64_C(10000000000)

typedef struct {
    ProfileSource *source; // The controller starts it and frees it.
    const Query *query;
    const char *event; // The name of the event to open on, or NULL. It must outlast the last controller_collect.
    bool is_diff;
    uint64_t window; // For a live source: in nanoseconds, or 0 for everything since the start.
} ControllerOptions;

// What one controller_collect found.
typedef struct {
    Reason reason;            // REASON_NONE unless a new analysis has come on screen.
    Analysis *replaced;       // By that one. To be released; NULL for the first.
    bool failed;              // `error` says how. A query that fails is replaced by the one on screen.
    const char *absent_event; // It was asked for, and may be yet to come; `error` has the remedy. Or NULL.
    Error error;
    bool ended; // A live recording has, and `status` is a launched command's wait status.
    int status;
} ControllerNews;

// Of a profile that may grow while it is on screen.
typedef struct {
    bool is_live, is_growing, is_paused;
    uint64_t window;  // As in the options.
    uint32_t divisor; // Above 1 while only one in so many samples is taken, to keep up.
} Growth;

// The terminal must be open.
Controller *controller_new(const ControllerOptions *options);

// Takes a newer profile and a finished analysis. While a search `is_typed` or runs, the analysis on screen must stay.
ControllerNews controller_collect(Controller *controller, bool is_typed);

// To be called after each controller_collect, once `view`, which is on screen, has begun its jobs.
void controller_settle(Controller *controller, ViewId view);

// What is on screen. The analysis is NULL until the first one is ready, and the generation counts them.
Analysis *controller_analysis(const Controller *controller);
const AnalysisFacts *controller_facts(const Controller *controller);
uint64_t controller_generation(const Controller *controller);
Reason controller_reason(const Controller *controller);
bool controller_has_profile(const Controller *controller);

// What the user wants. Setting takes over the query.
const Query *controller_query(const Controller *controller);
void controller_set_query(Controller *controller, Query query);

// Likewise, and compares the query's time range with the time before it for as long as there is a range.
void controller_compare_with_past(Controller *controller, Query query);
bool controller_is_comparing(const Controller *controller);

// Any key leaves the event to the user. One that may move the cursor hands that over too, until it is taken back.
Steering controller_steering(const Controller *controller);
void controller_note_key(Controller *controller);
void controller_hand_over_cursor(Controller *controller);
void controller_take_back_cursor(Controller *controller);

Growth controller_growth(const Controller *controller);
void controller_toggle_pause(Controller *controller);
void controller_toggle_window(Controller *controller);

// As profile_source_rescan.
void controller_rescan(Controller *controller, const char *debug_path);

// A worker is made when it is first asked for. Only one that has been given a job has a progress.
Worker *controller_worker(Controller *controller, WorkerId id);
bool controller_is_busy(const Controller *controller, WorkerId id);
const Progress *controller_progress(const Controller *controller, WorkerId id);

// True while jobs run whose result the next key may be meant for.
bool controller_is_unsettled(const Controller *controller, ViewId view);

// True while the jobs in hand only bring in newer samples. One frame is drawn for them all, when they have ended.
bool controller_is_refreshing(const Controller *controller);

// The worker whose progress is worth showing, or WORKER_COUNT. Work that never ends while a recording goes on is not.
WorkerId controller_shown_worker(const Controller *controller, ViewId view);

// Ends the reading and the recording.
void controller_stop(Controller *controller);

// After controller_stop. Cancels every job and waits for the workers, which must come before anything that a job uses
// is released.
void controller_free(Controller *controller);
