// Decodes the addresses that the kernel put in a sample, from its call chain or its LBR call stack, into the frames of
// the sampled process and the frames that run on top of them. A zeroed Chain is ready, and can be used again.
#pragma once

#include "loaders/formats/perf/sample.h"

// A sample taken in the kernel may hold a cookie in place of its user frames, which follow in a record of their own
// once the thread returns to user mode. A zeroed table is ready.
typedef struct {
    VEC(struct DeferredChain) chains;
    VEC(uint64_t) addresses;
    HashIndex index;
    bool missed; // A stack was made without its chain, which had not come.
} Deferred;

// Takes the body of a CALLCHAIN_DEFERRED record. Returns false if it is malformed.
bool deferred_add(Deferred *deferred, uint32_t tid, Cursor body);
void deferred_free(Deferred *deferred);

typedef struct {
    uint64_t address;
    CpuMode mode;
    bool returns; // It is the address after a call.
} ChainEntry;

typedef VEC(ChainEntry) ChainEntries;

// Innermost first. The first entry of all is the sampled instruction.
typedef struct {
    ChainEntries system; // Of the kernel, a hypervisor or a guest.
    ChainEntries user;
    size_t depth;        // As the kernel counted it against its limit.
    bool user_part_lost; // It was deferred, and never came.
} Chain;

void chain_decode(Chain *chain, const PerfAttr *attr, const PerfSample *sample, const Deferred *deferred);
void chain_free(Chain *chain);
