#include "loaders/formats/common/prefix_hash.h"

#include <endian.h>

#define BLOCK 16

// Each holds the byte 0xff, which UTF-8 never does, so no word of a text can cancel one and zero a product.
#define LOW_KEY 0x9e3779ff7f4a7c15u
#define HIGH_KEY 0xbf58476d1cffe5b9u
#define LOW_SEED 0x94d049bbff3111ebu
#define HIGH_SEED 0x2545f4ff4f6cdd1du

static uint64_t fold_product(uint64_t a, uint64_t b) {
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static WideHash absorb(WideHash state, unsigned __int128 block) {
    uint64_t first = (uint64_t)block, second = (uint64_t)(block >> 64);
    return (WideHash){fold_product(first ^ LOW_KEY, second ^ state.low),
                      fold_product(second ^ HIGH_KEY, first ^ state.high)};
}

static unsigned __int128 block_at(const char *text) {
    uint64_t words[2];
    memcpy(words, text, BLOCK);
    return (unsigned __int128)le64toh(words[1]) << 64 | le64toh(words[0]);
}

void prefix_hash_begin(PrefixHasher *hasher, Str text) {
    size_t blocks = text.len / BLOCK;
    vec_reserve(&hasher->states, blocks + 1);
    hasher->text = text;
    WideHash *states = hasher->states.items, state = states[0] = (WideHash){LOW_SEED, HIGH_SEED};
    for (size_t i = 0; i < blocks; i++)
        states[i + 1] = state = absorb(state, block_at(text.ptr + i * BLOCK));
}

// The last block is the 15 bytes before the end, which may overlap the block before, and the number of new ones.
WideHash prefix_hash(const PrefixHasher *hasher, size_t length) {
    const char *text = hasher->text.ptr;
    char padded[BLOCK] = {0};
    if (length && length < BLOCK)
        memcpy(padded + 1, text, length);
    unsigned __int128 block = block_at(length < BLOCK ? padded : text + length - BLOCK);
    return absorb(hasher->states.items[length / BLOCK], block >> 8 << 8 | length % BLOCK);
}

void prefix_hash_free(PrefixHasher *hasher) {
    vec_free(&hasher->states);
}
