// Tells apart the builds that have left units in one target directory: by profile, compiler and RUSTFLAGS, and, where
// file times hold, by the pauses between runs of cargo.
#pragma once

#include "loaders/formats/rustc/target_dir.h"

// Moves every unit into the build, with its run. The newest run is the first.
void target_runs_take_all(TargetDir *target, RustBuild *build);
