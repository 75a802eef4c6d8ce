#include "loaders/annotate/machine/image.h"

#include "loaders/binaries/binaries.h"
#include "loaders/binaries/elf/demangle.h"
#include "loaders/binaries/handles.h"
#include "loaders/binaries/pdb/image.h"

#include <sys/stat.h>

// With neither `binary` nor `windows`, the module has no files.
struct Image {
    const Module *module;
    Progress *progress;
    Binary *binary;
    WindowsImage *windows;

    Handles handles;
    DebugIndex *index;
    DataSymbols data;
    bool data_read;
};

Images images_make(const Profile *profile, Progress *progress) {
    Binaries *binaries = profile->symbols->binaries;
    return (Images){profile->recording, binaries_paths(binaries), progress, binaries,
                    memory_zeroed(profile->recording->modules.count, sizeof(Image *))};
}

Image *images_get(Images *images, ModuleId id) {
    if (images->opened[id])
        return images->opened[id];
    const Module *module = &images->recording->modules.items[id];
    Image *image = images->opened[id] = memory_zeroed(1, sizeof *image);
    *image = (Image){.module = module, .progress = images->progress};
    if (module->kind == MODULE_PE)
        image->windows = windows_image_open(images->recording, module, images->paths, NULL);
    else if (module->kind == MODULE_ELF || module->kind == MODULE_VDSO || module->kind == MODULE_KERNEL)
        image->handles.binary = image->binary = binaries_get(images->binaries, images->recording, module);
    return image;
}

void images_free(Images *images) {
    for (size_t i = 0; i < images->recording->modules.count; i++) {
        Image *image = images->opened[i];
        if (!image)
            continue;
        debug_index_free(image->index);
        data_symbols_free(&image->data);
        if (image->binary)
            handles_close(&image->handles);
        if (image->windows)
            windows_image_close(image->windows);
        free(image);
    }
    free(images->opened);
}

static const ElfFile *elf_of(const Image *image) {
    return image->binary ? binary_file(image->binary) : NULL;
}

const char *image_path(const Image *image) {
    const char *path = image->windows ? windows_image_status(image->windows).binary_path : NULL;
    return path ? path : elf_of(image) ? elf_of(image)->input->name : "";
}

const char *image_obstacle(const Image *image) {
    if (image_path(image)[0])
        return NULL;
    switch (image->module->kind) {
    case MODULE_LABEL:
        return "the input has its name, and no binary; open the recording that it was made from";
    case MODULE_JIT:
        return "it was generated while the program ran, and is not kept in the recording";
    case MODULE_KERNEL:
        return "the kernel's image was not found; pass the directory of its vmlinux with --debug-dir";
    case MODULE_KERNEL_MODULE:
        return "the code of kernel modules is not read";
    default:
        return image->binary && binary_cause(image->binary) == CAUSE_BUILD_ID_MISMATCH
                   ? "its file is not the build that was recorded; pass the directory of that build with --debug-dir"
                   : "its file cannot be found or read; pass its directory with --debug-dir";
    }
}

bool image_is_verified(const Image *image) {
    if (image->windows)
        return windows_image_status(image->windows).verified;
    return !image->binary || binary_cause(image->binary) != CAUSE_UNVERIFIED_BINARY;
}

int64_t image_built_at(const Image *image) {
    struct stat status;
    return stat(image_path(image), &status) == 0 ? status.st_mtime : 0;
}

uint16_t image_machine(const Image *image) {
    switch (image->windows ? windows_image_status(image->windows).machine : IMAGE_MACHINE_UNKNOWN) {
    case IMAGE_MACHINE_X64:
        return EM_X86_64;
    case IMAGE_MACHINE_X86:
        return EM_386;
    case IMAGE_MACHINE_ARM64:
        return EM_AARCH64;
    default:
        return image->binary ? binary_machine(image->binary) : EM_NONE;
    }
}

bool image_is_fixed(const Image *image) {
    return elf_of(image) && elf_of(image)->type == ET_EXEC;
}

