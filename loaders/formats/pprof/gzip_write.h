// Writes a gzip file, packing it on all cores. The file has one member, since some readers stop after the first, and
// its bytes do not depend on the number of threads.
#pragma once

#include "core/base/str.h"

#include <stdio.h>

// Zeroed but for `out`, it is ready. The caller checks the stream for write errors.
typedef struct {
    FILE *out;
    StrBuf pending; // The caller adds its bytes here.
    uint64_t size;  // Of what has been packed.
    uint32_t crc;
} GzipWriter;

// Packs what is pending, once there is enough of it. Cheap until then.
void gzip_drain(GzipWriter *writer);

// Packs the rest and ends the file.
void gzip_finish(GzipWriter *writer);

void gzip_free(GzipWriter *writer);
