// Walks the records of a file in the order in which they were written, unpacking the compressed ones. Pages that have
// been passed are released.
#pragma once

#include "loaders/formats/perf/file.h"

#define CACHE_LINE 64u

typedef struct {
    uint32_t type;
    uint16_t misc;
    Cursor body;       // For TRACING_DATA and AUXTRACE, the payload that follows the record.
    uint64_t sequence; // Counts records from 1.
    bool transient;    // The body is overwritten by the next record; otherwise it lasts as long as the file.
} PerfRecord;

typedef struct {
    const PerfFile *file;
    Progress *progress;
    bool reads_bodies; // Of samples too, so they are worth fetching ahead.
    bool keep_pages;   // The caller still reads earlier records, and calls records_release itself.
    size_t stream;
    Cursor plain; // What is left of the current stream.
    size_t released, reported;
    uint64_t sequence;
    struct Unpacker *unpacker;
    StrBuf damage; // A sentence for the first place where reading had to stop, or empty.
    bool too_large, cancelled;
} Records;

// Begins a phase of `progress`.
Records records_open(const PerfFile *file, const char *phase, Progress *progress);

// Returns false at the end, and when reading must be given up, which records_close tells.
bool records_next(Records *records, PerfRecord *record);

void records_release(Records *records);
bool records_close(Records *records, Error *error);
