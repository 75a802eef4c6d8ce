// The explorer's life: its parts are started, its loop takes keys and finished jobs and draws, and it ends at once.
#include "core/base/clock.h"
#include "core/base/fatal.h"
#include "core/base/process.h"
#include "core/query/hot.h"
#include "core/report/describe.h"
#include "tui/cli/ending.h"
#include "tui/cli/run.h"
#include "tui/explorer/dispatch.h"
#include "tui/explorer/export_keys.h"
#include "tui/explorer/fetching.h"
#include "tui/explorer/filter_keys.h"
#include "tui/explorer/screen.h"
#include "tui/explorer/search_keys.h"
#include "tui/explorer/terminal.h"
#include "tui/views/view_table.h"

#include <malloc.h>
#include <pthread.h>

enum {
    PROGRESS_MILLISECONDS = 100, // Between frames, while a job runs.
    RETRY_MILLISECONDS = 10,     // Between looks at a link that is behind.
    SETTLE_MILLISECONDS = 100,   // The longest that keys typed ahead wait for the job that an earlier key began.
    FLICKER_MILLISECONDS = 8,    // The longest that a frame waits for it.
    QUIT_MILLISECONDS = 20       // The longest that quitting waits for the workers.
};

#define MAPPED_BYTES 12000000

typedef struct {
    Explorer *explorer;
    Keyboard keyboard;
    bool needs_frame; // A key has come, or the progress of a job is on screen.
    bool has_news;    // A job has changed what is to be shown. Its frame waits while the controller is refreshing.
} Loop;

static void open_on_functions(Explorer *explorer) {
    explorer_show(explorer, VIEW_FUNCTIONS, NO_SELECTION);
    explorer_warn(explorer, "%s, so this is the function list; %s has the fix.",
                  describe_broken_stacks(explorer_analysis(explorer)), KEY(VIEW_SYMBOLS));
    if (hot_idle_node(explorer_analysis(explorer)) != NO_ID)
        strbuf_printf(&explorer->message,
                      " It includes the time that CPUs were idle; %s on the idle task in the tree drops it.",
                      KEY(DROP));
}

// Where broken stacks hide the answer, the tree has little to show.
static void choose_opening_view(Explorer *explorer) {
    const FindingList *findings = &explorer_findings(explorer)->list;
    bool has_enough = controller_steering(explorer->controller) != STEERING_OPENING;
    bool is_blind = findings->count && findings->items[0].kind == FINDING_BLIND &&
                    !analysis_traits(findings->items[0].analysis)->has_waits;
    if (has_enough && is_blind && problems_mostly_broken(explorer_analysis(explorer)))
        open_on_functions(explorer);
    else
        explorer_show(explorer, explorer->options.bottom_up ? VIEW_CALLERS : VIEW_TREE, NO_SELECTION);
}

static void explore_adopt(Explorer *explorer, const ControllerNews *news, bool was_opening) {
    const Analysis *analysis = explorer_analysis(explorer);
    if (news->replaced)
        explorer_leave_analysis(explorer, news->replaced);
    else
        explorer->absolute_units = analysis_is_diff(analysis) || analysis_traits(analysis)->shows_amounts;
    analysis_release(news->replaced);
    if (was_opening)
        choose_opening_view(explorer);
    search_keys_refresh(explorer);
    if (news->reason == REASON_RESCAN)
        fetching_report_rescan(explorer);
}

static void explore_announce(Explorer *explorer, const ControllerNews *news) {
    if (news->failed)
        explorer_fail(explorer, &news->error);
    else if (news->absent_event)
        explorer_warn(explorer, "No event is called %s so far; %s.", news->absent_event, news->error.remedy);
    else if (news->ended && news->status)
        explorer_warn(explorer, "The program ended with status %d. Its profile stays open.",
                      process_exit_status(news->status));
    else if (news->ended && explorer_analysis(explorer))
        explorer_say(explorer, "The program has ended. Its profile stays open.");
}

static void explore_collect(Loop *loop) {
    Explorer *explorer = loop->explorer;
    bool was_opening = controller_steering(explorer->controller) == STEERING_OPENING;
    search_keys_collect(explorer);
    ControllerNews news = controller_collect(explorer->controller, search_keys_is_open(explorer));
    explore_announce(explorer, &news);
    if (news.reason != REASON_NONE)
        explore_adopt(explorer, &news, was_opening);
    if (news.reason != REASON_NONE || news.failed)
        loop->has_news = true;
    if (!explorer_analysis(explorer))
        return;
    fetching_collect(explorer);
    export_keys_collect(explorer);
    ViewSlot *slot = explorer_view(explorer, explorer_current(explorer));
    if (slot->view->collect)
        slot->view->collect(slot->state, explorer);
    controller_settle(explorer->controller, explorer_current(explorer));
}

static void explore_settle(Loop *loop, int64_t deadline) {
    explore_collect(loop);
    while (controller_is_unsettled(loop->explorer->controller, explorer_current(loop->explorer))) {
        int64_t left = deadline - clock_milliseconds();
        if (left <= 0)
            return;
        terminal_wait((int)left, false);
        explore_collect(loop);
    }
}

