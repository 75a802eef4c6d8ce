// Fetches from the machine that a HOST:PATH profile came from: binaries, debug files, the kernel's symbols and JIT
// maps. A file is taken by its build id or, without one, only if that machine shows that it is the one that ran.
#include "core/base/bounds.h"
#include "loaders/binaries/elf/kallsyms.h"
#include "loaders/binaries/fetch/transfer.h"
#include "loaders/binaries/locate/file_search.h"
#include "loaders/binaries/locate/places.h"
#include "loaders/input/remote.h"

#include <errno.h>
#include <inttypes.h>

typedef struct {
    Transfer *transfer;
    const Identity *module;
    Remote *remote;
    const char *recording; // Its path there.
    char *staged;
} HostSearch;

static bool judge(const HostSearch *search, RemoteResult result, const char *path, const Error *error) {
    if (result == REMOTE_DENIED)
        return transfer_fail(search->transfer, FETCH_FAILED, "does not let you read %s", path);
    if (result == REMOTE_FAILED)
        return transfer_fail(search->transfer, FETCH_FAILED, "could not read %s", path);
    if (result == REMOTE_LOST)
        return transfer_fail(search->transfer, FETCH_GIVE_UP, "is out of reach: %s", error->what);
    return result == REMOTE_DONE;
}

static bool look(const HostSearch *search, const char *path, RemoteFile *file) {
    Error error;
    return transfer_can_go_on(search->transfer) &&
           judge(search, remote_stat(search->remote, path, file, search->transfer->progress, &error), path, &error);
}

static bool download(const HostSearch *search, const char *path) {
    RemoteFile file;
    if (!look(search, path, &file))
        return false;
    if (file.size > LIMIT_DOWNLOAD_BYTES)
        return transfer_fail(search->transfer, FETCH_FAILED, "has %s, but it is larger than the limit on downloads",
                             path);
    FILE *out = fopen(search->staged, "we");
    Error error;
    progress_begin(search->transfer->progress, "Downloading", file.size);
    bool good =
        out && judge(search, remote_copy(search->remote, path, out, search->transfer->progress, &error), path, &error);
    bool written = out && !ferror(out);
    if ((out && fclose(out) != 0) || !written)
        return transfer_fail(search->transfer, FETCH_GIVE_UP, "has files, but the cache cannot be written: %s",
                             strerror(errno));
    return good;
}

// Releases the destination.
static bool keep_at(const HostSearch *search, char *destination) {
    bool kept = transfer_keep(search->transfer, search->staged, destination);
    free(destination);
    return kept;
}

// Process ids and inodes mean nothing on a machine to which the profile was only copied.
static bool is_recorded_host(const HostSearch *search) {
    return !*search->module->host || strcmp(search->module->host, remote_host_name(search->remote)) == 0;
}

static bool is_of_use(const ElfFile *file, const BuildId *id, bool for_code) {
    BuildId own = file ? file->build_id : (BuildId){0};
    own.length = id->length == 20 ? MIN(own.length, 20) : own.length; // perf keeps no more.
    return build_id_equal(&own, id) &&
           (for_code ? elf_file_has_code(file)
                     : elf_file_has_dwarf(file) || elf_file_section_of_type(file, SHT_SYMTAB));
}

// Tries the paths in turn, and releases them. Returns the file, now in the cache; or NULL.
static ElfFile *fetch_build(const HostSearch *search, PathList *paths, const BuildId *id, const char *kind) {
    bool for_code = strcmp(kind, "debug") != 0;
    char *cached = places_fetched_build(id, kind);
    ElfFile *file = elf_file_open(cached);
    for (size_t i = 0; i < paths->count && !file && id->length; i++) {
        if (!download(search, paths->items[i]))
            continue;
        file = elf_file_open(search->staged);
        if (for_code && !is_of_use(file, id, for_code))
            transfer_fail(search->transfer, FETCH_FAILED, "has another build at %s", paths->items[i]);
        if (!is_of_use(file, id, for_code) || !transfer_keep(search->transfer, search->staged, cached)) {
            elf_file_close(file);
            file = NULL;
        }
    }
    path_list_free(paths);
    free(cached);
    return file;
}

static ElfFile *fetch_by_inode(const HostSearch *search) {
    const Identity *module = search->module;
    char *cached = places_fetched_binary(module);
    RemoteFile there;
    ElfFile *file = elf_file_open(cached);
    if (!file && is_recorded_host(search) && look(search, module->path, &there)) {
        bool ran =
            there.modified_at && there.modified_at <= (uint64_t)module->recorded_at &&
            (module->inode ? inode_numbers_agree(there.inode, module->inode) : !(module->flags & MODULE_DELETED));
        if (!ran)
            transfer_fail(search->transfer, FETCH_FAILED, "has a file at %s that is not shown to be the one that ran",
                          module->path);
        file = ran && download(search, module->path) ? elf_file_open(search->staged) : NULL;
        if (file)
            transfer_keep(search->transfer, search->staged, cached);
    }
    free(cached);
    return file;
}

