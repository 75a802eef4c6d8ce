// What crates and units are called in the tree and in reports. Labels hold no hash or time, and a version only where a
// build has two of one package, so that they match from build to build.
#pragma once

#include "loaders/formats/rustc/units/build.h"

typedef struct {
    StrId crate; // "syn".
    StrId unit;  // "syn (build script)", distinct within a run.
} UnitLabels;

// One for each unit and then one for each job, in the build's strings. Released with free().
UnitLabels *labels_make(RustBuild *build);

// Rivals are the candidates other than the package that the unit is named after.
size_t labels_count_rivals(const CompileUnit *unit);

// Adds at most `limit` of them, separated by commas, and then "+N" for the rest.
void labels_add_rivals(const RustBuild *build, const CompileUnit *unit, size_t limit, StrBuf *out);
