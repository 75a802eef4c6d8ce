#include "loaders/annotate/machine/data_symbols.h"

static void read_objects(DataSymbols *symbols, const ElfFile *file, uint32_t section_type) {
    const ElfSection *section = file ? elf_file_section_of_type(file, section_type) : NULL;
    if (!section)
        return;
    SymbolSource source = symbol_source_open(file, section);
    for (size_t i = 0; i < source.symbols.size / sizeof(Elf64_Sym); i++) {
        ElfSymbol symbol = symbol_source_read(&source, i);
        uint64_t start = symbol.value + (symbol.type == STT_TLS ? THREAD_DATA : 0);
        if ((symbol.type == STT_OBJECT || symbol.type == STT_TLS) && symbol.section != SHN_UNDEF && symbol.size)
            vec_push(&symbols->objects,
                     (DataObject){{start, start + symbol.size}, elf_string_at(source.names, symbol.name)});
    }
}

static bool section_holds(const ElfSection *section, uint64_t address) {
    return section && address - section->address < section->size;
}

// An index that names no symbol has its offset in the next slot.
static uint64_t unnamed_target(const ElfFile *file, uint64_t address, uint64_t type, uint64_t addend) {
    if (type == R_X86_64_DTPMOD64) {
        Cursor next = elf_file_read_at(file, address + sizeof(uint64_t));
        return THREAD_DATA + cursor_u64(&next);
    }
    if (type == R_X86_64_TPOFF64)
        return THREAD_DATA + addend;
    return type == R_X86_64_RELATIVE ? addend : 0;
}

static LinkSlot relocated_slot(const SymbolSource *source, uint64_t address, uint64_t info, uint64_t addend) {
    uint64_t type = ELF64_R_TYPE(info);
    LinkSlot slot = {.address = address};
    if (type == R_X86_64_TPOFF64)
        slot.kind = SLOT_THREAD_DISTANCE;
    else if (type == R_X86_64_DTPMOD64)
        slot.kind = SLOT_THREAD_INDEX;
    else
        slot.kind = SLOT_ADDRESS;
    if (!ELF64_R_SYM(info)) {
        slot.target = unnamed_target(source->file, address, type, addend);
        return slot;
    }
    ElfSymbol symbol = symbol_source_read(source, ELF64_R_SYM(info));
    bool per_thread = slot.kind != SLOT_ADDRESS;
    slot.name = elf_string_at(source->names, symbol.name);
    if (symbol.section != SHN_UNDEF && symbol.type != STT_GNU_IFUNC && (symbol.type == STT_TLS) == per_thread)
        slot.target = per_thread ? THREAD_DATA + symbol.value + addend : symbol.value;
    return slot;
}

static void read_slots(DataSymbols *symbols, const ElfSection *relocations) {
    const ElfFile *file = symbols->file;
    const ElfSection *table = elf_file_section(file, ".got"), *lazy_table = elf_file_section(file, ".got.plt");
    const ElfSection *linked = elf_file_linked_section(file, relocations);
    SymbolSource source = linked ? symbol_source_open(file, linked) : (SymbolSource){.file = file};
    for (Cursor rows = elf_file_read(file, relocations); cursor_left(&rows) >= sizeof(Elf64_Rela);) {
        uint64_t address = cursor_u64(&rows);
        uint64_t info = cursor_u64(&rows);
        uint64_t addend = cursor_u64(&rows);
        if (section_holds(table, address) || section_holds(lazy_table, address))
            vec_push(&symbols->slots, relocated_slot(&source, address, info, addend));
    }
}

// An executable's thread data lies below the thread pointer, as near to it as the segment's alignment allows.
static void place_thread_data(DataSymbols *symbols) {
    for (size_t i = 0; i < symbols->file->segments.count; i++) {
        const ElfSegment *segment = &symbols->file->segments.items[i];
        if (segment->type != PT_TLS)
            continue;
        uint64_t padding = -(segment->address + segment->memory_size) & (MAX(segment->alignment, 1) - 1);
        symbols->thread_end = THREAD_DATA + segment->memory_size + padding;
        symbols->thread_image = segment->address;
    }
}

DataSymbols data_symbols_read(Binary *binary) {
    const ElfFile *file = binary_file(binary), *debug = binary_debug_file(binary);
    if (!file || !file->is_64_bit)
        return (DataSymbols){0};
    DataSymbols symbols = {.file = file, .thread_end = THREAD_DATA};
    place_thread_data(&symbols);
    read_objects(&symbols, debug, SHT_SYMTAB);
    if (!symbols.objects.count)
        read_objects(&symbols, file, elf_file_section_of_type(file, SHT_SYMTAB) ? SHT_SYMTAB : SHT_DYNSYM);
    const char *const names[] = {".rela.dyn", ".rela.plt"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (elf_file_section(file, names[i]))
            read_slots(&symbols, elf_file_section(file, names[i]));
    address_sort_vec(&symbols.objects);
    address_sort_vec(&symbols.slots);
    return symbols;
}

const DataObject *data_symbols_object(const DataSymbols *symbols, uint64_t address) {
    size_t rank = address_rank_in(&symbols->objects, address);
    return rank && address_range_holds(symbols->objects.items[rank - 1].range, address)
               ? &symbols->objects.items[rank - 1]
               : NULL;
}

bool data_symbols_slot(const DataSymbols *symbols, uint64_t address, LinkSlot *slot) {
    size_t rank = address_rank_in(&symbols->slots, address);
    if (rank && symbols->slots.items[rank - 1].address == address) {
        *slot = symbols->slots.items[rank - 1];
        return true;
    }
    if (!symbols->file || !section_holds(elf_file_section(symbols->file, ".got"), address))
        return false;
    // Without a relocation of its own, the slot was filled by the linker.
    Cursor content = elf_file_read_at(symbols->file, address);
    *slot = (LinkSlot){.address = address, .target = cursor_u64(&content)};
    return true;
}

void data_symbols_free(DataSymbols *symbols) {
    vec_free(&symbols->objects);
    vec_free(&symbols->slots);
}
