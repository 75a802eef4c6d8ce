#include "loaders/formats/etw/samples.h"

#include "core/base/sorted.h"

enum {
    HOOK_SWITCH = 0x0524,
    HOOK_PACKED_SWITCHES = 0x0525,
    HOOK_READY_THREAD = 0x0532,
    HOOK_SAMPLE = 0x0f2e,
    HOOK_SET_INTERVAL = 0x0f48,
    HOOK_SAMPLING_START = 0x0f49,
    HOOK_SAMPLING_END = 0x0f4a,
    HOOK_STACK = 0x1820,
    HOOK_KEY_DELETED = 0x1823,
    HOOK_KEY_LISTED = 0x1824,
    HOOK_KERNEL_KEY = 0x1825,
    HOOK_USER_KEY = 0x1826,
};

#define TIMER_SOURCE 0u
#define IN_DPC_OR_ISR 3u
#define READIED_BY_DPC 1u

typedef struct StackPart {
    Moment moment; // Of the event that it belongs to, which need not be a sample.
    uint64_t written_at;
    uint64_t key; // Stands for the addresses while `fragment` is NO_ID.
    uint32_t pid;
    FragmentId fragment;
} StackPart;

typedef struct KeyDefinition {
    uint64_t key, time;
    FragmentId fragment;
} KeyDefinition;

// The parts of one moment.
typedef struct {
    Moment moment;
    uint32_t pid;
    FragmentId kernel, user;
} WholeStack;

Fragment samples_fragment(const Samples *samples, FragmentId id) {
    if (id == NO_ID)
        return (Fragment){0};
    size_t start = id ? samples->fragment_ends.items[id - 1] : 0;
    return (Fragment){samples->addresses.items + start, samples->fragment_ends.items[id] - start};
}

// Makes a fragment of the addresses from `start` on, or drops them for an equal one.
static FragmentId intern_fragment(Samples *samples, size_t start) {
    size_t count = samples->addresses.count - start;
    if (!count)
        return NO_ID;
    const uint64_t *addresses = samples->addresses.items + start;
    uint64_t hash = hash_bytes(addresses, count * sizeof *addresses);
    HashProbe probe = hashindex_probe(&samples->fragment_index, hash);
    for (FragmentId id; hashindex_next(&samples->fragment_index, &probe, &id);) {
        Fragment known = samples_fragment(samples, id);
        if (known.count == count && memcmp(known.addresses, addresses, count * sizeof *addresses) == 0) {
            samples->addresses.count = start;
            return id;
        }
    }
    FragmentId id = (FragmentId)samples->fragment_ends.count;
    vec_push(&samples->fragment_ends, samples->addresses.count);
    hashindex_add(&samples->fragment_index, hash, id);
    return id;
}

static FragmentId take_fragment(Samples *samples, EtlEvent *event) {
    size_t start = samples->addresses.count;
    while (cursor_left(&event->payload) >= event->pointer_size)
        vec_push(&samples->addresses, etl_pointer(event));
    return intern_fragment(samples, start);
}

static Moment moment_make(const EtlEvent *event, uint64_t time, uint32_t tid) {
    return (Moment){time, tid, tid ? 0 : event->processor};
}

// The idle thread does real work only while it serves an interrupt or a deferred call.
static void note_sample(Samples *samples, EtlEvent *event) {
    EtlSample sample = {
        .address = etl_pointer(event), .pid = NO_ID, .kernel = NO_ID, .user = NO_ID, .role = ETL_CPU_SAMPLE};
    sample.moment = moment_make(event, event->time, cursor_u32(&event->payload));
    uint16_t count = cursor_u16(&event->payload);
    sample.count = MAX(count, 1);
    bool is_busy = (cursor_u8(&event->payload) & IN_DPC_OR_ISR) || sample.moment.tid;
    if (event->payload.failed)
        return;
    if (is_busy)
        samples->cpu_samples++;
    if (is_busy)
        vec_push(&samples->samples, sample);
    else
        samples->idle_samples += sample.count;
}

static void note_switch(Samples *samples, EtlEvent *event) {
    EtlSample sample = {
        .pid = NO_ID, .kernel = NO_ID, .user = NO_ID, .role = ETL_SWITCH, .processor = event->processor};
    sample.moment = moment_make(event, event->time, cursor_u32(&event->payload));
    sample.other_tid = cursor_u32(&event->payload);
    cursor_skip(&event->payload, 4); // Priorities, and the processor's idle state.
    sample.wait_reason = cursor_u8(&event->payload);
    cursor_skip(&event->payload, 1); // The mode of the wait.
    sample.old_state = cursor_u8(&event->payload);
    if (event->payload.failed)
        return;
    vec_push(&samples->samples, sample);
    samples->switches++;
}

