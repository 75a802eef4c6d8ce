// The second step of an analysis: the samples that pass the filter, summed at the nodes of the full tree.
#pragma once

#include "core/base/error.h"
#include "core/query/full_tree.h"
#include "core/query/weights.h"

typedef struct {
    Weights own;
    double whole; // The event's weight, or that of its time range if the filter makes that the whole.
    Coverage coverage;
    double grain; // The weight of a typical sample. Only where series are compared.
} SeriesSums;

typedef struct {
    atomic_uint references;
    bool *thread_passes; // For each thread, after one entry for samples that have none.
    uint64_t from, to;
    bool hides_idle;
    const bool *hidden;      // The main series' idle waits, if they are left out. It belongs to the full tree.
    double *at_sites;        // The main series' weight at each of the full tree's sites, or NULL if it has none.
    double *before_at_sites; // The same for a baseline, before it is scaled.
    SeriesSums series[MOST_SERIES];
} SampleSums;

// Returns NULL for a bad pattern, a filter that the event cannot answer, or when cancelled.
SampleSums *sample_sums_count(const Recording *recording, const FullTree *full, const Query *query, bool hide_idle,
                              Progress *progress, Error *error);

// The column for SampleSums.thread_passes, released with free(); or NULL for a bad pattern.
bool *sample_sums_choose_threads(const Recording *recording, const Filter *filter, Error *error);

// The part of a sample's weight that lies in a time range, or -1 if the sample does not.
static inline double sample_weight_between(const Event *event, size_t sample, uint64_t from, uint64_t to) {
    if (!event->time || (from == 0 && to == UINT64_MAX))
        return event->weights[sample];
    uint64_t start = event->time[sample], end = event_end_of(event, sample);
    if (start >= from && start < to && end <= to)
        return event->weights[sample];
    return MAX(start, from) < MIN(end, to) ? (double)(MIN(end, to) - MAX(start, from)) : -1;
}

// The part of a sample's weight that passes the filter, or -1 if the sample does not.
static inline double sample_sums_filtered_weight(const SampleSums *sums, const Event *event, size_t sample) {
    if (!sums->thread_passes[(ThreadId)(event->thread[sample] + 1)])
        return -1;
    return sample_weight_between(event, sample, sums->from, sums->to);
}

// The same, but -1 also for an idle wait that is left out.
static inline double sample_sums_weight(const SampleSums *sums, const Event *event, size_t sample) {
    return sums->hidden && sums->hidden[sample] ? -1 : sample_sums_filtered_weight(sums, event, sample);
}

SampleSums *sample_sums_retain(SampleSums *sums);
void sample_sums_release(SampleSums *sums);
