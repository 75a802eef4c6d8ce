// Everything but the samples: the records that give samples their meaning, and those that tell of losses.
#pragma once

#include "loaders/formats/perf/chain.h"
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

// A zeroed Sideband is ready.
typedef struct {
    bool keeps_exits; // They matter only to a reader that forgets.
    Changes changes;  // Those that the tasks have yet to take.
    Modules modules;
    IdMap counter_of_key;
    VEC(struct CounterTrack) counters;
    Deferred deferred;
    CycleClock cycle_clock;

    VEC(Loss) losses; // For each attr.
    uint64_t lost_records, filtered_samples, throttles;
    uint64_t unknown_records, malformed_records, trace_records;
    uint32_t first_unknown_type;
    bool map_scan_timed_out;

    uint64_t affects_from; // Each record lowers this to the time of the first sample on which it has a bearing.
} Sideband;

// Takes any record. Those of the pipe form complete the file's attrs and features. Of a sample, it keeps the counters.
void sideband_add(Sideband *sideband, PerfFile *file, PerfRecord *record);

// Takes all the records of a file, in a pass of its own.
bool sideband_read(Sideband *sideband, PerfFile *file, Progress *progress, Error *error);

// With leader sampling, one sample carries the running totals of several events. This is how much one of them has grown
// since the sample before in time, which is that event's weight.
uint64_t sideband_growth(Sideband *sideband, const PerfAttr *attr, const PerfSample *sample, uint64_t sequence,
                         PerfCounter counter);

uint64_t sideband_lost_samples(const Sideband *sideband, size_t attr);

// Adds the notes on what was lost, skipped or damaged. `damage` is that of Records.
void sideband_report(const Sideband *sideband, const PerfFile *file, Str damage, Builder *builder);

void sideband_free(Sideband *sideband);
