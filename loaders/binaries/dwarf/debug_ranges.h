// The addresses that a DWARF entry covers.
#pragma once

#include "loaders/binaries/dwarf/debug_unit.h"
#include "loaders/binaries/elf/address_range.h"

// Replaces `out` with the entry's ranges that begin inside `code`. The others describe functions that the linker
// dropped, and can overlap real ones. Returns the bytes of range list that were read, a measure of the work done.
size_t debug_ranges_read(const DebugUnit *unit, const DebugEntry *entry, AddressRange code, AddressRanges *out);
