// Adds unwound samples to the recording. Those whose stacks were cut off wait until the end, when all the samples that
// could show their callers have been seen.
#pragma once

#include "loaders/binaries/unwind/join.h"
#include "loaders/binaries/unwind/unwind.h"
#include "loaders/formats/perf/locator.h"
#include "loaders/formats/perf/rows.h"

// Frames are innermost first, and there is at least one of either kind.
typedef struct {
    TaskView view;
    uint32_t tid;
    uint16_t leaf_flags;
    Cause cause; // Why the root was not reached.
    const LocationId *system;
    const UnwoundFrame *frames;
    RecordRow *rows;
    size_t system_count, frame_count, row_count;
} Unwound;

typedef struct {
    Locator *locator;
    bool joins;
    size_t joined_samples;

    // Of the sample that was added last.
    TaskView view;
    uint32_t tid;
    Cause cause;
    VEC(struct Level) levels; // Outermost first.

    Joiner joiner;
    VEC(struct CutSample) cut;
    IdVec cut_locations;
    RecordRows cut_rows;
} Assembler;

void assembler_add(Assembler *assembler, const Unwound *unwound);

// Adds the samples that were cut off, joined to their callers where those are known.
void assembler_finish(Assembler *assembler, Progress *progress);

void assembler_free(Assembler *assembler);
