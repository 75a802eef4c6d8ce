// 128-bit hashes of every prefix of a text, for the price of one pass over it. They are wide enough to stand for the
// text, which then need not be kept. Zeroed, the hasher is ready.
#pragma once

#include "core/base/str.h"
#include "core/base/vec.h"

typedef struct {
    uint64_t low, high;
} WideHash;

static inline bool wide_hash_equal(WideHash a, WideHash b) {
    return a.low == b.low && a.high == b.high;
}

typedef struct {
    Str text;
    VEC(WideHash) states; // Before each block of 16 bytes.
} PrefixHasher;

// Borrows the text until the next call. The hash is weaker for a text that is not UTF-8.
void prefix_hash_begin(PrefixHasher *hasher, Str text);

// Of the first `length` bytes.
WideHash prefix_hash(const PrefixHasher *hasher, size_t length);

void prefix_hash_free(PrefixHasher *hasher);
