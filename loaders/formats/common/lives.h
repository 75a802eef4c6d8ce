// Makes the event `wall-time` of what a scheduler did, whatever the format: each thread's life is cut into stretches in
// which it ran, was blocked, or was queued for a CPU.
//
// Durations come from the switches alone. A wait gets the stack that was taken for it, and running time that of the CPU
// sample which stands for it; the rest goes under "[no stack recorded]". Where events were lost, the time is left out
// and counted.
#pragma once

#include "core/model/recording_move.h"

typedef enum {
    LIFE_BORN,
    LIFE_ENDED,
    LIFE_SWITCHED_IN,
    LIFE_SWITCHING_OUT, // The `stack` and the `wait` of the switch that follows at once.
    LIFE_SWITCHED_OUT,  // `wait` is WAIT_OTHER if only blocking is known. It may bring its `stack`.
    LIFE_SEEN_RUNNING,
    LIFE_SEEN_BLOCKED, // A `stack`, `wait` and `holder` that were read from outside between `began` and `time`.
    LIFE_MISSED,       // The thread was last seen running, and another has its CPU: its switch is missing.
    LIFE_WOKEN,        // By `waker`.
    LIFE_SAMPLED,      // A CPU sample with a `stack`, which stands for `period` nanoseconds, or 0 if that is unknown.
} LifeEventKind;

typedef struct {
    LifeEventKind kind;
    uint64_t time; // Nanoseconds, on the clock of the source's other events.
    uint32_t tid;
    ThreadId thread; // NO_ID leaves it as it was.
    StackId stack;   // Or NO_ID.
    WaitKind wait;
    uint32_t holder; // The tid of the thread that holds the lock, or 0.
    Waker waker;
    uint64_t began, period;
} LifeEvent;

typedef struct {
    bool user_only;         // The CPU samples leave out time in the kernel.
    bool joins_preemption;  // A pre-emption without a stack takes that of the sample that it interrupted, as "joined".
    bool checks_open_waits; // The recorder saw that the waits which are open at the end are real, so they need no note.
    const char *stack_fix;  // How to get the stacks that are missing, as a fix of a diagnosis.
} LivesSetup;

typedef struct Lives Lives;

// Adds the event to the builder. The recording began at `start`.
Lives *lives_new(Builder *builder, const LivesSetup *setup, uint64_t start);

// A copy that adds to a branch of the builder. The original must not have been given an event yet.
Lives *lives_branch(const Lives *lives, Builder *branch);

// Events come in order of time. One that is earlier than its thread's last counts as simultaneous with it.
void lives_add(Lives *lives, const LifeEvent *event);

// For a source that has only sums, and so no times. WAIT_NONE is running.
void lives_add_sum(Lives *lives, ThreadId thread, StackId stack, WaitKind kind, double nanoseconds);

// Switches of any thread may be missing between the two times.
void lives_lose(Lives *lives, uint64_t from, uint64_t to);

// Adds the stretches that are still open at `now`, the CPU time and the notes. `out` is the builder or a copy of it, so
// this can be done for each snapshot of a growing recording.
void lives_report(const Lives *lives, Builder *out, uint64_t now);

// Drops the threads that have ended, and takes the move's ids.
void lives_forget(Lives *lives, RecordingMove *move);

// For a source without wall-time, whose `cpu_time` and `elapsed` are set: says so if most of its time is unaccounted
// for.
void lives_note_absence(Builder *builder);

void lives_free(Lives *lives);
