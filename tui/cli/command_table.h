// The table of commands, which feeds the parser, --help and the completions.
#pragma once

#include "tui/cli/options.h"

typedef enum {
    OPERANDS_FILES,    // Any number; none means ./perf.data.
    OPERANDS_FUNCTION, // A function, then files.
    OPERANDS_PAIR,     // Two files, or one that holds both sides.
    OPERANDS_ONE,      // One file.
    OPERANDS_PROGRAM,  // Another program's arguments, which are passed on.
    OPERANDS_TARGET,   // A command to record, which -p or -a makes optional.
} Operands;

typedef struct Command {
    const char *name; // Empty for the one that runs when none is named.
    const char *usage, *summary;
    Operands operands;
    int (*run)(const Options *options);
    const char *details; // For the command's own --help: what it does, and an example. May be NULL.
} Command;

// Row 0 is the explorer. Returns NULL past the last.
const Command *command_at(size_t index);

// Returns NULL if there is none.
const Command *command_find(const char *name);
