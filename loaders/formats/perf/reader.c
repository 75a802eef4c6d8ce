// The work is done in steps. In each, three things run side by side: the next few megabytes are scanned, which unpacks
// them and puts their samples in order; the samples of the step before are parsed and unwound; and those of the step
// before that are added to the recording. Between steps one thread applies the other records, so all that the three
// share holds still while they run.
#include "loaders/formats/perf/reader.h"

#include "core/base/thread.h"
#include "core/model/thinning.h"
#include "loaders/formats/perf/features.h"
#include "loaders/formats/perf/samples.h"
#include "loaders/formats/perf/tracepoints.h"
#include "loaders/formats/perf/waits.h"

enum {
    STEP_BYTES = 4 << 20,
    STEP_RECORDS = 8192,
    FED_STEP_BYTES = 1 << 20,
    MOST_MOMENTS = 200000,
    FEWEST_SHARED_PIECES = 16, // With less to do, waking other threads costs more than it gains.
};

struct PerfReader {
    const Load *load;
    PerfFile file;
    Sideband sideband;
    bool has_whole_sideband; // From a pass of its own.
    Tasks tasks;
    PerfSamples *samples; // NULL until the first is due.
    Moments moments;
    PerfWaits *waits; // NULL if there is no wall-time.
    uint64_t reached; // The latest time of a record that has been handed on, plus one.
    bool is_exact;
    bool has_late_samples; // Some were older than those of the step before.
    bool is_endless;
    Thinning thinning;
    uint8_t header[PIPE_HEADER_SIZE];
    size_t header_size;

    // The scan's own, and what it leaves for the next step.
    char padding[CACHE_LINE];
    Records records;
    RecordOrder order;
    uint64_t earliest; // The first time of any record, or 0.
    uint64_t oldest_needed;
    VEC(PerfRecord) others;
    OrderedRecords due;
    uint64_t due_to;
    bool is_dry; // There is no whole record left for now.
};

// Recorders describe what was there before them in records with any time, such as 1.
static bool has_true_time(const PerfRecord *record) {
    return record->type == RECORD_SAMPLE || record->type == RECORD_SWITCH || record->type == RECORD_SWITCH_CPU_WIDE ||
           record->type == RECORD_LOST_SAMPLES || (record->type == RECORD_COMM && record->misc & MISC_COMM_EXEC);
}

// Returns false after a record that changes how the next ones are read.
static bool scan_record(PerfReader *reader, const PerfRecord *record) {
    const PerfFile *file = &reader->file;
    bool is_sample = record->type == RECORD_SAMPLE;
    uint64_t time;
    if (!file->timed)
        time = record->sequence;
    else if (is_sample)
        time = sample_peek_time(file, record);
    else
        time = sample_trailer_time(file, record);
    if (is_sample || moments_include(record->type))
        order_hold(&reader->order, record, time);
    order_pass(&reader->order, record, time);
    if (time && (time < reader->earliest || !reader->earliest) && has_true_time(record))
        reader->earliest = time;
    if (!reader->has_whole_sideband && (!is_sample || file->reads_counters))
        vec_push(&reader->others, *record);
    return record->type != RECORD_ATTR;
}

static void scan(PerfReader *reader) {
    records_release(&reader->records, MIN(reader->oldest_needed, order_oldest(&reader->order.held)));
    PerfRecord record;
    for (size_t bytes = 0, count = 0; bytes < STEP_BYTES && count < STEP_RECORDS; bytes += record.body.size, count++) {
        reader->is_dry = !records_next(&reader->records, &record);
        if (reader->is_dry || !scan_record(reader, &record))
            break;
    }
    bool has_ended = reader->is_dry && !reader->records.awaits_more;
    bool is_all_due = has_ended || reader->has_whole_sideband || !reader->file.timed;
    reader->due_to = is_all_due ? UINT64_MAX : reader->order.final_to;
    // Threads' lives count from the start, which the description of many processes can put several steps away.
    bool awaits_start = reader->file.timed && !reader->earliest && !has_ended;
    if (awaits_start)
        reader->due.count = 0;
    else
        order_take(&reader->order, reader->due_to, &reader->due);
}

static void date_source(const PerfReader *reader, Builder *builder) {
    const PerfFile *file = &reader->file;
    builder_source(builder)->recorded_at =
        (file->streams.count ? file->streams.items[0].input : reader->load->input)->modified_at;
}

static void start_samples(PerfReader *reader) {
    const Load *load = reader->load;
    features_name_events(&reader->file);
    tracepoints_name(&reader->file);
    modules_add_build_ids(&reader->sideband.modules, reader->file.features[FEATURE_BUILD_ID]);
    features_describe(&reader->file, load->builder);
    date_source(reader, load->builder);
    tasks_open(&reader->tasks, load, &reader->file, &reader->sideband);
    reader->samples = perf_samples_new(load, &reader->file, &reader->sideband, &reader->tasks);
    reader->waits = perf_waits_new(&reader->file, load->builder, reader->earliest);
    if (reader->waits)
        perf_samples_keep_moments(reader->samples, &reader->moments);
}

