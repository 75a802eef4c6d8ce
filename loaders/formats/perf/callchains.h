// Makes stacks of the call chains that the kernel or the hardware walked while recording. A chain of frame pointers
// goes on into whatever the register held, so each is judged: where it stops being true, and whether it got to its
// root.
#pragma once

#include "loaders/binaries/unwind/code.h"
#include "loaders/formats/perf/chain.h"
#include "loaders/formats/perf/locator.h"

typedef struct {
    StackId stack;  // NO_ID for a sample without any address.
    bool undecided; // Only a file that is not at hand could tell whether the stack is complete.
} CallchainStack;

typedef struct {
    Locator *locator;
    Code *code;
    const Deferred *deferred;
    const Machine *machine; // Or NULL.
    size_t depth_limit;     // The depth of the chains that were cut off at the limit, or 0 if none was.

    Chain chain;
    IdVec locations;
    VEC(uint8_t) answers; // About each location, once asked.
    VEC(struct KnownChain) known;
    IdMap known_by_print; // By the low half of the fingerprint.
} Callchains;

// For a sample whose user stack is not copied.
CallchainStack callchains_stack(Callchains *walked, const PerfAttr *attr, const PerfSample *sample,
                                const TaskView *view);

// For a sample whose user stack is copied: adds the locations of its other frames, innermost first.
void callchains_system_frames(Callchains *walked, const PerfAttr *attr, const PerfSample *sample, const TaskView *view,
                              IdVec *locations);

void callchains_free(Callchains *walked);
