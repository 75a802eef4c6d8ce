#include "core/base/memory.h"

#include "core/base/fatal.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static _Noreturn void run_out(void) {
    fatal_exit("out of memory; free some, raise the limit (ulimit -v), or record for a shorter time");
}

static void *checked(void *block) {
    if (!block)
        run_out();
    return block;
}

static size_t byte_count(size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        run_out();
    return bytes ? bytes : 1;
}

// Large tables are read at random and filled at once, so huge pages spare most of their TLB misses and page faults.
static void *prefer_huge_pages(void *block, size_t bytes) {
    enum {
        PAGE = 4096,
        LARGE = 4 << 20
    };
    size_t lead = (uintptr_t)block % PAGE;
    if (bytes >= LARGE)
        madvise((char *)block - lead, lead + bytes, MADV_HUGEPAGE);
    return block;
}

void *memory_alloc(size_t count, size_t size) {
    return prefer_huge_pages(checked(malloc(byte_count(count, size))), count * size);
}

void *memory_zeroed(size_t count, size_t size) {
    return prefer_huge_pages(checked(calloc(byte_count(count, size), 1)), count * size);
}

void *memory_resize(void *block, size_t count, size_t size) {
    return prefer_huge_pages(checked(realloc(block, byte_count(count, size))), count * size);
}

char *memory_strdup(const char *text) {
    return checked(strdup(text));
}

char *memory_printf(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}
