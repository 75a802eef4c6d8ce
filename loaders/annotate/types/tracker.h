// The type and field that each instruction of a function touches.
#pragma once

#include "loaders/annotate/machine/routine.h"
#include "loaders/annotate/types/types.h"
#include "loaders/annotate/types/untyped.h"

// The texts belong to the Types, and are empty where there is nothing to say.
typedef struct {
    Untyped reason; // The rest has meaning only with UNTYPED_NONE.
    TypeId type;
    uint64_t offset;
    const char *field;
    const char *variable;
    uint64_t temporary; // Tells apart the places on the stack that hold a value of known type, and no variable. Or 0.
} DataAccess;

// Gives a row for each instruction, to be released with free(). If `progress` is cancelled, some have no type.
DataAccess *tracker_run(const Routine *routine, Types *types, Progress *progress);
