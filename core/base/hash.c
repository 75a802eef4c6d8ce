#include "core/base/hash.h"

#include "core/base/memory.h"

#include <string.h>

static uint64_t word_at(const char *bytes, size_t length) {
    uint64_t word = 0;
    memcpy(&word, bytes, length);
    return word;
}

static uint64_t absorb(uint64_t lane, uint64_t word) {
    lane = (lane ^ word) * 0x9fb21c651e98df25u;
    return lane ^ (lane >> 29);
}

// Two lanes hide the multiplier's latency. The last words overlap the ones before, so there is no loop over bytes.
uint64_t hash_bytes(const void *bytes, size_t length) {
    const char *text = bytes;
    uint64_t left = length, right = 0x2545f4914f6cdd1du;
    if (length >= 8) {
        size_t at = 0;
        for (; at + 16 < length; at += 16) {
            left = absorb(left, word_at(text + at, 8));
            right = absorb(right, word_at(text + at + 8, 8));
        }
        left = absorb(left, word_at(text + MIN(at, length - 8), 8));
        right = absorb(right, word_at(text + length - 8, 8));
    } else if (length >= 4) {
        right ^= word_at(text, 4) << 32 ^ word_at(text + length - 4, 4);
    } else if (length) {
        right ^= word_at(text, 1) << 16 ^ word_at(text + length / 2, 1) << 8 ^ word_at(text + length - 1, 1);
    }
    return hash_mix(left, right);
}

struct __attribute__((packed, aligned(4))) IdMapSlot {
    uint64_t key;
    uint32_t id;
};

static void *empty_slots(size_t count, size_t size) {
    return memset(memory_alloc(count, size), 0xff, count * size);
}

static bool is_crowded(size_t count, size_t capacity) {
    return count * 8 >= capacity * 5;
}

static struct IdMapSlot *slot_for(const IdMap *map, uint64_t key) {
    size_t mask = map->capacity - 1, position = (size_t)hash_u64(key) & mask;
    while (map->slots[position].id != NO_ID && map->slots[position].key != key)
        position = (position + 1) & mask;
    return &map->slots[position];
}

static void idmap_grow(IdMap *map) {
    IdMap old = *map;
    map->capacity = MAX(16, old.capacity * 2);
    map->slots = empty_slots(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].id != NO_ID)
            *slot_for(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

static struct IdMapSlot *claim(IdMap *map, uint64_t key, uint32_t id) {
    if (!map->slots || is_crowded(map->count, map->capacity))
        idmap_grow(map);
    struct IdMapSlot *slot = slot_for(map, key);
    if (slot->id == NO_ID) {
        *slot = (struct IdMapSlot){key, id};
        map->count++;
    }
    return slot;
}

uint32_t idmap_get(const IdMap *map, uint64_t key) {
    return map->slots ? slot_for(map, key)->id : NO_ID;
}

void idmap_set(IdMap *map, uint64_t key, uint32_t id) {
    claim(map, key, id)->id = id;
}

uint32_t idmap_intern(IdMap *map, uint64_t key, uint32_t id) {
    return claim(map, key, id)->id;
}

IdMap idmap_copy(const IdMap *map, uint32_t limit) {
    IdMap copy = {map->slots ? empty_slots(map->capacity, sizeof *map->slots) : NULL, 0, map->capacity};
    for (size_t i = 0; copy.slots && i < map->capacity; i++) {
        if (map->slots[i].id < limit) {
            *slot_for(&copy, map->slots[i].key) = map->slots[i];
            copy.count++;
        }
    }
    return copy;
}

void idmap_free(IdMap *map) {
    free(map->slots);
    *map = (IdMap){0};
}

static void place(HashIndex *index, HashSlot slot) {
    size_t mask = index->capacity - 1, position = slot.hash & mask;
    while (index->slots[position].id != NO_ID)
        position = (position + 1) & mask;
    index->slots[position] = slot;
}

void hashindex_add(HashIndex *index, uint64_t hash, uint32_t id) {
    if (!index->slots || is_crowded(index->count, index->capacity)) {
        HashIndex old = *index;
        index->capacity = MAX(16, old.capacity * 2);
        index->slots = empty_slots(index->capacity, sizeof *index->slots);
        for (size_t i = 0; old.slots && i < old.capacity; i++)
            if (old.slots[i].id != NO_ID)
                place(index, old.slots[i]);
        free(old.slots);
    }
    place(index, (HashSlot){(uint32_t)hash, id});
    index->count++;
}

HashIndex hashindex_copy(const HashIndex *index, uint32_t limit) {
    HashIndex copy = {index->slots ? empty_slots(index->capacity, sizeof *index->slots) : NULL, 0, index->capacity};
    for (size_t i = 0; copy.slots && i < index->capacity; i++) {
        if (index->slots[i].id < limit) {
            place(&copy, index->slots[i]);
            copy.count++;
        }
    }
    return copy;
}

void hashindex_free(HashIndex *index) {
    free(index->slots);
    *index = (HashIndex){0};
}
