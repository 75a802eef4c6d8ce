// Keeps a recording that never ends within a fixed size. The newest samples stay as they are. Those of the last ten
// minutes are summed for each second, thread and stack, and older ones for each thread and stack, at the time of the
// very first sample. Where the sums are still too many, the large ones stay exact, and small neighbours are replaced by
// one of them, drawn by weight, that takes the weight of all: the past is sampled at a lower rate. An event's total
// weight never changes.
#pragma once

#include "core/model/recording_move.h"

#define THINNING_KEPT_SECONDS 660u

// Times are on the clock of the samples as the builder got them.
typedef struct {
    uint64_t kept_from;  // Samples before this have lost their times.
    uint64_t whole_from; // Samples from here on are as they were recorded.
    bool is_sampled;     // Some small sums were replaced.
} Thinning;

// Whether a builder's recording has outgrown the size.
bool thinning_is_due(const Recording *recording);

// Adds the old recording's samples, thinned, and brings `thinning` up to date. It starts zeroed.
void thinning_apply(Thinning *thinning, RecordingMove *move);
