// Makes stacks of the samples that carry a copy of the user stack. Any thread may unwind a copy; one thread at a time
// then adds the frames to the recording. A stack that the copy cut off is added as broken, and can be joined to its
// callers later, when other samples have shown them.
#pragma once

#include "loaders/binaries/unwind/join.h"
#include "loaders/binaries/unwind/unwind.h"
#include "loaders/formats/perf/callchains.h"

// For one thread at a time. Zeroed, it is ready.
typedef struct {
    Unwinder *unwinder;
    Chain chain;
    const uint8_t *read_to; // In the last copy, or NULL.
    VEC(uint64_t) returns;
} CopyUnwinder;

typedef struct {
    uint32_t first_frame, frame_count; // Innermost first. There are none only if there are system frames.
    uint8_t cause;                     // Why the root was not reached.
    bool has_system_frames;
    bool is_exact;        // The innermost frame is at the instruction that caused the event.
    bool is_in_exec;      // The frames are those of the program that is being replaced.
    bool is_foreign;      // Of a processor or a word size that cannot be unwound.
    bool met_absent_page; // The copy ends early, at a page that the program had not touched.
} UnwoundCopy;

// Adds to `frames`, and changes nothing in `walked`.
UnwoundCopy stack_copies_unwind(const Callchains *walked, CopyUnwinder *unwinder, const PerfAttr *attr,
                                const PerfSample *sample, TaskView view, UnwoundFrames *frames);

// Fetches those parts of the next record into the CPU's cache that were read of the last.
void stack_copies_prefetch(const CopyUnwinder *unwinder, const uint8_t *last_record, const uint8_t *next_record);

void stack_copies_free_unwinder(CopyUnwinder *unwinder);

typedef struct {
    Callchains *walked;
    bool joins;
    Joiner joiner;
    IdVec path;

    // Of the sample that was added last.
    TaskView view;
    uint32_t tid;
    Cause cause;
    VEC(struct CopyLevel) levels; // Outermost first.
} StackCopies;

// Returns the stack of the user frames. Sets `cut_at` to its outermost frame if it may be joined, or to JOIN_UNSEEN.
StackId stack_copies_add(StackCopies *copied, const UnwoundCopy *copy, const UnwoundFrames *frames, uint32_t tid,
                         TaskView view, JoinId *cut_at);

// Puts the callers in the place of the stack's broken root. Returns false if they are not known.
bool stack_copies_join(StackCopies *copied, Builder *builder, JoinId cut_at, StackId *stack);

void stack_copies_free(StackCopies *copied);
