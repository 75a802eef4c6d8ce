// Ranges of addresses, and tables that are sorted by address.
#pragma once

#include "core/base/sorted.h"
#include "core/base/vec.h"

#include <stdbool.h>
#include <string.h>

// From `start` up to, but not including, `end`.
typedef struct {
    uint64_t start, end;
} AddressRange;

typedef VEC(AddressRange) AddressRanges;

static inline bool address_range_holds(AddressRange range, uint64_t address) {
    return address >= range.start && address < range.end;
}

// For rows that begin with a 64-bit address and are sorted by it: how many begin at or below `address`.
static inline size_t address_rank(const void *rows, size_t count, size_t row_size, uint64_t address) {
    return sorted_rank(count, i, *(const uint64_t *)((const char *)rows + i * row_size) <= address);
}

// Sorts such rows by address, in linear time. Rows of one address keep their order.
void address_sort(void *rows, size_t count, size_t row_size);

#define address_rank_in(vec, address) address_rank((vec)->items, (vec)->count, sizeof(*(vec)->items), address)
#define address_sort_vec(vec) address_sort((vec)->items, (vec)->count, sizeof(*(vec)->items))
