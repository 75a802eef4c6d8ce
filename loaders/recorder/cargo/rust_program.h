// Gets a Cargo project's programs ready to be recorded. Cargo builds them with debug info, in a target directory of its
// own. Each runner that it could choose is replaced by one that only notes how the program would have been run, so
// cargo itself decides on the programs, their order, their runner, their arguments and their environment.
#pragma once

#include "core/base/error.h"
#include "core/base/process.h"
#include "loaders/recorder/cargo/cargo_runs.h"

typedef struct {
    ProcessPlan plan; // Runs the program as cargo would; or several, as for tests, one after the other.
    const char *name; // For messages.
    bool is_optimized;
    bool skips_doc_tests; // Cargo would have run rustdoc, which deletes its programs at once.
    int build_status;     // Cargo's exit status if the build failed, and otherwise 0.

    // Private: what the plan points to.
    CargoCall call;
    CargoRuns runs;
    const char *mode; // For tests and benchmarks; NULL for `run`.
    const char *helper_words[5];
    FILE *runs_file;
} RustProgram;

// Whether cargo takes these words, which end with NULL, for run, test or bench. It is asked about aliases.
bool rust_program_is_run_by(const char *const *cargo_words);

// Cargo's messages go to the terminal. The program is to be released either way.
bool rust_program_build(RustProgram *program, const char *const *cargo_words, Error *error);

// The wait status that cargo would have had, from that of the plan. A zeroed program changes nothing.
int rust_program_status(const RustProgram *program, int wait_status);

void rust_program_free(RustProgram *program);
