#include "core/model/wait_names.h"

enum {
    MOST_FRAMES = 48,  // Of a stack, from its end, in which a name is believed.
    MOST_WRAPPERS = 3, // Frames between a system call and the C function that is named after it.
    UNASKED = 0,
    NO_RULE = UINT8_MAX
};

// A later rank overrides an earlier one: a sleep may be built on a condition, and that on a futex.
typedef enum {
    RANK_NONE,
    RANK_SYSTEM_CALL, // Counts only in the kernel, and in the innermost frames outside it.
    RANK_PRIMITIVE,
    RANK_PURPOSE,
    RANK_SCHEDULER // No kind: the frame and those below it fold away.
} Rank;

// Names are separated by spaces, and match without leading underscores and parameters. A `*` at either end is any text.
static const struct {
    bool in_kernel;
    Rank rank;
    WaitKind kind;
    const char *names;
} RULES[] = {
    {true, RANK_SCHEDULER, WAIT_IO, "io_schedule*"},
    {true, RANK_SCHEDULER, WAIT_NONE,
     "schedule schedule_timeout* schedule_hrtimeout* schedule_preempt_disabled schedule_rtlock preempt_schedule* "
     "cond_resched* finish_task_switch* context_switch perf_trace_sched_* traceiter_sched_* perf_event_task_sched_* "
     "irqentry_exit* exit_to_user_mode_* syscall_exit_to_user_mode* asm_sysvec_* asm_common_interrupt "
     "SwapContext* KiSwapContext KiSwapThread KiCommitThreadWait"},
    {true, RANK_SYSTEM_CALL, WAIT_FUTEX, "futex_wait* futex_do_wait do_futex"},
    {true, RANK_SYSTEM_CALL, WAIT_SLEEP, "do_nanosleep hrtimer_nanosleep msleep* usleep_range* KeDelayExecutionThread"},
    {true, RANK_SYSTEM_CALL, WAIT_JOIN, "do_wait kernel_wait4 kernel_waitid wait_for_vfork_done kernel_clone"},
    {true, RANK_SYSTEM_CALL, WAIT_POLL,
     "ep_poll do_epoll_wait do_sys_poll do_select core_sys_select inet_csk_accept unix_accept io_cqring_wait "
     "worker_thread smpboot_thread_fn rcu_gp_kthread KeRemoveQueue*"},
    {true, RANK_SYSTEM_CALL, WAIT_IO,
     "vfs_* ksys_read ksys_write *pipe_read *pipe_write sock_recvmsg sock_sendmsg sys_recv* sys_send* sys_connect* "
     "do_fsync do_sys_open* do_splice* do_sendfile filemap_fault do_swap_page read_events NtReadFile NtWriteFile "
     "NtFlushBuffersFile*"},
    {true, RANK_PRIMITIVE, WAIT_LOCK,
     "mutex_lock* rwsem_down_* rt_mutex_* futex_lock_pi locks_lock_* fcntl_setlk do_semtimedop"},

    {false, RANK_SYSTEM_CALL, WAIT_FUTEX, "futex_wait futex_abstimed_wait* runtime.futex* NtWaitForAlertByThreadId"},
    {false, RANK_SYSTEM_CALL, WAIT_SLEEP,
     "nanosleep clock_nanosleep* usleep sleep runtime.usleep* NtDelayExecution ZwDelayExecution"},
    {false, RANK_SYSTEM_CALL, WAIT_JOIN, "wait4 waitpid waitid vfork"},
    {false, RANK_SYSTEM_CALL, WAIT_POLL,
     "poll ppoll select pselect epoll_wait epoll_pwait* accept accept4 NtRemoveIoCompletion* "
     "NtWaitForWorkViaWorkerFactory NtUserGetMessage"},
    {false, RANK_SYSTEM_CALL, WAIT_IO,
     "read write pread pread64 pwrite pwrite64 readv writev recv recvfrom recvmsg send sendto sendmsg connect fsync "
     "fdatasync open open64 openat read_nocancel NtReadFile NtWriteFile"},
    {false, RANK_PRIMITIVE, WAIT_CONDITION,
     "pthread_cond_wait pthread_cond_timedwait* pthread_cond_clockwait* pthread_barrier_wait sem_wait sem_timedwait "
     "sem_clockwait new_sem_wait* gomp_barrier_wait* gomp_team_barrier_wait* std::condition_variable::wait* "
     "std::__atomic_futex_unsigned_base::* *Condvar::wait* *Parker::park* std::thread::park* "
     "runtime.notesleep runtime.notetsleep* RtlSleepConditionVariable*"},
    {false, RANK_PURPOSE, WAIT_LOCK,
     "pthread_mutex_lock pthread_mutex_timedlock pthread_mutex_clocklock pthread_mutex_cond_lock pthread_rwlock_* "
     "lll_lock_wait* flock lockf *Mutex::lock_contended *RwLock::read_contended *RwLock::write_contended "
     "*Mutex::lock_slow *RwLock::lock_shared_slow *RwLock::lock_exclusive_slow *Mutex::LockSlow* take_gil "
     "ObjectMonitor::enter* runtime.lock2 RtlEnterCriticalSection RtlpEnterCriticalSection* RtlAcquireSRWLock*"},
    {false, RANK_PURPOSE, WAIT_JOIN,
     "pthread_join pthread_clockjoin_ex pthread_timedjoin_np std::thread::join *Thread::join *JoinHandle<T>::join "
     "ThreadHandle_join"},
    {false, RANK_PURPOSE, WAIT_SLEEP, "JVM_Sleep* time_sleep pysleep"},
};

