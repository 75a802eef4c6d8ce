#include "loaders/recorder/jit_files.h"

#include "loaders/formats/perf/jitdump.h"
#include "loaders/formats/perf/modules.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zstd.h>

enum {
    NAME_BYTES = 64,
    LARGEST_FILE = 1 << 30,
    OUR_FOLDER = -1
};

// A file in a folder that is held open if it is in another mount namespace.
typedef struct {
    JitFileKind kind;
    uint32_t pid, inner_pid; // The second is the one in its own namespace, which is in the names.
    uid_t owner;
    time_t born; // An older file is an earlier process's.
    int folder_fd;
    char *folder, *name;
} JitFile;

struct JitFiles {
    VEC(JitFile) list;
    IdMap seen; // A set of processes and kinds.
    time_t started;
};

JitFiles *jit_files_new(void) {
    JitFiles *files = memory_zeroed(1, sizeof *files);
    files->started = time(NULL);
    return files;
}

static int hold_if_foreign(uint32_t pid, const char *folder) {
    char *theirs = memory_printf("/proc/%u/root%s", pid, folder);
    struct stat here, there;
    bool foreign = stat(theirs, &there) == 0 &&
                   (stat(folder, &here) != 0 || here.st_dev != there.st_dev || here.st_ino != there.st_ino);
    int fd = foreign ? open(theirs, O_PATH | O_DIRECTORY | O_CLOEXEC) : OUR_FOLDER;
    free(theirs);
    return fd;
}

// A process that has ended already began during the recording.
static JitFile describe(uint32_t pid, Str dump_path, time_t recording_started) {
    int64_t inner_pid = procfs_status((pid_t)pid, "NSpid"), owner = procfs_status((pid_t)pid, "Uid");
    time_t born = procfs_start_time((pid_t)pid);
    JitFile file = {dump_path.len ? JIT_FILE_DUMP : JIT_FILE_MAP, pid, inner_pid > 0 ? (uint32_t)inner_pid : pid,
                    owner < 0 ? geteuid() : (uid_t)owner, .born = (born ? born : recording_started) - 1};
    file.name = dump_path.len ? str_copy(str_basename(dump_path)) : memory_printf("perf-%u.map", file.inner_pid);
    file.folder = str_copy(dump_path.len ? str_slice(dump_path, 0, dump_path.len - strlen(file.name)) : STR("/tmp/"));
    file.folder_fd = hold_if_foreign(pid, file.folder);
    return file;
}

static void release(JitFile *file) {
    if (file->folder_fd >= 0)
        close(file->folder_fd);
    free(file->folder);
    free(file->name);
}

static int open_folder(const JitFile *file) {
    int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    return file->folder_fd >= 0 ? openat(file->folder_fd, ".", flags) : open(file->folder, flags);
}

// Anyone may write to /tmp, so the file must be the process's own, and no link.
static int open_file(const JitFile *file, struct stat *status) {
    int folder = open_folder(file);
    if (folder < 0)
        return -1;
    int fd = openat(folder, file->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    close(folder);
    if (fd >= 0 && (fstat(fd, status) != 0 || !S_ISREG(status->st_mode) || status->st_mtime < file->born ||
                    (status->st_uid != file->owner && status->st_uid != 0))) {
        close(fd);
        return -1;
    }
    return fd;
}

bool jit_files_has_map(pid_t pid) {
    JitFile file = describe((uint32_t)pid, STR(""), 0);
    struct stat status;
    int fd = open_file(&file, &status);
    release(&file);
    return fd >= 0 && close(fd) == 0;
}

void jit_files_see_map(JitFiles *files, const MapRecord *map) {
    Str path = str_from((const char *)(map + 1));
    bool is_dump = jitdump_is_announced_by(path);
    uint64_t key = hash_pair(map->pid, is_dump);
    if ((!is_dump && !modules_is_anonymous(path)) || idmap_get(&files->seen, key) != NO_ID)
        return;
    idmap_set(&files->seen, key, 0);
    vec_push(&files->list, describe(map->pid, is_dump ? path : STR(""), files->started));
}

static void pack_file(const JitFile *file, int fd, size_t size, StrBuf *out) {
    size_t room = ZSTD_compressBound(size), length = 0;
    char *content = memory_alloc(size, 1), *packed = memory_alloc(room, 1);
    for (ssize_t got; length < size && (got = read(fd, content + length, size - length)) > 0;)
        length += (size_t)got;
    size_t packed_size = ZSTD_compress(packed, room, content, length, 1);
    if (!ZSTD_isError(packed_size)) {
        synthesize_u32(out, file->kind);
        synthesize_u32(out, file->pid);
        synthesize_u64(out, packed_size);
        synthesize_bytes(out, packed, packed_size);
    }
    free(packed);
    free(content);
}

void jit_files_pack(const JitFiles *files, StrBuf *out) {
    for (size_t i = 0; i < files->list.count; i++) {
        struct stat status;
        int fd = open_file(&files->list.items[i], &status);
        if (fd < 0)
            continue;
        if (status.st_size && status.st_size <= LARGEST_FILE)
            pack_file(&files->list.items[i], fd, (size_t)status.st_size, out);
        close(fd);
    }
}

// Beside its dump, V8 writes isolate-ADDRESS-PID-v8.log for each thread that runs JavaScript.
static void remove_v8_logs(int folder, uint32_t pid) {
    char ending[NAME_BYTES];
    snprintf(ending, sizeof ending, "-%u-v8.log", pid);
    DIR *listing = fdopendir(dup(folder));
    if (!listing)
        return;
    for (struct dirent *entry; (entry = readdir(listing));)
        if (str_starts(str_from(entry->d_name), "isolate-") && str_ends(str_from(entry->d_name), ending))
            unlinkat(folder, entry->d_name, 0);
    closedir(listing);
}

// Beside its map, .NET before version 8 writes perfinfo-PID.map.
static void remove_file(const JitFile *file) {
    struct stat status;
    int fd = open_file(file, &status), folder = fd < 0 ? -1 : open_folder(file);
    if (fd >= 0)
        close(fd);
    if (folder < 0)
        return;
    char companion[NAME_BYTES];
    snprintf(companion, sizeof companion, "perfinfo-%u.map", file->inner_pid);
    unlinkat(folder, file->name, 0);
    if (file->kind == JIT_FILE_DUMP)
        remove_v8_logs(folder, file->inner_pid);
    else
        unlinkat(folder, companion, 0);
    close(folder);
}

void jit_files_free(JitFiles *files, bool remove) {
    if (!files)
        return;
    for (size_t i = 0; i < files->list.count; i++) {
        if (remove)
            remove_file(&files->list.items[i]);
        release(&files->list.items[i]);
    }
    vec_free(&files->list);
    idmap_free(&files->seen);
    free(files);
}
