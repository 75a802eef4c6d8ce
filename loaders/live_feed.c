#include "loaders/live_feed.h"

#include "core/base/clock.h"
#include "core/base/fatal.h"
#include "core/base/thread.h"
#include "loaders/formats/perf/layout.h"
#include "loaders/recorder/perf_header.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

enum {
    WAIT_MILLISECONDS = 50, // Quitting waits this long at most.
    PIPE_BYTES = 1 << 16,
    MAPPED_BYTES = 256 << 10,
    CALM_BYTES = 1 << 20,   // Of records that wait to be read.
    BEHIND_BYTES = 8 << 20, // From here on the rate is lowered,
    FULL_BYTES = 32 << 20,  // and from here the kernel is left to drop samples, which it counts.
    CALM_SECONDS = 10,      // Before the rate is raised again.
    LARGEST_DIVISOR = 256,
    SNAPSHOT_SHARE = 4 // Snapshots take at most one part in this many of the time.
};

struct LiveFeed {
    // The taking thread's.
    Recorder *recorder;
    const Process *command;
    size_t gaps_sent; // In bytes.
    uint64_t rate_changed, last_busy;

    // The reading thread's.
    LiveLoader *loader;
    uint64_t due, now;
    size_t snapshots;
    bool has_news; // Since the last snapshot.

    pthread_t taker, reader;
    bool has_taker, has_reader;
    int wake_fd;
    Progress progress; // Cancelled to stop both threads.

    pthread_mutex_t lock; // For all that follows.
    pthread_cond_t changed;
    StrBuf queue;
    uint64_t queued_until; // By clock_now, or 0 for a pipe.
    uint32_t divisor;
    int status;
    bool has_ended, wanted, wants_rescan, has_update;
    SearchPaths paths;
    LiveUpdate update;
};

LiveFeed *live_feed_new(const LoadOptions *options, const char *name, Recorder *recorder, const Process *command) {
    // Snapshots of changing sizes come and go for days. Unless they are mapped apart, the heap keeps growing.
    mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES);
    LiveFeed *feed = memory_alloc(1, sizeof *feed);
    *feed = (LiveFeed){recorder, command, .loader = live_loader_new(options, name), .divisor = 1, .wanted = true};
    pthread_mutex_init(&feed->lock, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&feed->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    return feed;
}

static void unlock_and_tell(LiveFeed *feed) {
    pthread_cond_signal(&feed->changed);
    pthread_mutex_unlock(&feed->lock);
}

// Moves the records to the queue, and returns how much is waiting there.
static size_t enqueue(LiveFeed *feed, StrBuf *records, uint64_t until) {
    pthread_mutex_lock(&feed->lock);
    if (records->len) {
        strbuf_add(&feed->queue, strbuf_str(records));
        feed->queued_until = until;
    }
    size_t backlog = feed->queue.len;
    unlock_and_tell(feed);
    strbuf_truncate(records, 0);
    return backlog;
}

static void adjust_rate(LiveFeed *feed, size_t backlog) {
    uint64_t clock = clock_now();
    uint32_t divisor = feed->divisor;
    feed->last_busy = backlog > CALM_BYTES ? clock : feed->last_busy;
    if (backlog > BEHIND_BYTES && clock - feed->rate_changed > SECOND && divisor < LARGEST_DIVISOR)
        divisor *= 2;
    else if (divisor > 1 && clock - MAX(feed->last_busy, feed->rate_changed) > CALM_SECONDS * SECOND)
        divisor /= 2;
    else
        return;
    recorder_thin(feed->recorder, divisor);
    feed->rate_changed = clock;
    pthread_mutex_lock(&feed->lock);
    feed->divisor = divisor;
    pthread_mutex_unlock(&feed->lock);
}

static void add_gaps(LiveFeed *feed, StrBuf *records) {
    Str gaps = recorder_gaps(feed->recorder);
    if (gaps.len == feed->gaps_sent)
        return;
    feed->gaps_sent = gaps.len;
    StrBuf content = {0};
    perf_header_text(&content, gaps);
    perf_header_feature_record(FEATURE_GAPS, strbuf_str(&content), records);
    strbuf_free(&content);
}

