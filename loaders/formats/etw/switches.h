// Makes the event `wall-time` of a trace's CSwitch and ReadyThread events, and of its CPU samples.
#pragma once

#include "loaders/formats/common/lives.h"
#include "loaders/formats/etw/samples.h"

// A sample of any role, in the terms of the recording.
typedef struct {
    const EtlSample *raw;
    uint64_t time;        // In nanoseconds.
    ThreadId thread;      // Of its moment.
    ThreadId old_thread;  // Of a switch.
    StackId stack;        // NO_ID if a switch or a wake-up has none.
    uint64_t thread_born; // When the thread of its moment started, or 0 if that was before the trace.
} PlacedSample;

// Zeroed, it is empty.
typedef struct {
    VEC(LifeEvent) events;
    IdMap last_out;                  // For each thread id, the index of its last switch off a processor.
    IdMap seen;                      // The threads that have been switched to.
    uint32_t running[UINT8_MAX + 1]; // For each processor, a thread id.
    bool several_processors;
    uint64_t first, last;
} Switches;

// Samples come in order of time. `period` is the sampling interval in nanoseconds, or 0.
void switches_add(Switches *switches, const PlacedSample *sample, uint64_t period);

// Adds the event, if there were any switches, and releases them.
void switches_finish(Switches *switches, Builder *builder, bool events_lost);
