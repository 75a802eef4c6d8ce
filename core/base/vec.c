#include "core/base/vec.h"

#include "core/base/memory.h"

#include <string.h>

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size) {
    *capacity = MAX(MAX(needed, 8), *capacity + *capacity / 2);
    return memory_resize(items, *capacity, item_size);
}

void *vec_copy_items(const void *items, size_t count, size_t item_size) {
    return items ? memcpy(memory_alloc(count, item_size), items, count * item_size) : NULL;
}

uint32_t *ids_new(size_t count) {
    uint32_t *ids = memory_alloc(count, sizeof *ids);
    memset(ids, 0xff, count * sizeof *ids);
    return ids;
}
