// Writes our snapshot: an ordinary gzipped pprof file, with all else that we know in its labels and comments.
#pragma once

#include "loaders/formats/common/format.h"

// Every event is written, under the analysis's filter and transforms, and the file opens on the analysis's own. Of a
// diff, the two sides are written.
bool pprof_write(Analysis *analysis, FILE *out, Progress *progress, Error *error);
