#include "loaders/recorder/recorder.h"

#include "core/base/clock.h"
#include "core/base/hash.h"
#include "loaders/formats/perf/layout.h"
#include "loaders/recorder/family.h"
#include "loaders/recorder/launch.h"
#include "loaders/recorder/obstacle.h"
#include "loaders/recorder/probe.h"
#include "loaders/recorder/runtimes.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    DRAIN_MILLISECONDS = 100,
    FIRST_DRAIN_MILLISECONDS = 10, // Doubled up to the above. A new program's files are best opened soon.
    MARK_MILLISECONDS = 200,
    MOST_SCANS = 8,
    THREADS_PER_DRAIN = 64
};

struct Recorder {
    RecorderPlan plan;
    PidList attached;
    Events *events;
    Probes probes;
    uint64_t marked_at;
    RuntimeSetup runtimes;
    Process *command;
    Family family;
    int anchor;      // See anchor_events. Or -1.
    int command_end; // A descriptor that becomes readable when the command ends, or -1.
    int drain_milliseconds;
    StrBuf described, early; // From /proc, and from the rings meanwhile. The first drain gives them in this order.
    size_t notes_taken;      // In bytes.
    StrBuf gaps;
};

static PRINTF_LIKE(2, 3) void note(Recorder *recorder, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&recorder->probes.notes, format, arguments);
    va_end(arguments);
    strbuf_add_char(&recorder->probes.notes, '\n');
}

char *recorder_take_note(Recorder *recorder) {
    Str rest = str_skip(strbuf_str(&recorder->probes.notes), recorder->notes_taken), line = str_cut(&rest, '\n');
    recorder->notes_taken = recorder->probes.notes.len - rest.len;
    return line.len ? str_copy(line) : NULL;
}

const Events *recorder_events(const Recorder *recorder) {
    return recorder->events;
}

const RecordedEvent *recorder_cpu_event(const Recorder *recorder) {
    return events_at(recorder->events, recorder->probes.cpu_event);
}

static bool records_its_command(const Recorder *recorder) {
    return !recorder->plan.pids.count && !recorder->plan.whole_machine;
}

Str recorder_gaps(const Recorder *recorder) {
    return strbuf_str(&recorder->gaps);
}

void recorder_children(const Recorder *recorder, PidList *list) {
    if (records_its_command(recorder))
        family_running(&recorder->family, list);
}

// A count of no lost samples tells the reader the time, which is all that it can learn of a process that only waits.
static void mark_time(Recorder *recorder, StrBuf *out) {
    size_t begun = synthesize_begin(out, PERF_RECORD_LOST_SAMPLES, 0);
    synthesize_u64(out, 0);
    recorder->marked_at = clock_now();
    synthesize_end(out, begun,
                   &(RecordTrailer){.time = recorder->marked_at, .id = event_id(recorder->probes.cpu_event)});
}

static void begin_watching(Recorder *recorder, const PidList *running) {
    events_enable(recorder->events);
    mark_time(recorder, &recorder->early);
    for (size_t i = 0; i < running->count; i++)
        probes_attach(&recorder->probes, running->items[i]);
}

static void drain_events(Recorder *recorder, StrBuf *out) {
    size_t from = out->len;
    events_drain(recorder->events, out);
    probes_digest(&recorder->probes, out, from);
}

static bool prepare_events(Recorder *recorder, Error *error) {
    const RecorderPlan *plan = &recorder->plan;
    recorder->events = events_new();
    recorder->probes = (Probes){recorder->events,
                                plan->frequency ? plan->frequency : RECORDER_FREQUENCY,
                                .no_waits = plan->no_waits,
                                .whole_machine = plan->whole_machine,
                                .starts_on_exec = records_its_command(recorder),
                                .keeps_files = plan->keeps_files,
                                .owns_jit_files = recorder->runtimes.owns_files,
                                .has_deep_stacks = recorder->runtimes.has_deep_stacks,
                                .notes = recorder->probes.notes};
    if (!probes_open(&recorder->probes))
        return obstacle_to_events(errno, recorder->plan.whole_machine, error);
    if (!events_map(recorder->events))
        return obstacle_to_rings(errno, error);
    if (!recorder_cpu_event(recorder)->attr.exclude_kernel)
        synthesize_kernel(&recorder->described);
    return events_open_cpus(recorder->events) || obstacle_to_events(errno, true, error);
}

// Opens the threads that are not yet in `known`, and returns their number; or -1, with errno set.
static int open_new_threads(Recorder *recorder, pid_t pid, IdMap *known) {
    PidList threads = {0};
    procfs_threads(pid, &threads);
    int opened = 0;
    for (size_t i = 0; i < threads.count && opened >= 0; i++) {
        if (idmap_get(known, (uint64_t)threads.items[i]) != NO_ID)
            continue;
        idmap_set(known, (uint64_t)threads.items[i], 0);
        bool open_or_gone = events_open_thread(recorder->events, threads.items[i]) || errno == ESRCH || errno == ENOENT;
        opened = open_or_gone ? opened + 1 : -1;
        if (opened % THREADS_PER_DRAIN == 0)
            drain_events(recorder, &recorder->early);
    }
    vec_free(&threads);
    return opened;
}

