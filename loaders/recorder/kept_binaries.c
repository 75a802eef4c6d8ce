#include "loaders/recorder/kept_binaries.h"

#include "core/base/strpool.h"
#include "loaders/advice/provenance.h"
#include "loaders/binaries/elf/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_HELD = 4096,
    MOST_TRIES = 8 // A file that one process could not show may still be reached through another.
};

typedef struct {
    StrId path;
    BuildId id;
    ElfFile *held; // Its mapping keeps the content, even once the file is deleted.
    unsigned tries_left;
} MappedBinary;

typedef struct {
    uint32_t process, binary;
} BinaryUse;

typedef struct {
    uint32_t parent; // Or NO_ID.
    bool sampled;
} MappingProcess;

struct KeptBinaries {
    bool keeps;
    StrPool paths;
    VEC(MappedBinary) binaries;
    IdMap binary_of_key; // By a hash of the record's path and identity.
    size_t held;
    VEC(MappingProcess) processes;
    IdMap process_of_pid;
    VEC(BinaryUse) uses;
};

KeptBinaries *kept_binaries_new(bool keeps) {
    KeptBinaries *kept = memory_zeroed(1, sizeof *kept);
    kept->keeps = keeps;
    return kept;
}

static uint32_t find_process(KeptBinaries *kept, uint32_t pid) {
    uint32_t index = idmap_intern(&kept->process_of_pid, pid, (uint32_t)kept->processes.count);
    if (index == kept->processes.count)
        vec_push(&kept->processes, (MappingProcess){.parent = NO_ID});
    return index;
}

// Opens the file only if it is the one that was mapped: by its build id if the record has one, or else by its inode.
static ElfFile *open_if_mapped(const char *path, const MapRecord *map) {
    struct stat status;
    bool by_id = map->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
    if (!by_id && (stat(path, &status) != 0 || status.st_ino != map->file.inode))
        return NULL;
    ElfFile *file = elf_file_open(path);
    if (!file || !by_id ||
        (file->build_id.length == map->build_id.length &&
         memcmp(file->build_id.bytes, map->build_id.bytes, map->build_id.length) == 0))
        return file;
    elf_file_close(file);
    return NULL;
}

// Only a privileged user may follow map_files, and only that leads to a deleted library.
static ElfFile *open_through_process(const char *path, const MapRecord *map) {
    char *places[] = {
        memory_printf("/proc/%u/root%s", map->pid, path), memory_printf("/proc/%u/exe", map->pid),
        memory_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, map->pid, map->start, map->start + map->length)};
    ElfFile *file = NULL;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        file = file ? file : open_if_mapped(places[i], map);
        free(places[i]);
    }
    return file;
}

// The same inode number can mean another file in a container's file system.
static bool shares_our_root(uint32_t pid, const char *path) {
    char *theirs = memory_printf("/proc/%u/root%s", pid, path);
    struct stat here, there;
    bool same = stat(theirs, &there) != 0 ||
                (stat(path, &here) == 0 && here.st_dev == there.st_dev && here.st_ino == there.st_ino);
    free(theirs);
    return same;
}

static void examine(KeptBinaries *kept, MappedBinary *binary, const MapRecord *map) {
    const char *path = strpool_text(&kept->paths, binary->path);
    ElfFile *file = shares_our_root(map->pid, path) ? open_if_mapped(path, map) : NULL;
    bool may_vanish = !file || provenance_may_be_own(str_from(path));
    file = file ? file : open_through_process(path, map);
    binary->tries_left = file ? 0 : binary->tries_left - 1;
    if (file)
        binary->id = file->build_id;
    if (kept->keeps && may_vanish && binary->id.length && kept->held < MOST_HELD) {
        binary->held = file;
        kept->held++;
    } else {
        elf_file_close(file);
    }
}

void kept_binaries_see_map(KeptBinaries *kept, MapRecord *map) {
    Str path = str_from((const char *)(map + 1));
    bool has_id = map->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
    if (!str_starts(path, "/") || (has_id ? !kept->keeps : !map->file.inode))
        return;
    (void)str_eat_suffix(&path, " (deleted)");
    uint64_t key = hash_mix(hash_bytes(path.ptr, path.len), hash_bytes(&map->file, sizeof map->file));
    uint32_t index = idmap_intern(&kept->binary_of_key, key, (uint32_t)kept->binaries.count);
    if (index == kept->binaries.count)
        vec_push(&kept->binaries, (MappedBinary){strpool_add(&kept->paths, path), .tries_left = MOST_TRIES});
    MappedBinary *binary = &kept->binaries.items[index];
    if (binary->tries_left)
        examine(kept, binary, map);
    map_record_set_build_id(map, &binary->id);
    if (binary->held)
        vec_push(&kept->uses, (BinaryUse){find_process(kept, map->pid), index});
}

