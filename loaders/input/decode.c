#include "loaders/input/decode.h"

#include "core/base/utf8.h"

#include <limits.h>
#include <lzma.h>
#include <stdlib.h>
#include <unistr.h>
#include <zlib.h>
#include <zstd.h>

#define XZ_MEMORY_LIMIT ((uint64_t)1 << 30)

struct Decoder {
    const char *name;
    size_t (*step)(Decoder *decoder, uint8_t *buffer, size_t capacity);
    Cursor input;
    bool stopped, finished;
    z_stream gzip;
    ZSTD_DStream *zstd;
    lzma_stream xz;
};

static Str unread(const Decoder *decoder) {
    return (Str){(const char *)decoder->input.bytes + decoder->input.position, cursor_left(&decoder->input)};
}

static bool is_gzip(Str bytes) {
    return str_starts(bytes, "\x1f\x8b\x08");
}

static size_t step_gzip(Decoder *decoder, uint8_t *buffer, size_t capacity) {
    z_stream *stream = &decoder->gzip;
    uInt offered = (uInt)MIN(unread(decoder).len, UINT_MAX);
    stream->next_in = (Bytef *)unread(decoder).ptr;
    stream->avail_in = offered;
    stream->next_out = buffer;
    stream->avail_out = (uInt)MIN(capacity, UINT_MAX);
    int status = inflate(stream, Z_NO_FLUSH);
    cursor_skip(&decoder->input, offered - stream->avail_in);
    if (status == Z_STREAM_END && is_gzip(unread(decoder)))
        status = inflateReset(stream);
    decoder->stopped = status != Z_OK;
    decoder->finished = status == Z_STREAM_END;
    return (size_t)(stream->next_out - buffer);
}

static size_t step_zstd(Decoder *decoder, uint8_t *buffer, size_t capacity) {
    ZSTD_inBuffer in = {unread(decoder).ptr, unread(decoder).len, 0};
    ZSTD_outBuffer out = {buffer, capacity, 0};
    size_t status = ZSTD_decompressStream(decoder->zstd, &out, &in);
    cursor_skip(&decoder->input, in.pos);
    decoder->finished = status == 0 && in.pos == in.size;
    decoder->stopped = decoder->finished || ZSTD_isError(status) || (in.pos == 0 && out.pos == 0);
    return out.pos;
}

static size_t step_xz(Decoder *decoder, uint8_t *buffer, size_t capacity) {
    lzma_stream *stream = &decoder->xz;
    size_t offered = stream->avail_in = unread(decoder).len;
    stream->next_in = (const uint8_t *)unread(decoder).ptr;
    stream->next_out = buffer;
    stream->avail_out = capacity;
    lzma_ret status = lzma_code(stream, LZMA_FINISH);
    cursor_skip(&decoder->input, offered - stream->avail_in);
    decoder->stopped = status != LZMA_OK;
    decoder->finished = status == LZMA_STREAM_END;
    return capacity - stream->avail_out;
}

// glibc's iconv would need modules, which a static binary does not have.
uint32_t decoder_take_utf16(Cursor *text) {
    Cursor ahead = *text;
    uint16_t units[2];
    units[0] = cursor_u16(&ahead);
    units[1] = cursor_u16(&ahead);
    ucs4_t character;
    cursor_skip(text, 2 * (uint64_t)u16_mbtouc(&character, units, ahead.failed ? 1 : 2));
    return character;
}

static size_t step_utf16(Decoder *decoder, uint8_t *buffer, size_t capacity) {
    Cursor *input = &decoder->input;
    StrBuf text = {0};
    while (text.len + 4 <= capacity && cursor_left(input) >= 2)
        utf8_add(&text, decoder_take_utf16(input));
    decoder->stopped = cursor_left(input) < 2;
    decoder->finished = cursor_left(input) == 0;
    size_t length = text.len;
    memcpy(buffer, strbuf_text(&text), length);
    strbuf_free(&text);
    return length;
}

// Without a byte-order mark, UTF-16 shows as text in which nearly every other byte is zero.
static bool looks_like_utf16(Cursor input, bool big_endian) {
    input.big_endian = big_endian;
    size_t units = MIN(input.size / 2, 256), plain = 0;
    for (size_t i = 0; i < units; i++) {
        uint16_t unit = cursor_u16(&input);
        if (unit < 0x20 && unit != '\t' && unit != '\n' && unit != '\r' && unit != 0x1b)
            return false;
        if (unit < 0x7f)
            plain++;
    }
    return units >= 2 && plain * 10 >= units * 8;
}

static void start_utf16(Decoder *decoder) {
    bool marked_little = str_starts(unread(decoder), "\xff\xfe"), marked_big = str_starts(unread(decoder), "\xfe\xff");
    // A binary format may start with a length whose bytes look like a mark; text has no NUL after it.
    Cursor first = cursor_at(&decoder->input, 2, 2);
    if ((marked_little || marked_big) && !first.failed && cursor_u16(&first) == 0)
        return;
    decoder->input.big_endian = marked_big || (!marked_little && looks_like_utf16(decoder->input, true));
    if (marked_little || decoder->input.big_endian || looks_like_utf16(decoder->input, false)) {
        decoder->name = "UTF-16";
        decoder->step = step_utf16;
    }
}

static void start(Decoder *decoder) {
    Str bytes = unread(decoder);
    if (is_gzip(bytes)) {
        decoder->name = "gzip";
        decoder->step = step_gzip;
        decoder->stopped = inflateInit2(&decoder->gzip, 16 + MAX_WBITS) != Z_OK;
    } else if (str_starts(bytes, "\x28\xb5\x2f\xfd") || str_starts(bytes, "\x50\x2a\x4d\x18")) {
        decoder->name = "zstd";
        decoder->step = step_zstd;
        decoder->zstd = ZSTD_createDStream();
        decoder->stopped = !decoder->zstd;
    } else if (str_starts(bytes, "\3757zXZ")) {
        decoder->name = "xz";
        decoder->step = step_xz;
        decoder->stopped = lzma_stream_decoder(&decoder->xz, XZ_MEMORY_LIMIT, LZMA_CONCATENATED) != LZMA_OK;
    } else {
        start_utf16(decoder);
    }
}

Decoder *decoder_new(const uint8_t *bytes, size_t size) {
    Decoder *decoder = memory_zeroed(1, sizeof *decoder);
    decoder->input = cursor_make(bytes, size);
    if (size)
        start(decoder);
    if (decoder->step)
        return decoder;
    free(decoder);
    return NULL;
}

size_t decoder_read(Decoder *decoder, uint8_t *buffer, size_t capacity) {
    size_t length = 0;
    while (length == 0 && !decoder->stopped)
        length = decoder->step(decoder, buffer, capacity);
    return length;
}

size_t decoder_position(const Decoder *decoder) {
    return decoder->input.position;
}

bool decoder_finished(const Decoder *decoder) {
    return decoder->finished;
}

const char *decoder_name(const Decoder *decoder) {
    return decoder->name;
}

void decoder_free(Decoder *decoder) {
    if (decoder->step == step_gzip)
        inflateEnd(&decoder->gzip);
    ZSTD_freeDStream(decoder->zstd);
    lzma_end(&decoder->xz);
    free(decoder);
}
