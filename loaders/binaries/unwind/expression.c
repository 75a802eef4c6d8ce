#include "loaders/binaries/unwind/expression.h"

#include <dwarf.h>

enum {
    MAX_OPERANDS = 32,
    MAX_STEPS = 512
};

typedef struct {
    const Registers *registers;
    const StackCopy *stack;
    uint64_t frame;
    uint64_t operands[MAX_OPERANDS];
    size_t depth;
    Outcome outcome;
} Evaluation;

static uint64_t fail(Evaluation *state) {
    if (state->outcome == OUTCOME_DONE)
        state->outcome = OUTCOME_FAILED;
    return 0;
}

static void push(Evaluation *state, uint64_t value) {
    if (state->depth < MAX_OPERANDS)
        state->operands[state->depth++] = value;
    else
        fail(state);
}

static uint64_t pop(Evaluation *state) {
    return state->depth ? state->operands[--state->depth] : fail(state);
}

static uint64_t peek(Evaluation *state, uint64_t below_top) {
    return below_top < state->depth ? state->operands[state->depth - 1 - below_top] : fail(state);
}

static uint64_t read_register(Evaluation *state, uint64_t number) {
    return registers_know(state->registers, number) ? state->registers->value[number] : fail(state);
}

static uint64_t load(Evaluation *state, uint64_t size) {
    uint64_t value;
    if (!stack_copy_read(state->stack, pop(state), &value) && state->outcome == OUTCOME_DONE)
        state->outcome = OUTCOME_NOT_COPIED;
    if (size >= sizeof value || !size)
        return value;
    return state->stack->bytes.big_endian ? value >> (64 - 8 * size) : value & (((uint64_t)1 << 8 * size) - 1);
}

static uint64_t compare(Evaluation *state, uint8_t operation, int64_t a, int64_t b) {
    switch (operation) {
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    case DW_OP_lt:
        return a < b;
    case DW_OP_le:
        return a <= b;
    case DW_OP_gt:
        return a > b;
    case DW_OP_ge:
        return a >= b;
    default:
        return fail(state);
    }
}

static uint64_t combine(Evaluation *state, uint8_t operation) {
    uint64_t b = pop(state), a = pop(state);
    switch (operation) {
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_shr:
        return b < 64 ? a >> b : 0;
    case DW_OP_shra:
        return (uint64_t)((int64_t)a >> MIN(b, 63));
    default:
        return compare(state, operation, (int64_t)a, (int64_t)b);
    }
}

// The result of an operation that pushes one value.
static uint64_t compute(Evaluation *state, const Dwarf_Op *operation) {
    uint8_t atom = operation->atom;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return (uint64_t)atom - DW_OP_lit0;
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        return operation->number;
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return read_register(state, (uint64_t)atom - DW_OP_breg0) + operation->number;
    switch (atom) {
    case DW_OP_bregx:
        return read_register(state, operation->number) + operation->number2;
    case DW_OP_call_frame_cfa:
        return state->frame;
    case DW_OP_plus_uconst:
        return pop(state) + operation->number;
    case DW_OP_deref:
        return load(state, sizeof(uint64_t));
    case DW_OP_deref_size:
        return load(state, operation->number);
    case DW_OP_neg:
        return -pop(state);
    case DW_OP_not:
        return ~pop(state);
    case DW_OP_dup:
        return peek(state, 0);
    case DW_OP_over:
        return peek(state, 1);
    case DW_OP_pick:
        return peek(state, operation->number);
    default:
        return combine(state, atom);
    }
}

// A jump counts bytes from the end of its own three.
static size_t jump_target(Expression expression, const Dwarf_Op *jump) {
    uint64_t target = jump->offset + 3 + jump->number;
    size_t index = 0;
    while (index < expression.count && expression.operations[index].offset != target)
        index++;
    return index;
}

// Returns the index of the next operation.
static size_t execute(Evaluation *state, Expression expression, size_t index) {
    const Dwarf_Op *operation = &expression.operations[index];
    if (operation->atom == DW_OP_skip || operation->atom == DW_OP_bra)
        return operation->atom == DW_OP_skip || pop(state) ? jump_target(expression, operation) : index + 1;
    if (operation->atom == DW_OP_swap) {
        uint64_t top = pop(state), second = pop(state);
        push(state, top);
        push(state, second);
    } else if (operation->atom == DW_OP_drop) {
        pop(state);
    } else if (operation->atom != DW_OP_nop) {
        push(state, compute(state, operation));
    }
    return index + 1;
}

Outcome expression_evaluate(Expression expression, const Registers *registers, const StackCopy *stack, uint64_t frame,
                            uint64_t *result) {
    Evaluation state = {.registers = registers, .stack = stack, .frame = frame};
    for (size_t index = 0, steps = 0; index < expression.count && state.outcome == OUTCOME_DONE; steps++)
        index = steps < MAX_STEPS ? execute(&state, expression, index) : fail(&state);
    *result = pop(&state);
    return state.outcome;
}
