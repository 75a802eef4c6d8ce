// One machine instruction, reduced to what annotation and type tracking need. Only x86.h fills in the operands; for
// other architectures an instruction has its place, its flow and its target.
#pragma once

#include "core/base/sorted.h"
#include "core/base/vec.h"

#include <stdbool.h>

enum {
    WORD = 8,          // The bytes of a general register.
    VECTOR_COUNT = 32, // Vector registers,
    VECTOR_WORDS = 2   // and the words of each that are followed.
};

// x86-64's general registers, by their DWARF numbers.
enum {
    REGISTER_AX = 0,
    REGISTER_DX = 1,
    REGISTER_DI = 5,
    REGISTER_BP = 6,
    REGISTER_SP = 7,
    REGISTER_COUNT = 16,
    REGISTER_IP,    // As a base. The displacement is then the whole address.
    REGISTER_OTHER, // A segment register, for instance.
    REGISTER_NONE
};

// Sets of them, as the System V ABI has them.
enum {
    ARGUMENT_REGISTERS = 0x336,
    SCRATCH_REGISTERS = 0xf37
};

typedef enum {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_BRANCH, // To the target, or on to the next instruction.
    FLOW_JUMP,
    FLOW_RETURN,
    FLOW_STOP // A trap, or bytes that are no instruction.
} Flow;

typedef enum {
    OPERATION_OTHER, // The registers that it writes hold something unknown.
    OPERATION_NOTHING,
    OPERATION_MOVE,
    OPERATION_MOVE_IF,
    OPERATION_MOVE_WORDS, // `factor` of them, to or from a vector register.
    OPERATION_EXCHANGE,
    OPERATION_ADDRESS,
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_MULTIPLY, // By `factor`; shifts to the left and negation too.
    OPERATION_INVERT,
    OPERATION_AND,
    OPERATION_COMPARE,
    OPERATION_PUSH,
    OPERATION_POP,
    OPERATION_LEAVE
} Operation;

typedef enum {
    OPERAND_NONE,
    OPERAND_REGISTER,
    OPERAND_VECTOR,
    OPERAND_MEMORY,
    OPERAND_IMMEDIATE
} OperandKind;

typedef struct {
    OperandKind kind;
    uint8_t number; // Of a register, general or vector.
    uint16_t size;  // In bytes.
    int64_t value;  // Of an immediate.
} Operand;

// base + index * scale + displacement.
typedef struct {
    int64_t displacement;
    uint8_t base, index, scale;
    bool thread_local;
    bool reads, writes; // Neither, if the instruction has no such operand or only works out the address.
    uint16_t size;
} MemoryOperand;

typedef struct {
    uint64_t address;
    uint64_t target; // Of a direct call or jump, or 0.
    uint8_t length;
    Flow flow;
    bool never_returns; // A call that is known not to come back.

    Operation operation;
    Operand destination, source;
    int64_t factor;
    MemoryOperand memory;
    uint16_t written;         // A bit for each general register,
    uint32_t vectors_written; // and for each vector register.
} Instruction;

// By rising address.
typedef VEC(Instruction) Instructions;

static inline bool instruction_accesses_memory(const Instruction *instruction) {
    return instruction->memory.reads || instruction->memory.writes;
}

// The index of the instruction that holds the address, or NO_ID.
static inline uint32_t instructions_find(const Instructions *instructions, uint64_t address) {
    const Instruction *items = instructions->items;
    size_t rank = sorted_rank(instructions->count, i, items[i].address <= address);
    if (rank && address - items[rank - 1].address < items[rank - 1].length)
        return (uint32_t)rank - 1;
    return NO_ID;
}
