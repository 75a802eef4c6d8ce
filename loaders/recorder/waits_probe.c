// Wall time. Anyone gets switch records, and the stacks of blocked threads read from outside. With privilege the kernel
// also takes a stack at each switch and each wake-up. Under a storm of switches those are taken only part of the time,
// while the switch records go on.
#include "core/base/clock.h"
#include "loaders/formats/perf/tracepoints.h"
#include "loaders/recorder/blocked.h"
#include "loaders/recorder/probe.h"
#include "loaders/system/system_file.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SWITCH_RING_BYTES = 2 << 20,
    STACK_RING_BYTES = 4 << 20,
    TICK_MILLISECONDS = 3,
    FORGOTTEN_THREADS = 100000,
    MOST_READS = 32,                  // In one tick.
    STACKS_PER_SECOND = 10000,        // Each costs the target some microseconds.
    OUTSIDE_WAKES_PER_SECOND = 50000, // Of the whole machine.
};

// A blocked thread is read from outside once its wait is this old. Where the kernel gives its stack anyway, that is
// only to find who holds a lock that is never released.
#define YOUNGEST_WAIT_NS (MILLISECOND / 2)
#define YOUNGEST_KNOWN_NS (50 * MILLISECOND)

#define FIRST_PID_NAMESPACE 0xeffffffcu // The inode of the host's pid namespace.

typedef struct {
    pid_t pid, tid;
    uint64_t changed_at; // Its latest record. Each CPU's come in order, but not all CPUs' together.
    bool is_target, is_named;
    bool needs_reading, is_listed, has_ended;
} WatchedThread;

// A token bucket that switches events off while it is empty. The kernel cannot change the period of an inherited event.
typedef struct {
    uint32_t events[2]; // NO_ID for none.
    double rate, tokens;
    uint64_t filled_at;
    bool is_off;
} Budget;

typedef struct {
    uint64_t id; // 0 if it is not to be had.
    TracepointField flags, own_pid, woken_pid;
} Tracepoint;

typedef struct {
    Probes *probes;
    Events *events;
    bool has_host_pids, was_denied;
    uint32_t switch_event, stack_event, wake_event, outside_wake_event, blocked_event; // NO_ID for those that it lacks.
    Tracepoint sched_switch, sched_waking;
    Budget stacks, outside_wakes;

    VEC(WatchedThread) threads;
    size_t kept_threads; // When some were last forgotten.
    IdMap thread_of_tid;
    IdMap tid_of_host_pid; // Tracepoints give the ids of the first pid namespace.
    IdVec blocked;         // The threads that are listed to be read.
} WaitsProbe;

// Mounts tracefs nowhere: only the descriptor leads to it.
static int mount_tracefs(void) {
    int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0)
        return -1;
    int root = -1;
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    close(context);
    return root;
}

static int open_tracefs(void) {
    static const char *const places[] = {"/sys/kernel/tracing/events", "/sys/kernel/debug/tracing/events"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        int events = open(places[i], O_PATH | O_CLOEXEC);
        if (events >= 0)
            return events;
    }
    int root = mount_tracefs();
    if (root < 0)
        return -1;
    int events = openat(root, "events", O_PATH | O_CLOEXEC);
    close(root);
    return events;
}

// Its description starts "name: sched_switch\nID: 317\n".
static Tracepoint read_tracepoint(int tracefs, const char *name) {
    char *path = memory_printf("/proc/self/fd/%d/sched/%s/format", tracefs, name);
    StrBuf text = {0};
    Tracepoint found = {0};
    if (system_file_read(path, &text)) {
        Str format = strbuf_str(&text);
        str_cut(&format, '\n');
        found = (Tracepoint){0, tracepoints_field(format, "common_flags"), tracepoints_field(format, "common_pid"),
                             tracepoints_field(format, "pid")};
        (void)str_to_u64(str_skip(str_cut(&format, '\n'), strlen("ID: ")), 10, &found.id);
    }
    strbuf_free(&text);
    free(path);
    return found;
}

static RecordedEvent make_event(const WaitsProbe *probe, const char *name, OwnEvent own, uint32_t type,
                                uint64_t config) {
    const Probes *probes = probe->probes;
    RecordedEvent event = {name, events_attr(type, config), .whole_cpus = probes->whole_machine};
    event.attr.config2 = OWN_EVENT_MARK + own;
    event.attr.sample_period = 1;
    if (type == PERF_TYPE_TRACEPOINT)
        event.attr.sample_type |= PERF_SAMPLE_RAW;
    event.attr.enable_on_exec = probes->starts_on_exec;
    event.attr.exclude_kernel = events_at(probe->events, probes->cpu_event)->attr.exclude_kernel;
    return event;
}