static bool has_keys_typed_ahead(const Explorer *explorer) {
    return explorer_analysis(explorer) && explorer->typed_ahead.count > 0;
}

static void explore_replay_keys(Loop *loop) {
    Explorer *explorer = loop->explorer;
    for (size_t i = 0; i < explorer->typed_ahead.count && !explorer->done; i++) {
        explore_settle(loop, clock_milliseconds() + (search_keys_is_open(explorer) ? 0 : SETTLE_MILLISECONDS));
        dispatch_key(explorer, &explorer->typed_ahead.items[i]);
    }
    explorer->typed_ahead.count = 0;
}

// Takes every key that has arrived, so that a held key costs one frame however far the link is behind.
static void explore_take_keys(Loop *loop) {
    Explorer *explorer = loop->explorer;
    int64_t start = clock_milliseconds();
    bool any = has_keys_typed_ahead(explorer);
    if (any)
        explore_replay_keys(loop);
    for (Key key; !explorer->done && keyboard_next(&loop->keyboard, &key); any = true) {
        if (any && !search_keys_is_open(explorer))
            explore_settle(loop, start + SETTLE_MILLISECONDS);
        dispatch_key(explorer, &key);
    }
    if (any)
        loop->needs_frame = true;
}

// Only a key, a job or the terminal can change the screen, so without them nothing is sent. Returns how many
// milliseconds may pass before the next call, or -1 for any number.
static int explore_draw_if_needed(Loop *loop) {
    Controller *controller = loop->explorer->controller;
    bool shows_news = loop->has_news && !controller_is_refreshing(controller);
    if (!loop->needs_frame && !shows_news && !terminal_is_stale())
        return -1;
    if (!terminal_is_ready())
        return RETRY_MILLISECONDS;
    screen_draw(loop->explorer);
    loop->has_news = controller_is_refreshing(controller);
    loop->needs_frame = controller_shown_worker(controller, explorer_current(loop->explorer)) != WORKER_COUNT;
    return loop->needs_frame ? PROGRESS_MILLISECONDS : -1;
}

static void explore_loop(Explorer *explorer) {
    Loop loop = {explorer, .keyboard = {.fd = terminal_key_fd()}, .needs_frame = true};
    ending_set_wake_fd(terminal_wake_fd());
    while (!explorer->done && !loop.keyboard.lost && !ending_signal()) {
        int timeout = has_keys_typed_ahead(explorer) ? 0 : keyboard_timeout(&loop.keyboard);
        if (timeout < 0)
            timeout = explore_draw_if_needed(&loop);
        terminal_wait(timeout, true);
        explore_take_keys(&loop);
        int grace = controller_is_refreshing(explorer->controller) ? 0 : FLICKER_MILLISECONDS;
        if (!explorer->done)
            explore_settle(&loop, clock_milliseconds() + grace);
    }
}

static void *explore_dispose(void *data) {
    Explorer *explorer = data;
    controller_free(explorer->controller);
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
    struct timespec deadline = clock_timespec(clock_read(CLOCK_REALTIME) + QUIT_MILLISECONDS * MILLISECOND);
    if (pthread_timedjoin_np(thread, NULL, &deadline) != 0) {
        pthread_detach(thread);
        fatal_clean_up();
    }
}

int run_explore_source(const Options *options, ProfileSource *source, const char *notes) {
    if (!terminal_open(!options->no_mouse)) {
        profile_source_stop(source);
        profile_source_free(source);
        run_say("this terminal cannot show the explorer; set TERM, or pipe the output to get a report");
        return EXIT_FAILED;
    }
    Explorer *explorer = memory_alloc(1, sizeof *explorer);
    Query query = options->query;
    query.libraries = options_libraries(options, LIBRARIES_FOLD);
    ControllerOptions wanted = {source, &query, options->event, options->load.diff, options->window};
    ExplorerOptions opening = {.load = &options->load,
                               .ascii = options->ascii,
                               .bottom_up = options->bottom_up,
                               .symbol_servers = &options->symbol_servers,
                               .debuginfod = options->debuginfod,
                               .notes = notes};
    explorer_init(explorer, &opening, controller_new(&wanted), view_table);
    fetching_start(explorer);
    search_keys_start(explorer);
    filter_keys_start(explorer);
    export_keys_start(explorer);
    if (options->greeting.len)
        explorer_say(explorer, "%.*s", STR_ARG(options->greeting));
    explore_loop(explorer);
    terminal_close();
    controller_stop(explorer->controller);
    int status = explorer->failed ? run_fail(&explorer->failure) : EXIT_DONE;
    explore_end(explorer);
    return status;
}

int run_explore(const Options *options) {
    // Each key makes an analysis and frees the last. Left to itself, the heap keeps the largest tables' room for good.
    mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES);
    return run_explore_source(options, profile_source_new(&options->load), NULL);
}
