// What a difference between two weights means.
#pragma once

#include "core/query/analysis.h"

typedef enum {
    CHANGE_NONE,
    CHANGE_NOISE, // Sampling could give this difference, or there is evidence that the machine's speed did.
    CHANGE_GREW,
    CHANGE_SHRANK,
    CHANGE_NEW, // Absent before, and beyond noise; likewise CHANGE_VANISHED.
    CHANGE_VANISHED
} Change;

// CHANGE_NONE if the analysis has no baseline.
Change change_of_total(const Analysis *analysis, Costs cost);
Change change_of_self(const Analysis *analysis, Costs cost);

// The verdict on the CPU time of two whole runs, given the weights of a sample. It is also that of their diff's root.
Change change_of_times(double before, double before_grain, double after, double after_grain, bool is_rerun);

// Whether the CPU time really changed, but by one factor in every function, and no further than a machine's speed can.
bool change_is_uniform(const Analysis *analysis);

// A function's verdict: that of its total or, where that has not changed, of its own cost.
Change change_of_function(const Analysis *analysis, Costs cost);

// For each function, the part of the change in its total that is more than a move. It is 1 for a function that both
// sides have. One that was renamed, split off or inlined has only as much as its caller's work changed with it.
// Released with free().
double *change_net_parts(const Analysis *analysis);

static inline bool change_is_growth(Change change) {
    return change == CHANGE_GREW || change == CHANGE_NEW;
}

// "same", "noise", "grew", "shrank", "new" or "vanished".
const char *change_name(Change change);
