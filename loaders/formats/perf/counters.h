// Leader sampling: one sample carries the running totals of several events. Each event's weight is the growth of its
// total since the sample before, which only time order can tell. A zeroed table is ready.
#pragma once

#include "loaders/formats/perf/sample.h"

typedef struct {
    VEC(struct Reading) readings;
    uint64_t *growth; // For each reading, in file order.
    size_t count, next;
} Counters;

// Add every sample in file order, settle, and then ask for the growth of each counter in the same order.
void counters_add(Counters *counters, const PerfAttr *attr, const PerfSample *sample);
void counters_settle(Counters *counters);
uint64_t counters_next_growth(Counters *counters);

void counters_free(Counters *counters);
