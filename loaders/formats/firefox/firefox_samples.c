#include "loaders/formats/firefox/firefox_samples.h"

#include "loaders/formats/common/marks.h"
#include "loaders/input/numbers.h"

#include <inttypes.h>
#include <math.h>

#define NANOSECONDS_PER_MILLISECOND 1e6
#define LATEST_TIME 9e18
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
    const FirefoxProcess *process;
    const FirefoxColumn *columns;
    EventId event;
    double weight_scale;
    ThreadId thread;
    double now; // In milliseconds since the process started.
} ThreadReader;

// Ids are numbers or texts, and a reused one has a suffix, as in "412.1".
static uint32_t id_from(JsonScan value) {
    StrBuf scratch = {0};
    Str text = scan_text(&value, &scratch);
    uint32_t id;
    bool known = number_parse_id(str_cut(&text, '.'), &id);
    strbuf_free(&scratch);
    return known ? id : NO_ID;
}

static ThreadId add_thread(Builder *builder, const FirefoxProcess *process, const JsonScan *members) {
    Str process_name = marks_keep_text(members[MEMBER_PROCESS_NAME], builder);
    Str name = marks_keep_text(members[MEMBER_NAME], builder);
    return builder_thread(builder, id_from(members[MEMBER_PID]), id_from(members[MEMBER_TID]),
                          process_name.len ? process_name : process->product,
                          str_starts(name, "Thread <") ? (Str){0} : name);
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

// samply also samples threads that wait. Those are the samples for which no processor time has passed.
static void tally_processor_time(FirefoxSamples *samples, const ThreadReader *reader, size_t row, Sample sample) {
    double used = firefox_cell(&reader->columns[SAMPLE_PROCESSOR_TIME], row);
    samples->weight += sample.weight;
    if (reader->process->processor_scale <= 0 || isnan(used))
        return;
    if (used <= 0) {
        samples->waiting_weight += sample.weight;
        return;
    }
    sample.weight = MIN(used * reader->process->processor_scale, HEAVIEST_WEIGHT);
    vec_push(&samples->running, sample);
}

static uint64_t advance_time(ThreadReader *reader, size_t row) {
    bool has_deltas = reader->columns[SAMPLE_TIME_DELTA].items;
    double value = firefox_cell(&reader->columns[has_deltas ? SAMPLE_TIME_DELTA : SAMPLE_TIME], row);
    reader->now = (has_deltas ? reader->now : 0) + (isnan(value) ? 0 : value);
    double time = (reader->process->start_time + reader->now) * NANOSECONDS_PER_MILLISECOND;
    return time > 0 && time < LATEST_TIME ? (uint64_t)llround(time) : 0;
}

static void add_sample(FirefoxSamples *samples, ThreadReader *reader, FirefoxStacks *stacks, size_t row) {
    double weight = firefox_cell(&reader->columns[SAMPLE_WEIGHT], row);
    Sample sample = {.thread = reader->thread, .time = advance_time(reader, row)};
    sample.weight = isnan(weight) ? 1 : MIN(weight * reader->weight_scale, HEAVIEST_WEIGHT);
    if (sample.weight < 0) {
        samples->unweighted++;
        return;
    }
    sample.stack = firefox_stacks_get(stacks, firefox_index(&reader->columns[SAMPLE_STACK], row));
    if (sample.stack == NO_ID && !isnan(firefox_cell(&reader->columns[SAMPLE_STACK], row)))
        samples->unusable++;
    builder_sample(samples->load->builder, reader->event, &sample);
    tally_processor_time(samples, reader, row, sample);
}

bool firefox_samples_add(FirefoxSamples *samples, const FirefoxProcess *process, const FirefoxObject *thread,
                         FirefoxStacks *stacks, Error *error) {
    const Load *load = samples->load;
    size_t count = thread->columns[SAMPLE_STACK].count;
    if (!count)
        return true;
    ThreadReader reader = {.process = process, .columns = thread->columns};
    reader.thread = add_thread(load->builder, process, thread->members);
    choose_event(samples, &reader, marks_keep_text(thread->members[MEMBER_WEIGHT_TYPE], load->builder));
    for (size_t row = 0; row < count; row++) {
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
                 "%.0f%% of all samples are of threads that were waiting. The event cpu-time leaves those out.",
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
