#include "loaders/formats/rustc/log/matching.h"

#include "core/base/sorted.h"

// The first few lines of a compiler look the same in every build.
#define LEAST_UNFINISHED_LINES 6
// About what a pass takes that is printed as 0.000.
#define LINE_MILLISECONDS 0.1
// How many units are considered for one line.
#define RIVAL_LIMIT 64

// A line of the log.
typedef struct {
    uint64_t text; // A hash of its figures and name.
    uint32_t place;
} Occurrence;

// A line of a unit, which must be one of the occurrences of its text.
typedef struct {
    uint64_t text;
    Pass *pass;
    const Pass *previous; // In its unit, or NULL.
    uint32_t latest;      // The last place that leaves room for the unit's later lines.
    bool certain;         // The log has this text only once.
    bool pinned;          // The order of the unit's lines leaves it no place but `latest`.
    bool prompt;          // It was printed straight after the unit's previous line.
    double time;          // Since the unit began, in milliseconds.
    double estimate;      // Its likely place, judged by that.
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
    Occurrence wanted = {text, place};
    return sorted_rank(matcher->count, i, compare_occurrences(&matcher->occurrences[i], &wanted) < 0);
}

static size_t occurrences_from(const Matcher *matcher, uint64_t text, uint32_t place) {
    return rank_of(matcher, text, NO_ID) - rank_of(matcher, text, place);
}

static unsigned depth_of(const Pass *pass) {
    return pass->info ? pass->info->depth : 0;
}

// A parent is printed straight after its last child. Claims run from the unit's last line to its first.
static void time_claims(Claim *claims, size_t count) {
    double time = 0;
    for (size_t i = count; i-- > 0;) {
        Claim *claim = &claims[i];
        claim->previous = i + 1 < count ? claims[i + 1].pass : NULL;
        bool is_parent = claim->previous && depth_of(claim->previous) > depth_of(claim->pass);
        claim->prompt = is_parent || pass_has(claim->pass, PASS_TOTAL) || claim->pass->duration <= MILLISECOND;
        time += LINE_MILLISECONDS +
                (claim->prompt || claim->pass->parallel ? 0 : (double)claim->pass->duration / MILLISECOND);
        claim->time = time;
    }
}

// Places each line between the unit's nearest certain ones, in proportion to time.
static void estimate_places(Claim *claims, size_t count) {
    time_claims(claims, count);
    for (size_t later = 0, earlier; later < count; later = earlier) {
        for (earlier = later + 1; earlier < count && !claims[earlier].certain;)
            earlier++;
        const Claim *from = earlier < count ? &claims[earlier] : &claims[0], *to = &claims[later];
        double pace = from->time == to->time ? 1 : ((double)to->latest - from->latest) / (to->time - from->time);
        for (size_t i = later; i < earlier; i++)
            claims[i].estimate = MIN(to->latest - (to->time - claims[i].time) * pace, claims[i].latest);
    }
}

// Looks for the unit's lines from the first one forwards. One that is found where it was found backwards is pinned.
static void pin_claims(const Matcher *matcher, Claim *claims, size_t count) {
    uint32_t from = 0;
    for (size_t i = count; i-- > 0;) {
        uint32_t earliest = matcher->occurrences[rank_of(matcher, claims[i].text, from)].place;
        claims[i].pinned = earliest == claims[i].latest;
        from = earliest + 1;
    }
}

// Looks for the unit's lines from the last one backwards. Returns false, claiming nothing, if one is missing.
static bool claim_lines(Matcher *matcher, CompileUnit *unit) {
    if (!unit_find_pass(unit, "total") && unit->passes.count < LEAST_UNFINISHED_LINES)
        return false;
    size_t first = matcher->claims.count;
    uint32_t latest = NO_ID;
    for (size_t i = unit->passes.count; i-- > 0;) {
        uint64_t text = text_of(&unit->passes.items[i]);
        size_t rank = rank_of(matcher, text, latest);
        if (!rank || matcher->occurrences[rank - 1].text != text) {
            matcher->claims.count = first;
            return false;
        }
        latest = matcher->occurrences[rank - 1].place;
        vec_push(&matcher->claims, (Claim){.text = text,
                                           .pass = &unit->passes.items[i],
                                           .latest = latest,
                                           .certain = occurrences_from(matcher, text, 0) == 1});
    }
    pin_claims(matcher, matcher->claims.items + first, unit->passes.count);
    estimate_places(matcher->claims.items + first, unit->passes.count);
    return true;
}

// How strong a claim to the log's line at `place` is. 0 and 1 are too weak to take a line that the log has to spare.
static int strength_of(const Claim *claim, const Pass *line, uint32_t place) {
    if (claim->previous && !claim->previous->line)
        return claim->latest <= place ? 2 : 0;
    if (claim->latest <= place)
        return 4;
    bool in_burst = claim->prompt && claim->previous && place && claim->previous->line == line[-1].line;
    return in_burst ? 3 : 1;
}

// The open claims of a text start at `first`, and stay in order as the winner is taken out of them.
static Pass *take_claim(Matcher *matcher, uint32_t first, size_t open, const Pass *line, uint32_t place) {
    Claim *claims = &matcher->claims.items[first];
    size_t best = 0;
    for (size_t i = 1; i < MIN(open, RIVAL_LIMIT); i++)
        if (strength_of(&claims[i], line, place) > strength_of(&claims[best], line, place))
            best = i;
    if (strength_of(&claims[best], line, place) <= 1 && occurrences_from(matcher, claims->text, place) > open)
        return NULL;
    Pass *winner = claims[best].pass;
    winner->has_twin = !claims[best].pinned || claims[best].latest != place;
    memmove(claims + 1, claims, best * sizeof *claims);
    return winner;
}

// Gives each line of the log to a claim, and leaves in the log those that none takes.
static void settle_claims(Matcher *matcher, BuildLog *log) {
    vec_sort(&matcher->claims, compare_claims);
    IdMap firsts = {0}, ends = {0};
    for (uint32_t i = 0; i < matcher->claims.count; i++) {
        idmap_intern(&firsts, matcher->claims.items[i].text, i);
        idmap_set(&ends, matcher->claims.items[i].text, i + 1);
    }
    PassVec unclaimed = {0};
    for (uint32_t place = 0; place < log->passes.count; place++) {
        const Pass *line = &log->passes.items[place];
        uint32_t first = idmap_get(&firsts, text_of(line)), end = idmap_get(&ends, text_of(line));
        Pass *winner =
            first < end && end <= matcher->claims.count ? take_claim(matcher, first, end - first, line, place) : NULL;
        if (winner) {
            winner->line = line->line;
            idmap_set(&firsts, text_of(line), first + 1);
        } else {
            vec_push(&unclaimed, *line);
        }
    }
    vec_free(&log->passes);
    log->passes = unclaimed;
    idmap_free(&firsts);
    idmap_free(&ends);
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
        matcher.occurrences[i] = (Occurrence){text_of(&log->passes.items[i]), i};
    qsort(matcher.occurrences, matcher.count, sizeof(Occurrence), compare_occurrences);
    vec_reserve(&matcher.claims, matcher.count);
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
    size_t count = found.count;
    for (size_t i = 0; i < count; i++)
        target_dir_take(target, &target->units.items[found.items[i]], origin, build);
    vec_free(&found);
    idmap_free(&seen);
    vec_free(&matcher.claims);
    free(matcher.occurrences);
    return count;
}
