// Finds the callers of a stack that was cut off, in other samples of its thread. A frame is known by its return address
// and its place on the stack; where every sample that shows a frame's caller shows the same one, that is taken to be
// the cut stack's too. A zeroed Joiner is ready.
#pragma once

#include "core/model/builder.h"

typedef struct {
    uint64_t stack_pointer;
    LocationId location;
} JoinFrame;

typedef uint32_t JoinId;

typedef struct {
    VEC(struct JoinNode) nodes;
    HashIndex index;
    IdMap disputed_locations;
    IdVec path;
} Joiner;

// Returns the id of a frame in one sample. `caller` is the id of the frame that the sample shows beyond it, JOIN_ROOT
// if there is none, or JOIN_UNSEEN if the sample does not show.
#define JOIN_UNSEEN NO_ID
#define JOIN_ROOT (NO_ID - 1)
JoinId joiner_observe(Joiner *joiner, uint32_t thread, JoinFrame frame, JoinId caller);

// Makes joiner_callers heed the samples that were observed since it was last called.
void joiner_reopen(Joiner *joiner);

// The stack from the root to a frame's caller, with its innermost frame marked as
// joined. Returns NO_ID unless the evidence agrees on all of it.
StackId joiner_callers(Joiner *joiner, JoinId frame, Builder *builder);

void joiner_free(Joiner *joiner);
