// What each thread did and when: every sample with its final stack, and the records of switches, starts and ends. It is
// what time off the CPU is worked out from. A zeroed Moments is ready.
#pragma once

#include "core/base/cursor.h"
#include "core/model/recording.h"

typedef struct {
    uint32_t type; // RECORD_SAMPLE, or one for which moments_include is true.
    uint16_t misc;
    uint64_t time;                // On the recording's clock.
    uint32_t attr, cpu, pid, tid; // NO_ID if unknown.
    ThreadId thread;
    EventId event; // This, the stack and the weight are a sample's.
    StackId stack;
    double weight;
    Cursor payload; // A sample's raw data, or else the record's body without its trailer.
} PerfMoment;

typedef struct {
    VEC(PerfMoment) list;
    Arena payloads;
} Moments;

bool moments_include(uint32_t record_type);

// Copies the payload.
void moments_add(Moments *moments, const PerfMoment *moment);

// By time. Moments of one time keep their order.
void moments_sort(Moments *moments);

// Leaves it empty and ready.
void moments_free(Moments *moments);
