#include "loaders/recorder/blocked.h"

#include "core/base/clock.h"
#include "loaders/formats/perf/layout.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

// The stack pointer and the program counter, as perf numbers them.
#if defined(__x86_64__)
#define TWO_REGISTERS 0x180u
#elif defined(__aarch64__)
#define TWO_REGISTERS 0x180000000u
#else
#define TWO_REGISTERS 0u
#endif

enum {
    PAGE = 4096,
    STACK_BYTES = 8 * PAGE,
    MUTEX_CONTENDED = 2
};

// A line of /proc/PID/task/TID/syscall. Outside a system call, as in a page fault, it has only the last two.
typedef struct {
    long number;
    uint64_t arguments[6], stack_pointer, program_counter;
} SystemCall;

// The raw data of OWN_BLOCKED, after its size.
typedef struct {
    uint64_t began;
    uint32_t holder, has_stack;
    char kind[OWN_KIND_BYTES];
} __attribute__((packed)) BlockedFields;

// The start of glibc's pthread_mutex_t.
typedef struct {
    uint32_t lock, recursions, owner, users, kind;
} GlibcMutex;

static const struct {
    long number;
    WaitKind kind;
} CALLS[] = {
    {SYS_futex, WAIT_FUTEX},
    {SYS_flock, WAIT_LOCK},
    {SYS_fcntl, WAIT_LOCK},
    {SYS_nanosleep, WAIT_SLEEP},
    {SYS_clock_nanosleep, WAIT_SLEEP},
    {SYS_wait4, WAIT_JOIN},
    {SYS_waitid, WAIT_JOIN},
    {SYS_clone, WAIT_JOIN},
    {SYS_ppoll, WAIT_POLL},
    {SYS_pselect6, WAIT_POLL},
    {SYS_epoll_pwait, WAIT_POLL},
    {SYS_accept4, WAIT_POLL},
    {SYS_read, WAIT_IO},
    {SYS_write, WAIT_IO},
    {SYS_readv, WAIT_IO},
    {SYS_writev, WAIT_IO},
    {SYS_pread64, WAIT_IO},
    {SYS_pwrite64, WAIT_IO},
    {SYS_preadv, WAIT_IO},
    {SYS_pwritev, WAIT_IO},
    {SYS_recvfrom, WAIT_IO},
    {SYS_sendto, WAIT_IO},
    {SYS_recvmsg, WAIT_IO},
    {SYS_sendmsg, WAIT_IO},
    {SYS_recvmmsg, WAIT_IO},
    {SYS_connect, WAIT_IO},
    {SYS_openat, WAIT_IO},
    {SYS_close, WAIT_IO},
    {SYS_getdents64, WAIT_IO},
    {SYS_fsync, WAIT_IO},
    {SYS_fdatasync, WAIT_IO},
    {SYS_sync, WAIT_IO},
    {SYS_msync, WAIT_IO},
    {SYS_sendfile, WAIT_IO},
    {SYS_splice, WAIT_IO},
    {SYS_io_getevents, WAIT_IO},
#if defined(__x86_64__)
    {SYS_semop, WAIT_LOCK},
    {SYS_semtimedop, WAIT_LOCK},
    {SYS_vfork, WAIT_JOIN},
    {SYS_poll, WAIT_POLL},
    {SYS_select, WAIT_POLL},
    {SYS_epoll_wait, WAIT_POLL},
    {SYS_accept, WAIT_POLL},
    {SYS_open, WAIT_IO},
#endif
#if defined(SYS_io_uring_enter)
    {SYS_io_uring_enter, WAIT_POLL},
#endif
#if defined(SYS_epoll_pwait2)
    {SYS_epoll_pwait2, WAIT_POLL},
#endif
};

RecordedEvent blocked_event(void) {
    RecordedEvent event = {"perfwalk:blocked", events_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY), .made_up = true};
    event.attr.config2 = OWN_EVENT_MARK + OWN_BLOCKED;
    event.attr.sample_period = 1;
    event.attr.sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    event.attr.sample_regs_user = TWO_REGISTERS;
    event.attr.sample_stack_user = STACK_BYTES;
    return event;
}

static bool read_thread_file(pid_t pid, pid_t tid, const char *name, StrBuf *text) {
    char path[64];
    snprintf(path, sizeof path, "task/%d/%s", tid, name);
    return procfs_read(pid, path, text);
}

static bool parse_call(Str line, SystemCall *call) {
    uint64_t words[8], number;
    size_t count = 0;
    *call = (SystemCall){.number = str_to_u64(str_cut(&line, ' '), 10, &number) ? (long)number : -1};
    while (count < COUNT_OF(words) && str_to_u64(str_skip(str_cut(&line, ' '), strlen("0x")), 16, &words[count]))
        count++;
    if (count < 2)
        return false;
    memcpy(call->arguments, words, (count - 2) * sizeof *words);
    call->stack_pointer = words[count - 2];
    call->program_counter = words[count - 1];
    return true;
}

// Returns how many bytes there were before the first page that cannot be read.
static size_t read_memory(pid_t tid, uint64_t address, void *bytes, size_t size) {
    struct iovec local = {bytes, size}, pages[STACK_BYTES / PAGE + 1];
    size_t count = 0;
    for (uint64_t end = address + size; address < end; count++) {
        size_t part = MIN(PAGE - address % PAGE, end - address);
        pages[count] = (struct iovec){(void *)(uintptr_t)address, part}; // NOLINT(performance-no-int-to-ptr)
        address += part;
    }
    ssize_t got = process_vm_readv(tid, &local, 1, pages, count, 0);
    return (size_t)MAX(got, 0);
}

