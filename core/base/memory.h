// Heap allocation that never returns NULL. When memory runs out, the process ends through fatal_exit.
#pragma once

#include <stddef.h>

#define PRINTF_LIKE(format_index, first_argument) __attribute__((format(printf, format_index, first_argument)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

// Every result is released with free(). A count of zero is allowed, and count * size is checked for overflow.
__attribute__((returns_nonnull, malloc)) void *memory_alloc(size_t count, size_t size);
__attribute__((returns_nonnull, malloc)) void *memory_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *block, size_t count, size_t size);
__attribute__((returns_nonnull, malloc)) char *memory_strdup(const char *text);
__attribute__((returns_nonnull, malloc)) PRINTF_LIKE(1, 2) char *memory_printf(const char *format, ...);

static inline char *memory_strdup_or_null(const char *text) {
    return text ? memory_strdup(text) : NULL;
}
