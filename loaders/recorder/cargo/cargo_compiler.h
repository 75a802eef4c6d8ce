// Starts a compiler with pass timing turned on, which takes unstable flags, and learns beforehand which ones it has.
#pragma once

#include "core/base/process.h"

typedef struct {
    const char *const *command; // Ends with NULL.
    size_t program_words;       // Those at its start that name the compiler, perhaps behind wrappers.
    Str crate_name;
    const char *folder;         // Keeps what is learnt about the compiler for later calls.
    const char *profile_folder; // Takes a self-profile, or is NULL.
    bool optimises;             // Otherwise LLVM's passes are not worth what it costs to profile them.
} CompilerPlan;

// Its standard output and error are pipes. Returns false, with errno set, if it cannot be run.
bool cargo_compiler_start(Process *compiler, const CompilerPlan *plan);

// Replaces this process with the command, unchanged.
_Noreturn void cargo_compiler_exec(const char *const *command);
