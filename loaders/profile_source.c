// One thread reads and names. A live source has another that takes the records and queues them, so that naming a large
// binary loses none. If reading falls behind, the recorder's rate is lowered until it has caught up.
#include "loaders/profile_source.h"

#include "core/base/clock.h"
#include "core/base/fatal.h"
#include "core/base/thread.h"
#include "loaders/formats/perf/layout.h"
#include "loaders/recorder/perf_header.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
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

#define FIRST_SNAPSHOT (200 * MILLISECOND) // A profile that is read in less time is shown only when it is whole.

static const Detail rough_detail = {.inlines = false, .advice = false};
static const Detail full_detail = {.inlines = true, .advice = true};

struct ProfileSource {
    char *live_name; // NULL for files.
    pthread_t taker, reader;
    bool has_taker, has_reader;
    int wake_fd;
    Progress progress; // Cancelled to stop both threads, or for a rescan to replace the work in hand.

    // The taking thread's.
    Recorder *recorder;
    const Process *command;
    size_t gaps_sent; // In bytes.
    uint64_t rate_changed, last_busy;

    // The reading thread's.
    Loader *loader;
    uint64_t began, due; // By clock_now: when the source was started, and when the next snapshot may be made.
    uint64_t now;
    size_t snapshots;
    bool has_news; // Since the last snapshot.

    pthread_mutex_t lock; // For all that follows.
    pthread_cond_t changed;
    StrBuf queue;
    uint64_t queued_until; // By clock_now, or 0 for a pipe.
    uint32_t divisor;
    int status;
    bool has_ended; // There will be no more records.
    bool is_paused, is_stopping;
    bool is_idle, may_interrupt; // Of files: there is nothing to do, and their first reading has ended.
    bool wants_rescan;
    PathList new_paths;
    SourceUpdate update;
};

ProfileSource *profile_source_new(const LoadOptions *options) {
    ProfileSource *source = memory_alloc(1, sizeof *source);
    *source = (ProfileSource){.loader = loader_new(options), .divisor = 1};
    pthread_mutex_init(&source->lock, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&source->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    return source;
}

ProfileSource *profile_source_new_live(const LoadOptions *options, const char *name, Recorder *recorder,
                                       const Process *command) {
    // Snapshots of changing sizes come and go for days. Unless they are mapped apart, the heap keeps growing.
    mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES);
    ProfileSource *source = profile_source_new(options);
    source->live_name = memory_strdup(name);
    source->recorder = recorder;
    source->command = command;
    return source;
}

bool profile_source_is_live(const ProfileSource *source) {
    return source->live_name != NULL;
}

static void unlock_and_tell(ProfileSource *source) {
    pthread_cond_signal(&source->changed);
    pthread_mutex_unlock(&source->lock);
}

// Moves the records to the queue, and returns how much is waiting there.
static size_t enqueue(ProfileSource *source, StrBuf *records, uint64_t until) {
    pthread_mutex_lock(&source->lock);
    if (records->len) {
        strbuf_add(&source->queue, strbuf_str(records));
        source->queued_until = until;
    }
    size_t backlog = source->queue.len;
    unlock_and_tell(source);
    strbuf_truncate(records, 0);
    return backlog;
}

static void adjust_rate(ProfileSource *source, size_t backlog) {
    uint64_t clock = clock_now();
    uint32_t divisor = source->divisor;
    if (backlog > CALM_BYTES)
        source->last_busy = clock;
    if (backlog > BEHIND_BYTES && clock - source->rate_changed > SECOND && divisor < LARGEST_DIVISOR)
        divisor *= 2;
    else if (divisor > 1 && clock - MAX(source->last_busy, source->rate_changed) > CALM_SECONDS * SECOND)
        divisor /= 2;
    else
        return;
    recorder_thin(source->recorder, divisor);
    source->rate_changed = clock;
    pthread_mutex_lock(&source->lock);
    source->divisor = divisor;
    pthread_mutex_unlock(&source->lock);
}

static void add_gaps(ProfileSource *source, StrBuf *records) {
    Str gaps = recorder_gaps(source->recorder);
    if (gaps.len == source->gaps_sent)
        return;
    source->gaps_sent = gaps.len;
    StrBuf content = {0};
    perf_header_text(&content, gaps);
    perf_header_feature_record(FEATURE_GAPS, strbuf_str(&content), records);
    strbuf_free(&content);
}

