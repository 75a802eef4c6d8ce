#include "loaders/text/prefix_hash.h"

#define BLOCK 16

// Each holds the byte 0xff, which UTF-8 never does, so no word of a text can cancel one and zero a product.
#define LOW_KEY 0x9e3779ff7f4a7c15u
#define HIGH_KEY 0xbf58476d1cffe5b9u

static uint64_t fold_product(uint64_t a, uint64_t b) {
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static WideHash absorb(WideHash state, const char *block) {
    uint64_t words[2];
    memcpy(words, block, BLOCK);
    return (WideHash){fold_product(words[0] ^ LOW_KEY, words[1] ^ state.low),
                      fold_product(words[1] ^ HIGH_KEY, words[0] ^ state.high)};
}

void prefix_hash_begin(PrefixHasher *hasher, Str text) {
    size_t blocks = text.len / BLOCK;
    vec_reserve(&hasher->states, blocks + 1);
    hasher->text = text;
    WideHash *states = hasher->states.items, state = states[0] = (WideHash){HIGH_KEY, LOW_KEY};
    for (size_t i = 0; i < blocks; i++)
        states[i + 1] = state = absorb(state, text.ptr + i * BLOCK);
}

// The last block is padded, and ends in the number of bytes that it has.
WideHash prefix_hash(const PrefixHasher *hasher, size_t length) {
    size_t rest = length % BLOCK;
    char block[BLOCK] = {[BLOCK - 1] = (char)rest};
    memcpy(block, hasher->text.ptr + (length - rest), rest);
    return absorb(hasher->states.items[length / BLOCK], block);
}

void prefix_hash_free(PrefixHasher *hasher) {
    vec_free(&hasher->states);
}
