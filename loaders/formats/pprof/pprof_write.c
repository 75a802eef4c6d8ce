#include "loaders/formats/pprof/pprof_write.h"

#include "loaders/formats/pprof/pprof_schema.h"
#include "loaders/formats/pprof/protobuf.h"

#include <math.h>

#define PREFETCHED_SAMPLES 32
#define LARGEST_VALUE 9e18
#define NANOSECONDS_IN_SECOND 1000000000u

typedef struct {
    Analysis *analysis;
    const Recording *recording;
    Progress *progress;
    StrBuf fields; // Of the profile, which have not been packed yet.

    // How far it has got.
    size_t type, row;
    Analysis *current; // Of that type's event, or NULL before its first sample.

    PprofTables tables;
    SnapshotContent content;
    uint32_t keys[LABEL_COUNT]; // String indexes, or 0 until a label is first used.
    double remainder;           // What rounding has so far taken from the event's values.

    StrBuf *thread_labels; // For each thread, as fields of a sample; empty until it is first used.
    StrBuf message, part;
} Writer;

static void add_label(Writer *writer, PprofLabel label, unsigned field, uint64_t value) {
    if (!writer->keys[label])
        writer->keys[label] = pprof_tables_string(&writer->tables, pprof_label_key(label));
    proto_add_number(&writer->part, PPROF_LABEL_KEY, writer->keys[label]);
    proto_add_number(&writer->part, field, value);
    proto_add_message(&writer->message, PPROF_SAMPLE_LABEL, &writer->part);
}

static void add_text_label(Writer *writer, PprofLabel label, const char *text) {
    add_label(writer, label, PPROF_LABEL_TEXT, pprof_tables_string(&writer->tables, text));
}

static void add_label_unless_zero(Writer *writer, PprofLabel label, uint64_t value) {
    if (value)
        add_label(writer, label, PPROF_LABEL_NUMBER, value);
}

// `first` is LABEL_PID or LABEL_WAKER_PID.
static void encode_thread_labels(Writer *writer, const Thread *thread, PprofLabel first) {
    if (thread->pid != NO_ID)
        add_label(writer, first + LABEL_PID, PPROF_LABEL_NUMBER, thread->pid);
    if (thread->tid != NO_ID)
        add_label(writer, first + LABEL_TID, PPROF_LABEL_NUMBER, thread->tid);
    if (thread->process)
        add_text_label(writer, first + LABEL_PROCESS, recording_text(writer->recording, thread->process));
    if (thread->name || !thread->process)
        add_text_label(writer, first + LABEL_THREAD, recording_text(writer->recording, thread->name));
}

static void add_thread_labels(Writer *writer, ThreadId thread) {
    StrBuf *known = &writer->thread_labels[thread];
    if (known->len) {
        strbuf_add(&writer->message, strbuf_str(known));
        return;
    }
    size_t start = writer->message.len;
    encode_thread_labels(writer, &writer->recording->threads.items[thread], LABEL_PID);
    strbuf_add(known, str_skip(strbuf_str(&writer->message), start));
}

static void add_waker_labels(Writer *writer, Waker waker) {
    add_label_unless_zero(writer, LABEL_WAKER, waker.kind);
    if (!waker_is_thread(waker))
        return;
    encode_thread_labels(writer, &writer->recording->threads.items[waker.thread], LABEL_WAKER_PID);
    if (waker.stack != NO_ID)
        add_label(writer, LABEL_WAKER_STACK, PPROF_LABEL_TEXT, pprof_tables_stack_string(&writer->tables, waker.stack));
}

static void add_column_labels(Writer *writer, const Event *event, size_t row) {
    if (event->thread && event->thread[row] != NO_ID)
        add_thread_labels(writer, event->thread[row]);
    // A span that the time range cuts starts where the range does.
    if (event->time)
        add_label(writer, LABEL_TIME, PPROF_LABEL_NUMBER,
                  writer->recording->sources.items[0].time_origin +
                      MAX(event->time[row], writer->analysis->query.filter.from));
    add_label_unless_zero(writer, LABEL_SAMPLES, event->merged && event->merged[row] > 1 ? event->merged[row] : 0);
    add_label_unless_zero(writer, LABEL_MEMORY, event->memory ? event->memory[row] : 0);
    MemoryAccess access = event->access ? event->access[row] : (MemoryAccess){0};
    add_label_unless_zero(writer, LABEL_DATA_ADDRESS, access.address);
    add_label_unless_zero(writer, LABEL_DATA_SOURCE, access.source);
    add_label_unless_zero(writer, LABEL_LATENCY, access.latency);
    if (event->wakers)
        add_waker_labels(writer, event->wakers[row]);
}

