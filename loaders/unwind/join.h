// Finds the callers of a stack that was cut off, in other samples of its thread. A frame is known by its return address
// and its place on the stack; where every sample that shows what lies beyond that frame shows the same, that is taken
// to be what the cut stack had too. A zeroed Joiner is ready.
#pragma once

#include "core/model/recording.h"

typedef struct {
    uint64_t stack_pointer;
    LocationId location;
} JoinFrame;

typedef uint32_t JoinId;

typedef struct {
    VEC(struct JoinNode) nodes;
    HashIndex index;
} Joiner;

// Learns from the frames of one sample, innermost first. Returns the outermost, for joiner_callers.
JoinId joiner_observe(Joiner *joiner, uint32_t thread, const JoinFrame *frames, size_t count, bool complete);

// Once all samples are observed: the frames from a frame's caller to the root, if the evidence agrees on them.
bool joiner_callers(const Joiner *joiner, JoinId frame, IdVec *callers);

void joiner_free(Joiner *joiner);
