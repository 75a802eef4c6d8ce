#include "loaders/formats/perf/summary.h"

#include "loaders/formats/perf/sideband.h"

static void add_programs(PerfSummary *summary, const Changes *changes) {
    for (size_t i = 0; i < changes->list.count; i++) {
        const TaskChange *change = &changes->list.items[i];
        if (change->kind == TASK_MAP_CODE && change->map.build_id.length)
            (void)strpool_add(&summary->programs, changes_text(changes, change));
    }
}

static uint64_t hash_builds(const Changes *changes) {
    IdMap seen = {0};
    uint64_t sum = 0;
    bool all_have_one = true;
    for (uint32_t i = 0; i < changes->list.count && all_have_one; i++) {
        const TaskChange *change = &changes->list.items[i];
        if (change->kind != TASK_MAP_CODE || str_starts(changes_text(changes, change), "["))
            continue;
        all_have_one = change->map.build_id.length > 0;
        uint64_t hash = hash_bytes(change->map.build_id.bytes, change->map.build_id.length);
        if (idmap_intern(&seen, hash, i) == i)
            sum += hash;
    }
    idmap_free(&seen);
    return all_have_one ? sum : 0;
}

PerfSummary summary_read(const char *path) {
    PerfSummary summary = {0};
    Error error = {0};
    Input *input = input_open_regular(path, &error);
    if (!input)
        return summary;
    PerfFile file;
    Sideband sideband = {0};
    if (file_open(&file, input, &error) && sideband_read(&sideband, &file, NULL, &error)) {
        add_programs(&summary, &sideband.changes);
        summary.builds = hash_builds(&sideband.changes);
        summary.user_only = file_is_user_only(&file);
    }
    sideband_free(&sideband);
    file_close(&file);
    input_close(input);
    return summary;
}

bool summary_read_totals(const char *path, RunTotals *totals) {
    Error error = {0};
    Input *input = input_open_regular(path, &error);
    if (!input)
        return false;
    PerfFile file;
    Cursor section = file_open(&file, input, &error) ? file.features[FEATURE_TOTALS] : (Cursor){0};
    uint64_t *fields[] = {&totals->target,  &totals->samples, &totals->cpu_time,
                          &totals->elapsed, &totals->repeats, &totals->was_stopped};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        *fields[i] = cursor_u64(&section);
    file_close(&file);
    input_close(input);
    return !section.failed && totals->repeats > 0 && totals->elapsed > 0;
}
