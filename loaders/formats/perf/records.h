// Walks perf records in the order in which they were written, and unpacks the compressed ones. They come from the
// file's streams or, if it has none, from bytes that are handed in. A record's bytes last until it is released.
#pragma once

#include "loaders/formats/perf/file.h"

#define CACHE_LINE 64u

typedef struct {
    uint32_t type;
    uint16_t misc;
    Cursor body;       // For TRACING_DATA and AUXTRACE, the payload that follows the record.
    uint64_t sequence; // Counts records from 1.
} PerfRecord;

// Holds records that no mapped file does.
typedef struct {
    uint8_t *bytes;
    size_t capacity;
    Cursor unread;
} RecordBuffer;

typedef struct {
    const PerfFile *file;
    Progress *progress;
    size_t stream;
    RecordBuffer plain; // The current stream. For a file, only the cursor is set.
    uint64_t offset;    // Of that cursor's first byte in the stream.
    bool awaits_more;   // More bytes may yet be handed in.
    size_t passed_to;
    uint64_t sequence;
    struct Unpacker *unpacker;
    VEC(struct PassedBytes) passed; // Oldest first.
    VEC(uint8_t *) spare_buffers;
    StrBuf damage; // A sentence for the first place where reading had to stop, or empty.
    bool too_large, cancelled;
} Records;

// For a file, this begins a phase of `progress`.
Records records_open(const PerfFile *file, const char *phase, Progress *progress);

// Copies bytes of the stream, which may be cut anywhere. Once records_next has been called, it must have returned false
// before more are handed in. Clear `awaits_more` after the last.
void records_feed(Records *records, const void *bytes, size_t size);

// Returns false when there is no whole record left, and when reading must be given up, which records_check tells.
bool records_next(Records *records, PerfRecord *record);

// The record whose header is at `bytes`, which records_next has given before.
static inline PerfRecord records_recall(const PerfFile *file, const uint8_t *bytes, uint64_t sequence) {
    Cursor header = {.bytes = bytes, .size = RECORD_HEADER_SIZE, .big_endian = file->big_endian};
    PerfRecord record = {.type = cursor_u32(&header), .sequence = sequence};
    record.misc = cursor_u16(&header);
    size_t size = cursor_u16(&header);
    record.body = (Cursor){bytes + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE, .big_endian = file->big_endian};
    return record;
}

// Lets the records before `sequence` leave memory.
void records_release(Records *records, uint64_t sequence);

bool records_check(const Records *records, Error *error);
void records_close(Records *records);
