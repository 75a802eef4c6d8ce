#include "loaders/binaries/elf/go_table.h"

#include "core/base/sorted.h"

#define MAGIC_1_18 0xfffffff0u
#define MAGIC_1_20 0xfffffff1u
#define ROW_SIZE 8u         // The offsets of a function's code and of its description.
#define MODULE_TEXT_WORD 22 // In the runtime's moduledata.

static void skip_words(const ElfFile *file, Cursor *cursor, size_t count) {
    cursor_skip(cursor, count * (file->is_64_bit ? 8 : 4));
}

// From Go 1.26 on, only the module's description has the address. It starts with that of the table.
static uint64_t text_of_module(const ElfFile *file, const ElfSection *table) {
    Cursor module = elf_file_read_named(file, ".go.module");
    if (elf_file_word(file, &module) != table->address)
        return 0;
    skip_words(file, &module, MODULE_TEXT_WORD - 1);
    return elf_file_word(file, &module);
}

static Cursor part_at(Cursor table, uint64_t offset) {
    return cursor_at(&table, offset, table.size - MIN(offset, table.size));
}

GoTable go_table_open(const ElfFile *file) {
    const ElfSection *section = elf_file_section(file, ".gopclntab");
    if (!section)
        section = elf_file_section(file, ".data.rel.ro.gopclntab");
    Cursor bytes = elf_file_read(file, section), header = bytes;
    uint32_t magic = cursor_u32(&header);
    if (magic != MAGIC_1_18 && magic != MAGIC_1_20)
        return (GoTable){0};
    cursor_skip(&header, 4); // Padding, and the sizes of instructions and pointers.
    uint64_t count = elf_file_word(file, &header);
    skip_words(file, &header, 1); // The number of files.
    GoTable table = {.text = elf_file_word(file, &header)};
    table.names = part_at(bytes, elf_file_word(file, &header));
    skip_words(file, &header, 3); // The offsets of units, files and lines.
    table.functions = part_at(bytes, elf_file_word(file, &header));
    if (!table.text)
        table.text = text_of_module(file, section);
    // One more row marks the end of the last function.
    if (table.text && !header.failed && count < table.functions.size / ROW_SIZE)
        table.count = count;
    return table;
}

static uint32_t field_at(const GoTable *table, uint64_t offset) {
    Cursor field = cursor_at(&table->functions, offset, sizeof(uint32_t));
    return cursor_u32(&field);
}

static uint64_t row_start(const GoTable *table, size_t row) {
    return table->text + field_at(table, row * ROW_SIZE);
}

bool go_table_find(const GoTable *table, uint64_t address, Symbol *symbol) {
    size_t low = sorted_rank(table->count, i, row_start(table, i) <= address);
    if (!low)
        return false;
    // A description starts with the offsets of the code and of the name.
    uint64_t description = field_at(table, (low - 1) * ROW_SIZE + 4);
    *symbol = (Symbol){{row_start(table, low - 1), row_start(table, low)},
                       .name = elf_string_at(table->names, field_at(table, description + 4))};
    return address_range_holds(symbol->range, address) && symbol->name.len;
}
