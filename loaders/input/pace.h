// Keeps a pass over an input in step with the rest: what has been read leaves memory, the progress moves on, and a
// request to stop is seen.
#pragma once

#include "loaders/input/input.h"

#define PACE_STEP_BYTES ((size_t)2 << 20)

// Zeroed, it does nothing. A copy goes on by itself.
typedef struct {
    const Input *input;
    Progress *progress;
    size_t released;
} Pace;

bool pace_step(Pace *pace, size_t position);

// Cheap enough for every row. Positions must not fall. Returns false when cancelled.
static inline bool pace_keep(Pace *pace, size_t position) {
    return position - pace->released < PACE_STEP_BYTES || pace_step(pace, position);
}
