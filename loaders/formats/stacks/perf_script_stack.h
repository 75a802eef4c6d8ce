// Collects the frames of one `perf script` sample, which come innermost first, and makes a stack of them.
#pragma once

#include "core/model/builder.h"

// What one distinct line stands for.
typedef struct {
    uint64_t address;
    ModuleId module;
    uint32_t first, count; // In `locations`, outermost first. A JIT's symbol can name a whole inline chain.
    bool inlined;
} ScriptLine;

// One line of the current sample, with the source line that followed it.
typedef struct {
    uint32_t line;
    StrId file;
    uint32_t file_line;
    bool inlined;
} ScriptCall;

// Zeroed but for the builder, it is ready.
typedef struct {
    Builder *builder;
    StrPool texts;
    VEC(ScriptLine) lines; // For each of `texts` but the empty one.
    VEC(Location) locations;
    IdVec location_ids; // For each of `locations`, or NO_ID until it is used as it is.
    VEC(ScriptCall) calls;
    StrBuf name;
} ScriptStack;

// Adds the frame if the same line has been added before, which is the common case and needs no parsing.
bool perf_script_stack_add_known(ScriptStack *stack, Str line);

// Returns false if the line is no frame.
bool perf_script_stack_add(ScriptStack *stack, Str line);

// Takes a line of -F +srcline, which describes the frame before it.
void perf_script_stack_add_source(ScriptStack *stack, Str line);

// The frames so far, under `root`, which may be NO_ID. The next frame starts a new stack.
StackId perf_script_stack_take(ScriptStack *stack, StackId root);

void perf_script_stack_free(ScriptStack *stack);
