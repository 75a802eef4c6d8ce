#include "loaders/formats/perf/sample.h"

enum {
    WORD = sizeof(uint64_t),
    SOURCE_NOT_AN_ACCESS = 1, // In a data source: the kind of operation is not available.
};

// The size of the fields, one word each, that `selected` has among `fields`.
static size_t words_size(uint64_t selected, uint64_t fields) {
    size_t size = 0;
    for (uint64_t left = selected & fields; left; left &= left - 1)
        size += WORD;
    return size;
}

static inline uint64_t optional_word(Cursor *body, uint64_t present) {
    return present ? cursor_u64(body) : 0;
}

static inline uint32_t read_cpu(Cursor *body, uint64_t type) {
    if (!(type & SAMPLE_CPU))
        return NO_ID;
    uint32_t cpu = cursor_u32(body);
    cursor_skip(body, sizeof(uint32_t));
    return cpu;
}

static inline Cursor split_array(Cursor *body, uint64_t count, size_t item_size) {
    return cursor_split(body, cursor_holds(body, count, item_size) ? count * item_size : 0);
}

// Layouts can differ between events, but the id has the same place in all.
static uint32_t find_sample_attr(const PerfFile *file, Cursor body) {
    if (file->attrs.count <= 1)
        return file->attrs.count ? 0 : NO_ID;
    uint64_t type = file->attrs.items[0].sample_type;
    if (!(type & (SAMPLE_IDENTIFIER | SAMPLE_ID)))
        return 0;
    if (!(type & SAMPLE_IDENTIFIER))
        cursor_skip(&body, words_size(type, SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME | SAMPLE_ADDR));
    return file_find_attr(file, cursor_u64(&body));
}

static Cursor split_counters(Cursor *body, uint64_t format) {
    size_t times = words_size(format, READ_TIME_ENABLED | READ_TIME_RUNNING);
    size_t entry = WORD + words_size(format, READ_ID | READ_LOST);
    if (!(format & READ_GROUP))
        return cursor_split(body, entry + times);
    uint64_t count = cursor_u64(body);
    cursor_skip(body, times);
    return split_array(body, count, entry);
}

bool sample_next_counter(const PerfAttr *attr, Cursor *counters, PerfCounter *counter) {
    if (!cursor_left(counters))
        return false;
    counter->value = cursor_u64(counters);
    if (!(attr->read_format & READ_GROUP))
        cursor_skip(counters, words_size(attr->read_format, READ_TIME_ENABLED | READ_TIME_RUNNING));
    counter->id = optional_word(counters, attr->read_format & READ_ID);
    optional_word(counters, attr->read_format & READ_LOST);
    return true;
}

static Cursor split_branches(Cursor *body, uint64_t type) {
    uint64_t count = cursor_u64(body);
    optional_word(body, type & BRANCH_HW_INDEX);
    Cursor branches = split_array(body, count, BRANCH_ENTRY_SIZE);
    if (type & BRANCH_COUNTERS)
        split_array(body, count, WORD);
    return branches;
}

static Cursor split_stack(Cursor *body) {
    uint64_t size = cursor_u64(body);
    Cursor stack = cursor_split(body, size);
    uint64_t valid = optional_word(body, size);
    stack.size = MIN(stack.size, valid);
    return stack;
}

// `--call-graph dwarf` asks for the address and the data source of every event, so only their values can tell a real
// access.
static void read_access(Cursor *body, const PerfAttr *attr, MemoryAccess *access) {
    uint64_t weight = optional_word(body, attr->sample_type & (SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT));
    uint64_t source = optional_word(body, attr->sample_type & SAMPLE_DATA_SRC);
    access->source = source & SOURCE_NOT_AN_ACCESS ? 0 : source;
    access->latency = access->source || access->address ? (uint32_t)weight : 0;
    if (attr_is_tracepoint(attr))
        *access = (MemoryAccess){0};
}

static void take_chain_from_raw(PerfSample *sample) {
    Cursor raw = sample->raw;
    if (cursor_u32(&raw) == RAW_CHAIN_TAG)
        sample->chain = split_array(&raw, cursor_left(&raw) / WORD, WORD);
}

// The fields after the data source are of no use here, and nothing depends on their sizes.
static void read_variable_fields(Cursor *body, const PerfAttr *attr, PerfSample *sample) {
    uint64_t type = attr->sample_type;
    sample->counters = type & SAMPLE_READ ? split_counters(body, attr->read_format) : (Cursor){0};
    sample->chain = type & SAMPLE_CALLCHAIN ? split_array(body, cursor_u64(body), WORD) : (Cursor){0};
    sample->raw = type & SAMPLE_RAW ? cursor_split(body, cursor_u32(body)) : (Cursor){0};
    if (sample->raw.size && type & SAMPLE_STACK_USER && !attr_is_tracepoint(attr))
        take_chain_from_raw(sample);
    sample->branches = type & SAMPLE_BRANCH_STACK ? split_branches(body, attr->branch_sample_type) : (Cursor){0};
    sample->register_abi = optional_word(body, type & SAMPLE_REGS_USER);
    sample->registers =
        sample->register_abi ? cursor_split(body, words_size(attr->user_registers, UINT64_MAX)) : (Cursor){0};
    sample->stack = type & SAMPLE_STACK_USER ? split_stack(body) : (Cursor){0};
    if (type & (SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT | SAMPLE_DATA_SRC | SAMPLE_ADDR))
        read_access(body, attr, &sample->access);
}

