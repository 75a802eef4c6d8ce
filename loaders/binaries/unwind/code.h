// What the binaries of a recording say about the places in them: how to unwind from there, whether a call can return
// there, and whether a thread starts there. Any thread may ask. Addresses are recorded ones: see ModuleKind.
#pragma once

#include "loaders/binaries/binaries.h"
#include "loaders/binaries/unwind/rule.h"
#include "loaders/binaries/unwind/spaces.h"

typedef struct Code Code;

typedef struct {
    Rule rule;
    bool planted; // A return address that no call made, such as a signal's. It is itself the instruction to show.
    bool omits_frame_pointer; // A chain of frame pointers cannot be trusted to give this function's caller.
} UnwindSite;

typedef enum {
    ANSWER_NO,
    ANSWER_YES,
    ANSWER_UNKNOWN // The file is not at hand.
} Answer;

Code *code_new(Binaries *binaries);

// Serves the modules that the recording has gained since the last call. No file is opened until it is needed. No other
// call may run beside this one.
void code_add_modules(Code *code, const Recording *recording);

// The rule for a thread that is stopped at `address` or, if `returns`, has made the call that returns there. It is
// worked out once, and lasts as long as `code`. Never NULL.
const UnwindSite *code_site(Code *code, ModuleId id, uint64_t address, bool returns);

// Likewise for generated code, from the information that came with it.
const UnwindSite *code_generated_site(Code *code, const Machine *machine, const Mapping *function, uint64_t address,
                                      bool returns);

// Whether the address is in the code that starts a program, a thread or a coroutine.
Answer code_starts_thread(Code *code, ModuleId id, uint64_t address, bool returns);

// Whether a return address can point here.
Answer code_takes_return(Code *code, ModuleId id, uint64_t address);

// These two are for x86-64, and for a function that has made the call which returns to `address`. The first gives the
// size of its local variables, as far as its prologue tells. The second says whether the call that returns to `caller`
// names it; of an indirect call, or one from another module, that is unknown.
uint32_t code_locals_size(Code *code, ModuleId id, uint64_t address);
Answer code_is_called_from(Code *code, ModuleId id, uint64_t address, ModuleId caller_id, uint64_t caller);

// UnwindSite.planted, without the cost of a rule.
bool code_is_planted(Code *code, ModuleId id, uint64_t address);

// By its name alone: whether the module is a C library or a dynamic linker.
bool code_is_system_library(const Code *code, ModuleId id);

// By its name alone: whether the module is Python's interpreter.
bool code_is_python(const Code *code, ModuleId id);

bool code_is_generated(const Code *code, ModuleId id);

void code_free(Code *code);