// A round's records are put in order when the next one ends, so each drain completes the time up to the one before.
static int take_from_recorder(LiveFeed *feed, StrBuf *records) {
    perf_header_for_pipe(recorder_events(feed->recorder), records);
    size_t backlog = 0;
    for (uint64_t drained = 0; !progress_cancelled(&feed->progress) && !recorder_has_ended(feed->recorder);) {
        uint64_t complete = drained;
        if (backlog < FULL_BYTES) {
            recorder_wait(feed->recorder, WAIT_MILLISECONDS);
            drained = clock_now();
            recorder_drain(feed->recorder, records);
            add_gaps(feed, records);
        } else {
            poll(NULL, 0, WAIT_MILLISECONDS);
        }
        size_t fresh = records->len;
        backlog = enqueue(feed, records, complete);
        adjust_rate(feed, backlog - fresh);
    }
    recorder_stop(feed->recorder, records);
    add_gaps(feed, records);
    enqueue(feed, records, clock_now());
    int status = 0;
    if (feed->command->pid)
        (void)process_has_ended(feed->command, &status);
    return status;
}

static void take_from_pipe(LiveFeed *feed, StrBuf *records) {
    char *bytes = memory_alloc(PIPE_BYTES, 1);
    fatal_spare_interrupt(true); // Ctrl-C ends the writer, and what it wrote stays open.
    for (size_t backlog = 0; !progress_cancelled(&feed->progress); backlog = enqueue(feed, records, 0)) {
        struct pollfd source = {backlog < BEHIND_BYTES ? STDIN_FILENO : -1, POLLIN, 0};
        if (poll(&source, 1, WAIT_MILLISECONDS) <= 0)
            continue;
        ssize_t count = read(STDIN_FILENO, bytes, PIPE_BYTES);
        if (count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN))
            break;
        strbuf_add(records, (Str){bytes, (size_t)MAX(count, 0)});
    }
    fatal_spare_interrupt(false);
    free(bytes);
}

static void *take_records(void *data) {
    LiveFeed *feed = data;
    StrBuf records = {0};
    int status = 0;
    if (feed->recorder)
        status = take_from_recorder(feed, &records);
    else
        take_from_pipe(feed, &records);
    strbuf_free(&records);
    pthread_mutex_lock(&feed->lock);
    feed->has_ended = true;
    feed->status = status;
    unlock_and_tell(feed);
    return NULL;
}

static void publish(LiveFeed *feed, LiveUpdate update) {
    pthread_mutex_lock(&feed->lock);
    profile_release(feed->has_update ? feed->update.profile : NULL);
    update.rescanned |= feed->has_update && feed->update.rescanned;
    update.divisor = feed->divisor;
    update.status = feed->status;
    feed->update = update;
    feed->has_update = true;
    pthread_mutex_unlock(&feed->lock);
    (void)!write(feed->wake_fd, "", 1);
}

// What the reading thread is to do next.
typedef struct {
    StrBuf records;
    uint64_t until;
    bool is_last, snapshot, rescan;
} Turn;

static bool wants_snapshot(const LiveFeed *feed) {
    return feed->has_news && feed->wanted && !feed->has_update;
}

// Returns false when it is time to stop.
static bool await_turn(LiveFeed *feed, Turn *turn) {
    pthread_mutex_lock(&feed->lock);
    while (!progress_cancelled(&feed->progress) && !feed->queue.len && !feed->wants_rescan &&
           feed->has_ended == turn->is_last && !(wants_snapshot(feed) && clock_now() >= feed->due)) {
        struct timespec due = clock_timespec(feed->due);
        if (wants_snapshot(feed))
            pthread_cond_timedwait(&feed->changed, &feed->lock, &due);
        else
            pthread_cond_wait(&feed->changed, &feed->lock);
    }
    StrBuf spare = turn->records;
    feed->has_news |= feed->queue.len || feed->has_ended != turn->is_last;
    feed->due = feed->has_ended ? 0 : feed->due;
    *turn = (Turn){feed->queue, feed->queued_until, feed->has_ended,
                   .snapshot = wants_snapshot(feed) && clock_now() >= feed->due, .rescan = feed->wants_rescan};
    feed->queue = spare;
    SearchPaths paths = feed->paths;
    feed->paths = (SearchPaths){0};
    feed->wants_rescan = false;
    pthread_mutex_unlock(&feed->lock);
    if (turn->rescan)
        live_loader_rescan(feed->loader, &paths);
    search_paths_free(&paths);
    return !progress_cancelled(&feed->progress);
}

