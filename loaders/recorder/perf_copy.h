// Copies the file that the perf tool has written, without what a recording must not hold: the arguments and the
// environment in its stack copies, and what our own child did before it became the command.
#pragma once

#include "core/base/error.h"
#include "loaders/recorder/family.h"

typedef struct {
    const char *from;
    int to;        // An empty regular file.
    pid_t command; // The recorded command, or 0.
    bool compresses;
    Family *family;   // Is shown the records.
    StrBuf *gaps;     // What the recording misses. It is added to, and written to the copy.
    Str totals;       // The content of FEATURE_TOTALS.
    bool is_repeated; // `command` only starts the runs.
} PerfCopy;

typedef enum {
    PERF_COPY_MADE,
    PERF_COPY_FAILED, // The original is a recording all the same.
    PERF_COPY_NOTHING // The original holds no record.
} PerfCopyResult;

// The error says why, unless the copy was made.
PerfCopyResult perf_copy(const PerfCopy *copy, Error *error);
