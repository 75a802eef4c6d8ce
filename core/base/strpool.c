#include "core/base/strpool.h"

static StrId find(const StrPool *pool, Str text, uint64_t hash) {
    HashProbe probe = hashindex_probe(&pool->index, hash);
    for (StrId id; hashindex_next(&pool->index, &probe, &id);)
        if (str_equal(strpool_str(pool, id), text))
            return id;
    return NO_ID;
}

StrId strpool_add(StrPool *pool, Str text) {
    if (text.len == 0)
        return 0;
    uint64_t hash = hash_bytes(text.ptr, text.len);
    StrId id = find(pool, text, hash);
    if (id == NO_ID) {
        vec_push(&pool->strings, (Str){arena_copy(&pool->arena, text), text.len});
        id = (StrId)pool->strings.count;
        hashindex_add(&pool->index, hash, id);
    }
    return id;
}

StrId strpool_find(const StrPool *pool, Str text) {
    return text.len ? find(pool, text, hash_bytes(text.ptr, text.len)) : 0;
}

StrPool strpool_copy(const StrPool *pool) {
    StrPool copy = {.strings = pool->strings, .index = hashindex_copy(&pool->index, NO_ID)};
    vec_unshare(&copy.strings);
    for (size_t i = 0; i < copy.strings.count; i++)
        copy.strings.items[i].ptr = arena_copy(&copy.arena, copy.strings.items[i]);
    return copy;
}

void strpool_free(StrPool *pool) {
    arena_free(&pool->arena);
    vec_free(&pool->strings);
    hashindex_free(&pool->index);
}
