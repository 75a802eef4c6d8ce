// The programs that cargo would have run, as notes in a file, and perfwalk in the role that runs them from such a file:
//
//     perfwalk CARGO_RUNS_OPTION MODE FILE
//
// No shell and no command line is involved, so each program gets its environment whole, and nobody else sees it.
// For each program the file has, ended by NULs: its directory, its number of words, those, its environment, and "".
#pragma once

#include "loaders/recorder/cargo/cargo_call.h"

#define CARGO_RUNS_OPTION "--run-as-cargo"
#define CARGO_RUNS_FAIL_FAST "fail-fast"       // The first program that fails is the last.
#define CARGO_RUNS_NO_FAIL_FAST "no-fail-fast" // All are run.

// A shell script that adds a note on its own run to the file that "%s" names.
#define CARGO_RUNS_NOTING_SCRIPT "{ printf '%%s\\0' \"$PWD\" $# \"$@\"; cat /proc/$$/environ; printf '\\0'; } >>%s\n"

typedef struct {
    const char *directory;
    WordList words, environment; // Each ends with a NULL that `count` includes.
} CargoRun;

typedef VEC(CargoRun) CargoRuns;

// Adds the file's runs. Their texts go to the arena.
bool cargo_runs_read(CargoRuns *runs, const char *path, Arena *texts);
bool cargo_runs_write(const CargoRuns *runs, int fd);
void cargo_runs_free(CargoRuns *runs);

// The wait status that cargo has in this mode after a program has ended with `wait_status`.
int cargo_runs_status(const char *mode, int wait_status);

bool cargo_runs_requested(int argc, char **argv);

// Returns the exit status that cargo would have.
int cargo_runs_main(char **argv);
