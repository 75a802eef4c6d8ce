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

// 128 bits that stand for all that a chain's stack depends on. Zero stands for a chain that is not to be remembered.
typedef struct {
    uint64_t low, high;
} Fingerprint;

// Most samples repeat an earlier one's chain word for word, so stacks are remembered by fingerprint.
typedef struct {
    Fingerprint print;
    CallchainStack result;
} KnownChain;

typedef struct {
    Locator *locator;
    Code *code;
    Deferred *deferred;
    const Machine *machine; // Or NULL.
    size_t depth_limit;     // The depth of the chains that were cut off at the limit, or 0 if none was.

    Chain chain;
    IdVec locations;
    VEC(uint8_t) answers; // About each location, once asked.
    KnownChain *known;    // A hash table.
    size_t known_count, known_slots;
} Callchains;

// Any thread may call this.
Fingerprint callchains_fingerprint(const Callchains *walked, const PerfAttr *attr, const PerfSample *sample,
                                   const TaskView *view);

static inline void callchains_prefetch(const Callchains *walked, Fingerprint print) {
    if (walked->known)
        __builtin_prefetch(&walked->known[print.low & (walked->known_slots - 1)]);
}

// For a sample whose user stack is not copied: its stack if the chain has been seen before, and else a new one.
bool callchains_recall(const Callchains *walked, Fingerprint print, CallchainStack *result);
CallchainStack callchains_stack(Callchains *walked, const PerfAttr *attr, const PerfSample *sample,
                                const TaskView *view, Fingerprint print);

// For a sample whose user stack is copied: puts its other frames on top of those.
StackId callchains_add_system_frames(Callchains *walked, const PerfAttr *attr, const PerfSample *sample,
                                     const TaskView *view, StackId user);

void callchains_free(Callchains *walked);
