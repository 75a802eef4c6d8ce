#include "loaders/binaries/elf/elf_file.h"

#include "core/base/bounds.h"
#include "loaders/binaries/elf/once.h"
#include "loaders/binaries/elf/section_unpack.h"

#include <errno.h>
#include <stdio.h>

#define SECTION_NAME_BYTES 64 // Longer names are cut; none that we look for is.

typedef struct UnpackedSection {
    Once once;
    uint8_t *bytes;
    size_t size;
} UnpackedSection;

// Where a table of headers is.
typedef struct {
    uint64_t offset, count;
    uint16_t entry_size;
} HeaderTable;

static ElfSegment read_segment(const ElfFile *file, Cursor cursor) {
    ElfSegment segment = {.type = cursor_u32(&cursor)};
    if (file->is_64_bit)
        segment.flags = cursor_u32(&cursor);
    segment.offset = elf_file_word(file, &cursor);
    segment.address = elf_file_word(file, &cursor);
    (void)elf_file_word(file, &cursor); // The physical address.
    segment.file_size = elf_file_word(file, &cursor);
    segment.memory_size = elf_file_word(file, &cursor);
    if (!file->is_64_bit)
        segment.flags = cursor_u32(&cursor);
    segment.alignment = elf_file_word(file, &cursor);
    return segment;
}

static ElfSection read_section(const ElfFile *file, Cursor cursor, Cursor names) {
    Cursor name = cursor_at(&names, 0, names.size);
    cursor_seek(&name, cursor_u32(&cursor));
    ElfSection section = {.name = cursor_padded_string(&name, MIN(cursor_left(&name), SECTION_NAME_BYTES))};
    section.type = cursor_u32(&cursor);
    section.flags = elf_file_word(file, &cursor);
    section.address = elf_file_word(file, &cursor);
    section.offset = elf_file_word(file, &cursor);
    section.size = elf_file_word(file, &cursor);
    section.link = cursor_u32(&cursor);
    cursor_skip(&cursor, 4);            // sh_info.
    (void)elf_file_word(file, &cursor); // The alignment.
    section.entry_size = elf_file_word(file, &cursor);
    return section;
}

static Cursor table_entry(const ElfFile *file, HeaderTable table, uint64_t index) {
    return cursor_at(&file->bytes, table.offset + index * table.entry_size, table.entry_size);
}

static bool table_fits(const ElfFile *file, HeaderTable table, size_t least_entry_size) {
    Cursor cursor = file->bytes;
    cursor_seek(&cursor, table.offset);
    return table.offset && table.entry_size >= least_entry_size && cursor_holds(&cursor, table.count, table.entry_size);
}

static void read_sections(ElfFile *file, HeaderTable table, uint32_t names_index) {
    // Numbers too large for the file header are kept in the first section header.
    ElfSection first = read_section(file, table_entry(file, table, 0), (Cursor){0});
    if (table.count == 0)
        table.count = first.size;
    if (names_index == SHN_XINDEX)
        names_index = first.link;
    if (!table_fits(file, table, sizeof(Elf32_Shdr)))
        return;
    ElfSection names = read_section(file, table_entry(file, table, names_index), (Cursor){0});
    Cursor name_bytes = cursor_at(&file->bytes, names.offset, names.size);
    for (uint64_t i = 0; i < table.count; i++)
        vec_push(&file->sections, read_section(file, table_entry(file, table, i), name_bytes));
}

