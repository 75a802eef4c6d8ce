// What a difference between two weights means.
#pragma once

#include "core/query/analysis.h"

typedef enum {
    CHANGE_NONE,
    CHANGE_NOISE, // Sampling alone could give this difference.
    CHANGE_GREW,
    CHANGE_SHRANK,
    CHANGE_NEW, // Absent before, and beyond noise; likewise CHANGE_VANISHED.
    CHANGE_VANISHED
} Change;

// CHANGE_NONE if the analysis has no baseline.
Change change_of_total(const Analysis *analysis, Costs cost);
Change change_of_self(const Analysis *analysis, Costs cost);

static inline bool change_is_growth(Change change) {
    return change == CHANGE_GREW || change == CHANGE_NEW;
}

// Where the function whose own cost changed most, either way, changed most. NO_ID if all change is noise.
NodeId change_largest(const Analysis *analysis);

// "same", "noise", "grew", "shrank", "new" or "vanished".
const char *change_name(Change change);
