#include "loaders/formats/rustc/target_runs.h"

#include <time.h>

// Cargo starts a unit as soon as one has ended, so it is never idle for long within a run.
#define PAUSE (3 * SECOND)
// A shorter pause parts two runs only if the second compiles the same targets again, as `check` and `build` do.
#define SHORT_PAUSE (40 * MILLISECOND)
// Older runs than this many are shown as one.
#define RUN_LIMIT 100u

// The units [from, to) of the sorted directory.
typedef struct {
    size_t from, to;
    int64_t began, ended;
} Run;

typedef VEC(Run) RunVec;

static int compare_by_time(const void *left, const void *right) {
    const StoredUnit *a = left, *b = right;
    if (a->folder != b->folder)
        return COMPARE(a->folder, b->folder);
    if (a->began != b->began)
        return COMPARE(a->began, b->began);
    const UnitName *x = &a->unit.name, *y = &b->unit.name;
    return x->package != y->package ? COMPARE(x->package, y->package) : COMPARE(x->kind, y->kind);
}

static int compare_settings(const StoredUnit *a, const StoredUnit *b) {
    if (a->folder != b->folder)
        return COMPARE(a->folder, b->folder);
    return a->flags != b->flags ? COMPARE(a->flags, b->flags) : COMPARE(a->compiler, b->compiler);
}

static int compare_by_settings(const void *left, const void *right) {
    int order = compare_settings(left, right);
    return order ? order : compare_by_time(left, right);
}

static int compare_newest_first(const void *left, const void *right) {
    const Run *a = left, *b = right;
    return a->ended != b->ended ? COMPARE(b->ended, a->ended) : COMPARE(a->from, b->from);
}

static void borrow_settings(StoredUnit *stored, const StoredUnit *neighbour) {
    if (!stored->compiler && stored->folder == neighbour->folder) {
        stored->compiler = neighbour->compiler;
        stored->flags = neighbour->flags;
    }
}

// A unit that failed has no settings on record. It is taken to have those of its neighbour in time.
static void sort_units(TargetDir *target) {
    StoredUnit *units = target->units.items;
    vec_sort(&target->units, compare_by_time);
    for (size_t i = 1; i < target->units.count; i++)
        borrow_settings(&units[i], &units[i - 1]);
    for (size_t i = target->units.count; i-- > 1;)
        borrow_settings(&units[i - 1], &units[i]);
    vec_sort(&target->units, compare_by_settings);
}

// The units from `from` on that have the same settings and no pause between them.
static Run busy_stretch(const TargetDir *target, size_t from) {
    const StoredUnit *units = target->units.items;
    Run run = {from, from + 1, units[from].began, units[from].ended};
    for (; run.to < target->units.count && compare_settings(&units[from], &units[run.to]) == 0; run.to++) {
        if (target->times_hold && units[run.to].began > run.ended + SHORT_PAUSE)
            break;
        run.ended = MAX(run.ended, units[run.to].ended);
    }
    return run;
}

static uint64_t identity_of(const StoredUnit *stored) {
    const UnitName *name = &stored->unit.name;
    return hash_mix(hash_pair(name->package, name->version), hash_pair(name->target, name->kind));
}

// `runs_of` has the latest run that compiled each target.
static bool continues_run(const TargetDir *target, const RunVec *runs, const IdMap *runs_of, Run stretch) {
    const StoredUnit *units = target->units.items;
    if (!runs->count || compare_settings(&units[vec_last(runs).from], &units[stretch.from]) != 0)
        return false;
    size_t repeated = 0;
    for (size_t i = stretch.from; i < stretch.to; i++)
        repeated += units[i].unit.passes.count && idmap_get(runs_of, identity_of(&units[i])) == runs->count - 1;
    return stretch.began <= vec_last(runs).ended + PAUSE && 2 * repeated <= stretch.to - stretch.from;
}

static RunVec find_runs(const TargetDir *target) {
    RunVec runs = {0};
    IdMap runs_of = {0};
    for (size_t from = 0; from < target->units.count; from = vec_last(&runs).to) {
        Run stretch = busy_stretch(target, from);
        if (continues_run(target, &runs, &runs_of, stretch))
            vec_last(&runs) = (Run){vec_last(&runs).from, stretch.to, vec_last(&runs).began, stretch.ended};
        else
            vec_push(&runs, stretch);
        for (size_t i = stretch.from; i < stretch.to; i++)
            idmap_set(&runs_of, identity_of(&target->units.items[i]), (uint32_t)runs.count - 1);
    }
    idmap_free(&runs_of);
    vec_sort(&runs, compare_newest_first);
    return runs;
}

static StrId describe_run(const TargetDir *target, Run run, size_t compiled, RustBuild *build) {
    const StoredUnit *first = &target->units.items[run.from];
    StrBuf text = {0};
    strbuf_printf(&text, "%zu unit%s", compiled, compiled == 1 ? "" : "s");
    if (first->folder)
        strbuf_printf(&text, " in %s", build_text(build, first->folder));
    time_t began = run.began / SECOND;
    struct tm local;
    char date[32];
    if (target->times_hold && localtime_r(&began, &local) && strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S", &local))
        strbuf_printf(&text, " at %s", date);
    if (first->flags)
        strbuf_printf(&text, " with %s", build_text(build, first->flags));
    StrId id = build_string(build, strbuf_str(&text));
    strbuf_free(&text);
    return id;
}

static void take_run(TargetDir *target, Run run, RustBuild *build) {
    size_t before = build->units.count;
    uint32_t number = (uint32_t)MIN(build->runs.count, RUN_LIMIT - 1);
    for (size_t i = run.from; i < run.to; i++)
        if (target->units.items[i].unit.passes.count)
            target_dir_take(target, &target->units.items[i], run.began, build)->run = number;
    if (build->units.count == before)
        return;
    if (build->runs.count < RUN_LIMIT)
        vec_push(&build->runs, describe_run(target, run, build->units.count - before, build));
    else
        vec_last(&build->runs) = build_string(build, STR("all older builds"));
}

void target_runs_take_all(TargetDir *target, RustBuild *build) {
    sort_units(target);
    RunVec runs = find_runs(target);
    for (size_t i = 0; i < runs.count; i++)
        take_run(target, runs.items[i], build);
    vec_free(&runs);
}
