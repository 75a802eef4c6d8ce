// The answer to a Query: a shape, its weights, and totals for each function. Every view and report reads one of these.
// It never changes, any thread may read it, and it is shared by counting references.
#pragma once

#include "core/query/charges.h"

typedef struct {
    atomic_uint references;
    Profile *profile;
    Query query;

    const Shape *shape;
    Weights weights;
    Weights before;  // NULL columns unless this is a diff.
    Cost *functions; // For each function. A recursive one counts once; a parallel one has no self cost.

    const FoldMark *folds; // For each node. NULL unless libraries are folded or hidden.
    Owners *owners;        // NULL unless the query asks for lines, or for libraries to be folded or hidden.
    CostlyLines *lines;    // NULL unless the query asks for them.

    const uint32_t *name_ranks; // For each function, its place in the order of names, which breaks ties.

    double whole;        // Percentages are of this: `unfiltered`, or in a relative query the selection.
    double unfiltered;   // The event's weight, or that of the time range if the filter makes that the whole.
    double whole_before; // The baseline's, scaled like its weights.
    Coverage coverage, coverage_before; // The second is zero unless this is a diff.

    // For a diff: the weight of a typical sample on each side, and how many standard errors noise can reach.
    double grain, grain_before, noise_limit;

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
    return &analysis_recording(analysis)->events.items[analysis->query.event];
}

static inline const MeasureTraits *analysis_traits(const Analysis *analysis) {
    return event_traits(analysis_event(analysis));
}

static inline bool analysis_is_diff(const Analysis *analysis) {
    return analysis->query.baseline != NO_ID;
}

// Whether the node has anything to show on either side.
static inline bool analysis_node_counts(const Analysis *analysis, NodeId node) {
    return analysis->weights.total[node] > 0 || (analysis->before.total && analysis->before.total[node] > 0) ||
           (analysis->weights.calls && analysis->weights.calls[node]);
}

// The weight that the filter and the transforms leave.
static inline double analysis_selected(const Analysis *analysis) {
    return analysis->weights.total[0];
}

static inline Cost analysis_cost(const Analysis *analysis, NodeId node) {
    Cost cost = {analysis->weights.self[node], analysis->weights.total[node], 0, 0};
    if (analysis->before.self) {
        cost.self_before = analysis->before.self[node];
        cost.total_before = analysis->before.total[node];
    }
    return cost;
}

static inline FoldRole analysis_role(const Analysis *analysis, NodeId node) {
    return transformed_tree_role(analysis->transformed, node);
}

// The cost where calls into libraries stay closed: all that lies inside one is the call's own.
static inline Cost analysis_closed_cost(const Analysis *analysis, NodeId node) {
    Cost cost = analysis_cost(analysis, node);
    FoldRole role = analysis_role(analysis, node);
    if (role == FOLD_CALL)
        return (Cost){cost.total, cost.total, cost.total_before, cost.total_before};
    return role == FOLD_INSIDE ? (Cost){0} : cost;
}

// True if no function is what the query's transform of that index is about.
bool analysis_matches_nothing(const Analysis *analysis, size_t transform);

// The node at which a sample of the event ends, or NO_ID if the filter or a transform leaves it out.
NodeId analysis_sample_node(const Analysis *analysis, size_t sample);

// Where the transforms send a sample of the event, whatever the filter says of it.
NodeId analysis_unfiltered_sample_node(const Analysis *analysis, size_t sample);

// Sums the costs of the functions by `keys`, which has a key below `key_count`, or NO_ID, for each function. A sample
// counts once in each key's total, and calls into libraries are closed. Released with free().
Cost *analysis_sum_by(const Analysis *analysis, const uint32_t *keys, size_t key_count);

// The part of a sample's weight that counts: all of it, unless it is a span that the time range cuts.
double analysis_sample_weight(const Analysis *analysis, size_t sample);

// The costliest node of a function, or NO_ID if none has weight.
NodeId analysis_heaviest_node(const Analysis *analysis, FunctionId function);

Analysis *analysis_retain(Analysis *analysis);
void analysis_release(Analysis *analysis);
