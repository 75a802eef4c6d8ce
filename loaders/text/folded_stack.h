// The stack part of a collapsed line: frames from the root, separated by semicolons.
#pragma once

#include "loaders/text/frames.h"

typedef struct {
    size_t end; // Of the frame's text, where its semicolon is.
    StackId stack;
} FoldedStep;

// Remembers the last stack, as neighbouring lines mostly start alike. Zeroed, it is ready.
typedef struct {
    StrBuf text;
    VEC(FoldedStep) steps;
    ThreadId thread;
} FoldedStacks;

// Returns NO_ID for a stack that has only a process or a thread. Sets `stacks->thread`.
StackId folded_stack_parse(FoldedStacks *stacks, Frames *frames, Str text);

void folded_stacks_free(FoldedStacks *stacks);
