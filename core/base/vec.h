// Growable arrays. A zeroed vector is empty and ready. The macros evaluate `vec` more than once.
#pragma once

#include <assert.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define VEC(type)                                                                                                      \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count, capacity;                                                                                        \
    }

// Tables refer to each other's rows by 32-bit ids. This one means "no row".
#define NO_ID UINT32_MAX
typedef VEC(uint32_t) IdVec;

// Returns `items` moved to a block of at least `needed` elements, and updates `capacity`.
__attribute__((returns_nonnull)) void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

#define vec_reserve(vec, needed)                                                                                       \
    ((needed) > (vec)->capacity || !(vec)->items                                                                       \
         ? (void)((vec)->items = vec_grow((vec)->items, &(vec)->capacity, (needed), sizeof(*(vec)->items)))            \
         : (void)0)

// The value is evaluated after the vector has grown; it must not read the vector's own count.
#define vec_push(vec, ...) (vec_reserve(vec, (vec)->count + 1), (void)((vec)->items[(vec)->count++] = (__VA_ARGS__)))
// The address of an item whose index came from elsewhere, such as a map. Checked, so that static analysis knows it too.
#define vec_at(vec, index) (assert((vec)->items && (index) < (vec)->count), &(vec)->items[index])
#define vec_pop(vec) ((vec)->items[--(vec)->count])
#define vec_last(vec) ((vec)->items[(vec)->count - 1])
// Past the last item. Adding even zero to a null pointer is undefined.
#define vec_end(vec) ((vec)->count ? (vec)->items + (vec)->count : (vec)->items)
#define vec_sort(vec, compare)                                                                                         \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)
#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))

#define vec_drop_first(vec, dropped)                                                                                   \
    ((dropped)                                                                                                         \
         ? (void)memmove((vec)->items, (vec)->items + (dropped), ((vec)->count -= (dropped)) * sizeof(*(vec)->items))  \
         : (void)0)

// Makes `vec` own a copy of its items, after the struct itself has been copied.
#define vec_unshare(vec)                                                                                               \
    ((vec)->items = vec_copy_items((vec)->items, (vec)->capacity = (vec)->count, sizeof(*(vec)->items)))

// Released with free(). Gives NULL for NULL.
void *vec_copy_items(const void *items, size_t count, size_t item_size);

// A block of `count` ids, each NO_ID. Released with free().
__attribute__((returns_nonnull)) uint32_t *ids_new(size_t count);

// -1, 0 or 1, for comparison functions.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
