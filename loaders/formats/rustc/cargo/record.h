// The JSON Lines that `perfwalk cargo` writes, as docs/rust-builds.md specifies them. Users keep these files: keys and
// kinds of record may be added, but any other change needs a new RECORD_VERSION, and old versions must still be read.
#pragma once

#include "loaders/formats/rustc/units/time_line.h"
#include "loaders/input/input.h"

#define RECORD_FORMAT "perfwalk-cargo"
#define RECORD_VERSION 1

typedef struct {
    const char *id; // Distinct for each run of the compiler in one build.
    const char *package, *version;
    UnitKind kind;
    Str target;
    bool tests_bin;
} RecordedUnit;

// Each appends one line to `fd` with a single write, so that processes can share a file that was opened for
// appending, and returns false with errno set if that fails. Times count from the start of the build.
bool record_build(int fd, char *const *command, int64_t started_at);
bool record_pass(int fd, const RecordedUnit *unit, const TimeLine *pass, int64_t arrival);
bool record_unit_end(int fd, const RecordedUnit *unit, int64_t start, int64_t end, int status);
bool record_build_end(int fd, int64_t duration, int status);

bool record_recognise(Str head);
bool record_load(RustBuild *build, const Input *input, Progress *progress, Error *error);
