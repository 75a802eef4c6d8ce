// Finds the units of a target directory in a log. A unit belongs to the log if all its lines are there, in order, so
// units of other builds drop out. Where two units printed the very same line, it may be credited to the wrong one;
// the units' own figures are unaffected.
#pragma once

#include "loaders/formats/rustc/cargo/target_dir.h"
#include "loaders/formats/rustc/log/log.h"

// Moves the units that it finds into the build, with line numbers, and removes their lines from the log's passes.
// Returns how many it found.
size_t target_match(TargetDir *target, BuildLog *log, RustBuild *build);
