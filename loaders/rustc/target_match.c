#include "loaders/rustc/target_match.h"

// The first few lines of a compiler look the same in every build.
#define LEAST_UNFINISHED_LINES 6
// About what a pass takes that is printed as 0.000.
#define LINE_MILLISECONDS 0.1

// A line of the log.
typedef struct {
    uint64_t text; // A hash of its figures and name.
    uint32_t place;
    bool taken;
} Occurrence;

// A line of a unit, and the latest place in the log where it can be.
typedef struct {
    uint64_t text;
    uint32_t latest;
    bool certain;          // The log has this text only once.
    double time, estimate; // Since the unit began, in milliseconds; and the likely place, judged by that.
    Pass *pass;
} Claim;

typedef struct {
    Occurrence *occurrences; // By text, then place.
    size_t count;
    VEC(Claim) claims;
} Matcher;

static uint64_t text_of(const Pass *pass) {
    uint64_t hash = hash_mix(hash_pair(pass->name, pass->crate_hint), (uint64_t)pass->duration);
    return hash_mix(hash_mix(hash, (uint64_t)pass->rss_start), (uint64_t)pass->rss_end);
}

static int compare_occurrences(const void *left, const void *right) {
    const Occurrence *a = left, *b = right;
    return a->text != b->text ? COMPARE(a->text, b->text) : COMPARE(a->place, b->place);
}

static int compare_claims(const void *left, const void *right) {
    const Claim *a = left, *b = right;
    if (a->text != b->text)
        return COMPARE(a->text, b->text);
    return a->estimate != b->estimate ? COMPARE(a->estimate, b->estimate) : COMPARE(a->latest, b->latest);
}

// How many occurrences sort before that text at that place.
static size_t rank_of(const Matcher *matcher, uint64_t text, uint32_t place) {
    Occurrence wanted = {text, place, false};
    size_t low = 0;
    for (size_t high = matcher->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_occurrences(&matcher->occurrences[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static unsigned depth_of(const Pass *pass) {
    return pass->info ? pass->info->depth : 0;
}

// A parent is printed straight after its last child. Claims run from the unit's last line to its first.
static void time_claims(Claim *claims, size_t count) {
    double time = 0;
    for (size_t i = count; i-- > 0;) {
        const Pass *pass = claims[i].pass;
        bool is_parent = pass_has(pass, PASS_TOTAL) || (i + 1 < count && depth_of(claims[i + 1].pass) > depth_of(pass));
        time += LINE_MILLISECONDS + (is_parent || pass->parallel ? 0 : (double)pass->duration / MILLISECOND);
        claims[i].time = time;
    }
}

// Places each line between the unit's nearest certain ones, in proportion to time.
static void estimate_places(Claim *claims, size_t count) {
    time_claims(claims, count);
    for (size_t later = 0, earlier; later < count; later = earlier) {
        for (earlier = later + 1; earlier < count && !claims[earlier].certain;)
            earlier++;
        const Claim *from = earlier < count ? &claims[earlier] : &claims[0], *to = &claims[later];
        double pace = from == to ? 1 : ((double)to->latest - from->latest) / (to->time - from->time);
        for (size_t i = later; i < earlier; i++)
            claims[i].estimate = MIN(to->latest - (to->time - claims[i].time) * pace, claims[i].latest);
    }
}

// Looks for the unit's lines from the last one backwards. Returns false, claiming nothing, if one is missing.
static bool claim_lines(Matcher *matcher, CompileUnit *unit) {
    if (!unit_find_pass(unit, "total") && unit->passes.count < LEAST_UNFINISHED_LINES)
        return false;
    size_t first = matcher->claims.count;
    uint32_t next = NO_ID;
    for (size_t i = unit->passes.count; i-- > 0;) {
        uint64_t text = text_of(&unit->passes.items[i]);
        size_t rank = rank_of(matcher, text, next);
        if (!rank || matcher->occurrences[rank - 1].text != text) {
            matcher->claims.count = first;
            return false;
        }
        next = matcher->occurrences[rank - 1].place;
        bool certain = rank_of(matcher, text, NO_ID) - rank_of(matcher, text, 0) == 1;
        vec_push(&matcher->claims,
                 (Claim){.text = text, .latest = next, .certain = certain, .pass = &unit->passes.items[i]});
    }
    estimate_places(matcher->claims.items + first, unit->passes.count);
    return true;
}

// From the latest claim back, each takes the latest free occurrence of its text. Where the log has some to spare, those
// that are too late for it are passed over.
static void settle_claims(Matcher *matcher, const BuildLog *log) {
    vec_sort(&matcher->claims, compare_claims);
    const Claim *claims = matcher->claims.items;
    for (size_t end = matcher->claims.count, first = end; end > 0; end = first) {
        uint64_t text = claims[end - 1].text;
        while (first > 0 && claims[first - 1].text == text)
            first--;
        size_t lowest = rank_of(matcher, text, 0), free_below = rank_of(matcher, text, NO_ID);
        for (size_t i = end; i-- > first && free_below > lowest;) {
            free_below = MIN(free_below, MAX(rank_of(matcher, text, claims[i].latest + 1), lowest + i - first + 1));
            Occurrence *occurrence = &matcher->occurrences[--free_below];
            occurrence->taken = true;
            claims[i].pass->line = log->passes.items[occurrence->place].line;
        }
    }
}

static void remove_taken(const Matcher *matcher, BuildLog *log) {
    for (size_t i = 0; i < matcher->count; i++)
        if (matcher->occurrences[i].taken)
            log->passes.items[matcher->occurrences[i].place].line = 0;
    log->passes.count = 0;
    for (size_t i = 0; i < matcher->count; i++)
        if (log->passes.items[i].line)
            log->passes.items[log->passes.count++] = log->passes.items[i];
}

// A copy of the directory within itself would claim every line twice.
static bool is_new(IdMap *seen, const CompileUnit *unit, uint32_t id) {
    uint64_t hash = hash_pair(unit->name.package, unit->name.target);
    for (size_t i = 0; i < unit->passes.count; i++)
        hash = hash_mix(hash, text_of(&unit->passes.items[i]));
    return idmap_intern(seen, hash, id) == id;
}

size_t target_match(TargetDir *target, BuildLog *log, RustBuild *build) {
    Matcher matcher = {.occurrences = memory_alloc(log->passes.count, sizeof(Occurrence)), .count = log->passes.count};
    for (uint32_t i = 0; i < matcher.count; i++)
        matcher.occurrences[i] = (Occurrence){text_of(&log->passes.items[i]), i, false};
    qsort(matcher.occurrences, matcher.count, sizeof(Occurrence), compare_occurrences);
    IdVec found = {0};
    IdMap seen = {0};
    int64_t origin = INT64_MAX;
    for (uint32_t i = 0; i < target->units.count; i++) {
        StoredUnit *stored = &target->units.items[i];
        if (is_new(&seen, &stored->unit, i) && claim_lines(&matcher, &stored->unit)) {
            vec_push(&found, i);
            origin = MIN(origin, stored->began);
        }
    }
    settle_claims(&matcher, log);
    remove_taken(&matcher, log);
    size_t count = found.count;
    for (size_t i = 0; i < count; i++)
        target_dir_take(target, &target->units.items[found.items[i]], origin, build);
    vec_free(&found);
    idmap_free(&seen);
    vec_free(&matcher.claims);
    free(matcher.occurrences);
    return count;
}
