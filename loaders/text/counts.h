// Where the stacks of collapsed files, DTrace output and flame graphs end up: one count each, or two for a diff.
#pragma once

#include "loaders/text/frames.h"
#include "loaders/text/tally.h"

// Zeroed, it is empty and ready.
typedef struct {
    Tally before, after;
    bool is_diff;
} Counts;

static inline bool counts_empty(const Counts *counts) {
    return !counts->before.rows.count && !counts->after.rows.count;
}

// Adds the event, or the two sides of the diff, and releases the counts.
void counts_finish(Counts *counts, const Frames *frames, Str event, Unit unit);
