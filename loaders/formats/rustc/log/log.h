// A build's log as it was printed: the time lines of all compilers in one list, and what cargo said between them.
#pragma once

#include "loaders/formats/rustc/units/build.h"
#include "loaders/input/input.h"

// Cargo prints "Compiling" once for each package, as its first unit starts. With -v it prints "Running" for each unit.
typedef struct {
    uint32_t line;
    UnitName name;
} Announcement;

typedef VEC(Announcement) AnnouncementVec;

// One "Finished" line.
typedef struct {
    uint32_t line;
    int64_t elapsed; // Or TIME_UNKNOWN.
} Finish;

typedef struct {
    PassVec passes;
    AnnouncementVec packages, commands;
    VEC(Finish) finishes;
} BuildLog;

// Texts go to the build's strings, and damaged lines to its notes. Fails if there is no time line.
// The log is to be released either way.
bool log_read(BuildLog *log, RustBuild *build, const Input *input, Progress *progress, Error *error);

// Whether the line is cargo's "Compiling NAME vVERSION", or the like.
bool log_line_announces(Str line);

void log_free(BuildLog *log);

// Finds the units that were not compiled in the logged build. For a unit that is up to date, cargo prints the messages
// that it has kept, time lines included, in one unbroken block and with nothing to say so.
// Sets `replayed` where the log or file times give it away. Units have their totals and are in order of first line.
void log_mark_replays(RustBuild *build, const BuildLog *log);
