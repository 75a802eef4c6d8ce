// Hash functions and two open-addressing tables. Zeroed tables are empty and ready.
#pragma once

#include "core/base/vec.h"

#include <stdbool.h>

static inline uint64_t hash_u64(uint64_t value) {
    value = (value ^ (value >> 32)) * 0x9e3779b97f4a7c15u;
    value = (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9u;
    return value ^ (value >> 32);
}

static inline uint64_t hash_mix(uint64_t hash, uint64_t value) {
    return hash_u64(hash * 0x2545f4914f6cdd1du + value);
}

// Two ids as one key.
static inline uint64_t hash_pair(uint32_t high, uint32_t low) {
    return (uint64_t)high << 32 | low;
}

uint64_t hash_bytes(const void *bytes, size_t length);

// A map from any 64-bit key to an id.
typedef struct {
    struct IdMapSlot *slots;
    size_t count, capacity;
} IdMap;

// Returns NO_ID for a key that is not there.
uint32_t idmap_get(const IdMap *map, uint64_t key);
// `id` must not be NO_ID.
void idmap_set(IdMap *map, uint64_t key, uint32_t id);
// Returns the id that the key has; a new key is given `id`.
uint32_t idmap_intern(IdMap *map, uint64_t key, uint32_t id);
// A copy of the entries whose ids are below `limit`.
IdMap idmap_copy(const IdMap *map, uint32_t limit);
void idmap_free(IdMap *map);

// An index over the rows of the caller's table, for keys of any shape: it stores only hashes and row ids.
//
//     HashProbe probe = hashindex_probe(&index, hash);
//     for (uint32_t id; hashindex_next(&index, &probe, &id);)
//         if (row_equal(&rows[id], wanted))
//             return id;
//     hashindex_add(&index, hash, new_id);
typedef struct {
    uint32_t hash, id;
} HashSlot;

typedef struct {
    HashSlot *slots;
    size_t count, capacity;
} HashIndex;

typedef struct {
    uint32_t hash;
    size_t position;
} HashProbe;

static inline HashProbe hashindex_probe(const HashIndex *index, uint64_t hash) {
    return (HashProbe){(uint32_t)hash, (uint32_t)hash & (index->capacity - 1)};
}

// Gives the next row with the probe's hash. False if there is no more.
static inline bool hashindex_next(const HashIndex *index, HashProbe *probe, uint32_t *id) {
    if (!index->slots)
        return false;
    for (;;) {
        HashSlot slot = index->slots[probe->position];
        probe->position = (probe->position + 1) & (index->capacity - 1);
        *id = slot.id;
        if (slot.id == NO_ID || slot.hash == probe->hash)
            return slot.id != NO_ID;
    }
}

void hashindex_add(HashIndex *index, uint64_t hash, uint32_t id);
// A copy of the entries whose ids are below `limit`.
HashIndex hashindex_copy(const HashIndex *index, uint32_t limit);
void hashindex_free(HashIndex *index);
