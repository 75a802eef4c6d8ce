#include "loaders/recorder/recorder.h"

#include "core/base/clock.h"
#include "core/base/hash.h"
#include "loaders/formats/perf/layout.h"
#include "loaders/recorder/family.h"
#include "loaders/recorder/jit_files.h"
#include "loaders/recorder/kept_binaries.h"
#include "loaders/recorder/launch.h"
#include "loaders/recorder/obstacle.h"
#include "loaders/recorder/runtimes.h"
#include "loaders/recorder/wait_watch.h"
#include "loaders/system/system_file.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CPU_EVENT = 0,
    SAMPLE_RING_BYTES = 4 << 20,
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
    WaitWatch *waits; // Or NULL.
    uint64_t marked_at;
    KeptBinaries *binaries;
    JitFiles *jit_files;
    RuntimeSetup runtimes;
    Process *command;
    Family family;
    int command_end; // A descriptor that becomes readable when the command ends, or -1.
    int drain_milliseconds;
    StrBuf described, early; // From /proc, and from the rings meanwhile. The first drain gives them in this order.
    StrBuf notes;            // One on each line.
    size_t notes_taken;      // In bytes.
    StrBuf gaps;
};

static PRINTF_LIKE(2, 3) void note(Recorder *recorder, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&recorder->notes, format, arguments);
    va_end(arguments);
    strbuf_add_char(&recorder->notes, '\n');
}

char *recorder_take_note(Recorder *recorder) {
    Str rest = str_skip(strbuf_str(&recorder->notes), recorder->notes_taken), line = str_cut(&rest, '\n');
    recorder->notes_taken = recorder->notes.len - rest.len;
    return line.len ? str_copy(line) : NULL;
}

const Events *recorder_events(const Recorder *recorder) {
    return recorder->events;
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

static unsigned choose_frequency(Recorder *recorder) {
    unsigned wanted = recorder->plan.frequency ? recorder->plan.frequency : RECORDER_FREQUENCY;
    int64_t most = 0;
    if (!system_file_number("/proc/sys/kernel/perf_event_max_sample_rate", &most) || wanted <= most)
        return wanted;
    note(recorder, "sampling at %u Hz, the most that kernel.perf_event_max_sample_rate allows", (unsigned)most);
    return (unsigned)most;
}

// A timer needs no hardware counters, and its samples weigh nanoseconds. Capabilities lift the limits on sampling the
// kernel, so the only test is to try.
static bool add_cpu_event(Recorder *recorder) {
    RecordedEvent event = {"cpu-clock", events_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK),
                           .rings = events_add_rings(recorder->events, SAMPLE_RING_BYTES),
                           .whole_cpus = recorder->plan.whole_machine};
    struct perf_event_attr *attr = &event.attr;
    events_attr_add_stacks(attr, recorder->runtimes.has_deep_stacks ? 2 * RECORDER_STACK_BYTES : RECORDER_STACK_BYTES);
    attr->sample_type |= PERF_SAMPLE_PERIOD;
    attr->sample_freq = choose_frequency(recorder);
    attr->freq = attr->exclude_idle = 1;
    attr->mmap = attr->mmap2 = attr->mmap_data = attr->build_id = attr->ksymbol = 1;
    attr->comm = attr->comm_exec = attr->task = 1;
    attr->enable_on_exec = records_its_command(recorder);
    if (events_add(recorder->events, event) != NO_ID)
        return true;
    attr->exclude_kernel = attr->exclude_callchain_kernel = attr->exclude_hv = 1;
    attr->ksymbol = 0;
    if (events_add(recorder->events, event) == NO_ID)
        return false;
    note(recorder, "time in the kernel is left out; to have it, first run: %ssysctl kernel.perf_event_paranoid=1",
         obstacle_sudo());
    return true;
}

// A count of no lost samples tells the reader the time, which is all that it can learn of a process that only waits.
static void mark_time(Recorder *recorder, StrBuf *out) {
    size_t begun = synthesize_begin(out, PERF_RECORD_LOST_SAMPLES, 0);
    synthesize_u64(out, 0);
    recorder->marked_at = clock_now();
    synthesize_end(out, begun, &(RecordTrailer){.time = recorder->marked_at, .id = CPU_EVENT + 1});
}

static void begin_watching(Recorder *recorder, const PidList *running) {
    events_enable(recorder->events);
    mark_time(recorder, &recorder->early);
    for (size_t i = 0; recorder->waits && i < running->count; i++)
        wait_watch_add_process(recorder->waits, running->items[i]);
}

static void drain_events(Recorder *recorder, StrBuf *out) {
    size_t from = out->len;
    events_drain(recorder->events, out);
    if (recorder->waits)
        wait_watch_digest(recorder->waits, out, from);
}

