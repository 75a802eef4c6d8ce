#include "loaders/binaries/pdb/image.h"

#include "loaders/binaries/elf/demangle.h"
#include "loaders/binaries/pdb/files.h"
#include "loaders/binaries/pdb/undecorate.h"

struct WindowsImage {
    ModuleFiles files;
    pthread_mutex_t lock; // For the PDB, which reads its parts when they are first needed, and for `names`.
    StrPool names;        // Those that were demangled.
};

WindowsImage *windows_image_open(const Identity *identity, const SearchPaths *paths, DirectoryIndex *index,
                                 StrBuf *evidence) {
    WindowsImage *image = memory_zeroed(1, sizeof *image);
    image->files = module_files_find(identity, paths, index, evidence);
    pthread_mutex_init(&image->lock, NULL);
    return image;
}

static uint16_t machine_of(const ModuleFiles *files) {
    unsigned machine = 0;
    if (files->pe)
        machine = files->pe->machine;
    else if (files->pdb)
        machine = pdb_machine(files->pdb);
    switch (machine) {
    case PE_MACHINE_X86:
        return EM_386;
    case PE_MACHINE_X64:
        return EM_X86_64;
    case PE_MACHINE_ARM64:
        return EM_AARCH64;
    default:
        return EM_NONE;
    }
}

ImageStatus windows_image_status(const WindowsImage *image) {
    const ModuleFiles *files = &image->files;
    return (ImageStatus){
        .binary_path = files->pe ? files->pe_input->name : NULL,
        .pdb_path = files->pdb ? files->pdb_input->name : NULL,
        .machine = machine_of(files),
        .verified = files->verified,
        .pdb_refusal = files->pdb_refusal,
    };
}

static Str readable_name(WindowsImage *image, Str symbol) {
    StrBuf text = {0};
    if (!undecorate_cpp(symbol, &text))
        demangle(&text, symbol);
    StrId name = strpool_add(&image->names, strbuf_str(&text));
    strbuf_free(&text);
    return strpool_str(&image->names, name);
}

// The unwind table, where there is one, shows when an unnamed function lies between the symbol and the address.
static bool find_public(WindowsImage *image, uint32_t address, const PeRange *range, ImageFunction *function) {
    PdbSymbol public;
    uint32_t probe = range && range->entry != range->span.start ? range->entry : address;
    if (!pdb_public(image->files.pdb, probe, &public) || (range && public.entry < range->entry))
        return false;
    const PeRange *own_range = image->files.pe ? spans_find(&image->files.pe->ranges, public.entry) : NULL;
    if (own_range && !range)
        return false;
    Span span = probe == address ? public.span : range->span;
    Str name = machine_of(&image->files) == EM_386 ? undecorate_x86(public.name) : public.name;
    *function = (ImageFunction){readable_name(image, name), public.entry, span.start, span.end};
    return true;
}

// An export names only the function that starts at it. What follows may be any function that is not exported.
static bool find_in_binary(WindowsImage *image, uint32_t address, const PeRange *range, ImageFunction *function) {
    const PeExport *export = spans_find(&image->files.pe->exports, range ? range->entry : address);
    if (!range && !export)
        return false;
    Span span = range ? range->span : export->span;
    Str name = export ? readable_name(image, export->name) : (Str){0};
    *function = (ImageFunction){name, range ? range->entry : address, span.start, span.end};
    return true;
}

static bool find_function(WindowsImage *image, uint32_t address, ImageFunction *function) {
    const ModuleFiles *files = &image->files;
    PdbSymbol procedure;
    if (files->pdb && pdb_procedure(files->pdb, address, &procedure)) {
        *function = (ImageFunction){procedure.name, procedure.entry, procedure.span.start, procedure.span.end};
        return true;
    }
    const PeRange *range = files->pe ? spans_find(&files->pe->ranges, address) : NULL;
    return (files->pdb && find_public(image, address, range, function)) ||
           (files->pe && find_in_binary(image, address, range, function));
}

bool windows_image_function(WindowsImage *image, uint32_t address, ImageFunction *function) {
    pthread_mutex_lock(&image->lock);
    bool found = find_function(image, address, function);
    pthread_mutex_unlock(&image->lock);
    return found;
}

DebugFrames windows_image_frames(WindowsImage *image, const uint64_t *addresses, size_t count, Progress *progress) {
    DebugFrames found = {.runs = memory_zeroed(count, sizeof *found.runs)};
    NamedFrames frames = {0};
    for (size_t i = 0; image->files.pdb && i < count && !progress_cancelled(progress); i++) {
        frames.count = 0;
        pthread_mutex_lock(&image->lock);
        pdb_frames(image->files.pdb, (uint32_t)addresses[i], &frames);
        pthread_mutex_unlock(&image->lock);
        found.runs[i] = (DebugRun){.first = (uint32_t)found.frames.count, .count = (uint32_t)frames.count};
        for (size_t level = 0; level < frames.count; level++)
            vec_push(&found.frames, frames.items[level]);
    }
    vec_free(&frames);
    return found;
}

Cursor windows_image_code(const WindowsImage *image, uint32_t address) {
    return image->files.pe ? pe_bytes_from(image->files.pe, address) : (Cursor){0};
}

void windows_image_close(WindowsImage *image) {
    if (!image)
        return;
    module_files_close(&image->files);
    pthread_mutex_destroy(&image->lock);
    strpool_free(&image->names);
    free(image);
}
