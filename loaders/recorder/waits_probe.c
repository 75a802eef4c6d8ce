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
    MOST_LOOKS = 32,               // In one tick.
    STACKS_PER_SECOND = 10000,     // Each costs the target some microseconds.
    BARE_WAKES_PER_SECOND = 50000, // Of the whole machine.
};

#define YOUNGEST_WAIT_NS 500000u        // That is worth a look, if the kernel tells nothing of it.
#define YOUNGEST_KNOWN_NS 50000000u     // Otherwise. A look still finds the holder of a lock that is never released.
#define FIRST_PID_NAMESPACE 0xeffffffcu // Its inode.

typedef struct {
    pid_t pid, tid;
    uint64_t changed_at; // Its latest record. Each CPU's come in order, but not all CPUs' together.
    bool is_target, is_named;
    bool wants_look, is_listed, has_ended;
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
    uint32_t switch_event, stack_event, wake_event, bare_wake_event, blocked_event; // NO_ID for those that it lacks.
    Tracepoint sched_switch, sched_waking;
    Budget stacks, bare_wakes;

    VEC(WatchedThread) threads;
    size_t kept_threads; // When some were last forgotten.
    IdMap thread_of_tid;
    IdMap tid_of_host_pid; // Tracepoints give the ids of the first pid namespace.
    IdVec blocked;         // The threads that are listed for a look.
} WaitWatch;

