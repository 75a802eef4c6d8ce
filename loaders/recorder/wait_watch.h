// The recorder's part for wall-time. Anyone gets switch records, and the stacks of blocked threads read from outside.
// With privilege the kernel also takes a stack at each switch and each wake-up. Under a storm of switches those are
// taken only part of the time, while the switch records go on.
#pragma once

#include "loaders/recorder/events.h"

typedef struct WaitWatch WaitWatch;

// Adds its events, on the same targets as the first that `events` has. Returns NULL if the kernel has no switch
// records.
WaitWatch *wait_watch_new(Events *events);

// Once the events are enabled: reads the threads of a process that was already running, since one that stays blocked
// leaves no record.
void wait_watch_add_process(WaitWatch *watch, pid_t pid);

// How often wait_watch_tick is due between drains, in milliseconds; 0 if it is not.
int wait_watch_tick_length(const WaitWatch *watch);
void wait_watch_tick(WaitWatch *watch);

// To be called with every drain, whose records start at `from`. Rewrites its own among them, and adds what it has read.
void wait_watch_digest(WaitWatch *watch, StrBuf *records, size_t from);

// Whether a thread could not be read for lack of the right to trace it.
bool wait_watch_was_denied(const WaitWatch *watch);

// Accepts NULL.
void wait_watch_free(WaitWatch *watch);
