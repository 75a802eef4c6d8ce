#include "loaders/advice/provenance.h"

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
    return rust ? LANGUAGE_RUST : LANGUAGE_C;
}

static bool is_system_path(Str path) {
    static const char *const directories[] = {"/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib", "/bin/", "/sbin/"};
    for (size_t i = 0; i < COUNT_OF(directories); i++)
        if (str_starts(path, directories[i]))
            return true;
    return false;
}

static bool is_prebuilt_path(Str path) {
    static const char *const parts[] = {"/.rustup/toolchains/", "/bin/rustup", "/.nvm/",
                                        "/site-packages/",      "conda/",      "conda3/",
                                        "/nix/store/",          "/snap/"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (str_contains(path, parts[i]))
            return true;
    return false;
}

bool provenance_may_be_own(Str path) {
    return !is_system_path(path) && !is_prebuilt_path(path);
}

Provenance provenance_find(Binary *binary, const char *path, Packages *packages) {
    const ElfFile *file = binary_file(binary);
    Provenance provenance = {file ? find_language(file) : LANGUAGE_UNKNOWN,
                             .distributed = is_system_path(str_from(path)),
                             .prebuilt = is_prebuilt_path(str_from(path))};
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
