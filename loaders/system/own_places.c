#include "loaders/system/own_places.h"

#include "loaders/system/system_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static char root_home[PATH_MAX];

// The static build has no getpwuid, and root is always in this file.
static void find_root_home(void) {
    enum {
        FIELD_HOME = 5
    };
    StrBuf users = {0};
    (void)system_file_read("/etc/passwd", &users);
    for (Str rest = strbuf_str(&users); rest.len && !*root_home;) {
        Str line = str_cut(&rest, '\n');
        if (!str_starts(line, "root:"))
            continue;
        for (int field = 0; field < FIELD_HOME; field++)
            (void)str_cut(&line, ':');
        Str home = str_cut(&line, ':');
        snprintf(root_home, sizeof root_home, "%.*s", STR_ARG(home));
    }
    strbuf_free(&users);
}

// A folder that is not there yet belongs to the owner of the nearest one that is.
static bool is_another_users(const char *folder) {
    char *path = memory_strdup(folder);
    struct stat status = {.st_uid = geteuid()};
    while (stat(path, &status) != 0 && strchr(path, '/'))
        *strrchr(path, '/') = '\0';
    free(path);
    return status.st_uid != geteuid();
}

const char *own_folder_variable(const char *name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *value = getenv(name);
    if (!value || !*value)
        return NULL;
    if (geteuid() != 0 || !is_another_users(value))
        return value;
    pthread_once(&once, find_root_home);
    return strcmp(name, "HOME") == 0 && *root_home ? root_home : NULL;
}

// A device number would not tell a bind mount from its source. Gives -1 if it is not known.
static int64_t mount_of(int fd) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", fd);
    StrBuf text = {0};
    (void)system_file_read(path, &text);
    const char *field = strstr(strbuf_text(&text), "mnt_id:");
    int64_t mount = field ? strtoll(field + strlen("mnt_id:"), NULL, 10) : -1;
    strbuf_free(&text);
    return mount;
}

bool own_mount_holds(int fd) {
    const char *lasting[] = {"/", "/usr", ".", getenv("HOME")};
    int64_t mount = mount_of(fd);
    bool lasts = false;
    for (size_t i = 0; i < COUNT_OF(lasting) && lasting[i] && !lasts; i++) {
        int folder = open(lasting[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        lasts = folder >= 0 && mount_of(folder) == mount;
        if (folder >= 0)
            close(folder);
    }
    return lasts;
}

// A file system in memory may have no limit, and then gives no blocks.
bool own_disk_has_room(int fd, uint64_t bytes) {
    struct statvfs disk;
    if (fstatvfs(fd, &disk) != 0 || !disk.f_blocks || bytes <= (uint64_t)disk.f_bavail * disk.f_frsize / 2)
        return true;
    errno = ENOSPC;
    return false;
}
