// The page that `cargo build --timings` writes. It names and times every unit, to 10 ms, and knows no passes.
#pragma once

#include "loaders/formats/rustc/units/build.h"
#include "loaders/input/input.h"

typedef struct {
    UnitName name;
    int64_t start, duration;
    int64_t frontend; // How long until its metadata was ready; 0 if not told.
} TimedUnit;

typedef VEC(TimedUnit) TimedUnitVec;

bool timings_recognise(Str head);

// Texts go to the build's strings. Fails if the page has no unit.
bool timings_read(TimedUnitVec *units, RustBuild *build, const Input *input, Error *error);

// Reads the page as a build of its own.
bool timings_load(RustBuild *build, const Input *input, Error *error);
