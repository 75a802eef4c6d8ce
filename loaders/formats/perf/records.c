#include "loaders/formats/perf/records.h"

#include "core/base/bounds.h"

#include <zstd.h>

enum {
    UNPACK_BUFFER_SIZE = 256 << 10, // Above the largest record, and small enough to stay in the CPU's cache.
    REPORT_EVERY = 256 << 10,
    RELEASE_EVERY = 4 << 20,
    PREFETCH_RECORDS = 6,
    PREFETCH_BYTES = 2048,
    PREFETCH_BODY = 320, // A sample's fields and registers, up to its stack copy.
};

// All the compressed records of a stream are pieces of one zstd frame, and the records within run across them.
typedef struct Unpacker {
    ZSTD_DCtx *context;
    ZSTD_inBuffer packed;
    bool holds_more; // The last call filled the buffer.
    bool failed;
    uint64_t packed_bytes, unpacked_bytes;
    size_t from, to;
    uint8_t buffer[UNPACK_BUFFER_SIZE];
} Unpacker;

static void enter_stream(Records *records, size_t index) {
    records->stream = index;
    if (index == records->file->streams.count)
        return;
    const PerfStream *stream = &records->file->streams.items[index];
    records->plain = (Cursor){stream->input->bytes, stream->to, stream->from, records->file->big_endian, false};
    records->released = records->reported = stream->from;
}

Records records_open(const PerfFile *file, const char *phase, Progress *progress) {
    uint64_t total = 0;
    for (size_t i = 0; i < file->streams.count; i++)
        total += file->streams.items[i].to - file->streams.items[i].from;
    progress_begin(progress, phase, total);
    Records records = {.file = file, .progress = progress};
    enter_stream(&records, 0);
    return records;
}

static void note_damage(Records *records, size_t offset, const char *what) {
    const PerfStream *stream = &records->file->streams.items[records->stream];
    if (records->damage.len)
        return;
    strbuf_printf(&records->damage, "At offset 0x%zx", offset);
    if (records->file->streams.count > 1)
        strbuf_printf(&records->damage, " of %.*s", STR_ARG(str_basename(str_from(stream->input->name))));
    strbuf_printf(&records->damage, " %s.", what);
}

void records_release(Records *records) {
    if (records->stream == records->file->streams.count)
        return;
    // A whole number of pages of any size, so that none is left behind between two calls.
    size_t from = records->released & ~(size_t)0xffff;
    input_release(records->file->streams.items[records->stream].input, from, records->plain.position);
    records->released = records->plain.position;
}

static void report(Records *records) {
    records->cancelled = !progress_add(records->progress, records->plain.position - records->reported);
    records->reported = records->plain.position;
    if (!records->keep_pages && records->plain.position - records->released >= RELEASE_EVERY)
        records_release(records);
}

// Returns the size that the record's header states.
static size_t read_header(Cursor *bytes, PerfRecord *record) {
    record->type = cursor_u32(bytes);
    record->misc = cursor_u16(bytes);
    return cursor_u16(bytes);
}

static void unpack_more(Records *records) {
    Unpacker *unpacker = records->unpacker;
    size_t kept = unpacker->to - unpacker->from;
    memmove(unpacker->buffer, unpacker->buffer + unpacker->from, kept);
    ZSTD_outBuffer out = {unpacker->buffer, sizeof unpacker->buffer, kept};
    unpacker->failed = ZSTD_isError(ZSTD_decompressStream(unpacker->context, &out, &unpacker->packed));
    unpacker->from = 0;
    unpacker->to = out.pos;
    unpacker->holds_more = out.pos == out.size;
    unpacker->unpacked_bytes += out.pos - kept;
    records->too_large = unpacker->unpacked_bytes > LIMIT_UNPACKED_BYTES ||
                         (unpacker->unpacked_bytes > LIMIT_UNPACK_GRACE &&
                          unpacker->unpacked_bytes / LIMIT_UNPACK_RATIO > unpacker->packed_bytes);
    records->cancelled = progress_cancelled(records->progress);
}

static bool next_unpacked(Records *records, PerfRecord *record) {
    Unpacker *unpacker = records->unpacker;
    while (!unpacker->failed && !records->too_large && !records->cancelled) {
        Cursor bytes = {unpacker->buffer, unpacker->to, unpacker->from, records->file->big_endian, false};
        size_t size = read_header(&bytes, record);
        if (!bytes.failed && size < RECORD_HEADER_SIZE) {
            unpacker->failed = true;
            break;
        }
        record->body = cursor_split(&bytes, size - RECORD_HEADER_SIZE);
        if (!bytes.failed) {
            unpacker->from = bytes.position;
            record->transient = true;
            return true;
        }
        if (unpacker->packed.pos == unpacker->packed.size && !unpacker->holds_more)
            return false;
        unpack_more(records);
    }
    if (unpacker->failed)
        note_damage(records, records->plain.position, "the compressed data is damaged, and the rest of it is skipped");
    return false;
}

