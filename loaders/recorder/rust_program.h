// Gets a Cargo project's program ready to be recorded. Cargo builds it with debug info, in a target directory of its
// own, and is given a runner that only notes how each program would have been run.
#pragma once

#include "core/base/arena.h"
#include "core/base/error.h"
#include "core/base/process.h"
#include "core/base/vec.h"

typedef VEC(const char *) WordList;

typedef struct {
    ProcessPlan plan; // Runs the program as cargo would; or several, as for tests, one after the other.
    const char *name; // For messages.
    bool is_optimized;

    // Private: what the plan points to.
    Arena texts;
    WordList arguments, environment;
} RustProgram;

// Whether these words for cargo are run, test or bench, perhaps after a +toolchain.
bool rust_program_is_run_by(const char *const *cargo_words);

// Cargo's messages go to the terminal. The program is to be released either way.
bool rust_program_build(RustProgram *program, const char *const *cargo_words, Error *error);
void rust_program_free(RustProgram *program);
