#include "loaders/binaries/elf/symbol_table.h"

// How many rows a look-up steps back over: aliases, and labels or smaller symbols inside the one that it wants.
#define SEARCH_ROWS 256

#define VERSION_HIDDEN 0x8000u

typedef struct SymbolRow {
    uint64_t address;
    uint32_t size;
    unsigned index : 30, source : 2;
} SymbolRow;

SymbolSource symbol_source_open(const ElfFile *file, const ElfSection *section) {
    bool exported = section && section->type == SHT_DYNSYM;
    return (SymbolSource){file, section, elf_file_read(file, section),
                          elf_file_read(file, elf_file_linked_section(file, section)),
                          elf_file_read(file, exported ? elf_file_section_of_type(file, SHT_GNU_versym) : NULL)};
}

static size_t entry_size(const SymbolSource *source) {
    return source->file->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

ElfSymbol symbol_source_read(const SymbolSource *source, uint64_t index) {
    Cursor cursor = source->symbols;
    cursor_seek(&cursor, index * entry_size(source));
    ElfSymbol symbol = {.name = cursor_u32(&cursor)};
    if (!source->file->is_64_bit) {
        symbol.value = cursor_u32(&cursor);
        symbol.size = cursor_u32(&cursor);
    }
    uint8_t info = cursor_u8(&cursor);
    symbol.type = ELF64_ST_TYPE(info);
    symbol.binding = ELF64_ST_BIND(info);
    cursor_skip(&cursor, 1); // The visibility.
    symbol.section = cursor_u16(&cursor);
    if (source->file->is_64_bit) {
        symbol.value = cursor_u64(&cursor);
        symbol.size = cursor_u64(&cursor);
    }
    return symbol;
}

static const ElfSection *code_section(const SymbolSource *source, const ElfSymbol *symbol) {
    if (symbol->section >= source->file->sections.count)
        return NULL;
    const ElfSection *section = &source->file->sections.items[symbol->section];
    return section->flags & SHF_EXECINSTR ? section : NULL;
}

static bool names_code(const SymbolSource *source, const ElfSymbol *symbol) {
    if (!symbol->name || !code_section(source, symbol))
        return false;
    if (symbol->type != STT_NOTYPE)
        return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
    // Assembly often leaves its functions without a type. So are ARM's "$x" markers and local labels.
    Str name = elf_string_at(source->names, symbol->name);
    return !str_starts(name, "$") && !str_starts(name, ".L");
}

static void add_source(SymbolTable *table, const ElfFile *file, const ElfSection *section) {
    if (!section)
        return;
    SymbolSource *source = &table->sources[table->source_count];
    *source = symbol_source_open(file, section);
    size_t count = MIN(source->symbols.size / entry_size(source), (size_t)1 << 30);
    uint64_t address_mask = file->machine == EM_ARM ? ~(uint64_t)1 : UINT64_MAX; // The low bit marks Thumb code.
    vec_reserve(&table->rows, table->rows.count + count);
    for (size_t i = 0; i < count; i++) {
        ElfSymbol symbol = symbol_source_read(source, i);
        if (names_code(source, &symbol))
            vec_push(&table->rows, (SymbolRow){symbol.value & address_mask, (uint32_t)MIN(symbol.size, UINT32_MAX),
                                               i & 0x3fffffff, table->source_count & 3});
    }
    table->source_count++;
}

SymbolTable symbol_table_build(const ElfFile *file, const ElfFile *debug, const ElfFile *mini) {
    SymbolTable table = {0};
    const ElfFile *fullest = debug && elf_file_section_of_type(debug, SHT_SYMTAB) ? debug : file;
    const ElfSection *all = elf_file_section_of_type(fullest, SHT_SYMTAB);
    const ElfSection *exported = elf_file_section_of_type(file, SHT_DYNSYM);
    table.full = all != NULL;
    add_source(&table, fullest, all);
    // A .symtab repeats the exports, unless it was thinned out.
    if (exported && (!all || all->size < exported->size))
        add_source(&table, file, exported);
    if (mini)
        add_source(&table, mini, elf_file_section_of_type(mini, SHT_SYMTAB));
    address_sort_vec(&table.rows);
    return table;
}

static ElfSymbol row_symbol(const SymbolTable *table, const SymbolRow *row) {
    return symbol_source_read(&table->sources[row->source], row->index);
}

static Str row_name(const SymbolTable *table, const SymbolRow *row) {
    return elf_string_at(table->sources[row->source].names, row_symbol(table, row).name);
}

static size_t leading_underscores(Str name) {
    size_t count = 0;
    while (count < name.len && name.ptr[count] == '_')
        count++;
    return count;
}

// Such a name is kept for old programs alone, as cfree is for free. A .symtab spells it NAME@VERSION, with one @.
static bool is_outdated(const SymbolTable *table, const SymbolRow *row) {
    Str name = row_name(table, row);
    Cursor versions = table->sources[row->source].versions;
    cursor_seek(&versions, (uint64_t)row->index * sizeof(Elf64_Versym));
    return cursor_u16(&versions) & VERSION_HIDDEN || (str_contains(name, "@") && !str_contains(name, "@@"));
}

// Of two names for one address, the one that a programmer would write: the current one, then the one with fewer
// underscores in front, then the global one, then one that is not weak.
static size_t alias_penalty(const SymbolTable *table, const SymbolRow *row) {
    uint8_t binding = row_symbol(table, row).binding;
    size_t underscores = MIN(leading_underscores(row_name(table, row)), 3);
    size_t binding_penalty = 1;
    if (binding == STB_GLOBAL)
        binding_penalty = 0;
    else if (binding == STB_WEAK)
        binding_penalty = 2;
    return (size_t)is_outdated(table, row) << 4 | underscores << 2 | binding_penalty;
}

static bool is_better_alias(const SymbolTable *table, const SymbolRow *row, const SymbolRow *other) {
    int order = COMPARE(alias_penalty(table, other), alias_penalty(table, row));
    return order ? order > 0 : row_name(table, row).len >= row_name(table, other).len;
}

// The best of the rows before `rank` that cover the address or, with `unsized`, that are the last and have no size.
static const SymbolRow *best_row(const SymbolTable *table, size_t rank, uint64_t address, bool unsized) {
    const SymbolRow *best = NULL;
    for (size_t i = rank; i-- > 0 && rank - i <= SEARCH_ROWS;) {
        const SymbolRow *row = &table->rows.items[i];
        if (best && row->address != best->address)
            break;
        if (unsized && row->size && row->address == table->rows.items[rank - 1].address)
            return NULL;
        if ((unsized || address - row->address < row->size) && (!best || is_better_alias(table, row, best)))
            best = row;
    }
    return best;
}

static uint64_t unsized_end(const SymbolTable *table, const SymbolRow *row, size_t rank) {
    ElfSymbol symbol = row_symbol(table, row);
    const ElfSection *section = code_section(&table->sources[row->source], &symbol);
    uint64_t end = section ? section->address + section->size : row->address;
    return rank < table->rows.count ? MIN(end, table->rows.items[rank].address) : end;
}

bool symbol_table_find(const SymbolTable *table, uint64_t address, Symbol *symbol) {
    size_t rank = address_rank_in(&table->rows, address);
    const SymbolRow *row = best_row(table, rank, address, false);
    if (!row)
        row = best_row(table, rank, address, true);
    if (!row)
        return false;
    uint64_t end = row->size ? row->address + row->size : unsized_end(table, row, rank);
    *symbol = (Symbol){{row->address, end}, row_name(table, row), .unsized = !row->size};
    return address < end && symbol->name.len;
}

bool symbol_table_find_name(const SymbolTable *table, const char *name, uint64_t *address) {
    for (size_t i = 0; i < table->rows.count; i++) {
        if (str_is(row_name(table, &table->rows.items[i]), name)) {
            *address = table->rows.items[i].address;
            return true;
        }
    }
    return false;
}

void symbol_table_release(const SymbolTable *table) {
    for (size_t i = 0; i < table->source_count; i++) {
        const SymbolSource *source = &table->sources[i];
        elf_file_release(source->file, source->section);
        elf_file_release(source->file, elf_file_linked_section(source->file, source->section));
    }
}

void symbol_table_free(SymbolTable *table) {
    vec_free(&table->rows);
}
