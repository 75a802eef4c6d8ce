// An ELF file of any class and byte order, as tables of sections and segments over its mapped bytes. Unlike a libelf
// handle, it may be read by any number of threads at once.
#pragma once

#include "core/base/cursor.h"
#include "core/model/recording.h"
#include "loaders/input/input.h"

#include <elf.h>

typedef struct {
    Str name;
    uint32_t type, link;
    uint64_t flags, address, offset, size, entry_size;
} ElfSection;

typedef struct {
    uint32_t type, flags;
    uint64_t offset, address, file_size, memory_size, alignment;
} ElfSegment;

typedef struct {
    Input *input; // Its name is the file's path.
    Cursor bytes; // The whole file, in its byte order.
    bool is_64_bit;
    uint16_t type, machine; // ET_ and EM_ values.
    uint64_t entry;
    BuildId build_id;
    VEC(ElfSection) sections;
    VEC(ElfSegment) segments;
    struct UnpackedSection *unpacked; // For each section.
    void *owned_bytes;
} ElfFile;

// Returns NULL and sets errno, to ENOEXEC if the file is there and is not ELF, or to ENODATA if it is empty.
ElfFile *elf_file_open(const char *path);

// The same, by input_open_detached.
ElfFile *elf_file_open_detached(const char *path);

// Takes over `bytes`, which came from the heap. Returns NULL if they are not ELF.
ElfFile *elf_file_adopt(const char *name, void *bytes, size_t size);

// The section of that name, or the first of that type, if it has content in this file. Otherwise NULL.
const ElfSection *elf_file_section(const ElfFile *file, const char *name);
const ElfSection *elf_file_section_of_type(const ElfFile *file, uint32_t type);
const ElfSection *elf_file_linked_section(const ElfFile *file, const ElfSection *section);

// A section's content, unpacked on first use if it is compressed. Empty for NULL and for a damaged section.
Cursor elf_file_read(const ElfFile *file, const ElfSection *section);

// Likewise by name. ".debug_x" also finds the old compressed form, ".zdebug_x".
Cursor elf_file_read_named(const ElfFile *file, const char *name);

// The file's bytes from a virtual address to the end of its segment. Empty if none are loaded there.
Cursor elf_file_read_at(const ElfFile *file, uint64_t address);

// Reads an address, offset or size of the file's class.
static inline uint64_t elf_file_word(const ElfFile *file, Cursor *cursor) {
    return file->is_64_bit ? cursor_u64(cursor) : cursor_u32(cursor);
}

// The string at `offset` of a string table, or the empty one.
Str elf_string_at(Cursor table, uint64_t offset);

// False if it is cut short: the table of sections comes last.
static inline bool elf_file_is_whole(const ElfFile *file) {
    return file->sections.count > 0;
}

bool elf_file_has_dwarf(const ElfFile *file);

// False for a separate debug file, which keeps the section headers of the code and not its bytes.
bool elf_file_has_code(const ElfFile *file);

// Whether it is a program and not a library. Without a file, which may be NULL, its name must tell.
bool elf_file_is_program(const ElfFile *file, Str name);

// The build id in a run of ELF notes, or one of length 0.
BuildId elf_notes_build_id(Cursor notes);

// Lets a section's pages leave memory. They come back if they are read again.
void elf_file_release(const ElfFile *file, const ElfSection *section);

// Accepts NULL.
void elf_file_close(ElfFile *file);
