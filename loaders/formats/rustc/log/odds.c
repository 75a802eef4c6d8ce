#include "loaders/formats/rustc/log/odds.h"

#include <math.h>

// Differences are counted in buckets that double in width on either side of zero.
#define HALF_BUCKETS 20
#define BUCKETS (2 * HALF_BUCKETS + 1)
#define DURATION_CLASSES 8
#define PRIOR_WEIGHT 4.0f      // How many observations the broad rules are worth against what is learnt.
#define SILENCE_WEIGHT 0.4f    // Neighbouring lines repeat much of the same evidence.
#define COST_NEW_COMPILER 4.0f // One line in some dozens is a compiler's first.
#define NEARBY_STAGES 4        // Releases swap neighbouring passes, so a step back this far is merely unusual.

typedef enum {
    CLUE_START,    // Starting memory, against the compiler's last figure or its first child's.
    CLUE_END,      // Final memory, against its start or its last child's.
    CLUE_DURATION, // Less that of its children.
    CLUE_COUNT
} Clue;

// What the line follows.
typedef enum {
    AFTER_NOTHING,
    AFTER_SIBLING,
    AFTER_CHILDREN,
    AFTER_PARALLEL,
    AFTER_COUNT
} Situation;

typedef struct {
    uint8_t situation;
    uint8_t buckets[CLUE_COUNT];
    uint8_t duration_class, silence;
} Observation;

typedef struct {
    float cost[BUCKETS];
    // A line that was learnt from must not vouch for itself, or a wrong reading would confirm itself for ever. This is
    // what the bucket costs more without it.
    float surcharge[BUCKETS];
} Histogram;

// The tables hold counts while learning, and costs afterwards.
typedef struct {
    float next[STAGE_MARKS][STAGE_LIMIT + 1][STAGE_LIMIT]; // By a track's `marks` and `position`.
    Histogram clues[STAGE_LIMIT][AFTER_COUNT][CLUE_COUNT];
    Histogram silence[DURATION_CLASSES]; // Lines by others since the compiler's last, by the time that it was busy.
} Tables;

struct Odds {
    const Steps *steps;
    Tables *tables;
    VEC(Observation) learnt; // For each step that was learnt from.
};

// 0, 1, 2, then 3-4, 5-8 and so on.
static unsigned magnitude_of(uint32_t value) {
    return value < 2 ? value : MIN(33u - (unsigned)__builtin_clz(value - 1), HALF_BUCKETS);
}

static uint8_t bucket_of(int32_t difference) {
    unsigned magnitude = magnitude_of((uint32_t)abs(difference));
    return (uint8_t)(difference < 0 ? HALF_BUCKETS - magnitude : HALF_BUCKETS + magnitude);
}

static float bucket_width(int magnitude) {
    return magnitude < 3 ? 1 : ldexpf(1, magnitude - 2);
}

static int32_t ticks_of(float milliseconds, float resolution) {
    return (int32_t)MAX(MIN(milliseconds / resolution, 1e9f), -1e9f);
}

static int32_t nearer_zero(int32_t a, int32_t b) {
    return abs(a) < abs(b) ? a : b;
}

static Observation observe(const Steps *steps, const CompilerTrack *track, uint32_t step) {
    const Step *line = &steps->steps[step];
    Siblings children;
    bool is_parent = track_children(track, steps, step, &children);
    Situation situation = AFTER_SIBLING;
    if (track->after_parallel)
        situation = AFTER_PARALLEL;
    else if (is_parent)
        situation = AFTER_CHILDREN;
    int32_t previous = track->started ? track->rss : steps->least_rss;
    int32_t start = is_parent ? line->rss_start - children.rss_start
                              : nearer_zero(line->rss_start - previous, line->rss_start - track->main_rss);
    bool ends_like_previous = is_parent || steps->stages[line->stage].parallel || !line->rss_start;
    float busy = line->milliseconds - children.milliseconds;
    return (Observation){
        .situation = (uint8_t)(track->started ? situation : AFTER_NOTHING),
        .buckets[CLUE_START] = bucket_of(line->rss_start ? start : 0),
        .buckets[CLUE_END] = bucket_of(line->rss_end - (ends_like_previous ? previous : line->rss_start)),
        .buckets[CLUE_DURATION] = bucket_of(ticks_of(busy, steps->resolution)),
        .duration_class = (uint8_t)MIN(magnitude_of((uint32_t)ticks_of(MAX(busy, 0), 1)) * 2 / 3, DURATION_CLASSES - 1),
        .silence = bucket_of(track->started ? (int32_t)(step - track->last_step - 1) : 0)};
}

