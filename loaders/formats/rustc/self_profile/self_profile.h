// Reads rustc's self-profiles as units, with measured passes and with the cost of each item in each pass.
//
// An event's self time is charged to the nearest enclosing event, itself included, that names an item. The unit's total
// is the time of the compiler's main thread without the profiler's own work. LLVM's threads are parallel passes.
#pragma once

#include "loaders/formats/rustc/units/build.h"
#include "loaders/input/input.h"

// A file, or a folder that holds some.
bool self_profile_recognise(const Input *input);

#define LLVM_TRACE_PASS "llvm_dump_timing_file" // The compiler writes the trace of -Zllvm-time-trace.

// What is known only as the compiler ends. Either may be NULL.
typedef struct {
    const char *root_file;   // The crate's source, which gives items their lines.
    const Input *llvm_trace; // It has the generation of machine code by function, and a self-profile only by module.
} CompilerFiles;

// Adds a unit for each file.
bool self_profile_load(RustBuild *build, const Input *input, CompilerFiles files, Progress *progress, Error *error);
