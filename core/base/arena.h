// Many small allocations that are released together. A zeroed arena is ready. Pointers never move.
#pragma once

#include "core/base/str.h"

typedef struct {
    struct ArenaBlock *block;
    size_t used;
} Arena;

// Zeroed, and aligned for any type.
__attribute__((returns_nonnull)) void *arena_alloc(Arena *arena, size_t count, size_t size);

// Both give NUL-terminated text.
__attribute__((returns_nonnull)) char *arena_copy(Arena *arena, Str text);
__attribute__((returns_nonnull)) PRINTF_LIKE(2, 3) char *arena_printf(Arena *arena, const char *format, ...);

void arena_free(Arena *arena);
