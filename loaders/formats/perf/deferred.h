// Deferred call chains. A sample taken in the kernel may hold a cookie in place of its user frames, which follow in a
// record of their own once the thread returns to user mode. A zeroed table is ready.
#pragma once

#include "core/base/cursor.h"
#include "core/base/hash.h"

typedef struct {
    VEC(struct DeferredChain) chains;
    VEC(uint64_t) addresses;
    HashIndex index;
} Deferred;

// Takes the body of a CALLCHAIN_DEFERRED record. Returns false if it is malformed.
bool deferred_add(Deferred *deferred, uint32_t tid, Cursor body);

// Returns NULL, and a count of 0, if the chain never came.
const uint64_t *deferred_find(const Deferred *deferred, uint32_t tid, uint64_t cookie, size_t *count);

void deferred_free(Deferred *deferred);
