#include "loaders/binaries/handles.h"

#include <gelf.h>
#include <unistd.h>

// libelf keeps its version in a global, which must be set once and before any other call.
static void set_version(void) {
    (void)elf_version(EV_CURRENT);
}

static void start_libelf(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_version);
}

Elf *handles_elf(Handles *handles) {
    const ElfFile *file = binary_file(handles->binary);
    start_libelf();
    if (file && !handles->elf)
        handles->elf = elf_memory((char *)file->bytes.bytes, file->bytes.size);
    return handles->elf;
}

// Points a compressed section at our unpacked copy, as libdw before 0.189 knows no zstd.
static void substitute_unpacked(Elf *elf, const ElfFile *file, size_t index) {
    Elf_Scn *section = elf_getscn(elf, index);
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return;
    header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    Elf_Data *data = gelf_update_shdr(section, &header) ? elf_getdata(section, NULL) : NULL;
    if (!data)
        return;
    Cursor unpacked = elf_file_read(file, &file->sections.items[index]);
    data->d_buf = (void *)unpacked.bytes;
    data->d_size = unpacked.size;
}

// The path is opened again because libdw learns from the descriptor where to look for .dwo files.
static struct DwarfHandle open_dwarf(const ElfFile *file) {
    struct DwarfHandle handle = {0};
    int descriptor = file ? input_reopen(file->input) : -1;
    if (descriptor < 0)
        return handle;
    handle.elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    size_t size = 0;
    const char *bytes = elf_rawfile(handle.elf, &size);
    // The first page holds the headers and the build id, and so shows whether the file has been replaced meanwhile.
    if (bytes && size == file->bytes.size && memcmp(bytes, file->bytes.bytes, MIN(size, 4096)) == 0) {
        for (size_t i = 0; i < file->sections.count; i++)
            if (file->sections.items[i].flags & SHF_COMPRESSED)
                substitute_unpacked(handle.elf, file, i);
        handle.dwarf = dwarf_begin_elf(handle.elf, DWARF_C_READ, NULL);
    }
    (void)elf_cntl(handle.elf, ELF_C_FDDONE);
    close(descriptor);
    return handle;
}

Dwarf *handles_dwarf(Handles *handles) {
    if (!handles->dwarf_tried) {
        start_libelf();
        handles->dwarf_tried = true;
        handles->debug = open_dwarf(binary_debug_file(handles->binary));
        handles->shared = open_dwarf(binary_shared_file(handles->binary));
        if (handles->debug.dwarf && handles->shared.dwarf)
            dwarf_setalt(handles->debug.dwarf, handles->shared.dwarf);
    }
    return handles->debug.dwarf;
}

static bool has_debug_frame(const ElfFile *file) {
    return file && (elf_file_section(file, ".debug_frame") || elf_file_section(file, ".zdebug_frame"));
}

Dwarf_CFI *handles_debug_frame(Handles *handles) {
    const ElfFile *debug = binary_debug_file(handles->binary), *file = binary_file(handles->binary);
    if (has_debug_frame(debug))
        return dwarf_getcfi(handles_dwarf(handles));
    // A binary can keep .debug_frame and no other DWARF.
    if (!debug && has_debug_frame(file) && !handles->dwarf_tried) {
        start_libelf();
        handles->dwarf_tried = true;
        handles->debug = open_dwarf(file);
    }
    return debug ? NULL : dwarf_getcfi(handles->debug.dwarf);
}

void handles_close(Handles *handles) {
    dwarf_end(handles->debug.dwarf);
    dwarf_end(handles->shared.dwarf);
    elf_end(handles->debug.elf);
    elf_end(handles->shared.elf);
    elf_end(handles->elf);
    *handles = (Handles){.binary = handles->binary};
}
