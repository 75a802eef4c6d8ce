#include "loaders/interchange/firefox_libraries.h"

#include "loaders/interchange/firefox_elf.h"
#include "loaders/interchange/firefox_table.h"
#include "loaders/pdb/identity.h"

#include <inttypes.h>

#define TIME_STAMP_DIGITS 8

typedef struct Library {
    ModuleId module;
    ModuleKind kind;
    uint16_t flags;        // For its locations.
    Cause cause;           // Of its addresses having no names, as far as is known here.
    CodeSegments segments; // MODULE_ELF.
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
static bool describe_elf_file(const json_t *entry, Module *module) {
    BuildId id;
    Str code_id = field(entry, "codeId");
    bool is_uuid = code_id.len == 32 && str_starts(field(entry, "breakpadId"), code_id.ptr);
    if (is_uuid || !str_starts(field(entry, "path"), "/") || !build_id_from_hex(code_id, &id) || !id.length)
        return false;
    module->kind = MODULE_ELF;
    module->build_id = id;
    return true;
}

// The usual advice offers caches and servers of debug files, none of which is searched for these addresses.
static void explain_absence(const Load *load, const Library *library, Str path) {
    StrBuf reason = {0}, fix = {0};
    strbuf_printf(&reason, "%.*s %s. A Firefox profile's addresses can be placed only with the binary that ran.",
                  STR_ARG(path), library->cause == CAUSE_FILE_MISSING ? "is not there" : "is from another build");
    strbuf_add_text(&fix, "Copy that binary here and name its folder, or give --sysroot the root that holds it:\n"
                          "  perfwalk --debug-dir DIR ");
    strbuf_add_shell_word(&fix, load->input->path ? load->input->path : "FILE");
    Diagnosis diagnosis = {.cause = library->cause, .module = library->module};
    diagnosis.reason = builder_string(load->builder, strbuf_str(&reason));
    diagnosis.fix = builder_string(load->builder, strbuf_str(&fix));
    builder_diagnosis(load->builder, &diagnosis);
    strbuf_free(&reason);
    strbuf_free(&fix);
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
    } else if (describe_elf_file(entry, &module)) {
        Cause absence = firefox_elf_segments(path, &module.build_id, &load->options->paths, &library.segments);
        library.cause = absence ? absence : library.cause;
    }
    library.kind = module.kind;
    library.flags = module.flags & MODULE_IN_KERNEL ? FRAME_KERNEL : 0;
    library.module = builder_module(load->builder, &module);
    if (module.kind == MODULE_ELF && !library.segments.count)
        explain_absence(load, &library, path);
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
    if (!library || library->kind != MODULE_ELF || firefox_elf_offset(&library->segments, address, &location.address)) {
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
    for (size_t i = 0; i < libraries->known.count; i++)
        vec_free(&libraries->known.items[i].segments);
    vec_free(&libraries->known);
    idmap_free(&libraries->known_at);
}
