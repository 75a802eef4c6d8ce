// Turns a build into stacks of crate > unit > pass > sub-pass > query > item, with an event for each run and a thread
// for each unit.
#pragma once

#include "core/base/progress.h"
#include "core/model/builder.h"
#include "loaders/formats/rustc/units/build.h"

// Also passes on the build's notes and facts. Returns false when cancelled.
bool tree_add_build(Builder *builder, RustBuild *build, Progress *progress);
