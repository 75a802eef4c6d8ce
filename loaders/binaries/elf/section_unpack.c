#include "loaders/binaries/elf/section_unpack.h"

#include "core/base/bounds.h"
#include "core/base/vec.h"

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

// ELFCOMPRESS_ values. Older C libraries lack the second.
enum {
    METHOD_ZLIB = 1,
    METHOD_ZSTD = 2
};

static bool size_is_plausible(uint64_t size, size_t packed_size) {
    return size <= LIMIT_SECTION_BYTES && (size <= LIMIT_UNPACK_GRACE || size / LIMIT_UNPACK_RATIO <= packed_size);
}

static bool unpack_into(uint32_t method, const uint8_t *packed, size_t packed_size, uint8_t *out, size_t size) {
    if (method == METHOD_ZSTD)
        return ZSTD_decompress(out, size, packed, packed_size) == size;
    // zlib itself takes three times as long, and nearly every profile needs the C library's debug file unpacked.
    struct libdeflate_decompressor *inflater = method == METHOD_ZLIB ? libdeflate_alloc_decompressor() : NULL;
    if (!inflater)
        return false;
    bool whole = libdeflate_zlib_decompress(inflater, packed, packed_size, out, size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return whole;
}

static uint8_t *unpack_rest(uint32_t method, Cursor packed, uint64_t stated_size, size_t *size) {
    size_t packed_size = cursor_left(&packed);
    if (!packed_size || !stated_size || !size_is_plausible(stated_size, packed_size))
        return NULL;
    uint8_t *bytes = memory_alloc(stated_size, 1);
    if (!unpack_into(method, cursor_take(&packed, packed_size), packed_size, bytes, stated_size)) {
        free(bytes);
        return NULL;
    }
    *size = stated_size;
    return bytes;
}

uint8_t *section_unpack(Cursor packed, bool is_64_bit, size_t *size) {
    uint32_t method = cursor_u32(&packed);
    cursor_skip(&packed, is_64_bit ? 4 : 0);
    uint64_t stated_size = is_64_bit ? cursor_u64(&packed) : cursor_u32(&packed);
    cursor_skip(&packed, is_64_bit ? 8 : 4); // The alignment.
    return unpack_rest(method, packed, stated_size, size);
}

uint8_t *section_unpack_gnu(Cursor packed, size_t *size) {
    if (!str_is(cursor_padded_string(&packed, 4), "ZLIB"))
        return NULL;
    packed.big_endian = true;
    uint64_t stated_size = cursor_u64(&packed);
    return unpack_rest(METHOD_ZLIB, packed, stated_size, size);
}

uint8_t *section_unpack_xz(Cursor packed, size_t *size) {
    lzma_stream stream = {.next_in = packed.bytes, .avail_in = packed.size};
    VEC(uint8_t) bytes = {0};
    lzma_ret status = lzma_stream_decoder(&stream, LIMIT_UNPACK_GRACE, 0);
    while (status == LZMA_OK && size_is_plausible(bytes.count, packed.size)) {
        vec_reserve(&bytes, bytes.count + 65536);
        stream.next_out = bytes.items + bytes.count;
        stream.avail_out = bytes.capacity - bytes.count;
        status = lzma_code(&stream, LZMA_FINISH);
        bytes.count = stream.total_out;
    }
    lzma_end(&stream);
    if (status != LZMA_STREAM_END)
        vec_free(&bytes);
    *size = bytes.count;
    return bytes.items;
}