// Brings the sideband and the tasks up to the samples that are due.
static void apply_others(PerfReader *reader) {
    Sideband *sideband = &reader->sideband;
    sideband->affects_from = UINT64_MAX;
    for (size_t i = 0; i < reader->others.count; i++)
        sideband_add(sideband, &reader->file, &reader->others.items[i]);
    reader->others.count = 0;
    if (sideband->affects_from < reader->reached)
        reader->is_exact = false;
    if (!reader->samples && (reader->due.count || (reader->is_dry && !reader->records.awaits_more)))
        start_samples(reader);
    if (!reader->samples)
        return;
    if (!tasks_advance(&reader->tasks, reader->due_to))
        reader->is_exact = false;
    if (!reader->due.count)
        return;
    if (reader->due.items[0].time + 1 < reader->reached)
        reader->has_late_samples = true;
    reader->reached = MAX(reader->reached, vec_last(&reader->due).time + 1);
}

static void run_part(void *context, size_t index, size_t thread) {
    PerfReader *reader = context;
    if (index == 0)
        scan(reader);
    else if (index == 1)
        perf_samples_add_previous(reader->samples);
    else
        perf_samples_prepare(reader->samples, index - 2, thread);
}

static void step(PerfReader *reader) {
    apply_others(reader);
    size_t parts = reader->samples ? 2 + perf_samples_begin_batch(reader->samples, &reader->due) : 1;
    reader->oldest_needed = reader->samples ? perf_samples_oldest(reader->samples) : UINT64_MAX;
    if (!reader->is_dry || parts >= FEWEST_SHARED_PIECES)
        parallel_for(parts, run_part, reader);
    else
        for (size_t i = 0; i < parts; i++)
            run_part(reader, i, 0);
}

static bool is_busy(const PerfReader *reader) {
    return !reader->is_dry || reader->others.count || reader->due.count ||
           (reader->samples && perf_samples_oldest(reader->samples) != UINT64_MAX);
}

static void catch_up(PerfReader *reader) {
    for (reader->is_dry = false; is_busy(reader);)
        step(reader);
}

static void add_moments(PerfWaits *waits, Moments *moments) {
    moments_sort(moments);
    for (size_t i = 0; i < moments->list.count; i++)
        perf_waits_add(waits, &moments->list.items[i]);
    moments_free(moments);
}

// Makes the stacks final, and hands on the moments.
static void settle(PerfReader *reader) {
    perf_samples_join(reader->samples);
    add_moments(reader->waits, &reader->moments);
}

// For the builder at the end, or for a copy of it.
static void report(const PerfReader *reader, const PerfWaits *waits, Builder *builder) {
    const PerfFile *file = &reader->file;
    date_source(reader, builder);
    sideband_report(&reader->sideband, file, strbuf_str(&reader->records.damage), builder);
    tasks_report(&reader->tasks, builder);
    perf_samples_report(reader->samples, builder);
    uint64_t now = MIN(reader->order.latest, reader->due_to);
    builder_source(builder)->elapsed = file->timed ? now - MIN(reader->earliest, now) : 0;
    perf_waits_report(waits, file, builder, now);
}

// Later samples can contradict the callers that a cut stack would get now. So a stream that is to end as its file would
// is settled only in a copy.
static Builder *copy_and_report(const PerfReader *reader) {
    bool is_settled = !reader->moments.list.count && !perf_samples_await_joining(reader->samples);
    if (reader->is_endless || is_settled) {
        Builder *fork = builder_fork(reader->load->builder);
        report(reader, reader->waits, fork);
        return fork;
    }
    Builder *branch = builder_branch(reader->load->builder);
    PerfWaits *waits = reader->waits ? perf_waits_branch(reader->waits, branch) : NULL;
    Moments moments = {.list = reader->moments.list};
    vec_unshare(&moments.list);
    perf_samples_join_branch(reader->samples, branch, &moments);
    add_moments(waits, &moments);
    report(reader, waits, branch);
    perf_waits_free(waits);
    return branch;
}

static Recording *take_snapshot(const PerfReader *reader) {
    const Recording *recording = builder_recording(reader->load->builder);
    if (!reader->samples || !recording->events.count)
        return NULL;
    Builder *copy = copy_and_report(reader);
    if (reader->thinning.is_sampled)
        builder_note(copy,
                     "To save memory, rare stacks that are more than a minute old were thinned out. Totals are exact.");
    Recording *snapshot = builder_finish(copy, &(Error){0});
    if (snapshot && !snapshot->events.items[recording_busiest_event(snapshot)].count) {
        recording_release(snapshot);
        return NULL;
    }
    if (snapshot)
        snapshot->kept_from =
            reader->thinning.kept_from - MIN(reader->thinning.kept_from, snapshot->sources.items[0].time_origin);
    return snapshot;
}

