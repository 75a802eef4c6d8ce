#include "loaders/advice/packages.h"

#include "core/base/arena.h"
#include "core/base/hash.h"
#include "loaders/system/system_file.h"

#include <glob.h>

struct Packages {
    Arena arena;
    const char *root;
    Distribution distribution;
    Str release;

    bool database_read;
    StrBuf status;
    VEC(Str) names;
    IdMap owners; // By the hash of a path.
};

// The value of the line that starts with `key`, without quotes.
static Str find_value(Str text, const char *key) {
    while (text.len) {
        Str line = str_cut(&text, '\n');
        if (!str_eat(&line, key))
            continue;
        if (str_eat(&line, "\""))
            (void)str_eat_suffix(&line, "\"");
        return line;
    }
    return STR("");
}

static Distribution distribution_named(Str id, Str like) {
    static const struct {
        const char *word;
        Distribution distribution;
    } known[] = {{"ubuntu", DISTRIBUTION_UBUNTU}, {"debian", DISTRIBUTION_DEBIAN}, {"fedora", DISTRIBUTION_FEDORA},
                 {"rhel", DISTRIBUTION_FEDORA},   {"suse", DISTRIBUTION_SUSE},     {"arch", DISTRIBUTION_ARCH},
                 {"alpine", DISTRIBUTION_ALPINE}};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (str_contains(id, known[i].word) || str_contains(like, known[i].word))
            return known[i].distribution;
    return DISTRIBUTION_OTHER;
}

Packages *packages_new(const char *root) {
    Packages *packages = memory_zeroed(1, sizeof *packages);
    packages->root = arena_copy(&packages->arena, str_from(root));
    StrBuf text = {0};
    if (!system_file_read(arena_printf(&packages->arena, "%s/etc/os-release", packages->root), &text))
        (void)system_file_read(arena_printf(&packages->arena, "%s/usr/lib/os-release", packages->root), &text);
    Str lines = strbuf_str(&text);
    packages->distribution = distribution_named(find_value(lines, "ID="), find_value(lines, "ID_LIKE="));
    static const char *const keys[] = {"UBUNTU_CODENAME=", "DEBIAN_CODENAME=", "VERSION_CODENAME="};
    Str release = {0};
    for (size_t i = 0; i < COUNT_OF(keys) && !release.len; i++)
        release = find_value(lines, keys[i]);
    packages->release = release.len ? str_from(arena_copy(&packages->arena, release)) : STR("unstable");
    strbuf_free(&text);
    return packages;
}

const char *packages_root(const Packages *packages) {
    return packages->root;
}

Distribution packages_distribution(const Packages *packages) {
    return packages->distribution;
}

Str packages_release(const Packages *packages) {
    return packages->release;
}

// Packages list /lib/x and /bin/x where a merged /usr has /usr/lib/x and /usr/bin/x.
static uint64_t path_key(Str path) {
    if (str_starts(path, "/usr/"))
        path = str_skip(path, strlen("/usr"));
    return hash_bytes(path.ptr, path.len);
}

// Each package has a file "NAME.list" or "NAME:ARCHITECTURE.list" with its paths.
static void read_list(Packages *packages, const char *list_path, StrBuf *text) {
    Str name = str_basename(str_from(list_path));
    (void)str_eat_suffix(&name, ".list");
    vec_push(&packages->names, str_from(arena_copy(&packages->arena, str_cut(&name, ':'))));
    strbuf_truncate(text, 0);
    (void)system_file_read(list_path, text);
    for (Str rest = strbuf_str(text); rest.len;) {
        Str path = str_cut(&rest, '\n');
        if (!str_starts(path, "/usr/share/") && !str_starts(path, "/usr/include/"))
            idmap_set(&packages->owners, path_key(path), (uint32_t)packages->names.count - 1);
    }
}

static void read_database(Packages *packages) {
    glob_t lists = {0};
    StrBuf text = {0};
    if (glob(arena_printf(&packages->arena, "%s/var/lib/dpkg/info/*.list", packages->root), 0, NULL, &lists) == 0)
        for (size_t i = 0; i < lists.gl_pathc; i++)
            read_list(packages, lists.gl_pathv[i], &text);
    globfree(&lists);
    strbuf_free(&text);
    strbuf_add_char(&packages->status, '\n');
    (void)system_file_read(arena_printf(&packages->arena, "%s/var/lib/dpkg/status", packages->root), &packages->status);
    packages->database_read = true;
}

Package packages_owner(Packages *packages, const char *path) {
    if (!packages->database_read)
        read_database(packages);
    uint32_t index = idmap_get(&packages->owners, path_key(str_from(path)));
    if (index >= packages->names.count)
        return (Package){0};
    Str name = packages->names.items[index], status = strbuf_str(&packages->status);
    size_t start = str_find(status, arena_printf(&packages->arena, "\nPackage: %s\n", name.ptr));
    return (Package){name, find_value(str_skip(status, start), "Version: ")};
}

void packages_free(Packages *packages) {
    if (!packages)
        return;
    strbuf_free(&packages->status);
    vec_free(&packages->names);
    idmap_free(&packages->owners);
    arena_free(&packages->arena);
    free(packages);
}
