#include "loaders/binaries/dwarf/debug_ranges.h"

#include <dwarf.h>

typedef struct {
    const DebugUnit *unit;
    AddressRange code;
    AddressRanges *out;
    uint64_t base;
} Reader;

static void add_range(Reader *reader, uint64_t start, uint64_t end) {
    if (start < end && address_range_holds(reader->code, start))
        vec_push(reader->out, (AddressRange){start, end});
}

// Offsets from the base of a dropped function would land anywhere. A base of 0 is also how absolute addresses are
// given.
static void add_offsets(Reader *reader, uint64_t start, uint64_t end, bool base_was_set) {
    if (!base_was_set || address_range_holds(reader->code, reader->base))
        add_range(reader, reader->base + start, reader->base + end);
}

// Before DWARF 5: pairs of offsets, where a first of all ones makes the second the base.
static void read_pairs(Reader *reader, Cursor *list) {
    size_t size = reader->unit->sizes.address_size;
    uint64_t all_ones = size == 8 ? UINT64_MAX : UINT32_MAX;
    for (;;) {
        uint64_t start = debug_read_number(list, size), end = debug_read_number(list, size);
        if (!start && !end)
            return;
        if (start == all_ones)
            reader->base = end;
        else
            add_offsets(reader, start, end, reader->base != 0);
    }
}

static uint64_t read_address(const Reader *reader, Cursor *list, bool indexed) {
    uint64_t address = 0;
    DebugValue value = debug_read_value(list, indexed ? DW_FORM_addrx : DW_FORM_addr, reader->unit->sizes);
    (void)debug_unit_address(reader->unit, value, &address);
    return address;
}

static void read_list(Reader *reader, Cursor *list) {
    bool base_was_set = false;
    for (uint8_t kind; (kind = cursor_u8(list)) != DW_RLE_end_of_list && kind <= DW_RLE_start_length;) {
        bool indexed = kind < DW_RLE_offset_pair;
        uint64_t start = kind == DW_RLE_offset_pair ? cursor_uleb(list) : read_address(reader, list, indexed);
        if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx) {
            reader->base = start;
            base_was_set = true;
        } else if (kind == DW_RLE_offset_pair) {
            add_offsets(reader, start, cursor_uleb(list), base_was_set);
        } else if (kind == DW_RLE_start_end || kind == DW_RLE_startx_endx) {
            add_range(reader, start, read_address(reader, list, indexed));
        } else {
            add_range(reader, start, start + cursor_uleb(list));
        }
    }
}

static Cursor find_list(const DebugUnit *unit, DebugValue value) {
    Cursor list = unit->sizes.version >= 5 ? unit->file->range_lists : unit->file->ranges;
    uint64_t offset = unit->ranges_base + value.number;
    if (value.form == DW_FORM_rnglistx) {
        cursor_seek(&list, unit->range_lists_base + value.number * unit->sizes.offset_size);
        offset = unit->range_lists_base + debug_read_number(&list, unit->sizes.offset_size);
    }
    cursor_seek(&list, offset);
    return list;
}

size_t debug_ranges_read(const DebugUnit *unit, const DebugEntry *entry, AddressRange code, AddressRanges *out) {
    Reader reader = {unit, code, out, unit->base_address};
    const DebugValue *values = entry->values;
    out->count = 0;
    if (!values[ATTRIBUTE_RANGES].form) {
        uint64_t start, end;
        if (!debug_unit_address(unit, values[ATTRIBUTE_LOW_PC], &start))
            return 0;
        bool is_address = debug_unit_address(unit, values[ATTRIBUTE_HIGH_PC], &end);
        add_range(&reader, start, is_address ? end : start + values[ATTRIBUTE_HIGH_PC].number);
        return 0;
    }
    Cursor list = find_list(unit, values[ATTRIBUTE_RANGES]);
    size_t start = list.position;
    if (unit->sizes.version >= 5)
        read_list(&reader, &list);
    else
        read_pairs(&reader, &list);
    return list.position - start;
}
