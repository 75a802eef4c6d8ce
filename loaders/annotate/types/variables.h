// Where DWARF says that a function's variables are, those of its inlined calls too, for x86-64.
#pragma once

#include "loaders/annotate/machine/instruction.h"
#include "loaders/annotate/types/types.h"
#include "loaders/binaries/elf/address_range.h"

// As a binding's register: the canonical frame address, which is the stack pointer before the call.
#define REGISTER_FRAME (REGISTER_NONE + 1)

// Over `range`, the bytes of a variable from `part` on are the value register + offset, or lie at that address.
typedef struct {
    AddressRange range;
    bool in_memory;
    bool outside_scope; // In unoptimised code a variable has its place to itself, and is written before its scope.
    bool presumed;      // It holds only if the register is used as an address.
    uint16_t depth;     // Of its scope, from 1, if it has this place throughout that scope. Otherwise 0.
    uint8_t base;       // The register.
    int64_t offset;
    TypeId type;
    uint64_t part, size;
    const char *name; // Borrowed from the DWARF, or empty.
} VariableBinding;

typedef VEC(VariableBinding) VariableBindings;

// A location that is not a register plus a constant is left out. Released with vec_free.
VariableBindings variables_read(Types *types, DebugIndex *index, Dwarf_Die *function);