static bool read_headers(ElfFile *file) {
    Cursor cursor = cursor_make(file->input->bytes, file->input->size);
    const uint8_t *ident = cursor_take(&cursor, EI_NIDENT);
    if (!ident || memcmp(ident, ELFMAG, SELFMAG) != 0)
        return false;
    file->is_64_bit = ident[EI_CLASS] == ELFCLASS64;
    cursor.big_endian = ident[EI_DATA] == ELFDATA2MSB;
    file->bytes = cursor_at(&cursor, 0, cursor.size);
    file->type = cursor_u16(&cursor);
    file->machine = cursor_u16(&cursor);
    cursor_skip(&cursor, 4); // The version.
    file->entry = elf_file_word(file, &cursor);
    HeaderTable segments = {.offset = elf_file_word(file, &cursor)};
    HeaderTable sections = {.offset = elf_file_word(file, &cursor)};
    cursor_skip(&cursor, 6); // The flags, and the size of this header.
    segments.entry_size = cursor_u16(&cursor);
    segments.count = cursor_u16(&cursor);
    sections.entry_size = cursor_u16(&cursor);
    sections.count = cursor_u16(&cursor);
    read_sections(file, sections, cursor_u16(&cursor));
    if (table_fits(file, segments, sizeof(Elf32_Phdr)))
        for (uint64_t i = 0; i < segments.count; i++)
            vec_push(&file->segments, read_segment(file, table_entry(file, segments, i)));
    return !cursor.failed;
}

BuildId elf_notes_build_id(Cursor notes) {
    BuildId id = {0};
    while (cursor_left(&notes)) {
        uint64_t name_size = cursor_u32(&notes), size = cursor_u32(&notes), type = cursor_u32(&notes);
        Str name = cursor_padded_string(&notes, (name_size + 3) / 4 * 4);
        if (type == NT_GNU_BUILD_ID && str_is(name, "GNU") && size <= sizeof id.bytes) {
            cursor_copy(&notes, id.bytes, size);
            id.length = notes.failed ? 0 : (uint8_t)size;
            break;
        }
        cursor_skip(&notes, (size + 3) / 4 * 4);
    }
    return id;
}

static BuildId find_build_id(const ElfFile *file) {
    enum {
        NOTE_BYTES = 4096
    }; // The build id is among the first few notes.
    BuildId id = elf_notes_build_id(elf_file_read_named(file, ".note.gnu.build-id"));
    if (!id.length)
        id = elf_notes_build_id(elf_file_read_named(file, ".notes"));
    for (size_t i = 0; i < file->segments.count && !id.length; i++) {
        const ElfSegment *segment = &file->segments.items[i];
        if (segment->type == PT_NOTE)
            id = elf_notes_build_id(cursor_at(&file->bytes, segment->offset, MIN(segment->file_size, NOTE_BYTES)));
    }
    return id;
}

static ElfFile *file_from_input(Input *input, void *owned_bytes) {
    ElfFile *file = memory_zeroed(1, sizeof *file);
    file->input = input;
    file->owned_bytes = owned_bytes;
    bool valid = read_headers(file);
    file->unpacked = memory_zeroed(file->sections.count, sizeof *file->unpacked);
    if (!valid) {
        int reason = input->size ? ENOEXEC : ENODATA;
        elf_file_close(file);
        errno = reason;
        return NULL;
    }
    file->build_id = find_build_id(file);
    return file;
}

ElfFile *elf_file_open(const char *path) {
    Error error = {0};
    Input *input = input_open_regular(path, &error);
    return input ? file_from_input(input, NULL) : NULL;
}

ElfFile *elf_file_open_detached(const char *path) {
    Input *input = input_open_detached(path, &(Error){0});
    return input ? file_from_input(input, NULL) : NULL;
}

ElfFile *elf_file_adopt(const char *name, void *bytes, size_t size) {
    return file_from_input(input_from_memory(name, bytes, size), bytes);
}

static bool has_content(const ElfSection *section) {
    return section->type != SHT_NOBITS && section->type != SHT_NULL && section->size;
}

const ElfSection *elf_file_section(const ElfFile *file, const char *name) {
    for (size_t i = 0; i < file->sections.count; i++)
        if (has_content(&file->sections.items[i]) && str_is(file->sections.items[i].name, name))
            return &file->sections.items[i];
    return NULL;
}

const ElfSection *elf_file_section_of_type(const ElfFile *file, uint32_t type) {
    for (size_t i = 0; i < file->sections.count; i++)
        if (has_content(&file->sections.items[i]) && file->sections.items[i].type == type)
            return &file->sections.items[i];
    return NULL;
}

