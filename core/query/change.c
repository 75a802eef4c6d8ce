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

const char *change_name(Change change) {
    static const char *const names[] = {"same", "noise", "grew", "shrank", "new", "vanished"};
    return names[change];
}
