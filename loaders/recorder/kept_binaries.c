// Keeps a recording nameable. Programs that may be gone when it is read are copied to perf's cache, ~/.debug, under
// their build ids: those that are deleted, those inside containers, and the user's own, which the next build replaces.
// A file is copied when a process that maps it is first sampled, and no mount is kept busy but by that copying. Where
// no file is written, this only gives build ids to the maps that have none.
#include "core/base/strpool.h"
#include "loaders/advice/provenance.h"
#include "loaders/binaries/elf/elf_file.h"
#include "loaders/recorder/binary_copier.h"
#include "loaders/recorder/probe.h"
#include "loaders/system/own_places.h"
#include "loaders/system/procfs.h"
#include "loaders/system/safe_path.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_HELD = 4096,
    // Limits for the private copies that stand in for files which must not be held. They are made between two drains.
    MOST_DETACHED = 256,
    LARGEST_DETACHED = 8 << 20,
    MOST_DETACHED_BYTES = 64 << 20,
    MOST_TRIES = 8 // A file that one process could not show may still be reached through another.
};

typedef struct {
    StrId path;
    BuildId id;
    ElfFile *held; // Or NULL. Its mapping keeps the content until it is needed, even if the file is deleted.
    bool awaits_sample;
    unsigned tries_left;
} MappedBinary;

// A mapping of a process that has not been sampled yet.
typedef struct {
    uint32_t binary, next; // The process's next use, or NO_ID.
    MapRecord map;
} BinaryUse;

typedef struct {
    uint32_t parent, first_use; // Or NO_ID.
    bool sampled;
} MappingProcess;

typedef struct {
    Probes *probes;
    BinaryCopier *copier; // NULL if nothing is kept.
    StrPool paths;
    VEC(MappedBinary) binaries;
    IdMap binary_of_key; // By a hash of the record's path and identity.
    size_t held, detached, detached_bytes;
    VEC(MappingProcess) processes;
    IdMap process_of_pid;
    VEC(BinaryUse) uses;
} KeptBinaries;

static void *open_probe(Probes *probes) {
    KeptBinaries *kept = memory_zeroed(1, sizeof *kept);
    kept->probes = probes;
    kept->copier = probes->keeps_files ? binary_copier_new() : NULL;
    return kept;
}

static uint32_t find_process(KeptBinaries *kept, uint32_t pid) {
    uint32_t index = idmap_intern(&kept->process_of_pid, pid, (uint32_t)kept->processes.count);
    if (index == kept->processes.count)
        vec_push(&kept->processes, (MappingProcess){.parent = NO_ID, .first_use = NO_ID});
    return index;
}

// Opens the file only if it is the one that was mapped: by its build id if the record has one, or else by its inode.
static ElfFile *open_if_mapped(const char *path, const MapRecord *map) {
    struct stat status;
    bool by_id = map->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
    if (!by_id && (!safe_stat(path, &status) || status.st_ino != map->file.inode))
        return NULL;
    ElfFile *file = elf_file_open(path);
    if (!file || !by_id ||
        (file->build_id.length == map->build_id.length &&
         memcmp(file->build_id.bytes, map->build_id.bytes, map->build_id.length) == 0))
        return file;
    elf_file_close(file);
    return NULL;
}

static ElfFile *open_through_process(const char *path, const MapRecord *map) {
    char *places[PROCFS_MAPPED_PLACES];
    procfs_mapped_places((pid_t)map->pid, path, map->start, map->start + map->length, places);
    ElfFile *file = NULL;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!file)
            file = open_if_mapped(places[i], map);
        free(places[i]);
    }
    return file;
}

// The same inode number can mean another file in a container's file system.
static bool shares_our_root(uint32_t pid, const char *path) {
    char *theirs = procfs_path((pid_t)pid, "root%s", path);
    struct stat here, there;
    bool same = !safe_stat(theirs, &there) ||
                (stat(path, &here) == 0 && here.st_dev == there.st_dev && here.st_ino == there.st_ino);
    free(theirs);
    return same;
}

static ElfFile *open_at_our_path(const char *path, const MapRecord *map) {
    return shares_our_root(map->pid, path) ? open_if_mapped(path, map) : NULL;
}

// Takes over the file, and gives it back if it is that build.
static ElfFile *if_build(ElfFile *file, const BuildId *id) {
    if (file && build_id_equal(&file->build_id, id))
        return file;
    elf_file_close(file);
    return NULL;
}

static bool is_on_own_mount(const ElfFile *file) {
    int fd = input_reopen(file->input);
    if (fd < 0)
        return false;
    bool is_own = own_mount_holds(fd);
    close(fd);
    return is_own;
}

// Takes over the file. What is too large to detach is opened again when it is needed, through its process.
static ElfFile *detach(KeptBinaries *kept, ElfFile *file) {
    size_t size = file->bytes.size;
    ElfFile *copy = NULL;
    if (kept->detached < MOST_DETACHED && size <= LARGEST_DETACHED && kept->detached_bytes < MOST_DETACHED_BYTES) {
        copy = if_build(elf_file_open_detached(file->input->name), &file->build_id);
        kept->detached++;
        kept->detached_bytes += size;
    }
    elf_file_close(file);
    return copy;
}

