// Makes stacks of the samples that carry a copy of the user stack. They are gathered in batches and unwound on all
// cores, and then added in file order, so that ids do not depend on the number of threads.
#pragma once

#include "loaders/formats/perf/assembler.h"
#include "loaders/formats/perf/callchains.h"

// The caller flushes once the records since the last flush come to this size.
#define COPIED_BATCH_BYTES (8u << 20)

typedef struct {
    Callchains *walked;
    Assembler assembler;
    size_t foreign_samples; // Of a processor or a word size that cannot be unwound.

    VEC(struct CopiedSample) batch;
    RecordRows rows;
    IdVec system_frames;
    uint8_t *copies; // Of what came from compressed records.
    size_t copies_size;
    struct UnwindLane *lanes; // For each thread.
    size_t lane_count;
} StackCopies;

StackCopies stack_copies_open(Callchains *walked, bool joins);

// Unless it is `transient`, the sample's record must last until the next flush.
void stack_copies_add(StackCopies *copied, const PerfAttr *attr, const PerfSample *sample, bool transient,
                      const TaskView *view, const RecordRows *rows);

void stack_copies_flush(StackCopies *copied);
void stack_copies_free(StackCopies *copied);
