#include "loaders/formats/rustc/log/matching.h"

#include "core/base/sorted.h"
#include "loaders/formats/rustc/log/pairing.h"

#include <math.h>

// How far from its place in the order of ending a unit is looked for.
#define WINDOW 64
#define COST_UNPAIRED 24.0f
// Another unit that costs no more than this above the chosen one is a candidate.
#define COST_RIVAL 3.0f

// A run of the compiler on the page.
typedef struct {
    UnitName name;
    int64_t start, duration;
    uint32_t job;
} TimedUnit;

typedef struct {
    int64_t earliest, latest; // What "Compiling" lines allow.
    int64_t by_order;         // The time of the page's unit that has the same place in the order.
} Moment;

// One of the log's units, as far as it can be placed in time without knowing its name.
typedef struct {
    CompileUnit *unit;
    UnitKind kind;
    uint32_t last_line;
    Moment begin, end;
} Invoked;

typedef struct {
    VEC(Invoked) invoked;
    VEC(TimedUnit) timed; // The page's runs of the compiler, in order of ending.
    IdMap announcements;  // From a package to its first "Compiling" line.
    bool same_count;
} Matcher;

static int64_t end_of(const TimedUnit *timed) {
    return timed->start + timed->duration;
}

static int compare_starts(const void *left, const void *right) {
    return COMPARE(((const TimedUnit *)left)->start, ((const TimedUnit *)right)->start);
}

static int compare_ends(const void *left, const void *right) {
    const TimedUnit *a = left, *b = right;
    return end_of(a) != end_of(b) ? COMPARE(end_of(a), end_of(b)) : compare_starts(a, b);
}

static int compare_last_lines(const void *left, const void *right) {
    return COMPARE(((const Invoked *)left)->last_line, ((const Invoked *)right)->last_line);
}

// "Compiling" is printed as a package's first unit starts, which fixes the time of that line. Returns the time of each
// announcement. The page's units must be in order of starting.
static int64_t *time_announcements(Matcher *matcher, const BuildLog *log) {
    IdMap first_units = {0};
    for (uint32_t i = 0; i < matcher->timed.count; i++)
        idmap_intern(&first_units,
                     hash_pair(matcher->timed.items[i].name.package, matcher->timed.items[i].name.version), i);
    int64_t *times = memory_alloc(log->packages.count, sizeof *times);
    for (size_t i = 0; i < log->packages.count; i++) {
        Announcement announcement = log->packages.items[i];
        uint32_t first = idmap_get(&first_units, hash_pair(announcement.name.package, announcement.name.version));
        times[i] = MAX(i ? times[i - 1] : 0, first == NO_ID ? 0 : matcher->timed.items[first].start);
        idmap_intern(&matcher->announcements, announcement.name.package, announcement.line);
    }
    idmap_free(&first_units);
    return times;
}

// Lines must be asked for in rising order; `passed` counts the announcements before the last one.
static Moment moment_of(const BuildLog *log, const int64_t *times, size_t *passed, uint32_t line, int64_t by_order) {
    while (*passed < log->packages.count && log->packages.items[*passed].line < line)
        ++*passed;
    return (Moment){*passed ? times[*passed - 1] : 0, *passed < log->packages.count ? times[*passed] : 2 * TIME_LIMIT,
                    by_order};
}

static void place_in_time(Matcher *matcher, const BuildLog *log) {
    size_t count = matcher->invoked.count, passed = 0;
    vec_sort(&matcher->timed, compare_starts);
    int64_t *times = time_announcements(matcher, log);
    for (size_t i = 0; i < count; i++) {
        Invoked *invoked = &matcher->invoked.items[i];
        int64_t by_order = matcher->timed.items[i * matcher->timed.count / count].start;
        invoked->begin = moment_of(log, times, &passed, unit_first_line(invoked->unit), by_order);
    }
    vec_sort(&matcher->timed, compare_ends);
    vec_sort(&matcher->invoked, compare_last_lines);
    passed = 0;
    for (size_t i = 0; i < count; i++) {
        Invoked *invoked = &matcher->invoked.items[i];
        int64_t by_order = end_of(&matcher->timed.items[i * matcher->timed.count / count]);
        invoked->end = moment_of(log, times, &passed, invoked->last_line, by_order);
    }
    free(times);
}

// Grows with the excess, measured in `scale`s, but slowly: one clue that is far off must not outweigh all others.
static float penalty(int64_t excess, int64_t scale) {
    return excess > 0 ? 2 * log1pf((float)excess / (float)scale) : 0;
}

static float moment_cost(const Matcher *matcher, Moment moment, int64_t time, int64_t scale) {
    float cost = penalty(moment.earliest - time - 3 * scale, scale) + penalty(time - moment.latest - scale, scale);
    return cost + (matcher->same_count ? penalty(llabs(time - moment.by_order), scale) : 0);
}

