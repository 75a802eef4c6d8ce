// Guesses which package each untangled invocation compiled, from where it starts in the log.
//
// A compiler starts soon after cargo announces it. Without -v, only a package's first unit is announced, so a library
// that follows its build script is recognised by starting after one has been linked.
#pragma once

#include "loaders/formats/rustc/log/log.h"

// Gives a name and candidates to each unit that has neither. Units are in order of first line. A unit
// with many candidates gets no name; the likeliest comes first among them.
void guess_names(RustBuild *build, const BuildLog *log);
