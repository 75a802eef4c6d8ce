// libdw uses the search table in .eh_frame_hdr only if that section comes first. BOLT, which rustc's libraries go
// through, and gold put it last, and libdw then parses and keeps every entry up to the one it wants. Such a binary is
// shown to it as an ELF file of those two sections alone, in the other order.
#include "loaders/binaries/unwind/eh_frame.h"

#include <stddef.h>

#define SECTION_NAMES "\0.eh_frame_hdr\0.eh_frame"

enum {
    INDEX_TABLE = 1,
    INDEX_FRAMES,
    INDEX_NAMES,
    SECTION_COUNT
};

typedef struct {
    Elf64_Ehdr header;
    Elf64_Shdr sections[SECTION_COUNT];
    char names[sizeof SECTION_NAMES];
} StandIn;

static Elf64_Shdr describe_section(uint32_t name, uint32_t type, uint64_t address) {
    return (Elf64_Shdr){name, type, .sh_addr = address, .sh_offset = offsetof(StandIn, names),
                        .sh_size = sizeof SECTION_NAMES};
}

static StandIn *make_stand_in(uint16_t elf_machine, uint64_t table_address, uint64_t frames_address) {
    uint8_t order = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? ELFDATA2MSB : ELFDATA2LSB;
    StandIn *image = memory_zeroed(1, sizeof *image);
    image->header = (Elf64_Ehdr){.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, order, EV_CURRENT},
                                 .e_type = ET_DYN,
                                 .e_machine = elf_machine,
                                 .e_version = EV_CURRENT,
                                 .e_shoff = offsetof(StandIn, sections),
                                 .e_ehsize = sizeof(Elf64_Ehdr),
                                 .e_shentsize = sizeof(Elf64_Shdr),
                                 .e_shnum = SECTION_COUNT,
                                 .e_shstrndx = INDEX_NAMES};
    image->sections[INDEX_TABLE] = describe_section(1, SHT_PROGBITS, table_address);
    image->sections[INDEX_FRAMES] = describe_section(1 + sizeof ".eh_frame_hdr", SHT_PROGBITS, frames_address);
    image->sections[INDEX_NAMES] = describe_section(0, SHT_STRTAB, 0);
    memcpy(image->names, SECTION_NAMES, sizeof SECTION_NAMES);
    return image;
}

static bool substitute(Elf *elf, size_t index, Cursor content) {
    Elf_Data *data = elf_rawdata(elf_getscn(elf, index), NULL);
    if (!data || !content.size)
        return false;
    data->d_buf = (void *)content.bytes;
    data->d_size = content.size;
    return true;
}

EhFrame eh_frame_open(Handles *handles) {
    Elf *elf = handles_elf(handles);
    if (!elf)
        return (EhFrame){0};
    const ElfFile *file = binary_file(handles->binary);
    const ElfSection *table = elf_file_section(file, ".eh_frame_hdr"), *frames = elf_file_section(file, ".eh_frame");
    if (!table || !frames || table < frames || !file->is_64_bit || cursor_swaps(&file->bytes))
        return (EhFrame){.cfi = dwarf_getcfi_elf(elf)};

    EhFrame frame = {.stand_in_bytes = make_stand_in(file->machine, table->address, frames->address)};
    frame.stand_in = elf_memory(frame.stand_in_bytes, sizeof(StandIn));
    bool ready = substitute(frame.stand_in, INDEX_TABLE, elf_file_read(file, table)) &&
                 substitute(frame.stand_in, INDEX_FRAMES, elf_file_read(file, frames));
    frame.cfi = dwarf_getcfi_elf(ready ? frame.stand_in : elf);
    return frame;
}

EhFrame eh_frame_open_bytes(uint16_t elf_machine, Cursor section, uint64_t address) {
    StandIn *image = make_stand_in(elf_machine, 0, address);
    image->sections[INDEX_TABLE].sh_name = 0;
    elf_version(EV_CURRENT);
    EhFrame frame = {.stand_in = elf_memory((char *)image, sizeof *image), .stand_in_bytes = image};
    if (substitute(frame.stand_in, INDEX_FRAMES, section))
        frame.cfi = dwarf_getcfi_elf(frame.stand_in);
    return frame;
}

void eh_frame_close(EhFrame *frame) {
    if (frame->cfi)
        dwarf_cfi_end(frame->cfi);
    elf_end(frame->stand_in);
    free(frame->stand_in_bytes);
}
