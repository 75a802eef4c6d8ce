// The ways to tell which unit a line of a log is from. attribute.h chooses among them.
#pragma once

#include "core/base/progress.h"
#include "loaders/formats/rustc/cargo/target_dir.h"
#include "loaders/formats/rustc/log/log.h"
#include "loaders/formats/rustc/units/build.h"

// Finds the units of a target directory in a log. A unit belongs to the log if all its lines are there, in order, so
// units of other builds drop out. Where two units printed the very same line, it may be credited to the wrong one;
// the units' own figures are unaffected.
// Moves the units that it finds into the build, with line numbers, and removes their lines from the log's passes.
// Returns how many it found.
size_t target_match(TargetDir *target, BuildLog *log, RustBuild *build);

// Sorts the mixed time lines of several compilers into invocations. This is a guess: a beam search for the reading of
// the log that odds.h finds most likely.
// Adds a nameless unit for each invocation, in order of first line. `complete` says that the log shows the end of the
// build, so that every compiler should have finished. Returns false when cancelled.
bool untangle(RustBuild *build, const Pass *passes, size_t count, bool complete, Progress *progress);

// Names untangled invocations after the units of the same build's timings page. The two agree, roughly, on how long
// each unit took and on the order in which units began and ended. The names remain guesses.
// The page's units are the build's jobs. Gives a start and a job to each unit that it can pair, and to inexact ones a
// name and candidates. Units are in order of first line. Returns false, having changed nothing, if the page seems to be
// of another build.
bool timings_match(RustBuild *build, const BuildLog *log);

// Guesses which package each untangled invocation compiled, from where it starts in the log.
//
// A compiler starts soon after cargo announces it. Without -v, only a package's first unit is announced, so a library
// that follows its build script is recognised by starting after one has been linked.
// Gives a name and candidates to each unit that has neither. Units are in order of first line. A unit
// with many candidates gets no name; the likeliest comes first among them.
void guess_names(RustBuild *build, const BuildLog *log);
