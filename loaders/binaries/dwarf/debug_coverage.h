// Which unit describes an address: from .debug_aranges and, for the units that it leaves out (all of Clang's), from
// their own ranges.
#pragma once

#include "loaders/binaries/dwarf/debug_unit.h"
#include "loaders/binaries/elf/address_range.h"

typedef struct {
    AddressRange range;
    uint32_t unit; // An index into the file's units.
} UnitRange;

typedef VEC(UnitRange) UnitRanges;

// By address, and without overlaps. `code` is as for debug_ranges_read. Released with vec_free.
UnitRanges debug_coverage_read(DebugFile *file, Cursor aranges, AddressRange code);

// Returns NO_ID if there is none.
uint32_t debug_coverage_find(const UnitRanges *ranges, uint64_t address);
