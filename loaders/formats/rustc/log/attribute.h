// Reads a log and tells which unit each line is from, as exactly as the evidence allows: from the target directory
// where that has the line, and otherwise by untangling, with names from a timings page or from cargo's own lines.
#pragma once

#include "loaders/formats/rustc/units/build.h"
#include "loaders/input/input.h"

// `target_dir` and `timings` may be NULL. Without a target directory, one is looked for beside the log.
bool attribute_log(RustBuild *build, const Input *input, const char *target_dir, const char *timings,
                   Progress *progress, Error *error);
