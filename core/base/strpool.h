// Interned strings: equal texts get equal ids. A zeroed pool is ready. Texts never move.
#pragma once

#include "core/base/arena.h"
#include "core/base/hash.h"

// 0 is the empty string, so a zeroed row has empty texts.
typedef uint32_t StrId;

typedef struct {
    Arena arena;
    VEC(Str) strings;
    HashIndex index;
} StrPool;

StrId strpool_add(StrPool *pool, Str text);

// Returns NO_ID for a text that is not in the pool.
StrId strpool_find(const StrPool *pool, Str text);

static inline Str strpool_str(const StrPool *pool, StrId id) {
    return id ? pool->strings.items[id - 1] : STR("");
}

// NUL-terminated.
static inline const char *strpool_text(const StrPool *pool, StrId id) {
    return strpool_str(pool, id).ptr;
}

// One more than the largest id.
static inline size_t strpool_size(const StrPool *pool) {
    return pool->strings.count + 1;
}

// The same texts under the same ids.
StrPool strpool_copy(const StrPool *pool);

void strpool_free(StrPool *pool);
