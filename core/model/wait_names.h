// What the names on a wait's stack say: which frames are only the scheduler's, and what kind of wait it is. Loaders
// cannot tell, because a recording is named after it is read.
#pragma once

#include "core/model/profile.h"

// How a stack that ends in a wait's row is shown.
typedef struct {
    StackId caller; // The stack above the scheduler's frames, or NO_ID.
    WaitKind kind;  // WAIT_NONE if the stack does not end in such a row; `caller` is then the stack itself.
} WaitEnd;

// Remembers what it has found. Set `profile` and zero the rest.
typedef struct {
    const Profile *profile;
    uint8_t *clues; // For each function.
    IdMap index_of_stack;
    VEC(WaitEnd) ends;
} WaitNamer;

WaitEnd wait_namer_end(WaitNamer *namer, StackId stack);

void wait_namer_free(WaitNamer *namer);
