#include "loaders/binaries/elf/address_range.h"

#include "core/base/memory.h"

enum {
    DIGIT_BITS = 10,
    DIGIT_VALUES = 1 << DIGIT_BITS
};

static uint64_t row_address(const char *row) {
    uint64_t address;
    memcpy(&address, row, sizeof address);
    return address;
}

// The bits in which addresses differ, or none if the rows are in order already.
static uint64_t bits_to_sort(const char *rows, size_t count, size_t row_size) {
    uint64_t differing = 0;
    bool in_order = true;
    for (size_t i = 1; i < count; i++) {
        uint64_t previous = row_address(rows + (i - 1) * row_size), address = row_address(rows + i * row_size);
        differing |= previous ^ address;
        in_order &= previous <= address;
    }
    return in_order ? 0 : differing;
}

static void sort_by_digit(const char *from, char *to, size_t count, size_t row_size, unsigned shift) {
    size_t next[DIGIT_VALUES + 1] = {0};
    for (size_t i = 0; i < count; i++)
        next[(row_address(from + i * row_size) >> shift) % DIGIT_VALUES + 1]++;
    for (size_t digit = 1; digit < DIGIT_VALUES; digit++)
        next[digit] += next[digit - 1];
    for (size_t i = 0; i < count; i++) {
        const char *row = from + i * row_size;
        char *place = to + next[(row_address(row) >> shift) % DIGIT_VALUES]++ * row_size;
        // A row is a whole number of words, and copies of a fixed size need no call.
        for (size_t at = 0; at < row_size; at += sizeof(uint64_t))
            memcpy(place + at, row + at, sizeof(uint64_t));
    }
}

void address_sort(void *rows, size_t count, size_t row_size) {
    uint64_t bits = bits_to_sort(rows, count, row_size);
    if (!bits)
        return;
    char *spare = memory_alloc(count, row_size), *from = rows, *to = spare;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((bits >> shift) % DIGIT_VALUES == 0)
            continue;
        sort_by_digit(from, to, count, row_size, shift);
        char *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != rows)
        memcpy(rows, from, count * row_size);
    free(spare);
}
