// Each thread's activity over time. It ignores the query's choice of threads and time, which it is there to make.
#pragma once

#include "core/query/analysis.h"

typedef struct {
    ThreadId thread;   // NO_ID for samples without one.
    uint64_t identity; // The same for the thread in a later snapshot, whose ids may differ.
    double weight;
    uint64_t first_time;
    uint64_t critical_from, critical_to; // When it was on a build's critical path; equal if never.
    double *buckets;
    double *queued, *blocked; // For wall-time, whose `buckets` hold only the running time. NULL if it never waits.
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

// Where the fullest bucket of any strip starts.
uint64_t timeline_busiest_time(const Timeline *timeline);

// Puts the strips in the order of an earlier timeline, with new ones last.
void timeline_keep_order(const Timeline *earlier, Timeline *timeline);

void timeline_free(Timeline *timeline);
