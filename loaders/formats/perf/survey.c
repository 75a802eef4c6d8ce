#include "loaders/formats/perf/survey.h"

#include "loaders/formats/perf/features.h"
#include "loaders/formats/perf/tracepoints.h"

#include <inttypes.h>

static Loss *loss_of(Survey *survey, uint32_t attr) {
    size_t index = attr == NO_ID ? 0 : attr;
    while (survey->losses.count <= index)
        vec_push(&survey->losses, (Loss){0});
    return &survey->losses.items[index];
}

static bool read_loss(Survey *survey, const PerfFile *file, PerfRecord *record, PerfTrailer trailer) {
    if (record->type == RECORD_LOST) {
        uint32_t attr = file_find_attr(file, cursor_u64(&record->body));
        uint64_t count = cursor_u64(&record->body);
        loss_of(survey, attr)->as_it_happened += count;
        survey->lost_records += count;
    } else if (record->misc & MISC_LOST_TO_FILTER) {
        survey->filtered_samples += cursor_u64(&record->body);
    } else {
        loss_of(survey, trailer.attr)->at_the_end += cursor_u64(&record->body);
    }
    return !record->body.failed;
}

static bool read_kernel_record(Survey *survey, const PerfFile *file, PerfRecord *record) {
    PerfTrailer trailer = sample_take_trailer(file, &record->body);
    switch (record->type) {
    case RECORD_MMAP:
    case RECORD_MMAP2:
        survey->map_scan_timed_out |= (record->misc & MISC_MAP_SCAN_TIMED_OUT) != 0;
        return changes_add(&survey->changes, record, trailer.time);
    case RECORD_COMM:
    case RECORD_FORK:
    case RECORD_KSYMBOL:
        return changes_add(&survey->changes, record, trailer.time);
    case RECORD_LOST:
    case RECORD_LOST_SAMPLES:
        return read_loss(survey, file, record, trailer);
    case RECORD_CALLCHAIN_DEFERRED:
        return deferred_add(&survey->deferred, trailer.tid, record->body);
    case RECORD_THROTTLE:
        survey->throttles++;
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

static bool read_tool_record(Survey *survey, PerfFile *file, const PerfRecord *record) {
    switch (record->type) {
    case RECORD_ATTR:
        return !file->piped || file_add_attr(file, record->body);
    case RECORD_FEATURE:
        return file_add_feature(file, record->body);
    case RECORD_EVENT_UPDATE:
        features_update_event(file, record->body);
        return true;
    case RECORD_BUILD_ID:
        modules_add_build_id(&survey->modules, record->misc, record->body);
        return true;
    case RECORD_TIME_CONV:
        survey->cycle_clock = read_cycle_clock(record->body);
        return true;
    case RECORD_TRACING_DATA:
        if (!record->transient)
            file->features[FEATURE_TRACING_DATA] = record->body;
        return true;
    case RECORD_AUXTRACE:
        survey->trace_records++;
        return true;
    default:
        return true;
    }
}

static void read_record(Survey *survey, PerfFile *file, PerfRecord *record) {
    if (record->type >= RECORD_MMAP && record->type <= RECORD_LAST_OF_KERNEL)
        survey->malformed_records += !read_kernel_record(survey, file, record);
    else if (record->type >= RECORD_ATTR && record->type <= RECORD_LAST_OF_TOOL)
        survey->malformed_records += !read_tool_record(survey, file, record);
    else if (!survey->unknown_records++)
        survey->first_unknown_type = record->type;
}

// Samples are looked into only if some event reads counters.
static void read_records(Survey *survey, PerfFile *file, Records *records) {
    size_t attrs_seen = 0;
    bool counted = false;
    for (PerfRecord record; records_next(records, &record);) {
        PerfSample sample;
        for (; attrs_seen < file->attrs.count; attrs_seen++)
            counted |= (file->attrs.items[attrs_seen].sample_type & SAMPLE_READ) != 0;
        if (record.type != RECORD_SAMPLE)
            read_record(survey, file, &record);
        else if (counted && sample_parse(file, &record, &sample))
            counters_add(&survey->counters, &file->attrs.items[sample.attr], &sample);
    }
}

static bool records_are_timed(const PerfFile *file) {
    for (size_t i = 0; i < file->attrs.count; i++)
        if (!file->attrs.items[i].has_trailer || !(file->attrs.items[i].sample_type & SAMPLE_TIME))
            return false;
    return true;
}

bool survey_read(Survey *survey, PerfFile *file, Progress *progress, Error *error) {
    *survey = (Survey){0};
    Records records = records_open(file, "Reading processes and maps", progress);
    read_records(survey, file, &records);
    survey->damage = records.damage.len ? strbuf_take(&records.damage) : NULL;
    if (!records_close(&records, error))
        return false;
    if (!file->attrs.count)
        return error_set(error, "if perf did run, convert the stream with `perf script` of the perf that wrote it",
                         "no event is described: the stream is cut short, or uses private record types");
    features_name_events(file);
    tracepoints_name(file);
    survey->timed = records_are_timed(file);
    changes_sort(&survey->changes, survey->timed);
    modules_add_build_ids(&survey->modules, file->features[FEATURE_BUILD_ID]);
    modules_survey(&survey->modules, &survey->changes);
    counters_settle(&survey->counters);
    return true;
}

static uint64_t lost_at_the_end(const Survey *survey) {
    uint64_t total = 0;
    for (size_t i = 0; i < survey->losses.count; i++)
        total += survey->losses.items[i].at_the_end;
    return total;
}

// Events share a buffer, so only the closing report knows whose samples were lost.
uint64_t survey_lost_samples(const Survey *survey, size_t attr) {
    if (attr >= survey->losses.count)
        return 0;
    return lost_at_the_end(survey) ? survey->losses.items[attr].at_the_end : survey->losses.items[attr].as_it_happened;
}

static void report_damage(const Survey *survey, const PerfFile *file, Builder *builder) {
    if (file->unfinished)
        builder_note(builder, "perf was killed or is still recording. All that it wrote is shown, but the table of "
                              "build ids and the details of the machine are missing.");
    else if (file->cut_short)
        builder_note(builder, "The file is cut short. All that it holds is shown, but build ids and the details of "
                              "the machine may be missing.");
    if (file->unread_member)
        builder_note(builder, "Samples are missing: could not read %s.", file->unread_member);
    if (survey->damage)
        builder_note(builder, "%s", survey->damage);
    if (survey->unknown_records)
        builder_note(builder, "Records of unknown types were skipped: %" PRIu64 ", the first of type %u.",
                     survey->unknown_records, survey->first_unknown_type);
    if (survey->malformed_records)
        builder_note(builder, "Malformed records were skipped: %" PRIu64 ".", survey->malformed_records);
}

void survey_report(const Survey *survey, const PerfFile *file, Builder *builder) {
    report_damage(survey, file, builder);
    builder_source(builder)->lost_records = survey->lost_records;
    uint64_t lost = lost_at_the_end(survey) ? lost_at_the_end(survey) : survey->lost_records;
    if (lost)
        builder_note(builder,
                     "Samples were lost while recording: %" PRIu64 ". Record with a larger buffer (-m) or a lower "
                     "frequency (-F).",
                     lost);
    if (survey->filtered_samples)
        builder_fact(builder, "Dropped by filter", "%" PRIu64, survey->filtered_samples);
    if (survey->throttles)
        builder_fact(builder, "Times throttled", "%" PRIu64, survey->throttles);
    if (survey->map_scan_timed_out)
        builder_note(builder, "perf ran out of time while listing a process's maps, so some code is in no mapping. "
                              "Record with a larger --proc-map-timeout.");
    if (survey->trace_records)
        builder_note(builder, "The hardware trace is not decoded. `perf inject --itrace` turns it into samples.");
    if (file->features[FEATURE_STAT].bytes)
        builder_note(builder, "`perf stat record` wrote this file, so it has counts and no samples.");
}

void survey_free(Survey *survey) {
    changes_free(&survey->changes);
    modules_free(&survey->modules);
    counters_free(&survey->counters);
    deferred_free(&survey->deferred);
    vec_free(&survey->losses);
    free(survey->damage);
}
