#include "loaders/binaries/locate/places.h"

#include "loaders/binaries/locate/perf_cache.h"
#include "loaders/system/own_places.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define SYSTEM_DEBUG "/usr/lib/debug"

static PRINTF_LIKE(2, 3) void add(PathList *out, const char *format, ...) {
    StrBuf path = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&path, format, arguments);
    va_end(arguments);
    vec_push(out, strbuf_take(&path));
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *sysroot_of(const SearchPaths *paths) {
    return paths->sysroot ? paths->sysroot : "";
}

static void add_by_build_id(PathList *out, const char *root, const char *directory, const BuildId *id,
                            const char *ending) {
    char hex[BUILD_ID_HEX_SIZE];
    build_id_to_hex(id, hex);
    if (id->length > 1)
        add(out, "%s%s/.build-id/%.2s/%s%s", root, directory, hex, hex + 2, ending);
}

char *places_own_cache(const char *folder) {
    if (own_folder_variable("XDG_CACHE_HOME"))
        return memory_printf("%s/perfwalk/%s", own_folder_variable("XDG_CACHE_HOME"), folder);
    const char *home = own_folder_variable("HOME");
    return home ? memory_printf("%s/.cache/perfwalk/%s", home, folder) : NULL;
}

static char *fetched_path(const char *key, const char *name) {
    char *cache = places_own_cache("fetched"), *path = cache ? memory_printf("%s/%s/%s", cache, key, name) : NULL;
    free(cache);
    return path;
}

char *places_fetched_build(const BuildId *id, const char *kind) {
    char hex[BUILD_ID_HEX_SIZE];
    build_id_to_hex(id, hex);
    return fetched_path(hex, kind);
}

char *places_fetched_for(const Identity *identity, const char *name) {
    uint64_t hash = hash_bytes(identity->recording_path, strlen(identity->recording_path));
    char key[64];
    snprintf(key, sizeof key, "recording-%016" PRIx64 "-%" PRId64, hash, identity->recorded_at);
    return fetched_path(key, name);
}

char *places_fetched_binary(const Identity *identity) {
    char name[64];
    snprintf(name, sizeof name, "%016" PRIx64 "-%" PRIu64, hash_bytes(identity->path, strlen(identity->path)),
             identity->inode);
    return places_fetched_for(identity, name);
}

// Takes over the path, which may be NULL. Few users have such files, so one that is absent is kept out of the evidence.
static void add_if_fetched(PathList *out, char *path) {
    if (path && access(path, F_OK) == 0)
        vec_push(out, path);
    else
        free(path);
}

// perf's cache, and the copies of it that `perf archive` makes, which the user may have named.
static void add_perf_caches(PathList *out, const SearchPaths *paths, const BuildId *id, const char *ending) {
    for (size_t i = 0; i < paths->debug.count; i++)
        if (path_is_directory(paths->debug.items[i]))
            add_by_build_id(out, paths->debug.items[i], "", id, ending);
    char hex[BUILD_ID_HEX_SIZE];
    build_id_to_hex(id, hex);
    if (paths->unpacked_cache && id->length)
        add(out, "%s/%s-%s", paths->unpacked_cache, hex, ending + 1);
    if (id->length)
        add_if_fetched(out, places_fetched_build(id, ending + 1));
    if (paths->configured_cache)
        add_by_build_id(out, paths->configured_cache, "", id, ending);
    if (variable("PERF_BUILDID_DIR")) {
        add_by_build_id(out, variable("PERF_BUILDID_DIR"), "", id, ending);
        return;
    }
    // Under sudo these differ: root writes only its own cache, and reads the user's too.
    const char *home = variable("HOME"), *own_home = own_folder_variable("HOME");
    if (home)
        add_by_build_id(out, home, "/.debug", id, ending);
    if (own_home && own_home != home)
        add_by_build_id(out, own_home, "/.debug", id, ending);
}

