#include "loaders/recorder/jit_files.h"

#include "core/base/clock.h"
#include "loaders/formats/perf/jitdump.h"
#include "loaders/formats/perf/modules.h"
#include "loaders/recorder/probe.h"
#include "loaders/system/process_view.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zstd.h>

enum {
    NAME_BYTES = 64,
    LARGEST_FILE = 1 << 30,
    ROUND_BYTES = 8 << 20, // The most that is copied between two drains.
    COMPARED_BYTES = 256,
    FOLLOW_NANOSECONDS = 50000000
};

typedef struct {
    JitFileKind kind;
    uint32_t pid, inner_pid; // The second is the one in its own namespace, which is in the names.
    uid_t owner;
    time_t born; // An older file is an earlier process's.
    char *path;
    ProcessView view;
    StrBuf content; // As far as it has been copied.
    bool is_final;  // Its process has ended, and all of it is here.
} JitFile;

typedef struct {
    bool are_ours; // They were written only for us, so they are deleted in the end, with the logs that come with them.
    VEC(JitFile) list;
    IdMap seen; // A set of processes and kinds.
    time_t started;
    uint64_t followed_at;
} JitFiles;

static void *open_probe(Probes *probes) {
    if (!probes->keeps_files)
        return NULL;
    JitFiles *files = memory_zeroed(1, sizeof *files);
    files->are_ours = probes->owns_jit_files;
    files->started = time(NULL);
    return files;
}

// A process that has ended already began during the recording.
static JitFile describe(uint32_t pid, Str dump_path, time_t recording_started) {
    int64_t inner_pid = procfs_status((pid_t)pid, "NSpid"), owner = procfs_status((pid_t)pid, "Uid");
    time_t born = procfs_start_time((pid_t)pid);
    JitFile file = {.pid = pid};
    file.inner_pid = inner_pid > 0 ? (uint32_t)inner_pid : pid;
    file.owner = owner < 0 ? geteuid() : (uid_t)owner;
    file.born = (born ? born : recording_started) - 1;
    if (dump_path.len) {
        file.kind = JIT_FILE_DUMP;
        file.path = str_copy(dump_path);
    } else {
        file.kind = JIT_FILE_MAP;
        file.path = memory_printf("/tmp/perf-%u.map", file.inner_pid);
    }
    char *folder = str_copy(path_directory(file.path));
    file.view = process_view_open((pid_t)pid, folder);
    free(folder);
    return file;
}

static void release(JitFile *file) {
    process_view_free(&file->view);
    strbuf_free(&file->content);
    free(file->path);
}

// Anyone may write to /tmp, so a file must be the process's own. Root's will do, unless it could be a hard link that
// someone has made to a secret.
static bool belongs_to_process(const JitFile *file, const struct stat *status) {
    bool is_roots = status->st_uid == 0 && status->st_nlink == 1;
    return S_ISREG(status->st_mode) && status->st_mtime >= file->born && (status->st_uid == file->owner || is_roots);
}

// A link, even of root's, must lead to a file of the same name, or the process could have any file of root's copied.
static bool find_file(const JitFile *file, SafePlace *place) {
    if (!process_view_find(&file->view, file->path, place))
        return false;
    if (str_is(str_basename(str_from(file->path)), place->name))
        return true;
    safe_place_close(place);
    return false;
}

static int open_file(const JitFile *file, struct stat *status) {
    SafePlace place;
    int fd = find_file(file, &place) ? safe_place_open(&place, status) : -1;
    safe_place_close(&place);
    if (fd < 0 || belongs_to_process(file, status))
        return fd;
    close(fd);
    return -1;
}

bool jit_files_has_map(pid_t pid) {
    JitFile file = describe((uint32_t)pid, STR(""), 0);
    struct stat status;
    int fd = open_file(&file, &status);
    release(&file);
    return fd >= 0 && close(fd) == 0;
}

static void see(void *state, struct perf_event_header *record) {
    if (!record_maps_code(record))
        return;
    JitFiles *files = state;
    const MapRecord *map = (const MapRecord *)record;
    Str path = str_from((const char *)(map + 1));
    bool is_dump = jitdump_is_announced_by(path);
    uint64_t key = hash_pair(map->pid, is_dump);
    if ((!is_dump && !modules_is_anonymous(path)) || idmap_get(&files->seen, key) != NO_ID)
        return;
    idmap_set(&files->seen, key, 0);
    vec_push(&files->list, describe(map->pid, is_dump ? path : STR(""), files->started));
}

