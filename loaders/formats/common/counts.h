// Where the stacks of collapsed files, DTrace output and flame graphs end up: one count each, or two for a diff.
#pragma once

#include "loaders/formats/common/frames.h"
#include "loaders/formats/common/stack_sums.h"

// `before` is NO_ID unless the input is a diff.
typedef struct {
    EventId before, after;
} CountEvents;

// The sides of a diff are called "before" and "after".
CountEvents counts_add_events(const Frames *frames, bool is_diff, Str event, Unit unit);

// Adds a weight that is itself a number of samples. Returns false, and adds nothing, if it is zero.
bool counts_add(Builder *builder, EventId event, StackId stack, ThreadId thread, double count);

// For stacks that repeat. Zeroed, it is empty and ready.
typedef struct {
    StackSums before, after;
    bool is_diff;
} Counts;

static inline bool counts_empty(const Counts *counts) {
    return !counts->before.rows.count && !counts->after.rows.count;
}

// Adds the event, or the two sides of the diff, and releases the counts.
void counts_finish(Counts *counts, const Frames *frames, Str event, Unit unit);