static void feed_unpacker(Records *records, PerfRecord *record) {
    if (!records->unpacker) {
        records->unpacker = memory_zeroed(1, sizeof(Unpacker));
        records->unpacker->context = ZSTD_createDCtx();
        records->unpacker->failed = !records->unpacker->context;
    }
    uint64_t size = record->type == RECORD_COMPRESSED2 ? cursor_u64(&record->body) : UINT64_MAX;
    size = MIN(size, cursor_left(&record->body));
    records->unpacker->packed = (ZSTD_inBuffer){cursor_take(&record->body, size), size, 0};
    records->unpacker->packed_bytes += size;
}

static void free_unpacker(Records *records) {
    if (records->unpacker)
        ZSTD_freeDCtx(records->unpacker->context);
    free(records->unpacker);
    records->unpacker = NULL;
}

static bool is_compressed(const PerfRecord *record) {
    return record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED2;
}

// Two kinds of record are followed by a payload that their size leaves out.
static uint64_t payload_size(const PerfRecord *record) {
    Cursor body = record->body;
    return record->type == RECORD_TRACING_DATA ? cursor_u32(&body) : cursor_u64(&body);
}

// Each header says where the next is, so the walk would wait for memory at every record. Records of one size come in
// runs, which makes the places of those to come a good guess.
static void prefetch_ahead(const Records *records, size_t start, size_t size) {
    size_t ahead = start + MAX(PREFETCH_RECORDS * size, PREFETCH_BYTES);
    if (ahead + size + CACHE_LINE >= records->plain.size)
        return;
    const uint8_t *record = records->plain.bytes + ahead;
    __builtin_prefetch(record - CACHE_LINE);
    for (size_t at = 0; at <= MIN(size, records->reads_bodies ? PREFETCH_BODY : CACHE_LINE); at += CACHE_LINE)
        __builtin_prefetch(record + at);
}

static bool next_plain(Records *records, PerfRecord *record) {
    Cursor *plain = &records->plain;
    size_t start = plain->position;
    if (!cursor_left(plain))
        return false;
    size_t size = read_header(plain, record);
    if (!plain->failed && size < RECORD_HEADER_SIZE) {
        note_damage(records, start, "a record is damaged, and all that follows is skipped");
        cursor_fail(plain);
        return false;
    }
    record->transient = false;
    prefetch_ahead(records, start, size);
    bool whole = !plain->failed && size - RECORD_HEADER_SIZE <= cursor_left(plain);
    record->body = cursor_split(plain, whole ? size - RECORD_HEADER_SIZE : cursor_left(plain));
    if (record->type == RECORD_TRACING_DATA || record->type == RECORD_AUXTRACE)
        record->body = cursor_split(plain, payload_size(record));
    if (whole && !plain->failed)
        return true;
    note_damage(records, start, "the data ends in an incomplete record, which is skipped");
    return is_compressed(record);
}

static void leave_stream(Records *records) {
    if (records->unpacker && records->unpacker->from < records->unpacker->to)
        note_damage(records, records->plain.position, "the compressed data ends in an incomplete record");
    free_unpacker(records);
    report(records);
    records_release(records);
    enter_stream(records, records->stream + 1);
}

bool records_next(Records *records, PerfRecord *record) {
    while (records->stream < records->file->streams.count && !records->cancelled && !records->too_large) {
        if (records->plain.position - records->reported >= REPORT_EVERY)
            report(records);
        if (!records->unpacker || !next_unpacked(records, record)) {
            if (!next_plain(records, record)) {
                leave_stream(records);
                continue;
            }
            if (is_compressed(record)) {
                feed_unpacker(records, record);
                continue;
            }
        }
        record->sequence = ++records->sequence;
        return true;
    }
    return false;
}

bool records_close(Records *records, Error *error) {
    free_unpacker(records);
    strbuf_free(&records->damage);
    if (records->too_large)
        return error_set(error, "record for a shorter time, or without -z",
                         "the compressed records unpack to more than the limit allows");
    return progress_cancelled(records->progress) ? error_set_cancelled(error) : true;
}
