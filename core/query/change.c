#include "core/query/change.h"

#include "core/model/runs.h"

#include <math.h>

#define WHOLE_ERRORS 3 // The whole is one comparison, and not the luckiest of many.

// Clocks, caches and cores are shared, so a machine's speed drifts. That excuses a change only where there is evidence.
#define OWN_DRIFT 0.1        // How much further one function may stray from the rest.
#define RERUN_BURST 0.125    // Of the whole run: a stall, as in getting fresh memory, that falls on any one function.
#define LEAST_REMAINDER 0.25 // Of the shorter run, for it to show the machine's speed.
#define BUSY_SLOWDOWN 2      // The most that a busy machine is suspected of.

// Samples fall on a function like a Poisson process, so the variance of its weight is the weight times a sample's.
typedef struct {
    double weight, variance;
} Estimate;

static Estimate estimate(double weight, double grain) {
    return (Estimate){weight, weight * grain};
}

static bool stands_out(Estimate before, Estimate after, double errors, double drift) {
    double sampling = errors * sqrt(before.variance + after.variance);
    return fabs(after.weight - before.weight) > hypot(sampling, drift * MIN(before.weight, after.weight));
}

static bool can_drift(const Analysis *analysis) {
    bool is_cpu_time = analysis_event(analysis)->unit == UNIT_NANOSECONDS && analysis_traits(analysis)->is_cpu_time;
    return is_cpu_time && analysis->main.grain + analysis->other.grain > 0;
}

static double shorter_run(const Analysis *analysis) {
    return MIN(analysis->other.unfiltered, analysis->main.unfiltered);
}

// What `before` would have become, had it moved as the rest did. Both of the rest's weights must be positive.
static Estimate move_with(const Analysis *analysis, Estimate before, double rest_before, double rest_after) {
    double speed = rest_after / rest_before;
    double doubt = analysis->other.grain / rest_before + analysis->main.grain / rest_after;
    return (Estimate){speed * before.weight, speed * speed * (before.variance + before.weight * before.weight * doubt)};
}

// Between runs of one build and command, a new input shows as a large change, or as one that the rest does not share.
static bool is_drift_of_rerun(const Analysis *analysis, Estimate before, Estimate after) {
    if (fabs(after.weight - before.weight) <= RERUN_BURST * shorter_run(analysis))
        return true;
    if (analysis->query.normalize)
        return false;
    if (stands_out(before, after, analysis->noise_limit, RUNS_MOST_DRIFT))
        return false;
    double rest_before = analysis->other.unfiltered - before.weight;
    double rest_after = analysis->main.unfiltered - after.weight;
    if (rest_before <= analysis->other.grain || rest_after <= analysis->main.grain)
        return true;
    Estimate expected = move_with(analysis, before, rest_before, rest_after);
    return !stands_out(expected, after, analysis->noise_limit, OWN_DRIFT);
}

static bool moved_with_remainder(const Analysis *analysis, Estimate before, Estimate after) {
    double rest_before = analysis->remainder.other.self - before.weight;
    double rest_after = analysis->remainder.main.self - after.weight;
    if (MIN(rest_before, rest_after) <= LEAST_REMAINDER * shorter_run(analysis))
        return false;
    Estimate expected = move_with(analysis, before, rest_before, rest_after);
    bool is_nearer = fabs(after.weight - expected.weight) < fabs(expected.weight - before.weight);
    return is_nearer && !stands_out(expected, after, analysis->noise_limit, 0);
}

static bool whole_stands_out(Estimate before, Estimate after, bool is_rerun) {
    return stands_out(before, after, WHOLE_ERRORS, is_rerun ? RUNS_MOST_DRIFT : 0);
}

static bool is_whole(const Series *series, Estimate part) {
    return fabs(part.weight - series->unfiltered) <= 1e-9 * series->unfiltered;
}

static bool is_real(const Analysis *analysis, Estimate before, Estimate after) {
    if (analysis->is_unrelated)
        return true;
    if (is_whole(&analysis->other, before) && is_whole(&analysis->main, after))
        return whole_stands_out(before, after, analysis->is_rerun && can_drift(analysis));
    if (!stands_out(before, after, analysis->noise_limit, 0))
        return false;
    if (!can_drift(analysis))
        return true;
    if (analysis->is_rerun && is_drift_of_rerun(analysis, before, after))
        return false;
    return !moved_with_remainder(analysis, before, after);
}

static Change real_change(double before, double after) {
    if (after > before)
        return before > 0 ? CHANGE_GREW : CHANGE_NEW;
    return after > 0 ? CHANGE_SHRANK : CHANGE_VANISHED;
}

static Change classify(const Analysis *analysis, double before, double after) {
    if (!analysis_is_diff(analysis) || fabs(after - before) <= 1e-9 * MAX(before, after))
        return CHANGE_NONE;
    if (!is_real(analysis, estimate(before, analysis->other.grain), estimate(after, analysis->main.grain)))
        return CHANGE_NOISE;
    return real_change(before, after);
}

