// The answer to a Query: a shape, its weights, and totals for each function. Every view and report reads one of these.
// It never changes, any thread may read it, and it is shared by counting references.
#pragma once

#include "core/base/error.h"
#include "core/base/progress.h"
#include "core/query/query.h"
#include "core/query/shape.h"

// `before` is the baseline's side of a diff, already scaled if the query normalizes; otherwise it is zero.
typedef struct {
    double self, total;
    double self_before, total_before;
} Cost;

// One side's columns, for each node of a shape.
typedef struct {
    double *self, *total;
    uint64_t *calls;  // NULL unless the event has them.
    uint64_t *memory; // The most in the subtree. NULL unless the event has it.
} Weights;

// How far the picture can be trusted, as weights of the samples that pass the filter, before any transform.
typedef struct {
    double weight;
    double named;    // The innermost frame has a name.
    double complete; // The stack reaches its root. Has meaning only with EVENT_KNOWS_ROOTS.
    double joined;   // Part of the stack was taken from another sample.
    uint64_t samples;
} Coverage;

typedef struct {
    atomic_uint references;
    Profile *profile;
    Query query;

    const Shape *shape;
    Weights weights;
    Weights before;  // NULL columns unless this is a diff.
    Cost *functions; // For each function. A recursive one counts once.

    double whole;        // The event's weight. Percentages are of this.
    double whole_before; // The baseline's, scaled like its weights.
    Coverage coverage;

    struct Stage *stage;     // The tree before transforms, which later analyses reuse.
    struct Reshape *reshape; // What the transforms made of it, or NULL if there are none.
    bool *thread_passes;     // For each thread, by the filter.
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

static inline bool analysis_is_diff(const Analysis *analysis) {
    return analysis->query.baseline != NO_ID;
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

// The node at which a sample of the event ends, or NO_ID if the filter or a transform leaves it out.
NodeId analysis_sample_node(const Analysis *analysis, size_t sample);

// The part of a sample's weight that counts: all of it, unless it is a span that the time range cuts.
double analysis_sample_weight(const Analysis *analysis, size_t sample);

// The costliest node of a function, or NO_ID if none has weight.
NodeId analysis_heaviest_node(const Analysis *analysis, FunctionId function);

Analysis *analysis_retain(Analysis *analysis);
void analysis_release(Analysis *analysis);