// Values are whole numbers. What rounding takes from one goes to the next, so that the total stays right.
static uint64_t round_value(Writer *writer, double weight) {
    if (weight == floor(weight))
        return (uint64_t)MIN(weight, LARGEST_VALUE);
    double value = MAX(round(weight + writer->remainder), 0);
    writer->remainder += weight - value;
    return (uint64_t)value;
}

// Parallel work is no part of the total, so its value is 0. Where the value is not the weight, a label has that.
static void add_values(Writer *writer, size_t type, double weight, bool parallel) {
    uint64_t value = parallel ? 0 : round_value(writer, weight);
    for (size_t i = 0; i < writer->content.events.count; i++)
        proto_add_varint(&writer->part, i == type ? value : 0);
    proto_add_message(&writer->message, PPROF_SAMPLE_VALUE, &writer->part);
    add_label_unless_zero(writer, LABEL_EVENT, value ? 0 : type);
    if ((double)value != weight) {
        char digits[32];
        snprintf(digits, sizeof digits, "%.17g", weight);
        add_text_label(writer, LABEL_WEIGHT, digits);
    }
}

// Walking one stack waits for memory at each frame. Walking several side by side first makes those waits overlap.
static void prefetch_stacks(const Writer *writer, const Event *event, size_t first) {
    const Stack *stacks = writer->recording->stacks.items;
    StackId walks[PREFETCHED_SAMPLES];
    size_t count = MIN(event->count - first, PREFETCHED_SAMPLES);
    memcpy(walks, event->stack + first, count * sizeof *walks);
    while (count) {
        size_t going = 0;
        for (size_t i = 0; i < count; i++) {
            Stack stack = stacks[walks[i]];
            __builtin_prefetch(&writer->tables.whole_locations[stack.location]);
            walks[going] = stack.parent;
            if (stack.parent != NO_ID)
                going++;
        }
        count = going;
    }
}

static void write_sample(Writer *writer, size_t row) {
    const Analysis *analysis = writer->current;
    const Event *event = analysis_event(analysis);
    NodeId node = analysis_sample_node(analysis, row);
    if (node == NO_ID)
        return;
    KeptStack kept = pprof_tables_add_stack(&writer->tables, analysis, row, node, &writer->part);
    proto_add_message(&writer->message, PPROF_SAMPLE_LOCATION, &writer->part);
    add_values(writer, writer->type, analysis_sample_weight(analysis, row), kept.parallel);
    add_column_labels(writer, event, row);
    add_label_unless_zero(writer, LABEL_CALLS, event->calls && kept.has_leaf ? event->calls[row] : 0);
    proto_add_message(&writer->fields, PPROF_SAMPLE, &writer->message);
}

// The sides of a diff are written apart, each under its own names. NULL if there is nothing to write.
static Analysis *analyse_event(Writer *writer, EventId event) {
    Query query = writer->analysis->query;
    if (event == query.event && query.baseline == NO_ID)
        return analysis_retain(writer->analysis);
    if (!writer->recording->events.items[event].count)
        return NULL;
    query.event = event;
    query.baseline = NO_ID;
    Analysis *other = analysis_run(writer->analysis->profile, &query, writer->analysis, writer->progress, &(Error){0});
    if (!other)
        vec_push(&writer->content.left_out, event);
    return other;
}

static void write_some_samples(Writer *writer) {
    if (!writer->current) {
        writer->current = analyse_event(writer, writer->content.events.items[writer->type]);
        writer->remainder = 0;
        writer->row = 0;
        progress_begin(writer->progress, "Writing samples",
                       writer->current ? analysis_event(writer->current)->count : 0);
    }
    const Event *event = writer->current ? analysis_event(writer->current) : NULL;
    if (!event || writer->row == event->count) {
        analysis_release(writer->current);
        writer->current = NULL;
        writer->type++;
        return;
    }
    prefetch_stacks(writer, event, writer->row);
    for (size_t end = MIN(writer->row + PREFETCHED_SAMPLES, event->count); writer->row < end; writer->row++)
        write_sample(writer, writer->row);
    (void)progress_set(writer->progress, writer->row);
}

static void choose_events(Writer *writer) {
    const Query *query = &writer->analysis->query;
    for (EventId event = 0; event < writer->recording->events.count; event++)
        if (query->baseline == NO_ID || event == query->baseline || event == query->event)
            vec_push(&writer->content.events, event);
}

