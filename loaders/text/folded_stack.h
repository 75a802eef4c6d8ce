// The stack part of a collapsed line: frames from the root, separated by semicolons.
#pragma once

#include "loaders/text/frames.h"

typedef struct {
    size_t end; // Of the frame's text, where its semicolon is.
    StackId stack;
} FoldedStep;

// A stack that has been read, known by 128 bits of hash so that its text need not be kept.
typedef struct {
    uint64_t hashes[2];
    StackId stack;
    ThreadId thread;
} FoldedStack;

// A sorted file has lines that start like the one before, and an unsorted one has lines that repeat; neither is parsed
// twice. Zeroed, it is ready.
typedef struct {
    VEC(FoldedStack) known;
    HashIndex index;
    StrBuf text; // The stack that was parsed last, with its steps and its thread.
    VEC(FoldedStep) steps;
    ThreadId thread;
} FoldedStacks;

// The result's `stack` is NO_ID if the text has only a process or a thread.
FoldedStack folded_stack_parse(FoldedStacks *stacks, Frames *frames, Str text);

void folded_stacks_free(FoldedStacks *stacks);