static void note_wake_up(Samples *samples, EtlEvent *event) {
    EtlSample sample = {
        .pid = NO_ID, .kernel = NO_ID, .user = NO_ID, .role = ETL_WAKE_UP, .processor = event->processor};
    sample.moment = moment_make(event, event->time, NO_ID);
    sample.other_tid = cursor_u32(&event->payload);
    cursor_skip(&event->payload, 2); // The boost of its priority, and the reason for that.
    sample.in_interrupt = cursor_u8(&event->payload) & READIED_BY_DPC;
    if (!event->payload.failed)
        vec_push(&samples->samples, sample);
}

static void note_interval(Samples *samples, EtlEvent *event) {
    uint32_t source = cursor_u32(&event->payload), interval = cursor_u32(&event->payload);
    if (source != TIMER_SOURCE || !interval)
        return;
    samples->interval_varies |= samples->interval && samples->interval != interval;
    samples->interval = interval;
}

static void note_part(Samples *samples, EtlEvent *event) {
    StackPart part = {.written_at = event->time, .fragment = NO_ID};
    uint64_t time = cursor_u64(&event->payload);
    part.pid = cursor_u32(&event->payload);
    part.moment = moment_make(event, time, cursor_u32(&event->payload));
    if (event->hook == HOOK_STACK)
        part.fragment = take_fragment(samples, event);
    else
        part.key = etl_pointer(event);
    if (!event->payload.failed && (part.key || part.fragment != NO_ID))
        vec_push(&samples->parts, part);
}

static void note_definition(Samples *samples, EtlEvent *event) {
    KeyDefinition definition = {.key = etl_pointer(event), .time = event->time};
    definition.fragment = take_fragment(samples, event);
    vec_push(&samples->definitions, definition);
}

void samples_note(Samples *samples, EtlEvent *event) {
    if (event->hook == HOOK_SAMPLE)
        note_sample(samples, event);
    else if (event->hook == HOOK_SWITCH)
        note_switch(samples, event);
    else if (event->hook == HOOK_READY_THREAD)
        note_wake_up(samples, event);
    else if (event->hook == HOOK_PACKED_SWITCHES)
        samples->packed_switches++;
    else if (event->hook == HOOK_STACK || event->hook == HOOK_KERNEL_KEY || event->hook == HOOK_USER_KEY)
        note_part(samples, event);
    else if (event->hook == HOOK_KEY_DELETED || event->hook == HOOK_KEY_LISTED)
        note_definition(samples, event);
    else if (event->hook >= HOOK_SET_INTERVAL && event->hook <= HOOK_SAMPLING_END)
        note_interval(samples, event);
}

static int compare_moments(const Moment *left, const Moment *right) {
    if (left->time != right->time)
        return COMPARE(left->time, right->time);
    return left->tid != right->tid ? COMPARE(left->tid, right->tid) : COMPARE(left->processor, right->processor);
}

static int compare_samples(const void *a, const void *b) {
    const EtlSample *left = a, *right = b;
    int order = compare_moments(&left->moment, &right->moment);
    if (!order)
        order = COMPARE(hash_pair(left->role, left->other_tid), hash_pair(right->role, right->other_tid));
    return order ? order : COMPARE(left->address, right->address);
}

static int compare_parts(const void *a, const void *b) {
    const StackPart *left = a, *right = b;
    int order = compare_moments(&left->moment, &right->moment);
    return order ? order : COMPARE(left->written_at, right->written_at);
}

static int compare_definitions(const void *a, const void *b) {
    const KeyDefinition *left = a, *right = b;
    return left->key != right->key ? COMPARE(left->key, right->key) : COMPARE(left->time, right->time);
}

// A key is defined when it leaves the kernel's cache, and may then stand for another stack. So the definition that
// counts is the first one after its use.
static FragmentId fragment_of(const Samples *samples, const StackPart *part) {
    if (part->fragment != NO_ID)
        return part->fragment;
    KeyDefinition use = {.key = part->key, .time = part->written_at};
    size_t low =
        sorted_rank(samples->definitions.count, i, compare_definitions(&samples->definitions.items[i], &use) < 0);
    bool defined = low < samples->definitions.count && samples->definitions.items[low].key == part->key;
    return defined ? samples->definitions.items[low].fragment : NO_ID;
}

// Takes the parts of the last moment off the list. A part that starts in the kernel may go on into user mode.
static WholeStack take_stack(Samples *samples) {
    const StackPart *last = &vec_last(&samples->parts);
    WholeStack stack = {last->moment, last->pid, NO_ID, NO_ID};
    while (samples->parts.count && compare_moments(&vec_last(&samples->parts).moment, &stack.moment) == 0) {
        FragmentId id = fragment_of(samples, &vec_pop(&samples->parts));
        if (id == NO_ID)
            samples->undefined_keys++;
        else if (etl_in_kernel(samples->pointer_size, samples_fragment(samples, id).addresses[0]))
            stack.kernel = id;
        else
            stack.user = id;
    }
    return stack;
}

