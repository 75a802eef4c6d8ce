#include "loaders/recorder/events.h"

#include "core/base/cursor.h"
#include "core/base/hash.h"
#include "core/base/thread.h"
#include "loaders/formats/perf/layout.h"
#include "loaders/system/system_file.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// The registers that unwinding may need, as perf numbers them.
#if defined(__x86_64__)
#define USER_REGISTERS 0xff01ffu
#elif defined(__aarch64__)
#define USER_REGISTERS 0x1ffffffffu
#else
#define USER_REGISTERS 0u
#endif

enum {
    WORD = sizeof(uint64_t),
    MOST_CPUS = 8192,
    SMALLEST_RING = 64 << 10,
    USUAL_RING = 512 << 10,    // What any user may lock for each CPU.
    SET_BYTES = 64 << 20,      // With many CPUs, rings shrink towards USUAL_RING to keep a set within this.
    SPARE_DESCRIPTORS = 32,    // Left for the rest of the program.
    MOST_DESCRIPTORS = 1 << 20 // The kernel's default for fs.nr_open.
};

typedef struct {
    cpu_set_t parts[MOST_CPUS / CPU_SETSIZE];
} CpuSet;

// A ring belongs to a dummy event on this process, so that it outlives the threads that write to it.
typedef struct {
    int fd;
    size_t size; // Of the data, which follows one page of control.
    struct perf_event_mmap_page *control;
} Ring;

// An event on one thread and CPU.
typedef struct {
    uint32_t event;
    int fd; // -1 once a Keeper has it.
} OpenEvent;

// The limit on descriptors counts each table of them apart. When they run out, they are handed to a thread with a table
// of its own, which keeps their events open. Those events can then no longer be switched or read.
typedef struct {
    pthread_t thread;
    sem_t ready, done;
    bool *keeps; // For each descriptor.
    int count;
    bool has_table;
} Keeper;

typedef struct {
    RecordedEvent public;
    uint32_t divisor;
    uint64_t arrived;
    int trial; // Or -1. It stays open, because closing the last event of a tracepoint takes tens of milliseconds.
} EventRow;

struct Events {
    VEC(int) cpus;
    VEC(size_t) set_bytes;
    VEC(Ring) rings; // By set, and then by CPU.
    VEC(EventRow) rows;
    VEC(OpenEvent) opened;
    VEC(Keeper *) keepers;
    IdMap opened_of_id; // By the kernel's id.
    IdMap sources;      // For a thread, CPU and event: the one opened event whose records count.
    bool no_duplicates;
    int descriptor_limit;
    StrBuf raw;                                     // Of the sample in hand.
    uint64_t whole_record[(UINT16_MAX + 1) / WORD]; // For one that wraps round the end of its ring.
};