static bool prepare_events(Recorder *recorder, Error *error) {
    recorder->events = events_new();
    if (!add_cpu_event(recorder))
        return obstacle_to_events(errno, recorder->plan.whole_machine, error);
    recorder->waits = recorder->plan.no_waits ? NULL : wait_watch_new(recorder->events);
    if (!events_map(recorder->events))
        return obstacle_to_rings(errno, error);
    if (!events_at(recorder->events, CPU_EVENT)->attr.exclude_kernel)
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
        *any_newborn |= opened > 0;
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
        if (child != getpid() && child != recorder->command->pid && !pid_list_has(&recorder->attached, child) &&
            count++ < MOST_LISTED)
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
        runtimes_inspect(pid, &recorder->notes);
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
        hidden += !synthesize_process(&recorder->described, processes.items[i]) && errno == EACCES;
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
        recorder->runtimes = runtimes_prepare(plan.arguments, &recorder->notes);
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

static bool open_command(Recorder *recorder, Error *error) {
    const char *name = recorder->plan.command.arguments[0];
    pid_t pid = recorder->command->pid;
    if (!events_open_thread(recorder->events, pid))
        return obstacle_to_events(errno, false, error);
    events_expect_no_duplicates(recorder->events);
    events_enable(recorder->events);
    recorder->marked_at = clock_now();
    synthesize_name(&recorder->described, pid, pid, str_basename(str_from(name)));
    return true;
}

static bool start(Recorder *recorder, Error *error) {
    if (!find_processes(recorder, error) || !hold_command(recorder, error) || !prepare_events(recorder, error))
        return false;
    if (recorder->plan.whole_machine)
        describe_machine(recorder);
    else if (!(records_its_command(recorder) ? open_command(recorder, error) : attach(recorder, error)))
        return false;
    return launch_release(recorder->command, &recorder->plan.command, error);
}

Recorder *recorder_start(const RecorderPlan *plan, Process *command, Error *error) {
    *command = (Process){0};
    Recorder *recorder = memory_alloc(1, sizeof *recorder);
    *recorder = (Recorder){*plan,
                           .binaries = kept_binaries_new(plan->keeps_files),
                           .jit_files = jit_files_new(),
                           .command = command,
                           .command_end = -1,
                           .drain_milliseconds = FIRST_DRAIN_MILLISECONDS};
    if (start(recorder, error))
        return recorder;
    if (command->pid)
        process_kill(command);
    recorder_free(recorder);
    return NULL;
}

void recorder_wait(Recorder *recorder, int milliseconds) {
    int left = MIN(milliseconds, recorder->drain_milliseconds);
    int tick = recorder->waits ? wait_watch_tick_length(recorder->waits) : 0;
    for (; tick && left > tick; left -= tick) {
        if (events_wait(recorder->events, recorder->command_end, tick))
            left = tick;
        else
            wait_watch_tick(recorder->waits);
    }
    events_wait(recorder->events, recorder->command_end, left);
    recorder->drain_milliseconds = MIN(2 * recorder->drain_milliseconds, DRAIN_MILLISECONDS);
}

// Sees every record, made up or not, before it leaves.
static void observe(Recorder *recorder, struct perf_event_header *header) {
    const TaskRecord *task = (const TaskRecord *)header;
    if (header->type == PERF_RECORD_SAMPLE) {
        kept_binaries_see_sample(recorder->binaries, ((const SampleHead *)header)->pid);
    } else if (header->type == PERF_RECORD_MMAP2 && !(header->misc & PERF_RECORD_MISC_MMAP_DATA)) {
        kept_binaries_see_map(recorder->binaries, (MapRecord *)header);
        if (recorder->plan.keeps_files)
            jit_files_see_map(recorder->jit_files, (MapRecord *)header);
    } else if (header->type == PERF_RECORD_FORK && task->pid != task->parent_pid) {
        kept_binaries_see_fork(recorder->binaries, task->parent_pid, task->pid);
    }
}

static void begin_round(Recorder *recorder, StrBuf *out) {
    strbuf_add(out, strbuf_str(&recorder->described));
    strbuf_add(out, strbuf_str(&recorder->early));
    strbuf_free(&recorder->described);
    strbuf_free(&recorder->early);
}

static void end_round(Recorder *recorder, StrBuf *out, size_t from) {
    for (size_t at = from; at < out->len;) {
        struct perf_event_header *header = (struct perf_event_header *)(out->ptr + at);
        observe(recorder, header);
        PerfRecord record = {header->type, header->misc, .body = record_fields(header)};
        if (header->type != PERF_RECORD_SAMPLE)
            family_see(&recorder->family, &record, record_trailer(header)->time);
        at += header->size;
    }
    family_end_round(&recorder->family, &recorder->gaps);
    jit_files_follow(recorder->jit_files);
    synthesize_end(out, synthesize_begin(out, RECORD_FINISHED_ROUND, 0), NULL);
}

void recorder_drain(Recorder *recorder, StrBuf *out) {
    size_t from = out->len;
    begin_round(recorder, out);
    drain_events(recorder, out);
    if (clock_now() - recorder->marked_at > MARK_MILLISECONDS * (uint64_t)1000000)
        mark_time(recorder, out);
    end_round(recorder, out, from);
}

void recorder_thin(Recorder *recorder, uint32_t divisor) {
    events_thin(recorder->events, CPU_EVENT, divisor);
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
    if (recorder->waits)
        wait_watch_digest(recorder->waits, out, closing);
    if (recorder->waits && wait_watch_was_denied(recorder->waits))
        note(recorder, "waits have no stacks, as that takes the right to trace the process; run perfwalk with sudo, or "
                       "have it start the command");
    end_round(recorder, out, from);
    family_end_round(&recorder->family, &recorder->gaps);
}

void recorder_keep_files(Recorder *recorder, StrBuf *jit_files) {
    Error error = {0};
    jit_files_pack(recorder->jit_files, jit_files);
    if (!kept_binaries_save(recorder->binaries, &error))
        note(recorder, "%s; %s", error.what, error.remedy);
}

void recorder_free(Recorder *recorder) {
    if (!recorder)
        return;
    wait_watch_free(recorder->waits);
    events_free(recorder->events);
    family_free(&recorder->family);
    strbuf_free(&recorder->gaps);
    if (recorder->command_end >= 0)
        close(recorder->command_end);
    kept_binaries_free(recorder->binaries);
    strbuf_free(&recorder->described);
    strbuf_free(&recorder->early);
    strbuf_free(&recorder->notes);
    jit_files_free(recorder->jit_files, recorder->runtimes.owns_files);
    path_list_free(&recorder->runtimes.settings);
    vec_free(&recorder->attached);
    free(recorder);
}
