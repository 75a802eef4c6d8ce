#include "loaders/binaries/unwind/machine.h"

#include <elf.h>

#define BIT(number) ((uint64_t)1 << (number))

// What `--call-graph dwarf` asks for. perfwalk's recorder leaves out x86's flags and segments.
#define X86_SAMPLED 0xff0fffu
#define X86_FLAGS_AND_SEGMENTS 0xe00u
#define ARM_SAMPLED 0x1ffffffffu

static const Machine X86_64 = {
    .elf_machine = EM_X86_64,
    .frame_pointer = X86_RBP,
    .stack_pointer = X86_RSP,
    .program_counter = X86_RIP,
    .preserved = BIT(3) | BIT(X86_RBP) | BIT(12) | BIT(13) | BIT(14) | BIT(15),
    .address_mask = UINT64_MAX,
};

static const Machine AARCH64 = {
    .elf_machine = EM_AARCH64,
    .frame_pointer = ARM_FP,
    .stack_pointer = ARM_SP,
    .program_counter = ARM_PC,
    .preserved = BIT(ARM_LR) - BIT(19), // x19 to x29.
    .address_mask = BIT(48) - 1,
};

const Machine *machine_for_elf(uint16_t elf_machine) {
    if (elf_machine == EM_X86_64)
        return &X86_64;
    return elf_machine == EM_AARCH64 ? &AARCH64 : NULL;
}

const Machine *machine_for_recording(Str architecture, uint64_t sampled_registers) {
    if (str_is(architecture, "x86_64"))
        return &X86_64;
    if (str_starts(architecture, "aarch64") || str_is(architecture, "arm64"))
        return &AARCH64;
    if (architecture.len)
        return NULL;
    // A file that is cut has lost the name of its architecture.
    if ((sampled_registers | X86_FLAGS_AND_SEGMENTS) == X86_SAMPLED)
        return &X86_64;
    return (sampled_registers & ARM_SAMPLED) == ARM_SAMPLED ? &AARCH64 : NULL;
}

static unsigned dwarf_number(const Machine *machine, unsigned perf_number) {
    enum {
        NONE = REGISTER_COUNT
    };
    // ax, bx, cx, dx, si, di, bp, sp, ip; the flags and six segments; r8 to r15.
    static const uint8_t x86[] = {0,    3,    2,    1,    4, 5, 6,  7,  16, NONE, NONE, NONE,
                                  NONE, NONE, NONE, NONE, 8, 9, 10, 11, 12, 13,   14,   15};
    if (machine != &X86_64)
        return perf_number;
    return perf_number < COUNT_OF(x86) ? x86[perf_number] : NONE;
}

void machine_read_registers(const Machine *machine, uint64_t sampled, Cursor values, Registers *registers) {
    *registers = (Registers){0};
    for (; sampled && cursor_left(&values); sampled &= sampled - 1) {
        unsigned number = dwarf_number(machine, (unsigned)__builtin_ctzll(sampled));
        uint64_t value = cursor_u64(&values);
        if (number < REGISTER_COUNT)
            registers_set(registers, number, value);
    }
}
