#include "tui/cli/last_runs.h"

#include "core/model/runs.h"
#include "core/model/units.h"
#include "core/query/change.h"
#include "loaders/system/new_file.h"
#include "loaders/system/procfs.h"

#include <sys/stat.h>

static bool is_later(struct timespec a, struct timespec b) {
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

bool last_runs_find(PathList *files, Error *error) {
    static const char *const names[] = {USUAL_RECORDING, USUAL_BUILD_RECORD};
    const char *paired = NULL, *single = NULL;
    struct timespec newest = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct stat status, old_status;
        if (stat(names[i], &status) != 0)
            continue;
        char *old = new_file_old_name(names[i], 1);
        if (stat(old, &old_status) != 0) {
            single = names[i];
        } else if (!paired || is_later(status.st_mtim, newest)) {
            paired = names[i];
            newest = status.st_mtim;
        }
        free(old);
    }
    if (!paired && single)
        return error_set(error, "record again after your change, or name two: perfwalk diff BEFORE AFTER",
                         "a diff needs two recordings, and this folder has only %s, without %s.old", single, single);
    if (!paired)
        return error_set(error,
                         "run perfwalk record before and after your change, or name two: perfwalk diff BEFORE AFTER",
                         "a diff needs two recordings, and this folder has no " USUAL_RECORDING);
    vec_push(files, new_file_old_name(paired, 1));
    path_list_add(files, paired);
    return true;
}

static uint64_t hash_word(uint64_t hash, const char *word) {
    return hash_mix(hash, hash_bytes(word, strlen(word)));
}

uint64_t last_runs_target(const Options *options) {
    const RecorderPlan *plan = &options->record;
    uint64_t hash = hash_word(0, plan->whole_machine ? "-a" : "");
    hash = hash_word(hash, options->with_cargo ? "--cargo" : "");
    for (size_t i = 0; i < plan->pids.count; i++) {
        char *name = procfs_name(plan->pids.items[i]);
        hash = hash_word(hash_word(hash, "-p"), name ? name : "");
        free(name);
    }
    for (const char *const *word = plan->command.arguments; word && *word; word++)
        hash = hash_word(hash, *word);
    return hash;
}

static RunTimes times_of(const RunTotals *totals) {
    double repeats = (double)totals->repeats;
    return (RunTimes){.elapsed = (double)totals->elapsed / repeats, .cpu = (double)totals->cpu_time / repeats};
}

static double grain_of(const RunTotals *totals) {
    return totals->samples ? times_of(totals).cpu / (double)totals->samples : 0;
}

static Figure time_of(double nanoseconds) {
    return units_weight(nanoseconds, UNIT_NANOSECONDS);
}

static uint64_t builds_of(const char *path) {
    PerfSummary summary = summary_read(path);
    strpool_free(&summary.programs);
    return summary.builds;
}

// The files are read only if the verdict turns on whether the program was rebuilt.
static bool is_noise(const char *earlier, const RunTotals *then, const char *path, const RunTotals *now) {
    double before = times_of(then).cpu, after = times_of(now).cpu;
    if (change_of_times(before, grain_of(then), after, grain_of(now), false) == CHANGE_NOISE)
        return true;
    if (change_of_times(before, grain_of(then), after, grain_of(now), true) != CHANGE_NOISE)
        return false;
    uint64_t builds = builds_of(path);
    return builds && builds == builds_of(earlier);
}

void last_runs_compare(const char *earlier, const char *path, const RunTotals *now, StrBuf *out) {
    RunTotals then;
    if (!summary_read_totals(earlier, &then) || then.target != now->target)
        return;
    RunTimes before = times_of(&then), after = times_of(now);
    strbuf_add_text(out, "vs last run: ");
    if (then.was_stopped || now->was_stopped) {
        strbuf_printf(out, "busy %.0f%% -> %.0f%% of a CPU, over %s -> %s", 100 * before.cpu / before.elapsed,
                      100 * after.cpu / after.elapsed, time_of(before.elapsed).text, time_of(after.elapsed).text);
        return;
    }
    Figure verdict = units_percent_change(after.cpu - before.cpu, before.cpu);
    if (is_noise(earlier, &then, path, now))
        verdict = (Figure){"noise"};
    else if (runs_compare_lengths(before, after) == RUNS_BOUNDED)
        verdict = (Figure){"equally long"};
    else if (before.cpu == 0)
        verdict = (Figure){"grew"};
    strbuf_printf(out, "CPU %s -> %s (%s), wall %s -> %s", time_of(before.cpu).text, time_of(after.cpu).text,
                  verdict.text, time_of(before.elapsed).text, time_of(after.elapsed).text);
}