static bool name_matches(Str name, Str pattern) {
    bool any_start = str_eat(&pattern, "*"), any_end = str_eat_suffix(&pattern, "*");
    if (any_start && any_end)
        return name.len && memmem(name.ptr, name.len, pattern.ptr, pattern.len);
    if (any_start)
        name = str_skip(name, name.len - MIN(name.len, pattern.len));
    return str_equal(any_end ? str_slice(name, 0, pattern.len) : name, pattern);
}

// glibc calls its own functions by aliases such as __GI___libc_read.
static Str plain_name(Str name) {
    name = str_cut(&name, '(');
    name = str_cut(&name, '@');
    while (str_eat(&name, "_") || str_eat(&name, "GI_") || str_eat(&name, "libc_"))
        continue;
    return name;
}

// The index of the function's rule, plus one.
static uint8_t find_rule(const Symbols *symbols, FunctionId id) {
    const Function *function = symbols_function(symbols, id);
    Str name = plain_name(strpool_str(&symbols->strings, function->name));
    for (size_t i = 0; function->kind == FUNCTION_CODE && i < COUNT_OF(RULES); i++)
        for (Str rest = str_from(RULES[i].names); RULES[i].in_kernel == !!(function->flags & FRAME_KERNEL) && rest.len;)
            if (name_matches(name, str_cut(&rest, ' ')))
                return (uint8_t)(i + 1);
    return NO_RULE;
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
    uint8_t *rule = &namer->rules[function];
    if (*rule == UNASKED)
        *rule = find_rule(namer->profile->symbols, function);
    if (*rule == NO_RULE)
        return;
    Rank rank = RULES[*rule - 1].rank;
    WaitKind kind = RULES[*rule - 1].kind;
    if (rank == RANK_SCHEDULER) {
        reading->end.caller = reading->user_locations ? reading->end.caller : parent;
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
        reading.user_locations += !(symbols->frames.items[run.first].flags & FRAME_KERNEL);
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
    if (!namer->rules)
        namer->rules = memory_zeroed(namer->profile->symbols->functions.count, 1);
    uint32_t index = idmap_intern(&namer->index_of_stack, stack, (uint32_t)namer->ends.count);
    if (index == namer->ends.count)
        vec_push(&namer->ends, read_stack(namer, last.parent, location->wait));
    return namer->ends.items[index];
}

void wait_namer_free(WaitNamer *namer) {
    free(namer->rules);
    idmap_free(&namer->index_of_stack);
    vec_free(&namer->ends);
}
