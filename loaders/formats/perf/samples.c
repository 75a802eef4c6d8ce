#include "loaders/formats/perf/samples.h"

#include "core/base/thread.h"
#include "loaders/formats/perf/features.h"
#include "loaders/formats/perf/stack_copies.h"

enum {
    TOLERATED_UNDECIDED = 100, // One stack in so many.
    PIECES = 32,               // Of a batch.
    SMALLEST_PIECE = 16,
    PREFETCH_SAMPLES = 8,
    SETTLED_SAMPLES = 100,
    MOST_REMEMBERED = 300000, // Chains, or frames for joining, in a recording that never ends.
};

typedef enum {
    PREPARED_MALFORMED,
    PREPARED_OTHER, // Not a sample.
    PREPARED_CHAIN,
    PREPARED_COPY,
} PreparedKind;

// What the first step hands to the second. For most samples it is enough, and the record is not read again.
typedef struct {
    uint64_t time, period;
    uint32_t attr, pid, tid;
    uint8_t kind, lane;
    bool has_more; // Counters, a memory access, or the kernel's frames above a copied stack.
    union {
        Fingerprint print;
        UnwoundCopy copy;
    };
} PreparedSample;

typedef struct {
    OrderedRecords records;
    VEC(PreparedSample) prepared;
    size_t piece_size;
    uint64_t oldest;
} SampleBatch;

// What one thread of the first step keeps.
typedef struct {
    ViewCache views;
    CopyUnwinder unwinder;
    UnwoundFrames frames[2]; // For each batch.
    char padding[CACHE_LINE];
} SampleLane;

typedef struct {
    EventId id; // NO_ID for one that only serves wall-time.
    size_t samples, undecided;
    uint64_t weight;
} EventTally;

// A row of an event, or with NO_ID a moment, whose stack was cut off.
typedef struct {
    EventId event;
    uint32_t row;
    JoinId outermost;
    bool is_first; // Of its sample's rows.
} CutRow;

struct PerfSamples {
    const Load *load;
    const PerfFile *file;
    Sideband *sideband;
    Tasks *tasks;
    SampleLane *lanes;
    size_t lane_count;
    SampleBatch batches[2];
    size_t newest; // Which of them is in its first step.

    char padding[CACHE_LINE]; // The second step writes to the rest.
    Locator locator;
    Callchains walked;
    StackCopies copied;
    VEC(EventTally) events; // For each attr.
    VEC(CutRow) cut;
    Moments *moments; // Or NULL.
    size_t malformed, foreign, joined;
};

static void add_events(PerfSamples *samples) {
    while (samples->events.count < samples->file->attrs.count) {
        const PerfAttr *attr = &samples->file->attrs.items[samples->events.count];
        StrBuf name = {0};
        attr_describe(attr, &name);
        uint32_t flags = attr_event_flags(attr) | EVENT_KNOWS_ROOTS;
        EventId id =
            attr->own_event ? NO_ID : builder_event(samples->load->builder, strbuf_str(&name), attr_unit(attr), flags);
        vec_push(&samples->events, (EventTally){.id = id});
        strbuf_free(&name);
    }
}

static const Machine *find_machine(const PerfFile *file) {
    uint64_t sampled = 0;
    for (size_t i = 0; i < file->attrs.count; i++)
        sampled |= file->attrs.items[i].user_registers;
    return machine_for_recording(features_text(file, FEATURE_ARCHITECTURE), sampled);
}

static void open_caches(PerfSamples *samples) {
    const Load *load = samples->load;
    samples->lanes = memory_zeroed(samples->lane_count, sizeof *samples->lanes);
    samples->locator = locator_open(load->builder, samples->tasks);
    samples->walked = (Callchains){&samples->locator, code_new(load->binaries), &samples->sideband->deferred,
                                   find_machine(samples->file), .depth_limit = samples->walked.depth_limit};
    samples->copied = (StackCopies){&samples->walked, .joins = !load->options->no_join};
}