static bool is_thread_of(pid_t pid, uint64_t tid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%u", pid, (uint32_t)tid);
    return access(path, F_OK) == 0;
}

static bool looks_like_mutex(const GlibcMutex *mutex) {
    bool has_small_counts = mutex->users <= UINT16_MAX && mutex->recursions <= UINT16_MAX && mutex->kind <= UINT16_MAX;
    return mutex->lock == MUTEX_CONTENDED && mutex->users > 0 && has_small_counts;
}

// Other locks keep no owner beside the futex. So the call must be the one that glibc makes for a mutex, the memory must
// look like one, and the owner must be a thread of the process.
static WaitKind read_futex(pid_t pid, pid_t tid, const SystemCall *call, uint32_t *holder) {
    uint32_t operation = (uint32_t)call->arguments[1], expected = (uint32_t)call->arguments[2];
    uint32_t command = operation & (uint32_t)FUTEX_CMD_MASK;
    bool awaits_thread = operation == (FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME) && expected > MUTEX_CONTENDED;
    if (awaits_thread && is_thread_of(pid, expected))
        return WAIT_JOIN;
    bool inherits_priority = command == FUTEX_LOCK_PI;
    bool is_contended = command == FUTEX_WAIT && expected == MUTEX_CONTENDED;
    if (!inherits_priority && !is_contended)
        return WAIT_FUTEX;
    GlibcMutex mutex;
    if (read_memory(tid, call->arguments[0], &mutex, sizeof mutex) != sizeof mutex)
        return WAIT_FUTEX;
    if (!inherits_priority && !looks_like_mutex(&mutex))
        return WAIT_FUTEX;
    uint32_t owner = inherits_priority ? mutex.lock & FUTEX_TID_MASK : mutex.owner;
    if (!is_thread_of(pid, owner))
        return WAIT_FUTEX;
    *holder = owner;
    return WAIT_LOCK;
}

// A poll of no files is a sleep.
static WaitKind kind_of_call(const SystemCall *call) {
    bool polls_nothing = (call->number == SYS_pselect6 && !(uint32_t)call->arguments[0]) ||
                         (call->number == SYS_ppoll && !call->arguments[1]);
    for (size_t i = 0; i < COUNT_OF(CALLS); i++)
        if (CALLS[i].number == call->number)
            return polls_nothing ? WAIT_SLEEP : CALLS[i].kind;
    return WAIT_OTHER;
}

static void add_sample(SampleHead head, BlockedFields fields, const SystemCall *call, Str stack, StrBuf *out) {
    head.header = (struct perf_event_header){PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 0};
    head.time = clock_now();
    head.ip = call->program_counter;
    fields.has_stack = stack.len > 0;
    SampleFields sample = {head, .raw = {(const char *)&fields, sizeof fields}, .stack = stack};
    const uint64_t registers[] = {call->stack_pointer, call->program_counter};
    if (stack.len) {
        sample.register_abi = PERF_SAMPLE_REGS_ABI_64;
        sample.registers = (Str){(const char *)registers, sizeof registers};
    }
    RecordedEvent event = blocked_event();
    synthesize_sample(out, &event.attr, &sample);
}

BlockedResult blocked_read(uint32_t event, pid_t pid, pid_t tid, StrBuf *out) {
    BlockedFields fields = {.began = clock_now()};
    SystemCall call;
    StrBuf text = {0};
    bool is_readable = read_thread_file(pid, tid, "syscall", &text);
    bool is_denied = !is_readable && (errno == EACCES || errno == EPERM);
    bool is_blocked = is_readable && parse_call(str_trim(strbuf_str(&text)), &call);
    strbuf_free(&text);
    if (!is_blocked)
        return is_denied ? BLOCKED_DENIED : BLOCKED_NOT;
    // The kernel's own threads have no stack here, and a 32-bit process has other numbers for its calls.
    bool is_native = TWO_REGISTERS && call.stack_pointer > UINT32_MAX;
    WaitKind kind = is_native ? kind_of_call(&call) : WAIT_OTHER;
    uint32_t holder = 0;
    if (kind == WAIT_FUTEX)
        kind = read_futex(pid, tid, &call, &holder);
    fields.holder = holder;
    snprintf(fields.kind, sizeof fields.kind, "%s", wait_id(kind));
    // On our own stack, the uncut copy would get into a recording of the whole machine.
    char *stack = memory_alloc(STACK_BYTES, 1);
    size_t size = is_native ? read_memory(tid, call.stack_pointer, stack, STACK_BYTES) : 0;
    add_sample((SampleHead){.id = event_id(event), .pid = (uint32_t)pid, .tid = (uint32_t)tid}, fields, &call,
               (Str){stack, size}, out);
    free(stack);
    return BLOCKED_READ;
}

// The state follows the name, which stands in brackets and may hold any.
void blocked_note(uint32_t event, pid_t pid, pid_t tid, StrBuf *out) {
    BlockedFields fields = {.began = clock_now()};
    StrBuf text = {0};
    if (read_thread_file(pid, tid, "stat", &text)) {
        Str state = str_skip(strbuf_str(&text), str_find_last_char(strbuf_str(&text), ')'));
        if (str_starts(state, ") S") || str_starts(state, ") D"))
            add_sample((SampleHead){.id = event_id(event), .pid = (uint32_t)pid, .tid = (uint32_t)tid}, fields,
                       &(SystemCall){0}, (Str){0}, out);
    }
    strbuf_free(&text);
}
