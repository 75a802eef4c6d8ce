#include "loaders/formats/perf/sideband.h"

#include "core/base/sorted.h"
#include "loaders/formats/perf/features.h"

#include <inttypes.h>

typedef struct {
    uint64_t time, sequence, value;
} CounterReading;

typedef struct CounterTrack {
    VEC(CounterReading) readings;
    bool unsorted;
} CounterTrack;

static void affect_from(Sideband *sideband, uint64_t time) {
    sideband->affects_from = MIN(sideband->affects_from, time);
}

// Each thread that inherits a counter has a total of its own.
static CounterTrack *track_of(Sideband *sideband, const PerfAttr *attr, const PerfSample *sample, PerfCounter counter) {
    uint64_t id = attr->read_format & READ_ID ? counter.id : sample->attr;
    uint64_t key = hash_mix(hash_u64(id), attr->inherited ? sample->tid : 0);
    uint32_t index = idmap_intern(&sideband->counter_of_key, key, (uint32_t)sideband->counters.count);
    if (index == sideband->counters.count)
        vec_push(&sideband->counters, (CounterTrack){0});
    return &sideband->counters.items[index];
}

static int compare_readings(const void *left, const void *right) {
    const CounterReading *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->sequence, b->sequence);
}

static void read_counters(Sideband *sideband, const PerfFile *file, const PerfRecord *record) {
    PerfSample sample;
    if (!file->reads_counters || !sample_parse(file, record, &sample))
        return;
    const PerfAttr *attr = &file->attrs.items[sample.attr];
    for (PerfCounter counter; sample_next_counter(attr, &sample.counters, &counter);) {
        CounterTrack *track = track_of(sideband, attr, &sample, counter);
        if (track->readings.count && sample.time < vec_last(&track->readings).time)
            track->unsorted = true;
        if (track->unsorted)
            affect_from(sideband, file->timed ? sample.time : 0);
        vec_push(&track->readings, (CounterReading){sample.time, record->sequence, counter.value});
    }
}

uint64_t sideband_growth(Sideband *sideband, const PerfAttr *attr, const PerfSample *sample, uint64_t sequence,
                         PerfCounter counter) {
    CounterTrack *track = track_of(sideband, attr, sample, counter);
    if (track->unsorted)
        vec_sort(&track->readings, compare_readings);
    track->unsorted = false;
    const CounterReading *readings = track->readings.items, own = {sample->time, sequence, counter.value};
    size_t earlier = sorted_rank(track->readings.count, i, compare_readings(&readings[i], &own) < 0);
    // A total that falls has started again, as when a thread id is reused.
    return earlier && readings[earlier - 1].value <= own.value ? own.value - readings[earlier - 1].value : own.value;
}

static bool read_change(Sideband *sideband, const PerfFile *file, const PerfRecord *record, uint64_t time) {
    size_t count = sideband->changes.list.count;
    if (!file->timed)
        time = record->sequence;
    else if (time == UINT64_MAX)
        time = 0;
    bool is_sound = changes_add(&sideband->changes, record, time);
    // The kernel's own map holds for all times.
    if (sideband->changes.list.count > count)
        affect_from(sideband, vec_last(&sideband->changes.list).kind == TASK_MAP_KERNEL ? 0 : time);
    return is_sound;
}

static Loss *loss_of(Sideband *sideband, uint32_t attr) {
    size_t index = attr == NO_ID ? 0 : attr;
    while (sideband->losses.count <= index)
        vec_push(&sideband->losses, (Loss){0});
    return &sideband->losses.items[index];
}

static bool read_loss(Sideband *sideband, const PerfFile *file, PerfRecord *record, PerfTrailer trailer) {
    if (record->type == RECORD_LOST) {
        uint32_t attr = file_find_attr(file, cursor_u64(&record->body));
        uint64_t count = cursor_u64(&record->body);
        loss_of(sideband, attr)->as_it_happened += count;
        sideband->lost_records += count;
    } else if (record->misc & MISC_LOST_TO_FILTER) {
        sideband->filtered_samples += cursor_u64(&record->body);
    } else {
        loss_of(sideband, trailer.attr)->at_the_end += cursor_u64(&record->body);
    }
    return !record->body.failed;
}

static bool read_kernel_record(Sideband *sideband, const PerfFile *file, PerfRecord *record) {
    PerfTrailer trailer = sample_take_trailer(file, &record->body);
    switch (record->type) {
    case RECORD_MMAP:
    case RECORD_MMAP2:
        sideband->map_scan_timed_out |= (record->misc & MISC_MAP_SCAN_TIMED_OUT) != 0;
        return read_change(sideband, file, record, trailer.time);
    case RECORD_COMM:
    case RECORD_FORK:
    case RECORD_KSYMBOL:
        return read_change(sideband, file, record, trailer.time);
    case RECORD_EXIT:
        return !sideband->keeps_exits || read_change(sideband, file, record, trailer.time);
    case RECORD_LOST:
    case RECORD_LOST_SAMPLES:
        return read_loss(sideband, file, record, trailer);
    case RECORD_CALLCHAIN_DEFERRED:
        if (sideband->deferred.missed)
            affect_from(sideband, 0);
        return deferred_add(&sideband->deferred, trailer.tid, record->body);
    case RECORD_THROTTLE:
        sideband->throttles++;
        return true;
    default:
        return true;
    }
}

static CycleClock read_cycle_clock(Cursor body) {
    uint64_t fields[5];
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = cursor_u64(&body);
    cursor_skip(&body, 1);
    bool narrow = cursor_u8(&body);
    return (CycleClock){fields[0] % 64, fields[1], fields[2], fields[3], narrow ? fields[4] : 0};
}

