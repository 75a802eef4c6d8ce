// Unwinds a copied stack: by call frame information, and by frame pointers where there is none.
#pragma once

#include "loaders/binaries/unwind/code.h"
#include "loaders/binaries/unwind/spaces.h"

typedef struct {
    uint64_t address;       // At run time. For a caller, its return address less one.
    uint64_t stack_pointer; // 0 for a frame beyond the copy.
    bool is_caller;
} UnwoundFrame;

typedef VEC(UnwoundFrame) UnwoundFrames;

typedef enum {
    UNWOUND_TO_ROOT,
    UNWOUND_TO_END_OF_COPY,
    UNWOUND_TO_DEAD_END, // Nothing says where the last frame's caller is, or what does gives no address of code.
} UnwindEnd;

// For one thread at a time.
typedef struct Unwinder Unwinder;

Unwinder *unwinder_new(const Machine *machine, const Spaces *spaces, Code *code);

// Adds at least one frame, innermost first. The registers must hold the program counter and the stack pointer.
// `generated` is the space of the functions that a jitdump describes.
UnwindEnd unwinder_run(Unwinder *unwinder, SpaceId space, SpaceId generated, Registers *registers, Cursor stack,
                       UnwoundFrames *frames);

// After a run that did not reach the root: adds the callers that the kernel found by frame pointers, for as long as the
// code keeps them. `returns` are its return addresses, innermost first. True if they lead to the root.
bool unwinder_follow_chain(Unwinder *unwinder, const uint64_t *returns, size_t count, UnwoundFrames *frames);

// Accepts NULL.
void unwinder_free(Unwinder *unwinder);