static void forget_if_crowded(PerfReader *reader) {
    Builder *builder = reader->load->builder;
    if (!reader->is_endless || !reader->samples)
        return;
    if (!(thinning_is_due(builder_recording(builder)) || tasks_are_crowded(&reader->tasks) ||
          perf_samples_are_crowded(reader->samples) || reader->moments.list.count > MOST_MOMENTS))
        return;
    catch_up(reader);
    settle(reader);
    RecordingMove move = recording_move_begin(builder);
    thinning_apply(&reader->thinning, &move);
    tasks_forget(&reader->tasks, &move);
    if (reader->waits)
        perf_waits_forget(reader->waits, &move);
    recording_move_end(&move);
    perf_samples_forget(reader->samples);
}

Recording *perf_reader_snapshot(PerfReader *reader) {
    if (!reader->file.piped)
        return NULL;
    catch_up(reader);
    if (reader->samples && reader->is_endless)
        settle(reader);
    forget_if_crowded(reader);
    return take_snapshot(reader);
}

void perf_reader_renew(PerfReader *reader) {
    if (!reader->samples)
        return;
    catch_up(reader);
    settle(reader);
    perf_samples_forget(reader->samples);
}

static bool check(const PerfReader *reader, Error *error) {
    return records_check(&reader->records, error) && builder_check(reader->load->builder, error);
}

void perf_reader_close_stream(PerfReader *reader) {
    if (!reader->records.file)
        return;
    reader->records.awaits_more = false;
    catch_up(reader);
    apply_others(reader);
}

static bool finish(PerfReader *reader, Error *error) {
    perf_reader_close_stream(reader);
    if (!check(reader, error))
        return false;
    if (!reader->file.attrs.count)
        return error_set(error, "if perf did run, convert the stream with `perf script` of the perf that wrote it",
                         "no event is described: the stream is cut short, or uses private record types");
    settle(reader);
    report(reader, reader->waits, reader->load->builder);
    for (size_t i = 0; i < reader->file.members.count; i++)
        if (!input_intact(reader->file.members.items[i], error))
            return false;
    return check(reader, error);
}

// A JIT dump is read when it is announced, and has grown since.
bool perf_reader_finish(PerfReader *reader) {
    if (!finish(reader, &(Error){0}))
        return false;
    return reader->is_exact && !reader->has_late_samples && !reader->tasks.dump_processes.count;
}

bool perf_reader_accepts(Str start) {
    PerfFile file;
    return file_open_pipe(&file, start, &(Error){0});
}

PerfReader *perf_reader_new(const Load *load, bool is_endless) {
    PerfReader *reader = memory_zeroed(1, sizeof *reader);
    reader->load = load;
    reader->is_exact = true;
    reader->is_endless = reader->sideband.keeps_exits = is_endless;
    return reader;
}

bool perf_reader_add(PerfReader *reader, const void *bytes, size_t size, Error *error) {
    Cursor rest = cursor_make(bytes, size);
    if (!reader->file.piped) {
        size_t part = MIN(size, PIPE_HEADER_SIZE - reader->header_size);
        cursor_copy(&rest, reader->header + reader->header_size, part);
        reader->header_size += part;
        if (reader->header_size < PIPE_HEADER_SIZE)
            return true;
        if (!file_open_pipe(&reader->file, (Str){(const char *)reader->header, PIPE_HEADER_SIZE}, error))
            return false;
        reader->records = records_open(&reader->file, NULL, reader->load->progress);
    }
    while (cursor_left(&rest)) {
        size_t part = MIN(cursor_left(&rest), FED_STEP_BYTES);
        records_feed(&reader->records, cursor_take(&rest, part), part);
        if (cursor_left(&reader->records.plain.unread) < FED_STEP_BYTES)
            continue;
        for (reader->is_dry = false; !reader->is_dry;)
            step(reader);
        forget_if_crowded(reader);
    }
    return check(reader, error);
}

void perf_reader_free(PerfReader *reader) {
    if (!reader)
        return;
    perf_samples_free(reader->samples);
    perf_waits_free(reader->waits);
    moments_free(&reader->moments);
    tasks_free(&reader->tasks);
    sideband_free(&reader->sideband);
    order_free(&reader->order);
    vec_free(&reader->others);
    vec_free(&reader->due);
    records_close(&reader->records);
    file_close(&reader->file);
    free(reader);
}

// Gives up early, and without an error, once the result cannot be exact.
static bool read_file(PerfReader *reader, bool sideband_first, Error *error) {
    const Load *load = reader->load;
    if (!file_open(&reader->file, load->input, error))
        return false;
    reader->has_whole_sideband = sideband_first || file_is_unordered(&reader->file);
    if (reader->has_whole_sideband && !sideband_read(&reader->sideband, &reader->file, load->progress, error))
        return false;
    reader->records = records_open(&reader->file, "Reading samples", load->progress);
    while (reader->is_exact && is_busy(reader))
        step(reader);
    return !reader->is_exact || finish(reader, error);
}

bool perf_read_file(const Load *load, Error *error) {
    BuilderMark mark = builder_mark(load->builder);
    bool read = true, is_exact = false;
    for (int pass = 0; read && !is_exact && pass < 2; pass++) {
        if (pass)
            builder_rewind(load->builder, &mark);
        PerfReader *reader = perf_reader_new(load, false);
        read = read_file(reader, pass > 0, error);
        is_exact = reader->is_exact;
        perf_reader_free(reader);
    }
    return read;
}