// A round's records are put in order when the next one ends, so each drain completes the time up to the one before.
static int take_from_recorder(ProfileSource *source, StrBuf *records) {
    perf_header_for_pipe(recorder_events(source->recorder), records);
    size_t backlog = 0;
    for (uint64_t drained = 0; !progress_cancelled(&source->progress) && !recorder_has_ended(source->recorder);) {
        uint64_t complete = drained;
        if (backlog < FULL_BYTES) {
            recorder_wait(source->recorder, WAIT_MILLISECONDS);
            drained = clock_now();
            recorder_drain(source->recorder, records);
            add_gaps(source, records);
        } else {
            poll(NULL, 0, WAIT_MILLISECONDS);
        }
        size_t fresh = records->len;
        backlog = enqueue(source, records, complete);
        adjust_rate(source, backlog - fresh);
    }
    recorder_stop(source->recorder, records);
    add_gaps(source, records);
    enqueue(source, records, clock_now());
    int status = 0;
    if (source->command->pid)
        (void)process_has_ended(source->command, &status);
    return status;
}

static void take_from_pipe(ProfileSource *source, StrBuf *records) {
    char *bytes = memory_alloc(PIPE_BYTES, 1);
    fatal_spare_interrupt(true); // Ctrl-C ends the writer, and what it wrote stays open.
    for (size_t backlog = 0; !progress_cancelled(&source->progress); backlog = enqueue(source, records, 0)) {
        struct pollfd input = {backlog < BEHIND_BYTES ? STDIN_FILENO : -1, POLLIN, 0};
        if (poll(&input, 1, WAIT_MILLISECONDS) <= 0)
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
    ProfileSource *source = data;
    StrBuf records = {0};
    int status = 0;
    if (source->recorder)
        status = take_from_recorder(source, &records);
    else
        take_from_pipe(source, &records);
    strbuf_free(&records);
    pthread_mutex_lock(&source->lock);
    source->has_ended = true;
    source->status = status;
    unlock_and_tell(source);
    return NULL;
}

// Adds to an update that has not been taken yet, so that neither a profile nor a failure hides the other.
static void publish(ProfileSource *source, Profile *profile, bool rescanned) {
    SourceUpdate *update = &source->update;
    pthread_mutex_lock(&source->lock);
    Profile *replaced = update->profile;
    update->profile = profile;
    update->rescanned |= rescanned;
    update->now = source->now;
    update->divisor = source->divisor;
    update->status = source->status;
    pthread_mutex_unlock(&source->lock);
    profile_release(replaced);
    (void)!write(source->wake_fd, "", 1);
}

static void publish_failure(ProfileSource *source, const Error *error, bool breaks_off) {
    pthread_mutex_lock(&source->lock);
    source->update.failed = true;
    source->update.broke_off |= breaks_off;
    source->update.error = *error;
    pthread_mutex_unlock(&source->lock);
    (void)!write(source->wake_fd, "", 1);
}

// With the lock held.
static bool wants_snapshot(const ProfileSource *source) {
    return source->has_news && !source->is_paused && !source->update.profile;
}

// With the lock held.
static bool snapshot_is_due(const ProfileSource *source) {
    return wants_snapshot(source) && clock_now() >= source->due;
}

// Returns true if a rescan was asked for. One that only names a path that cannot be read is refused.
static bool accept_rescan(ProfileSource *source) {
    pthread_mutex_lock(&source->lock);
    PathList paths = source->new_paths;
    bool accepted = source->wants_rescan;
    source->new_paths = (PathList){0};
    source->wants_rescan = false;
    pthread_mutex_unlock(&source->lock);
    for (size_t i = 0; i < paths.count; i++) {
        Error error = {0};
        if (loader_add_debug_path(source->loader, paths.items[i], &error))
            accepted = true;
        else
            publish_failure(source, &error, false);
    }
    path_list_free(&paths);
    return accepted;
}

// With the lock held.
static bool has_request(const ProfileSource *source) {
    return source->is_stopping || source->wants_rescan || source->new_paths.count > 0;
}

// While nothing runs there are no samples, and only the recorder's clock says that time has passed.
static uint64_t time_reached(const Recording *recording, uint64_t clock) {
    uint64_t origin = recording->sources.items[0].time_origin, reached = clock - MIN(clock, origin);
    for (size_t i = 0; i < recording->events.count; i++)
        reached = MAX(reached, recording->events.items[i].last_time + 1);
    return reached;
}

// What the reading thread is to do next with a stream.
typedef struct {
    StrBuf records;
    uint64_t until;
    bool is_last, snapshot, rescan;
} StreamStep;

// The first snapshot goes without debug info, which can take seconds to read, and the second follows it soon. Returns
// false if there are no samples.
static bool snapshot_stream(ProfileSource *source, const StreamStep *step, Progress *progress) {
    uint64_t start = clock_now();
    bool in_full = source->snapshots > 0 || step->is_last;
    Profile *profile = loader_snapshot(source->loader, in_full ? full_detail : rough_detail, progress);
    source->has_news = profile && !in_full;
    if (!profile)
        return false;
    source->snapshots++;
    source->now = MAX(source->now, time_reached(profile->recording, step->until));
    // What the second costs says little of the third, which finds the debug info read.
    uint64_t cost = source->snapshots > 2 ? clock_now() - start : 0;
    source->due = start + (in_full ? MAX(SECOND, SNAPSHOT_SHARE * cost) : FIRST_SNAPSHOT);
    publish(source, profile, step->rescan);
    return true;
}

// Each costs as much as all that came before it, so they come ever more rarely, and not when the end is near.
static void snapshot_file(ProfileSource *source) {
    uint64_t start = clock_now(), total = atomic_load(&source->progress.total);
    uint64_t last_chance = source->snapshots ? total / 2 : total / 4;
    if (!total || atomic_load(&source->progress.done) > last_chance)
        return;
    Profile *profile = loader_snapshot(source->loader, rough_detail, NULL);
    if (profile)
        publish(source, profile, false);
    source->snapshots++;
    source->due = clock_now() + 3 * (start - source->began);
}

// A LoaderWatcher.
static void watch_loader(void *context, bool has_grown) {
    ProfileSource *source = context;
    source->has_news |= has_grown;
    pthread_mutex_lock(&source->lock);
    bool is_due = snapshot_is_due(source);
    pthread_mutex_unlock(&source->lock);
    if (is_due && loader_has_stream(source->loader))
        snapshot_stream(source, &(StreamStep){0}, NULL);
    else if (is_due)
        snapshot_file(source);
}

static bool can_be_refined(const Profile *profile) {
    if (!profile || profile->symbols->has_inlines)
        return false;
    const Recording *recording = profile->recording;
    for (size_t i = 0; i < recording->modules.count; i++)
        if (recording->modules.items[i].kind != MODULE_LABEL)
            return true;
    return profile->symbols->diagnoses.count > 0;
}

// Returns false when it is time to stop.
static bool await_work(ProfileSource *source, bool has_work) {
    pthread_mutex_lock(&source->lock);
    source->may_interrupt = true;
    while (!has_work && !has_request(source)) {
        source->is_idle = true;
        (void)!write(source->wake_fd, "", 1);
        pthread_cond_wait(&source->changed, &source->lock);
    }
    source->is_idle = false;
    bool goes_on = !source->is_stopping;
    if (goes_on)
        atomic_store(&source->progress.cancelled, false);
    pthread_mutex_unlock(&source->lock);
    return goes_on;
}

// The first reading is never interrupted, as a pipe would lose what it holds. Later work that a request interrupts is
// taken up again, unless a rescan has made it needless.
static void *read_files(void *data) {
    ProfileSource *source = data;
    Progress *progress = &source->progress;
    Error error = {0};
    source->due = source->began + FIRST_SNAPSHOT;
    loader_watch(source->loader, watch_loader, source);
    Profile *profile = loader_read(source->loader, rough_detail, progress, &error);
    if (profile)
        publish(source, profile_retain(profile), false);
    else
        publish_failure(source, &error, true);
    for (bool rescans = false; await_work(source, rescans || can_be_refined(profile));) {
        rescans |= accept_rescan(source);
        if (!rescans && !can_be_refined(profile))
            continue;
        progress_begin(progress, NULL, 0);
        Profile *next = rescans ? loader_read(source->loader, full_detail, progress, &error)
                                : loader_refine(source->loader, profile, full_detail, progress);
        if (!next && progress_cancelled(progress))
            continue;
        if (next) {
            profile_release(profile);
            profile = next;
            publish(source, profile_retain(profile), rescans);
        } else {
            publish_failure(source, &error, false);
        }
        rescans = false;
    }
    profile_release(profile);
    return NULL;
}

// Returns false when it is time to stop.
static bool await_step(ProfileSource *source, StreamStep *step) {
    pthread_mutex_lock(&source->lock);
    while (!has_request(source) && !source->queue.len && source->has_ended == step->is_last &&
           !snapshot_is_due(source)) {
        struct timespec due = clock_timespec(source->due);
        if (wants_snapshot(source))
            pthread_cond_timedwait(&source->changed, &source->lock, &due);
        else
            pthread_cond_wait(&source->changed, &source->lock);
    }
    if (source->queue.len || source->has_ended != step->is_last)
        source->has_news = true;
    if (source->has_ended)
        source->due = 0;
    StrBuf spare = step->records;
    *step = (StreamStep){source->queue, source->queued_until, source->has_ended, .snapshot = snapshot_is_due(source)};
    source->queue = spare;
    bool goes_on = !source->is_stopping;
    pthread_mutex_unlock(&source->lock);
    return goes_on;
}

static void fail_without_samples(ProfileSource *source) {
    Error error = {0};
    error_set(&error,
              source->recorder ? "a program must run for some milliseconds to be sampled" : "pipe in perf record -o -",
              "the recording ended without a sample");
    publish_failure(source, &error, true);
}

static void *read_records(void *data) {
    ProfileSource *source = data;
    StreamStep step = {0};
    loader_open_stream(source->loader, source->live_name);
    for (bool had_ended = false; await_step(source, &step); had_ended = step.is_last) {
        step.rescan = accept_rescan(source);
        if (step.rescan)
            loader_rescan_stream(source->loader);
        Error error = {0};
        if (step.records.len && !loader_add_to_stream(source->loader, strbuf_str(&step.records), &error)) {
            publish_failure(source, &error, true);
            break;
        }
        if (step.records.capacity > BEHIND_BYTES)
            strbuf_free(&step.records);
        strbuf_truncate(&step.records, 0);
        if (step.is_last && !had_ended)
            loader_end_stream(source->loader);
        if (!step.snapshot && !step.rescan)
            continue;
        if (!snapshot_stream(source, &step, &source->progress) && step.is_last)
            fail_without_samples(source);
    }
    strbuf_free(&step.records);
    return NULL;
}

void profile_source_start(ProfileSource *source, int wake_fd) {
    source->wake_fd = wake_fd;
    source->began = clock_now();
    if (profile_source_is_live(source)) {
        source->has_taker = thread_start(&source->taker, take_records, source);
        source->has_reader = source->has_taker && thread_start(&source->reader, read_records, source);
    } else {
        source->has_reader = thread_start(&source->reader, read_files, source);
    }
    if (source->has_reader)
        return;
    Error error = {0};
    error_set(&error, "raise the limits on processes and memory (ulimit -u, ulimit -v)", "cannot start a thread");
    publish_failure(source, &error, true);
}

// With the lock held.
static bool has_update(const ProfileSource *source) {
    const SourceUpdate *update = &source->update;
    return update->failed || update->rescanned || (update->profile && !source->is_paused);
}

bool profile_source_has_update(ProfileSource *source) {
    pthread_mutex_lock(&source->lock);
    bool found = has_update(source);
    pthread_mutex_unlock(&source->lock);
    return found;
}

bool profile_source_take(ProfileSource *source, SourceUpdate *update) {
    if (!profile_source_has_update(source))
        return false;
    pthread_mutex_lock(&source->lock);
    *update = source->update;
    source->update = (SourceUpdate){0};
    unlock_and_tell(source);
    return true;
}

void profile_source_pause(ProfileSource *source, bool paused) {
    pthread_mutex_lock(&source->lock);
    source->is_paused = paused;
    unlock_and_tell(source);
}

void profile_source_rescan(ProfileSource *source, const char *debug_path) {
    pthread_mutex_lock(&source->lock);
    if (debug_path)
        path_list_add(&source->new_paths, debug_path);
    else
        source->wants_rescan = true;
    source->is_idle = false;
    if (source->may_interrupt)
        progress_cancel(&source->progress);
    unlock_and_tell(source);
}

bool profile_source_is_busy(ProfileSource *source) {
    pthread_mutex_lock(&source->lock);
    bool is_busy = !source->is_idle || has_update(source);
    pthread_mutex_unlock(&source->lock);
    return is_busy && !profile_source_is_live(source);
}

const Progress *profile_source_progress(const ProfileSource *source) {
    return &source->progress;
}

void profile_source_stop(ProfileSource *source) {
    pthread_mutex_lock(&source->lock);
    source->is_stopping = true;
    progress_cancel(&source->progress);
    unlock_and_tell(source);
    if (source->has_taker)
        pthread_join(source->taker, NULL);
}

void profile_source_free(ProfileSource *source) {
    if (source->has_reader)
        pthread_join(source->reader, NULL);
    profile_release(source->update.profile);
    loader_free(source->loader);
    free(source->live_name);
    path_list_free(&source->new_paths);
    strbuf_free(&source->queue);
    pthread_cond_destroy(&source->changed);
    pthread_mutex_destroy(&source->lock);
    free(source);
}
