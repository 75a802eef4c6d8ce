// From the flat passes of a build to its tree.
#pragma once

#include "core/base/progress.h"
#include "core/model/builder.h"
#include "loaders/formats/rustc/units/build.h"

// Works out which pass ran inside which. A pass is printed when it ends, so its children come just before it.
//
// Old logs show depth by indentation. Otherwise the catalogue decides, and where it does not know a name, memory does:
// a pass holds the lines before it that began with at least as much memory and whose times fit into its own.
// Sets each pass's `parent`, marks as parallel those that cannot have run in turn within it, and sets `finished` and
// `total` of each unit that has no total yet.
void nest_passes(RustBuild *build);

// Turns a build into stacks of crate > unit > pass > sub-pass > query > item, with an event for each run and a thread
// for each unit.
// Also passes on the build's notes and facts. Returns false when cancelled.
bool tree_add_build(Builder *builder, RustBuild *build, Progress *progress);
