// The units of a file's DWARF, and their entries, of which only what names code is decoded. Naming does not go through
// libdw, whose handles cannot be shared between threads and which knows no .dwp files. Any thread may read.
#pragma once

#include "loaders/binaries/dwarf/debug_forms.h"
#include "loaders/binaries/elf/elf_file.h"
#include "loaders/binaries/elf/once.h"

typedef enum {
    ATTRIBUTE_OTHER,
    ATTRIBUTE_NAME,
    ATTRIBUTE_LINKAGE_NAME,
    ATTRIBUTE_ORIGIN, // The abstract origin, or the specification.
    ATTRIBUTE_LOW_PC,
    ATTRIBUTE_HIGH_PC,
    ATTRIBUTE_RANGES,
    ATTRIBUTE_CALL_FILE,
    ATTRIBUTE_CALL_LINE,
    ATTRIBUTE_DECL_FILE,
    ATTRIBUTE_DECL_LINE,
    ATTRIBUTE_DECLARATION,
    ATTRIBUTE_ARTIFICIAL,
    ATTRIBUTE_DEFAULTED,
    ATTRIBUTE_TYPE,
    // Of a unit's root.
    ATTRIBUTE_LANGUAGE,
    ATTRIBUTE_DIRECTORY,
    ATTRIBUTE_LINES,
    ATTRIBUTE_STRINGS_BASE,
    ATTRIBUTE_ADDRESSES_BASE,
    ATTRIBUTE_RANGE_LISTS_BASE,
    ATTRIBUTE_SPLIT_RANGES_BASE,
    ATTRIBUTE_SPLIT_NAME,
    ATTRIBUTE_SPLIT_ID,
    ATTRIBUTE_COUNT
} Attribute;

typedef struct {
    DebugValue values[ATTRIBUTE_COUNT];
} DebugEntry;

// An entry that others are named after: a namespace, a type or a function.
typedef struct {
    uint64_t offset, end;
    uint32_t parent; // NO_ID at the top.
} DebugScope;

typedef struct DebugFile DebugFile;

typedef struct DebugUnit {
    uint64_t offset; // Of its header.
    DebugFile *file;
    Cursor entries; // At the root. Its positions are offsets in the section.
    DebugSizes sizes;
    uint8_t type; // A DW_UT_ value.
    uint64_t abbreviations_offset, split_id;

    Once opened; // For the fields below, which debug_unit_open sets.
    const Abbreviations *abbreviations;
    DebugEntry *root;
    uint64_t base_address, strings_base, addresses_base, range_lists_base, ranges_base;

    Once scoped; // For debug_names.c.
    VEC(DebugScope) scopes;
} DebugUnit;

struct DebugFile {
    Cursor info, abbreviations, strings, string_offsets, addresses, ranges, range_lists, lines, line_strings;
    DebugFile *shared;         // The dwz file, or NULL.
    const DebugUnit *skeleton; // If this is the content of a .dwo file: the opened unit that stands for it.
    VEC(DebugUnit) units;      // By offset.

    pthread_mutex_t lock; // Units may share their abbreviations.
    IdMap table_by_offset;
    VEC(Abbreviations *) tables;
    uint64_t abbreviation_bytes_read;
};

// Lists the units of a zeroed file whose sections have been set.
void debug_file_index(DebugFile *file);

// Sets the sections from an ELF file, and lists the units.
void debug_file_open(DebugFile *file, const ElfFile *elf);

void debug_file_free(DebugFile *file);

// Reads the unit's abbreviations and its root. Everything below needs an opened unit.
void debug_unit_open(DebugUnit *unit);

// Steps to the attributes of the next entry. NULL marks the end of a list of children, or a cursor that has failed.
const Abbreviation *debug_unit_next(const DebugUnit *unit, Cursor *cursor);

// One of these must follow an entry's debug_unit_next.
void debug_unit_read(const DebugUnit *unit, Cursor *cursor, const Abbreviation *abbreviation, DebugEntry *entry);
void debug_unit_skip(const DebugUnit *unit, Cursor *cursor, const Abbreviation *abbreviation);

// Reads the entry at an offset and returns its tag, or 0.
unsigned debug_unit_read_at(const DebugUnit *unit, uint64_t offset, DebugEntry *entry);

// Empty if the value is no string, or lies in a file that is missing.
Str debug_unit_string(const DebugUnit *unit, DebugValue value);

// Fails if the value is no address, but a constant.
bool debug_unit_address(const DebugUnit *unit, DebugValue value, uint64_t *address);

// The opened unit in which a reference ends, with the entry's offset; or NULL.
DebugUnit *debug_unit_follow(DebugUnit *unit, DebugValue reference, uint64_t *offset);
