// What `perfwalk record` wants to know of a perf.data that it has made. No sample is read for it.
#pragma once

#include "core/base/strpool.h"

typedef struct {
    StrPool programs; // The paths of the files whose code was mapped with a build id.
    uint64_t builds;  // A hash of the set of their build ids; 0 if any code had none, as generated code does not.
    bool user_only;   // Time in the kernel was not sampled.
} PerfSummary;

// An unreadable file has an empty summary. Release `programs` with strpool_free.
PerfSummary summary_read(const char *path);

// What a recording comes to, which its header holds so that the next one can be compared with it at once.
typedef struct {
    uint64_t target; // A hash of what was recorded.
    uint64_t samples;
    uint64_t cpu_time, elapsed; // In nanoseconds.
    uint64_t repeats;
    uint64_t was_stopped; // 1 if it was the recording that ended, and not the program.
} RunTotals;

// False if the file cannot be read, or has none.
bool summary_read_totals(const char *path, RunTotals *totals);
