#include "loaders/binaries/dwarf/debug_unit.h"

#include "core/base/thread.h"
#include "loaders/binaries/elf/address_range.h"

#include <dwarf.h>

static bool read_header(DebugUnit *unit) {
    Cursor *cursor = &unit->entries;
    DebugSizes *sizes = &unit->sizes;
    sizes->version = cursor_u16(cursor);
    unit->type = sizes->version >= 5 ? cursor_u8(cursor) : DW_UT_compile;
    if (sizes->version >= 5)
        sizes->address_size = cursor_u8(cursor);
    unit->abbreviations_offset = debug_read_number(cursor, sizes->offset_size);
    if (sizes->version < 5)
        sizes->address_size = cursor_u8(cursor);
    if (unit->type == DW_UT_skeleton || unit->type == DW_UT_split_compile)
        unit->split_id = cursor_u64(cursor);
    bool holds_code = unit->type != DW_UT_type && unit->type != DW_UT_split_type;
    return holds_code && cursor_left(cursor) && sizes->version >= 2 && sizes->version <= 5 &&
           (sizes->address_size == 4 || sizes->address_size == 8);
}

void debug_file_index(DebugFile *file) {
    for (Cursor cursor = file->info; cursor_left(&cursor);) {
        DebugUnit unit = {cursor.position, .file = file};
        unit.entries = debug_read_unit(&cursor, &unit.sizes.offset_size);
        if (read_header(&unit))
            vec_push(&file->units, unit);
    }
}

typedef struct {
    const ElfFile *elf;
    const char *name;
    Cursor *content;
} WantedSection;

static void read_section(void *context, size_t index, size_t thread) {
    (void)thread;
    const WantedSection *wanted = (const WantedSection *)context + index;
    *wanted->content = elf_file_read_named(wanted->elf, wanted->name);
}

// Compressed sections are unpacked side by side, the largest first.
void debug_file_open(DebugFile *file, const ElfFile *elf) {
    WantedSection sections[] = {
        {elf, ".debug_info", &file->info},
        {elf, ".debug_str", &file->strings},
        {elf, ".debug_line", &file->lines},
        {elf, ".debug_abbrev", &file->abbreviations},
        {elf, ".debug_ranges", &file->ranges},
        {elf, ".debug_rnglists", &file->range_lists},
        {elf, ".debug_str_offsets", &file->string_offsets},
        {elf, ".debug_addr", &file->addresses},
        {elf, ".debug_line_str", &file->line_strings},
    };
    parallel_for(COUNT_OF(sections), read_section, sections);
    debug_file_index(file);
}

// The opened unit that holds an offset, or NULL.
static DebugUnit *unit_at(DebugFile *file, uint64_t offset) {
    size_t rank = file ? address_rank_in(&file->units, offset) : 0;
    if (!rank || offset >= file->units.items[rank - 1].entries.size)
        return NULL;
    debug_unit_open(&file->units.items[rank - 1]);
    return &file->units.items[rank - 1];
}

void debug_file_free(DebugFile *file) {
    for (size_t i = 0; i < file->units.count; i++) {
        free(file->units.items[i].root);
        vec_free(&file->units.items[i].scopes);
    }
    for (size_t i = 0; i < file->tables.count; i++) {
        abbreviations_free(file->tables.items[i]);
        free(file->tables.items[i]);
    }
    vec_free(&file->units);
    vec_free(&file->tables);
    idmap_free(&file->table_by_offset);
}

static const Abbreviations *abbreviations_at(DebugFile *file, uint64_t offset) {
    pthread_mutex_lock(&file->lock);
    uint32_t index = idmap_intern(&file->table_by_offset, offset, (uint32_t)file->tables.count);
    if (index == file->tables.count) {
        Cursor cursor = file->abbreviations;
        cursor_seek(&cursor, offset);
        // Tables do not overlap, so more than this is read only from a damaged file.
        if (file->abbreviation_bytes_read > 2 * (uint64_t)cursor.size)
            cursor_fail(&cursor);
        size_t start = cursor.position;
        Abbreviations *table = memory_alloc(1, sizeof *table);
        *table = abbreviations_read(&cursor);
        file->abbreviation_bytes_read += cursor.position - start;
        vec_push(&file->tables, table);
    }
    const Abbreviations *table = file->tables.items[index];
    pthread_mutex_unlock(&file->lock);
    return table;
}