// A thread inherits the events of the one that starts it. Those that are started before that one has been opened are
// found by listing the threads again, until there are no new ones.
static bool open_process(Recorder *recorder, pid_t pid, bool *any_newborn, Error *error) {
    IdMap known = {0};
    int opened = open_new_threads(recorder, pid, &known);
    for (int scan = 1; opened > 0 && scan < MOST_SCANS; scan++) {
        opened = open_new_threads(recorder, pid, &known);
        if (opened > 0)
            *any_newborn = true;
    }
    idmap_free(&known);
    return opened >= 0 || obstacle_to_process(errno, pid, error);
}

static void mention_children(Recorder *recorder, pid_t pid) {
    enum {
        MOST_LISTED = 16
    };
    PidList family = {0};
    StrBuf list = {0};
    size_t count = 0;
    procfs_descendants(pid, &family);
    for (size_t i = 0; i < family.count; i++) {
        pid_t child = family.items[i];
        bool is_ours = child == getpid() || child == recorder->command->pid;
        if (is_ours || pid_list_has(&recorder->attached, child))
            continue;
        count++;
        if (count <= MOST_LISTED)
            strbuf_printf(&list, ",%d", child);
    }
    if (count > MOST_LISTED) {
        strbuf_truncate(&list, 0);
        strbuf_printf(&list, ",$(pgrep -d, -P %d)", pid);
    }
    if (count)
        note(recorder, "process %d already has children, which are not recorded; to include them, use -p %d%s", pid,
             pid, strbuf_text(&list));
    strbuf_free(&list);
    vec_free(&family);
}

// A thread's id stands for its process.
static bool find_processes(Recorder *recorder, Error *error) {
    for (size_t i = 0; i < recorder->plan.pids.count; i++) {
        pid_t given = recorder->plan.pids.items[i], pid = (pid_t)procfs_status(given, "Tgid");
        if (pid <= 0 || !procfs_is_alive(pid))
            return obstacle_to_process(ESRCH, given, error);
        if (!pid_list_has(&recorder->attached, pid))
            vec_push(&recorder->attached, pid);
    }
    return true;
}

// The events come first, so that whatever changes while /proc is being read is in the records.
static bool attach(Recorder *recorder, Error *error) {
    bool any_newborn = false;
    for (size_t i = 0; i < recorder->attached.count; i++)
        if (!open_process(recorder, recorder->attached.items[i], &any_newborn, error))
            return false;
    if (!any_newborn)
        events_expect_no_duplicates(recorder->events);
    begin_watching(recorder, &recorder->attached);
    for (size_t i = 0; i < recorder->attached.count; i++) {
        pid_t pid = recorder->attached.items[i];
        if (!synthesize_process(&recorder->described, pid) && errno == EACCES)
            return obstacle_to_process(EACCES, pid, error);
        drain_events(recorder, &recorder->early);
        mention_children(recorder, pid);
        runtimes_inspect(pid, &recorder->probes.notes);
    }
    return true;
}

static void describe_machine(Recorder *recorder) {
    PidList processes = {0};
    size_t hidden = 0;
    events_expect_no_duplicates(recorder->events);
    procfs_processes(&processes);
    begin_watching(recorder, &processes);
    for (size_t i = 0; i < processes.count; i++) {
        if (!synthesize_process(&recorder->described, processes.items[i]) && errno == EACCES)
            hidden++;
        drain_events(recorder, &recorder->early);
    }
    if (hidden && geteuid() != 0)
        note(recorder, "the code of %zu processes of other users will have no names; run perfwalk with sudo", hidden);
    vec_free(&processes);
}

static bool hold_command(Recorder *recorder, Error *error) {
    ProcessPlan plan = recorder->plan.command;
    if (!plan.arguments)
        return true;
    if (!launch_check(plan.arguments[0], error))
        return false;
    if (records_its_command(recorder))
        recorder->runtimes = runtimes_prepare(plan.arguments, &recorder->probes.notes);
    const char **environment = runtimes_environment(&recorder->runtimes, plan.environment);
    plan.environment = environment;
    bool started = launch_hold(recorder->command, plan, error);
    free(environment);
    if (!started)
        return false;
#ifdef SYS_pidfd_open
    recorder->command_end = (int)syscall(SYS_pidfd_open, recorder->command->pid, 0);
#endif
    return true;
}

// The process that repeats a command never calls exec, so its events stay off, and each run's copy comes on at its own
// exec. But the kernel swaps the events of a parent and a child that has copies of them all, and the next run would
// then inherit from the last. An event that is not inherited prevents that.
static bool anchor_events(Recorder *recorder) {
    if (recorder->plan.command.repeats <= 1)
        return true;
    struct perf_event_attr attr = events_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.read_format = 0;
    attr.inherit = 0;
    attr.exclude_kernel = 1;
    recorder->anchor = events_open_one(&attr, recorder->command->pid, -1);
    return recorder->anchor >= 0;
}

