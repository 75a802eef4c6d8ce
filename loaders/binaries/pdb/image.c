#include "loaders/binaries/pdb/image.h"

#include "loaders/binaries/elf/demangle.h"
#include "loaders/binaries/pdb/files.h"
#include "loaders/binaries/pdb/undecorate.h"

struct WindowsImage {
    ModuleFiles files;
    NamedFrames frames;
    StrPool names; // Those that were demangled.
};

WindowsImage *windows_image_open(const Recording *recording, const Module *module, const SearchPaths *paths,
                                 StrBuf *evidence) {
    WindowsImage *image = memory_zeroed(1, sizeof *image);
    StrBuf unwanted = {0};
    image->files = module_files_find(recording, module, paths, evidence ? evidence : &unwanted);
    strbuf_free(&unwanted);
    return image;
}

static ImageMachine machine_of(const ModuleFiles *files) {
    uint16_t machine = files->pe ? files->pe->machine : files->pdb ? pdb_machine(files->pdb) : 0;
    bool known = machine == IMAGE_MACHINE_X86 || machine == IMAGE_MACHINE_X64 || machine == IMAGE_MACHINE_ARM64;
    return known ? (ImageMachine)machine : IMAGE_MACHINE_UNKNOWN;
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
    Str name = machine_of(&image->files) == IMAGE_MACHINE_X86 ? undecorate_x86(public.name) : public.name;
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

bool windows_image_function(WindowsImage *image, uint32_t address, ImageFunction *function) {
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

size_t windows_image_frames(WindowsImage *image, uint32_t address, const NamedFrame **frames) {
    image->frames.count = 0;
    if (image->files.pdb)
        pdb_frames(image->files.pdb, address, &image->frames);
    ImageFunction function;
    if (!image->frames.count && windows_image_function(image, address, &function) && function.name.len)
        vec_push(&image->frames, (NamedFrame){.name = function.name});
    *frames = image->frames.items;
    return image->frames.count;
}

Cursor windows_image_code(const WindowsImage *image, uint32_t start, uint32_t end) {
    return image->files.pe && start < end ? pe_bytes(image->files.pe, start, end - start) : (Cursor){.failed = true};
}

void windows_image_close(WindowsImage *image) {
    if (!image)
        return;
    module_files_close(&image->files);
    vec_free(&image->frames);
    strpool_free(&image->names);
    free(image);
}
