#include "loaders/formats/perf/deferred.h"

typedef struct DeferredChain {
    uint64_t cookie;
    uint32_t tid;
    size_t first, count;
} DeferredChain;

bool deferred_add(Deferred *deferred, uint32_t tid, Cursor body) {
    uint64_t cookie = cursor_u64(&body), count = cursor_u64(&body);
    if (!cursor_holds(&body, count, sizeof(uint64_t)))
        return false;
    size_t known;
    if (!count || deferred_find(deferred, tid, cookie, &known))
        return true;
    hashindex_add(&deferred->index, hash_mix(cookie, tid), (uint32_t)deferred->chains.count);
    vec_push(&deferred->chains, (DeferredChain){cookie, tid, deferred->addresses.count, count});
    while (count--)
        vec_push(&deferred->addresses, cursor_u64(&body));
    return true;
}

const uint64_t *deferred_find(const Deferred *deferred, uint32_t tid, uint64_t cookie, size_t *count) {
    HashProbe probe = hashindex_probe(&deferred->index, hash_mix(cookie, tid));
    for (uint32_t id; (id = hashindex_next(&deferred->index, &probe)) != NO_ID;) {
        const DeferredChain *chain = &deferred->chains.items[id];
        if (chain->cookie == cookie && chain->tid == tid) {
            *count = chain->count;
            return &deferred->addresses.items[chain->first];
        }
    }
    *count = 0;
    return NULL;
}

void deferred_free(Deferred *deferred) {
    vec_free(&deferred->chains);
    vec_free(&deferred->addresses);
    hashindex_free(&deferred->index);
}
