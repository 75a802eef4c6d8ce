// Which instruction a sample is about. Unless its address is exact, that is the one before the sampled one.
#pragma once

#include "core/model/recording.h"
#include "loaders/code/routine.h"
#include "loaders/code/tracker.h"

typedef struct {
    uint32_t instruction; // NO_ID if no single one can be blamed.
    Untyped reason;       // That instruction's, or why there is none.
} Credit;

bool skid_is_exact(const Event *event, const Location *location);

// `accesses` are the routine's.
Credit skid_credit(const Routine *routine, const DataAccess *accesses, uint32_t sampled, bool exact);

// A sentence for a result in which samples of the event were credited to earlier instructions.
const char *skid_caveat(const Event *event);
