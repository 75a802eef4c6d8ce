// The second step of an analysis: the samples that pass the filter, summed at the nodes of the stage.
#pragma once

#include "core/base/error.h"
#include "core/query/full_tree.h"
#include "core/query/weights.h"

typedef struct Tally {
    atomic_uint references;
    bool *thread_passes; // For each thread, after one entry for samples that have none.
    uint64_t from, to;
    Weights own[SIDE_COUNT];
    Coverage coverage[SIDE_COUNT];
    double grain[SIDE_COUNT]; // The weight of a typical sample. Only in a diff.
} Tally;

// Returns NULL for a bad pattern, a filter that the event cannot answer, or when cancelled.
Tally *tally_count(const Recording *recording, const Stage *stage, const Filter *filter, Progress *progress,
                   Error *error);

// The column for Tally.thread_passes, released with free(); or NULL for a bad pattern.
bool *tally_choose_threads(const Recording *recording, const Filter *filter, Error *error);

// The part of a sample's weight that passes the filter, or -1 if the sample does not.
static inline double tally_weight(const Tally *tally, const Event *event, size_t sample) {
    if (!tally->thread_passes[(ThreadId)(event->thread[sample] + 1)])
        return -1;
    if (tally->from == 0 && tally->to == UINT64_MAX)
        return event->weights[sample];
    uint64_t start = event->time[sample], end = event_end_of(event, sample);
    if (start >= tally->from && start < tally->to && end <= tally->to)
        return event->weights[sample];
    uint64_t from = MAX(start, tally->from), to = MIN(end, tally->to);
    return from < to ? (double)(to - from) : -1;
}

Tally *tally_retain(Tally *tally);
void tally_release(Tally *tally);
