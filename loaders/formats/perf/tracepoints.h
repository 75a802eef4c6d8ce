// Names tracepoints from the kernel's descriptions of them, which is all that older piped recordings have.
#pragma once

#include "loaders/formats/perf/file.h"

// Only attrs without a name are named.
void tracepoints_name(PerfFile *file);
