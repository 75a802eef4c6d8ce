// Sorts the mixed time lines of several compilers into invocations. This is a guess: a beam search for the reading of
// the log that odds.h finds most likely.
#pragma once

#include "core/base/progress.h"
#include "loaders/formats/rustc/units/build.h"

// Adds a nameless unit for each invocation, in order of first line. `complete` says that the log shows the end of the
// build, so that every compiler should have finished. Returns false when cancelled.
bool untangle(RustBuild *build, const Pass *passes, size_t count, bool complete, Progress *progress);