// The JVM writes its map afresh each time, where the others add to theirs.
static bool continues_copy(int fd, const StrBuf *content) {
    char tail[COMPARED_BYTES];
    size_t length = MIN(content->len, sizeof tail), from = content->len - length;
    return pread(fd, tail, length, (off_t)from) == (ssize_t)length &&
           memcmp(tail, strbuf_text(content) + from, length) == 0;
}

// Copies at most `budget` bytes, and lowers that. A file that is gone keeps its copy.
static void catch_up(JitFile *file, size_t *budget) {
    struct stat status;
    int fd = open_file(file, &status);
    if (fd < 0)
        return;
    if (!continues_copy(fd, &file->content))
        strbuf_truncate(&file->content, 0);
    char block[1 << 16];
    while (*budget && file->content.len < (size_t)status.st_size && status.st_size <= LARGEST_FILE) {
        ssize_t length = pread(fd, block, MIN(sizeof block, *budget), (off_t)file->content.len);
        if (length <= 0)
            break;
        strbuf_add(&file->content, (Str){block, (size_t)length});
        *budget -= (size_t)length;
    }
    close(fd);
}

static void tick(void *state) {
    JitFiles *files = state;
    if (clock_now() - files->followed_at < FOLLOW_NANOSECONDS)
        return;
    size_t budget = ROUND_BYTES;
    for (size_t i = 0; i < files->list.count && budget; i++) {
        JitFile *file = &files->list.items[i];
        if (file->is_final)
            continue;
        bool has_ended = !procfs_is_alive((pid_t)file->pid);
        catch_up(file, &budget);
        file->is_final = has_ended && budget;
        if (file->is_final)
            process_view_leave(&file->view);
    }
    files->followed_at = clock_now();
}

static void pack_file(const JitFile *file, StrBuf *out) {
    size_t room = ZSTD_compressBound(file->content.len);
    char *packed = memory_alloc(room, 1);
    size_t packed_size = ZSTD_compress(packed, room, file->content.ptr, file->content.len, 1);
    if (!ZSTD_isError(packed_size)) {
        synthesize_u32(out, file->kind);
        synthesize_u32(out, file->pid);
        synthesize_u64(out, packed_size);
        synthesize_bytes(out, packed, packed_size);
    }
    free(packed);
}

static void finish(void *state, StrBuf *features) {
    JitFiles *files = state;
    for (size_t i = 0; i < files->list.count; i++) {
        JitFile *file = &files->list.items[i];
        if (!file->is_final)
            catch_up(file, &(size_t){LARGEST_FILE});
        if (file->content.len)
            pack_file(file, &features[FEATURE_JIT_FILES]);
        strbuf_free(&file->content);
    }
}

static bool remove_if_its_own(const JitFile *file, int folder, const char *name) {
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_uid == file->owner &&
           belongs_to_process(file, &status) && unlinkat(folder, name, 0) == 0;
}

// Beside its dump, V8 writes isolate-ADDRESS-PID-v8.log for each thread that runs JavaScript.
static void remove_v8_logs(const JitFile *file, int folder) {
    char ending[NAME_BYTES];
    snprintf(ending, sizeof ending, "-%u-v8.log", file->inner_pid);
    DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!listing)
        return;
    for (struct dirent *entry; (entry = readdir(listing));)
        if (str_starts(str_from(entry->d_name), "isolate-") && str_ends(str_from(entry->d_name), ending))
            (void)remove_if_its_own(file, folder, entry->d_name);
    closedir(listing);
}

// Beside its map, .NET before version 8 writes perfinfo-PID.map.
static void remove_file(const JitFile *file) {
    SafePlace place;
    if (find_file(file, &place) && remove_if_its_own(file, place.folder, place.name)) {
        char companion[NAME_BYTES];
        snprintf(companion, sizeof companion, "perfinfo-%u.map", file->inner_pid);
        if (file->kind == JIT_FILE_DUMP)
            remove_v8_logs(file, place.folder);
        else
            (void)remove_if_its_own(file, place.folder, companion);
    }
    safe_place_close(&place);
}

static void close_probe(void *state) {
    JitFiles *files = state;
    for (size_t i = 0; i < files->list.count; i++) {
        if (files->are_ours)
            remove_file(&files->list.items[i]);
        release(&files->list.items[i]);
    }
    vec_free(&files->list);
    idmap_free(&files->seen);
    free(files);
}

const Probe jit_files_probe = {.open = open_probe, .see = see, .tick = tick, .finish = finish, .close = close_probe};
