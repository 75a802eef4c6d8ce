#include "loaders/binaries/pdb/spans.h"

#include "core/base/sorted.h"

int span_compare(const void *a, const void *b) {
    const Span *left = a, *right = b;
    return left->start != right->start ? COMPARE(left->start, right->start) : COMPARE(left->end, right->end);
}

static const Span *span_at(const void *rows, size_t row_size, size_t index) {
    return (const void *)((const char *)rows + index * row_size);
}

// How many rows start at or before the address.
static size_t spans_rank(const void *rows, size_t count, size_t row_size, uint32_t address) {
    return sorted_rank(count, i, span_at(rows, row_size, i)->start <= address);
}

const void *spans_search(const void *rows, size_t count, size_t row_size, uint32_t address) {
    size_t rank = spans_rank(rows, count, row_size, address);
    const Span *span = rank ? span_at(rows, row_size, rank - 1) : NULL;
    return span && span_holds(*span, address) ? span : NULL;
}
