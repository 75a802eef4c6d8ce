#include "loaders/formats/perf/records.h"

#include "core/base/bounds.h"

#include <zstd.h>

enum {
    BUFFER_SIZE = 2 << 20,
    UNPACK_BYTES = 128 << 10, // At a time: above the largest record, and few enough to stay in the CPU's cache.
    PASS_EVERY = 1 << 20,
    LARGEST_PAGE = 64 << 10,
    PREFETCH_RECORDS = 6,
    PREFETCH_BYTES = 2048,
};

// All the compressed records of a stream are pieces of one zstd frame, and the records within run across them.
typedef struct Unpacker {
    ZSTD_DCtx *context;
    ZSTD_inBuffer packed;
    bool holds_more; // The last call gave all that it was asked for.
    bool failed;
    uint64_t packed_bytes, unpacked_bytes;
    RecordBuffer out;
} Unpacker;

// A part of a mapped file, or a buffer, that holds no record after `sequence`.
typedef struct PassedBytes {
    uint64_t sequence;
    const Input *input;
    size_t from, to;
    uint8_t *buffer;
} PassedBytes;

static bool is_fed(const Records *records) {
    return records->file->streams.count == 0;
}

static void enter_stream(Records *records, size_t index) {
    records->stream = index;
    if (index >= records->file->streams.count)
        return;
    const PerfStream *stream = &records->file->streams.items[index];
    records->plain.unread = (Cursor){stream->input->bytes, stream->to, stream->from, records->file->big_endian, false};
    records->passed_to = stream->from;
}

Records records_open(const PerfFile *file, const char *phase, Progress *progress) {
    Records records = {.file = file, .progress = progress};
    uint64_t total = 0;
    for (size_t i = 0; i < file->streams.count; i++)
        total += file->streams.items[i].to - file->streams.items[i].from;
    records.awaits_more = is_fed(&records);
    if (records.awaits_more)
        records.offset = PIPE_HEADER_SIZE;
    else
        progress_begin(progress, phase, total);
    enter_stream(&records, 0);
    return records;
}

static void note_damage(Records *records, size_t position, const char *what) {
    if (records->damage.len)
        return;
    strbuf_printf(&records->damage, "At offset 0x%llx", (unsigned long long)records->offset + position);
    if (records->file->streams.count > 1) {
        Str name = str_from(records->file->streams.items[records->stream].input->name);
        strbuf_printf(&records->damage, " of %.*s", STR_ARG(str_basename(name)));
    }
    strbuf_printf(&records->damage, " %s.", what);
}

static void pass_buffer(Records *records, const RecordBuffer *buffer) {
    if (buffer->bytes)
        vec_push(&records->passed, (PassedBytes){records->sequence, .to = buffer->capacity, .buffer = buffer->bytes});
}

static void pass_pages(Records *records) {
    size_t position = records->plain.unread.position;
    const Input *input = records->file->streams.items[records->stream].input;
    // From the start of a page, so that none is left behind between two parts.
    size_t from = records->passed_to / LARGEST_PAGE * LARGEST_PAGE;
    vec_push(&records->passed, (PassedBytes){records->sequence, input, from, position, NULL});
    records->cancelled = !progress_add(records->progress, position - records->passed_to);
    records->passed_to = position;
}

void records_release(Records *records, uint64_t sequence) {
    size_t count = 0;
    for (; count < records->passed.count && records->passed.items[count].sequence < sequence; count++) {
        const PassedBytes *passed = &records->passed.items[count];
        if (passed->input)
            input_release(passed->input, passed->from, passed->to);
        else if (passed->to == BUFFER_SIZE)
            vec_push(&records->spare_buffers, passed->buffer);
        else
            free(passed->buffer);
    }
    vec_drop_first(&records->passed, count);
}

// Returns where `size` more bytes can go. Records that were given out stay where they are.
static uint8_t *make_room(Records *records, RecordBuffer *buffer, size_t size) {
    if (buffer->bytes && size <= buffer->capacity - buffer->unread.size)
        return buffer->bytes + buffer->unread.size;
    size_t kept = cursor_left(&buffer->unread);
    size_t capacity = kept + size <= BUFFER_SIZE ? BUFFER_SIZE : 2 * kept + size;
    bool reuses = capacity == BUFFER_SIZE && records->spare_buffers.count;
    uint8_t *bytes = reuses ? vec_pop(&records->spare_buffers) : memory_alloc(capacity, 1);
    cursor_copy(&buffer->unread, bytes, kept);
    pass_buffer(records, buffer);
    *buffer = (RecordBuffer){bytes, capacity, {.bytes = bytes, .size = kept, .big_endian = records->file->big_endian}};
    return bytes + kept;
}

void records_feed(Records *records, const void *bytes, size_t size) {
    Cursor *unread = &records->plain.unread;
    if (!size || unread->failed)
        return;
    size_t position = unread->position;
    memcpy(make_room(records, &records->plain, size), bytes, size);
    records->offset += position - unread->position;
    unread->size += size;
}

