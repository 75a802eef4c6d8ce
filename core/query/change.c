#include "core/query/change.h"

#include <math.h>

// Samples fall on a function like a Poisson process, so the variance of its weight is the weight times a sample's.
static Change classify(const Analysis *analysis, double before, double after) {
    double difference = fabs(after - before);
    if (!analysis_is_diff(analysis) || difference <= 1e-9 * MAX(before, after))
        return CHANGE_NONE;
    if (difference <= analysis->noise_limit * sqrt(before * analysis->other.grain + after * analysis->main.grain))
        return CHANGE_NOISE;
    if (after > before)
        return before > 0 ? CHANGE_GREW : CHANGE_NEW;
    return after > 0 ? CHANGE_SHRANK : CHANGE_VANISHED;
}

Change change_of_total(const Analysis *analysis, Costs cost) {
    return classify(analysis, cost.other.total, cost.main.total);
}

Change change_of_self(const Analysis *analysis, Costs cost) {
    return classify(analysis, cost.other.self, cost.main.self);
}

NodeId change_largest(const Analysis *analysis) {
    FunctionId function = NO_ID;
    double largest = 0;
    for (FunctionId id = 0; id < analysis_symbols(analysis)->functions.count; id++) {
        Costs cost = analysis_function_cost(analysis, id);
        double change = analysis_heat(analysis, cost).self;
        if (fabs(change) > fabs(largest) && change_of_self(analysis, cost) > CHANGE_NOISE) {
            function = id;
            largest = change;
        }
    }
    NodeId found = NO_ID;
    double most = 0;
    for (NodeId node = 0; function != NO_ID && node < analysis->shape->count; node++) {
        double share = analysis_heat(analysis, analysis_cost(analysis, node)).self / largest;
        if (analysis->shape->function[node] == function && share > most) {
            found = node;
            most = share;
        }
    }
    return found;
}

const char *change_name(Change change) {
    static const char *const names[] = {"same", "noise", "grew", "shrank", "new", "vanished"};
    return names[change];
}