static ElfFile *fetch_binary(const HostSearch *search) {
    const Identity *module = search->module;
    if (!module->build_id.length)
        return module->kind == MODULE_ELF ? fetch_by_inode(search) : NULL;
    PathList paths = {0};
    places_of_binary_on_host(&paths, module, search->recording);
    return fetch_build(search, &paths, &module->build_id, module->kind == MODULE_VDSO ? "vdso" : "elf");
}

static void fetch_debug_files(const HostSearch *search, const ElfFile *binary) {
    BuildId id = search->module->build_id.length || !binary ? search->module->build_id : binary->build_id;
    Cursor link = binary ? elf_file_read_named(binary, ".gnu_debuglink") : (Cursor){0};
    PathList paths = {0};
    places_of_debug_file_on_host(&paths, search->module->path, &id, cursor_string(&link));
    ElfFile *debug = binary && elf_file_has_dwarf(binary) ? NULL : fetch_build(search, &paths, &id, "debug");
    path_list_free(&paths);
    const ElfFile *with_dwarf = debug ? debug : binary;
    link = with_dwarf ? elf_file_read_named(with_dwarf, ".gnu_debugaltlink") : (Cursor){0};
    BuildId shared = file_search_shared_id(link);
    places_of_debug_file_on_host(&paths, "", &shared, cursor_string(&link));
    elf_file_close(fetch_build(search, &paths, &shared, "debug"));
    elf_file_close(debug);
}

static void fetch_elf(const HostSearch *search) {
    ElfFile *binary = search->transfer->lacks_binary ? fetch_binary(search) : elf_file_open(search->module->path);
    if (binary && search->module->build_id.length && !is_of_use(binary, &search->module->build_id, true)) {
        elf_file_close(binary);
        binary = NULL;
    }
    fetch_debug_files(search, binary);
    elf_file_close(binary);
}

static bool runs_recorded_kernel(const HostSearch *search) {
    const Identity *kernel = search->module;
    if (kernel->build_id.length && download(search, "/sys/kernel/notes")) {
        Input *notes = input_open_regular(search->staged, &(Error){0});
        BuildId running = notes ? elf_notes_build_id(cursor_make(notes->bytes, notes->size)) : (BuildId){0};
        input_close(notes);
        if (running.length)
            return build_id_equal(&running, &kernel->build_id);
    }
    bool known = *kernel->kernel_release && is_recorded_host(search) && download(search, "/proc/sys/kernel/osrelease");
    Input *release = known ? input_open_regular(search->staged, &(Error){0}) : NULL;
    bool same = release && str_is(str_trim(input_head(release)), kernel->kernel_release);
    input_close(release);
    return same;
}

static bool fetch_kernel_list(const HostSearch *search, const char *path) {
    Kallsyms *list = download(search, path) ? kallsyms_read(search->staged) : NULL;
    uint64_t start;
    bool hidden = list && kallsyms_hidden(list), usable = list && !hidden && kallsyms_address(list, "_stext", &start);
    kallsyms_free(list);
    if (hidden)
        transfer_fail(search->transfer, FETCH_FAILED, "hides the kernel's addresses from your user");
    return usable && keep_at(search, places_fetched_for(search->module, "kallsyms"));
}

static void fetch_kernel(const HostSearch *search) {
    char *saved = places_saved_on_host(&search->module->build_id, "kallsyms");
    if (!(saved && fetch_kernel_list(search, saved)) && runs_recorded_kernel(search))
        fetch_kernel_list(search, "/proc/kallsyms");
    free(saved);
}

// Anyone can write to /tmp, so a map there counts only if it is root's or that of the recording's owner.
static void fetch_jit_map(const HostSearch *search) {
    char *name = memory_printf("perf-%" PRIu32 ".map", search->transfer->pid);
    char *beside = memory_printf("%.*s/%s", STR_ARG(path_directory(search->recording)), name);
    char *shared = memory_printf("/tmp/%s", name);
    RemoteFile map, recording;
    bool found = strcmp(beside, shared) != 0 && download(search, beside);
    if (!found && is_recorded_host(search) && look(search, shared, &map) && look(search, search->recording, &recording))
        found = !map.owner || !recording.owner || map.owner == recording.owner
                    ? download(search, shared)
                    : transfer_fail(search->transfer, FETCH_FAILED, "has a %s that belongs to another user", shared);
    if (found)
        keep_at(search, places_fetched_for(search->module, name));
    free(shared);
    free(beside);
    free(name);
}

void host_fetch(Transfer *transfer) {
    HostSearch search = {transfer, transfer->module, NULL, NULL, NULL};
    search.remote = remote_find(transfer->module->recording_path, &search.recording);
    char *cache = places_own_cache("fetched");
    const char *staging = search.remote ? transfer_stage(transfer, cache) : NULL;
    if (staging) {
        search.staged = memory_printf("%s/file", staging);
        ModuleKind kind = transfer->module->kind;
        if (kind == MODULE_JIT)
            fetch_jit_map(&search);
        else if (kind == MODULE_KERNEL)
            fetch_kernel(&search);
        else
            fetch_elf(&search);
    }
    transfer_unstage();
    free(search.staged);
    free(cache);
}
