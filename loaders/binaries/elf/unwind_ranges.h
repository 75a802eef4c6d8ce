// The extent of each function, as .eh_frame gives it. Stripping leaves that section in place, so it tells where the
// functions of a stripped binary begin and end. The unwinder reads the same section through libdw, which gives the
// rule for an address and not the extent of its function.
#pragma once

#include "loaders/binaries/elf/address_range.h"
#include "loaders/binaries/elf/elf_file.h"

// By address. Released with vec_free.
AddressRanges unwind_ranges_read(const ElfFile *file);