static bool read_tool_record(Sideband *sideband, PerfFile *file, const PerfRecord *record) {
    bool is_sound = true;
    switch (record->type) {
    case RECORD_ATTR:
        is_sound = !file->piped || file_add_attr(file, record->body);
        break;
    case RECORD_FEATURE:
        is_sound = file_add_feature(file, record->body);
        break;
    case RECORD_EVENT_UPDATE:
        features_update_event(file, record->body);
        break;
    case RECORD_BUILD_ID:
        modules_add_build_id(&sideband->modules, record->misc, record->body);
        break;
    case RECORD_TIME_CONV:
        sideband->cycle_clock = read_cycle_clock(record->body);
        break;
    case RECORD_TRACING_DATA:
        file->features[FEATURE_TRACING_DATA] = file_keep(file, record->body);
        break;
    case RECORD_AUXTRACE:
        sideband->trace_records++;
        return true;
    default:
        return true;
    }
    affect_from(sideband, 0);
    return is_sound;
}

void sideband_add(Sideband *sideband, PerfFile *file, PerfRecord *record) {
    bool is_sound = true;
    if (record->type == RECORD_SAMPLE)
        read_counters(sideband, file, record);
    else if (record->type >= RECORD_MMAP && record->type <= RECORD_LAST_OF_KERNEL)
        is_sound = read_kernel_record(sideband, file, record);
    else if (record->type >= RECORD_ATTR && record->type <= RECORD_LAST_OF_TOOL)
        is_sound = read_tool_record(sideband, file, record);
    else if (!sideband->unknown_records++)
        sideband->first_unknown_type = record->type;
    if (!is_sound)
        sideband->malformed_records++;
}

bool sideband_read(Sideband *sideband, PerfFile *file, Progress *progress, Error *error) {
    Records records = records_open(file, "Reading processes and maps", progress);
    for (PerfRecord record; records_next(&records, &record);) {
        sideband_add(sideband, file, &record);
        if (records.passed.count)
            records_release(&records, record.sequence);
    }
    bool read = records_check(&records, error);
    records_close(&records);
    return read;
}

static uint64_t lost_at_the_end(const Sideband *sideband) {
    uint64_t total = 0;
    for (size_t i = 0; i < sideband->losses.count; i++)
        total += sideband->losses.items[i].at_the_end;
    return total;
}

// Events share a buffer, so only the closing report knows whose samples were lost.
uint64_t sideband_lost_samples(const Sideband *sideband, size_t attr) {
    if (attr >= sideband->losses.count)
        return 0;
    return lost_at_the_end(sideband) ? sideband->losses.items[attr].at_the_end
                                     : sideband->losses.items[attr].as_it_happened;
}

static void report_damage(const Sideband *sideband, const PerfFile *file, Str damage, Builder *builder) {
    if (features_are_ours(file) && (file->unfinished || file->cut_short))
        builder_note(builder, "%s. All that it holds is shown.",
                     file->unfinished ? "The recorder was killed, or is still writing this file"
                                      : "The file is cut short");
    else if (file->unfinished)
        builder_note(builder,
                     "The recorder was killed or is still recording. All that it wrote is shown, but the table "
                     "of build ids and the details of the machine are missing.");
    else if (file->cut_short)
        builder_note(builder, "The file is cut short. All that it holds is shown, but build ids and the details of "
                              "the machine may be missing.");
    if (file->unread_member)
        builder_note(builder, "Samples are missing: could not read %s.", file->unread_member);
    if (damage.len)
        builder_note(builder, "%.*s", STR_ARG(damage));
    if (sideband->unknown_records)
        builder_note(builder, "Records of unknown types were skipped: %" PRIu64 ", the first of type %u.",
                     sideband->unknown_records, sideband->first_unknown_type);
    if (sideband->malformed_records)
        builder_note(builder, "Malformed records were skipped: %" PRIu64 ".", sideband->malformed_records);
}

static void report_gaps(const PerfFile *file, Builder *builder) {
    for (Str rest = features_text(file, FEATURE_GAPS); rest.len;) {
        Str sentence = str_cut(&rest, '\n');
        builder_note(builder, "%.*s", STR_ARG(sentence));
    }
}

void sideband_report(const Sideband *sideband, const PerfFile *file, Str damage, Builder *builder) {
    report_damage(sideband, file, damage, builder);
    report_gaps(file, builder);
    builder_source(builder)->lost_records = sideband->lost_records;
    uint64_t lost = lost_at_the_end(sideband) ? lost_at_the_end(sideband) : sideband->lost_records;
    if (lost)
        builder_note(builder, "Samples were lost while recording: %" PRIu64 ". Record at a lower frequency (-F).",
                     lost);
    if (sideband->filtered_samples)
        builder_fact(builder, "Dropped by filter", "%" PRIu64, sideband->filtered_samples);
    if (sideband->throttles)
        builder_fact(builder, "Times throttled", "%" PRIu64, sideband->throttles);
    if (sideband->map_scan_timed_out)
        builder_note(builder, "perf ran out of time while listing a process's maps, so some code is in no mapping. "
                              "Record with a larger --proc-map-timeout.");
    if (sideband->trace_records)
        builder_note(builder, "The hardware trace is not decoded. `perf inject --itrace` turns it into samples.");
    if (file->features[FEATURE_STAT].bytes)
        builder_note(builder, "`perf stat record` wrote this file, so it has counts and no samples.");
}

void sideband_free(Sideband *sideband) {
    changes_free(&sideband->changes);
    modules_free(&sideband->modules);
    for (size_t i = 0; i < sideband->counters.count; i++)
        vec_free(&sideband->counters.items[i].readings);
    vec_free(&sideband->counters);
    idmap_free(&sideband->counter_of_key);
    deferred_free(&sideband->deferred);
    vec_free(&sideband->losses);
}
