#include "loaders/binaries/pdb/codeview.h"

#define SECTION_HOLDS_CODE 0x20u
#define SECTION_EXECUTES 0x20000000u

void sections_read(Sections *sections, Cursor headers) {
    while (cursor_left(&headers) >= SECTION_HEADER_SIZE) {
        cursor_skip(&headers, 8); // The name.
        uint32_t size = cursor_u32(&headers);
        Section section = {.span = span_make(cursor_u32(&headers), size)};
        section.file_size = cursor_u32(&headers);
        section.file_offset = cursor_u32(&headers);
        cursor_skip(&headers, 12); // Relocations and line numbers.
        section.executable = cursor_u32(&headers) & (SECTION_HOLDS_CODE | SECTION_EXECUTES);
        vec_push(sections, section);
    }
}

bool sections_code_address(const Sections *sections, uint16_t number, uint32_t offset, uint32_t *address) {
    if (number == 0 || number > sections->count)
        return false;
    const Section *section = &sections->items[number - 1];
    *address = section->span.start + offset;
    return section->executable && span_holds(section->span, *address);
}

bool sections_read_address(const Sections *sections, Cursor *record, uint32_t *address) {
    uint32_t offset = cursor_u32(record);
    uint16_t number = cursor_u16(record);
    return !record->failed && sections_code_address(sections, number, offset, address);
}
