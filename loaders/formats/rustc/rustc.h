// The ways in which a Rust build reaches perfwalk: a log, a target directory, a timings page, a record, and
// self-profiles.
#pragma once

#include "loaders/formats/common/format.h"
#include "loaders/formats/rustc/units/build.h"

extern const Format time_passes_format, cargo_target_format, cargo_timings_format, cargo_record_format,
    self_profile_format;

// Reads the input as one of these formats; any other is taken to be a log. The build is to be released either way.
bool rustc_read(RustBuild *build, const Format *format, const Input *input, const LoadOptions *options,
                Progress *progress, Error *error);
