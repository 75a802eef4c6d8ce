// Turns the location ids of pprof's samples into stacks. Each mapping and location is read once, when first used.
#pragma once

#include "loaders/formats/pprof/snapshot_read.h"

typedef struct {
    uint64_t location; // pprof's id.
    StackId stack;
} PprofStep;

// Set the first three and zero the rest.
typedef struct {
    const PprofFile *file;
    const Snapshot *snapshot; // NULL for another tool's file.
    Builder *builder;

    IdMap modules;       // By row of the mappings.
    IdMap runs;          // From a location's id to where its frames start in `frames`.
    IdVec frames;        // For each location a count, then that many of our locations, innermost first.
    IdMap strings;       // From pprof's index to a builder string.
    IdMap names;         // From pprof's index to a location that has only that name, made readable.
    VEC(PprofStep) last; // The stack before, outermost first: the next one mostly starts alike.
    ProtoNumbers ids;
    StrPool seen;      // The packed ids of earlier samples.
    IdVec seen_stacks; // For each of them but the empty one.
    size_t seen_bytes;
    size_t missing; // References to rows that are not in the file.
} PprofStacks;

// Reads every location now, in the file's order, which in a snapshot decides the file that a function is said to be in.
void pprof_stacks_read_all(PprofStacks *stacks);

// `packed` holds location ids as varints, innermost first; none give NO_ID. Returns false if they are damaged.
bool pprof_stacks_find(PprofStacks *stacks, Str packed, StackId *stack);

void pprof_stacks_free(PprofStacks *stacks);
