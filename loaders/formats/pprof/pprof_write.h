// Snapshots as we write them.
#pragma once

#include "loaders/formats/common/format.h"
#include "loaders/formats/pprof/pprof_tables.h"

// Writes our snapshot: an ordinary gzipped pprof file, with all else that we know in its labels and comments.
// Every event is written, under the analysis's filter and transforms, and the file opens on the analysis's own. Of a
// diff, the two sides are written.
bool pprof_write(Analysis *analysis, FILE *out, Progress *progress, Error *error);

typedef struct {
    const Analysis *analysis;
    PprofTables *tables; // Already encoded.
    uint32_t tables_crc;
    IdVec events;   // The event of each sample type.
    IdVec left_out; // Those of them that could not answer the filter.
} SnapshotContent;

// Adds the comments that make a pprof file our snapshot, as fields of the profile.
void snapshot_write(const SnapshotContent *content, StrBuf *out);

// Adds the next few bytes of the file to the buffer that gzip_write was given. Returns false after the last.
typedef bool GzipSource(void *context);

// Writes a gzip file, packing it on all cores. The file has one member, since some readers stop after the first, and
// its bytes do not depend on the number of threads.
// Packs what is in `pending` and all that the source adds, and leaves it empty. The source is called on this thread,
// while others pack. The caller checks the stream for write errors.
void gzip_write(FILE *out, StrBuf *pending, GzipSource *source, void *context);
