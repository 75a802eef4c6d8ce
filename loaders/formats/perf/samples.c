#include "loaders/formats/perf/samples.h"

#include "loaders/formats/perf/features.h"
#include "loaders/formats/perf/stack_copies.h"

enum {
    TOLERATED_UNDECIDED = 100, // One stack in so many.
};

typedef struct {
    EventId id;
    size_t samples, undecided;
} EventTally;

typedef struct {
    const Load *load;
    const PerfFile *file;
    Survey *survey;
    Tasks *tasks;
    Callchains walked;
    StackCopies copied;
    EventTally *events; // For each attr.
    RecordRows rows;
    size_t malformed;
} Reader;

static void add_events(Reader *reader) {
    Builder *builder = reader->load->builder;
    reader->events = memory_zeroed(reader->file->attrs.count, sizeof *reader->events);
    for (size_t i = 0; i < reader->file->attrs.count; i++) {
        const PerfAttr *attr = &reader->file->attrs.items[i];
        StrBuf name = {0};
        attr_describe(attr, &name);
        uint32_t flags = attr_event_flags(attr) | EVENT_KNOWS_ROOTS;
        reader->events[i].id = builder_event(builder, strbuf_str(&name), attr_unit(attr), flags);
        builder_event_row(builder, reader->events[i].id)->lost_samples += survey_lost_samples(reader->survey, i);
        strbuf_free(&name);
    }
}

static void add_row(Reader *reader, uint32_t attr, const PerfSample *sample, ThreadId thread, uint64_t weight) {
    Sample row = {.thread = thread, .weight = (double)weight, .time = sample->time};
    if (attr == sample->attr)
        row.access = sample->access;
    vec_push(&reader->rows, (RecordRow){reader->events[attr].id, row});
}

static void make_rows(Reader *reader, const PerfAttr *attr, const PerfSample *sample, ThreadId thread) {
    reader->rows.count = 0;
    if (!(attr->sample_type & SAMPLE_READ)) {
        add_row(reader, sample->attr, sample, thread, sample->period);
        return;
    }
    Cursor counters = sample->counters;
    for (PerfCounter counter; sample_next_counter(attr, &counters, &counter);) {
        uint32_t member = attr->read_format & READ_ID ? file_find_attr(reader->file, counter.id) : sample->attr;
        uint64_t growth = counters_next_growth(&reader->survey->counters);
        if (growth && member != NO_ID)
            add_row(reader, member, sample, thread, growth);
    }
}

static void read_sample(Reader *reader, const PerfRecord *record) {
    PerfSample sample;
    if (!sample_parse(reader->file, record, &sample)) {
        reader->malformed++;
        return;
    }
    const PerfAttr *attr = &reader->file->attrs.items[sample.attr];
    uint64_t moment = reader->survey->timed ? sample.time : record->sequence;
    const PerfTask *task = tasks_at(reader->tasks, sample.pid, sample.tid, moment);
    make_rows(reader, attr, &sample, task->thread);
    if (!reader->rows.count)
        return;
    reader->events[sample.attr].samples++;
    if (sample.register_abi && attr_call_graph(attr) == CALL_GRAPH_DWARF) {
        stack_copies_add(&reader->copied, attr, &sample, record->transient, &task->view, &reader->rows);
        return;
    }
    CallchainStack result = callchains_stack(&reader->walked, attr, &sample, &task->view);
    reader->events[sample.attr].undecided += result.undecided;
    rows_emit(reader->rows.items, reader->rows.count, result.stack, reader->load->builder);
}

static bool read_records(Reader *reader, Error *error) {
    Records records = records_open(reader->file, "Reading samples", reader->load->progress);
    records.reads_bodies = true;
    size_t batched = 0;
    for (PerfRecord record; records_next(&records, &record);) {
        if (record.type == RECORD_SAMPLE)
            read_sample(reader, &record);
        records.keep_pages = reader->copied.batch.count;
        batched += record.body.size + RECORD_HEADER_SIZE;
        if (batched >= COPIED_BATCH_BYTES) {
            stack_copies_flush(&reader->copied);
            records_release(&records);
            batched = 0;
        }
    }
    stack_copies_flush(&reader->copied);
    assembler_finish(&reader->copied.assembler, reader->load->progress);
    return records_close(&records, error);
}

// An event can claim to know which stacks are complete only if it knows that of nearly all.
static void report_undecided(const Reader *reader) {
    bool any = false;
    for (size_t i = 0; i < reader->file->attrs.count; i++)
        any |= reader->events[i].undecided * TOLERATED_UNDECIDED > reader->events[i].samples;
    if (!any)
        return;
    for (size_t i = 0; i < reader->file->attrs.count; i++)
        builder_event_row(reader->load->builder, reader->events[i].id)->flags &= ~(uint32_t)EVENT_KNOWS_ROOTS;
    builder_note(reader->load->builder,
                 "Whether stacks are complete cannot be told without the binaries in which they end.");
}

static void report(const Reader *reader) {
    Builder *builder = reader->load->builder;
    report_undecided(reader);
    if (reader->malformed)
        builder_note(builder, "Samples that are malformed or belong to no event were skipped: %zu.", reader->malformed);
    if (reader->copied.foreign_samples)
        builder_note(builder,
                     "Only 64-bit x86 and Arm code can be unwound from copied stacks; samples of other code: %zu. "
                     "Record that with frame pointers (-g).",
                     reader->copied.foreign_samples);
    builder_source(builder)->sampling.not_unwound = reader->copied.foreign_samples;
    builder_source(builder)->sampling.depth_limit = (uint32_t)reader->walked.depth_limit;
    if (reader->copied.foreign_samples)
        builder_fact(builder, "Not unwound", "%zu samples", reader->copied.foreign_samples);
    if (reader->walked.depth_limit)
        builder_fact(builder, "Depth limit", "%zu", reader->walked.depth_limit);
    if (reader->copied.assembler.joined_samples)
        builder_fact(builder, "Joined stacks", "%zu", reader->copied.assembler.joined_samples);
}

static const Machine *find_machine(const PerfFile *file) {
    uint64_t sampled = 0;
    for (size_t i = 0; i < file->attrs.count; i++)
        sampled |= file->attrs.items[i].user_registers;
    return machine_for_recording(features_text(file, FEATURE_ARCHITECTURE), sampled);
}

bool samples_read(const Load *load, const PerfFile *file, Survey *survey, Tasks *tasks, Error *error) {
    Locator locator = locator_open(load->builder, tasks);
    Code *code = code_new(load->binaries, builder_recording(load->builder));
    Reader reader = {load, file, survey, tasks,
                     .walked = {&locator, code, &survey->deferred, .machine = find_machine(file)}};
    reader.copied = stack_copies_open(&reader.walked, !load->options->no_join);
    add_events(&reader);
    bool read = builder_check(load->builder, error) && read_records(&reader, error);
    if (read)
        report(&reader);
    stack_copies_free(&reader.copied);
    callchains_free(&reader.walked);
    vec_free(&reader.rows);
    free(reader.events);
    code_free(code);
    locator_close(&locator);
    return read;
}
