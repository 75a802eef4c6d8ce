#include "loaders/formats/firefox/firefox_libraries.h"

#include "core/base/sorted.h"
#include "loaders/binaries/binaries.h"
#include "loaders/binaries/pdb/identity.h"
#include "loaders/formats/common/marks.h"
#include "loaders/formats/common/spelling.h"

#include <inttypes.h>

#define TIME_STAMP_DIGITS 8

typedef struct Library {
    JsonScan entry;
    uint64_t start, end, offset; // Where it lay in its process, if the profile says.
    ModuleId module;             // NO_ID until it is needed; the rest is then set too.
    ModuleKind kind;
    uint16_t flags; // For its locations.
    Cause cause;    // Of its addresses having no names, as far as is known here.
    Binary *binary; // MODULE_ELF, if a file was found.
    uint64_t base;  // The address of its first segment.
} Library;

// The texts of a library's entry, which are the builder's.
typedef struct {
    Str name, path, debug_name, code_id, breakpad_id;
} Entry;

static uint64_t bound_of(JsonScan entry, const char *key) {
    double bound = scan_find_number(entry, key);
    return bound > 0 && bound < (double)UINT64_MAX ? (uint64_t)bound : 0;
}

Libraries libraries_read(const Load *load, JsonScan list) {
    Libraries libraries = {.load = load};
    for (bool is_array = scan_enter(&list, '['); is_array && scan_element(&list);) {
        JsonScan entry = scan_defer(&list);
        vec_push(&libraries.list, (Library){.entry = entry,
                                            .start = bound_of(entry, "start"),
                                            .end = bound_of(entry, "end"),
                                            .offset = bound_of(entry, "offset"),
                                            .module = NO_ID});
    }
    return libraries;
}

static Entry entry_read(JsonScan object, Builder *builder) {
    Entry entry = {.name = marks_read_text(object, "name", builder)};
    entry.path = marks_read_text(object, "path", builder);
    entry.debug_name = marks_read_text(object, "debugName", builder);
    entry.code_id = marks_read_text(object, "codeId", builder);
    entry.breakpad_id = marks_read_text(object, "breakpadId", builder);
    return entry;
}

// The code id is the time stamp and then the size. Without a PDB, the debug name is the binary's own.
static void describe_windows_binary(Builder *builder, const Entry *entry, Module *module) {
    Str code_id = entry->code_id, pdb = entry->debug_name;
    module->kind = MODULE_PE;
    if (spelling_is_windows_kernel_file(entry->name))
        module->flags = MODULE_IN_KERNEL;
    if (str_ends_nocase(pdb, ".pdb")) {
        module->pdb.name = builder_string(builder, pdb);
        pdb_identity_from_key(entry->breakpad_id, &module->pdb);
    }
    uint64_t link_time, size;
    if (str_to_u64(str_slice(code_id, 0, TIME_STAMP_DIGITS), 16, &link_time) &&
        str_to_u64(str_skip(code_id, TIME_STAMP_DIGITS), 16, &size)) {
        module->link_time = (uint32_t)link_time;
        module->image_size = (uint32_t)size;
    }
}

// The code id of a macOS library is no build id, and has only 16 bytes.
static void describe_elf_file(const Entry *entry, Module *module) {
    BuildId id;
    Str code_id = entry->code_id;
    bool is_uuid = code_id.len == 32 && str_starts(entry->breakpad_id, code_id.ptr);
    if (is_uuid || !str_starts(entry->path, "/") || !build_id_from_hex(code_id, &id) || !id.length)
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

static void add_module(const Load *load, Library *library) {
    Entry entry = entry_read(library->entry, load->builder);
    Module module = {.kind = MODULE_LABEL,
                     .path = builder_string(load->builder, entry.path.len ? entry.path : entry.name)};
    module.name = builder_string(load->builder, entry.name);
    library->cause = CAUSE_UNNAMED_IN_INPUT;
    if (str_ends_nocase(entry.debug_name, ".pdb") || spelling_is_windows_file(entry.name)) {
        describe_windows_binary(load->builder, &entry, &module);
        library->cause = CAUSE_PDB_MISSING;
    } else if (str_starts(entry.name, "[kernel") || str_contains(entry.path, "/lib/modules/")) {
        module.flags = MODULE_IN_KERNEL;
    } else {
        describe_elf_file(&entry, &module);
    }
    library->kind = module.kind;
    library->flags = module.flags & MODULE_IN_KERNEL ? FRAME_KERNEL : 0;
    library->module = builder_module(load->builder, &module);
    if (module.kind == MODULE_ELF)
        find_elf_file(load, library);
}

// Returns NULL for an index outside the list.
static const Library *library_at(Libraries *libraries, uint32_t index) {
    if (index >= libraries->list.count)
        return NULL;
    Library *library = &libraries->list.items[index];
    if (library->module == NO_ID)
        add_module(libraries->load, library);
    return library;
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

// Firefox lists the libraries by address.
Location libraries_absolute(Libraries *libraries, uint64_t address) {
    const Library *list = libraries->list.items;
    size_t rank = sorted_rank(libraries->list.count, i, list[i].start <= address);
    if (rank && address < list[rank - 1].end)
        return libraries_relative(libraries, (uint32_t)rank - 1,
                                  address - list[rank - 1].start + list[rank - 1].offset);
    return libraries_relative(libraries, NO_ID, address);
}

void libraries_free(Libraries *libraries) {
    vec_free(&libraries->list);
}
