#include "loaders/formats/etw/xpress.h"

#define SHORTEST_MATCH 3

// A match may overlap its own output, which repeats it.
static bool copy_match(uint8_t *out, size_t *done, size_t size, size_t distance, uint64_t length) {
    if (distance > *done || length > size - *done)
        return false;
    for (size_t at = *done; at < *done + length; at++)
        out[at] = out[at - distance];
    *done += length;
    return true;
}

// Plain LZ77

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
        if (!copy_match(out, &done, size, distance, read_length(&unpacker, match)))
            return false;
    }
    return !unpacker.packed.failed;
}

// LZ77+Huffman

#define SYMBOLS 512 // A byte, or the sizes of a match.
#define LONGEST_CODE 15

// Bits come in 16-bit words from the top, and are read one word ahead of the bytes that lie between the words.
typedef struct {
    Cursor packed;
    uint32_t bits;
    int spare; // Beyond the first 16.
} BitReader;

static uint32_t take_bits(BitReader *reader, unsigned count) {
    uint32_t taken = (uint32_t)((uint64_t)reader->bits >> (32 - count));
    reader->bits <<= count;
    reader->spare -= (int)count;
    if (reader->spare < 0) {
        reader->bits |= (uint32_t)cursor_u16(&reader->packed) << -reader->spare;
        reader->spare += 16;
    }
    return taken;
}

// The block starts with four bits for the length of each symbol's code. Codes are given out by length, then by symbol.
// For the next 15 bits, the table has the symbol times 16 plus its length; or 0.
static bool fill_table(const uint8_t *lengths, uint16_t *table) {
    size_t filled = 0;
    for (unsigned length = 1; length <= LONGEST_CODE; length++) {
        for (unsigned symbol = 0; symbol < SYMBOLS; symbol++) {
            if ((unsigned)(lengths[symbol / 2] >> (symbol % 2 * 4) & 0xf) != length)
                continue;
            size_t end = filled + ((size_t)1 << (LONGEST_CODE - length));
            if (end > 1 << LONGEST_CODE)
                return false;
            while (filled < end)
                table[filled++] = (uint16_t)(symbol << 4 | length);
        }
    }
    return true;
}

static uint64_t read_huffman_length(Cursor *packed, uint64_t length) {
    if (length == 15)
        length += cursor_u8(packed);
    if (length == 15 + 255) {
        length = cursor_u16(packed);
        if (length == 0)
            length = cursor_u32(packed);
    }
    return length + SHORTEST_MATCH;
}

bool xpress_unpack_huffman(Cursor packed, uint8_t *out, size_t size) {
    uint16_t table[1 << LONGEST_CODE] = {0};
    const uint8_t *lengths = cursor_take(&packed, SYMBOLS / 2);
    if (!lengths || !fill_table(lengths, table))
        return false;
    BitReader reader = {.packed = packed, .spare = 16};
    reader.bits = (uint32_t)cursor_u16(&reader.packed) << 16;
    reader.bits |= cursor_u16(&reader.packed);
    for (size_t done = 0; done < size;) {
        unsigned entry = table[reader.bits >> (32 - LONGEST_CODE)], symbol = entry >> 4;
        if (!entry)
            return false;
        take_bits(&reader, entry & 0xf);
        if (symbol < 256) {
            out[done++] = (uint8_t)symbol;
            continue;
        }
        uint64_t length = read_huffman_length(&reader.packed, symbol & 0xf);
        unsigned distance_bits = symbol >> 4 & 0xf;
        if (!copy_match(out, &done, size, ((size_t)1 << distance_bits) + take_bits(&reader, distance_bits), length))
            return false;
    }
    return !reader.packed.failed;
}