// While nothing runs there are no samples, and only the recorder's clock says that time has passed.
static uint64_t time_reached(const Recording *recording, uint64_t clock) {
    uint64_t origin = recording->sources.items[0].time_origin, reached = clock - MIN(clock, origin);
    for (size_t i = 0; i < recording->events.count; i++)
        reached = MAX(reached, recording->events.items[i].last_time + 1);
    return reached;
}

// The first snapshot goes without debug info, which can take seconds to read, and the second follows it soon.
static void take_snapshot(LiveFeed *feed, const Turn *turn) {
    uint64_t start = clock_now();
    bool in_full = feed->snapshots > 0 || turn->is_last;
    LiveUpdate update = {live_loader_snapshot(feed->loader, (Detail){in_full, in_full}, &feed->progress),
                         .rescanned = turn->rescan};
    feed->has_news = update.profile && !in_full;
    if (update.profile) {
        update.now = feed->now = MAX(feed->now, time_reached(update.profile->recording, turn->until));
        uint64_t cost = feed->snapshots++ > 1 ? clock_now() - start : 0;
        feed->due = start + (in_full ? MAX(SECOND, SNAPSHOT_SHARE * cost) : 200 * MILLISECOND);
        publish(feed, update);
    } else if (turn->is_last) {
        update.failed = true;
        error_set(&update.error,
                  feed->recorder ? "a program must run for some milliseconds to be sampled"
                                 : "pipe in perf record -o -",
                  "the recording ended without a sample");
        publish(feed, update);
    }
}

static void *read_records(void *data) {
    LiveFeed *feed = data;
    Turn turn = {0};
    LiveUpdate failure = {.failed = true};
    for (bool ended = false; await_turn(feed, &turn); ended = turn.is_last) {
        if (turn.records.len && !live_loader_add(feed->loader, turn.records.ptr, turn.records.len, &failure.error)) {
            publish(feed, failure);
            break;
        }
        if (turn.records.capacity > BEHIND_BYTES)
            strbuf_free(&turn.records);
        strbuf_truncate(&turn.records, 0);
        if (turn.is_last && !ended)
            live_loader_end(feed->loader);
        if (turn.snapshot || turn.rescan)
            take_snapshot(feed, &turn);
    }
    strbuf_free(&turn.records);
    return NULL;
}

bool live_feed_start(LiveFeed *feed, int wake_fd, Error *error) {
    feed->wake_fd = wake_fd;
    feed->has_taker = thread_start(&feed->taker, take_records, feed);
    feed->has_reader = feed->has_taker && thread_start(&feed->reader, read_records, feed);
    return feed->has_reader || error_set(error, "raise the limit with ulimit -u", "cannot start a thread");
}

void live_feed_want(LiveFeed *feed, bool wanted) {
    pthread_mutex_lock(&feed->lock);
    feed->wanted = wanted;
    unlock_and_tell(feed);
}

bool live_feed_take(LiveFeed *feed, LiveUpdate *update) {
    pthread_mutex_lock(&feed->lock);
    bool taken = feed->has_update && (feed->wanted || feed->update.rescanned);
    if (!taken) {
        pthread_mutex_unlock(&feed->lock);
        return false;
    }
    *update = feed->update;
    feed->has_update = false;
    unlock_and_tell(feed);
    return true;
}

void live_feed_rescan(LiveFeed *feed, const SearchPaths *paths) {
    pthread_mutex_lock(&feed->lock);
    search_paths_free(&feed->paths);
    feed->paths = search_paths_copy(paths);
    feed->wants_rescan = true;
    unlock_and_tell(feed);
}

void live_feed_stop(LiveFeed *feed) {
    pthread_mutex_lock(&feed->lock);
    progress_cancel(&feed->progress);
    unlock_and_tell(feed);
    if (feed->has_taker)
        pthread_join(feed->taker, NULL);
}

void live_feed_free(LiveFeed *feed) {
    if (feed->has_reader)
        pthread_join(feed->reader, NULL);
    profile_release(feed->has_update ? feed->update.profile : NULL);
    live_loader_free(feed->loader);
    search_paths_free(&feed->paths);
    strbuf_free(&feed->queue);
    pthread_cond_destroy(&feed->changed);
    pthread_mutex_destroy(&feed->lock);
    free(feed);
}
