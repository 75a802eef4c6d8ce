// The processors whose stacks can be unwound, whatever the host, and the state of a thread on one of them.
#pragma once

#include "core/base/cursor.h"

// Registers have their DWARF numbers.
enum {
    X86_RBP = 6,
    X86_RSP = 7,
    X86_RIP = 16,
    ARM_FP = 29,
    ARM_LR = 30,
    ARM_SP = 31,
    ARM_PC = 32,
    REGISTER_COUNT = 33,
};

typedef struct {
    uint16_t elf_machine;
    uint8_t frame_pointer, stack_pointer, program_counter;
    uint64_t preserved;    // A bit for each register that a function leaves as it found it, unless its rule says more.
    uint64_t address_mask; // Takes the pointer authentication code off a return address.
} Machine;

typedef struct {
    uint64_t value[REGISTER_COUNT];
    uint64_t known; // A bit for each register.
} Registers;

// The part of a thread's stack that was copied.
typedef struct {
    uint64_t start;
    Cursor bytes;
} StackCopy;

// Both return NULL for any other processor. Without a name, the set of sampled registers tells.
const Machine *machine_for_elf(uint16_t elf_machine);
const Machine *machine_for_recording(Str architecture, uint64_t sampled_registers);

// `values` has a word for each bit of `sampled`, which numbers registers as perf does.
void machine_read_registers(const Machine *machine, uint64_t sampled, Cursor values, Registers *registers);

static inline bool registers_know(const Registers *registers, uint64_t number) {
    return number < REGISTER_COUNT && registers->known >> number & 1;
}

static inline void registers_set(Registers *registers, unsigned number, uint64_t value) {
    registers->value[number] = value;
    registers->known |= (uint64_t)1 << number;
}

static inline bool stack_copy_read(const StackCopy *stack, uint64_t address, uint64_t *value) {
    Cursor bytes = stack->bytes;
    cursor_seek(&bytes, address - stack->start);
    *value = cursor_u64(&bytes);
    return !bytes.failed;
}
