#include "core/model/wait_names.h"

#include "core/base/match.h"

enum {
    MOST_FRAMES = 48, // Of a stack, from its end, in which a name is believed.
    MOST_WRAPPERS = 3 // Frames between a system call and the C function that is named after it.
};

// A later rank overrides an earlier one: a sleep may be built on a condition, and that on a futex.
typedef enum {
    RANK_NONE,
    RANK_SYSTEM_CALL, // Counts only in the kernel, and in the innermost frames outside it.
    RANK_PRIMITIVE,
    RANK_PURPOSE,
    RANK_SCHEDULER // No kind: the frame and those below it fold away.
} Rank;

// What a name tells of the wait.
typedef enum {
    CLUE_UNASKED,
    CLUE_NONE,
    CLUE_IO_SCHEDULER,
    CLUE_SCHEDULER,
    CLUE_FUTEX_CALL,
    CLUE_SLEEP_CALL,
    CLUE_JOIN_CALL,
    CLUE_POLL_CALL,
    CLUE_IO_CALL,
    CLUE_LOCK_PRIMITIVE,
    CLUE_CONDITION_PRIMITIVE,
    CLUE_LOCK,
    CLUE_JOIN,
    CLUE_SLEEP
} Clue;

static const struct {
    Rank rank;
    WaitKind kind;
} CLUES[] = {
    [CLUE_IO_SCHEDULER] = {RANK_SCHEDULER, WAIT_IO},
    [CLUE_SCHEDULER] = {RANK_SCHEDULER, WAIT_NONE},
    [CLUE_FUTEX_CALL] = {RANK_SYSTEM_CALL, WAIT_FUTEX},
    [CLUE_SLEEP_CALL] = {RANK_SYSTEM_CALL, WAIT_SLEEP},
    [CLUE_JOIN_CALL] = {RANK_SYSTEM_CALL, WAIT_JOIN},
    [CLUE_POLL_CALL] = {RANK_SYSTEM_CALL, WAIT_POLL},
    [CLUE_IO_CALL] = {RANK_SYSTEM_CALL, WAIT_IO},
    [CLUE_LOCK_PRIMITIVE] = {RANK_PRIMITIVE, WAIT_LOCK},
    [CLUE_CONDITION_PRIMITIVE] = {RANK_PRIMITIVE, WAIT_CONDITION},
    [CLUE_LOCK] = {RANK_PURPOSE, WAIT_LOCK},
    [CLUE_JOIN] = {RANK_PURPOSE, WAIT_JOIN},
    [CLUE_SLEEP] = {RANK_PURPOSE, WAIT_SLEEP},
};

// A function's name, without leading underscores and parameters, by where it runs.
typedef enum {
    FIELD_KERNEL,
    FIELD_USER,
    FIELD_COUNT
} Field;

