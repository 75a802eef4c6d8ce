// Makes the annotation of one function.
#pragma once

#include "loaders/annotate/listing/annotated_code.h"

// Reads binaries and sources, so it blocks. It retains the analysis. Returns NULL only when cancelled.
Annotation *annotation_make(Analysis *analysis, const Subject *subject, Progress *progress);

// Accepts NULL.
void annotation_free(Annotation *annotation);