// Returns the size that the record's header states.
static size_t read_header(Cursor *bytes, PerfRecord *record) {
    record->type = cursor_u32(bytes);
    record->misc = cursor_u16(bytes);
    return cursor_u16(bytes);
}

static void unpack_more(Records *records) {
    Unpacker *unpacker = records->unpacker;
    ZSTD_outBuffer out = {make_room(records, &unpacker->out, UNPACK_BYTES), UNPACK_BYTES, 0};
    unpacker->failed = ZSTD_isError(ZSTD_decompressStream(unpacker->context, &out, &unpacker->packed));
    unpacker->out.unread.size += out.pos;
    unpacker->holds_more = out.pos == out.size;
    unpacker->unpacked_bytes += out.pos;
    records->too_large = unpacker->unpacked_bytes > LIMIT_UNPACKED_BYTES ||
                         (unpacker->unpacked_bytes > LIMIT_UNPACK_GRACE &&
                          unpacker->unpacked_bytes / LIMIT_UNPACK_RATIO > unpacker->packed_bytes);
    records->cancelled = progress_cancelled(records->progress);
}

static bool next_unpacked(Records *records, PerfRecord *record) {
    Unpacker *unpacker = records->unpacker;
    while (!unpacker->failed && !records->too_large && !records->cancelled) {
        Cursor bytes = unpacker->out.unread;
        size_t size = read_header(&bytes, record);
        if (!bytes.failed && size < RECORD_HEADER_SIZE) {
            unpacker->failed = true;
            break;
        }
        record->body = cursor_split(&bytes, size - RECORD_HEADER_SIZE);
        if (!bytes.failed) {
            unpacker->out.unread.position = bytes.position;
            return true;
        }
        if (unpacker->packed.pos == unpacker->packed.size && !unpacker->holds_more)
            return false;
        unpack_more(records);
    }
    if (unpacker->failed)
        note_damage(records, records->plain.unread.position,
                    "the compressed data is damaged, and the rest of it is skipped");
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
    if (!records->unpacker)
        return;
    pass_buffer(records, &records->unpacker->out);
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
static void prefetch_ahead(const Cursor *plain, size_t size) {
    size_t ahead = plain->position + MAX(PREFETCH_RECORDS * size, PREFETCH_BYTES);
    if (ahead + CACHE_LINE >= plain->size)
        return;
    __builtin_prefetch(plain->bytes + ahead);
    __builtin_prefetch(plain->bytes + ahead + CACHE_LINE);
}

static bool next_plain(Records *records, PerfRecord *record) {
    Cursor *plain = &records->plain.unread, bytes = *plain;
    if (!cursor_left(&bytes))
        return false;
    size_t size = read_header(&bytes, record);
    if (!bytes.failed && size < RECORD_HEADER_SIZE) {
        note_damage(records, plain->position, "a record is damaged, and all that follows is skipped");
        cursor_fail(plain);
        return false;
    }
    prefetch_ahead(plain, size);
    bool whole = !bytes.failed && size - RECORD_HEADER_SIZE <= cursor_left(&bytes);
    record->body = cursor_split(&bytes, whole ? size - RECORD_HEADER_SIZE : cursor_left(&bytes));
    if (record->type == RECORD_TRACING_DATA || record->type == RECORD_AUXTRACE)
        record->body = cursor_split(&bytes, payload_size(record));
    whole = whole && !bytes.failed;
    if (!whole && records->awaits_more)
        return false;
    if (!whole)
        note_damage(records, plain->position, "the data ends in an incomplete record, which is skipped");
    plain->position = bytes.position;
    return whole || is_compressed(record);
}

static void leave_stream(Records *records) {
    if (records->unpacker && cursor_left(&records->unpacker->out.unread))
        note_damage(records, records->plain.unread.position, "the compressed data ends in an incomplete record");
    free_unpacker(records);
    if (!is_fed(records))
        pass_pages(records);
    enter_stream(records, records->stream + 1);
}

bool records_next(Records *records, PerfRecord *record) {
    while (records->stream < MAX(records->file->streams.count, 1) && !records->cancelled && !records->too_large) {
        if (!records->unpacker || !next_unpacked(records, record)) {
            if (records->plain.unread.position - records->passed_to >= PASS_EVERY && !is_fed(records))
                pass_pages(records);
            if (!next_plain(records, record)) {
                if (records->awaits_more)
                    return false;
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

bool records_check(const Records *records, Error *error) {
    if (records->too_large)
        return error_set(error, "record for a shorter time, or without -z",
                         "the compressed records unpack to more than the limit allows");
    return progress_cancelled(records->progress) ? error_set_cancelled(error) : true;
}

void records_close(Records *records) {
    free_unpacker(records);
    records_release(records, UINT64_MAX);
    while (records->spare_buffers.count)
        free(vec_pop(&records->spare_buffers));
    vec_free(&records->spare_buffers);
    vec_free(&records->passed);
    free(records->plain.bytes);
    strbuf_free(&records->damage);
}