static void close_caches(PerfSamples *samples) {
    for (SampleLane *lane = samples->lanes; lane < samples->lanes + samples->lane_count; lane++) {
        for (size_t i = 0; i < COUNT_OF(lane->frames); i++)
            vec_free(&lane->frames[i]);
        stack_copies_free_unwinder(&lane->unwinder);
    }
    free(samples->lanes);
    stack_copies_free(&samples->copied);
    code_free(samples->walked.code);
    callchains_free(&samples->walked);
    locator_close(&samples->locator);
    vec_free(&samples->cut);
}

PerfSamples *perf_samples_new(const Load *load, const PerfFile *file, Sideband *sideband, Tasks *tasks) {
    PerfSamples *samples = memory_alloc(1, sizeof *samples);
    *samples = (PerfSamples){load, file, sideband, tasks, .lane_count = parallel_threads()};
    samples->batches[0].oldest = samples->batches[1].oldest = UINT64_MAX;
    open_caches(samples);
    add_events(samples);
    return samples;
}

void perf_samples_forget(PerfSamples *samples) {
    close_caches(samples);
    open_caches(samples);
}

bool perf_samples_are_crowded(const PerfSamples *samples) {
    return samples->copied.joiner.nodes.count > MOST_REMEMBERED || samples->walked.known_count > MOST_REMEMBERED;
}

void perf_samples_keep_moments(PerfSamples *samples, Moments *moments) {
    samples->moments = moments;
}

size_t perf_samples_begin_batch(PerfSamples *samples, OrderedRecords *records) {
    add_events(samples);
    code_add_modules(samples->walked.code, builder_recording(samples->load->builder));
    SampleBatch *batch = &samples->batches[samples->newest ^= 1];
    OrderedRecords used = batch->records;
    batch->records = *records;
    *records = used;
    records->count = 0;
    vec_reserve(&batch->prepared, batch->records.count);
    batch->piece_size = MAX(SMALLEST_PIECE, batch->records.count / PIECES);
    batch->oldest = order_oldest(&batch->records);
    for (size_t i = 0; i < samples->lane_count; i++)
        samples->lanes[i].frames[samples->newest].count = 0;
    return (batch->records.count + batch->piece_size - 1) / batch->piece_size;
}

uint64_t perf_samples_oldest(const PerfSamples *samples) {
    return MIN(samples->batches[0].oldest, samples->batches[1].oldest);
}

// Without times, a record's place in the file stands for its time.
static uint64_t task_time(const PerfSamples *samples, const OrderedRecord *record, uint64_t time) {
    return samples->file->timed ? time : record->sequence;
}

static void prepare_sample(PerfSamples *samples, size_t thread, const OrderedRecord *ordered, PreparedSample *out) {
    PerfRecord record = records_recall(samples->file, ordered->bytes, ordered->sequence);
    PerfSample sample;
    if (record.type != RECORD_SAMPLE || !sample_parse(samples->file, &record, &sample)) {
        out->kind = record.type == RECORD_SAMPLE ? PREPARED_MALFORMED : PREPARED_OTHER;
        return;
    }
    const PerfAttr *attr = &samples->file->attrs.items[sample.attr];
    SampleLane *lane = &samples->lanes[thread];
    const TaskView *view =
        tasks_view(samples->tasks, &lane->views, sample.pid, task_time(samples, ordered, sample.time));
    *out = (PreparedSample){sample.time,    sample.period,          sample.attr, sample.pid, sample.tid,
                            PREPARED_CHAIN, .lane = (uint8_t)thread};
    out->has_more = attr->sample_type & SAMPLE_READ || sample.access.address || sample.access.source;
    if (!sample.register_abi || attr_call_graph(attr) != CALL_GRAPH_DWARF) {
        out->print = callchains_fingerprint(&samples->walked, attr, &sample, view);
        return;
    }
    out->kind = PREPARED_COPY;
    out->copy =
        stack_copies_unwind(&samples->walked, &lane->unwinder, attr, &sample, *view, &lane->frames[samples->newest]);
    out->has_more |= out->copy.has_system_frames;
}