float odds_cost(const Odds *odds, const CompilerTrack *track, uint32_t step) {
    if (!track_admits(track, odds->steps, step))
        return COST_IMPOSSIBLE;
    const Tables *tables = odds->tables;
    unsigned stage = odds->steps->steps[step].stage;
    Observation seen = observe(odds->steps, track, step);
    const Observation *learnt = step < odds->learnt.count ? &odds->learnt.items[step] : NULL;
    float cost = tables->next[track->marks][track->position][stage];
    for (Clue clue = 0; clue < CLUE_COUNT; clue++) {
        const Histogram *histogram = &tables->clues[stage][seen.situation][clue];
        cost += histogram->cost[seen.buckets[clue]];
        if (learnt && learnt->situation == seen.situation && learnt->buckets[clue] == seen.buckets[clue])
            cost += histogram->surcharge[seen.buckets[clue]];
    }
    return cost + (track->started ? SILENCE_WEIGHT * tables->silence[seen.duration_class].cost[seen.silence]
                                  : COST_NEW_COMPILER);
}

// The broad rule for a difference: buckets up to `flat` are equally likely, and each further one is `decay` times as
// likely as the one before. Negative differences are rarer by the factor `negative`.
typedef struct {
    int flat;
    float decay, negative;
} Prior;

static Prior prior_of(const Steps *steps, const PassStage *stage, Situation situation, Clue clue) {
    int megabyte = steps->rounded ? 0 : 9, millisecond = steps->rounded ? 0 : 7;
    bool loose = stage->parallel || stage->is_total || situation == AFTER_PARALLEL;
    if (clue == CLUE_DURATION)
        return (Prior){millisecond + (situation == AFTER_CHILDREN && !loose ? 1 : 5), 0.7f, 0.02f};
    if (loose || situation == AFTER_NOTHING)
        return (Prior){megabyte + 5, 0.4f, 1};
    if (clue == CLUE_END && situation == AFTER_SIBLING)
        return (Prior){megabyte + 3, 0.6f, 0.2f};
    return (Prior){megabyte, 0.35f, situation == AFTER_CHILDREN && clue == CLUE_START ? 1 : 0.3f};
}

// Fills in the share of each bucket.
static void spread_prior(Prior prior, float *shares) {
    float share = 1, total = 0;
    for (int magnitude = 1; magnitude <= HALF_BUCKETS; magnitude++) {
        share *= magnitude > prior.flat ? prior.decay : 1;
        shares[HALF_BUCKETS + magnitude] = share + 1e-7f;
        // Rounding alone makes a difference of -1.
        shares[HALF_BUCKETS - magnitude] = share * (magnitude == 1 ? sqrtf(prior.negative) : prior.negative) + 1e-7f;
    }
    // At a fine resolution, no difference at all is a case of its own.
    shares[HALF_BUCKETS] = (float)MAX(1, prior.flat - 5);
    for (int i = 0; i < BUCKETS; i++)
        total += shares[i];
    for (int i = 0; i < BUCKETS; i++)
        shares[i] /= total;
}

// Turns counts into the cost of one value in each bucket. Each count lends a little to its neighbours.
static void settle_histogram(Histogram *histogram, Prior prior) {
    const float *counts = histogram->cost;
    float masses[BUCKETS], total = 0;
    spread_prior(prior, masses);
    for (int i = 0; i < BUCKETS; i++) {
        float neighbours = (i ? counts[i - 1] : 0) + (i + 1 < BUCKETS ? counts[i + 1] : 0);
        float others = PRIOR_WEIGHT * masses[i] + neighbours / 10;
        masses[i] = counts[i] + others;
        total += masses[i];
        histogram->surcharge[i] = counts[i] < 1 ? 0 : logf(masses[i] / (counts[i] - 1 + others));
    }
    for (int i = 0; i < BUCKETS; i++)
        histogram->cost[i] = -logf(masses[i] / total / bucket_width(abs(i - HALF_BUCKETS)));
}

