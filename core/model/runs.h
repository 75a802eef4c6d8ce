// How the two runs of a diff went as a whole, which decides how they can be compared.
#pragma once

#include "core/model/recording.h"

#define RUNS_MOST_DRIFT 0.25 // How much slower all of one run may be, where there is evidence that the machine drifted.

// In nanoseconds, for each run of a command that was repeated. What is not known is 0.
typedef struct {
    double elapsed, cpu;
    double queued;  // Ready to run, but waiting for a CPU.
    double blocked; // Summed over the threads. It is known if the queue is.
    bool knows_queue;
    bool launched;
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

// Whether the elapsed time changed more through waiting than through CPU time.
bool runs_differ_by_waiting(RunTimes before, RunTimes after);

// The wall time of the side that has the event, or NO_ID.
EventId runs_wall_time(const Recording *recording, EventId event);

// Whether both sides of a diff say what was run, and that is not the same.
bool runs_differ_in_command(const Recording *recording);

bool runs_was_starved(RunTimes run);

// Whether both sides of a diff launched one command, and ran the same build of each of its files.
bool runs_are_of_one_program(const Recording *recording);
