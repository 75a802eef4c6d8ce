// What an event measures. Code asks for the trait that it cares about, and does not test for a measure or a name.
#pragma once

#include "core/base/str.h"

#define WALL_TIME_NAME "wall-time"

typedef enum {
    UNIT_SAMPLES,
    UNIT_EVENTS, // Cycles, cache misses, objects: whatever the event's name says.
    UNIT_NANOSECONDS,
    UNIT_BYTES
} Unit;

typedef enum {
    MEASURE_COUNT,
    MEASURE_BYTES,
    MEASURE_OTHER_TIME,
    MEASURE_CPU_TIME,
    MEASURE_TRACED_TIME, // How long calls took, running or not. Nothing tells which.
    MEASURE_WALL_TIME,   // Each thread's whole life, as running and waits. The rows are spans, if they have times.
    MEASURE_BUILD_TIME
} Measure;

typedef struct {
    const char *label;    // For headings. NULL if the event's name serves.
    bool is_cpu_time;     // It can be set against the elapsed time, to tell how busy the program was.
    bool is_elapsed_time; // Of each thread, so that the sum can be longer than the recording.
    bool has_waits;       // A stack may end in a wait, and a row may have a waker.
    bool is_derived;      // From the input's other events, so it has no samples of its own and is not the default.
    bool has_threads;     // They are a level of the tree. Otherwise the thread column holds the units of a build.
    bool rows_are_calls;  // So there are libraries to fold, calling lines and instructions.
    bool shows_amounts;   // At first, as shares of its sum would tell less.
} MeasureTraits;

const MeasureTraits *measure_traits(Measure measure);

// For an input that gives only a name and a unit.
Measure measure_from_name(Str name, Unit unit);

// "samples", "events", "nanoseconds" or "bytes".
const char *unit_name(Unit unit);