static float pair_cost(const Matcher *matcher, const Invoked *invoked, const TimedUnit *timed) {
    const CompileUnit *unit = invoked->unit;
    uint32_t announced = idmap_get(&matcher->announcements, timed->name.package);
    if (unit->exact && unit->name.package != timed->name.package)
        return COST_UNPAIRED;
    // Cargo's figure includes starting the compiler and its exit, so it is a little more than `total`.
    int64_t overhead = timed->duration - unit->total;
    float cost = 2 * penalty(-overhead - 5 * MILLISECOND, 10 * MILLISECOND);
    cost += moment_cost(matcher, invoked->begin, timed->start, 50 * MILLISECOND);
    if (unit->finished)
        cost += penalty(overhead - 20 * MILLISECOND, 50 * MILLISECOND + unit->total / 50) +
                moment_cost(matcher, invoked->end, end_of(timed), 20 * MILLISECOND);
    bool needs_linker = timed->name.kind != KIND_LIB;
    bool wrong_kind = invoked->kind == KIND_BIN ? !needs_linker : invoked->kind != KIND_UNKNOWN && needs_linker;
    bool too_early = announced != NO_ID && announced > unit_first_line(unit);
    return cost + (wrong_kind ? 6.0f : 0) + (too_early ? 5.0f : 0);
}

// The first of the page's units that the invocation is compared with.
static size_t window_start(const Matcher *matcher, const Invoked *invoked) {
    int64_t end = MIN(MAX(invoked->end.by_order, invoked->end.earliest), invoked->end.latest);
    size_t low = sorted_rank(matcher->timed.count, i, end_of(&matcher->timed.items[i]) < end);
    return low - MIN(low, WINDOW);
}

static uint32_t *pair_units(const Matcher *matcher) {
    Pairing pairing = {0};
    for (size_t i = 0; i < matcher->invoked.count; i++) {
        const Invoked *invoked = &matcher->invoked.items[i];
        pairing_add_row(&pairing, COST_UNPAIRED);
        size_t from = window_start(matcher, invoked);
        for (size_t j = from; j < MIN(from + 2 * WINDOW, matcher->timed.count); j++)
            pairing_allow(&pairing, (uint32_t)j, pair_cost(matcher, invoked, &matcher->timed.items[j]));
    }
    return pairing_solve(&pairing, matcher->timed.count);
}

static void apply_pair(const Matcher *matcher, const Invoked *invoked, const TimedUnit *timed) {
    CompileUnit *unit = invoked->unit;
    unit->start = timed->start;
    if (unit->exact)
        return;
    unit->name = timed->name;
    if (invoked->kind == KIND_PROC_MACRO && timed->name.kind == KIND_LIB)
        unit->name.kind = KIND_PROC_MACRO;
    unit_add_candidate(unit, timed->name.package);
    float limit = pair_cost(matcher, invoked, timed) + COST_RIVAL;
    size_t from = window_start(matcher, invoked);
    for (size_t j = from; j < MIN(from + 2 * WINDOW, matcher->timed.count); j++)
        if (pair_cost(matcher, invoked, &matcher->timed.items[j]) <= limit)
            unit_add_candidate(unit, matcher->timed.items[j].name.package);
}

// Most units must be paired, and with units of packages that the log announces, if it announces any.
static bool is_convincing(const Matcher *matcher, const uint32_t *pairs) {
    size_t good = 0;
    for (size_t i = 0; i < matcher->invoked.count; i++) {
        if (pairs[i] == NO_ID)
            continue;
        const TimedUnit *timed = &matcher->timed.items[pairs[i]];
        if (timed->duration + 10 * MILLISECOND >= matcher->invoked.items[i].unit->total &&
            (!matcher->announcements.count || idmap_get(&matcher->announcements, timed->name.package) != NO_ID))
            good++;
    }
    return 10 * good >= 8 * matcher->invoked.count;
}

bool timings_match(RustBuild *build, const BuildLog *log) {
    Matcher matcher = {0};
    for (uint32_t i = 0; i < build->jobs.count; i++) {
        const CargoJob *job = &build->jobs.items[i];
        if (job->name.kind != KIND_BUILD_SCRIPT_RUN)
            vec_push(&matcher.timed, (TimedUnit){job->name, job->start, job->end - job->start, i});
    }
    for (CompileUnit *unit = build->units.items; unit < vec_end(&build->units); unit++)
        if (!unit->replayed)
            vec_push(&matcher.invoked,
                     (Invoked){.unit = unit, .kind = unit_apparent_kind(unit), .last_line = unit_last_line(unit)});
    matcher.same_count = matcher.invoked.count == matcher.timed.count;
    bool matched = matcher.timed.count && matcher.invoked.count;
    if (matched) {
        place_in_time(&matcher, log);
        uint32_t *pairs = pair_units(&matcher);
        matched = is_convincing(&matcher, pairs);
        for (size_t i = 0; matched && i < matcher.invoked.count; i++) {
            if (pairs[i] == NO_ID)
                continue;
            const TimedUnit *timed = &matcher.timed.items[pairs[i]];
            apply_pair(&matcher, &matcher.invoked.items[i], timed);
            build->jobs.items[timed->job].unit = (uint32_t)(matcher.invoked.items[i].unit - build->units.items);
        }
        free(pairs);
    }
    vec_free(&matcher.invoked);
    vec_free(&matcher.timed);
    idmap_free(&matcher.announcements);
    return matched;
}