// Since perf 6.16 a wait of --off-cpu is in the raw data, and the rest of the sample is that of whoever wrote it out.
static bool read_off_cpu(PerfSample *sample) {
    Cursor raw = sample->raw;
    uint32_t first = cursor_u32(&raw), second = cursor_u32(&raw);
    // perf writes the two ids in either order. A process is older than its other threads.
    sample->pid = MIN(first, second);
    sample->tid = MAX(first, second);
    sample->period = cursor_u64(&raw);
    Cursor chain = sample->chain = split_array(&raw, cursor_u64(&raw), WORD);
    cursor_skip(&chain, WORD); // Its context.
    sample->ip = cursor_u64(&chain);
    sample->misc = MODE_USER;
    return !raw.failed;
}

bool sample_parse(const PerfFile *file, const PerfRecord *record, PerfSample *sample) {
    Cursor body = record->body;
    sample->attr = find_sample_attr(file, body);
    if (sample->attr == NO_ID)
        return false;
    const PerfAttr *attr = &file->attrs.items[sample->attr];
    uint64_t type = attr->sample_type;
    sample->misc = record->misc;
    optional_word(&body, type & SAMPLE_IDENTIFIER);
    sample->ip = optional_word(&body, type & SAMPLE_IP);
    sample->pid = type & SAMPLE_TID ? cursor_u32(&body) : NO_ID;
    sample->tid = type & SAMPLE_TID ? cursor_u32(&body) : NO_ID;
    sample->time = optional_word(&body, type & SAMPLE_TIME);
    sample->access = (MemoryAccess){.address = optional_word(&body, type & SAMPLE_ADDR)};
    cursor_skip(&body, words_size(type, SAMPLE_ID | SAMPLE_STREAM_ID));
    sample->cpu = read_cpu(&body, type);
    if (type & SAMPLE_PERIOD)
        sample->period = cursor_u64(&body);
    else if (attr->by_frequency)
        sample->period = 1;
    else
        sample->period = attr->period;
    read_variable_fields(&body, attr, sample);
    if (type & SAMPLE_RAW && attr_is_off_cpu(attr) && !read_off_cpu(sample))
        return false;
    return !body.failed;
}

PerfTrailer sample_take_trailer(const PerfFile *file, Cursor *body) {
    PerfTrailer trailer = {NO_ID, NO_ID, NO_ID, NO_ID, 0};
    if (!file->attrs.count || !file->attrs.items[0].has_trailer)
        return trailer;
    uint64_t type = file->attrs.items[0].sample_type;
    if (type & SAMPLE_IDENTIFIER) {
        Cursor last = cursor_at(body, body->size - WORD, WORD);
        trailer.attr = file_find_attr(file, cursor_u64(&last));
        if (trailer.attr != NO_ID)
            type = file->attrs.items[trailer.attr].sample_type;
    }
    size_t size =
        words_size(type, SAMPLE_TID | SAMPLE_TIME | SAMPLE_ID | SAMPLE_STREAM_ID | SAMPLE_CPU | SAMPLE_IDENTIFIER);
    if (!cursor_holds(body, size, 1))
        return trailer;
    Cursor fields = cursor_at(body, body->size - size, size);
    body->size -= size;
    if (type & SAMPLE_TID) {
        trailer.pid = cursor_u32(&fields);
        trailer.tid = cursor_u32(&fields);
    }
    trailer.time = optional_word(&fields, type & SAMPLE_TIME);
    uint64_t id = optional_word(&fields, type & SAMPLE_ID);
    if (trailer.attr == NO_ID)
        trailer.attr = file_find_attr(file, id);
    optional_word(&fields, type & SAMPLE_STREAM_ID);
    trailer.cpu = read_cpu(&fields, type);
    return trailer;
}

uint64_t sample_peek_time(const PerfFile *file, const PerfRecord *record) {
    Cursor body = record->body;
    uint32_t attr = find_sample_attr(file, body);
    if (attr == NO_ID)
        return 0;
    cursor_skip(&body, words_size(file->attrs.items[attr].sample_type, SAMPLE_IDENTIFIER | SAMPLE_IP | SAMPLE_TID));
    return cursor_u64(&body);
}

uint64_t sample_trailer_time(const PerfFile *file, const PerfRecord *record) {
    Cursor body = record->body;
    return record->type <= RECORD_LAST_OF_KERNEL ? sample_take_trailer(file, &body).time : 0;
}
