#include "core/query/analysis.h"

#include "core/base/thread.h"
#include "core/model/runs.h"
#include "core/query/folded_tree.h"

#include <math.h>

#define RELATED_SHARE 0.1 // Of the shorter run, in functions that the other has too.
#define LEAST_SAMPLES 30  // In the shorter run, to tell what program it is.

static bool check_sides(const Recording *recording, const Query *query, Error *error) {
    if (query->baseline == NO_ID || query->normalize)
        return true;
    const Event *before = &recording->events.items[query->baseline], *after = &recording->events.items[query->event];
    bool same_thing = before->unit != UNIT_EVENTS || before->name == after->name;
    if (before->unit == after->unit && same_thing)
        return true;
    return error_set(error, "compare their shares with --normalize",
                     "the two profiles have unlike units: %s in %s, and %s in %s",
                     recording_text(recording, before->name), unit_name(before->unit),
                     recording_text(recording, after->name), unit_name(after->unit));
}

bool analysis_matches_nothing(const Analysis *analysis, size_t transform) {
    const TransformedTree *link = transformed_tree_unfolded(analysis->transformed);
    for (size_t i = transform + 1; i < analysis->query.transforms.count; i++)
        link = link->earlier;
    return link->matched_nothing;
}

// The link of the previous chain that covers the transforms with which both queries start. Sets `count` to their
// number.
static TransformedTree *shared_reshape(const Analysis *previous, const Query *query, size_t *count) {
    const Query *old = &previous->query;
    while (*count < MIN(old->transforms.count, query->transforms.count) &&
           transform_equal(&old->transforms.items[*count], &query->transforms.items[*count]))
        ++*count;
    TransformedTree *transformed = transformed_tree_unfolded(previous->transformed);
    for (size_t i = *count; i < old->transforms.count; i++)
        transformed = transformed->earlier;
    return transformed_tree_retain(transformed);
}

static bool transform(Analysis *analysis, const Analysis *previous, Progress *progress, Error *error) {
    const Query *query = &analysis->query;
    size_t done = 0;
    analysis->transformed = previous ? shared_reshape(previous, query, &done) : NULL;
    progress_begin(progress, "Transforming", query->transforms.count);
    for (; done < query->transforms.count; done++) {
        if (!progress_set(progress, done))
            return error_set_cancelled(error);
        TransformedTree *next = transformed_tree_apply(analysis_symbols(analysis), analysis->full,
                                                       analysis->transformed, &query->transforms.items[done], error);
        if (!next)
            return false;
        transformed_tree_release(analysis->transformed);
        analysis->transformed = next;
    }
    return true;
}

static bool find_owners(Analysis *analysis, const Analysis *previous, Error *error) {
    const Query *query = &analysis->query;
    if (!query->lines && query->libraries == LIBRARIES_SHOW)
        return true;
    if (previous && previous->owners && query_owner_rules_equal(&previous->query, query))
        analysis->owners = owners_retain(previous->owners);
    else
        analysis->owners = owners_find(analysis->profile, analysis->full, query, error);
    return analysis->owners != NULL;
}

// A focus on a library's function asks for what is inside it, and a build's tree is not made of calls.
static bool can_fold(const Analysis *analysis) {
    const Query *query = &analysis->query;
    if (query->libraries == LIBRARIES_SHOW || !analysis_traits(analysis)->rows_are_calls)
        return false;
    const Shape *shape = analysis->transformed ? &analysis->transformed->shape : &analysis->full->shape;
    for (size_t i = 0; i < query->transforms.count; i++)
        if (query->transforms.items[i].kind == TRANSFORM_FOCUS && shape->count > 1)
            return !owner_is_library(analysis->owners->of[shape->function[1]]);
    return true;
}

static void fold(Analysis *analysis, const Analysis *previous) {
    TransformedTree *unfolded = analysis->transformed;
    if (previous && previous->folds && previous->transformed->earlier == unfolded &&
        previous->owners == analysis->owners && previous->query.libraries == analysis->query.libraries)
        analysis->transformed = transformed_tree_retain(previous->transformed);
    else
        analysis->transformed = folded_tree_make(analysis_symbols(analysis), analysis->full, unfolded, analysis->owners,
                                                 analysis->query.libraries);
    transformed_tree_release(unfolded);
    analysis->folds = analysis->transformed->marks;
}

// The more functions are compared, the further the luckiest one strays.
static double find_noise_limit(const Analysis *analysis) {
    double compared = 1;
    for (FunctionId id = 0; id < analysis_symbols(analysis)->functions.count; id++)
        if (costs_have_total(analysis_function_cost(analysis, id)))
            compared++;
    return MAX(3, sqrt(2 * log(compared)) + 0.75);
}