// The monotonic clock is the one that JIT compilers stamp their dumps with.
struct perf_event_attr events_attr(uint32_t type, uint64_t config) {
    return (struct perf_event_attr){.type = type,
                                    .size = PERF_ATTR_SIZE_VER5,
                                    .config = config,
                                    .sample_type = COMMON_SAMPLE_FIELDS,
                                    .read_format = READ_LOST,
                                    .disabled = 1,
                                    .inherit = 1,
                                    .sample_id_all = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
}

void events_attr_add_stacks(struct perf_event_attr *attr, uint32_t copy_bytes) {
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->sample_regs_user = USER_REGISTERS;
    if (!attr->sample_regs_user)
        return;
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_stack_user = copy_bytes;
}

static bool has_both_stacks(const struct perf_event_attr *attr) {
    uint64_t both = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER;
    return (attr->sample_type & (both | PERF_SAMPLE_RAW)) == both && !attr->exclude_callchain_user && !attr->config2;
}

int events_open_one(const struct perf_event_attr *attr, pid_t tid, int cpu) {
    return (int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

// The list reads as "0-3,8-11".
static void read_listed_cpus(CpuSet *set) {
    StrBuf text = {0};
    (void)system_file_read("/sys/devices/system/cpu/online", &text);
    for (Str rest = str_trim(strbuf_str(&text)); rest.len;) {
        Str range = str_cut(&rest, ',');
        uint64_t first = 0, last = 0;
        (void)str_to_u64(str_cut(&range, '-'), 10, &first);
        if (!str_to_u64(range, 10, &last))
            last = first;
        for (uint64_t cpu = first; cpu <= last && cpu < MOST_CPUS; cpu++)
            CPU_SET_S(cpu, sizeof *set, set->parts);
    }
    strbuf_free(&text);
}

// Asked for every CPU, the kernel grants those that are online and in our cpuset, wherever we were pinned.
static void read_usable_cpus(CpuSet *set) {
    CpuSet pinned = {0}, all;
    memset(&all, 0xff, sizeof all);
    sched_getaffinity(0, sizeof pinned, pinned.parts);
    sched_setaffinity(0, sizeof all, all.parts);
    sched_getaffinity(0, sizeof *set, set->parts);
    sched_setaffinity(0, sizeof pinned, pinned.parts);
}

// In a container with lxcfs, the list has CPUs 0 to N-1 for a quota of N, wherever the program runs. On a host it has
// those that only other cpusets may use.
static void find_cpus(Events *events) {
    CpuSet listed = {0}, usable = {0};
    read_listed_cpus(&listed);
    read_usable_cpus(&usable);
    for (size_t cpu = 0; cpu < MOST_CPUS; cpu++)
        if (CPU_ISSET_S(cpu, sizeof listed, listed.parts) || CPU_ISSET_S(cpu, sizeof usable, usable.parts))
            vec_push(&events->cpus, (int)cpu);
}

bool events_has_unlisted_cpus(void) {
    CpuSet listed = {0}, usable = {0};
    read_listed_cpus(&listed);
    read_usable_cpus(&usable);
    CPU_OR_S(sizeof usable, usable.parts, usable.parts, listed.parts);
    return !CPU_EQUAL_S(sizeof usable, usable.parts, listed.parts);
}

uint32_t events_cpu_limit(const Events *events) {
    return (uint32_t)vec_last(&events->cpus) + 1;
}

static int raise_descriptor_limit(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    // Only root can raise the hard limit.
    bool is_raised = limit.rlim_max < MOST_DESCRIPTORS &&
                     setrlimit(RLIMIT_NOFILE, &(struct rlimit){MOST_DESCRIPTORS, MOST_DESCRIPTORS}) == 0;
    if (!is_raised)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    getrlimit(RLIMIT_NOFILE, &limit);
    return (int)MIN(limit.rlim_cur, INT32_MAX);
}

Events *events_new(void) {
    Events *events = memory_zeroed(1, sizeof *events);
    find_cpus(events);
    events->descriptor_limit = raise_descriptor_limit();
    return events;
}

unsigned events_add_rings(Events *events, size_t bytes) {
    while (bytes > USUAL_RING && bytes * events->cpus.count > SET_BYTES)
        bytes /= 2;
    vec_push(&events->set_bytes, bytes);
    return (unsigned)events->set_bytes.count - 1;
}

// Newest first: Linux 6.0, 5.12 and 5.1.
static bool leave_out_newest_detail(struct perf_event_attr *attr) {
    if (attr->read_format)
        attr->read_format = 0;
    else if (attr->build_id)
        attr->build_id = 0;
    else if (attr->ksymbol)
        attr->ksymbol = 0;
    else
        return false;
    return true;
}

// No sample holds counters, and an older perf refuses a format that it does not know.
static struct perf_event_attr written_attr(struct perf_event_attr attr) {
    attr.read_format = 0;
    if (has_both_stacks(&attr))
        attr.sample_type |= PERF_SAMPLE_RAW;
    if (attr.type == PERF_TYPE_TRACEPOINT) { // Its probe rewrites the raw data: see OwnEvent.
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_DUMMY;
    }
    return attr;
}

// Returns a descriptor, or -1.
static int try_event(const Events *events, RecordedEvent *event) {
    for (;;) {
        int fd = events_open_one(&event->attr, event->whole_cpus ? -1 : 0, events->cpus.items[0]);
        if (fd >= 0 || errno != EINVAL || !leave_out_newest_detail(&event->attr))
            return fd;
    }
}

uint32_t events_add(Events *events, RecordedEvent event) {
    int fd = -1;
    if (!event.made_up) {
        fd = try_event(events, &event);
        if (fd < 0)
            return NO_ID;
    }
    event.written = written_attr(event.attr);
    vec_push(&events->rows, (EventRow){event, .divisor = 1, .trial = fd});
    return (uint32_t)events->rows.count - 1;
}

const RecordedEvent *events_at(const Events *events, size_t index) {
    return index < events->rows.count ? &events->rows.items[index].public : NULL;
}

static size_t mapping_size(const Ring *ring) {
    return (size_t)getpagesize() + ring->size;
}

static bool map_ring(Events *events, int cpu, size_t bytes) {
    Ring ring = {.size = MAX(bytes, (size_t)getpagesize())};
    struct perf_event_attr attr = events_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.read_format = 0;
    attr.inherit = 0;
    attr.exclude_kernel = attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)(ring.size / 4);
    ring.fd = events_open_one(&attr, getpid(), cpu);
    if (ring.fd < 0)
        return false;
    ring.control = mmap(NULL, mapping_size(&ring), PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0);
    if (ring.control == MAP_FAILED) {
        close(ring.fd);
        return false;
    }
    vec_push(&events->rings, ring);
    return true;
}

static void unmap_rings(Events *events) {
    while (events->rings.count) {
        Ring ring = vec_pop(&events->rings);
        munmap(ring.control, mapping_size(&ring));
        close(ring.fd);
    }
}

static bool map_rings(Events *events) {
    for (size_t set = 0; set < events->set_bytes.count; set++)
        for (size_t cpu = 0; cpu < events->cpus.count; cpu++)
            if (!map_ring(events, events->cpus.items[cpu], events->set_bytes.items[set]))
                return false;
    return true;
}

static bool halve_rings(Events *events) {
    bool halved = false;
    for (size_t set = 0; set < events->set_bytes.count; set++) {
        if (events->set_bytes.items[set] > SMALLEST_RING) {
            events->set_bytes.items[set] /= 2;
            halved = true;
        }
    }
    return halved;
}

bool events_map(Events *events) {
    while (!map_rings(events)) {
        int failure = errno;
        unmap_rings(events);
        errno = failure;
        bool is_too_large = failure == EPERM || failure == ENOMEM;
        if (!is_too_large || !halve_rings(events))
            return false;
    }
    return true;
}

static void *keep_descriptors(void *data) {
    Keeper *keeper = data;
    keeper->has_table = unshare(CLONE_FILES) == 0;
    for (int fd = 0; fd < keeper->count && keeper->has_table; fd++)
        if (!keeper->keeps[fd])
            syscall(SYS_close, fd);
    sem_post(&keeper->ready);
    while (sem_wait(&keeper->done) != 0)
        continue;
    return NULL;
}

// Frees the descriptors of all events on threads, which are enabled first.
static void hand_to_keeper(Events *events) {
    Keeper *keeper = memory_zeroed(1, sizeof *keeper);
    keeper->count = events->descriptor_limit;
    keeper->keeps = memory_zeroed((size_t)keeper->count, sizeof *keeper->keeps);
    sem_init(&keeper->ready, 0, 0);
    sem_init(&keeper->done, 0, 0);
    OpenEvent *end = vec_end(&events->opened);
    for (const OpenEvent *opened = events->opened.items; opened < end; opened++)
        if (opened->fd >= 0)
            keeper->keeps[opened->fd] = !events_at(events, opened->event)->whole_cpus;
    bool started = thread_start(&keeper->thread, keep_descriptors, keeper);
    while (started && sem_wait(&keeper->ready) != 0)
        continue;
    for (OpenEvent *opened = events->opened.items; opened < end && keeper->has_table; opened++) {
        if (opened->fd < 0 || !keeper->keeps[opened->fd])
            continue;
        if (!events_at(events, opened->event)->attr.enable_on_exec)
            ioctl(opened->fd, PERF_EVENT_IOC_ENABLE, 0);
        close(opened->fd);
        opened->fd = -1;
    }
    free(keeper->keeps);
    if (started)
        vec_push(&events->keepers, keeper);
    else
        free(keeper);
}

static const Ring *ring_of(const Events *events, const RecordedEvent *event, size_t cpu) {
    return &events->rings.items[event->rings * events->cpus.count + cpu];
}

static bool open_event(Events *events, uint32_t index, pid_t tid, size_t cpu) {
    const RecordedEvent *event = events_at(events, index);
    const Ring *ring = ring_of(events, event, cpu);
    OpenEvent opened = {.event = index, .fd = events_open_one(&event->attr, tid, events->cpus.items[cpu])};
    if (opened.fd < 0)
        return false;
    uint64_t id;
    if (ioctl(opened.fd, PERF_EVENT_IOC_ID, &id) != 0 || ioctl(opened.fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0) {
        close(opened.fd);
        return false;
    }
    idmap_set(&events->opened_of_id, id, (uint32_t)events->opened.count);
    vec_push(&events->opened, opened);
    if (opened.fd >= events->descriptor_limit - SPARE_DESCRIPTORS && !event->whole_cpus)
        hand_to_keeper(events);
    return true;
}

// A tid of -1 opens the events that see whole CPUs, and any other the rest.
static bool open_events(Events *events, pid_t tid) {
    bool whole_cpus = tid < 0;
    for (uint32_t index = 0; index < events->rows.count; index++) {
        const RecordedEvent *event = events_at(events, index);
        if (event->made_up || event->whole_cpus != whole_cpus)
            continue;
        for (size_t cpu = 0; cpu < events->cpus.count; cpu++)
            if (!open_event(events, index, tid, cpu))
                return false;
    }
    return true;
}

bool events_open_cpus(Events *events) {
    return open_events(events, -1);
}

bool events_open_thread(Events *events, pid_t tid) {
    return open_events(events, tid);
}

void events_expect_no_duplicates(Events *events) {
    events->no_duplicates = true;
    idmap_free(&events->sources);
}

void events_enable(Events *events) {
    for (size_t i = 0; i < events->opened.count; i++) {
        const OpenEvent *opened = &events->opened.items[i];
        if (opened->fd >= 0 && !events_at(events, opened->event)->attr.enable_on_exec)
            ioctl(opened->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
}

void events_switch(Events *events, uint32_t event, bool on) {
    for (size_t i = 0; i < events->opened.count; i++)
        if (events->opened.items[i].event == event && events->opened.items[i].fd >= 0)
            ioctl(events->opened.items[i].fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

bool events_wait(Events *events, int other, int milliseconds) {
    struct pollfd *polled = memory_alloc(events->rings.count + 1, sizeof *polled);
    for (size_t i = 0; i < events->rings.count; i++)
        polled[i] = (struct pollfd){events->rings.items[i].fd, POLLIN, 0};
    polled[events->rings.count] = (struct pollfd){other, POLLIN, 0};
    int ready = poll(polled, events->rings.count + 1, milliseconds);
    free(polled);
    return ready != 0;
}

static uint64_t source_key(const Events *events, uint32_t tid, size_t cpu, size_t event) {
    return hash_pair(tid, (uint32_t)(cpu * events->rows.count + event));
}

// A thread that is born while its process is being attached to may inherit an event and be given one too. The first
// of them to report is believed. `sources` holds the index of that one plus one, or 0.
static bool is_duplicate(Events *events, uint32_t tid, size_t cpu, uint32_t opened) {
    uint32_t event = events->opened.items[opened].event;
    if (events->no_duplicates || events_at(events, event)->whole_cpus)
        return false;
    uint64_t key = source_key(events, tid, cpu, event);
    uint32_t source = idmap_get(&events->sources, key);
    if (source && source != NO_ID)
        return source != opened + 1;
    idmap_set(&events->sources, key, opened + 1);
    return false;
}

// A new thread may have the id of one that has ended.
static void forget_sources(Events *events, uint32_t tid) {
    for (size_t cpu = 0; cpu < events->cpus.count; cpu++)
        for (size_t event = 0; event < events->rows.count; event++)
            if (idmap_get(&events->sources, source_key(events, tid, cpu, event)) != NO_ID)
                idmap_set(&events->sources, source_key(events, tid, cpu, event), 0);
}

// As RAW_CHAIN_TAG describes.
static void move_chain_to_raw(SampleFields *sample, StrBuf *raw) {
    strbuf_truncate(raw, 0);
    synthesize_u32(raw, RAW_CHAIN_TAG);
    strbuf_add(raw, sample->chain);
    sample->raw = strbuf_str(raw);
    Cursor chain = host_cursor(sample->chain.ptr, sample->chain.len);
    sample->chain.len = 0;
    while (cursor_left(&chain) && cursor_u64(&chain) != CONTEXT_USER)
        sample->chain.len = chain.position;
}

static void copy_sample(Events *events, uint32_t event, const struct perf_event_header *header, StrBuf *out) {
    EventRow *row = &events->rows.items[event];
    if (row->arrived++ % row->divisor)
        return;
    SampleFields sample = synthesize_read_sample(&row->public.attr, header);
    sample.head.id = event_id(event);
    sample.period *= row->divisor;
    if (has_both_stacks(&row->public.attr))
        move_chain_to_raw(&sample, &events->raw);
    synthesize_sample(out, &row->public.written, &sample);
    row->public.samples++;
}

static void copy_other(Events *events, uint32_t event, const struct perf_event_header *header, StrBuf *out) {
    const uint64_t *words = (const uint64_t *)header;
    size_t begun = out->len;
    synthesize_bytes(out, header, header->size - WORD);
    synthesize_u64(out, event_id(event));
    if (header->type == PERF_RECORD_LOST) { // Its fields are an id and a count.
        memcpy(out->ptr + begun + WORD, out->ptr + out->len - WORD, WORD);
        events->rows.items[event].public.lost += words[2];
    } else if (header->type == PERF_RECORD_FORK && !events->no_duplicates) {
        forget_sources(events, ((const TaskRecord *)header)->tid);
    }
}

// The kernel has an id for each thread and CPU. The copy has one for each event.
static void copy_record(Events *events, size_t cpu, const struct perf_event_header *header, StrBuf *out) {
    bool is_sample = header->type == PERF_RECORD_SAMPLE;
    uint32_t opened = idmap_get(&events->opened_of_id, record_id(header));
    if (opened == NO_ID)
        return;
    uint32_t tid = is_sample ? ((const SampleHead *)header)->tid : record_trailer(header)->tid;
    if (header->type != PERF_RECORD_LOST && is_duplicate(events, tid, cpu, opened))
        return;
    uint32_t event = events->opened.items[opened].event;
    if (is_sample)
        copy_sample(events, event, header, out);
    else
        copy_other(events, event, header, out);
}

static void drain_ring(Events *events, const Ring *ring, size_t cpu, StrBuf *out) {
    const char *data = (const char *)ring->control + getpagesize();
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = ring->control->data_tail; tail < head;) {
        size_t at = tail & (ring->size - 1), before_end = ring->size - at;
        const struct perf_event_header *header = (const void *)(data + at);
        if (header->size > before_end) {
            memcpy(events->whole_record, header, before_end);
            memcpy((char *)events->whole_record + before_end, data, header->size - before_end);
            header = (const void *)events->whole_record;
        }
        copy_record(events, cpu, header, out);
        tail += header->size;
    }
    __atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
}

void events_drain(Events *events, StrBuf *out) {
    for (size_t i = 0; i < events->rings.count; i++)
        drain_ring(events, &events->rings.items[i], i % events->cpus.count, out);
}

void events_drain_urgent(Events *events, StrBuf *out) {
    for (size_t i = 0; i < events->rows.count; i++)
        for (size_t cpu = 0; cpu < events->cpus.count && events_at(events, i)->is_urgent; cpu++)
            drain_ring(events, ring_of(events, events_at(events, i), cpu), cpu, out);
}

void events_thin(Events *events, uint32_t event, uint32_t divisor) {
    events->rows.items[event].divisor = MAX(divisor, 1);
}

static void close_opened(Events *events) {
    for (size_t i = 0; i < events->opened.count; i++)
        if (events->opened.items[i].fd >= 0)
            close(events->opened.items[i].fd);
    while (events->keepers.count) {
        Keeper *keeper = vec_pop(&events->keepers);
        sem_post(&keeper->done);
        pthread_join(keeper->thread, NULL);
        free(keeper);
    }
    events->opened.count = 0;
    idmap_free(&events->opened_of_id);
}

// A loss is reported only with the next record that fits, and as that record's event's. The events' own counts are
// exact, where the kernel keeps them and every event still has its descriptor.
static void settle_losses(Events *events) {
    uint64_t *counted = memory_zeroed(events->rows.count, sizeof *counted), all_counted = 0, all_reported = 0;
    for (size_t i = 0; i < events->opened.count; i++) {
        uint64_t values[2];
        if (read(events->opened.items[i].fd, values, sizeof values) == sizeof values)
            counted[events->opened.items[i].event] += values[1];
    }
    for (size_t i = 0; i < events->rows.count; i++) {
        all_counted += counted[i];
        all_reported += events->rows.items[i].public.lost;
    }
    for (size_t i = 0; i < events->rows.count && all_counted >= all_reported; i++)
        events->rows.items[i].public.lost = counted[i];
    free(counted);
}

void events_close(Events *events, StrBuf *out) {
    for (size_t i = 0; i < events->opened.count; i++)
        ioctl(events->opened.items[i].fd, PERF_EVENT_IOC_DISABLE, 0);
    events_drain(events, out);
    settle_losses(events);
    close_opened(events);
    unmap_rings(events);
    for (size_t i = 0; i < events->rows.count; i++) {
        if (!events_at(events, i)->lost)
            continue;
        size_t begun = synthesize_begin(out, PERF_RECORD_LOST_SAMPLES, 0);
        synthesize_u64(out, events_at(events, i)->lost);
        synthesize_end(out, begun, &(RecordTrailer){.id = event_id((uint32_t)i)});
    }
}

void events_free(Events *events) {
    if (!events)
        return;
    close_opened(events);
    unmap_rings(events);
    idmap_free(&events->sources);
    vec_free(&events->cpus);
    vec_free(&events->set_bytes);
    vec_free(&events->rings);
    for (size_t i = 0; i < events->rows.count; i++)
        if (events->rows.items[i].trial >= 0)
            close(events->rows.items[i].trial);
    vec_free(&events->rows);
    vec_free(&events->opened);
    vec_free(&events->keepers);
    strbuf_free(&events->raw);
    free(events);
}