// The first rule that matches decides.
static const MatchRule RULES[] = {
    {FIELD_KERNEL, MATCH_START, CLUE_IO_SCHEDULER, WORDS("io_schedule")},
    {FIELD_KERNEL, MATCH_WHOLE, CLUE_SCHEDULER,
     WORDS("schedule", "schedule_preempt_disabled", "schedule_rtlock", "context_switch", "asm_common_interrupt",
           "KiSwapContext", "KiSwapThread", "KiCommitThreadWait")},
    {FIELD_KERNEL, MATCH_START, CLUE_SCHEDULER,
     WORDS("schedule_timeout", "schedule_hrtimeout", "preempt_schedule", "cond_resched", "finish_task_switch",
           "perf_trace_sched_", "traceiter_sched_", "perf_event_task_sched_", "irqentry_exit", "exit_to_user_mode_",
           "syscall_exit_to_user_mode", "asm_sysvec_", "SwapContext")},
    {FIELD_KERNEL, MATCH_WHOLE, CLUE_FUTEX_CALL, WORDS("futex_do_wait", "do_futex")},
    {FIELD_KERNEL, MATCH_START, CLUE_FUTEX_CALL, WORDS("futex_wait")},
    {FIELD_KERNEL, MATCH_WHOLE, CLUE_SLEEP_CALL, WORDS("do_nanosleep", "hrtimer_nanosleep", "KeDelayExecutionThread")},
    {FIELD_KERNEL, MATCH_START, CLUE_SLEEP_CALL, WORDS("msleep", "usleep_range")},
    {FIELD_KERNEL, MATCH_WHOLE, CLUE_JOIN_CALL,
     WORDS("do_wait", "kernel_wait4", "kernel_waitid", "wait_for_vfork_done", "kernel_clone")},
    {FIELD_KERNEL, MATCH_WHOLE, CLUE_POLL_CALL,
     WORDS("ep_poll", "do_epoll_wait", "do_sys_poll", "do_select", "core_sys_select", "inet_csk_accept", "unix_accept",
           "io_cqring_wait", "worker_thread", "smpboot_thread_fn", "rcu_gp_kthread")},
    {FIELD_KERNEL, MATCH_START, CLUE_POLL_CALL, WORDS("KeRemoveQueue")},
    {FIELD_KERNEL, MATCH_WHOLE, CLUE_IO_CALL,
     WORDS("ksys_read", "ksys_write", "sock_recvmsg", "sock_sendmsg", "do_fsync", "do_sendfile", "filemap_fault",
           "do_swap_page", "read_events", "NtReadFile", "NtWriteFile")},
    {FIELD_KERNEL, MATCH_START, CLUE_IO_CALL,
     WORDS("vfs_", "sys_recv", "sys_send", "sys_connect", "do_sys_open", "do_splice", "NtFlushBuffersFile")},
    {FIELD_KERNEL, MATCH_END, CLUE_IO_CALL, WORDS("pipe_read", "pipe_write")},
    {FIELD_KERNEL, MATCH_WHOLE, CLUE_LOCK_PRIMITIVE, WORDS("futex_lock_pi", "fcntl_setlk", "do_semtimedop")},
    {FIELD_KERNEL, MATCH_START, CLUE_LOCK_PRIMITIVE, WORDS("mutex_lock", "rwsem_down_", "rt_mutex_", "locks_lock_")},

    {FIELD_USER, MATCH_WHOLE, CLUE_FUTEX_CALL, WORDS("futex_wait", "NtWaitForAlertByThreadId")},
    {FIELD_USER, MATCH_START, CLUE_FUTEX_CALL, WORDS("futex_abstimed_wait", "runtime.futex")},
    {FIELD_USER, MATCH_WHOLE, CLUE_SLEEP_CALL,
     WORDS("nanosleep", "usleep", "sleep", "NtDelayExecution", "ZwDelayExecution")},
    {FIELD_USER, MATCH_START, CLUE_SLEEP_CALL, WORDS("clock_nanosleep", "runtime.usleep")},
    {FIELD_USER, MATCH_WHOLE, CLUE_JOIN_CALL, WORDS("wait4", "waitpid", "waitid", "vfork")},
    {FIELD_USER, MATCH_WHOLE, CLUE_POLL_CALL,
     WORDS("poll", "ppoll", "select", "pselect", "epoll_wait", "accept", "accept4", "NtWaitForWorkViaWorkerFactory",
           "NtUserGetMessage")},
    {FIELD_USER, MATCH_START, CLUE_POLL_CALL, WORDS("epoll_pwait", "NtRemoveIoCompletion")},
    {FIELD_USER, MATCH_WHOLE, CLUE_IO_CALL,
     WORDS("read", "write", "pread", "pread64", "pwrite", "pwrite64", "readv", "writev", "recv", "recvfrom", "recvmsg",
           "send", "sendto", "sendmsg", "connect", "fsync", "fdatasync", "open", "open64", "openat", "read_nocancel",
           "NtReadFile", "NtWriteFile")},
    {FIELD_USER, MATCH_WHOLE, CLUE_CONDITION_PRIMITIVE,
     WORDS("pthread_cond_wait", "pthread_barrier_wait", "sem_wait", "sem_timedwait", "sem_clockwait",
           "runtime.notesleep")},
    {FIELD_USER, MATCH_START, CLUE_CONDITION_PRIMITIVE,
     WORDS("pthread_cond_timedwait", "pthread_cond_clockwait", "new_sem_wait", "gomp_barrier_wait",
           "gomp_team_barrier_wait", "std::condition_variable::wait", "std::__atomic_futex_unsigned_base::",
           "std::thread::park", "runtime.notetsleep", "RtlSleepConditionVariable")},
    {FIELD_USER, MATCH_ANYWHERE, CLUE_CONDITION_PRIMITIVE, WORDS("Condvar::wait", "Parker::park")},
    {FIELD_USER, MATCH_WHOLE, CLUE_LOCK,
     WORDS("pthread_mutex_lock", "pthread_mutex_timedlock", "pthread_mutex_clocklock", "pthread_mutex_cond_lock",
           "flock", "lockf", "take_gil", "runtime.lock2", "RtlEnterCriticalSection")},
    {FIELD_USER, MATCH_START, CLUE_LOCK,
     WORDS("pthread_rwlock_", "lll_lock_wait", "ObjectMonitor::enter", "RtlpEnterCriticalSection",
           "RtlAcquireSRWLock")},
    {FIELD_USER, MATCH_END, CLUE_LOCK,
     WORDS("Mutex::lock_contended", "RwLock::read_contended", "RwLock::write_contended", "Mutex::lock_slow",
           "RwLock::lock_shared_slow", "RwLock::lock_exclusive_slow")},
    {FIELD_USER, MATCH_ANYWHERE, CLUE_LOCK, WORDS("Mutex::LockSlow")},
    {FIELD_USER, MATCH_WHOLE, CLUE_JOIN,
     WORDS("pthread_join", "pthread_clockjoin_ex", "pthread_timedjoin_np", "std::thread::join", "ThreadHandle_join")},
    {FIELD_USER, MATCH_END, CLUE_JOIN, WORDS("Thread::join", "JoinHandle<T>::join")},
    {FIELD_USER, MATCH_WHOLE, CLUE_SLEEP, WORDS("time_sleep", "pysleep")},
    {FIELD_USER, MATCH_START, CLUE_SLEEP, WORDS("JVM_Sleep")},
};