void perf_samples_prepare(PerfSamples *samples, size_t piece, size_t thread) {
    const SampleBatch *batch = &samples->batches[samples->newest];
    const OrderedRecord *records = batch->records.items;
    size_t end = MIN((piece + 1) * batch->piece_size, batch->records.count);
    for (size_t i = piece * batch->piece_size; i < end; i++) {
        __builtin_prefetch(records[MIN(i + PREFETCH_SAMPLES, end - 1)].bytes);
        prepare_sample(samples, thread, &records[i], &batch->prepared.items[i]);
        // Unwinding waits mostly for memory. The next sample is likely to be laid out as this one, and to need as much.
        if (batch->prepared.items[i].kind == PREPARED_COPY && i + 1 < end)
            stack_copies_prefetch(&samples->lanes[thread].unwinder, records[i].bytes, records[i + 1].bytes);
    }
}

// One sample on its way into the recording.
typedef struct {
    const OrderedRecord *ordered;
    const PreparedSample *prepared;
    const PerfAttr *attr;
    const PerfTask *task;
    bool is_parsed, has_stack;
    StackId stack;
    JoinId cut_at;
    PerfSample sample; // Once it is parsed.
} Addition;

static const PerfSample *parse_again(const PerfSamples *samples, Addition *addition) {
    if (!addition->is_parsed) {
        PerfRecord record = records_recall(samples->file, addition->ordered->bytes, addition->ordered->sequence);
        // Only a file that changes under the reader can make this fail.
        if (!sample_parse(samples->file, &record, &addition->sample))
            addition->sample = (PerfSample){0};
    }
    addition->is_parsed = true;
    return &addition->sample;
}

static void make_stack(PerfSamples *samples, Addition *addition) {
    const PreparedSample *prepared = addition->prepared;
    EventTally *tally = &samples->events.items[prepared->attr];
    const TaskView *view = &addition->task->view;
    tally->samples++;
    addition->has_stack = true;
    if (prepared->kind == PREPARED_CHAIN) {
        CallchainStack result;
        if (!callchains_recall(&samples->walked, prepared->print, &result))
            result = callchains_stack(&samples->walked, addition->attr, parse_again(samples, addition), view,
                                      prepared->print);
        tally->undecided += result.undecided;
        addition->stack = result.stack;
        addition->cut_at = JOIN_UNSEEN;
        return;
    }
    const UnwoundFrames *frames = &samples->lanes[prepared->lane].frames[!samples->newest];
    addition->stack =
        stack_copies_add(&samples->copied, &prepared->copy, frames, prepared->tid, *view, &addition->cut_at);
    if (prepared->copy.has_system_frames)
        addition->stack = callchains_add_system_frames(&samples->walked, addition->attr, parse_again(samples, addition),
                                                       view, addition->stack);
    if (prepared->copy.is_foreign)
        samples->foreign++;
}

static void add_row(PerfSamples *samples, Addition *addition, uint32_t attr, uint64_t weight) {
    bool is_first = !addition->has_stack;
    if (is_first)
        make_stack(samples, addition);
    Sample row = {addition->stack, addition->task->thread, (double)weight, .time = addition->prepared->time};
    if (addition->prepared->has_more && attr == addition->prepared->attr)
        row.access = parse_again(samples, addition)->access;
    Builder *builder = samples->load->builder;
    EventId event = samples->events.items[attr].id;
    samples->events.items[attr].weight += weight;
    if (event != NO_ID && row.time >= FIRST_FALSE_TIME) {
        builder_event_row(builder, event)->flags &= ~(uint32_t)EVENT_HAS_TIME;
        row.time = addition->ordered->time;
    }
    if (event != NO_ID && addition->cut_at != JOIN_UNSEEN) {
        uint32_t index = (uint32_t)builder_event_row(builder, event)->count;
        vec_push(&samples->cut, (CutRow){event, index, addition->cut_at, is_first});
    }
    if (event != NO_ID)
        builder_sample(builder, event, &row);
    if (!samples->moments)
        return;
    if (addition->cut_at != JOIN_UNSEEN)
        vec_push(&samples->cut, (CutRow){NO_ID, (uint32_t)samples->moments->list.count, addition->cut_at, false});
    const PerfSample *sample = parse_again(samples, addition);
    moments_add(samples->moments, &(PerfMoment){RECORD_SAMPLE, sample->misc, row.time, attr, sample->cpu, sample->pid,
                                                sample->tid, row.thread, event, row.stack, row.weight, sample->raw});
}

