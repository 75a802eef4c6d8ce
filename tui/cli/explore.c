// The explorer's life: its parts are started, its loop takes keys and finished jobs and draws, and it ends at once.
#include "core/base/clock.h"
#include "core/base/fatal.h"
#include "core/query/change.h"
#include "core/query/idle.h"
#include "core/report/describe.h"
#include "loaders/live_feed.h"
#include "tui/cli/ending.h"
#include "tui/cli/run.h"
#include "tui/explorer/analysis_job.h"
#include "tui/explorer/dispatch.h"
#include "tui/explorer/export_keys.h"
#include "tui/explorer/fetching.h"
#include "tui/explorer/filter_keys.h"
#include "tui/explorer/live.h"
#include "tui/explorer/loading.h"
#include "tui/explorer/screen.h"
#include "tui/explorer/search_keys.h"
#include "tui/explorer/terminal.h"
#include "tui/views/view_table.h"

#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

enum {
    PROGRESS_MILLISECONDS = 100, // Between frames, while a job runs.
    RETRY_MILLISECONDS = 10,     // Between looks at a link that is behind.
    SETTLE_MILLISECONDS = 100,   // The longest that keys typed ahead wait for the job that an earlier key began.
    FLICKER_MILLISECONDS = 8,    // The longest that a frame waits for it.
    ENOUGH_SAMPLES = 200,        // To choose the opening view by, while more are coming.
    FAREWELL_MILLISECONDS = 20   // The longest that quitting waits for the workers.
};

#define MAPPED_BYTES 12000000
#define ENOUGH_NANOSECONDS 3000000000u // Likewise, where few samples come.

static void explore_greet_broken(Explorer *explorer) {
    explorer_show(explorer, VIEW_FUNCTIONS, NO_SELECTION);
    explorer_warn(explorer, "%s, so this is the function list; %s has the fix.",
                  describe_broken_stacks(explorer_analysis(explorer)), KEY(VIEW_SYMBOLS));
    if (idle_node(explorer_analysis(explorer)) != NO_ID)
        strbuf_printf(&explorer->message,
                      " It includes the time that CPUs were idle; %s on the idle task in the tree drops it.",
                      KEY(DROP));
}

// The hot path of a diff follows what grew, which would lead away from a larger gain.
static void explore_greet_diff(Explorer *explorer) {
    NodeId node = change_largest(explorer_analysis(explorer));
    Costs cost = analysis_cost(explorer_analysis(explorer), node == NO_ID ? 0 : node);
    if (node == NO_ID) {
        explorer_say(explorer, "No function changed by more than sampling noise.");
    } else if (cost.main.self < cost.other.self) {
        explorer_select(explorer, (Selection){explorer_analysis(explorer)->shape->function[node], node, 0});
        explorer_say(explorer, "This is the largest change, and it is a gain. %s lists them all.", KEY(VIEW_FUNCTIONS));
    }
}

static void explore_greet(Explorer *explorer) {
    const Recording *recording = analysis_recording(explorer_analysis(explorer));
    explorer->greeted = !recording->partial || recording_elapsed(recording) >= ENOUGH_NANOSECONDS ||
                        recording->events.items[recording_busiest_event(recording)].samples >= ENOUGH_SAMPLES;
    if (explorer->greeted && problems_mostly_broken(explorer_analysis(explorer))) {
        explore_greet_broken(explorer);
    } else {
        explorer_show(explorer, explorer->options.bottom_up ? VIEW_CALLERS : VIEW_TREE, NO_SELECTION);
        if (analysis_is_diff(explorer_analysis(explorer)))
            explore_greet_diff(explorer);
    }
}

// The jobs whose result the next key may be meant for.
static bool explore_is_unsettled(const Explorer *explorer) {
    WorkerId busy = explorer_busy_worker(explorer);
    return explorer_analysis(explorer) &&
           (busy == WORKER_QUERY || busy == WORKER_SEARCH || (busy >= WORKER_VIEWS && busy < WORKER_COUNT));
}

static void explore_collect(Explorer *explorer) {
    loading_collect(explorer);
    live_collect(explorer);
    bool was_settled = live_is_settled(explorer);
    search_keys_collect(explorer);
    explorer->held = search_keys_is_open(explorer) || explorer_is_busy(explorer, WORKER_SEARCH);
    if (!explorer->held && analysis_job_collect(explorer)) {
        // Until the user moves, the tree starts afresh with each analysis, as when inline frames arrive.
        bool greets_again = !explorer->greeted || analysis_is_diff(explorer_analysis(explorer));
        if (explorer->generation == 1 || (greets_again && !explorer->touched && !explorer->pages.count))
            explore_greet(explorer);
        search_keys_refresh(explorer);
        loading_report(explorer);
    }
    if (!explorer_analysis(explorer))
        return;
    fetching_collect(explorer);
    export_keys_collect(explorer);
    ViewSlot *slot = explorer_view(explorer, explorer_current(explorer));
    if (slot->view->collect)
        slot->view->collect(slot->state, explorer);
    explorer->refreshing &= explore_is_unsettled(explorer);
    // An update that was kept waiting has spent its wake-up, and no other comes until it is taken.
    if (!was_settled && live_is_settled(explorer))
        (void)!write(terminal_wake_fd(), "", 1);
}

