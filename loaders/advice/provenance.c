#include "loaders/advice/provenance.h"

#include "core/model/library_names.h"
#include "core/model/runtime.h"
#include "loaders/binaries/pdb/store.h"

#include <unistd.h>

static bool section_contains(const ElfFile *file, const char *name, const char *text) {
    const ElfSection *section = elf_file_section(file, name);
    Cursor content = elf_file_read(file, section);
    bool found = content.size && memmem(content.bytes, content.size, text, strlen(text));
    elf_file_release(file, section);
    return found;
}

static Language find_language(const ElfFile *file) {
    if (elf_file_section(file, ".note.go.buildid") || elf_file_section(file, ".go.buildinfo"))
        return LANGUAGE_GO;
    // Where the comment is gone, the standard library's panic messages still hold its source paths.
    bool rust = elf_file_section(file, ".comment") ? section_contains(file, ".comment", "rustc version")
                                                   : section_contains(file, ".rodata", "/library/core/src/");
    if (rust)
        return LANGUAGE_RUST;
    if (section_contains(file, ".strtab", "caml_program") || section_contains(file, ".dynstr", "caml_program"))
        return LANGUAGE_OCAML;
    if (elf_file_section(file, "__minfo") || elf_file_section(file, "minfo"))
        return LANGUAGE_D;
    if (section_contains(file, ".strtab", "FPC_INITIALIZEUNITS"))
        return LANGUAGE_PASCAL;
    bool cpp = section_contains(file, ".dynstr", "c++.so") || section_contains(file, ".strtab", "__gxx_personality");
    return cpp ? LANGUAGE_CPP : LANGUAGE_C;
}

static bool holds(Str directory, const char *name, Arena *arena) {
    return access(arena_printf(arena, "%.*s/%s", STR_ARG(directory), name), F_OK) == 0;
}

// Cargo's directory for a profile bears its name, but for "dev".
static const char *cargo_profile_in(Str directory, Arena *arena) {
    const char *name = arena_copy(arena, str_basename(directory));
    bool plain = *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")];
    if (!plain)
        return "release";
    return strcmp(name, "debug") == 0 ? "dev" : name;
}

// Each tool leaves a file of its own in the directory that it builds in. A Makefile counts only beside the binary.
static void find_build_tool(Provenance *provenance, const char *path, Arena *arena) {
    enum {
        LEVELS = 5
    };
    bool is_rust = provenance->language == LANGUAGE_RUST;
    Str directory = path_directory(path), own_directory = directory;
    for (int level = 0; level < LEVELS && directory.len && !provenance->tool; level++) {
        provenance->build_directory = arena_copy(arena, directory);
        if (is_rust && holds(directory, ".fingerprint", arena))
            provenance->tool = BUILD_CARGO;
        else if (!is_rust && holds(directory, "CMakeCache.txt", arena))
            provenance->tool = BUILD_CMAKE;
        else if (!is_rust && holds(directory, "meson-private", arena))
            provenance->tool = BUILD_MESON;
        provenance->cargo_profile = cargo_profile_in(directory, arena);
        directory = path_directory(provenance->build_directory);
    }
    if (provenance->tool || is_rust)
        return;
    provenance->build_directory = arena_copy(arena, own_directory);
    if (strstr(path, "/bazel-out/"))
        provenance->tool = BUILD_BAZEL;
    else if (own_directory.len && holds(own_directory, "Makefile", arena))
        provenance->tool = BUILD_MAKE;
    else
        provenance->tool = BUILD_UNKNOWN;
}

static bool is_prebuilt_path(Str path) {
    const Runtime *runtime = runtime_of_module(str_basename(path));
    Words parts = WORDS("/.rustup/toolchains/", "/bin/rustup", "/.nvm/", "/site-packages/", "conda/", "conda3/",
                        "/nix/store/", "/snap/", "/lib-dynload/", "/node_modules/", "/pkg/tool/", "/jvm/");
    return match_any(path, MATCH_ANYWHERE, parts) || (runtime && runtime->comes_prebuilt);
}

static Provenance provenance_of_windows_path(Str path) {
    return (Provenance){.distributed = store_is_windows_folder(path),
                        .prebuilt = str_contains(path, "\\Program Files") || str_contains(path, "\\.rustup\\")};
}

Provenance provenance_of_path(Str path) {
    if (!str_starts(path, "/"))
        return provenance_of_windows_path(path);
    return (Provenance){.distributed = library_is_system_path(path), .prebuilt = is_prebuilt_path(path)};
}

bool provenance_may_be_own(Str path) {
    Provenance provenance = provenance_of_path(path);
    return !provenance.distributed && !provenance.prebuilt;
}

Provenance provenance_find(Binary *binary, const char *path, Packages *packages, Arena *arena) {
    const ElfFile *file = binary_file(binary);
    Provenance provenance = provenance_of_path(str_from(path));
    if (file) {
        provenance.language = find_language(file);
        provenance.by_clang = section_contains(file, ".comment", "clang version");
        if (str_starts(str_from(path), "/"))
            find_build_tool(&provenance, path, arena);
    }
    Distribution distribution = packages_distribution(packages);
    bool installed_here = file && str_ends(str_from(file->input->name), path);
    bool may_be_packaged = provenance.distributed || str_starts(str_from(path), "/opt/");
    if (installed_here && may_be_packaged &&
        (distribution == DISTRIBUTION_DEBIAN || distribution == DISTRIBUTION_UBUNTU)) {
        provenance.package = packages_owner(packages, path);
        provenance.distributed = provenance.package.name.len > 0;
    }
    return provenance;
}
