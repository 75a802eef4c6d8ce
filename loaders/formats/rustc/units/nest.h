// Works out which pass ran inside which. A pass is printed when it ends, so its children come just before it.
//
// Old logs show depth by indentation. Otherwise the catalogue decides, and where it does not know a name, memory does:
// a pass holds the lines before it that began with at least as much memory and whose times fit into its own.
#pragma once

#include "loaders/formats/rustc/units/build.h"

// Sets each pass's `parent`, marks as parallel those that cannot have run in turn within it, and sets `finished` and
// `total` of each unit that has no total yet.
void nest_passes(RustBuild *build);
