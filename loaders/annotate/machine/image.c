#include "loaders/annotate/machine/image.h"

#include "loaders/binaries/binaries.h"
#include "loaders/binaries/handles.h"

#include <sys/stat.h>

struct Image {
    ModuleKind kind;
    Binary *binary;
    Progress *progress;

    Handles handles;
    DebugIndex *index;
    DataSymbols data;
    bool data_read;
};

Images images_make(const Profile *profile, Progress *progress) {
    Binaries *binaries = profile->symbols->binaries;
    return (Images){profile->recording, progress, binaries,
                    memory_zeroed(profile->recording->modules.count, sizeof(Image *))};
}

Image *images_get(Images *images, ModuleId id) {
    if (images->opened[id])
        return images->opened[id];
    const Module *module = &images->recording->modules.items[id];
    Binary *binary = binaries_get(images->binaries, images->recording, module);
    Image *image = binary_unpark(binary);
    if (!image) {
        image = memory_alloc(1, sizeof *image);
        *image = (Image){module->kind, binary, .handles.binary = binary};
    }
    image->progress = images->progress;
    if (image->index)
        debug_index_set_progress(image->index, images->progress);
    return images->opened[id] = image;
}

static void image_free(void *state) {
    Image *image = state;
    debug_index_free(image->index);
    data_symbols_free(&image->data);
    handles_close(&image->handles);
    free(image);
}

// A cancelled job may have left an index incomplete, so its images are not kept.
void images_free(Images *images) {
    for (size_t i = 0; i < images->recording->modules.count; i++) {
        Image *image = images->opened[i];
        if (image && progress_cancelled(images->progress))
            image_free(image);
        else if (image)
            binary_park(image->binary, image, image_free);
    }
    free(images->opened);
}

const char *image_path(const Image *image) {
    return binary_path(image->binary);
}

const SearchPaths *image_search_paths(const Image *image) {
    return binary_paths(image->binary);
}

const char *image_obstacle(const Image *image) {
    if (image_path(image)[0])
        return NULL;
    switch (image->kind) {
    case MODULE_LABEL:
        return "the input has its name, and no binary; open the recording that it was made from";
    case MODULE_JIT:
        return "it was generated while the program ran, and is not kept in the recording";
    case MODULE_KERNEL:
        return "the kernel's image was not found; pass the directory of its vmlinux with --debug-dir";
    case MODULE_KERNEL_MODULE:
        return "the code of kernel modules is not read";
    default:
        return binary_cause(image->binary) == CAUSE_BUILD_ID_MISMATCH
                   ? "its file is not the build that was recorded; pass the directory of that build with --debug-dir"
                   : "its file cannot be found or read; pass its directory with --debug-dir";
    }
}

bool image_is_verified(const Image *image) {
    return binary_cause(image->binary) != CAUSE_UNVERIFIED_BINARY;
}

int64_t image_built_at(const Image *image) {
    struct stat status;
    return stat(image_path(image), &status) == 0 ? status.st_mtime : 0;
}

uint16_t image_machine(const Image *image) {
    return binary_machine(image->binary);
}

bool image_is_fixed(const Image *image) {
    return binary_file(image->binary) && binary_file(image->binary)->type == ET_EXEC;
}

bool image_address(Image *image, uint64_t recorded, uint64_t *address) {
    *address = recorded;
    return binary_address(image->binary, recorded, address);
}

Cursor image_bytes(Image *image, AddressRange range) {
    Cursor rest = binary_code(image->binary, range.start);
    return cursor_split(&rest, MIN(cursor_left(&rest), range.end - range.start));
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

bool image_function(Image *image, uint64_t address, uint64_t *entry, AddressRanges *parts) {
    if (dwarf_function(image, address, entry, parts)) {
        address_sort_vec(parts);
        return true;
    }
    BinaryFunction function;
    if (!binary_function_at(image->binary, address, &function))
        return false;
    *entry = function.symbol.range.start;
    vec_push(parts, function.symbol.range);
    return true;
}

bool image_name(Image *image, uint64_t address, StrBuf *name, uint64_t *start) {
    BinaryFunction function;
    if (!binary_function_at(image->binary, address, &function) || !function.named)
        return false;
    binary_add_name(image->binary, &function, name);
    *start = function.symbol.range.start;
    return true;
}

DebugFrames image_frames(Image *image, const uint64_t *addresses, size_t count, Arena *arena) {
    return binary_frames(image->binary, addresses, count, arena, image->progress);
}

bool image_is_windows(const Image *image) {
    return image->kind == MODULE_PE;
}

DebugIndex *image_debug_index(Image *image) {
    if (!image->index && handles_dwarf(&image->handles))
        image->index = debug_index_new(handles_dwarf(&image->handles), image->progress);
    return image->index;
}

const DataSymbols *image_data(Image *image) {
    if (!image->data_read)
        image->data = data_symbols_read(image->binary);
    image->data_read = true;
    return &image->data;
}
