// The extent of each function, as .eh_frame gives it. Stripping leaves that section in place, so it tells where the
// functions of a stripped binary begin and end.
#pragma once

#include "loaders/symbols/address_range.h"
#include "loaders/symbols/elf_file.h"

// By address. Released with vec_free.
AddressRanges unwind_ranges_read(const ElfFile *file);