// With leader sampling, one sample adds a row for each event whose counter has grown.
static void add_counter_rows(PerfSamples *samples, Addition *addition) {
    const PerfSample *sample = parse_again(samples, addition);
    Cursor counters = sample->counters;
    for (PerfCounter counter; sample_next_counter(addition->attr, &counters, &counter);) {
        uint32_t member =
            addition->attr->read_format & READ_ID ? file_find_attr(samples->file, counter.id) : sample->attr;
        uint64_t growth =
            sideband_growth(samples->sideband, addition->attr, sample, addition->ordered->sequence, counter);
        if (growth && member != NO_ID)
            add_row(samples, addition, member, growth);
    }
}

static void add_sample(PerfSamples *samples, const OrderedRecord *ordered, const PreparedSample *prepared) {
    Addition addition; // Not zeroed, as the sample is large and seldom needed.
    addition.ordered = ordered;
    addition.prepared = prepared;
    addition.attr = &samples->file->attrs.items[prepared->attr];
    addition.task = tasks_at(samples->tasks, prepared->pid, prepared->tid, task_time(samples, ordered, prepared->time));
    addition.is_parsed = addition.has_stack = false;
    if (addition.attr->sample_type & SAMPLE_READ)
        add_counter_rows(samples, &addition);
    else
        add_row(samples, &addition, prepared->attr, prepared->period);
}

static void add_moment(PerfSamples *samples, const OrderedRecord *ordered) {
    PerfRecord record = records_recall(samples->file, ordered->bytes, ordered->sequence);
    PerfTrailer trailer = sample_take_trailer(samples->file, &record.body);
    ThreadId thread =
        tasks_at(samples->tasks, trailer.pid, trailer.tid, task_time(samples, ordered, trailer.time))->thread;
    moments_add(samples->moments, &(PerfMoment){record.type, record.misc, trailer.time, trailer.attr, trailer.cpu,
                                                trailer.pid, trailer.tid, thread, NO_ID, NO_ID, 0, record.body});
}

void perf_samples_add_previous(PerfSamples *samples) {
    SampleBatch *batch = &samples->batches[!samples->newest];
    const PreparedSample *prepared = batch->prepared.items;
    for (size_t i = 0, count = batch->records.count; i < count; i++) {
        const PreparedSample *ahead = &prepared[MIN(i + PREFETCH_SAMPLES, count - 1)];
        if (ahead->kind == PREPARED_CHAIN)
            callchains_prefetch(&samples->walked, ahead->print);
        if (prepared[i].kind == PREPARED_MALFORMED)
            samples->malformed++;
        else if (prepared[i].kind != PREPARED_OTHER)
            add_sample(samples, &batch->records.items[i], &prepared[i]);
        else if (samples->moments)
            add_moment(samples, &batch->records.items[i]);
    }
    batch->records.count = 0;
    batch->oldest = UINT64_MAX;
}

static bool join_row(PerfSamples *samples, CutRow cut, Builder *builder, Moments *moments) {
    StackId *stack = cut.event == NO_ID ? &moments->list.items[cut.row].stack
                                        : &builder_event_row(builder, cut.event)->stack[cut.row];
    return stack_copies_join(&samples->copied, builder, cut.outermost, stack);
}

