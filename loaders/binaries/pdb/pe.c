#include "loaders/binaries/pdb/pe.h"

enum {
    DIRECTORY_EXPORTS = 0,
    DIRECTORY_UNWIND = 3,
    DIRECTORY_DEBUG = 6,
};

#define DOS_SIGNATURE 0x5a4du // "MZ"
#define PE_SIGNATURE 0x4550u  // "PE\0\0"
#define RSDS_SIGNATURE 0x53445352u
#define PE_OFFSET_FIELD 0x3cu
#define OPTIONAL_HEADER_64 0x20bu
#define IMAGE_SIZE_FIELD 56u
#define DEBUG_ENTRY_SIZE 28u
#define DEBUG_CODEVIEW 2u
#define UNWIND_CHAINED 0x20u
#define LONGEST_CHAIN 32
#define LONGEST_EXPORT 4096u

Cursor pe_bytes_from(const Pe *pe, uint32_t address) {
    const Section *section = spans_find(&pe->sections, address);
    if (!section)
        return (Cursor){.failed = true};
    Cursor bytes = cursor_at(&pe->file, section->file_offset, section->file_size);
    cursor_skip(&bytes, address - section->span.start);
    return bytes;
}

static Cursor pe_bytes(const Pe *pe, uint32_t address, uint64_t size) {
    Cursor bytes = pe_bytes_from(pe, address);
    return cursor_split(&bytes, size);
}

static Span directory_span(Cursor directories, size_t index) {
    cursor_skip(&directories, index * 8);
    uint32_t start = cursor_u32(&directories);
    return span_make(start, cursor_u32(&directories));
}

static Cursor directory_bytes(const Pe *pe, Cursor directories, size_t index) {
    Span span = directory_span(directories, index);
    return pe_bytes(pe, span.start, span.end - span.start);
}

static void read_pdb_identity(Pe *pe, Cursor entries) {
    while (cursor_left(&entries) >= DEBUG_ENTRY_SIZE) {
        cursor_skip(&entries, 12); // Flags, a time and a version.
        uint32_t type = cursor_u32(&entries), size = cursor_u32(&entries);
        cursor_skip(&entries, 4); // The address.
        Cursor record = cursor_at(&pe->file, cursor_u32(&entries), size);
        if (type != DEBUG_CODEVIEW || cursor_u32(&record) != RSDS_SIGNATURE)
            continue;
        cursor_copy(&record, pe->pdb.guid, sizeof pe->pdb.guid);
        pe->pdb.age = cursor_u32(&record);
        pe->pdb_path = cursor_string(&record);
        return;
    }
}

// Of several names for one address, the first in the file sorts last, where a search finds it.
static int compare_exports(const void *a, const void *b) {
    const PeExport *left = a, *right = b;
    int order = span_compare(a, b);
    return order ? order : COMPARE(right->name.ptr, left->name.ptr);
}

static void read_exports(Pe *pe, Span directory) {
    Cursor header = pe_bytes_from(pe, directory.start);
    cursor_skip(&header, 20); // Flags, a time, a version, the library's name and the first ordinal.
    uint64_t address_count = cursor_u32(&header), name_count = cursor_u32(&header);
    Cursor addresses = pe_bytes(pe, cursor_u32(&header), address_count * 4);
    Cursor names = pe_bytes(pe, cursor_u32(&header), name_count * 4);
    Cursor ordinals = pe_bytes(pe, cursor_u32(&header), name_count * 2);
    while (cursor_left(&names) && cursor_left(&ordinals)) {
        Cursor slot = cursor_at(&addresses, (uint64_t)cursor_u16(&ordinals) * 4, 4);
        Cursor text = pe_bytes_from(pe, cursor_u32(&names));
        uint32_t address = cursor_u32(&slot);
        PeExport export = {span_make(address, 1), cursor_padded_string(&text, MIN(cursor_left(&text), LONGEST_EXPORT))};
        // An address inside the directory is that of a text, which forwards the name to another library.
        if (address && export.name.len && !span_holds(directory, address))
            vec_push(&pe->exports, export);
    }
    vec_sort(&pe->exports, compare_exports);
}