char *places_debuginfod_cache(const BuildId *id, const char *kind) {
    char hex[BUILD_ID_HEX_SIZE];
    build_id_to_hex(id, hex);
    if (own_folder_variable("DEBUGINFOD_CACHE_PATH"))
        return memory_printf("%s/%s/%s", own_folder_variable("DEBUGINFOD_CACHE_PATH"), hex, kind);
    const char *home = own_folder_variable("HOME");
    char *old_cache = home ? memory_printf("%s/.debuginfod_client_cache", home) : NULL, *path = NULL;
    if (old_cache && path_is_directory(old_cache))
        path = memory_printf("%s/%s/%s", old_cache, hex, kind);
    else if (own_folder_variable("XDG_CACHE_HOME"))
        path = memory_printf("%s/debuginfod_client/%s/%s", own_folder_variable("XDG_CACHE_HOME"), hex, kind);
    else if (home)
        path = memory_printf("%s/.cache/debuginfod_client/%s/%s", home, hex, kind);
    free(old_cache);
    return path;
}

static void add_debuginfod_cache(PathList *out, const BuildId *id, const char *kind) {
    char *path = id->length ? places_debuginfod_cache(id, kind) : NULL;
    if (path)
        vec_push(out, path);
}

// `name` in each directory that the user gave. A file that they gave must have that name, unless its content will tell.
static void add_given(PathList *out, const SearchPaths *paths, Str name, bool content_tells) {
    for (size_t i = 0; i < paths->debug.count; i++) {
        const char *given = paths->debug.items[i];
        if (path_is_directory(given))
            add(out, "%s/%.*s", given, STR_ARG(name));
        else if ((content_tells && !perf_cache_is_archive(given)) || str_equal(str_basename(str_from(given)), name))
            add(out, "%s", given);
    }
}

static void add_debug_by_build_id(PathList *out, const SearchPaths *paths, const BuildId *id) {
    for (size_t i = 0; i < paths->debug.count; i++)
        if (path_is_directory(paths->debug.items[i]))
            add_by_build_id(out, paths->debug.items[i], "", id, ".debug");
    add_by_build_id(out, sysroot_of(paths), SYSTEM_DEBUG, id, ".debug");
    add_by_build_id(out, "", SYSTEM_DEBUG, id, ".debug");
    add_perf_caches(out, paths, id, "/debug");
    add_debuginfod_cache(out, id, "debuginfo");
}

static void add_kernel_images(PathList *out, const char *root, const char *release) {
    if (!*release)
        return;
    add(out, "%s" SYSTEM_DEBUG "/boot/vmlinux-%s", root, release);
    add(out, "%s" SYSTEM_DEBUG "/lib/modules/%s/vmlinux", root, release);
    add(out, "%s/boot/vmlinux-%s", root, release);
    add(out, "%s/lib/modules/%s/build/vmlinux", root, release);
}

void places_of_binary(PathList *out, const SearchPaths *paths, const Identity *identity) {
    const BuildId *id = &identity->build_id;
    Str name = identity_file_name(identity);
    if (!id->length)
        add_if_fetched(out, places_fetched_binary(identity));
    if (identity->kind == MODULE_KERNEL)
        add_kernel_images(out, sysroot_of(paths), identity->kernel_release);
    if (identity->kind == MODULE_ELF && paths->sysroot)
        add(out, "%s%s%s", paths->sysroot, *identity->path == '/' ? "" : "/", identity->path);
    if (identity->kind == MODULE_ELF && id->length)
        add(out, "%s", identity->path);
    add_given(out, paths, name, id->length || identity->inode);
    if (identity->kind == MODULE_ELF && !id->length)
        add(out, "%s", identity->path);
    if (!id->length)
        return;
    add(out, "%.*s/%.*s", STR_ARG(path_directory(identity->recording_path)), STR_ARG(name));
    add_perf_caches(out, paths, id, identity->kind == MODULE_VDSO ? "/vdso" : "/elf");
    add_by_build_id(out, sysroot_of(paths), "/usr/lib", id, "");
    add_debuginfod_cache(out, id, "executable");
}

static void add_beside(PathList *out, const char *binary, Str name) {
    if (!*binary)
        return;
    add(out, "%.*s/%.*s", STR_ARG(path_directory(binary)), STR_ARG(name));
    add(out, "%.*s/.debug/%.*s", STR_ARG(path_directory(binary)), STR_ARG(name));
}

// The system's debug directory mirrors the file system, and on some systems leaves out /usr.
static void add_mirrored(PathList *out, const char *root, const char *binary, Str name) {
    Str directory = path_directory(binary);
    if (!str_starts(directory, "/"))
        return;
    add(out, "%s" SYSTEM_DEBUG "%.*s/%.*s", root, STR_ARG(directory), STR_ARG(name));
    add(out, "%s" SYSTEM_DEBUG "%s", root, binary);
    if (str_eat(&directory, "/usr/"))
        add(out, "%s" SYSTEM_DEBUG "/%.*s/%.*s", root, STR_ARG(directory), STR_ARG(name));
}

