#include "loaders/binaries/elf/unwind_ranges.h"

#include "core/base/hash.h"

#include <dwarf.h>

// Bytes that are loaded at `address`.
typedef struct {
    const ElfFile *file;
    Cursor bytes;
    uint64_t address;
} Loaded;

static uint64_t read_encoded_number(const ElfFile *file, Cursor *cursor, uint8_t encoding) {
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return elf_file_word(file, cursor);
    case DW_EH_PE_uleb128:
        return cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return (uint64_t)cursor_sleb(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

// `cursor` is over a part of the loaded bytes.
static uint64_t read_pointer(const Loaded *loaded, Cursor *cursor, uint8_t encoding) {
    if (!cursor->bytes)
        return 0;
    uint64_t here = loaded->address + (uint64_t)(cursor->bytes - loaded->bytes.bytes) + cursor->position;
    uint64_t value = read_encoded_number(loaded->file, cursor, encoding);
    return (encoding & 0x70) == DW_EH_PE_pcrel ? here + value : value;
}

// Without section headers, the header that the program headers point at leads to the table.
static Loaded find_table(const ElfFile *file) {
    const ElfSection *section = elf_file_section(file, ".eh_frame");
    if (section)
        return (Loaded){file, elf_file_read(file, section), section->address};
    for (size_t i = 0; i < file->segments.count && elf_file_has_code(file); i++) {
        const ElfSegment *segment = &file->segments.items[i];
        if (segment->type != PT_GNU_EH_FRAME)
            continue;
        Loaded header = {file, elf_file_read_at(file, segment->address), segment->address};
        Cursor cursor = header.bytes;
        cursor_skip(&cursor, 1); // The version.
        uint8_t encoding = cursor_u8(&cursor);
        cursor_skip(&cursor, 2);
        uint64_t address = read_pointer(&header, &cursor, encoding);
        return (Loaded){file, cursor.failed ? (Cursor){0} : elf_file_read_at(file, address), address};
    }
    return (Loaded){.file = file};
}

// How the entries that refer to this common entry encode their addresses.
static uint8_t read_common_entry(const ElfFile *file, Cursor *entry) {
    uint8_t version = cursor_u8(entry);
    Str augmentation = cursor_string(entry);
    (void)cursor_uleb(entry); // The alignments of code and data, and the return address register.
    (void)cursor_sleb(entry);
    (void)(version == 1 ? cursor_u8(entry) : cursor_uleb(entry));
    if (!str_eat(&augmentation, "z"))
        return DW_EH_PE_absptr;
    (void)cursor_uleb(entry);
    for (size_t i = 0; i < augmentation.len; i++) {
        if (augmentation.ptr[i] == 'R')
            return cursor_u8(entry);
        if (augmentation.ptr[i] == 'L')
            cursor_skip(entry, 1);
        if (augmentation.ptr[i] == 'P')
            (void)read_encoded_number(file, entry, cursor_u8(entry));
    }
    return DW_EH_PE_absptr;
}

static void add_range(const Loaded *table, Cursor *entry, uint8_t encoding, AddressRanges *ranges) {
    uint64_t start = read_pointer(table, entry, encoding);
    uint64_t end = start + read_encoded_number(table->file, entry, encoding);
    if (!entry->failed && start && start < end)
        vec_push(ranges, (AddressRange){start, end});
}

AddressRanges unwind_ranges_read(const ElfFile *file) {
    AddressRanges ranges = {0};
    IdMap encodings = {0}; // By the offset of their common entry.
    Loaded table = find_table(file);
    for (Cursor cursor = table.bytes; cursor_left(&cursor);) {
        size_t offset = cursor.position;
        uint32_t length = cursor_u32(&cursor);
        // A zero length ends the table. BOLT leaves one in the middle, so it is believed only where no size is known.
        if (!length && !file->sections.count)
            break;
        Cursor entry = cursor_split(&cursor, length);
        uint32_t distance = cursor_u32(&entry);
        uint32_t encoding = distance ? idmap_get(&encodings, offset + 4 - distance) : NO_ID;
        if (!distance && !entry.failed)
            idmap_set(&encodings, offset, read_common_entry(file, &entry));
        else if (encoding != NO_ID)
            add_range(&table, &entry, (uint8_t)encoding, &ranges);
    }
    idmap_free(&encodings);
    elf_file_release(file, elf_file_section(file, ".eh_frame"));
    address_sort_vec(&ranges);
    return ranges;
}
