// What is known of the registers and the stack at one instruction.
#pragma once

#include "loaders/annotate/machine/instruction.h"
#include "loaders/annotate/types/value.h"

// The bytes of the stack that were last written with a known value.
typedef struct {
    Base base;
    uint16_t size;
    int64_t offset;
    Value value;
} Slot;

typedef struct {
    Value registers[REGISTER_COUNT];
    VEC(Slot) slots;
} MachineState;

// Nothing is known, but for the stack pointer.
MachineState machine_new(Value stack_pointer);

// Gives the registers that have no origin one of the REGISTER_COUNT from `first` up.
void machine_give_origins(MachineState *machine, uint32_t first);

void machine_assign(MachineState *machine, const MachineState *from);

// Keeps what also holds in `other`, and says whether anything changed.
bool machine_join(MachineState *machine, const MachineState *other, Types *types);

// The address of a memory operand.
Value machine_address(const MachineState *machine, const MemoryOperand *memory);

// These do nothing, or give NULL, unless the address is a known place on the stack.
const Value *machine_load(const MachineState *machine, Value address, uint16_t size);
void machine_store(MachineState *machine, Value address, uint16_t size, Value value);
void machine_forget(MachineState *machine, Value address, uint64_t size);

// Starts a new BASE_REALIGNED at the stack pointer.
void machine_realign(MachineState *machine);

// What a call does, but for its result.
void machine_call(MachineState *machine, const Types *types);

// Tells every copy of a value, and every value at a known distance from it, where that one points.
void machine_learn(MachineState *machine, Types *types, Value value, Pointee stated);

void machine_free(MachineState *machine);
