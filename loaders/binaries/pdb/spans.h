// Tables of address ranges, sorted by their starts. A row of such a table has a Span as its first member.
#pragma once

#include "core/base/vec.h"

#include <stdbool.h>

typedef struct {
    uint32_t start, end;
} Span;

// The end stops at the top of the address space.
static inline Span span_make(uint32_t start, uint32_t size) {
    return (Span){start, size > UINT32_MAX - start ? UINT32_MAX : start + size};
}

static inline bool span_holds(Span span, uint32_t address) {
    return span.start <= address && address < span.end;
}

// For vec_sort: by start, then by end.
int span_compare(const void *a, const void *b);

// The last row that starts at or before the address, if it holds it; or NULL.
const void *spans_search(const void *rows, size_t count, size_t row_size, uint32_t address);

#define spans_find(vec, address) spans_search((vec)->items, (vec)->count, sizeof(*(vec)->items), address)
