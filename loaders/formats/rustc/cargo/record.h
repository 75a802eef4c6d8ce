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
    bool tests_bin, member;
} RecordedUnit;

// A unit's place in cargo's graph. Outputs are named by any text that is distinct within the build.
typedef struct {
    const char *output;
    StrPool needs, needs_metadata; // The outputs of other units that it takes whole, or only the metadata of.
    bool links;                    // The run of a script whose results go to its dependents' scripts.
} RecordedNeeds;

// How a unit's process ended. `metadata` and `cpu` may be TIME_UNKNOWN.
typedef struct {
    int64_t start, end, metadata, cpu;
    int status;
} RecordedEnd;

// Each appends one line to `fd` with a single write, so that processes can share a file that was opened for
// appending, and returns false with errno set if that fails. Times count from the start of the build.
bool record_build(int fd, const char *const *command, int64_t started_at, size_t cores);
bool record_unit_start(int fd, const RecordedUnit *unit, const RecordedNeeds *needs, int64_t start);
bool record_pass(int fd, const RecordedUnit *unit, const TimeLine *pass, int64_t arrival);
// `profiled` is the unit's self-profile, read as a build; it has no unit if that failed.
bool record_items(int fd, const RecordedUnit *unit, const RustBuild *profiled);
bool record_unit_end(int fd, const RecordedUnit *unit, RecordedEnd end);
bool record_build_end(int fd, int64_t duration, int status);

bool record_recognise(Str head);
bool record_load(RustBuild *build, const Input *input, Progress *progress, Error *error);