static void explore_settle(Explorer *explorer, int64_t deadline) {
    explore_collect(explorer);
    for (int64_t left; explore_is_unsettled(explorer) && (left = deadline - clock_milliseconds()) > 0;) {
        terminal_wait((int)left, false);
        explore_collect(explorer);
    }
}

// Takes every key that has arrived, so that a held key costs one frame however far the link is behind.
static bool explore_take_keys(Explorer *explorer, Keyboard *keyboard) {
    int64_t start = clock_milliseconds();
    bool any = false;
    for (size_t i = 0; explorer_analysis(explorer) && i < explorer->typed_ahead.count && !explorer->done;
         i++, any = true) {
        explore_settle(explorer, clock_milliseconds() + (search_keys_is_open(explorer) ? 0 : SETTLE_MILLISECONDS));
        dispatch_key(explorer, &explorer->typed_ahead.items[i]);
    }
    if (any)
        explorer->typed_ahead.count = 0;
    for (Key key; !explorer->done && keyboard_next(keyboard, &key); any = true) {
        if (any && !search_keys_is_open(explorer))
            explore_settle(explorer, start + SETTLE_MILLISECONDS);
        dispatch_key(explorer, &key);
    }
    return any;
}

// Only a key, a job or the terminal can change the screen, so without them nothing is sent.
static void explore_loop(Explorer *explorer) {
    Keyboard keyboard = {.fd = terminal_key_fd()};
    bool changed = true;
    ending_set_wake_fd(terminal_wake_fd());
    while (!explorer->done && !keyboard.lost && !ending_signal()) {
        int timeout = explorer_analysis(explorer) && explorer->typed_ahead.count ? 0 : keyboard_patience(&keyboard);
        if (timeout < 0 && (changed || terminal_is_stale() || (explorer->stale && !explorer->refreshing))) {
            timeout = RETRY_MILLISECONDS;
            if (terminal_is_ready()) {
                screen_draw(explorer);
                explorer->stale = explorer->refreshing;
                changed = explorer_shown_worker(explorer) != WORKER_COUNT;
                timeout = changed ? PROGRESS_MILLISECONDS : -1;
            }
        }
        terminal_wait(timeout, true);
        changed |= explore_take_keys(explorer, &keyboard);
        if (!explorer->done)
            explore_settle(explorer, clock_milliseconds() + (explorer->refreshing ? 0 : FLICKER_MILLISECONDS));
    }
}

static void *explore_dispose(void *data) {
    Explorer *explorer = data;
    explorer_stop_workers(explorer);
    loading_free(explorer);
    live_free(explorer);
    fetching_free(explorer);
    search_keys_free(explorer);
    filter_keys_free(explorer);
    export_keys_free(explorer);
    explorer_release(explorer);
    free(explorer);
    return NULL;
}

// A worker may be deep in a library that cannot be interrupted, so they are waited for on a thread that the process
// need not outlive.
static void explore_end(Explorer *explorer) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, explore_dispose, explorer) != 0)
        return;
    struct timespec deadline = clock_timespec(clock_read(CLOCK_REALTIME) + FAREWELL_MILLISECONDS * MILLISECOND);
    if (pthread_timedjoin_np(thread, NULL, &deadline) != 0) {
        pthread_detach(thread);
        fatal_clean_up();
    }
}

int run_explore_live(const Options *options, LiveFeed *feed, const char *notes) {
    if (!terminal_open(!options->no_mouse)) {
        if (feed) {
            live_feed_stop(feed);
            live_feed_free(feed);
        }
        run_say("this terminal cannot show the explorer; set TERM, or pipe the output to get a report");
        return EXIT_FAILED;
    }
    Explorer *explorer = memory_alloc(1, sizeof *explorer);
    Query query = options->query;
    query.libraries = options_libraries(options, LIBRARIES_FOLD);
    ExplorerOptions opening = {.load = &options->load,
                               .query = &query,
                               .event = options->event,
                               .ascii = options->ascii,
                               .bottom_up = options->bottom_up,
                               .symbol_servers = &options->symbol_servers,
                               .debuginfod = options->debuginfod,
                               .feed = feed,
                               .window = options->window,
                               .notes = notes};
    explorer_init(explorer, &opening, view_table);
    fetching_start(explorer);
    search_keys_start(explorer);
    filter_keys_start(explorer);
    export_keys_start(explorer);
    live_start(explorer);
    loading_start(explorer);
    explore_loop(explorer);
    terminal_close();
    if (feed)
        live_feed_stop(feed);
    int status = explorer->failed ? run_fail(&explorer->failure) : EXIT_DONE;
    explore_end(explorer);
    return status;
}

int run_explore(const Options *options) {
    // Each key makes an analysis and frees the last. Left to itself, the heap keeps the largest tables' room for good.
    mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES);
    return run_explore_live(options, NULL, NULL);
}
