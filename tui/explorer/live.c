#include "tui/explorer/live.h"

#include "core/base/process.h"
#include "core/report/units.h"
#include "loaders/live_feed.h"
#include "tui/explorer/analysis_job.h"
#include "tui/explorer/loading.h"
#include "tui/explorer/terminal.h"

typedef struct Live {
    uint64_t now;    // The end of the window, in the samples' time.
    uint64_t window; // Its length, or 0 for everything since the start.
    uint32_t divisor;
    bool paused, failed;
} Live;

void live_start(Explorer *explorer) {
    explorer->live = memory_alloc(1, sizeof(Live));
    *explorer->live = (Live){.window = explorer->options.window, .divisor = 1};
    Error error = {0};
    if (explorer->options.feed && !live_feed_start(explorer->options.feed, terminal_wake_fd(), &error))
        explorer_fail(explorer, &error);
}

static bool live_is_growing(const Explorer *explorer) {
    return explorer->profile && explorer->profile->recording->partial && !explorer->live->failed;
}

bool live_is_settled(const Explorer *explorer) {
    return !explorer->refreshing && !explorer->held && !explorer_is_busy(explorer, WORKER_QUERY);
}

bool live_is_ready(const Explorer *explorer) {
    return !explorer->live->paused && live_is_settled(explorer);
}

// Whoever only watched gets the whole run, as from a recording. For anyone else the picture stays as it is.
static void live_announce_end(Explorer *explorer, int status) {
    if (!explorer->steered)
        explorer->live->window = 0;
    if (status)
        explorer_warn(explorer, "The program ended with status %d. Its profile stays open.",
                      process_exit_status(status));
    else if (explorer->analysis)
        explorer_say(explorer, "The program has ended. Its profile stays open.");
}

void live_collect(Explorer *explorer) {
    Live *live = explorer->live;
    LiveUpdate update;
    if (!explorer->options.feed || !live_is_settled(explorer) || !live_feed_take(explorer->options.feed, &update))
        return;
    if (update.failed) {
        live->failed = explorer->stale = true;
        explorer_fail(explorer, &update.error);
        return;
    }
    if (!update.profile->recording->partial && (!explorer->profile || live_is_growing(explorer)))
        live_announce_end(explorer, update.status);
    live->now = live->paused ? live->now : update.now;
    live->divisor = update.divisor;
    loading_show(explorer, update.profile, update.rescanned ? PROFILE_REPAIRED : PROFILE_GROWN);
    profile_release(update.profile);
}

void live_narrow(const Explorer *explorer, Filter *filter) {
    const Live *live = explorer->live;
    if (!explorer->options.feed)
        return;
    filter->range_is_whole = true;
    if (!filter_has_range(filter) && live->window)
        filter->from = live->now - MIN(live->now, live->window);
    filter->to = MAX(MIN(filter->to, live->now), filter->from + 1);
}

// Of a file, the share that has been read is known.
static void live_describe_reading(const Explorer *explorer, StrBuf *out) {
    const Progress *progress = worker_progress(explorer->workers[WORKER_LOAD]);
    uint64_t done = progress ? atomic_load(&progress->done) : 0, total = progress ? atomic_load(&progress->total) : 0;
    strbuf_add_text(out, "partial");
    if (total)
        strbuf_printf(out, " %d%%", (int)(99 * (double)MIN(done, total) / (double)total));
}

void live_describe(const Explorer *explorer, StrBuf *out) {
    const Live *live = explorer->live;
    bool has_feed = explorer->options.feed != NULL;
    if (!explorer->analysis || (!has_feed && !analysis_recording(explorer->analysis)->partial))
        return;
    if (live->paused)
        strbuf_add_text(out, "PAUSED");
    else if (has_feed)
        strbuf_add_text(out, live_is_growing(explorer) ? "LIVE" : "ENDED");
    else
        live_describe_reading(explorer, out);
    if (has_feed && !filter_has_range(&explorer->query.filter)) {
        if (explorer->analysis->query.filter.from > 0 && live->window)
            strbuf_printf(out, ", last %g s", (double)live->window / 1e9);
        else
            strbuf_add_text(out, ", from the start");
    }
    strbuf_add_text(out, ": ");
}

uint32_t live_divisor(const Explorer *explorer) {
    return explorer->options.feed && live_is_growing(explorer) ? explorer->live->divisor : 1;
}

const Hint *live_hints(const Explorer *explorer) {
    static const Hint paused[] = {{ACTION_PAUSE, "resume"}, {0}};
    static const Hint running[] = {{ACTION_PAUSE, "pause"}, {0}};
    return !live_is_growing(explorer) ? running + 1 : explorer->live->paused ? paused : running;
}

static void live_toggle_pause(Explorer *explorer) {
    Live *live = explorer->live;
    if (!live_is_growing(explorer) && !live->paused) {
        explorer_say(explorer, "This profile is complete, so there is nothing to pause.");
        return;
    }
    live->paused = !live->paused;
    if (explorer->options.feed)
        live_feed_want(explorer->options.feed, !live->paused);
    if (live->paused)
        explorer_say(explorer, "The picture is paused, and the recording goes on.");
}

static void live_toggle_window(Explorer *explorer) {
    Live *live = explorer->live;
    if (!explorer->options.feed) {
        explorer_say(explorer, "Only perfwalk live has a window; %s selects a time in any profile.",
                     KEY(VIEW_TIMELINE));
        return;
    }
    uint64_t usual = explorer->options.window ? explorer->options.window : LIVE_USUAL_WINDOW;
    live->window = live->window ? 0 : usual;
    if (live->window)
        explorer_say(explorer, "Showing the last %g s.", (double)live->window / 1e9);
    else
        explorer_say(explorer, "Showing everything since the start.");
    analysis_job_start(explorer);
}

bool live_act(Explorer *explorer, Action action) {
    if (action == ACTION_PAUSE)
        live_toggle_pause(explorer);
    else if (action == ACTION_WINDOW)
        live_toggle_window(explorer);
    return action == ACTION_PAUSE || action == ACTION_WINDOW;
}

bool live_follow(Explorer *explorer, Action action) {
    if (action != ACTION_BACK || !live_is_growing(explorer))
        return false;
    explorer->touched = false;
    explorer_say(explorer, "Following the costliest rows again.");
    analysis_job_start(explorer);
    return true;
}

void live_free(Explorer *explorer) {
    if (explorer->options.feed)
        live_feed_free(explorer->options.feed);
    free(explorer->live);
}
