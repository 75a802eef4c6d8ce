// Which instruction a sample is about. An interrupt is taken once the slow instruction has ended, so unless a sample's
// address is exact, that is as a rule the one before the sampled one.
#pragma once

#include "loaders/annotate/machine/routine.h"
#include "loaders/annotate/types/hits.h"
#include "loaders/annotate/types/tracker.h"

typedef struct {
    uint32_t instruction; // NO_ID if no single one can be blamed.
    Untyped reason;       // That instruction's, or why there is none.
    bool exact;
} Credit;

// For one routine.
typedef struct {
    const Routine *routine;
    const DataAccess *accesses;
    uint64_t *samples; // For each instruction.
    Credit *late;      // The same, from the first skid_credit on.
} Skid;

// The arguments must outlive it.
Skid skid_make(const Routine *routine, const DataAccess *accesses);

// Where the routine's samples lie is evidence, so all are counted before any is credited. Other addresses are ignored.
void skid_count(Skid *skid, uint64_t address, uint64_t samples);

// For a hit on the instruction `sampled`.
Credit skid_credit(Skid *skid, const Analysis *analysis, const Hit *hit, uint32_t sampled);

void skid_free(Skid *skid);

// A sentence for a result in which samples of the event were credited to earlier instructions.
const char *skid_caveat(const Event *event);
