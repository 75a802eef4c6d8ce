// The stubs through which a binary calls other libraries. They have no symbols, so each is named after the relocation
// of the slot that it jumps through.
#pragma once

#include "loaders/binaries/elf/symbol_table.h"

typedef VEC(Symbol) Stubs;

// The range of the PLT section that holds an address, if one does.
bool plt_section_at(const ElfFile *file, uint64_t address, AddressRange *range);

// By address. `symbols` names the targets of indirect functions. Released with vec_free.
Stubs plt_read(const ElfFile *file, const SymbolTable *symbols);