// The odds of each next stage: every stage that is passed over must have been left out of the log.
static void prior_of_next(const Steps *steps, unsigned position, float *odds) {
    float all_left_out = 1, at_codegen = 1;
    for (unsigned next = 0; next < steps->stage_count; next++) {
        const PassStage *stage = &steps->stages[next];
        at_codegen = next <= steps->codegen_stage ? all_left_out : at_codegen;
        if (stage->parallel) {
            bool in_time = position <= next || !stage->ordered || stage->repeats;
            odds[next] = MAX(in_time ? 0.3f * at_codegen : 0, position ? 1e-6f : 1e-9f);
        } else if (!stage->ordered) {
            odds[next] = position ? 0.02f : 1e-4f;
        } else if (next + 1 == position && stage->repeats) {
            odds[next] = 0.5f;
        } else if (next < position) {
            odds[next] = position - next <= NEARBY_STAGES ? 0.01f : 1e-8f;
        } else {
            // A log can begin in the middle of a build.
            odds[next] = MAX(all_left_out * MAX(stage->share, 0.1f), position ? 1e-7f : 1e-6f);
            all_left_out *= 1 - 0.95f * stage->share;
        }
    }
}

static void settle_next(const Steps *steps, unsigned position, Tables *tables) {
    float prior[STAGE_LIMIT];
    prior_of_next(steps, position, prior);
    for (int marks = 0; marks < STAGE_MARKS; marks++) {
        float *counts = tables->next[marks][position], total = PRIOR_WEIGHT;
        for (unsigned next = 0; next < steps->stage_count; next++)
            total += counts[next];
        for (unsigned next = 0; next < steps->stage_count; next++)
            counts[next] = -logf((counts[next] + PRIOR_WEIGHT * prior[next]) / total);
    }
}

static void settle(const Steps *steps, Tables *tables) {
    for (unsigned position = 0; position <= steps->stage_count; position++)
        settle_next(steps, position, tables);
    for (unsigned stage = 0; stage < steps->stage_count; stage++)
        for (Situation situation = 0; situation < AFTER_COUNT; situation++)
            for (Clue clue = 0; clue < CLUE_COUNT; clue++)
                settle_histogram(&tables->clues[stage][situation][clue],
                                 prior_of(steps, &steps->stages[stage], situation, clue));
    for (int i = 0; i < DURATION_CLASSES; i++)
        settle_histogram(&tables->silence[i], (Prior){i * 3 / 2, 0.6f, 0});
}

Odds *odds_new(const Steps *steps) {
    Odds *odds = memory_zeroed(1, sizeof *odds);
    odds->steps = steps;
    odds_learn(odds, NULL, 0);
    return odds;
}

void odds_learn(Odds *odds, const uint32_t *owners, size_t count) {
    free(odds->tables);
    Tables *tables = odds->tables = memory_zeroed(1, sizeof *tables);
    CompilerTrack *tracks = memory_zeroed(count, sizeof(CompilerTrack));
    odds->learnt.count = 0;
    for (uint32_t step = 0; step < count; step++) {
        CompilerTrack *track = &tracks[owners[step]];
        unsigned stage = odds->steps->steps[step].stage;
        Observation seen = observe(odds->steps, track, step);
        vec_push(&odds->learnt, seen);
        tables->next[track->marks][track->position][stage]++;
        for (Clue clue = 0; clue < CLUE_COUNT; clue++)
            tables->clues[stage][seen.situation][clue].cost[seen.buckets[clue]]++;
        tables->silence[seen.duration_class].cost[seen.silence] += track->started;
        track_advance(track, odds->steps, step);
    }
    free(tracks);
    settle(odds->steps, tables);
}

void odds_free(Odds *odds) {
    free(odds->tables);
    vec_free(&odds->learnt);
    free(odds);
}
