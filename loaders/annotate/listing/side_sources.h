// The source files of each side of a diff, as they were when it was recorded. The two builds may lie in different
// folders, and a side need have no samples in a file to be asked for it. It reads files, so it blocks.
#pragma once

#include "core/findings/changes.h"
#include "loaders/annotate/listing/source.h"

typedef struct SideSources SideSources;

// The analysis must be a diff, and outlive the result.
SideSources *side_sources_new(const Analysis *analysis, Progress *progress);

// `file` may be either side's name for it. The lines last as long as the sources.
SourceFile side_sources_read(SideSources *sources, size_t series, StrId file);

// Gives only text that is known to be right.
SideReader side_sources_reader(SideSources *sources);

// Accepts NULL.
void side_sources_free(SideSources *sources);
