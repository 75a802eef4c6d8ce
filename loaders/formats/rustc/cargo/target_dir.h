// What cargo's target directory remembers of past builds. Cargo keeps each unit's messages, time lines included, in
// PROFILE/.fingerprint/PACKAGE-HASH/output-KIND-TARGET, in order to print them again when the unit is up to date.
// Its newer layout has them in PROFILE/build/PACKAGE/HASH/fingerprint. With `build.build-dir`, that directory has them.
#pragma once

#include "core/base/error.h"
#include "core/base/progress.h"
#include "loaders/formats/rustc/units/build.h"

typedef struct {
    CompileUnit unit;     // Without passes for the run of a build script.
    int64_t began, ended; // File times, since 1970.
    StrId folder;         // Of its profile, such as "debug".
    StrId flags;          // RUSTFLAGS.
    uint64_t compiler;    // Cargo's hash of it; 0 if the unit did not get far enough to tell.
} StoredUnit;

typedef struct {
    VEC(StoredUnit) units;
    bool times_hold; // File times agree with the units' totals. Copying a directory loses them.
} TargetDir;

// Whether the directory is a target directory, a profile's folder in one, or a project that has one.
bool target_dir_recognise(const char *path);

// Texts go to the build's strings. Finding nothing is no failure. The result is to be released either way.
bool target_dir_read(TargetDir *target, RustBuild *build, const char *path, Progress *progress, Error *error);

// Moves a unit into the build. Its start is counted from `origin`, if file times hold.
CompileUnit *target_dir_take(const TargetDir *target, StoredUnit *stored, int64_t origin, RustBuild *build);

void target_dir_free(TargetDir *target);

// Tells apart the builds that have left units in one target directory: by profile, compiler and RUSTFLAGS, and, where
// file times hold, by the pauses between runs of cargo.
// Moves every unit into the build, with its run. The newest run is the first.
void target_dir_take_all(TargetDir *target, RustBuild *build);
