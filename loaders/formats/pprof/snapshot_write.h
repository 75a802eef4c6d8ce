// Writes the comments that make a pprof file our snapshot.
#pragma once

#include "loaders/formats/pprof/pprof_tables.h"

typedef struct {
    const Analysis *analysis;
    PprofTables *tables; // Already encoded.
    uint32_t tables_crc;
    IdVec events;   // The event of each sample type.
    IdVec left_out; // Those of them that could not answer the filter.
} SnapshotContent;

// Adds the comments as fields of the profile.
void snapshot_write(const SnapshotContent *content, StrBuf *out);
