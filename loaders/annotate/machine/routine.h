// The machine code of one function, decoded.
#pragma once

#include "loaders/annotate/machine/flow.h"
#include "loaders/annotate/machine/image.h"

typedef struct {
    Image *image;
    uint64_t entry;
    bool is_bounded; // Its extent is known. Otherwise it may run on into other functions.
    Instructions instructions;
    VEC(char *) texts; // For each instruction, if objdump decoded them.
    FlowGraph graph;   // Empty unless routine_has_operands.
} Routine;

// True if the image's instructions are decoded here, and not by objdump.
bool routine_has_operands(const Image *image);

// Decodes the function around an address. Where its extent is not known, it is taken to begin at the address. On
// failure `why` gains a clause, and there is nothing to release.
bool routine_load(Routine *routine, Image *image, uint64_t address, Progress *progress, StrBuf *why);

// True if the address is in the function, even beyond what was decoded of a very large one.
bool routine_owns(const Routine *routine, uint64_t address);

void routine_add_text(const Routine *routine, uint32_t index, StrBuf *out);

// Where a call or jump leads, also through the global offset table; 0 if that is not known or is in another module.
uint64_t routine_target(const Routine *routine, const Instruction *instruction);

// Adds the name of the function that a call or jump leads to, or of the object that an operand refers to.
void routine_add_reference(const Routine *routine, const Instruction *instruction, StrBuf *out);

void routine_free(Routine *routine);
