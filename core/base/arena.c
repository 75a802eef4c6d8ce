#include "core/base/arena.h"

#include <stdalign.h>
#include <stdlib.h>

enum {
    FIRST_BLOCK = 4 << 10,
    LARGEST_BLOCK = 1 << 20
};

struct ArenaBlock {
    struct ArenaBlock *previous;
    size_t size;
    alignas(max_align_t) char bytes[];
};

static void *take(Arena *arena, size_t size, size_t alignment) {
    size_t start = (arena->used + alignment - 1) & ~(alignment - 1);
    struct ArenaBlock *block = arena->block;
    if (!block || start > block->size || size > block->size - start) {
        size_t usual = block ? MIN(block->size * 2, LARGEST_BLOCK) : FIRST_BLOCK;
        size_t block_size = MAX(usual, MIN(size, SIZE_MAX / 2));
        block = memory_zeroed(sizeof *block + block_size, 1);
        block->previous = arena->block;
        block->size = block_size;
        arena->block = block;
        start = 0;
    }
    arena->used = start + size;
    return block->bytes + start;
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        bytes = SIZE_MAX;
    return take(arena, bytes, alignof(max_align_t));
}

char *arena_copy(Arena *arena, Str text) {
    char *copy = take(arena, text.len + 1, 1);
    if (text.len)
        memcpy(copy, text.ptr, text.len);
    return copy;
}

char *arena_printf(Arena *arena, const char *format, ...) {
    StrBuf text = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&text, format, arguments);
    va_end(arguments);
    char *copy = arena_copy(arena, strbuf_str(&text));
    strbuf_free(&text);
    return copy;
}

void arena_free(Arena *arena) {
    while (arena->block) {
        struct ArenaBlock *previous = arena->block->previous;
        free(arena->block);
        arena->block = previous;
    }
    arena->used = 0;
}
