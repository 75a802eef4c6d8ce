// Each thread's activity over time. It ignores the query's choice of threads and time, which it is there to make.
#pragma once

#include "core/query/analysis.h"

typedef struct {
    ThreadId thread; // NO_ID for samples without one.
    double weight;
    uint64_t first_time;
    double *buckets;
} Strip;

typedef struct {
    VEC(Strip) strips; // Busiest first; for spans, in order of starting.
    size_t bucket_count;
    uint64_t from, to;
    double peak; // The fullest bucket of any strip.
} Timeline;

// Divides [from, to) into `bucket_count` buckets. Returns false, with an empty timeline, if the event has no times or
// when cancelled.
bool timeline_build(Timeline *timeline, const Analysis *analysis, uint64_t from, uint64_t to, size_t bucket_count,
                    Progress *progress);

// Where a bucket starts. `bucket_count` gives the end of the last.
uint64_t timeline_bucket_start(const Timeline *timeline, size_t bucket);

void timeline_free(Timeline *timeline);
