#include "core/query/change.h"

#include <math.h>

// Two runs of one program differ in their times, whatever the number of samples: clocks, caches and cores are shared.
#define COMMON_DRIFT 0.25 // How much slower all of one run may be.
#define OWN_DRIFT 0.1     // How much further one function may stray from the rest.
// Where neither the build nor the command has changed, the machine is the likelier cause even of a larger difference.
#define RERUN_DRIFT 0.6
#define RERUN_BURST 0.125 // Of the whole run: a stall, as in getting fresh memory, that falls on any one function.
#define LEAST_ERRORS 3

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

// The rest of the program shows how the machine's speed changed. Only what goes beyond that is the code's doing.
static bool stands_out_from_rest(const Analysis *analysis, Estimate before, Estimate after) {
    double rest_before = analysis->other.unfiltered - before.weight,
           rest_after = analysis->main.unfiltered - after.weight;
    if (rest_before <= analysis->other.grain || rest_after <= analysis->main.grain)
        return false;
    double speed = rest_after / rest_before;
    double doubt = analysis->other.grain / rest_before + analysis->main.grain / rest_after;
    Estimate expected = {speed * before.weight,
                         speed * speed * (before.variance + before.weight * before.weight * doubt)};
    bool goes_same_way = (after.weight - expected.weight) * (after.weight - before.weight) > 0;
    return goes_same_way && stands_out(expected, after, analysis->noise_limit, OWN_DRIFT);
}

static bool is_real(const Analysis *analysis, Estimate before, Estimate after) {
    bool drifts = analysis_event(analysis)->unit == UNIT_NANOSECONDS && analysis_traits(analysis)->is_cpu_time;
    if (!drifts || analysis->main.grain + analysis->other.grain == 0)
        return stands_out(before, after, analysis->noise_limit, 0);
    if (!stands_out(before, after, analysis->noise_limit, OWN_DRIFT))
        return false;
    double whole = MIN(analysis->other.unfiltered, analysis->main.unfiltered);
    if (analysis->is_rerun && fabs(after.weight - before.weight) <= RERUN_BURST * whole)
        return false;
    double drift = analysis->is_rerun ? RERUN_DRIFT : COMMON_DRIFT;
    return analysis->query.normalize || stands_out(before, after, analysis->noise_limit, drift) ||
           stands_out_from_rest(analysis, before, after);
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

Change change_of_times(double before, double before_grain, double after, double after_grain) {
    if (!stands_out(estimate(before, before_grain), estimate(after, after_grain), LEAST_ERRORS, COMMON_DRIFT))
        return CHANGE_NOISE;
    return real_change(before, after);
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

// Within one build, nothing can have been renamed.
static bool may_have_moved(const Analysis *analysis, FunctionId function) {
    Costs cost = analysis_function_cost(analysis, function);
    bool is_one_build = analysis->is_rerun || analysis->query.baseline == analysis->query.event;
    return !is_one_build && function != FUNCTION_ROOT && (cost.main.total == 0 || cost.other.total == 0);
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
