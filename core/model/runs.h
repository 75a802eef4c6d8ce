// How the two runs of a diff went as a whole, which decides how they can be compared.
#pragma once

#include "core/model/recording.h"

// In nanoseconds, for each run of a command that was repeated. What is not known is 0.
typedef struct {
    double elapsed, cpu;
    double queued; // Ready to run, but waiting for a CPU.
    bool knows_queue;
    uint32_t repeats; // At least 1.
} RunTimes;

// Of the side of a diff that has the event. All but `repeats` is 0 unless that is a file of its own.
RunTimes runs_times(const Recording *recording, EventId event);

// The same, without a pass over the samples.
uint32_t runs_repeats(const Recording *recording, EventId event);

typedef enum {
    RUNS_DIFFER,
    RUNS_BOUNDED, // They ran for the same time and were as busy, so the totals tell nothing of the work that was done.
    RUNS_PACED,   // They ran for the same time, but one was idle for more of it.
} RunLengths;

RunLengths runs_compare_lengths(RunTimes before, RunTimes after);

bool runs_was_starved(RunTimes run);

// Whether both sides of a diff launched one command, and ran the same build of each of its files.
bool runs_are_of_one_program(const Recording *recording);