void places_of_debug_file(PathList *out, const SearchPaths *paths, const Identity *identity, const BuildId *id,
                          const char *found_at, Str link) {
    Str binary_name = str_basename(str_from(identity->path));
    char *usual_name = memory_printf("%.*s.debug", STR_ARG(binary_name));
    Str name = link.len ? link : str_from(usual_name);
    add_given(out, paths, name, true);
    add_given(out, paths, binary_name, true);
    add_debug_by_build_id(out, paths, id);
    if (identity->kind == MODULE_ELF) {
        add_beside(out, found_at, name);
        add_beside(out, identity->path, name);
        add_mirrored(out, sysroot_of(paths), identity->path, name);
    }
    // A copy of the binary that was cached before it was stripped will do.
    add_perf_caches(out, paths, id, "/elf");
    free(usual_name);
}

void places_of_companion(PathList *out, const SearchPaths *paths, const char *referrer, Str directory, Str name,
                         const BuildId *id) {
    Str beside = path_directory(referrer);
    if (str_starts(name, "/")) {
        add(out, "%s%.*s", sysroot_of(paths), STR_ARG(name));
        add(out, "%.*s", STR_ARG(name));
    } else {
        if (str_starts(directory, "/")) {
            add(out, "%s%.*s/%.*s", sysroot_of(paths), STR_ARG(directory), STR_ARG(name));
            add(out, "%.*s/%.*s", STR_ARG(directory), STR_ARG(name));
        }
        add(out, "%.*s/%.*s", STR_ARG(beside), STR_ARG(name));
        add_given(out, paths, name, false);
    }
    add(out, "%.*s/%.*s", STR_ARG(beside), STR_ARG(str_basename(name)));
    add_given(out, paths, str_basename(name), id != NULL);
    if (id)
        add_debug_by_build_id(out, paths, id);
}

void places_of_kallsyms(PathList *out, const SearchPaths *paths, const Identity *kernel) {
    add_perf_caches(out, paths, &kernel->build_id, "/kallsyms");
    add_if_fetched(out, places_fetched_for(kernel, "kallsyms"));
}

size_t places_of_jit_map(PathList *out, const SearchPaths *paths, const Identity *identity, uint32_t pid) {
    char *name = memory_printf("perf-%" PRIu32 ".map", pid);
    add_given(out, paths, str_from(name), false);
    add_if_fetched(out, places_fetched_for(identity, name));
    if (paths->sysroot)
        add(out, "%s/tmp/%s", paths->sysroot, name);
    size_t vouched_for = out->count;
    add(out, "%.*s/%s", STR_ARG(path_directory(identity->recording_path)), name);
    // A process id means nothing on another machine.
    if (!identity_is_other_host(identity))
        add(out, "/tmp/%s", name);
    free(name);
    return vouched_for;
}

char *places_saved_on_host(const BuildId *id, const char *kind) {
    char hex[BUILD_ID_HEX_SIZE];
    build_id_to_hex(id, hex);
    return id->length > 1 ? memory_printf(".debug/.build-id/%.2s/%s/%s", hex, hex + 2, kind) : NULL;
}

// A copy that was saved by its build id is surely the right one, which saves a download where the file was replaced.
void places_of_binary_on_host(PathList *out, const Identity *identity, const char *recording) {
    add_by_build_id(out, "", ".debug", &identity->build_id, identity->kind == MODULE_VDSO ? "/vdso" : "/elf");
    if (identity->kind == MODULE_ELF)
        add(out, "%s", identity->path);
    add(out, "%.*s/%.*s", STR_ARG(path_directory(recording)), STR_ARG(identity_file_name(identity)));
}

void places_of_debug_file_on_host(PathList *out, const char *binary, const BuildId *id, Str link) {
    add_by_build_id(out, "", SYSTEM_DEBUG, id, ".debug");
    add_by_build_id(out, "", ".debug", id, "/debug");
    if (str_starts(link, "/")) {
        add(out, "%.*s", STR_ARG(link));
    } else if (link.len) {
        add_beside(out, binary, link);
        add_mirrored(out, "", binary, link);
    }
}
