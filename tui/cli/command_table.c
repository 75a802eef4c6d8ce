#include "tui/cli/command_table.h"

#include "tui/cli/run.h"

static const Command commands[] = {
    {"", "[FILE...]", "Explore; off a terminal, as hot", OPERANDS_FILES, run_default, NULL},
    {"info", "[FILE...]", "What was recorded, and what was skipped", OPERANDS_FILES, run_info,
     "Prints the command that was recorded, the host, the events, what was lost, and notes on what was skipped or "
     "assumed."},
    {"hot", "[FILE...]", "What to change, best first", OPERANDS_FILES, run_hot,
     "Prints the findings: the lines, calls and waits that cost most, and what cannot be seen. This is the place to "
     "start.\nExample: perfwalk hot --focus module:libssl perf.data"},
    {"tree", "[FILE...]", "The call tree", OPERANDS_FILES, run_tree,
     "Prints the call tree, with the total and own cost of each call.\nExample: perfwalk tree --callers --threshold 2"},
    {"top", "[FILE...]", "Functions by their own cost", OPERANDS_FILES, run_top,
     "Prints each function with its own cost, and its cost with all that it calls.\nExample: perfwalk top -n 10 --time "
     "2-5"},
    {"waits", "[FILE...]", "Where threads waited, and for whom", OPERANDS_FILES, run_waits,
     "Prints the costliest waits with their kind and line, who ended each, and what that thread was doing meanwhile. "
     "Other commands show the same time with --event wall-time.\nExample: perfwalk waits --comm worker"},
    {"symbols", "[FILE...]", "Why names or stacks are missing, and the fixes", OPERANDS_FILES, run_symbols,
     "Lists why frames have no name or stacks are broken, costliest cause first, each with the command that mends it."},
    {"annotate", "FUNCTION [FILE]", "A function's lines and instructions", OPERANDS_FUNCTION, run_annotate,
     "Prints a function's source and assembly with the cost of each line. FUNCTION is its name, a part that only it "
     "has, or MODULE!NAME.\nExample: perfwalk annotate --show source parse"},
    {"types", "[FILE]", "The data types and fields that are touched", OPERANDS_FILES, run_types,
     "Prints the types and fields that the sampled instructions read and write. It needs x86-64 code with debug info."},
    {"crates", "LOG|TARGET_DIR", "A Rust build's crates, critical path and items", OPERANDS_ONE, run_crates,
     "Says which crates a Rust build spent its time on, and which of them decided how long it took, from a record of "
     "perfwalk cargo, a -Z time-passes log, a target directory, a timings page or self-profiles."},
    {"diff", "[BEFORE AFTER]", "Compare two profiles, or the last two", OPERANDS_PAIR, run_diff,
     "Explores what grew and what shrank between two profiles, or the last two recordings in this folder; off a "
     "terminal, prints it. With -o or --to it exports "
     "the comparison.\nExample: perfwalk diff -o change.svg old.data new.data"},
    {"export", "--to FORMAT [FILE...]", "Write a profile for other tools", OPERANDS_FILES, run_export,
     "Writes what the filters select as folded, svg, speedscope or pprof. The name after -o can stand in for "
     "--to.\nExample: perfwalk export -o flame.svg"},
    {"record", "-p PID|-a|-- COMMAND...", "Record a profile, and open it", OPERANDS_TARGET, run_record,
     "Records a command, a running process or the whole machine until it ends or you press Ctrl-C, and opens the "
     "profile.\nExample: perfwalk record --duration 10 -p 1234"},
    {"live", "-p PID|-a|-- COMMAND...", "Explore a program while it runs", OPERANDS_TARGET, run_live,
     "Records a command, a running process or the whole machine, and shows its last seconds as they pass. With - it "
     "reads the output of perf record -o - instead.\nExample: perfwalk live -p $(pidof redis-server)"},
    {"cargo", "build|check|...", "Time a cargo build's passes, and open it", OPERANDS_PROGRAM, run_cargo,
     "Runs cargo with the arguments that follow, times each compiler pass of each crate, and opens the "
     "result. With --items, it goes on to your functions, constants and derives.\nExample: perfwalk cargo --items "
     "build --release"},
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
