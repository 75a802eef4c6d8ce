#include "loaders/annotate/listing/kept_sources.h"

#include "loaders/binaries/elf/elf_file.h"
#include "loaders/binaries/locate/places.h"
#include "loaders/system/new_file.h"
#include "loaders/system/own_places.h"
#include "loaders/system/safe_path.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum {
    LARGEST_KEPT = 16 << 20,
    MOST_BYTES = 64 << 20,
    MOST_COPIES = 4000
};

#define FOLDER "sources"

static char *copy_name(const BuildId *build, const char *recorded) {
    char hex[BUILD_ID_HEX_SIZE];
    build_id_to_hex(build, hex);
    return memory_printf("%s-%016" PRIx64, hex, hash_bytes(recorded, strlen(recorded)));
}

static int open_folder(void) {
    char *path = places_own_cache(FOLDER);
    int folder = path ? safe_make_folders(path) : -1;
    free(path);
    return folder;
}

static int compare_times(struct timespec a, struct timespec b) {
    return a.tv_sec != b.tv_sec ? COMPARE(a.tv_sec, b.tv_sec) : COMPARE(a.tv_nsec, b.tv_nsec);
}

// The user's groups are not known, so a right that is not theirs as the owner must be both the group's and everyone's.
static bool grants(const struct stat *status, uid_t user, mode_t to_others) {
    mode_t needed = status->st_uid == user ? to_others << 6 : to_others << 3 | to_others;
    return (status->st_mode & needed) == needed;
}

// The folders are those that the open file lies in, whatever links led to it.
static bool could_read(uid_t user, int fd, const struct stat *file) {
    char *link = memory_printf("/proc/self/fd/%d", fd), *path = realpath(link, NULL);
    bool could = path && grants(file, user, S_IROTH);
    for (char *slash; could && (slash = strrchr(path, '/')) != path;) {
        *slash = '\0';
        struct stat folder;
        could = lstat(path, &folder) == 0 && grants(&folder, user, S_IXOTH);
    }
    free(path);
    free(link);
    return could;
}

static bool may_keep(const struct stat *program, int fd, const struct stat *file) {
    if (file->st_size > LARGEST_KEPT || compare_times(file->st_mtim, program->st_mtim) > 0)
        return false;
    return geteuid() != 0 || program->st_uid == 0 || could_read(program->st_uid, fd, file);
}

static void copy_file(int from, const struct stat *status, int folder, const char *name) {
    if (utimensat(folder, name, NULL, AT_SYMLINK_NOFOLLOW) == 0 ||
        !own_disk_has_room(folder, (uint64_t)status->st_size))
        return;
    NewFile *copy = new_file_open(folder, name, 0600);
    struct stat now;
    bool is_whole = copy && sendfile(new_file_descriptor(copy), from, NULL, (size_t)status->st_size) == status->st_size;
    if (is_whole && fstat(from, &now) == 0 && compare_times(now.st_mtim, status->st_mtim) == 0)
        (void)new_file_replace(copy, name);
    new_file_free(copy);
}

// A copy of the binary would tell neither when it was built nor whose it is.
static bool stat_build(const char *path, const BuildId *build, struct stat *status) {
    ElfFile *file = elf_file_open(path);
    int fd = file && build_id_equal(&file->build_id, build) ? input_reopen(file->input) : -1;
    bool is_known = fd >= 0 && fstat(fd, status) == 0;
    if (fd >= 0)
        close(fd);
    elf_file_close(file);
    return is_known;
}

void kept_sources_add(const Recording *recording, const Module *module, const char *recorded, const char *path) {
    const BuildId *build = &module->build_id;
    struct stat program, status;
    if (module->kind != MODULE_ELF || !stat_build(recording_text(recording, module->path), build, &program))
        return;
    int fd = safe_open(path, &status);
    if (fd < 0)
        return;
    int folder = may_keep(&program, fd, &status) ? open_folder() : -1;
    if (folder >= 0) {
        char *name = copy_name(build, recorded);
        copy_file(fd, &status, folder, name);
        free(name);
        close(folder);
    }
    close(fd);
}

typedef struct {
    char *name;
    struct timespec used;
    off_t size;
} Copy;

static int compare_newest_first(const void *left, const void *right) {
    return compare_times(((const Copy *)right)->used, ((const Copy *)left)->used);
}

void kept_sources_trim(void) {
    int folder = open_folder();
    if (folder < 0)
        return;
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    VEC(Copy) copies = {0};
    for (int i = 0; i < count; i++) {
        struct stat status;
        if (fstatat(folder, entries[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode))
            vec_push(&copies, (Copy){entries[i]->d_name, status.st_mtim, status.st_size});
    }
    vec_sort(&copies, compare_newest_first);
    off_t bytes = 0;
    for (size_t i = 0; i < copies.count; i++) {
        bytes += copies.items[i].size;
        if (bytes > MOST_BYTES || i >= MOST_COPIES)
            unlinkat(folder, copies.items[i].name, 0);
    }
    vec_free(&copies);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    close(folder);
}

Input *kept_sources_open(const BuildId *build, const char *recorded) {
    char *folder = build && build->length ? places_own_cache(FOLDER) : NULL;
    if (!folder)
        return NULL;
    char *name = copy_name(build, recorded), *path = memory_printf("%s/%s", folder, name);
    Input *input = input_open_written_by(path, geteuid(), &(Error){0});
    free(path);
    free(name);
    free(folder);
    return input;
}
