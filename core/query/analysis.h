// The answer to a Query: a shape, and the weights of one or two series on it. Every view and report reads one of these.
// It never changes, any thread may read it, and it is shared by counting references.
#pragma once

#include "core/query/charges.h"

typedef struct {
    SeriesRole role;
    const Event *event;
    uint64_t from, to;
    double scale; // All the weights below have been multiplied by it, except the coverage's.
    Weights weights;
    Cost *functions; // For each function. A recursive one counts once; a parallel one has no self cost.
    double whole;    // Percentages are of this: `unfiltered`, or in a relative query the selection. A part has the main
                     // series'.
    double unfiltered; // The event's weight, or that of the time range if the filter makes that the whole.
    double grain;      // The weight of a typical sample. Only where series are compared.
    Coverage coverage;
} Series;

typedef struct {
    atomic_uint references;
    Profile *profile;
    Query query;

    const Shape *shape;
    size_t series_count;
    union {
        Series series[MOST_SERIES];
        struct {
            Series main, other; // The second is zeroed if there is only one.
        };
    };
    double noise_limit; // How many standard errors the difference between two series can reach by chance.
    bool is_rerun;      // A diff of two runs of one build and command.
    bool is_unrelated;  // A diff of two commands that have next to no code in common.
    Costs remainder;    // In a diff, as self: the code that only drifted while a larger change lay elsewhere.

    const FoldMark *folds; // For each node. NULL unless libraries are folded or hidden.
    Owners *owners;        // NULL unless the query asks for lines, or for libraries to be folded or hidden.
    CostlyLines *lines;    // NULL unless the query asks for them.

    const uint32_t *name_ranks; // For each function, its place in the order of names, which breaks ties.

    // The steps on the way here, which later analyses reuse.
    FullTree *full;
    SampleSums *sums;
    TransformedTree *transformed; // NULL if there are no transforms and no folds.
} Analysis;

// `previous` may be NULL; whatever of it still holds is reused. Returns NULL for a bad pattern, a filter that the event
// cannot answer, a diff of unlike units that is not normalized, or when cancelled.
Analysis *analysis_run(Profile *profile, const Query *query, const Analysis *previous, Progress *progress,
                       Error *error);

static inline const Recording *analysis_recording(const Analysis *analysis) {
    return analysis->profile->recording;
}

static inline const Symbols *analysis_symbols(const Analysis *analysis) {
    return analysis->profile->symbols;
}

static inline const Event *analysis_event(const Analysis *analysis) {
    return analysis->main.event;
}

static inline const MeasureTraits *analysis_traits(const Analysis *analysis) {
    return event_traits(analysis_event(analysis));
}

static inline const RoleTraits *analysis_comparison(const Analysis *analysis) {
    return query_role_traits(analysis->other.role);
}

static inline bool analysis_is_diff(const Analysis *analysis) {
    return analysis->other.role == ROLE_BASELINE;
}

// The weight that the filter and the transforms leave.
static inline double analysis_selected(const Analysis *analysis) {
    return analysis->main.weights.total[0];
}

static inline Costs analysis_cost(const Analysis *analysis, NodeId node) {
    Costs cost = {.main = {analysis->main.weights.self[node], analysis->main.weights.total[node]}};
    if (analysis->other.event)
        cost.other = (Cost){analysis->other.weights.self[node], analysis->other.weights.total[node]};
    return cost;
}

static inline Costs analysis_function_cost(const Analysis *analysis, FunctionId function) {
    Costs cost = {.main = analysis->main.functions[function]};
    if (analysis->other.event)
        cost.other = analysis->other.functions[function];
    return cost;
}

// Whether the node has anything to show in any series.
static inline bool analysis_node_counts(const Analysis *analysis, NodeId node) {
    const Weights *weights = &analysis->main.weights, *other = &analysis->other.weights;
    return weights->total[node] > 0 || (other->total && other->total[node] > 0) ||
           (weights->calls && weights->calls[node]);
}

// A row's cost in the baseline, or zero if there is none.
static inline Cost analysis_before(const Analysis *analysis, Costs cost) {
    return analysis_is_diff(analysis) ? cost.other : (Cost){0};
}

// What rows are ordered by, and hot paths follow: the cost in the main series, less that in the baseline.
static inline Cost analysis_heat(const Analysis *analysis, Costs cost) {
    Cost before = analysis_before(analysis, cost);
    return (Cost){cost.main.self - before.self, cost.main.total - before.total};
}

// Whether a row's total is below a share of the whole in every series.
static inline bool analysis_is_below(const Analysis *analysis, Costs cost, double share) {
    double other_whole = analysis->other.role == ROLE_DIVISOR ? analysis->other.whole : analysis->main.whole;
    bool other_is_below = cost.other.total == 0 || cost.other.total < share * other_whole;
    bool main_is_below = cost.main.total < share * analysis->main.whole;
    return main_is_below && other_is_below;
}

static inline FoldRole analysis_role(const Analysis *analysis, NodeId node) {
    return transformed_tree_role(analysis->transformed, node);
}

// The cost where calls into libraries stay closed: all that lies inside one is the call's own.
static inline Cost cost_closed(Cost cost, FoldRole role) {
    if (role == FOLD_CALL)
        return (Cost){cost.total, cost.total};
    return role == FOLD_INSIDE ? (Cost){0} : cost;
}

static inline Costs analysis_closed_cost(const Analysis *analysis, NodeId node) {
    Costs cost = analysis_cost(analysis, node);
    FoldRole role = analysis_role(analysis, node);
    return (Costs){.main = cost_closed(cost.main, role), .other = cost_closed(cost.other, role)};
}

// True if no function is what the query's transform of that index is about.
bool analysis_matches_nothing(const Analysis *analysis, size_t transform);

// The node at which a sample of the event ends, or NO_ID if the filter or a transform leaves it out.
NodeId analysis_sample_node(const Analysis *analysis, size_t sample);

// Where the transforms send a sample of the event, whatever the filter says of it.
NodeId analysis_unfiltered_sample_node(const Analysis *analysis, size_t sample);

// Sums the costs of the functions by `keys`, which has a key below `key_count`, or NO_ID, for each function. A sample
// counts once in each key's total, and calls into libraries are closed. Released with free().
Cost *analysis_sum_by(const Analysis *analysis, size_t series, const uint32_t *keys, size_t key_count);

// The part of a sample's weight that counts: all of it, unless it is a span that the time range cuts.
double analysis_sample_weight(const Analysis *analysis, size_t sample);

// The costliest node of a function, or NO_ID if none has weight.
NodeId analysis_heaviest_node(const Analysis *analysis, FunctionId function);

Analysis *analysis_retain(Analysis *analysis);
void analysis_release(Analysis *analysis);