static bool ends_in_kernel(const Samples *samples, FragmentId id) {
    Fragment fragment = samples_fragment(samples, id);
    return fragment.count && etl_in_kernel(samples->pointer_size, fragment.addresses[fragment.count - 1]);
}

// Where a thread's user stack cannot be walked at once, that waits until the thread leaves the kernel, and one walk
// then serves every event since. This keeps, for each thread, the walk that earlier events may be waiting for.
typedef struct {
    IdMap index_of; // By thread id.
    VEC(WholeStack) stacks;
} LaterWalks;

static void remember_walk(LaterWalks *later, const Samples *samples, WholeStack stack) {
    if (stack.user == NO_ID && ends_in_kernel(samples, stack.kernel))
        return;
    // Any other stack shows that the thread has left the kernel since; only one taken in it was put off.
    if (!ends_in_kernel(samples, stack.kernel))
        stack.user = NO_ID;
    uint32_t index = idmap_intern(&later->index_of, stack.moment.tid, (uint32_t)later->stacks.count);
    if (index == later->stacks.count)
        vec_push(&later->stacks, stack);
    later->stacks.items[index] = stack;
}

static void give_stack(const Samples *samples, const LaterWalks *later, EtlSample *sample, WholeStack stack) {
    sample->pid = stack.pid;
    sample->kernel = stack.kernel;
    sample->user = stack.user;
    Fragment innermost = samples_fragment(samples, stack.kernel != NO_ID ? stack.kernel : stack.user);
    if (sample->role != ETL_CPU_SAMPLE && innermost.count)
        sample->address = innermost.addresses[0];
    uint32_t index = idmap_get(&later->index_of, stack.moment.tid);
    if (stack.user != NO_ID || !ends_in_kernel(samples, stack.kernel) || index >= later->stacks.count ||
        later->stacks.items[index].pid != stack.pid)
        return;
    sample->user = later->stacks.items[index].user;
    sample->borrows_user = sample->user != NO_ID;
}

// An archive may hold a trace both before and after it was merged.
static void drop_repeats(Samples *samples) {
    size_t kept = 0;
    for (size_t i = 0; i < samples->samples.count; i++)
        if (!kept || compare_samples(&samples->samples.items[kept - 1], &samples->samples.items[i]) != 0)
            samples->samples.items[kept++] = samples->samples.items[i];
    samples->samples.count = kept;
}

// The thread of a stack that was taken at this time: `likely`, if several were.
static uint32_t find_walked_thread(const Samples *samples, uint64_t time, uint32_t likely) {
    const StackPart *parts = samples->parts.items;
    size_t first = sorted_rank(samples->parts.count, i, parts[i].moment.time < time);
    size_t end = sorted_rank(samples->parts.count, i, parts[i].moment.time <= time);
    return first < end && parts[first].moment.tid == parts[end - 1].moment.tid ? parts[first].moment.tid : likely;
}

// A wake-up does not name the waker. Its stack does, and otherwise it is the thread that had the processor.
static bool find_wakers(Samples *samples) {
    uint32_t running[UINT8_MAX + 1];
    memset(running, 0xff, sizeof running);
    bool found = false;
    for (size_t i = 0; i < samples->samples.count; i++) {
        EtlSample *sample = &samples->samples.items[i];
        if (sample->role == ETL_SWITCH)
            running[sample->processor] = sample->moment.tid;
        if (sample->role != ETL_WAKE_UP)
            continue;
        sample->moment.tid = find_walked_thread(samples, sample->moment.time, running[sample->processor]);
        sample->moment.processor = sample->moment.tid ? 0 : sample->processor;
        found = true;
    }
    return found;
}

void samples_join(Samples *samples) {
    vec_sort(&samples->samples, compare_samples);
    vec_sort(&samples->parts, compare_parts);
    if (find_wakers(samples))
        vec_sort(&samples->samples, compare_samples);
    vec_sort(&samples->definitions, compare_definitions);
    drop_repeats(samples);
    LaterWalks later = {0};
    for (size_t left = samples->samples.count; left && samples->parts.count;) {
        WholeStack stack = take_stack(samples);
        for (int order; left && (order = compare_moments(&samples->samples.items[left - 1].moment, &stack.moment)) >= 0;
             left--)
            if (order == 0)
                give_stack(samples, &later, &samples->samples.items[left - 1], stack);
        remember_walk(&later, samples, stack);
    }
    idmap_free(&later.index_of);
    vec_free(&later.stacks);
    vec_free(&samples->parts);
    vec_free(&samples->definitions);
}

void samples_free(Samples *samples) {
    vec_free(&samples->samples);
    vec_free(&samples->parts);
    vec_free(&samples->definitions);
    vec_free(&samples->addresses);
    vec_free(&samples->fragment_ends);
    hashindex_free(&samples->fragment_index);
}
