// speedscope's JSON: a table of frames, and profiles that are either weighted stacks or opens and closes of frames.
// What the format has no place for goes into members named "perfwalk", which its schema allows.
#pragma once

#include "loaders/formats/common/format.h"

// Writes a sampled profile for each thread. Fails for a diff.
bool speedscope_write(Analysis *analysis, FILE *out, Progress *progress, Error *error);
