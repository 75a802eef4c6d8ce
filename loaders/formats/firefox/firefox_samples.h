// The samples of a Firefox profile's threads.
#pragma once

#include "loaders/formats/firefox/firefox_stacks.h"

// What a process's heading says of its threads.
typedef struct {
    Str product;
    double start_time;      // In milliseconds on the clock of the whole profile.
    double processor_scale; // To nanoseconds, or 0 if processor time is not given as a time.
} FirefoxProcess;

// What all threads add up to. Zeroed but for `load`, it is ready.
typedef struct {
    const Load *load;
    IdMap events;        // By kind of weight.
    uint64_t unusable;   // Samples whose stacks are not in the tables.
    uint64_t unweighted; // Samples that were left out for a negative weight.
    double weight, waiting_weight;
    VEC(Sample) running; // The samples again, weighed by the processor time that their threads had used.
} FirefoxSamples;

// Returns false when cancelled or past a limit.
bool firefox_samples_add(FirefoxSamples *samples, const FirefoxProcess *process, const FirefoxObject *thread,
                         FirefoxStacks *stacks, Error *error);

// Notes what was left out. Fails if there were no samples.
bool firefox_samples_finish(const FirefoxSamples *samples, Error *error);

void firefox_samples_free(FirefoxSamples *samples);
