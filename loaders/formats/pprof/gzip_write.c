#include "loaders/formats/pprof/pprof_write.h"

#include "core/base/fatal.h"
#include "core/base/memory.h"
#include "core/base/thread.h"

#include <libdeflate.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

// A piece is packed by itself and ends on a whole byte, so that pieces can be joined.
#define PIECE_BYTES ((size_t)512 << 10)
#define BATCH_BYTES (32 * PIECE_BYTES)
// On profiles, zlib's default takes over twice the time to save a tenth of the size.
#define LEVEL 1

typedef struct {
    StrBuf *pending;
    GzipSource *source;
    void *context;
    bool has_more;

    StrBuf text; // The batch that is being packed.
    size_t count;
    bool is_last;
    StrBuf *packed;
} Batch;

static void pack_piece(Batch *batch, size_t index) {
    Str piece = str_slice(strbuf_str(&batch->text), index * PIECE_BYTES, (index + 1) * PIECE_BYTES);
    z_stream stream = {.next_in = (const uint8_t *)piece.ptr, .avail_in = (unsigned)piece.len};
    if (deflateInit2(&stream, LEVEL, Z_DEFLATED, -MAX_WBITS, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        fatal_exit("out of memory");
    do {
        uint8_t bytes[16 << 10];
        stream.next_out = bytes;
        stream.avail_out = sizeof bytes;
        deflate(&stream, batch->is_last && index + 1 == batch->count ? Z_FINISH : Z_SYNC_FLUSH);
        strbuf_add(&batch->packed[index], (Str){(const char *)bytes, sizeof bytes - stream.avail_out});
    } while (stream.avail_out == 0);
    deflateEnd(&stream);
}

static void fill_or_pack(void *context, size_t index, __attribute__((unused)) size_t thread) {
    Batch *batch = context;
    while (index == 0 && batch->has_more && batch->pending->len < BATCH_BYTES)
        batch->has_more = batch->source(batch->context);
    if (index)
        pack_piece(batch, index - 1);
}

static void write_u32(FILE *out, uint32_t value) {
    for (int shift = 0; shift < 32; shift += 8)
        fputc((uint8_t)(value >> shift), out);
}

void gzip_write(FILE *out, StrBuf *pending, GzipSource *source, void *context) {
    // Deflate, with no name and no time, from Unix.
    static const uint8_t header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3};
    fwrite(header, 1, sizeof header, out);
    Batch batch = {pending, source, context, .has_more = true};
    uint32_t crc = 0, size = 0;
    for (fill_or_pack(&batch, 0, 0); !batch.is_last;) {
        StrBuf spare = batch.text;
        batch.text = *pending;
        *pending = spare;
        strbuf_truncate(pending, 0);
        batch.is_last = !batch.has_more;
        batch.count = MAX((batch.text.len + PIECE_BYTES - 1) / PIECE_BYTES, 1);
        batch.packed = memory_zeroed(batch.count, sizeof(StrBuf));
        parallel_for(1 + batch.count, fill_or_pack, &batch);
        for (size_t i = 0; i < batch.count; i++) {
            fwrite(strbuf_text(&batch.packed[i]), 1, batch.packed[i].len, out);
            strbuf_free(&batch.packed[i]);
        }
        free(batch.packed);
        crc = libdeflate_crc32(crc, strbuf_text(&batch.text), batch.text.len);
        size += (uint32_t)batch.text.len;
    }
    write_u32(out, crc);
    write_u32(out, size);
    strbuf_free(&batch.text);
}
