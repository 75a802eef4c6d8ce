// Which process or thread had an id at a given time. Windows reuses ids quickly.
#pragma once

#include "core/base/strpool.h"
#include "loaders/formats/etw/events.h"

// What one event says of a process or a thread.
typedef struct {
    uint32_t id, pid;
    uint64_t time;
    StrId name;
    bool starts;      // The task begins here. Other events list one that is already running, or ends.
    bool kernel_only; // A thread that has no stack in user mode.
} EtwTask;

typedef VEC(EtwTask) TaskList;

// Zeroed, it is empty.
typedef struct {
    TaskList processes, threads;
    StrPool names;
} Lifetimes;

// Takes what it needs from any event.
void lifetimes_note(Lifetimes *lifetimes, EtlEvent *event);

// Call this after the last event and before the first look-up.
void lifetimes_index(Lifetimes *lifetimes);

// Returns NULL if the trace does not say.
const EtwTask *lifetimes_find(const TaskList *list, uint32_t id, uint64_t time);

void lifetimes_free(Lifetimes *lifetimes);
