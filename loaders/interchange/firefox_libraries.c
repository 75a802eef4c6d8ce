#include "loaders/interchange/firefox_libraries.h"

#include "loaders/interchange/firefox_table.h"
#include "loaders/pdb/identity.h"
#include "loaders/symbols/binaries.h"

#include <inttypes.h>

#define TIME_STAMP_DIGITS 8

typedef struct Library {
    ModuleId module;
    ModuleKind kind;
    uint16_t flags; // For its locations.
    Cause cause;    // Of its addresses having no names, as far as is known here.
    Binary *binary; // MODULE_ELF, if a file was found.
    uint64_t base;  // The address of its first segment.
} Library;

static Str field(const json_t *entry, const char *key) {
    return firefox_text(json_object_get(entry, key));
}

static bool is_windows_binary(Str name, const json_t *entry) {
    return str_ends_nocase(field(entry, "debugName"), ".pdb") || str_ends_nocase(name, ".exe") ||
           str_ends_nocase(name, ".dll") || str_ends_nocase(name, ".sys");
}

// The code id is the time stamp and then the size. Without a PDB, the debug name is the binary's own.
static void describe_windows_binary(Builder *builder, const json_t *entry, Module *module) {
    Str name = field(entry, "name"), code_id = field(entry, "codeId"), pdb = field(entry, "debugName");
    module->kind = MODULE_PE;
    if (str_ends_nocase(name, ".sys") || str_is_nocase(name, "ntoskrnl.exe") || str_is_nocase(name, "hal.dll"))
        module->flags = MODULE_IN_KERNEL;
    if (str_ends_nocase(pdb, ".pdb")) {
        module->pdb.name = builder_string(builder, pdb);
        pdb_identity_from_key(field(entry, "breakpadId"), &module->pdb);
    }
    uint64_t link_time, size;
    if (str_to_u64(str_slice(code_id, 0, TIME_STAMP_DIGITS), 16, &link_time) &&
        str_to_u64(str_skip(code_id, TIME_STAMP_DIGITS), 16, &size)) {
        module->link_time = (uint32_t)link_time;
        module->image_size = (uint32_t)size;
    }
}

// The code id of a macOS library is no build id, and has only 16 bytes.
static void describe_elf_file(const json_t *entry, Module *module) {
    BuildId id;
    Str code_id = field(entry, "codeId");
    bool is_uuid = code_id.len == 32 && str_starts(field(entry, "breakpadId"), code_id.ptr);
    if (is_uuid || !str_starts(field(entry, "path"), "/") || !build_id_from_hex(code_id, &id) || !id.length)
        return;
    module->kind = MODULE_ELF;
    module->build_id = id;
}

// A Firefox profile counts an ELF file's addresses from its first segment, and a recording counts them from the start
// of the file. The two differ for some linkers, such as lld, and only the file can say by how much.
static void find_elf_file(const Load *load, Library *library) {
    const Recording *recording = builder_recording(load->builder);
    Binary *binary = binaries_get(load->binaries, recording, &recording->modules.items[library->module]);
    const ElfFile *file = binary_file(binary) ? binary_file(binary) : binary_debug_file(binary);
    for (size_t i = 0; file && i < file->segments.count && !library->binary; i++) {
        if (file->segments.items[i].type == PT_LOAD) {
            library->binary = binary;
            library->base = file->segments.items[i].address;
        }
    }
    if (!file && cause_class(binary_cause(binary)) == CAUSE_CLASS_UNNAMED)
        library->cause = binary_cause(binary);
}

static Library library_make(const Load *load, const json_t *entry) {
    Str name = field(entry, "name"), path = field(entry, "path");
    Module module = {.kind = MODULE_LABEL, .path = builder_string(load->builder, path.len ? path : name)};
    module.name = builder_string(load->builder, name);
    Library library = {.cause = CAUSE_UNNAMED_IN_INPUT};
    if (is_windows_binary(name, entry)) {
        describe_windows_binary(load->builder, entry, &module);
        library.cause = CAUSE_PDB_MISSING;
    } else if (str_starts(name, "[kernel") || str_contains(path, "/lib/modules/")) {
        module.flags = MODULE_IN_KERNEL;
    } else {
        describe_elf_file(entry, &module);
    }
    library.kind = module.kind;
    library.flags = module.flags & MODULE_IN_KERNEL ? FRAME_KERNEL : 0;
    library.module = builder_module(load->builder, &module);
    if (module.kind == MODULE_ELF)
        find_elf_file(load, &library);
    return library;
}

// Returns NULL for an index outside the list.
static const Library *library_at(Libraries *libraries, uint32_t index) {
    const json_t *entry = json_array_get(libraries->list, index);
    if (!entry)
        return NULL;
    uint32_t known = idmap_intern(&libraries->known_at, index, (uint32_t)libraries->known.count);
    if (known == libraries->known.count)
        vec_push(&libraries->known, library_make(libraries->load, entry));
    return &libraries->known.items[known];
}

Location libraries_location(Libraries *libraries, uint32_t index) {
    const Library *library = library_at(libraries, index);
    return library ? (Location){.module = library->module, .flags = library->flags} : (Location){.module = NO_ID};
}

Location libraries_relative(Libraries *libraries, uint32_t index, uint64_t address) {
    Location location = libraries_location(libraries, index);
    const Library *library = library_at(libraries, index);
    location.cause = (uint8_t)(library ? library->cause : CAUSE_NO_MAPPING);
    location.address = address;
    if (!library || library->kind != MODULE_ELF ||
        (library->binary && binary_recorded_address(library->binary, library->base + address, &location.address))) {
        location.flags |= LOCATION_HAS_ADDRESS;
        return location;
    }
    // Without the file, the address is not known to be an offset in it, and must not be looked up as one.
    char spelling[sizeof "0x" + 16];
    snprintf(spelling, sizeof spelling, "0x%" PRIx64, address);
    location.address = 0;
    location.name = builder_string(libraries->load->builder, str_from(spelling));
    return location;
}

static uint64_t bound_of(const json_t *entry, const char *key) {
    double bound = json_number_value(json_object_get(entry, key));
    return bound > 0 && bound < (double)UINT64_MAX ? (uint64_t)bound : 0;
}

// Firefox lists the libraries by address.
Location libraries_absolute(Libraries *libraries, uint64_t address) {
    size_t low = 0, high = json_array_size(libraries->list);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const json_t *entry = json_array_get(libraries->list, middle);
        uint64_t start = bound_of(entry, "start");
        if (address < start)
            high = middle;
        else if (address >= bound_of(entry, "end"))
            low = middle + 1;
        else
            return libraries_relative(libraries, (uint32_t)middle, address - start + bound_of(entry, "offset"));
    }
    return libraries_relative(libraries, NO_ID, address);
}

void libraries_free(Libraries *libraries) {
    vec_free(&libraries->known);
    idmap_free(&libraries->known_at);
}
