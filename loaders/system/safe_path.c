#include "loaders/system/safe_path.h"

#include "core/base/str.h"
#include "core/base/vec.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    MOST_LINKS = 40,
    FOLDER_FLAGS = O_PATH | O_DIRECTORY | O_CLOEXEC
};

typedef struct {
    VEC(int) folders; // The way so far. `..` goes back along it, so a folder that is moved meanwhile leads nowhere new.
    bool is_confined; // The first folder is the root.
    bool follows_any_link, makes_folders;
    unsigned links;
} Walk;

typedef struct {
    char target[PATH_MAX];
    uid_t owner;
} Link;

static bool fail(int error_number) {
    errno = error_number;
    return false;
}

static void close_quietly(int fd) {
    int error_number = errno;
    if (fd >= 0)
        close(fd);
    errno = error_number;
}

// Users

// In a user namespace the real root has another number, and still owns the root folder.
bool safe_is_own_user(uid_t user) {
    if (user == geteuid() || user == 0)
        return true;
    uint64_t sudo_user;
    if (geteuid() == 0 && str_to_u64(str_from(getenv("SUDO_UID")), 10, &sudo_user) && user == sudo_user)
        return true;
    struct stat root;
    return stat("/", &root) == 0 && user == root.st_uid;
}

static bool is_planted_in(int folder, uid_t owner) {
    struct stat status;
    if (safe_is_own_user(owner))
        return false;
    return fstat(folder, &status) != 0 || (status.st_mode & (S_IWGRP | S_IWOTH) && owner != status.st_uid);
}

bool safe_is_planted(const SafePlace *place, const struct stat *status) {
    return is_planted_in(place->folder, status->st_uid);
}

const char *safe_describe(int error_number) {
    return error_number == SAFE_FOREIGN ? "it leads through another user's link" : strerror(error_number);
}

// The walk

static int here(const Walk *walk) {
    return vec_last(&walk->folders);
}

static void go_back_to(Walk *walk, size_t depth) {
    while (walk->folders.count > depth)
        close_quietly(vec_pop(&walk->folders));
}

static void end_walk(Walk *walk) {
    go_back_to(walk, 0);
    vec_free(&walk->folders);
}

static bool step_to(Walk *walk, int folder) {
    if (folder >= 0)
        vec_push(&walk->folders, folder);
    return folder >= 0;
}

static bool restart_at(Walk *walk, int folder) {
    if (folder >= 0)
        go_back_to(walk, 0);
    return step_to(walk, folder);
}

static void confine(Walk *walk) {
    (void)restart_at(walk, vec_pop(&walk->folders));
    walk->is_confined = true;
}

static bool go_to_root(Walk *walk) {
    if (!walk->is_confined)
        return restart_at(walk, open("/", FOLDER_FLAGS));
    go_back_to(walk, 1);
    return true;
}

static bool go_up(Walk *walk) {
    if (walk->folders.count == 1 && !walk->is_confined)
        return restart_at(walk, openat(here(walk), "..", FOLDER_FLAGS));
    go_back_to(walk, MAX(walk->folders.count - 1, 1));
    return true;
}

