#include "loaders/binaries/dwarf/debug_coverage.h"

#include "loaders/binaries/dwarf/debug_ranges.h"

#include <dwarf.h>

// One unit's part of .debug_aranges. Returns that unit, or NO_ID if the part gives no range.
static uint32_t read_listed_ranges(const DebugFile *file, Cursor *aranges, AddressRange code, UnitRanges *out) {
    size_t start = aranges->position, known = out->count;
    uint8_t offset_size;
    Cursor part = debug_read_unit(aranges, &offset_size);
    cursor_skip(&part, 2); // The version.
    uint64_t offset = debug_read_number(&part, offset_size);
    size_t size = cursor_u8(&part), rank = address_rank_in(&file->units, offset);
    if (cursor_u8(&part) || (size != 4 && size != 8) || !rank || file->units.items[rank - 1].offset != offset)
        return NO_ID;
    cursor_skip(&part, (start - part.position) % (2 * size)); // Pairs are aligned to their size.
    while (cursor_left(&part)) {
        uint64_t address = debug_read_number(&part, size), end = address + debug_read_number(&part, size);
        if (address < end && address_range_holds(code, address))
            vec_push(out, (UnitRange){{address, end}, (uint32_t)rank - 1});
    }
    return out->count > known || !part.failed ? (uint32_t)rank - 1 : NO_ID;
}

static void read_unlisted_ranges(DebugFile *file, const bool *listed, AddressRange code, UnitRanges *out) {
    AddressRanges ranges = {0};
    uint64_t work = 0, most_work = 2 * (uint64_t)(file->ranges.size + file->range_lists.size);
    for (uint32_t index = 0; index < file->units.count && work <= most_work; index++) {
        DebugUnit *unit = &file->units.items[index];
        if (listed[index] || unit->type == DW_UT_partial)
            continue;
        debug_unit_open(unit);
        work += debug_ranges_read(unit, unit->root, code, &ranges);
        for (size_t i = 0; i < ranges.count; i++)
            vec_push(out, (UnitRange){ranges.items[i], index});
    }
    vec_free(&ranges);
}

// Every unit that compiled an inline function may claim the one copy that the linker kept, which is the first's.
static void remove_overlaps(UnitRanges *ranges) {
    size_t kept = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        UnitRange row = ranges->items[i];
        if (kept)
            row.range.start = MAX(row.range.start, ranges->items[kept - 1].range.end);
        if (row.range.start < row.range.end)
            ranges->items[kept++] = row;
    }
    ranges->count = kept;
}

UnitRanges debug_coverage_read(DebugFile *file, Cursor aranges, AddressRange code) {
    UnitRanges ranges = {0};
    bool *listed = memory_zeroed(file->units.count, sizeof *listed);
    while (cursor_left(&aranges)) {
        uint32_t unit = read_listed_ranges(file, &aranges, code, &ranges);
        if (unit != NO_ID)
            listed[unit] = true;
    }
    read_unlisted_ranges(file, listed, code, &ranges);
    free(listed);
    address_sort_vec(&ranges);
    remove_overlaps(&ranges);
    return ranges;
}

uint32_t debug_coverage_find(const UnitRanges *ranges, uint64_t address) {
    size_t rank = address_rank_in(ranges, address);
    return rank && address < ranges->items[rank - 1].range.end ? ranges->items[rank - 1].unit : NO_ID;
}
