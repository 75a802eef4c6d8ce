// Adds the events and their samples to the recording. Samples come in batches, and each batch takes two steps: first it
// is parsed and unwound, in pieces that any thread may run; then it is added, in order, so that ids do not depend on
// the number of threads. One batch's second step runs beside the next one's first.
#pragma once

#include "loaders/formats/perf/moments.h"
#include "loaders/formats/perf/order.h"
#include "loaders/formats/perf/tasks.h"

typedef struct PerfSamples PerfSamples;

// Adds the file's events. Everything given must outlive the result.
PerfSamples *perf_samples_new(const Load *load, const PerfFile *file, Sideband *sideband, Tasks *tasks);

// From now on, adds each sample's moment to `moments`, and the moments among the other records.
void perf_samples_keep_moments(PerfSamples *samples, Moments *moments);

// Begins a batch, whose records are swapped for a vector to use again. The tasks must hold every change up to their
// times. Returns the number of pieces.
size_t perf_samples_begin_batch(PerfSamples *samples, OrderedRecords *records);

// After each perf_samples_begin_batch, call the first once for each piece, and the second once. They may all run at the
// same time, while nothing else changes the file, the sideband, the tasks or the builder.
void perf_samples_prepare(PerfSamples *samples, size_t piece, size_t thread);
void perf_samples_add_previous(PerfSamples *samples);

// The lowest sequence number of a record that is still needed, or UINT64_MAX.
uint64_t perf_samples_oldest(const PerfSamples *samples);

// Gives the samples whose copied stacks were cut off their callers, as far as the samples so far show them. The
// moments that have been kept are final after this, and may be taken away.
void perf_samples_join(PerfSamples *samples);
bool perf_samples_await_joining(const PerfSamples *samples);

// The same in a branch of the builder and a copy of the moments. The originals stay cut.
void perf_samples_join_branch(PerfSamples *samples, Builder *branch, Moments *moments);

// Between batches: drops all that is remembered of the builder's ids, the tasks' spaces and the load's binaries.
void perf_samples_forget(PerfSamples *samples);
bool perf_samples_are_crowded(const PerfSamples *samples);

// Adds facts, notes and counts of lost samples to the builder, or to a fork of it.
void perf_samples_report(const PerfSamples *samples, Builder *builder);

// Accepts NULL.
void perf_samples_free(PerfSamples *samples);
