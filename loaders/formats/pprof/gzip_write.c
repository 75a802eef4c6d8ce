#include "loaders/formats/pprof/gzip_write.h"

#include "core/base/fatal.h"
#include "core/base/memory.h"
#include "core/base/parallel.h"

#include <libdeflate.h>
#define ZLIB_CONST
#include <zlib.h>

// A piece is packed by itself and ends on a whole byte, so that pieces can be joined.
#define PIECE_BYTES ((size_t)1 << 20)
#define BATCH_PIECES 8
// On profiles, zlib's default takes over twice the time to save a fifteenth of the size.
#define LEVEL 2

typedef struct {
    Str text;
    size_t count;
    bool is_last;
    StrBuf packed[BATCH_PIECES];
} Batch;

static void pack_piece(void *context, size_t index, __attribute__((unused)) size_t thread) {
    Batch *batch = context;
    Str piece = str_slice(batch->text, index * PIECE_BYTES, (index + 1) * PIECE_BYTES);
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

static void write_batch(GzipWriter *writer, Str text, bool is_last) {
    // Deflate, with no name and no time, from Unix.
    static const uint8_t header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3};
    if (!writer->size)
        fwrite(header, 1, sizeof header, writer->out);

    Batch batch = {.text = text, .count = MAX((text.len + PIECE_BYTES - 1) / PIECE_BYTES, 1), .is_last = is_last};
    parallel_for(batch.count, pack_piece, &batch);
    for (size_t i = 0; i < batch.count; i++) {
        fwrite(strbuf_text(&batch.packed[i]), 1, batch.packed[i].len, writer->out);
        strbuf_free(&batch.packed[i]);
    }
    writer->crc = libdeflate_crc32(writer->crc, text.ptr, text.len);
    writer->size += text.len;
}

void gzip_drain(GzipWriter *writer) {
    const size_t batch_bytes = BATCH_PIECES * PIECE_BYTES;
    if (writer->pending.len < batch_bytes)
        return;
    Str rest = strbuf_str(&writer->pending);
    for (; rest.len >= batch_bytes; rest = str_skip(rest, batch_bytes))
        write_batch(writer, str_slice(rest, 0, batch_bytes), false);
    memmove(writer->pending.ptr, rest.ptr, rest.len);
    strbuf_truncate(&writer->pending, rest.len);
}

static void write_u32(FILE *out, uint32_t value) {
    for (int shift = 0; shift < 32; shift += 8)
        fputc((uint8_t)(value >> shift), out);
}

void gzip_finish(GzipWriter *writer) {
    gzip_drain(writer);
    write_batch(writer, strbuf_str(&writer->pending), true);
    write_u32(writer->out, writer->crc);
    write_u32(writer->out, (uint32_t)writer->size);
}

void gzip_free(GzipWriter *writer) {
    strbuf_free(&writer->pending);
}
