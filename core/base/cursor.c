#include "core/base/cursor.h"

Cursor cursor_at(const Cursor *cursor, uint64_t position, uint64_t length) {
    Cursor copy = *cursor;
    cursor_seek(&copy, position);
    return cursor_split(&copy, length);
}

// Returns the number of bits read.
static unsigned read_groups(Cursor *cursor, uint64_t *value) {
    *value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return shift + 7;
    }
    cursor_fail(cursor);
    return 64;
}

uint64_t cursor_uleb(Cursor *cursor) {
    uint64_t value;
    read_groups(cursor, &value);
    return cursor->failed ? 0 : value;
}

int64_t cursor_sleb(Cursor *cursor) {
    uint64_t value;
    unsigned bits = read_groups(cursor, &value);
    if (bits < 64 && (value >> (bits - 1) & 1))
        value |= UINT64_MAX << bits;
    return cursor->failed ? 0 : (int64_t)value;
}

static Str up_to_nul(const uint8_t *bytes, size_t length) {
    return bytes ? (Str){(const char *)bytes, strnlen((const char *)bytes, length)} : STR("");
}

Str cursor_string(Cursor *cursor) {
    size_t left = cursor_left(cursor);
    Str text = up_to_nul(left ? cursor->bytes + cursor->position : NULL, left);
    cursor->position += MIN(text.len + 1, left);
    return text;
}

Str cursor_padded_string(Cursor *cursor, uint64_t length) {
    return up_to_nul(cursor_take(cursor, length), (size_t)length);
}
