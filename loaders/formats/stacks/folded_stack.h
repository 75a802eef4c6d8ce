// The stack part of a collapsed line: frames from the root, separated by semicolons. Lines repeat, or start like
// earlier ones, so only the frames after the longest start that is already known are parsed.
#pragma once

#include "loaders/formats/common/frames.h"
#include "loaders/formats/common/prefix_hash.h"

// A stack's text, or the start of one up to and with a semicolon.
typedef struct {
    WideHash hash;
    StackId stack; // NO_ID if the text has only a process or a thread.
    ThreadId thread;
    double before, after; // For the caller to sum its counts in.
} FoldedStack;

// Zeroed, it is ready.
typedef struct {
    VEC(FoldedStack) known;
    HashIndex index;
    PrefixHasher hasher;
    bool last_was_new;
} FoldedStacks;

// Returns a row of `known`, valid until the next call. The text must not be empty.
FoldedStack *folded_stack_parse(FoldedStacks *stacks, Frames *frames, Str text);

void folded_stacks_free(FoldedStacks *stacks);