// A diff is of one run on each side. A series from a shorter range of time is stretched to the length of the main one.
static double find_scale(const Analysis *analysis, const Series *series, const SeriesSums *sums) {
    const Query *query = &analysis->query;
    if (query->baseline == NO_ID)
        return 1;
    if (series->role != ROLE_BASELINE)
        return 1.0 / runs_repeats(analysis_recording(analysis), query->event);
    if (query->normalize)
        return sums->whole > 0 ? analysis->main.unfiltered / sums->whole : 1;
    uint64_t length = series->to - series->from, wanted = analysis->main.to - analysis->main.from;
    double stretch = length == wanted ? 1 : (double)wanted / (double)length;
    return stretch / runs_repeats(analysis_recording(analysis), query->baseline);
}

// A total is taken at the outermost nodes of a key. What runs in parallel is taken for itself alone. With `folds`,
// calls into libraries are closed.
static Cost *sum_costs(const Shape *shape, const Weights *weights, const FoldMark *folds, const uint32_t *keys,
                       size_t key_count) {
    Cost *sums = memory_zeroed(key_count, sizeof *sums);
    NodeId *covered_until = memory_zeroed(key_count, sizeof *covered_until), parallel_until = 0;
    for (NodeId node = 0; node < shape->count; node++) {
        if (shape->flags[node] & FRAME_PARALLEL)
            parallel_until = MAX(parallel_until, shape->end[node]);
        uint32_t key = keys ? keys[shape->function[node]] : shape->function[node];
        if (key == NO_ID)
            continue;
        Cost cost =
            cost_closed((Cost){weights->self[node], weights->total[node]}, folds ? folds[node].role : FOLD_PLAIN);
        sums[key].self += node < parallel_until ? 0 : cost.self;
        sums[key].total += node < covered_until[key] ? 0 : cost.total;
        covered_until[key] = MAX(covered_until[key], shape->end[node]);
    }
    free(covered_until);
    return sums;
}

static void weigh_series(const Analysis *analysis, Series *series, const SeriesSums *sums) {
    const NodeId *map = analysis->transformed ? analysis->transformed->map : NULL;
    series->scale = find_scale(analysis, series, sums);
    weights_sum(&series->weights, analysis->shape, &sums->own, map, analysis->full->shape.count, series->scale);
    series->unfiltered = sums->whole * series->scale;
    series->whole = analysis->query.relative ? series->weights.total[0] : series->unfiltered;
    series->grain = sums->grain * series->scale;
    series->coverage = sums->coverage;
    series->functions =
        sum_costs(analysis->shape, &series->weights, NULL, NULL, analysis_symbols(analysis)->functions.count);
}

static bool are_unrelated(const Analysis *analysis) {
    size_t shorter = analysis->main.unfiltered < analysis->other.unfiltered ? MAIN_SERIES : OTHER_SERIES;
    if (!runs_differ_in_command(analysis_recording(analysis)) ||
        analysis->series[shorter].coverage.samples < LEAST_SAMPLES)
        return false;
    double shared = 0;
    for (FunctionId id = 0; id < analysis_symbols(analysis)->functions.count; id++) {
        Costs cost = analysis_function_cost(analysis, id);
        if (cost.main.total > 0 && cost.other.total > 0)
            shared += cost.of[shorter].self;
    }
    return shared < RELATED_SHARE * analysis->series[shorter].weights.total[0];
}

// If no larger change lies elsewhere, these functions may be the very ones that were changed, and prove nothing.
static Costs find_remainder(const Analysis *analysis) {
    Costs remainder = {0}, all = analysis_cost(analysis, 0);
    if (analysis->query.normalize)
        return remainder;
    for (FunctionId id = 0; id < analysis_symbols(analysis)->functions.count; id++) {
        Costs cost = analysis_function_cost(analysis, id);
        if (MAX(cost.other.self, cost.main.self) <= (1 + RUNS_MOST_DRIFT) * MIN(cost.other.self, cost.main.self))
            costs_add(&remainder, costs_self_only(cost));
    }
    double drift = remainder.main.self - remainder.other.self;
    double elsewhere = all.main.total - all.other.total - drift;
    return fabs(elsewhere) > 2 * fabs(drift) ? remainder : (Costs){0};
}

static void weigh(Analysis *analysis) {
    for (size_t i = 0; i < analysis->series_count; i++)
        weigh_series(analysis, &analysis->series[i], &analysis->sums->series[i]);
    if (analysis->other.role == ROLE_PART)
        analysis->other.whole = analysis->main.whole;
    analysis->noise_limit = find_noise_limit(analysis);
    if (!analysis_is_diff(analysis))
        return;
    analysis->is_rerun = runs_are_of_one_program(analysis_recording(analysis));
    analysis->is_unrelated = are_unrelated(analysis);
    analysis->remainder = find_remainder(analysis);
}

