// The last two recordings in a folder: which they are, for a bare `perfwalk diff`, and how a new one compares.
#pragma once

#include "loaders/formats/perf/summary.h"
#include "tui/cli/options.h"

#define USUAL_RECORDING "perf.data"
#define USUAL_BUILD_RECORD "cargo-build.jsonl"

// Adds the newest recording or build's record that has an earlier one, after that one.
bool last_runs_find(PathList *files, Error *error);

// For RunTotals.target. A process that was attached to counts by its name, as a rebuilt one has another pid.
uint64_t last_runs_target(const Options *options);

// Adds one line on how the run at `path` compares with that at `earlier`; nothing unless that is of the same target.
void last_runs_compare(const char *earlier, const char *path, const RunTotals *now, StrBuf *out);
