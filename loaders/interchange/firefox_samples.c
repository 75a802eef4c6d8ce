#include "loaders/interchange/firefox_samples.h"

#include "loaders/interchange/firefox_table.h"

#include <inttypes.h>

#define NANOSECONDS_PER_MILLISECOND 1e6
#define LATEST_TIME 1e19
#define HEAVIEST_WEIGHT 1e18
#define NOTABLE_WAITING 0.05

// What a thread's weights may be. The first is the default.
static const struct {
    const char *type, *event;
    Unit unit;
    double scale;
    uint32_t flags;
} WEIGHT_KINDS[] = {
    {"samples", "samples", UNIT_SAMPLES, 1, EVENT_PREFERRED},
    {"tracing-ms", "time", UNIT_NANOSECONDS, NANOSECONDS_PER_MILLISECOND, EVENT_MEASURED},
    {"bytes", "bytes", UNIT_BYTES, 1, 0},
};

typedef struct {
    Column stack, time, time_delta, weight, processor_time;
    EventId event;
    double weight_scale;
    double processor_scale; // To nanoseconds, or 0 if processor time is not given as a time.
    ThreadId thread;
    double now; // In milliseconds since the process started.
} ThreadReader;

// Ids are numbers or texts, and a reused one has a suffix, as in "412.1".
static uint32_t id_from(const json_t *value) {
    Str text = firefox_text(value);
    uint64_t id;
    return str_to_u64(str_cut(&text, '.'), 10, &id) ? (uint32_t)MIN(id, NO_ID) : firefox_index(value);
}

static ThreadId add_thread(Builder *builder, const json_t *thread, const json_t *meta) {
    Str process = firefox_text(json_object_get(thread, "processName"));
    Str name = firefox_text(json_object_get(thread, "name"));
    if (!process.len)
        process = firefox_text(json_object_get(meta, "product"));
    if (str_starts(name, "Thread <"))
        name = (Str){0};
    uint32_t pid = id_from(json_object_get(thread, "pid")), tid = id_from(json_object_get(thread, "tid"));
    return builder_thread(builder, pid, tid, process, name);
}

static void choose_event(FirefoxSamples *samples, ThreadReader *reader, Str weight_type) {
    size_t kind = COUNT_OF(WEIGHT_KINDS) - 1;
    while (kind > 0 && !str_is(weight_type, WEIGHT_KINDS[kind].type))
        kind--;
    reader->weight_scale = WEIGHT_KINDS[kind].scale;
    reader->event = idmap_get(&samples->events, kind);
    if (reader->event != NO_ID)
        return;
    reader->event = builder_event(samples->load->builder, str_from(WEIGHT_KINDS[kind].event), WEIGHT_KINDS[kind].unit,
                                  EVENT_HAS_TIME | WEIGHT_KINDS[kind].flags);
    idmap_set(&samples->events, kind, reader->event);
}

static ThreadReader reader_make(FirefoxSamples *samples, const json_t *thread, const json_t *meta) {
    const json_t *table = json_object_get(thread, "samples");
    ThreadReader reader = {
        .stack = firefox_column(table, "stack"),
        .time = firefox_column(table, "time"),
        .time_delta = firefox_column(table, "timeDeltas"),
        .weight = firefox_column(table, "weight"),
        .processor_time = firefox_column(table, "threadCPUDelta"),
    };
    if (!column_size(reader.stack))
        return reader;
    Str unit = firefox_text(json_object_get(json_object_get(meta, "sampleUnits"), "threadCPUDelta"));
    reader.processor_scale = str_is(unit, "ns") ? 1 : str_is(unit, "\u00b5s") ? 1000 : 0;
    reader.thread = add_thread(samples->load->builder, thread, meta);
    choose_event(samples, &reader, firefox_text(json_object_get(table, "weightType")));
    return reader;
}

// samply also samples threads that wait. Those are the samples for which no processor time has passed.
static void tally_processor_time(FirefoxSamples *samples, const ThreadReader *reader, size_t row, Sample sample) {
    const json_t *used = column_value(reader->processor_time, row);
    samples->weight += sample.weight;
    if (reader->processor_scale <= 0 || !json_is_number(used))
        return;
    if (json_number_value(used) <= 0) {
        samples->waiting_weight += sample.weight;
        return;
    }
    sample.weight = MIN(json_number_value(used) * reader->processor_scale, HEAVIEST_WEIGHT);
    vec_push(&samples->running, sample);
}

static void add_sample(FirefoxSamples *samples, ThreadReader *reader, FirefoxStacks *stacks, size_t row) {
    if (reader->time_delta.values)
        reader->now += json_number_value(column_value(reader->time_delta, row));
    else
        reader->now = json_number_value(column_value(reader->time, row));
    double time = (samples->start_time + reader->now) * NANOSECONDS_PER_MILLISECOND;
    const json_t *weight = column_value(reader->weight, row);
    Sample sample = {.thread = reader->thread, .time = time > 0 && time < LATEST_TIME ? (uint64_t)(time + 0.5) : 0};
    sample.weight = json_is_number(weight) ? MIN(json_number_value(weight) * reader->weight_scale, HEAVIEST_WEIGHT) : 1;
    if (sample.weight < 0) {
        samples->unweighted++;
        return;
    }
    sample.stack = firefox_stacks_get(stacks, column_index(reader->stack, row));
    samples->unusable += sample.stack == NO_ID && !json_is_null(column_value(reader->stack, row));
    builder_sample(samples->load->builder, reader->event, &sample);
    tally_processor_time(samples, reader, row, sample);
}

bool firefox_samples_add(FirefoxSamples *samples, const json_t *thread, const json_t *meta, FirefoxStacks *stacks,
                         Error *error) {
    const Load *load = samples->load;
    ThreadReader reader = reader_make(samples, thread, meta);
    for (size_t row = 0; row < column_size(reader.stack); row++) {
        add_sample(samples, &reader, stacks, row);
        if (progress_cancelled(load->progress))
            return error_set_cancelled(error);
    }
    return builder_check(load->builder, error);
}

static void add_running_event(const FirefoxSamples *samples) {
    Builder *builder = samples->load->builder;
    EventId event = builder_event(builder, STR("cpu-time"), UNIT_NANOSECONDS, EVENT_HAS_TIME);
    for (size_t i = 0; i < samples->running.count; i++)
        builder_sample(builder, event, &samples->running.items[i]);
    builder_note(builder,
                 "%.0f%% of the weight is of threads that were waiting, not running. --event cpu-time leaves that out.",
                 100 * samples->waiting_weight / samples->weight);
}

bool firefox_samples_finish(const FirefoxSamples *samples, Error *error) {
    Builder *builder = samples->load->builder;
    if (!samples->events.count)
        return error_set(error, "record again, for longer: `samply record --save-only COMMAND`",
                         "the Firefox profile has no samples");
    if (samples->unusable)
        builder_note(builder,
                     "%" PRIu64 " samples refer to stacks that the profile does not hold. They have no frames.",
                     samples->unusable);
    if (samples->unweighted)
        builder_note(builder, "%" PRIu64 " samples with negative weights, as a comparison has, were skipped.",
                     samples->unweighted);
    if (samples->running.count && samples->waiting_weight > NOTABLE_WAITING * samples->weight)
        add_running_event(samples);
    return true;
}

void firefox_samples_free(FirefoxSamples *samples) {
    idmap_free(&samples->events);
    vec_free(&samples->running);
}