bool image_address(Image *image, uint64_t recorded, uint64_t *address) {
    *address = recorded;
    return image->windows ? recorded <= UINT32_MAX : image->binary && binary_address(image->binary, recorded, address);
}

Cursor image_bytes(Image *image, AddressRange range) {
    if (image->windows && range.end <= UINT32_MAX)
        return windows_image_code(image->windows, (uint32_t)range.start, (uint32_t)range.end);
    if (!image->binary)
        return cursor_make(NULL, 0);
    Cursor rest = binary_code(image->binary, range.start);
    return cursor_split(&rest, MIN(cursor_left(&rest), range.end - range.start));
}

static bool windows_function(Image *image, uint64_t address, uint64_t *entry, AddressRanges *parts) {
    ImageFunction here;
    if (!windows_image_function(image->windows, (uint32_t)address, &here))
        return false;
    *entry = here.start;
    vec_push(parts, (AddressRange){here.start, here.end});
    return true;
}

// Compilers list the part with the entry first.
static bool dwarf_function(Image *image, uint64_t address, uint64_t *entry, AddressRanges *parts) {
    Dwarf_Die function;
    if (!image_debug_index(image) || !debug_index_function(image->index, address, &function))
        return false;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(&function, next, &base, &start, &end)) > 0;)
        vec_push(parts, (AddressRange){start, end});
    *entry = parts->count ? parts->items[0].start : address;
    return parts->count;
}

static bool elf_function(Image *image, uint64_t address, uint64_t *entry, AddressRanges *parts) {
    Symbol symbol;
    if (!binary_symbol_at(image->binary, address, &symbol) &&
        !binary_unwind_range_at(image->binary, address, &symbol.range))
        return false;
    *entry = symbol.range.start;
    vec_push(parts, symbol.range);
    return true;
}

bool image_function(Image *image, uint64_t address, uint64_t *entry, AddressRanges *parts) {
    bool found = image->windows ? windows_function(image, address, entry, parts)
                                : image->binary && (dwarf_function(image, address, entry, parts) ||
                                                    elf_function(image, address, entry, parts));
    address_sort_vec(parts);
    return found;
}

bool image_name(Image *image, uint64_t address, StrBuf *name, uint64_t *start) {
    ImageFunction function;
    if (image->windows && address <= UINT32_MAX &&
        windows_image_function(image->windows, (uint32_t)address, &function) && function.name.len) {
        strbuf_add(name, function.name);
        *start = function.start;
        return true;
    }
    Symbol symbol;
    if (!image->binary || !binary_symbol_at(image->binary, address, &symbol))
        return false;
    demangle(name, symbol.name);
    if (symbol.is_stub)
        strbuf_add_text(name, symbol.name.len ? "@plt" : "[plt]");
    *start = symbol.range.start;
    return true;
}

DebugFrames image_frames(Image *image, const uint64_t *addresses, size_t count, Arena *arena) {
    DebugInfo *info = image->binary ? binary_debug_info(image->binary) : NULL;
    if (info)
        return debug_info_frames(info, addresses, count, arena, image->progress);
    DebugFrames found = {.runs = memory_zeroed(count, sizeof *found.runs)};
    for (size_t i = 0; image->windows && i < count && !progress_cancelled(image->progress); i++) {
        const NamedFrame *frames;
        size_t depth = windows_image_frames(image->windows, (uint32_t)addresses[i], &frames);
        found.runs[i] = (DebugRun){.first = (uint32_t)found.frames.count, .count = (uint32_t)depth};
        for (size_t level = 0; level < depth; level++)
            vec_push(&found.frames, frames[level]);
    }
    return found;
}

bool image_is_windows(const Image *image) {
    return image->windows;
}

DebugIndex *image_debug_index(Image *image) {
    if (!image->index && image->binary && handles_dwarf(&image->handles))
        image->index = debug_index_new(handles_dwarf(&image->handles), image->progress);
    return image->index;
}

const DataSymbols *image_data(Image *image) {
    if (!image->data_read && image->binary)
        image->data = data_symbols_read(image->binary);
    image->data_read = true;
    return &image->data;
}