const ElfSection *elf_file_linked_section(const ElfFile *file, const ElfSection *section) {
    return section && section->link < file->sections.count ? &file->sections.items[section->link] : NULL;
}

static Cursor read_compressed(const ElfFile *file, const ElfSection *section, Cursor packed) {
    UnpackedSection *unpacked = &file->unpacked[section - file->sections.items];
    if (once_begin(&unpacked->once)) {
        unpacked->bytes = section->flags & SHF_COMPRESSED ? section_unpack(packed, file->is_64_bit, &unpacked->size)
                                                          : section_unpack_gnu(packed, &unpacked->size);
        elf_file_release(file, section);
        once_end(&unpacked->once);
    }
    return (Cursor){unpacked->bytes, unpacked->bytes ? unpacked->size : 0, .big_endian = file->bytes.big_endian};
}

Cursor elf_file_read(const ElfFile *file, const ElfSection *section) {
    if (!section || !has_content(section))
        return (Cursor){0};
    Cursor content = cursor_at(&file->bytes, section->offset, section->size);
    bool compressed = section->flags & SHF_COMPRESSED || str_starts(section->name, ".zdebug_");
    return compressed ? read_compressed(file, section, content) : content;
}

Cursor elf_file_read_named(const ElfFile *file, const char *name) {
    const ElfSection *section = elf_file_section(file, name);
    if (!section && str_starts(str_from(name), ".debug_")) {
        char old_name[SECTION_NAME_BYTES];
        snprintf(old_name, sizeof old_name, ".z%s", name + 1);
        section = elf_file_section(file, old_name);
    }
    return elf_file_read(file, section);
}

Cursor elf_file_read_at(const ElfFile *file, uint64_t address) {
    for (size_t i = 0; i < file->segments.count; i++) {
        const ElfSegment *segment = &file->segments.items[i];
        uint64_t within = address - segment->address;
        if (segment->type == PT_LOAD && address >= segment->address && within < segment->file_size)
            return cursor_at(&file->bytes, segment->offset + within, segment->file_size - within);
    }
    return (Cursor){0};
}

Str elf_string_at(Cursor table, uint64_t offset) {
    if (offset >= table.size)
        return STR("");
    const char *text = (const char *)table.bytes + offset;
    return (Str){text, strnlen(text, MIN(table.size - offset, LIMIT_NAME_BYTES))};
}

bool elf_file_has_dwarf(const ElfFile *file) {
    return elf_file_section(file, ".debug_info") || elf_file_section(file, ".zdebug_info");
}

bool elf_file_has_code(const ElfFile *file) {
    for (size_t i = 0; i < file->sections.count; i++)
        if (file->sections.items[i].flags & SHF_EXECINSTR && has_content(&file->sections.items[i]))
            return true;
    return file->sections.count == 0;
}

// A program that is both static and position-independent has the type of a library, and no interpreter either.
bool elf_file_is_program(const ElfFile *file, Str name) {
    if (file && file->type == ET_EXEC)
        return true;
    if (str_contains(name, ".so"))
        return false;
    for (size_t i = 0; file && i < file->segments.count; i++)
        if (file->segments.items[i].type == PT_INTERP)
            return true;
    return !str_contains(name, ".");
}

void elf_file_release(const ElfFile *file, const ElfSection *section) {
    if (section && !file->owned_bytes && !cursor_at(&file->bytes, section->offset, section->size).failed)
        input_release(file->input, section->offset, section->offset + section->size);
}

void elf_file_close(ElfFile *file) {
    if (!file)
        return;
    for (size_t i = 0; i < file->sections.count; i++)
        free(file->unpacked[i].bytes);
    free(file->unpacked);
    vec_free(&file->sections);
    vec_free(&file->segments);
    input_close(file->input);
    free(file->owned_bytes);
    free(file);
}
