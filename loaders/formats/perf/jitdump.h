// Reads jit-PID.dump, in which a JIT compiler lists the code that it generates, so that `perf inject` is not needed.
#pragma once

#include "loaders/binaries/unwind/spaces.h"
#include "loaders/formats/common/format.h"
#include "loaders/formats/common/history.h"
#include "loaders/formats/perf/sideband.h"

// The mapping by which a process announced its dump.
typedef struct {
    Str path;
    uint32_t pid;
    bool monotonic; // The recording's times are of CLOCK_MONOTONIC, as a dump's are.
    const CycleClock *cycle_clock;
    Str content;    // If the recording holds the dump. Otherwise its `ptr` is NULL.
    uint64_t inode; // Or 0.
} JitDump;

bool jitdump_is_announced_by(Str path);

// Gives `code`, under the process's id, the space of named mappings that held at each time. Returns false if the dump
// cannot be opened; one that is damaged gets a note.
bool jitdump_read(const Load *load, const JitDump *dump, Spaces *spaces, History *code);