static bool open_command(Recorder *recorder, Error *error) {
    const char *name = recorder->plan.command.arguments[0];
    pid_t pid = recorder->command->pid;
    if (!events_open_thread(recorder->events, pid) || !anchor_events(recorder))
        return obstacle_to_events(errno, false, error);
    events_expect_no_duplicates(recorder->events);
    events_enable(recorder->events);
    recorder->marked_at = clock_now();
    synthesize_name(&recorder->described, pid, pid, str_basename(str_from(name)), 0);
    return true;
}

static bool start(Recorder *recorder, Error *error) {
    if (!find_processes(recorder, error) || !hold_command(recorder, error) || !prepare_events(recorder, error))
        return false;
    bool is_ready = true;
    if (recorder->plan.whole_machine)
        describe_machine(recorder);
    else if (records_its_command(recorder))
        is_ready = open_command(recorder, error);
    else
        is_ready = attach(recorder, error);
    return is_ready && launch_release(recorder->command, &recorder->plan.command, error);
}

Recorder *recorder_start(const RecorderPlan *plan, Process *command, Error *error) {
    *command = (Process){0};
    Recorder *recorder = memory_alloc(1, sizeof *recorder);
    *recorder = (Recorder){*plan, .command = command, .anchor = -1, .command_end = -1,
                           .drain_milliseconds = FIRST_DRAIN_MILLISECONDS};
    if (start(recorder, error))
        return recorder;
    if (command->pid)
        process_kill(command);
    recorder_free(recorder);
    return NULL;
}

void recorder_wait(Recorder *recorder, int milliseconds) {
    probes_wait(&recorder->probes, recorder->command_end, MIN(milliseconds, recorder->drain_milliseconds));
    recorder->drain_milliseconds = MIN(2 * recorder->drain_milliseconds, DRAIN_MILLISECONDS);
}

static void begin_round(Recorder *recorder, StrBuf *out) {
    probes_see(&recorder->probes, &recorder->described, 0);
    strbuf_add(out, strbuf_str(&recorder->described));
    strbuf_add(out, strbuf_str(&recorder->early));
    strbuf_free(&recorder->described);
    strbuf_free(&recorder->early);
}

static void end_round(Recorder *recorder, StrBuf *out, size_t from) {
    for (size_t at = from; at < out->len;) {
        struct perf_event_header *header = record_at(out, at);
        PerfRecord record = {header->type, header->misc, .body = record_fields(header)};
        if (header->type != PERF_RECORD_SAMPLE)
            family_see(&recorder->family, &record, record_trailer(header)->time);
        at += header->size;
    }
    family_end_round(&recorder->family, &recorder->gaps);
    synthesize_end(out, synthesize_begin(out, RECORD_FINISHED_ROUND, 0), NULL);
}

void recorder_drain(Recorder *recorder, StrBuf *out) {
    size_t from = out->len;
    begin_round(recorder, out);
    drain_events(recorder, out);
    if (clock_now() - recorder->marked_at > MARK_MILLISECONDS * MILLISECOND)
        mark_time(recorder, out);
    end_round(recorder, out, from);
}

void recorder_thin(Recorder *recorder, uint32_t divisor) {
    events_thin(recorder->events, recorder->probes.cpu_event, divisor);
}

bool recorder_has_ended(const Recorder *recorder) {
    if (recorder->command->pid && process_has_ended(recorder->command, NULL))
        return true;
    for (size_t i = 0; i < recorder->attached.count; i++)
        if (procfs_is_alive(recorder->attached.items[i]))
            return false;
    return recorder->attached.count > 0;
}

void recorder_stop(Recorder *recorder, StrBuf *out) {
    size_t from = out->len;
    begin_round(recorder, out);
    size_t closing = out->len;
    mark_time(recorder, out);
    events_close(recorder->events, out);
    probes_digest(&recorder->probes, out, closing);
    end_round(recorder, out, from);
    family_end_round(&recorder->family, &recorder->gaps);
}

void recorder_finish(Recorder *recorder, StrBuf *features) {
    probes_finish(&recorder->probes, features);
}

void recorder_free(Recorder *recorder) {
    if (!recorder)
        return;
    probes_close(&recorder->probes);
    events_free(recorder->events);
    family_free(&recorder->family);
    strbuf_free(&recorder->gaps);
    if (recorder->anchor >= 0)
        close(recorder->anchor);
    if (recorder->command_end >= 0)
        close(recorder->command_end);
    strbuf_free(&recorder->described);
    strbuf_free(&recorder->early);
    path_list_free(&recorder->runtimes.settings);
    vec_free(&recorder->attached);
    free(recorder);
}