// A split unit states no bases. Its tables begin after their headers, and the rest is its skeleton's.
static void inherit_bases(DebugUnit *unit, const DebugUnit *skeleton) {
    uint64_t length_size = unit->sizes.offset_size == 8 ? 12 : 4;
    unit->strings_base = unit->sizes.version >= 5 ? length_size + 4 : 0;
    unit->range_lists_base = length_size + 8;
    unit->addresses_base = skeleton->addresses_base;
    unit->ranges_base = skeleton->root->values[ATTRIBUTE_SPLIT_RANGES_BASE].number;
    unit->base_address = skeleton->base_address;
}

void debug_unit_open(DebugUnit *unit) {
    if (!once_begin(&unit->opened))
        return;
    unit->abbreviations = abbreviations_at(unit->file, unit->abbreviations_offset);
    unit->root = memory_zeroed(1, sizeof *unit->root);
    (void)debug_unit_read_at(unit, unit->entries.position, unit->root);
    const DebugValue *values = unit->root->values;
    unit->strings_base = values[ATTRIBUTE_STRINGS_BASE].number;
    unit->addresses_base = values[ATTRIBUTE_ADDRESSES_BASE].number;
    unit->range_lists_base = values[ATTRIBUTE_RANGE_LISTS_BASE].number;
    if (values[ATTRIBUTE_SPLIT_ID].form)
        unit->split_id = values[ATTRIBUTE_SPLIT_ID].number;
    if (unit->file->skeleton)
        inherit_bases(unit, unit->file->skeleton);
    else
        (void)debug_unit_address(unit, values[ATTRIBUTE_LOW_PC], &unit->base_address);
    once_end(&unit->opened);
}

const Abbreviation *debug_unit_next(const DebugUnit *unit, Cursor *cursor) {
    uint64_t code = cursor_uleb(cursor);
    const Abbreviation *abbreviation = code ? abbreviations_find(unit->abbreviations, code) : NULL;
    if (code && !abbreviation)
        cursor_fail(cursor);
    return abbreviation;
}

static Attribute attribute_for(unsigned name) {
    switch (name) {
    case DW_AT_name:
        return ATTRIBUTE_NAME;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name:
        return ATTRIBUTE_LINKAGE_NAME;
    case DW_AT_abstract_origin:
    case DW_AT_specification:
        return ATTRIBUTE_ORIGIN;
    case DW_AT_low_pc:
        return ATTRIBUTE_LOW_PC;
    case DW_AT_high_pc:
        return ATTRIBUTE_HIGH_PC;
    case DW_AT_ranges:
        return ATTRIBUTE_RANGES;
    case DW_AT_call_file:
        return ATTRIBUTE_CALL_FILE;
    case DW_AT_call_line:
        return ATTRIBUTE_CALL_LINE;
    case DW_AT_decl_file:
        return ATTRIBUTE_DECL_FILE;
    case DW_AT_decl_line:
        return ATTRIBUTE_DECL_LINE;
    case DW_AT_declaration:
        return ATTRIBUTE_DECLARATION;
    case DW_AT_artificial:
        return ATTRIBUTE_ARTIFICIAL;
    case DW_AT_defaulted:
        return ATTRIBUTE_DEFAULTED;
    case DW_AT_type:
        return ATTRIBUTE_TYPE;
    case DW_AT_language:
        return ATTRIBUTE_LANGUAGE;
    case DW_AT_comp_dir:
        return ATTRIBUTE_DIRECTORY;
    case DW_AT_stmt_list:
        return ATTRIBUTE_LINES;
    case DW_AT_str_offsets_base:
        return ATTRIBUTE_STRINGS_BASE;
    case DW_AT_addr_base:
    case DW_AT_GNU_addr_base:
        return ATTRIBUTE_ADDRESSES_BASE;
    case DW_AT_rnglists_base:
        return ATTRIBUTE_RANGE_LISTS_BASE;
    case DW_AT_GNU_ranges_base:
        return ATTRIBUTE_SPLIT_RANGES_BASE;
    case DW_AT_dwo_name:
    case DW_AT_GNU_dwo_name:
        return ATTRIBUTE_SPLIT_NAME;
    case DW_AT_GNU_dwo_id:
        return ATTRIBUTE_SPLIT_ID;
    default:
        return ATTRIBUTE_OTHER;
    }
}

