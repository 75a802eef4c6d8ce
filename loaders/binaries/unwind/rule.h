// How to get from a function's registers at one instruction to its caller's: a row of call frame information, reduced
// to a form that is quick to apply.
#pragma once

#include "core/base/arena.h"
#include "loaders/binaries/unwind/expression.h"

typedef enum {
    SAVE_IN_FRAME,    // At the frame address plus `offset`.
    SAVE_IN_REGISTER, // The one numbered `offset`.
    SAVE_AT_EXPRESSION,
    SAVE_IS_EXPRESSION,
} SaveKind;

// Where the caller's value of a register is.
typedef struct {
    uint8_t target, kind;
    int32_t offset;
    const Expression *expression;
} Save;

typedef enum {
    RULE_NONE,
    RULE_CALLED,
    RULE_INTERRUPTED, // A signal frame: the "caller" was stopped at an instruction, and made no call.
    RULE_ROOT,        // There is no caller.
} RuleKind;

// The frame address (CFA) is the caller's stack pointer. It is `base` plus `offset`, unless there is an expression.
typedef struct {
    uint8_t kind, base, save_count;
    int32_t offset;
    const Expression *expression;
    const Save *saves; // The program counter's is among them.

    // For the usual rule, whose saves all lie in the `span` bytes below the frame address: the registers that it
    // restores. Otherwise both are 0.
    uint32_t span;
    uint64_t restored;
} Rule;

// RULE_NONE if `cfi` is NULL or does not cover the address. The rule's parts are put in the arena.
Rule rule_from_cfi(const Machine *machine, Dwarf_CFI *cfi, uint64_t address, Arena *arena);

// For code that has not touched the stack since it was entered, but to push `pushed` bytes.
Rule rule_for_entry(const Machine *machine, int32_t pushed);

// For the code that returns from a signal handler, with the frame that the kernel made at its stack pointer.
Rule rule_for_signal_return(const Machine *machine, Arena *arena);

// The register that still holds the return address, or REGISTER_COUNT if it has been saved.
unsigned rule_link_register(const Machine *machine, const Rule *rule);

// Turns the registers into the caller's. They are unchanged unless the outcome is OUTCOME_DONE.
Outcome rule_apply(const Machine *machine, const Rule *rule, const StackCopy *stack, Registers *registers);