// Where tracefs is not mounted, this mounts it nowhere: only the descriptor leads to it.
static int open_tracefs(void) {
    static const char *const places[] = {"/sys/kernel/tracing/events", "/sys/kernel/debug/tracing/events"};
    int events = -1;
    for (size_t i = 0; i < COUNT_OF(places) && events < 0; i++)
        events = open(places[i], O_PATH | O_CLOEXEC);
    int context = events < 0 ? (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC) : -1;
    if (context < 0)
        return events;
    bool made = syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0;
    int root = made ? (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY) : -1;
    close(context);
    if (root < 0)
        return -1;
    events = openat(root, "events", O_PATH | O_CLOEXEC);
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

static RecordedEvent make_event(const WaitWatch *watch, const char *name, OwnEvent own, uint32_t type,
                                uint64_t config) {
    const Probes *probes = watch->probes;
    RecordedEvent event = {name, events_attr(type, config), .whole_cpus = probes->whole_machine};
    event.attr.config2 = OWN_EVENT_MARK + own;
    event.attr.sample_period = 1;
    event.attr.sample_type |= type == PERF_TYPE_TRACEPOINT ? PERF_SAMPLE_RAW : 0;
    event.attr.enable_on_exec = probes->starts_on_exec;
    event.attr.exclude_kernel = events_at(watch->events, probes->cpu_event)->attr.exclude_kernel;
    return event;
}

static uint32_t add_with_stacks(const WaitWatch *watch, RecordedEvent event, unsigned rings) {
    event.rings = rings;
    events_attr_add_stacks(&event.attr, STACK_COPY_BYTES);
    event.attr.exclude_callchain_user = event.attr.sample_regs_user != 0;
    return events_add(watch->events, event);
}

// A thread's own event fires when it wakes another. Timers, devices and other processes need one on the whole CPU.
static void add_wake_events(WaitWatch *watch, unsigned rings) {
    RecordedEvent event = make_event(watch, "perfwalk:wake", OWN_WAKE, PERF_TYPE_TRACEPOINT, watch->sched_waking.id);
    watch->wake_event = add_with_stacks(watch, event, rings);
    if (watch->wake_event == NO_ID || watch->probes->whole_machine)
        return;
    event.name = "perfwalk:outside-wake";
    event.rings = rings;
    event.whole_cpus = true;
    event.attr.enable_on_exec = 0;
    watch->bare_wake_event = events_add(watch->events, event);
}

// In a container, sched_switch is what links each thread's two ids. Elsewhere `cs` does as well, and costs less to
// close.
static void add_kernel_events(WaitWatch *watch) {
    unsigned rings = events_add_rings(watch->events, STACK_RING_BYTES);
    int tracefs = open_tracefs();
    if (tracefs >= 0) {
        watch->sched_switch = read_tracepoint(tracefs, "sched_switch");
        watch->sched_waking = read_tracepoint(tracefs, "sched_waking");
        close(tracefs);
    }
    RecordedEvent event =
        make_event(watch, "perfwalk:switch", OWN_SWITCH_STACK, PERF_TYPE_TRACEPOINT, watch->sched_switch.id);
    if (watch->sched_switch.id && !watch->has_host_pids)
        watch->stack_event = add_with_stacks(watch, event, rings);
    if (watch->sched_waking.id && (watch->has_host_pids || watch->stack_event != NO_ID))
        add_wake_events(watch, rings);
    event = make_event(watch, event.name, OWN_SWITCH_STACK, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
    if (watch->stack_event == NO_ID)
        watch->stack_event = add_with_stacks(watch, event, rings);
}

static Budget budget_make(uint32_t first, uint32_t second, double rate) {
    return (Budget){{first, second}, rate, rate / 4, .filled_at = clock_now()};
}

static void *open_probe(Probes *probes) {
    if (probes->no_waits)
        return NULL;
    Events *events = probes->events;
    struct stat pids;
    WaitWatch watch = {probes, events, .stack_event = NO_ID, .wake_event = NO_ID, .bare_wake_event = NO_ID};
    watch.has_host_pids = stat("/proc/self/ns/pid", &pids) != 0 || pids.st_ino == FIRST_PID_NAMESPACE;
    RecordedEvent switches =
        make_event(&watch, "perfwalk:switches", OWN_SWITCH_RECORDS, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    switches.attr.context_switch = 1;
    switches.is_urgent = true;
    switches.rings = events_add_rings(events, SWITCH_RING_BYTES);
    if ((watch.switch_event = events_add(events, switches)) == NO_ID)
        return NULL;
    if (!switches.attr.exclude_kernel)
        add_kernel_events(&watch);
    watch.blocked_event = events_add(events, blocked_event());
    watch.stacks = budget_make(watch.stack_event, watch.wake_event, STACKS_PER_SECOND);
    watch.bare_wakes = budget_make(watch.bare_wake_event, NO_ID, BARE_WAKES_PER_SECOND);
    return memcpy(memory_alloc(1, sizeof watch), &watch, sizeof watch);
}

// It holds a quarter of a second's worth, and comes back on with a fifth of that.
static void budget_settle(Budget *budget, Events *events, uint64_t now) {
    budget->tokens = MIN(budget->tokens + (double)(now - budget->filled_at) * budget->rate / 1e9, budget->rate / 4);
    budget->filled_at = now;
    if (budget->is_off ? budget->tokens < budget->rate / 20 : budget->tokens >= 0)
        return;
    budget->is_off = !budget->is_off;
    for (size_t i = 0; i < COUNT_OF(budget->events); i++)
        events_switch(events, budget->events[i], !budget->is_off);
}

static WatchedThread *find_thread(WaitWatch *watch, uint32_t pid, uint32_t tid) {
    uint32_t index = idmap_intern(&watch->thread_of_tid, tid, (uint32_t)watch->threads.count);
    if (index == watch->threads.count)
        vec_push(&watch->threads, (WatchedThread){.tid = (pid_t)tid});
    watch->threads.items[index].pid = (pid_t)pid;
    return &watch->threads.items[index];
}

// Once a thread has ended, its id may be given to any other.
static bool is_target(const WaitWatch *watch, uint32_t tid, uint64_t time) {
    uint32_t index = idmap_get(&watch->thread_of_tid, tid);
    if (index == NO_ID)
        return false;
    const WatchedThread *thread = &watch->threads.items[index];
    bool had_ended = thread->has_ended && thread->changed_at < time;
    return thread->is_target && !had_ended;
}

static void note_state(WaitWatch *watch, WatchedThread *thread, uint64_t time, bool is_blocked) {
    if (time < thread->changed_at || thread->tid <= 0)
        return;
    thread->changed_at = time;
    thread->is_target = true;
    thread->wants_look = is_blocked;
    if (is_blocked && !thread->is_listed)
        vec_push(&watch->blocked, (uint32_t)(thread - watch->threads.items));
    thread->is_listed |= is_blocked;
}

// A thread that stays blocked leaves no record.
static void attach(void *state, pid_t pid) {
    WaitWatch *watch = state;
    PidList threads = {0};
    procfs_threads(pid, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        find_thread(watch, (uint32_t)pid, (uint32_t)threads.items[i])->is_target = true;
        if (blocked_read(watch->blocked_event, pid, threads.items[i], &watch->probes->made) != BLOCKED_DENIED)
            continue;
        blocked_note(watch->blocked_event, pid, threads.items[i], &watch->probes->made);
        watch->was_denied = true;
    }
    vec_free(&threads);
}

static Cursor raw_data(const WaitWatch *watch, const struct perf_event_header *record) {
    Str raw = synthesize_read_sample(&events_at(watch->events, record_event(record))->written, record).raw;
    return host_cursor(raw.ptr, raw.len);
}

static void see(void *state, struct perf_event_header *header) {
    WaitWatch *watch = state;
    const SampleHead *sample = (const SampleHead *)header;
    const TaskRecord *task = (const TaskRecord *)header;
    if (header->type == PERF_RECORD_SWITCH || header->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        const RecordTrailer *trailer = record_trailer(header);
        bool is_blocked = (header->misc & (MISC_SWITCH_OUT | MISC_SWITCH_PREEMPTED)) == MISC_SWITCH_OUT;
        note_state(watch, find_thread(watch, trailer->pid, trailer->tid), trailer->time, is_blocked);
    } else if (header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT) {
        WatchedThread *thread = find_thread(watch, task->pid, task->tid);
        thread->has_ended = header->type == PERF_RECORD_EXIT || (thread->has_ended && task->time < thread->changed_at);
        note_state(watch, thread, task->time, false);
    } else if (header->type == PERF_RECORD_SAMPLE && record_event(header) == watch->stack_event &&
               !watch->has_host_pids && sample->tid != NO_ID) {
        idmap_set(&watch->tid_of_host_pid,
                  tracepoints_read(watch->sched_switch.own_pid, raw_data(watch, &sample->header)), sample->tid);
    }
}

// A waker from outside the recording has no record of its name.
static void name_outsider(WaitWatch *watch, const SampleHead *sample, uint32_t tid) {
    WatchedThread *thread = find_thread(watch, sample->pid, tid);
    if (thread->is_named || thread->is_target)
        return;
    thread->is_named = true;
    char *name = procfs_name((pid_t)tid);
    synthesize_name(&watch->probes->made, (pid_t)sample->pid, (pid_t)tid, str_from(name), sample->time - 1);
    free(name);
}

// Gives a wake-up of one of the targets the raw data of OWN_WAKE. Returns false for one that is not wanted.
static bool rewrite_wake(WaitWatch *watch, SampleHead *sample, bool is_bare) {
    Cursor raw = raw_data(watch, &sample->header);
    uint32_t fields[] = {(uint32_t)tracepoints_read(watch->sched_waking.woken_pid, raw),
                         (uint32_t)tracepoints_read(watch->sched_waking.flags, raw)};
    if (!watch->has_host_pids)
        fields[0] = idmap_get(&watch->tid_of_host_pid, fields[0]);
    if (raw.size < sizeof fields || !is_target(watch, fields[0], sample->time))
        return false;
    bool in_interrupt = fields[1] & TRACE_IN_INTERRUPT;
    bool in_target = is_target(watch, sample->tid, sample->time);
    if (is_bare && in_target && !in_interrupt)
        return false; // The waker's own event has it, with a stack.
    // Kernels from before 2026 give a wake-up to the woken thread's event too, with the stack of whatever was running.
    if (!is_bare && !in_target && !watch->probes->whole_machine)
        return false;
    memset((uint8_t *)raw.bytes, 0, raw.size);
    memcpy((uint8_t *)raw.bytes, fields, sizeof fields);
    if (is_bare && (in_interrupt || !sample->tid)) {
        // Whatever was interrupted has no part in the recording.
        sample->pid = (uint32_t)watch->threads.items[idmap_get(&watch->thread_of_tid, fields[0])].pid;
        sample->tid = fields[0];
    } else if (is_bare) {
        name_outsider(watch, sample, sample->pid);
        name_outsider(watch, sample, sample->tid);
    }
    return true;
}

// Stacks that are lost are no news: their time has no stack.
static bool take(void *state, struct perf_event_header *header) {
    WaitWatch *watch = state;
    uint32_t event = record_event(header);
    if (header->type == PERF_RECORD_LOST || header->type == PERF_RECORD_LOST_SAMPLES)
        return event == watch->switch_event;
    if (header->type != PERF_RECORD_SAMPLE)
        return true;
    SampleHead *sample = (SampleHead *)header;
    bool is_bare = event == watch->bare_wake_event;
    (is_bare ? &watch->bare_wakes : &watch->stacks)->tokens--;
    if (event != watch->stack_event)
        return rewrite_wake(watch, sample, is_bare);
    Cursor raw = raw_data(watch, &sample->header);
    memset((uint8_t *)raw.bytes, 0, raw.size);
    return sample->tid != 0;
}

static bool kernel_tells_all(const WaitWatch *watch) {
    return watch->wake_event != NO_ID && !watch->stacks.is_off;
}

// Each wait gets one look.
static void look_at_blocked(WaitWatch *watch) {
    uint64_t now = clock_now(), youngest = kernel_tells_all(watch) ? YOUNGEST_KNOWN_NS : YOUNGEST_WAIT_NS;
    size_t kept = 0, looks = 0;
    for (size_t i = 0; i < watch->blocked.count; i++) {
        WatchedThread *thread = &watch->threads.items[watch->blocked.items[i]];
        if (thread->wants_look && thread->changed_at + youngest <= now && looks++ < MOST_LOOKS) {
            watch->was_denied |=
                blocked_read(watch->blocked_event, thread->pid, thread->tid, &watch->probes->made) == BLOCKED_DENIED;
            thread->wants_look = false;
        }
        if ((thread->is_listed = thread->wants_look))
            watch->blocked.items[kept++] = watch->blocked.items[i];
    }
    watch->blocked.count = kept;
}

static int pace(const void *state) {
    return kernel_tells_all(state) ? INT_MAX : TICK_MILLISECONDS;
}

// A thread that is dropped too soon is met again at its next switch.
static void forget_ended_threads(WaitWatch *watch) {
    size_t count = watch->threads.count;
    if (count < watch->kept_threads + FORGOTTEN_THREADS)
        return;
    idmap_free(&watch->thread_of_tid);
    idmap_free(&watch->tid_of_host_pid);
    watch->threads.count = watch->blocked.count = 0;
    for (size_t i = 0; i < count; i++) {
        WatchedThread thread = watch->threads.items[i];
        if (thread.has_ended || !thread.is_target)
            continue;
        if (thread.is_listed)
            vec_push(&watch->blocked, (uint32_t)watch->threads.count);
        *find_thread(watch, (uint32_t)thread.pid, (uint32_t)thread.tid) = thread;
    }
    watch->kept_threads = watch->threads.count;
}

static void tick(void *state) {
    WaitWatch *watch = state;
    budget_settle(&watch->stacks, watch->events, clock_now());
    budget_settle(&watch->bare_wakes, watch->events, clock_now());
    look_at_blocked(watch);
    forget_ended_threads(watch);
}

static void finish(void *state, StrBuf *features) {
    (void)features;
    WaitWatch *watch = state;
    if (watch->was_denied && watch->stack_event == NO_ID)
        strbuf_add_text(&watch->probes->notes,
                        "waits have no stacks, as that takes the right to trace the process; run "
                        "perfwalk with sudo, or have it start the command\n");
}

static void close_probe(void *state) {
    WaitWatch *watch = state;
    vec_free(&watch->threads);
    idmap_free(&watch->thread_of_tid);
    idmap_free(&watch->tid_of_host_pid);
    vec_free(&watch->blocked);
    free(watch);
}

const Probe waits_probe = {open_probe, attach, see, take, tick, pace, finish, close_probe};