void debug_unit_read(const DebugUnit *unit, Cursor *cursor, const Abbreviation *abbreviation, DebugEntry *entry) {
    *entry = (DebugEntry){0};
    for (uint32_t i = 0; i < abbreviation->count; i++) {
        const AbbreviatedAttribute *attribute = &unit->abbreviations->attributes.items[abbreviation->first + i];
        DebugValue value = debug_read_value(cursor, attribute->form, unit->sizes);
        value.number += (uint64_t)attribute->constant;
        entry->values[attribute_for(attribute->name)] = value;
    }
}

void debug_unit_skip(const DebugUnit *unit, Cursor *cursor, const Abbreviation *abbreviation) {
    DebugSizes sizes = unit->sizes;
    if (abbreviation->fixed_size)
        cursor_skip(cursor, abbreviation->bytes + (size_t)abbreviation->addresses * sizes.address_size +
                                (size_t)abbreviation->offsets * sizes.offset_size);
    else
        for (uint32_t i = 0; i < abbreviation->count; i++)
            (void)debug_read_value(cursor, unit->abbreviations->attributes.items[abbreviation->first + i].form, sizes);
}

unsigned debug_unit_read_at(const DebugUnit *unit, uint64_t offset, DebugEntry *entry) {
    Cursor cursor = unit->entries;
    cursor_seek(&cursor, offset);
    const Abbreviation *abbreviation = debug_unit_next(unit, &cursor);
    if (!abbreviation)
        return 0;
    debug_unit_read(unit, &cursor, abbreviation, entry);
    return cursor.failed ? 0 : abbreviation->tag;
}

static bool read_indexed(Cursor table, uint64_t base, uint64_t index, size_t size, uint64_t *number) {
    cursor_seek(&table, base + index * size);
    *number = debug_read_number(&table, size);
    return !table.failed;
}

Str debug_unit_string(const DebugUnit *unit, DebugValue value) {
    const DebugFile *file = unit->file;
    uint64_t offset;
    switch (value.form) {
    case DW_FORM_string:
        return elf_string_at(file->info, value.number);
    case DW_FORM_strp:
        return elf_string_at(file->strings, value.number);
    case DW_FORM_line_strp:
        return elf_string_at(file->line_strings, value.number);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return file->shared ? elf_string_at(file->shared->strings, value.number) : STR("");
    case DW_FORM_strx:
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
        if (read_indexed(file->string_offsets, unit->strings_base, value.number, unit->sizes.offset_size, &offset))
            return elf_string_at(file->strings, offset);
        return STR("");
    default:
        return STR("");
    }
}

bool debug_unit_address(const DebugUnit *unit, DebugValue value, uint64_t *address) {
    switch (value.form) {
    case DW_FORM_addr:
        *address = value.number;
        return true;
    case DW_FORM_addrx:
    case DW_FORM_addrx1:
    case DW_FORM_addrx2:
    case DW_FORM_addrx3:
    case DW_FORM_addrx4:
    case DW_FORM_GNU_addr_index:
        (void)read_indexed(unit->file->addresses, unit->addresses_base, value.number, unit->sizes.address_size,
                           address);
        return true;
    default:
        return false;
    }
}

DebugUnit *debug_unit_follow(DebugUnit *unit, DebugValue reference, uint64_t *offset) {
    *offset = reference.number;
    switch (reference.form) {
    case DW_FORM_ref1:
    case DW_FORM_ref2:
    case DW_FORM_ref4:
    case DW_FORM_ref8:
    case DW_FORM_ref_udata:
        *offset += unit->offset;
        return unit;
    case DW_FORM_ref_addr:
        return unit_at(unit->file, *offset);
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
    case DW_FORM_GNU_ref_alt:
        return unit_at(unit->file->shared, *offset);
    default:
        return NULL;
    }
}