static void examine(KeptBinaries *kept, MappedBinary *binary, const MapRecord *map) {
    const char *path = strpool_text(&kept->paths, binary->path);
    ElfFile *file = open_at_our_path(path, map);
    bool may_vanish = !file || provenance_may_be_own(str_from(path));
    if (!file)
        file = open_through_process(path, map);
    if (!file) {
        binary->tries_left--;
        return;
    }
    binary->tries_left = 0;
    binary->id = file->build_id;
    bool can_be_kept = kept->copier && binary->id.length > 1;
    bool may_be_unmounted = can_be_kept && !is_on_own_mount(file);
    binary->awaits_sample = can_be_kept && (may_vanish || may_be_unmounted);
    if (!binary->awaits_sample || kept->held == MOST_HELD) {
        elf_file_close(file);
        return;
    }
    binary->held = may_be_unmounted ? detach(kept, file) : file;
    if (binary->held)
        kept->held++;
}

static void copy_binary(KeptBinaries *kept, MappedBinary *binary, const MapRecord *map) {
    if (!binary->awaits_sample)
        return;
    const char *path = strpool_text(&kept->paths, binary->path);
    ElfFile *file = binary->held;
    if (file)
        kept->held--;
    if (!file)
        file = if_build(open_at_our_path(path, map), &binary->id);
    if (!file)
        file = if_build(open_through_process(path, map), &binary->id);
    if (!file)
        return;
    binary->held = NULL;
    binary->awaits_sample = false;
    binary_copier_add(kept->copier, path, file);
}

static void add_use(KeptBinaries *kept, uint32_t binary, const MapRecord *map) {
    uint32_t index = find_process(kept, map->pid);
    MappingProcess *process = &kept->processes.items[index];
    if (process->sampled) {
        copy_binary(kept, &kept->binaries.items[binary], map);
        return;
    }
    vec_push(&kept->uses, (BinaryUse){binary, process->first_use, *map});
    process->first_use = (uint32_t)kept->uses.count - 1;
}

// A process runs its ancestors' files too. They may have ended, so it is asked for those as well.
static void mark_sampled(KeptBinaries *kept, uint32_t index, uint32_t pid) {
    while (index != NO_ID && !kept->processes.items[index].sampled) {
        MappingProcess *process = &kept->processes.items[index];
        process->sampled = true;
        for (uint32_t at = process->first_use; at != NO_ID; at = kept->uses.items[at].next) {
            BinaryUse use = kept->uses.items[at];
            copy_binary(kept, &kept->binaries.items[use.binary], &use.map);
            use.map.pid = pid;
            copy_binary(kept, &kept->binaries.items[use.binary], &use.map);
        }
        index = process->parent;
    }
}

static void see_map(KeptBinaries *kept, MapRecord *map) {
    Str path = str_from((const char *)(map + 1));
    bool has_id = map->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
    bool is_file = str_starts(path, "/") && (has_id || map->file.inode);
    bool needs_nothing = has_id && !kept->copier;
    if (!is_file || needs_nothing)
        return;
    (void)str_eat_suffix(&path, " (deleted)");
    uint64_t key = hash_mix(hash_bytes(path.ptr, path.len), hash_bytes(&map->file, sizeof map->file));
    uint32_t index = idmap_intern(&kept->binary_of_key, key, (uint32_t)kept->binaries.count);
    if (index == kept->binaries.count)
        vec_push(&kept->binaries, (MappedBinary){strpool_add(&kept->paths, path), .tries_left = MOST_TRIES});
    MappedBinary *binary = &kept->binaries.items[index];
    if (binary->tries_left)
        examine(kept, binary, map);
    if (binary->awaits_sample)
        add_use(kept, index, map);
    map_record_set_build_id(map, &binary->id);
}

// The records of different CPUs come in no order, so the child may have been sampled already.
static void see_fork(KeptBinaries *kept, uint32_t parent, uint32_t child) {
    uint32_t of_parent = find_process(kept, parent), of_child = find_process(kept, child);
    kept->processes.items[of_child].parent = of_parent;
    if (kept->processes.items[of_child].sampled)
        mark_sampled(kept, of_parent, child);
}

static void see(void *state, struct perf_event_header *record) {
    KeptBinaries *kept = state;
    const SampleHead *sample = (const SampleHead *)record;
    const TaskRecord *task = (const TaskRecord *)record;
    if (record_maps_code(record))
        see_map(kept, (MapRecord *)record);
    else if (kept->copier && record->type == PERF_RECORD_SAMPLE)
        mark_sampled(kept, find_process(kept, sample->pid), sample->pid);
    else if (kept->copier && record->type == PERF_RECORD_FORK && task->pid != task->parent_pid)
        see_fork(kept, task->parent_pid, task->pid);
}

static void finish(void *state, StrBuf *features) {
    (void)features;
    KeptBinaries *kept = state;
    Error error = {0};
    if (!binary_copier_finish(kept->copier, &error))
        strbuf_printf(&kept->probes->notes, "%s; %s\n", error.what, error.remedy);
}

static void close_probe(void *state) {
    KeptBinaries *kept = state;
    for (size_t i = 0; i < kept->binaries.count; i++)
        elf_file_close(kept->binaries.items[i].held);
    if (kept->copier)
        binary_copier_free(kept->copier);
    strpool_free(&kept->paths);
    vec_free(&kept->binaries);
    idmap_free(&kept->binary_of_key);
    vec_free(&kept->processes);
    idmap_free(&kept->process_of_pid);
    vec_free(&kept->uses);
    free(kept);
}

const Probe binaries_probe = {.open = open_probe, .see = see, .finish = finish, .close = close_probe};
