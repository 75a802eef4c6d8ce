// Writes a gzip file, packing it on all cores. The file has one member, since some readers stop after the first, and
// its bytes do not depend on the number of threads.
#pragma once

#include "core/base/str.h"

#include <stdio.h>

// Adds the next few bytes of the file to the buffer that gzip_write was given. Returns false after the last.
typedef bool GzipSource(void *context);

// Packs what is in `pending` and all that the source adds, and leaves it empty. The source is called on this thread,
// while others pack. The caller checks the stream for write errors.
void gzip_write(FILE *out, StrBuf *pending, GzipSource *source, void *context);
