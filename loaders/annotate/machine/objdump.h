// Disassembles with GNU objdump, for the architectures that are not decoded here. It is run without a shell, and is
// given only the bytes of the code, never a file or a name from the profile.
#pragma once

#include "core/base/cursor.h"
#include "core/base/progress.h"
#include "loaders/annotate/machine/instruction.h"
#include "loaders/binaries/elf/address_range.h"

// Receives each instruction, by rising address. It has no operands.
typedef void ObjdumpSink(void *context, const Instruction *instruction, Str text);

// `machine` is an EM_ value. On failure `why` gains a clause that says what to install.
bool objdump_disassemble(uint16_t machine, Cursor code, uint64_t address, ObjdumpSink *sink, void *context,
                         Progress *progress, StrBuf *why);

// Reads what objdump printed for the code in `range`, as far as its addresses rise within that.
void objdump_parse(uint16_t machine, Str output, AddressRange range, ObjdumpSink *sink, void *context);
