// Evaluates the DWARF expressions of unwind rules: those of PLTs, signal frames and realigned stacks.
#pragma once

#include "loaders/binaries/unwind/machine.h"

#include <elfutils/libdw.h>

typedef struct {
    const Dwarf_Op *operations;
    size_t count;
} Expression;

typedef enum {
    OUTCOME_DONE,
    OUTCOME_NOT_COPIED, // It needs memory outside the copy of the stack.
    OUTCOME_FAILED
} Outcome;

// `frame` is the canonical frame address, for the expressions that use it.
Outcome expression_evaluate(Expression expression, const Registers *registers, const StackCopy *stack, uint64_t frame,
                            uint64_t *result);