// A piece of a function has unwind information that ends with the table entry of the piece before it.
static uint32_t x64_entry(const Pe *pe, uint32_t start, uint32_t information) {
    for (int link = 0; link < LONGEST_CHAIN; link++) {
        // With the lowest bit set, the address is that of the other entry itself.
        Cursor chain = pe_bytes_from(pe, information & ~1u);
        if (!(information & 1)) {
            if (!(cursor_u8(&chain) & UNWIND_CHAINED))
                break;
            cursor_skip(&chain, 1);
            size_t codes = cursor_u8(&chain);
            cursor_skip(&chain, 1 + (codes + codes % 2) * 2);
        }
        if (!cursor_holds(&chain, 3, sizeof(uint32_t)))
            break;
        start = cursor_u32(&chain);
        cursor_skip(&chain, 4);
        information = cursor_u32(&chain);
    }
    return start;
}

static PeRange read_x64_range(const Pe *pe, Cursor *table) {
    uint32_t start = cursor_u32(table), end = cursor_u32(table);
    return (PeRange){{start, end}, x64_entry(pe, start, cursor_u32(table))};
}

// The length counts instructions. It is packed into the entry, or else heads the unwind information.
static PeRange read_arm64_range(const Pe *pe, Cursor *table) {
    uint32_t start = cursor_u32(table), packed = cursor_u32(table);
    Cursor information = pe_bytes_from(pe, packed);
    uint32_t instructions = packed & 3 ? packed >> 2 & 0x7ff : cursor_u32(&information) & 0x3ffff;
    return (PeRange){span_make(start, instructions * 4), start};
}

static void read_ranges(Pe *pe, Cursor table) {
    while (cursor_left(&table) && (pe->machine == PE_MACHINE_X64 || pe->machine == PE_MACHINE_ARM64)) {
        PeRange range = pe->machine == PE_MACHINE_X64 ? read_x64_range(pe, &table) : read_arm64_range(pe, &table);
        if (!table.failed && range.span.start < range.span.end)
            vec_push(&pe->ranges, range);
    }
    vec_sort(&pe->ranges, span_compare);
}

// `file` stands after the signature.
static bool read_headers(Pe *pe, Cursor file) {
    pe->machine = cursor_u16(&file);
    uint64_t section_count = cursor_u16(&file);
    pe->link_time = cursor_u32(&file);
    cursor_skip(&file, 8); // The COFF symbol table.
    uint16_t optional_size = cursor_u16(&file);
    cursor_skip(&file, 2); // Flags.
    Cursor optional = cursor_split(&file, optional_size);
    sections_read(&pe->sections, cursor_split(&file, section_count * SECTION_HEADER_SIZE));

    size_t directories_field = cursor_u16(&optional) == OPTIONAL_HEADER_64 ? 112 : 96;
    cursor_seek(&optional, IMAGE_SIZE_FIELD);
    pe->image_size = cursor_u32(&optional);
    cursor_seek(&optional, directories_field);
    read_pdb_identity(pe, directory_bytes(pe, optional, DIRECTORY_DEBUG));
    read_exports(pe, directory_span(optional, DIRECTORY_EXPORTS));
    read_ranges(pe, directory_bytes(pe, optional, DIRECTORY_UNWIND));
    return !file.failed && !optional.failed;
}

Pe *pe_open(Cursor file, Error *error) {
    bool has_stub = cursor_u16(&file) == DOS_SIGNATURE;
    cursor_seek(&file, PE_OFFSET_FIELD);
    cursor_seek(&file, cursor_u32(&file));
    if (!has_stub || cursor_u32(&file) != PE_SIGNATURE) {
        error_set(error, NULL, "not a Windows binary");
        return NULL;
    }
    Pe *pe = memory_zeroed(1, sizeof *pe);
    pe->file = cursor_make(file.bytes, file.size);
    if (read_headers(pe, file))
        return pe;
    error_set(error, NULL, "the binary is cut short or damaged");
    pe_close(pe);
    return NULL;
}

void pe_close(Pe *pe) {
    if (!pe)
        return;
    vec_free(&pe->sections);
    vec_free(&pe->exports);
    vec_free(&pe->ranges);
    free(pe);
}
