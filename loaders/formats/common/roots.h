// The frames at the start of a stack that stand for a process or a thread. Only spellings that no function has are
// taken: a bare "dd" may be a process, and stays a frame.
#pragma once

#include "core/model/builder.h"

typedef struct {
    Str process, thread; // Borrowed, and may be empty.
    uint32_t pid, tid;   // NO_ID if unknown.
} Owner;

#define OWNER_UNKNOWN ((Owner){.pid = NO_ID, .tid = NO_ID})

// Reads "name (pid)" or a bare name, from a column that is known to hold a process.
void roots_read_process(Str text, Owner *owner);

// Returns how many of a stack's first two frames name its owner. `second` may be empty.
size_t roots_recognise(Str first, Str second, Owner *owner);

// Returns NO_ID if nothing is known of the owner.
ThreadId roots_thread(Builder *builder, const Owner *owner);
