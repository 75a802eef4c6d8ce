// A probe is one thing that the recorder finds out. It adds its events, is handed its own records by id, ticks, and
// finishes. Each is a file of this folder and a row of the table in probe.c.
#pragma once

#include "loaders/recorder/events.h"

// What the probes are told, and where they leave what they make.
typedef struct {
    Events *events;
    unsigned frequency; // Samples for each second of CPU time.
    bool no_waits, whole_machine, starts_on_exec;
    bool keeps_files, owns_jit_files, has_deep_stacks;

    uint32_t cpu_event; // Set by the first probe. Whether it may see the kernel holds for all.
    StrBuf notes;       // What the user should know, one on each line.
    StrBuf made;        // Records that a probe has made up, for the next round.

    // Private.
    VEC(void *) states; // For each probe, or NULL.
    IdVec owners;       // The probe of each event.
    StrBuf ticked;      // Records that were drained in a tick.
} Probes;

// Only `open` is required. The others get what it returned.
typedef struct {
    // Adds its events. Returns NULL if it has nothing to do, or cannot.
    void *(*open)(Probes *probes);
    // Once the events are enabled, for each process that was already running.
    void (*attach)(void *state, pid_t pid);
    // Looks at every record of any probe. All of a drain are seen before any is taken.
    void (*see)(void *state, struct perf_event_header *record);
    // Gets the records of its own events, which it may change in place. Returns whether to keep it.
    bool (*take)(void *state, struct perf_event_header *record);
    // Is called after each drain.
    void (*tick)(void *state);
    // How often it needs a tick between drains, in milliseconds; INT_MAX for never.
    int (*pace)(const void *state);
    // For a file, once the sampling has stopped: adds to its features, which are indexed by number.
    void (*finish)(void *state, StrBuf *features);
    void (*close)(void *state);
} Probe;

extern const Probe samples_probe, waits_probe, binaries_probe, jit_files_probe;

// Fails, with errno set, if CPU time cannot be sampled.
bool probes_open(Probes *probes);
void probes_attach(Probes *probes, pid_t pid);

// Shows the probes records that describe processes, from byte `from` on.
void probes_see(Probes *probes, StrBuf *records, size_t from);

// Hands the probes a drain's records, from byte `from` on, and leaves there what is to be recorded.
void probes_digest(Probes *probes, StrBuf *records, size_t from);

// As events_wait, with the ticks that the probes need meanwhile.
void probes_wait(Probes *probes, int other, int milliseconds);

void probes_finish(Probes *probes, StrBuf *features);
void probes_close(Probes *probes);