// The links of /proc lead where no text does, so the kernel follows them. Inside a root they would lead out of it.
static bool is_in_proc(const Walk *walk) {
    struct statfs system;
    return !walk->is_confined && fstatfs(here(walk), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

// Owner and target come from one descriptor, so they are of the same link. Fails with ENOTDIR for anything else.
static bool read_link(Walk *walk, const char *name, Link *link) {
    int fd = openat(here(walk), name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct stat status;
    bool is_link = fstat(fd, &status) == 0 && S_ISLNK(status.st_mode);
    ssize_t length = is_link ? readlinkat(fd, "", link->target, sizeof link->target - 1) : -1;
    close(fd);
    if (length <= 0)
        return fail(ENOTDIR);
    link->target[length] = '\0';
    link->owner = status.st_uid;
    return ++walk->links <= MOST_LINKS || fail(ELOOP);
}

static bool may_follow(const Walk *walk, const Link *link) {
    return walk->follows_any_link || safe_is_own_user(link->owner);
}

static bool enter_path(Walk *walk, Str path);

static bool enter_link(Walk *walk, const char *name) {
    Link link;
    if (!read_link(walk, name, &link))
        return false;
    bool is_trusted = may_follow(walk, &link);
    if (!is_trusted && is_planted_in(here(walk), link.owner))
        return fail(SAFE_FOREIGN);
    bool made_folders = walk->makes_folders;
    walk->makes_folders = false;
    bool entered = enter_path(walk, str_from(link.target));
    walk->makes_folders = made_folders;
    if (!entered || is_trusted)
        return entered;
    struct stat folder;
    return (fstat(here(walk), &folder) == 0 && folder.st_uid == link.owner) || fail(SAFE_FOREIGN);
}

static bool enter_name(Walk *walk, const char *name) {
    if (!*name || strcmp(name, ".") == 0)
        return true;
    if (strcmp(name, "..") == 0)
        return go_up(walk);
    int folder = openat(here(walk), name, FOLDER_FLAGS | O_NOFOLLOW);
    if (folder < 0 && errno == ENOENT && walk->makes_folders) {
        if (mkdirat(here(walk), name, 0700) != 0 && errno != EEXIST)
            return false;
        folder = openat(here(walk), name, FOLDER_FLAGS | O_NOFOLLOW);
    }
    if (folder >= 0 || (errno != ENOTDIR && errno != ELOOP))
        return step_to(walk, folder);
    if (!is_in_proc(walk))
        return enter_link(walk, name);
    if (!restart_at(walk, openat(here(walk), name, FOLDER_FLAGS)))
        return false;
    walk->is_confined = strcmp(name, "root") == 0;
    return true;
}

static bool copy_name(Str text, char name[NAME_MAX + 1]) {
    snprintf(name, NAME_MAX + 1, "%.*s", STR_ARG(text));
    return text.len <= NAME_MAX || fail(ENAMETOOLONG);
}

static bool enter_path(Walk *walk, Str path) {
    if (str_starts(path, "/") && !go_to_root(walk))
        return false;
    if (!walk->folders.count && !step_to(walk, open(".", FOLDER_FLAGS)))
        return false;
    while (path.len) {
        char name[NAME_MAX + 1];
        if (!copy_name(str_cut(&path, '/'), name) || !enter_name(walk, name))
            return false;
    }
    return true;
}

static size_t start_of_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

// Goes to the folder of the last name in `path`. A path that ends in a folder gives that folder, and the name ".".
static bool enter_parent(Walk *walk, const char *path, char name[NAME_MAX + 1]) {
    Str last = str_from(path + start_of_name(path));
    if (!last.len || str_is(last, ".."))
        return enter_path(walk, str_from(path)) && copy_name(STR("."), name);
    return enter_path(walk, (Str){path, start_of_name(path)}) && copy_name(last, name);
}

static bool walk_to_place(Walk *walk, const char *path, SafePlace *place) {
    snprintf(place->path, sizeof place->path, "%s", path);
    for (Link link; enter_parent(walk, path, place->name); path = link.target) {
        if (is_in_proc(walk)) {
            place->is_descriptor = true;
            return true;
        }
        if (!read_link(walk, place->name, &link))
            return errno == ENOENT || errno == ENOTDIR;
        if (!may_follow(walk, &link))
            return fail(SAFE_FOREIGN);
        size_t kept = link.target[0] == '/' ? 0 : start_of_name(place->path);
        snprintf(place->path + kept, sizeof place->path - kept, "%s", link.target);
    }
    return false;
}

static bool find(Walk *walk, const char *root, const char *path, SafePlace *place) {
    *place = (SafePlace){.folder = -1};
    bool found = *path || fail(ENOENT);
    if (found && root) {
        found = enter_path(walk, str_from(root));
        if (found)
            confine(walk);
    }
    found = found && walk_to_place(walk, path, place);
    if (found)
        place->folder = vec_pop(&walk->folders);
    end_walk(walk);
    return found;
}

bool safe_find(const char *root, const char *path, SafePlace *place) {
    return find(&(Walk){0}, root, path, place);
}

void safe_place_close(SafePlace *place) {
    close_quietly(place->folder);
    place->folder = -1;
}

int safe_make_folders(const char *path) {
    Walk walk = {.makes_folders = true};
    int folder = enter_path(&walk, str_from(path)) ? vec_pop(&walk.folders) : -1;
    end_walk(&walk);
    return folder;
}

// Reading

static bool is_regular(const struct stat *status) {
    return S_ISREG(status->st_mode) || fail(S_ISDIR(status->st_mode) ? EISDIR : EINVAL);
}

// Opening a device can have effects of its own, so the kind is checked before as well as after.
static int open_regular(int folder, const char *name, bool follows, struct stat *status) {
    if (fstatat(folder, name, status, follows ? 0 : AT_SYMLINK_NOFOLLOW) != 0 || !is_regular(status))
        return -1;
    int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | (follows ? 0 : O_NOFOLLOW));
    if (fd < 0 || (fstat(fd, status) == 0 && is_regular(status)))
        return fd;
    close_quietly(fd);
    return -1;
}

bool safe_place_stat(const SafePlace *place, struct stat *status) {
    return fstatat(place->folder, place->name, status, place->is_descriptor ? 0 : AT_SYMLINK_NOFOLLOW) == 0;
}

int safe_place_open(const SafePlace *place, struct stat *status) {
    return open_regular(place->folder, place->name, place->is_descriptor, status);
}

// Where any link may be followed, the kernel does the same as the walk, and faster, but for a process's root.
static bool may_enter_a_root(const char *path) {
    return strstr(path, "proc/") && strstr(path, "/root/");
}

int safe_open(const char *path, struct stat *status) {
    if (!may_enter_a_root(path))
        return open_regular(AT_FDCWD, path, true, status);
    SafePlace place;
    int fd = find(&(Walk){.follows_any_link = true}, NULL, path, &place) ? safe_place_open(&place, status) : -1;
    safe_place_close(&place);
    return fd;
}

bool safe_stat(const char *path, struct stat *status) {
    if (!may_enter_a_root(path))
        return stat(path, status) == 0;
    SafePlace place;
    bool found = find(&(Walk){.follows_any_link = true}, NULL, path, &place) && safe_place_stat(&place, status);
    safe_place_close(&place);
    return found;
}

int safe_open_written_by(const char *path, uid_t writer, struct stat *status) {
    SafePlace place;
    int fd = safe_find(NULL, path, &place) ? safe_place_open(&place, status) : -1;
    if (fd >= 0 && status->st_uid != writer && safe_is_planted(&place, status)) {
        close(fd);
        fd = -1;
        errno = SAFE_FOREIGN;
    }
    safe_place_close(&place);
    return fd;
}

uid_t safe_owner(const char *path) {
    struct stat status;
    return path && safe_stat(path, &status) ? status.st_uid : geteuid();
}
