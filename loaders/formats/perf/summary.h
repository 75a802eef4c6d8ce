// What `perfwalk record` wants to know of the perf.data that it has made. No sample is read for it.
#pragma once

#include "core/base/strpool.h"

typedef struct {
    StrPool programs; // The paths of the files whose code was mapped with a build id.
    bool user_only;   // Time in the kernel was not sampled.
} PerfSummary;

// An unreadable file has an empty summary. Release `programs` with strpool_free.
PerfSummary summary_read(const char *path);
