#include "loaders/formats/etw/xpress.h"

#define SHORTEST_MATCH 3

typedef struct {
    Cursor packed;
    bool has_nibble; // Two long matches share a byte, and the first of them has been read.
    uint8_t nibble;
} Unpacker;

static uint8_t read_nibble(Unpacker *unpacker) {
    unpacker->has_nibble = !unpacker->has_nibble;
    if (!unpacker->has_nibble)
        return unpacker->nibble;
    uint8_t both = cursor_u8(&unpacker->packed);
    unpacker->nibble = both >> 4;
    return both & 0xf;
}

// Each field that is full is continued by a wider one. The last two replace the sum rather than add to it.
static uint64_t read_length(Unpacker *unpacker, uint16_t match) {
    uint64_t length = match & 7;
    if (length == 7)
        length += read_nibble(unpacker);
    if (length == 7 + 15)
        length += cursor_u8(&unpacker->packed);
    if (length == 7 + 15 + 255) {
        length = cursor_u16(&unpacker->packed);
        if (length == 0)
            length = cursor_u32(&unpacker->packed);
    }
    return length + SHORTEST_MATCH;
}

bool xpress_unpack(Cursor packed, uint8_t *out, size_t size) {
    Unpacker unpacker = {.packed = packed};
    uint32_t flags = 0, flag = 0;
    for (size_t done = 0; done < size && !unpacker.packed.failed; flag >>= 1) {
        if (!flag) {
            flags = cursor_u32(&unpacker.packed);
            flag = 1u << 31;
        }
        if (!(flags & flag)) {
            out[done++] = cursor_u8(&unpacker.packed);
            continue;
        }
        uint16_t match = cursor_u16(&unpacker.packed);
        size_t distance = (size_t)(match >> 3) + 1;
        uint64_t length = read_length(&unpacker, match);
        if (distance > done || length > size - done)
            return false;
        // A match may overlap its own output, which repeats it.
        for (size_t end = done + length; done < end; done++)
            out[done] = out[done - distance];
    }
    return !unpacker.packed.failed;
}
