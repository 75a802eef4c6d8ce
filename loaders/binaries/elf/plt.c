#include "loaders/binaries/elf/plt.h"

#include "core/base/hash.h"

static const char *const section_names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};

typedef struct {
    uint64_t slot, addend;
    uint32_t symbol;
} Relocation;

typedef struct {
    const ElfFile *file;
    const SymbolTable *symbols;
    SymbolSource imports;
    VEC(Relocation) relocations; // Those of the PLT first, in their order.
    size_t plt_relocations;
    IdMap by_slot;
    Stubs stubs;
} Reader;

bool plt_section_at(const ElfFile *file, uint64_t address, AddressRange *range) {
    for (size_t i = 0; i < COUNT_OF(section_names); i++) {
        const ElfSection *section = elf_file_section(file, section_names[i]);
        if (section && address - section->address < section->size) {
            *range = (AddressRange){section->address, section->address + section->size};
            return true;
        }
    }
    return false;
}

static void read_relocations(Reader *reader, const char *name, bool named_only) {
    const ElfFile *file = reader->file;
    const ElfSection *section = elf_file_section(file, name);
    Cursor cursor = elf_file_read(file, section);
    while (cursor_left(&cursor) && reader->relocations.count < NO_ID) {
        Relocation relocation = {.slot = elf_file_word(file, &cursor)};
        relocation.symbol = (uint32_t)(elf_file_word(file, &cursor) >> (file->is_64_bit ? 32 : 8));
        relocation.addend = section->type == SHT_RELA ? elf_file_word(file, &cursor) : 0;
        if (named_only && !relocation.symbol)
            continue;
        idmap_set(&reader->by_slot, relocation.slot, (uint32_t)reader->relocations.count);
        vec_push(&reader->relocations, relocation);
    }
    elf_file_release(file, section);
}

static void add_stub(Reader *reader, uint64_t address, uint64_t size, uint32_t relocation_index) {
    const Relocation *relocation = &reader->relocations.items[relocation_index];
    Symbol target = {0};
    if (relocation->symbol)
        target.name =
            elf_string_at(reader->imports.names, symbol_source_read(&reader->imports, relocation->symbol).name);
    // The relocation of an indirect function has no symbol, only the address of the function's resolver.
    else if (!symbol_table_find(reader->symbols, relocation->addend, &target) ||
             target.range.start != relocation->addend)
        return;
    vec_push(&reader->stubs, (Symbol){{address, address + size}, target.name, .is_stub = true});
}

// The relocation of the slot that an x86 stub jumps through. Linkers differ in what they put before the jump.
static uint32_t x86_relocation(const Reader *reader, Cursor stub, uint64_t address, uint64_t got) {
    for (size_t at = 0; at + 6 <= stub.size; at++) {
        Cursor jump = cursor_at(&stub, at, 6);
        uint16_t opcode = cursor_u16(&jump);
        uint64_t slot = (uint64_t)(int32_t)cursor_u32(&jump);
        if (opcode == 0x25ff) // jmp *slot(%rip), or jmp *slot
            slot = reader->file->machine == EM_X86_64 ? slot + address + at + 6 : (uint32_t)slot;
        else if (opcode == 0xa3ff) // jmp *slot(%ebx)
            slot += got;
        else
            continue;
        uint32_t index = idmap_get(&reader->by_slot, slot);
        if (index != NO_ID)
            return index;
    }
    return NO_ID;
}

static void read_x86(Reader *reader, const ElfSection *section, uint64_t got) {
    Cursor code = elf_file_read(reader->file, section);
    Cursor second = cursor_at(&code, 6, 2);
    // Short stubs are a jump and a two-byte nop.
    size_t size = cursor_u16(&second) == 0x9066 ? 8 : 16;
    while (cursor_left(&code) >= size) {
        uint64_t address = section->address + code.position;
        uint32_t index = x86_relocation(reader, cursor_split(&code, size), address, got);
        if (index != NO_ID)
            add_stub(reader, address, size, index);
    }
}

// A stub is "adrp x16, page; ldr x17, [x16, offset]; add; br", perhaps after a "bti c".
static void read_aarch64(Reader *reader, const ElfSection *section) {
    Cursor code = elf_file_read(reader->file, section);
    code.big_endian = false;
    uint32_t before = 0, adrp = 0;
    while (cursor_left(&code) >= 4) {
        uint64_t address = section->address + code.position - 4;
        uint32_t load = cursor_u32(&code);
        if ((adrp & 0x9f00001f) == 0x90000010 && (load & 0xffc003ff) == 0xf9400211) {
            uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
            pages = (pages ^ 1 << 20) - (1 << 20);
            uint32_t index = idmap_get(&reader->by_slot, ((address >> 12) + pages) * 4096 + (load >> 10 & 0xfff) * 8);
            uint64_t landing = before == 0xd503245f ? 4 : 0;
            if (index != NO_ID)
                add_stub(reader, address - landing, 16 + landing, index);
        }
        before = adrp;
        adrp = load;
    }
}

// Stubs that lie in the order of their relocations. It is trusted only if that fills the section exactly.
static void read_in_order(Reader *reader, const ElfSection *section, uint64_t header_size, uint64_t size) {
    if (section->size == header_size + reader->plt_relocations * size)
        for (uint32_t i = 0; i < reader->plt_relocations; i++)
            add_stub(reader, section->address + header_size + i * size, size, i);
}

static void read_stubs(Reader *reader, const ElfSection *section) {
    const ElfFile *file = reader->file;
    const ElfSection *got = elf_file_section(file, ".got.plt");
    if (!got)
        got = elf_file_section(file, ".got");
    if (file->machine == EM_X86_64 || file->machine == EM_386)
        read_x86(reader, section, got ? got->address : 0);
    else if (file->machine == EM_AARCH64)
        read_aarch64(reader, section);
    else if (file->machine == EM_ARM)
        read_in_order(reader, section, 20, 12);
    else if (file->machine == EM_RISCV)
        read_in_order(reader, section, 32, 16);
}

Stubs plt_read(const ElfFile *file, const SymbolTable *symbols) {
    Reader reader = {file, symbols, .imports = symbol_source_open(file, elf_file_section_of_type(file, SHT_DYNSYM))};
    read_relocations(&reader, ".rela.plt", false);
    read_relocations(&reader, ".rel.plt", false);
    reader.plt_relocations = reader.relocations.count;
    if (elf_file_section(file, ".plt.got")) {
        read_relocations(&reader, ".rela.dyn", true);
        read_relocations(&reader, ".rel.dyn", true);
    }
    for (size_t i = 0; i < COUNT_OF(section_names) && reader.relocations.count; i++) {
        const ElfSection *section = elf_file_section(file, section_names[i]);
        if (section)
            read_stubs(&reader, section);
    }
    address_sort_vec(&reader.stubs);
    vec_free(&reader.relocations);
    idmap_free(&reader.by_slot);
    return reader.stubs;
}
