// Which instruction a sample is about. Unless its address is exact, that is the one before the sampled one.
#pragma once

#include "loaders/code/hits.h"
#include "loaders/code/routine.h"
#include "loaders/code/tracker.h"

typedef struct {
    uint32_t instruction; // NO_ID if no single one can be blamed.
    Untyped reason;       // That instruction's, or why there is none.
    bool exact;
} Credit;

// For a hit on the instruction `sampled`. `accesses` are the routine's, whose graph has been told of its samples.
Credit skid_credit(const Analysis *analysis, const Hit *hit, const Routine *routine, const DataAccess *accesses,
                   uint32_t sampled);

// A sentence for a result in which samples of the event were credited to earlier instructions.
const char *skid_caveat(const Event *event);
