// The first of the two passes over a file. It gathers everything but the samples, because the records that give a
// sample its meaning can lie anywhere after it.
#pragma once

#include "loaders/formats/perf/counters.h"
#include "loaders/formats/perf/deferred.h"
#include "loaders/formats/perf/modules.h"

// Turns the CPU's cycle counter into the recording's time.
typedef struct {
    uint64_t shift, multiplier, zero;
    uint64_t cycles, mask; // For a counter that is narrower than 64 bits; otherwise the mask is 0.
} CycleClock;

// The kernel reports a loss as it happens, and newer perfs report the same loss again at the end.
typedef struct {
    uint64_t as_it_happened, at_the_end;
} Loss;

typedef struct {
    bool timed; // Records have times. Otherwise only their order in the file is known.
    Changes changes;
    Modules modules;
    Counters counters;
    Deferred deferred;
    CycleClock cycle_clock;

    VEC(Loss) losses; // For each attr.
    uint64_t lost_records, filtered_samples, throttles;
    uint64_t unknown_records, malformed_records, trace_records;
    uint32_t first_unknown_type;
    bool map_scan_timed_out;
    char *damage; // Or NULL.
} Survey;

// Completes the file's attrs and features too. The survey is to be released either way.
bool survey_read(Survey *survey, PerfFile *file, Progress *progress, Error *error);

uint64_t survey_lost_samples(const Survey *survey, size_t attr);

// Adds the notes on what was lost, skipped or damaged.
void survey_report(const Survey *survey, const PerfFile *file, Builder *builder);

void survey_free(Survey *survey);
