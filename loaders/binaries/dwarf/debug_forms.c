#include "loaders/binaries/dwarf/debug_forms.h"

#include "loaders/binaries/elf/address_range.h"

#include <dwarf.h>

#define MOST_ATTRIBUTES 256 // Of one entry.

// Beside the sizes from 0 to 16 bytes.
enum {
    SIZE_OF_ADDRESS = 17,
    SIZE_OF_OFFSET,
    SIZE_VARIES
};

static unsigned form_size(uint64_t form) {
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sup8:
    case DW_FORM_ref_sig8:
        return 8;
    case DW_FORM_data16:
        return 16;
    case DW_FORM_addr:
        return SIZE_OF_ADDRESS;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return SIZE_OF_OFFSET;
    default:
        return SIZE_VARIES;
    }
}

uint64_t debug_read_number(Cursor *cursor, size_t size) {
    if (size == 4)
        return cursor_u32(cursor);
    if (size == 8)
        return cursor_u64(cursor);
    const uint8_t *bytes = cursor_take(cursor, size);
    uint64_t number = 0;
    for (size_t i = 0; bytes && i < size; i++)
        number = number << 8 | bytes[cursor->big_endian ? i : size - 1 - i];
    return number;
}

Cursor debug_read_unit(Cursor *cursor, uint8_t *offset_size) {
    uint64_t length = cursor_u32(cursor);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    if (*offset_size == 8)
        length = cursor_u64(cursor);
    Cursor unit = *cursor;
    cursor_skip(cursor, length);
    unit.size = cursor->position;
    if (cursor->failed)
        cursor_fail(&unit);
    return unit;
}

static uint64_t read_varying(Cursor *cursor, uint64_t form, DebugSizes sizes) {
    size_t position = cursor->position;
    switch (form) {
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_rnglistx:
    case DW_FORM_loclistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        return cursor_uleb(cursor);
    case DW_FORM_sdata:
        return (uint64_t)cursor_sleb(cursor);
    case DW_FORM_ref_addr:
        return debug_read_number(cursor, sizes.version == 2 ? sizes.address_size : sizes.offset_size);
    case DW_FORM_string:
        (void)cursor_string(cursor);
        return position;
    case DW_FORM_block:
    case DW_FORM_exprloc:
        cursor_skip(cursor, cursor_uleb(cursor));
        return position;
    case DW_FORM_block1:
        cursor_skip(cursor, debug_read_number(cursor, 1));
        return position;
    case DW_FORM_block2:
        cursor_skip(cursor, debug_read_number(cursor, 2));
        return position;
    case DW_FORM_block4:
        cursor_skip(cursor, debug_read_number(cursor, 4));
        return position;
    default:
        cursor_fail(cursor);
        return 0;
    }
}

DebugValue debug_read_value(Cursor *cursor, uint64_t form, DebugSizes sizes) {
    if (form == DW_FORM_indirect)
        form = cursor_uleb(cursor);
    size_t size = form_size(form);
    if (size == SIZE_VARIES)
        return (DebugValue){read_varying(cursor, form, sizes), (uint16_t)form};
    if (size == SIZE_OF_ADDRESS)
        size = sizes.address_size;
    else if (size == SIZE_OF_OFFSET)
        size = sizes.offset_size;
    return (DebugValue){debug_read_number(cursor, size), (uint16_t)form};
}

static void count_size(Abbreviation *row, uint64_t form) {
    unsigned size = form_size(form);
    if (size == SIZE_VARIES)
        row->fixed_size = false;
    else if (size == SIZE_OF_ADDRESS)
        row->addresses++;
    else if (size == SIZE_OF_OFFSET)
        row->offsets++;
    else
        row->bytes = (uint16_t)(row->bytes + size);
}

static void read_attributes(Cursor *cursor, Abbreviations *table, Abbreviation *row) {
    for (;;) {
        uint64_t name = cursor_uleb(cursor), form = cursor_uleb(cursor);
        if (row->count == MOST_ATTRIBUTES)
            cursor_fail(cursor);
        if ((!name && !form) || cursor->failed)
            return;
        int64_t constant = form == DW_FORM_implicit_const ? cursor_sleb(cursor) : 0;
        vec_push(&table->attributes, (AbbreviatedAttribute){(uint16_t)name, (uint16_t)form, constant});
        count_size(row, form);
        row->count++;
    }
}

Abbreviations abbreviations_read(Cursor *cursor) {
    Abbreviations table = {0};
    for (uint64_t code; (code = cursor_uleb(cursor));) {
        Abbreviation row = {code, (uint16_t)cursor_uleb(cursor), .fixed_size = true};
        row.has_children = cursor_u8(cursor);
        row.first = (uint32_t)table.attributes.count;
        read_attributes(cursor, &table, &row);
        if (!cursor->failed)
            vec_push(&table.rows, row);
    }
    address_sort_vec(&table.rows);
    return table;
}

const Abbreviation *abbreviations_find(const Abbreviations *table, uint64_t code) {
    // Compilers number them from 1.
    bool in_place = code - 1 < table->rows.count && table->rows.items[code - 1].code == code;
    size_t rank = in_place ? code : address_rank_in(&table->rows, code);
    return rank && table->rows.items[rank - 1].code == code ? &table->rows.items[rank - 1] : NULL;
}

void abbreviations_free(Abbreviations *table) {
    vec_free(&table->rows);
    vec_free(&table->attributes);
}
