// The page that `cargo build --timings` writes. It names and times every unit, to 10 ms, and knows no passes.
#pragma once

#include "loaders/formats/rustc/units/build.h"
#include "loaders/input/input.h"

bool timings_recognise(Str head);

// Adds the page's units to the build as jobs, which have no units yet. Of what each needs, the page tells only what it
// waited for last. Fails if the page has no unit.
bool timings_read(RustBuild *build, const Input *input, Error *error);

// Takes back what timings_read added.
void timings_forget(RustBuild *build);

// Reads the page as a build of its own.
bool timings_load(RustBuild *build, const Input *input, Error *error);
