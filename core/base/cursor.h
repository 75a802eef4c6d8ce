// The one way to read binary data. A read past the end gives zero and sets `failed`, which stays set, so a parser
// checks once after a run of reads.
#pragma once

#include "core/base/str.h"

typedef struct {
    const uint8_t *bytes;
    size_t size, position;
    bool big_endian;
    bool failed;
} Cursor;

// Little-endian until the caller says otherwise.
static inline Cursor cursor_make(const void *bytes, size_t size) {
    return (Cursor){.bytes = bytes, .size = size};
}

static inline size_t cursor_left(const Cursor *cursor) {
    return cursor->size - cursor->position;
}

static inline void cursor_fail(Cursor *cursor) {
    cursor->failed = true;
    cursor->position = cursor->size;
}

// Steps over `length` bytes and returns where they start, or NULL if fewer are left.
static inline const uint8_t *cursor_take(Cursor *cursor, uint64_t length) {
    if (length > cursor_left(cursor) || !cursor->bytes) {
        if (length)
            cursor_fail(cursor);
        return NULL;
    }
    cursor->position += length;
    return cursor->bytes + (cursor->position - length);
}

static inline void cursor_skip(Cursor *cursor, uint64_t length) {
    (void)cursor_take(cursor, length);
}

static inline void cursor_seek(Cursor *cursor, uint64_t position) {
    if (position > cursor->size || cursor->failed)
        cursor_fail(cursor);
    else
        cursor->position = position;
}

// Says whether `count` items of `item_size` bytes are left, and fails if not. Ask before trusting a count.
static inline bool cursor_holds(Cursor *cursor, uint64_t count, size_t item_size) {
    if (item_size && count > cursor_left(cursor) / item_size)
        cursor_fail(cursor);
    return !cursor->failed;
}

static inline void cursor_copy(Cursor *cursor, void *out, size_t length) {
    const uint8_t *bytes = cursor_take(cursor, length);
    if (bytes)
        memcpy(out, bytes, length);
    else
        memset(out, 0, length);
}

static inline bool cursor_swaps(const Cursor *cursor) {
    return cursor->big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
}

static inline uint8_t cursor_u8(Cursor *cursor) {
    const uint8_t *bytes = cursor_take(cursor, 1);
    return bytes ? *bytes : 0;
}

static inline uint16_t cursor_u16(Cursor *cursor) {
    uint16_t value;
    cursor_copy(cursor, &value, sizeof value);
    return cursor_swaps(cursor) ? __builtin_bswap16(value) : value;
}

static inline uint32_t cursor_u32(Cursor *cursor) {
    uint32_t value;
    cursor_copy(cursor, &value, sizeof value);
    return cursor_swaps(cursor) ? __builtin_bswap32(value) : value;
}

static inline uint64_t cursor_u64(Cursor *cursor) {
    uint64_t value;
    cursor_copy(cursor, &value, sizeof value);
    return cursor_swaps(cursor) ? __builtin_bswap64(value) : value;
}

// A cursor over the next `length` bytes, which this one steps over. If they are not there, both fail.
static inline Cursor cursor_split(Cursor *cursor, uint64_t length) {
    const uint8_t *bytes = cursor_take(cursor, length);
    return (Cursor){bytes, bytes ? length : 0, 0, cursor->big_endian, cursor->failed};
}

// A cursor over `length` bytes at `position`. This one is unchanged; the result has failed if they are not there.
Cursor cursor_at(const Cursor *cursor, uint64_t position, uint64_t length);

// LEB128. The unsigned form is also protobuf's varint.
uint64_t cursor_uleb(Cursor *cursor);
int64_t cursor_sleb(Cursor *cursor);

// Text up to a NUL, which is stepped over, or up to the end.
Str cursor_string(Cursor *cursor);

// Text in a field of `length` bytes, up to its first NUL.
Str cursor_padded_string(Cursor *cursor, uint64_t length);