void kept_binaries_see_fork(KeptBinaries *kept, uint32_t parent, uint32_t child) {
    if (!kept->keeps)
        return;
    uint32_t of_parent = find_process(kept, parent), of_child = find_process(kept, child);
    kept->processes.items[of_child].parent = of_parent;
}

void kept_binaries_see_sample(KeptBinaries *kept, uint32_t pid) {
    if (!kept->keeps)
        return;
    uint32_t index = find_process(kept, pid);
    kept->processes.items[index].sampled = true;
}

static void make_folders(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0755);
        *slash = '/';
    }
}

static bool write_copy(char *path, const ElfFile *file) {
    make_folders(path);
    char *temporary = memory_printf("%s.%d.part", path, getpid());
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    Str rest = {(const char *)file->bytes.bytes, file->bytes.size};
    for (ssize_t length; fd >= 0 && rest.len && (length = write(fd, rest.ptr, rest.len)) > 0;)
        rest = str_skip(rest, (size_t)length);
    bool written = fd >= 0 && close(fd) == 0 && !rest.len && rename(temporary, path) == 0;
    int failure = errno;
    if (!written)
        unlink(temporary);
    free(temporary);
    errno = failure;
    return written;
}

// A file that is overwritten in place changes under its mapping.
static bool is_unchanged(const MappedBinary *binary) {
    const Cursor *bytes = &binary->held->bytes;
    return memmem(bytes->bytes, bytes->size, binary->id.bytes, binary->id.length);
}

// As perf does: the copy is CACHE/PATH/ID/elf, and CACHE/.build-id/I/D links to its folder.
static bool save_binary(const char *cache, const char *path, const MappedBinary *binary) {
    char hex[BUILD_ID_HEX_SIZE];
    build_id_to_hex(&binary->id, hex);
    char *link = memory_printf("%s/.build-id/%.2s/%s", cache, hex, hex + 2), *linked = memory_printf("%s/elf", link);
    char *folder = memory_printf("../..%s/%s", path, hex), *copy = memory_printf("%s%s/%s/elf", cache, path, hex);
    bool saved = access(linked, R_OK) == 0 || !is_unchanged(binary);
    if (!saved && write_copy(copy, binary->held)) {
        make_folders(link);
        unlink(link);
        saved = symlink(folder, link) == 0 || errno == EEXIST;
    }
    free(link);
    free(linked);
    free(folder);
    free(copy);
    return saved;
}

static void mark_ancestors_of_sampled(KeptBinaries *kept) {
    MappingProcess *processes = kept->processes.items;
    for (size_t i = 0; i < kept->processes.count; i++)
        for (uint32_t up = processes[i].parent; processes[i].sampled && up != NO_ID && !processes[up].sampled;
             up = processes[up].parent)
            processes[up].sampled = true;
}

static char *cache_folder(void) {
    const char *named = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    return named && *named ? memory_strdup(named) : home && *home ? memory_printf("%s/.debug", home) : NULL;
}

bool kept_binaries_save(KeptBinaries *kept, Error *error) {
    static const char remedy[] = "its names last only as long as the file; set PERF_BUILDID_DIR to a folder for copies";
    char *cache = cache_folder();
    bool all_saved = true;
    mark_ancestors_of_sampled(kept);
    for (size_t i = 0; i < kept->uses.count; i++) {
        MappedBinary *binary = &kept->binaries.items[kept->uses.items[i].binary];
        const char *path = strpool_text(&kept->paths, binary->path);
        if (!binary->held || !kept->processes.items[kept->uses.items[i].process].sampled)
            continue;
        if (!cache)
            all_saved = error_set(error, remedy, "cannot keep a copy of %s, since HOME is not set", path);
        else if (!save_binary(cache, path, binary))
            all_saved = error_set(error, remedy, "cannot keep a copy of %s in %s: %s", path, cache, strerror(errno));
        elf_file_close(binary->held);
        binary->held = NULL;
    }
    free(cache);
    return all_saved;
}

void kept_binaries_free(KeptBinaries *kept) {
    if (!kept)
        return;
    for (size_t i = 0; i < kept->binaries.count; i++)
        elf_file_close(kept->binaries.items[i].held);
    strpool_free(&kept->paths);
    vec_free(&kept->binaries);
    idmap_free(&kept->binary_of_key);
    vec_free(&kept->processes);
    idmap_free(&kept->process_of_pid);
    vec_free(&kept->uses);
    free(kept);
}