// A row that stays cut is tried again the next time, as later samples may show its callers.
void perf_samples_join(PerfSamples *samples) {
    Builder *builder = samples->load->builder;
    size_t count = samples->cut.count;
    samples->cut.count = 0;
    if (!count || !builder_check(builder, &(Error){0}))
        return;
    joiner_reopen(&samples->copied.joiner);
    for (size_t i = 0; i < count && !progress_cancelled(samples->load->progress); i++) {
        CutRow cut = samples->cut.items[i];
        if (join_row(samples, cut, builder, samples->moments))
            samples->joined += cut.is_first;
        else if (cut.event != NO_ID)
            samples->cut.items[samples->cut.count++] = cut;
    }
}

bool perf_samples_await_joining(const PerfSamples *samples) {
    return samples->cut.count > 0;
}

void perf_samples_join_branch(PerfSamples *samples, Builder *branch, Moments *moments) {
    joiner_reopen(&samples->copied.joiner);
    for (size_t i = 0; i < samples->cut.count && builder_check(branch, &(Error){0}); i++)
        join_row(samples, samples->cut.items[i], branch, moments);
}

// An event can claim to know which stacks are complete only if it knows that of nearly all.
static void report_undecided(const PerfSamples *samples, Builder *builder) {
    const EventTally *events = samples->events.items;
    bool any = false;
    for (size_t i = 0; i < samples->events.count; i++)
        any |= events[i].undecided * TOLERATED_UNDECIDED > events[i].samples;
    if (!any)
        return;
    for (size_t i = 0; i < samples->events.count; i++)
        if (events[i].id != NO_ID)
            builder_event_row(builder, events[i].id)->flags &= ~(uint32_t)EVENT_KNOWS_ROOTS;
    builder_note(builder, "Whether stacks are complete cannot be told without the binaries in which they end.");
}

// The kernel takes a while to settle on a frequency, so a few samples of cycles say nothing of the time.
static uint64_t find_cpu_time(const PerfSamples *samples) {
    const PerfAttr *attrs = samples->file->attrs.items;
    uint64_t sum = 0;
    for (size_t i = 0; i < samples->events.count; i++) {
        const EventTally *tally = &samples->events.items[i];
        if (!attr_follows_cpu_time(&attrs[i], attrs, samples->events.count))
            continue;
        if (attr_unit(&attrs[i]) == UNIT_NANOSECONDS)
            sum += tally->weight;
        else if (attrs[i].by_frequency && attrs[i].period && tally->samples >= SETTLED_SAMPLES)
            sum += tally->samples * (1000000000u / attrs[i].period);
    }
    return sum;
}

void perf_samples_report(const PerfSamples *samples, Builder *builder) {
    builder_source(builder)->cpu_time = find_cpu_time(samples);
    for (size_t i = 0; i < samples->events.count; i++)
        if (samples->events.items[i].id != NO_ID)
            builder_event_row(builder, samples->events.items[i].id)->lost_samples +=
                sideband_lost_samples(samples->sideband, i);
    report_undecided(samples, builder);
    if (samples->malformed)
        builder_note(builder, "Samples that are malformed or belong to no event were skipped: %zu.",
                     samples->malformed);
    if (samples->foreign) {
        builder_note(builder,
                     "Only 64-bit x86 and Arm code can be unwound from copied stacks; samples of other code: %zu. "
                     "Record that with frame pointers (-g).",
                     samples->foreign);
        builder_fact(builder, "Not unwound", "%zu samples", samples->foreign);
    }
    builder_source(builder)->sampling.not_unwound = samples->foreign;
    builder_source(builder)->sampling.depth_limit = (uint32_t)samples->walked.depth_limit;
    if (samples->walked.depth_limit)
        builder_fact(builder, "Depth limit", "%zu", samples->walked.depth_limit);
    if (samples->joined)
        builder_fact(builder, "Joined stacks", "%zu", samples->joined);
}

void perf_samples_free(PerfSamples *samples) {
    if (!samples)
        return;
    for (size_t i = 0; i < COUNT_OF(samples->batches); i++) {
        vec_free(&samples->batches[i].records);
        vec_free(&samples->batches[i].prepared);
    }
    close_caches(samples);
    vec_free(&samples->events);
    free(samples);
}
