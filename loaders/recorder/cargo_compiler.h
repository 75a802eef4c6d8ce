// Starts a compiler with pass timing turned on, which takes unstable flags, and learns beforehand which ones it has.
#pragma once

#include "core/base/str.h"
#include "core/base/vec.h"

#include <sys/types.h>

// Ends with a NULL that `count` includes.
typedef VEC(char *) Words;

typedef struct {
    pid_t pid;
    int out, err; // Its standard output and error, to read from.
} Compiler;

// The first `program_words` of the command name the compiler, perhaps behind wrappers. What is learnt about it is kept
// in `folder` for later calls. Returns false, with errno set, if no process could be made.
bool cargo_compiler_start(Compiler *compiler, const Words *command, size_t program_words, Str crate_name,
                          const char *folder);

// Replaces this process with the command, unchanged.
_Noreturn void cargo_compiler_exec(const Words *command);