static uint32_t add_with_stacks(const WaitsProbe *probe, RecordedEvent event, unsigned rings) {
    event.rings = rings;
    events_attr_add_stacks(&event.attr, STACK_COPY_BYTES);
    event.attr.exclude_callchain_user = event.attr.sample_regs_user != 0;
    return events_add(probe->events, event);
}

// A thread's own event fires when it wakes another. Timers, devices and other processes need one on the whole CPU.
static void add_wake_events(WaitsProbe *probe, unsigned rings) {
    RecordedEvent event = make_event(probe, "perfwalk:wake", OWN_WAKE, PERF_TYPE_TRACEPOINT, probe->sched_waking.id);
    probe->wake_event = add_with_stacks(probe, event, rings);
    if (probe->wake_event == NO_ID || probe->probes->whole_machine)
        return;
    event.name = "perfwalk:outside-wake";
    event.rings = rings;
    event.whole_cpus = true;
    event.attr.enable_on_exec = 0;
    probe->outside_wake_event = events_add(probe->events, event);
}

// In a container, sched_switch is what links each thread's two ids. Elsewhere `cs` does as well, and costs less to
// close.
static void add_kernel_events(WaitsProbe *probe) {
    unsigned rings = events_add_rings(probe->events, STACK_RING_BYTES);
    int tracefs = open_tracefs();
    if (tracefs >= 0) {
        probe->sched_switch = read_tracepoint(tracefs, "sched_switch");
        probe->sched_waking = read_tracepoint(tracefs, "sched_waking");
        close(tracefs);
    }
    RecordedEvent event =
        make_event(probe, "perfwalk:switch", OWN_SWITCH_STACK, PERF_TYPE_TRACEPOINT, probe->sched_switch.id);
    if (probe->sched_switch.id && !probe->has_host_pids)
        probe->stack_event = add_with_stacks(probe, event, rings);
    bool knows_ids = probe->has_host_pids || probe->stack_event != NO_ID;
    if (probe->sched_waking.id && knows_ids)
        add_wake_events(probe, rings);
    event = make_event(probe, event.name, OWN_SWITCH_STACK, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
    if (probe->stack_event == NO_ID)
        probe->stack_event = add_with_stacks(probe, event, rings);
}

static Budget budget_make(uint32_t first, uint32_t second, double rate) {
    return (Budget){{first, second}, rate, rate / 4, .filled_at = clock_now()};
}

static void *open_probe(Probes *probes) {
    if (probes->no_waits)
        return NULL;
    Events *events = probes->events;
    struct stat pids;
    WaitsProbe probe = {probes, events, .stack_event = NO_ID, .wake_event = NO_ID, .outside_wake_event = NO_ID};
    probe.has_host_pids = stat("/proc/self/ns/pid", &pids) != 0 || pids.st_ino == FIRST_PID_NAMESPACE;
    RecordedEvent switches =
        make_event(&probe, "perfwalk:switches", OWN_SWITCH_RECORDS, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    switches.attr.context_switch = 1;
    switches.is_urgent = true;
    switches.rings = events_add_rings(events, SWITCH_RING_BYTES);
    probe.switch_event = events_add(events, switches);
    if (probe.switch_event == NO_ID)
        return NULL;
    if (!switches.attr.exclude_kernel)
        add_kernel_events(&probe);
    probe.blocked_event = events_add(events, blocked_event());
    probe.stacks = budget_make(probe.stack_event, probe.wake_event, STACKS_PER_SECOND);
    probe.outside_wakes = budget_make(probe.outside_wake_event, NO_ID, OUTSIDE_WAKES_PER_SECOND);
    return memcpy(memory_alloc(1, sizeof probe), &probe, sizeof probe);
}

// It holds a quarter of a second's worth, and comes back on with a fifth of that.
static void budget_settle(Budget *budget, Events *events, uint64_t now) {
    double earned = (double)(now - budget->filled_at) * budget->rate / SECOND;
    budget->tokens = MIN(budget->tokens + earned, budget->rate / 4);
    budget->filled_at = now;
    double needed = budget->is_off ? budget->rate / 20 : 0;
    bool is_short = budget->tokens < needed;
    if (is_short == budget->is_off)
        return;
    budget->is_off = is_short;
    for (size_t i = 0; i < COUNT_OF(budget->events); i++)
        events_switch(events, budget->events[i], !budget->is_off);
}

static WatchedThread *find_thread(WaitsProbe *probe, uint32_t pid, uint32_t tid) {
    uint32_t index = idmap_intern(&probe->thread_of_tid, tid, (uint32_t)probe->threads.count);
    if (index == probe->threads.count)
        vec_push(&probe->threads, (WatchedThread){.tid = (pid_t)tid});
    probe->threads.items[index].pid = (pid_t)pid;
    return &probe->threads.items[index];
}

// Once a thread has ended, its id may be given to any other.
static bool is_target(const WaitsProbe *probe, uint32_t tid, uint64_t time) {
    uint32_t index = idmap_get(&probe->thread_of_tid, tid);
    if (index == NO_ID)
        return false;
    const WatchedThread *thread = &probe->threads.items[index];
    bool had_ended = thread->has_ended && thread->changed_at < time;
    return thread->is_target && !had_ended;
}

static void note_state(WaitsProbe *probe, WatchedThread *thread, uint64_t time, bool is_blocked) {
    if (time < thread->changed_at || thread->tid <= 0)
        return;
    thread->changed_at = time;
    thread->is_target = true;
    thread->needs_reading = is_blocked;
    if (is_blocked && !thread->is_listed) {
        vec_push(&probe->blocked, (uint32_t)(thread - probe->threads.items));
        thread->is_listed = true;
    }
}

// A thread that stays blocked leaves no record.
static void attach(void *state, pid_t pid) {
    WaitsProbe *probe = state;
    PidList threads = {0};
    procfs_threads(pid, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        find_thread(probe, (uint32_t)pid, (uint32_t)threads.items[i])->is_target = true;
        if (blocked_read(probe->blocked_event, pid, threads.items[i], &probe->probes->made) != BLOCKED_DENIED)
            continue;
        blocked_note(probe->blocked_event, pid, threads.items[i], &probe->probes->made);
        probe->was_denied = true;
    }
    vec_free(&threads);
}

static Cursor raw_data(const WaitsProbe *probe, const struct perf_event_header *record) {
    Str raw = synthesize_read_sample(&events_at(probe->events, record_event(record))->written, record).raw;
    return host_cursor(raw.ptr, raw.len);
}

static void link_host_pid(WaitsProbe *probe, const SampleHead *sample) {
    if (probe->has_host_pids || sample->tid == NO_ID)
        return;
    uint64_t host_pid = tracepoints_read(probe->sched_switch.own_pid, raw_data(probe, &sample->header));
    idmap_set(&probe->tid_of_host_pid, host_pid, sample->tid);
}

static void see(void *state, struct perf_event_header *header) {
    WaitsProbe *probe = state;
    const TaskRecord *task = (const TaskRecord *)header;
    if (header->type == PERF_RECORD_SWITCH || header->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        const RecordTrailer *trailer = record_trailer(header);
        bool is_blocked = (header->misc & (MISC_SWITCH_OUT | MISC_SWITCH_PREEMPTED)) == MISC_SWITCH_OUT;
        note_state(probe, find_thread(probe, trailer->pid, trailer->tid), trailer->time, is_blocked);
    } else if (header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT) {
        WatchedThread *thread = find_thread(probe, task->pid, task->tid);
        if (header->type == PERF_RECORD_EXIT)
            thread->has_ended = true;
        else if (task->time >= thread->changed_at) // A new thread has the id of one that has ended.
            thread->has_ended = false;
        note_state(probe, thread, task->time, false);
    } else if (header->type == PERF_RECORD_SAMPLE && record_event(header) == probe->stack_event) {
        link_host_pid(probe, (const SampleHead *)header);
    }
}

// A waker from outside the recording has no record of its name.
static void name_outsider(WaitsProbe *probe, const SampleHead *sample, uint32_t tid) {
    WatchedThread *thread = find_thread(probe, sample->pid, tid);
    if (thread->is_named || thread->is_target)
        return;
    thread->is_named = true;
    char *name = procfs_name((pid_t)tid);
    synthesize_name(&probe->probes->made, (pid_t)sample->pid, (pid_t)tid, str_from(name), sample->time - 1);
    free(name);
}

// Gives a wake-up of one of the targets the raw data of OWN_WAKE. Returns false for one that is not wanted.
static bool rewrite_wake(WaitsProbe *probe, SampleHead *sample, bool is_from_cpu) {
    Cursor raw = raw_data(probe, &sample->header);
    uint32_t woken = (uint32_t)tracepoints_read(probe->sched_waking.woken_pid, raw);
    if (!probe->has_host_pids)
        woken = idmap_get(&probe->tid_of_host_pid, woken);
    uint32_t flags = (uint32_t)tracepoints_read(probe->sched_waking.flags, raw);
    const uint32_t fields[] = {woken, flags};
    if (raw.size < sizeof fields || !is_target(probe, woken, sample->time))
        return false;
    bool in_interrupt = flags & TRACE_IN_INTERRUPT;
    bool in_target = is_target(probe, sample->tid, sample->time);
    if (is_from_cpu && in_target && !in_interrupt)
        return false; // The waker's own event has it, with a stack.
    // Kernels from before 2026 give a wake-up to the woken thread's event too, with the stack of whatever was running.
    if (!is_from_cpu && !in_target && !probe->probes->whole_machine)
        return false;
    memset((uint8_t *)raw.bytes, 0, raw.size);
    memcpy((uint8_t *)raw.bytes, fields, sizeof fields);
    if (is_from_cpu && (in_interrupt || !sample->tid)) {
        // Whatever was interrupted has no part in the recording.
        sample->pid = (uint32_t)probe->threads.items[idmap_get(&probe->thread_of_tid, woken)].pid;
        sample->tid = woken;
    } else if (is_from_cpu) {
        name_outsider(probe, sample, sample->pid);
        name_outsider(probe, sample, sample->tid);
    }
    return true;
}

// Stacks that are lost are no news: their time has no stack.
static bool take(void *state, struct perf_event_header *header) {
    WaitsProbe *probe = state;
    uint32_t event = record_event(header);
    if (header->type == PERF_RECORD_LOST || header->type == PERF_RECORD_LOST_SAMPLES)
        return event == probe->switch_event;
    if (header->type != PERF_RECORD_SAMPLE)
        return true;
    SampleHead *sample = (SampleHead *)header;
    bool is_from_cpu = event == probe->outside_wake_event;
    Budget *budget = is_from_cpu ? &probe->outside_wakes : &probe->stacks;
    budget->tokens--;
    if (event != probe->stack_event)
        return rewrite_wake(probe, sample, is_from_cpu);
    Cursor raw = raw_data(probe, &sample->header);
    if (raw.size)
        memset((uint8_t *)raw.bytes, 0, raw.size);
    return sample->tid != 0;
}

static bool kernel_takes_stacks(const WaitsProbe *probe) {
    return probe->wake_event != NO_ID && !probe->stacks.is_off;
}

// Each wait is read once.
static void read_blocked(WaitsProbe *probe) {
    uint64_t now = clock_now(), youngest = kernel_takes_stacks(probe) ? YOUNGEST_KNOWN_NS : YOUNGEST_WAIT_NS;
    size_t kept = 0, reads = 0;
    for (size_t i = 0; i < probe->blocked.count; i++) {
        WatchedThread *thread = &probe->threads.items[probe->blocked.items[i]];
        bool is_due = thread->needs_reading && thread->changed_at + youngest <= now;
        if (is_due && reads < MOST_READS) {
            if (blocked_read(probe->blocked_event, thread->pid, thread->tid, &probe->probes->made) == BLOCKED_DENIED)
                probe->was_denied = true;
            thread->needs_reading = false;
            reads++;
        }
        thread->is_listed = thread->needs_reading;
        if (thread->is_listed)
            probe->blocked.items[kept++] = probe->blocked.items[i];
    }
    probe->blocked.count = kept;
}

static int pace(const void *state) {
    return kernel_takes_stacks(state) ? INT_MAX : TICK_MILLISECONDS;
}

// A thread that is dropped too soon is met again at its next switch.
static void forget_ended_threads(WaitsProbe *probe) {
    size_t count = probe->threads.count;
    if (count < probe->kept_threads + FORGOTTEN_THREADS)
        return;
    idmap_free(&probe->thread_of_tid);
    idmap_free(&probe->tid_of_host_pid);
    probe->threads.count = probe->blocked.count = 0;
    for (size_t i = 0; i < count; i++) {
        WatchedThread thread = probe->threads.items[i];
        if (thread.has_ended || !thread.is_target)
            continue;
        if (thread.is_listed)
            vec_push(&probe->blocked, (uint32_t)probe->threads.count);
        *find_thread(probe, (uint32_t)thread.pid, (uint32_t)thread.tid) = thread;
    }
    probe->kept_threads = probe->threads.count;
}

static void tick(void *state) {
    WaitsProbe *probe = state;
    budget_settle(&probe->stacks, probe->events, clock_now());
    budget_settle(&probe->outside_wakes, probe->events, clock_now());
    read_blocked(probe);
    forget_ended_threads(probe);
}

static void finish(void *state, StrBuf *features) {
    (void)features;
    WaitsProbe *probe = state;
    if (probe->was_denied && probe->stack_event == NO_ID)
        strbuf_add_text(&probe->probes->notes,
                        "waits have no stacks, as that takes the right to trace the process; run "
                        "perfwalk with sudo, or have it start the command\n");
}

static void close_probe(void *state) {
    WaitsProbe *probe = state;
    vec_free(&probe->threads);
    idmap_free(&probe->thread_of_tid);
    idmap_free(&probe->tid_of_host_pid);
    vec_free(&probe->blocked);
    free(probe);
}

const Probe waits_probe = {open_probe, attach, see, take, tick, pace, finish, close_probe};
