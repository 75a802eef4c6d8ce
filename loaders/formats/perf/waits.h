// Makes the event `wall-time` of whatever a recording has on switches: switch records, with stacks from `cs`,
// `sched_switch` or perfwalk's own events; the scheduler's tracepoints alone; or the sums of `perf record --off-cpu`.
#pragma once

#include "core/model/recording_move.h"
#include "loaders/formats/perf/file.h"
#include "loaders/formats/perf/moments.h"

typedef struct PerfWaits PerfWaits;

// Call it once the file's events are named and added. Returns NULL if there is nothing to make wall-time of. `start` is
// the time of the first record.
PerfWaits *perf_waits_new(const PerfFile *file, Builder *builder, uint64_t start);

// A copy that adds to a branch of the builder. The original must not have been given a moment yet.
PerfWaits *perf_waits_branch(const PerfWaits *waits, Builder *branch);

// Moments come in order of time.
void perf_waits_add(PerfWaits *waits, const PerfMoment *moment);

// Adds what is still open at `now` to the builder, or to a fork of it. With NULL, notes what wall-time would have
// shown.
void perf_waits_report(const PerfWaits *waits, const PerfFile *file, Builder *out, uint64_t now);

// Drops what it knows of threads that have ended, and takes the move's ids.
void perf_waits_forget(PerfWaits *waits, RecordingMove *move);

// Accepts NULL.
void perf_waits_free(PerfWaits *waits);
