#include "core/query/change.h"

#include <math.h>

// Samples fall on a function like a Poisson process, so the variance of its weight is the weight times a sample's.
Change change_classify(const Analysis *analysis, double before, double after) {
    double difference = fabs(after - before);
    if (difference <= 1e-9 * MAX(before, after))
        return CHANGE_NONE;
    if (difference <= analysis->noise_limit * sqrt(before * analysis->grain_before + after * analysis->grain))
        return CHANGE_NOISE;
    if (after > before)
        return before > 0 ? CHANGE_GREW : CHANGE_NEW;
    return after > 0 ? CHANGE_SHRANK : CHANGE_VANISHED;
}

NodeId change_largest(const Analysis *analysis) {
    FunctionId function = NO_ID;
    double largest = 0;
    for (FunctionId id = 0; id < analysis_symbols(analysis)->functions.count; id++) {
        Cost cost = analysis->functions[id];
        if (fabs(cost.self - cost.self_before) > fabs(largest) &&
            change_classify(analysis, cost.self_before, cost.self) > CHANGE_NOISE) {
            function = id;
            largest = cost.self - cost.self_before;
        }
    }
    NodeId found = NO_ID;
    double most = 0;
    for (NodeId node = 0; function != NO_ID && node < analysis->shape->count; node++) {
        Cost cost = analysis_cost(analysis, node);
        if (analysis->shape->function[node] == function && (cost.self - cost.self_before) / largest > most) {
            found = node;
            most = (cost.self - cost.self_before) / largest;
        }
    }
    return found;
}

const char *change_name(Change change) {
    static const char *const names[] = {"same", "noise", "grew", "shrank", "new", "vanished"};
    return names[change];
}