static void weigh_or_charge(void *context, size_t index, size_t thread) {
    (void)thread;
    Analysis *analysis = context;
    if (index == 0)
        weigh(analysis);
    else
        analysis->lines = charges_find(analysis_symbols(analysis), analysis->full, analysis->sums,
                                       analysis->transformed, analysis->owners);
}

static bool run_steps(Analysis *analysis, const Analysis *previous, Progress *progress, Error *error) {
    const Query *query = &analysis->query;
    analysis->full = previous ? full_tree_retain(previous->full) : full_tree_build(analysis->profile, query, progress);
    if (!analysis->full)
        return error_set_cancelled(error);
    const Filter *filter = &query->filter;
    bool hide_idle = query->hide_idle && !filter->comm && filter->tid == NO_ID && !filter->threads.count;
    if (previous && filter_equal(&previous->query.filter, filter) && previous->sums->hides_idle == hide_idle)
        analysis->sums = sample_sums_retain(previous->sums);
    else
        analysis->sums =
            sample_sums_count(analysis_recording(analysis), analysis->full, query, hide_idle, progress, error);
    if (!analysis->sums || !transform(analysis, previous, progress, error) || !find_owners(analysis, previous, error))
        return false;
    if (can_fold(analysis))
        fold(analysis, previous);
    analysis->shape = analysis->transformed ? &analysis->transformed->shape : &analysis->full->shape;
    analysis->name_ranks = analysis->full->name_ranks;
    parallel_for(query->lines ? 2 : 1, weigh_or_charge, analysis);
    if (query->lines && analysis->folds && analysis_traits(analysis)->has_waits)
        charges_find_waits(analysis->lines, analysis_symbols(analysis), analysis->transformed, &analysis->main.weights);
    return true;
}

Analysis *analysis_run(Profile *profile, const Query *query, const Analysis *previous, Progress *progress,
                       Error *error) {
    if (!check_sides(profile->recording, query, error))
        return NULL;
    if (previous && (previous->profile != profile || !full_tree_is_shared(&previous->query, query)))
        previous = NULL;
    Analysis *analysis = memory_alloc(1, sizeof *analysis);
    *analysis = (Analysis){.references = 1, .profile = profile_retain(profile), .query = query_copy(query)};
    SeriesPlan plans[MOST_SERIES];
    analysis->series_count = query_plan_series(query, profile->recording, plans);
    for (size_t i = 0; i < analysis->series_count; i++)
        analysis->series[i] = (Series){plans[i].role, &profile->recording->events.items[plans[i].event],
                                       .from = plans[i].from, .to = plans[i].to};
    if (run_steps(analysis, previous, progress, error))
        return analysis;
    analysis_release(analysis);
    return NULL;
}

NodeId analysis_unfiltered_sample_node(const Analysis *analysis, size_t sample) {
    return transformed_tree_follow(analysis->transformed, analysis->full->sides[MAIN_SERIES].nodes[sample]);
}

NodeId analysis_sample_node(const Analysis *analysis, size_t sample) {
    bool passes = sample_sums_weight(analysis->sums, analysis_event(analysis), sample) >= 0;
    return passes ? analysis_unfiltered_sample_node(analysis, sample) : NO_ID;
}

double analysis_sample_weight(const Analysis *analysis, size_t sample) {
    double weight = sample_sums_weight(analysis->sums, analysis_event(analysis), sample);
    return MAX(weight, 0);
}

Cost *analysis_sum_by(const Analysis *analysis, size_t series, const uint32_t *keys, size_t key_count) {
    return sum_costs(analysis->shape, &analysis->series[series].weights, analysis->folds, keys, key_count);
}

NodeId analysis_heaviest_node(const Analysis *analysis, FunctionId function) {
    const Shape *shape = analysis->shape;
    NodeId best = NO_ID;
    for (uint32_t i = shape->function_start[function]; i < shape->function_start[function + 1]; i++) {
        NodeId node = shape->by_function[i];
        if (analysis_node_counts(analysis, node) &&
            (best == NO_ID || analysis->main.weights.total[node] > analysis->main.weights.total[best]))
            best = node;
    }
    return best;
}

Analysis *analysis_retain(Analysis *analysis) {
    atomic_fetch_add(&analysis->references, 1);
    return analysis;
}

void analysis_release(Analysis *analysis) {
    if (!analysis || atomic_fetch_sub(&analysis->references, 1) != 1)
        return;
    for (size_t i = 0; i < analysis->series_count; i++) {
        weights_free(&analysis->series[i].weights);
        free(analysis->series[i].functions);
    }
    charges_free(analysis->lines);
    owners_release(analysis->owners);
    transformed_tree_release(analysis->transformed);
    sample_sums_release(analysis->sums);
    full_tree_release(analysis->full);
    query_free(&analysis->query);
    profile_release(analysis->profile);
    free(analysis);
}