static void add_value_type(Writer *writer, unsigned field, uint32_t name, Unit unit) {
    const char *spelling = unit == UNIT_NANOSECONDS || unit == UNIT_BYTES ? unit_name(unit) : "count";
    proto_add_number(&writer->message, PPROF_TYPE_NAME, name);
    proto_add_number(&writer->message, PPROF_TYPE_UNIT, pprof_tables_string(&writer->tables, spelling));
    proto_add_message(&writer->fields, field, &writer->message);
}

static void write_shown_type(Writer *writer, uint32_t name) {
    const Event *event = analysis_event(writer->analysis);
    proto_add_number(&writer->fields, PPROF_DEFAULT_SAMPLE_TYPE, name);
    add_value_type(writer, PPROF_PERIOD_TYPE, name, event->unit);
    double period = event->samples ? round(event->weight / (double)event->samples) : 1;
    proto_add_number(&writer->fields, PPROF_PERIOD, (uint64_t)MAX(MIN(period, LARGEST_VALUE), 1));
}

// pprof chooses a type by its name, so names that repeat get their event's number.
static void write_sample_types(Writer *writer) {
    IdMap taken = {0};
    for (uint32_t i = 0; i < writer->content.events.count; i++) {
        EventId id = writer->content.events.items[i];
        const Event *event = &writer->recording->events.items[id];
        const char *text = recording_text(writer->recording, event->name);
        bool is_first = idmap_intern(&taken, event->name, i) == i && *text;
        char *unique = is_first ? memory_strdup(text) : memory_printf("%s#%u", text, i + 1);
        uint32_t name = pprof_tables_string(&writer->tables, unique);
        free(unique);
        add_value_type(writer, PPROF_SAMPLE_TYPE, name, event->unit);
        if (id == writer->analysis->query.event)
            write_shown_type(writer, name);
    }
    idmap_free(&taken);
}

static void write_times(Writer *writer) {
    const Filter *filter = &writer->analysis->query.filter;
    uint64_t length = analysis_event(writer->analysis)->last_time, until = MIN(length, filter->to);
    uint64_t from = MIN(filter->from, until), ended = (uint64_t)writer->recording->sources.items[0].recorded_at;
    if (ended > length / NANOSECONDS_IN_SECOND && ended < INT64_MAX / NANOSECONDS_IN_SECOND)
        proto_add_number(&writer->fields, PPROF_TIME_NANOS, ended * NANOSECONDS_IN_SECOND - length + from);
    proto_add_number(&writer->fields, PPROF_DURATION_NANOS, until - from);
}

// The tables come last, as the samples add to them.
static bool write_more(void *context) {
    Writer *writer = context;
    if (progress_cancelled(writer->progress))
        return false;
    if (writer->type < writer->content.events.count) {
        write_some_samples(writer);
        return true;
    }
    writer->content.tables_crc = pprof_tables_encode(&writer->tables, &writer->fields);
    snapshot_write(&writer->content, &writer->fields);
    for (StrId id = 0; id < strpool_size(&writer->tables.strings); id++)
        proto_add_bytes(&writer->fields, PPROF_STRING, strpool_str(&writer->tables.strings, id));
    return false;
}

static void writer_free(Writer *writer) {
    analysis_release(writer->current);
    strbuf_free(&writer->fields);
    pprof_tables_free(&writer->tables);
    vec_free(&writer->content.events);
    vec_free(&writer->content.left_out);
    for (size_t i = 0; i < writer->recording->threads.count; i++)
        strbuf_free(&writer->thread_labels[i]);
    free(writer->thread_labels);
    strbuf_free(&writer->message);
    strbuf_free(&writer->part);
}

bool pprof_write(Analysis *analysis, FILE *out, Progress *progress, Error *error) {
    if (analysis->query.baseline == analysis->query.event)
        return error_set(error, "export it as folded or svg", "pprof cannot hold a comparison of two times");
    const Recording *recording = analysis_recording(analysis);
    Writer writer = {.analysis = analysis,
                     .recording = recording,
                     .progress = progress,
                     .tables = pprof_tables_new(analysis->profile),
                     .thread_labels = memory_zeroed(recording->threads.count, sizeof(StrBuf))};
    writer.content = (SnapshotContent){.analysis = analysis, .tables = &writer.tables};
    choose_events(&writer);
    write_sample_types(&writer);
    write_times(&writer);
    gzip_write(out, &writer.fields, write_more, &writer);
    writer_free(&writer);
    return !progress_cancelled(progress) || error_set_cancelled(error);
}
