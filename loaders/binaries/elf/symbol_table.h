// The code symbols of a binary, sorted by address. Building it reads no names, so that a library of a quarter of a
// million symbols costs milliseconds. Once built, any thread may read it.
#pragma once

#include "loaders/binaries/elf/address_range.h"
#include "loaders/binaries/elf/elf_file.h"

typedef struct {
    AddressRange range;
    Str name;     // As the file spells it: see demangle.h. It is borrowed from the file.
    bool is_stub; // A PLT entry that jumps to `name`. With an empty name, the part of a PLT that they share.
    bool unsized; // The file gives no size, so the range runs to the next symbol or the end of the section.
} Symbol;

typedef struct {
    const ElfFile *file;
    const ElfSection *section;
    Cursor symbols, names, versions;
} SymbolSource;

typedef struct {
    SymbolSource sources[3];
    size_t source_count;
    VEC(struct SymbolRow) rows;
    bool full; // It holds a .symtab, and so the functions that are not exported too.
} SymbolTable;

// One entry of a .symtab or .dynsym.
typedef struct {
    uint64_t value, size;
    uint32_t name;
    uint16_t section;
    uint8_t type, binding;
} ElfSymbol;

SymbolSource symbol_source_open(const ElfFile *file, const ElfSection *section);

// All zero for an index past the end.
ElfSymbol symbol_source_read(const SymbolSource *source, uint64_t index);

// `debug` and `mini`, the content of .gnu_debugdata, may be NULL. The files must outlive the table.
SymbolTable symbol_table_build(const ElfFile *file, const ElfFile *debug, const ElfFile *mini);

// The symbol that covers an address. Among aliases it chooses the name that a programmer would write.
bool symbol_table_find(const SymbolTable *table, uint64_t address, Symbol *symbol);

// Takes linear time.
bool symbol_table_find_name(const SymbolTable *table, const char *name, uint64_t *address);

// Lets the pages of the names leave memory.
void symbol_table_release(const SymbolTable *table);
void symbol_table_free(SymbolTable *table);