// glibc calls its own functions by aliases such as __GI___libc_read.
static Str plain_name(Str name) {
    name = str_cut(&name, '(');
    name = str_cut(&name, '@');
    while (str_eat(&name, "_") || str_eat(&name, "GI_") || str_eat(&name, "libc_"))
        continue;
    return name;
}

static Clue find_clue(const Symbols *symbols, FunctionId id) {
    static MatchTable table = {.rules = RULES, .count = COUNT_OF(RULES)};
    const Function *function = symbols_function(symbols, id);
    if (function->kind != FUNCTION_CODE)
        return CLUE_NONE;
    Str fields[FIELD_COUNT] = {0};
    Field field = function->flags & FRAME_KERNEL ? FIELD_KERNEL : FIELD_USER;
    fields[field] = plain_name(strpool_str(&symbols->strings, function->name));
    return match_verdict(&table, fields, FIELD_COUNT, CLUE_NONE);
}

typedef struct {
    WaitEnd end;
    Rank rank;
    unsigned user_locations; // That have been passed.
} Reading;

// Only what is built on a futex can turn out to be something else.
static bool can_become(WaitKind known, Rank rank) {
    return known == WAIT_OTHER || (rank > RANK_SYSTEM_CALL && (known == WAIT_FUTEX || known == WAIT_CONDITION));
}

static void read_frame(WaitNamer *namer, Reading *reading, FunctionId function, StackId parent) {
    if (namer->clues[function] == CLUE_UNASKED)
        namer->clues[function] = (uint8_t)find_clue(namer->profile->symbols, function);
    Rank rank = CLUES[namer->clues[function]].rank;
    WaitKind kind = CLUES[namer->clues[function]].kind;
    if (rank == RANK_SCHEDULER) {
        if (!reading->user_locations)
            reading->end.caller = parent;
        rank = RANK_SYSTEM_CALL;
    }
    bool too_far = rank == RANK_SYSTEM_CALL && reading->user_locations > MOST_WRAPPERS;
    if (kind && !too_far && rank > reading->rank && can_become(reading->end.kind, rank)) {
        reading->end.kind = kind;
        reading->rank = rank;
    }
}

static WaitEnd read_stack(WaitNamer *namer, StackId stack, WaitKind kind) {
    const Stack *stacks = namer->profile->recording->stacks.items;
    const Symbols *symbols = namer->profile->symbols;
    Reading reading = {.end = {stack, kind}};
    for (unsigned depth = 0; stack != NO_ID && depth < MOST_FRAMES; stack = stacks[stack].parent, depth++) {
        FrameRun run = symbols->runs[stacks[stack].location];
        if (!(symbols->frames.items[run.first].flags & FRAME_KERNEL))
            reading.user_locations++;
        for (uint32_t i = run.count; i-- > 0;)
            read_frame(namer, &reading, symbols->frames.items[run.first + i].function, stacks[stack].parent);
    }
    return reading.end;
}

WaitEnd wait_namer_end(WaitNamer *namer, StackId stack) {
    const Recording *recording = namer->profile->recording;
    Stack last = recording->stacks.items[stack];
    const Location *location = &recording->locations.items[last.location];
    if (location->wait == WAIT_NONE)
        return (WaitEnd){stack, WAIT_NONE};
    if (!namer->clues)
        namer->clues = memory_zeroed(namer->profile->symbols->functions.count, 1);
    uint32_t index = idmap_intern(&namer->index_of_stack, stack, (uint32_t)namer->ends.count);
    if (index == namer->ends.count)
        vec_push(&namer->ends, read_stack(namer, last.parent, location->wait));
    return namer->ends.items[index];
}

void wait_namer_free(WaitNamer *namer) {
    free(namer->clues);
    idmap_free(&namer->index_of_stack);
    vec_free(&namer->ends);
}