Change change_of_total(const Analysis *analysis, Costs cost) {
    return classify(analysis, cost.other.total, cost.main.total);
}

Change change_of_self(const Analysis *analysis, Costs cost) {
    return classify(analysis, cost.other.self, cost.main.self);
}

Change change_of_times(double before, double before_grain, double after, double after_grain, bool is_rerun) {
    if (!whole_stands_out(estimate(before, before_grain), estimate(after, after_grain), is_rerun))
        return CHANGE_NOISE;
    return real_change(before, after);
}

bool change_is_uniform(const Analysis *analysis) {
    Costs all = analysis_cost(analysis, 0);
    if (!can_drift(analysis) || analysis->is_unrelated || change_of_total(analysis, all) <= CHANGE_NOISE)
        return false;
    if (MAX(all.other.total, all.main.total) > BUSY_SLOWDOWN * MIN(all.other.total, all.main.total))
        return false;
    for (FunctionId id = 0; id < analysis_symbols(analysis)->functions.count; id++) {
        Costs cost = analysis_function_cost(analysis, id);
        Estimate before = estimate(cost.other.total, analysis->other.grain);
        Estimate expected = move_with(analysis, before, all.other.total, all.main.total);
        if (stands_out(expected, estimate(cost.main.total, analysis->main.grain), analysis->noise_limit, 0))
            return false;
    }
    return true;
}

// A function is new, or has vanished, only if it did not run at all.
Change change_of_function(const Analysis *analysis, Costs cost) {
    Change total = change_of_total(analysis, cost), own = change_of_self(analysis, cost);
    if (total > CHANGE_NOISE)
        return total;
    if (own > CHANGE_NOISE)
        return change_is_growth(own) ? CHANGE_GREW : CHANGE_SHRANK;
    return MAX(total, own);
}

// Within one build nothing can have been renamed, nor from one program to another.
static bool may_have_moved(const Analysis *analysis, FunctionId function) {
    Costs cost = analysis_function_cost(analysis, function);
    bool is_one_build = analysis->is_rerun || analysis->query.baseline == analysis->query.event;
    if (is_one_build || analysis->is_unrelated)
        return false;
    return function != FUNCTION_ROOT && (cost.main.total == 0 || cost.other.total == 0);
}

// For each function that both sides have: its own cost as self, and as total that of the calls that only one makes.
static Costs *sum_work(const Analysis *analysis) {
    const Shape *shape = analysis->shape;
    Costs *work = memory_zeroed(analysis_symbols(analysis)->functions.count, sizeof *work);
    for (NodeId node = 0; node < shape->count; node++) {
        Costs cost = analysis_cost(analysis, node);
        costs_add(&work[shape->function[node]], costs_self_only(cost));
        if (node && (cost.main.total == 0 || cost.other.total == 0))
            costs_add(&work[shape->function[shape->parent[node]]],
                      (Costs){.main.total = cost.main.total, .other.total = cost.other.total});
    }
    return work;
}

// What is left of the callees that came, or of those that went, when the caller's work is taken as one.
static double net_part(const Analysis *analysis, Costs work, bool came) {
    double before = work.other.self + work.other.total, after = work.main.self + work.main.total;
    double gross = came ? work.main.total : -work.other.total;
    if (gross == 0)
        return 1;
    double part = MAX(0, MIN((after - before) / gross, 1));
    bool is_move = part < 0.5 && classify(analysis, before, after) <= CHANGE_NOISE;
    return is_move ? 0 : part;
}

double *change_net_parts(const Analysis *analysis) {
    const Shape *shape = analysis->shape;
    size_t count = analysis_symbols(analysis)->functions.count;
    Costs *work = sum_work(analysis);
    double *parts = memory_zeroed(count, sizeof *parts), *weights = memory_zeroed(count, sizeof *weights);
    FunctionId *callers = memory_alloc(shape->count, sizeof *callers); // The nearest that both sides have.
    for (NodeId node = 0; node < shape->count; node++) {
        FunctionId function = shape->function[node];
        callers[node] = function;
        if (!may_have_moved(analysis, function))
            continue;
        callers[node] = callers[shape->parent[node]];
        Costs cost = analysis_cost(analysis, node);
        double weight = cost.main.total + cost.other.total;
        parts[function] += weight * net_part(analysis, work[callers[node]], cost.main.total > 0);
        weights[function] += weight;
    }
    for (FunctionId id = 0; id < count; id++)
        parts[id] = weights[id] > 0 ? parts[id] / weights[id] : 1;
    free(callers);
    free(weights);
    free(work);
    return parts;
}

const char *change_name(Change change) {
    static const char *const names[] = {"same", "noise", "grew", "shrank", "new", "vanished"};
    return names[change];
}
