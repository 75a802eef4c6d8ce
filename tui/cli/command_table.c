#include "tui/cli/command_table.h"

#include "tui/cli/run.h"

static const Command commands[] = {
    {"", "[FILE...]", "Explore; off a terminal, print the hot paths", OPERANDS_FILES, run_default},
    {"info", "[FILE...]", "What was recorded, and what was skipped", OPERANDS_FILES, run_info},
    {"hot", "[FILE...]", "The hot paths", OPERANDS_FILES, run_hot},
    {"tree", "[FILE...]", "The call tree", OPERANDS_FILES, run_tree},
    {"top", "[FILE...]", "Functions by their own cost", OPERANDS_FILES, run_top},
    {"symbols", "[FILE...]", "Why names or stacks are missing, and the fixes", OPERANDS_FILES, run_symbols},
    {"annotate", "FUNCTION [FILE]", "A function's lines and instructions", OPERANDS_FUNCTION, run_annotate},
    {"types", "[FILE]", "The data types and fields that are touched", OPERANDS_FILES, run_types},
    {"crates", "LOG|TARGET_DIR", "The crate of each compiler pass", OPERANDS_ONE, run_crates},
    {"diff", "BEFORE AFTER", "Compare two profiles", OPERANDS_PAIR, run_default},
    {"export", "--to FORMAT [FILE...]", "Write a profile for other tools", OPERANDS_FILES, run_export},
    {"record", "-p PID|-a|-- COMMAND...", "Record a profile, and open it", OPERANDS_TARGET, run_record},
    {"cargo", "build|check|...", "Time a cargo build's passes, and open it", OPERANDS_PROGRAM, run_cargo},
};

const Command *command_at(size_t index) {
    return index < COUNT_OF(commands) ? &commands[index] : NULL;
}

const Command *command_find(const char *name) {
    for (size_t i = 1; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    return NULL;
}
