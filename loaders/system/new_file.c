#include "loaders/system/new_file.h"

#include "core/base/fatal.h"
#include "core/base/str.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STEM_BYTES = 200, // Leaves room in a name for the ending.
    LOCK_TRIES = 200,
    LOCK_MILLISECONDS = 10,
    MOST_RACES = 100
};

struct NewFile {
    int folder, fd;
    char part[NAME_MAX + 1];
    bool stays;
};

// The files that a fatal signal must remove.
static _Atomic(NewFile *) unfinished[64];
static atomic_bool is_dying;

static void remove_unfinished(void) {
    is_dying = true;
    for (size_t i = 0; i < COUNT_OF(unfinished); i++) {
        NewFile *file = atomic_exchange(&unfinished[i], NULL);
        if (file)
            unlinkat(file->folder, file->part, 0);
    }
}

static void replace_unfinished(NewFile *old, NewFile *file) {
    for (size_t i = 0; i < COUNT_OF(unfinished); i++) {
        NewFile *expected = old;
        if (atomic_compare_exchange_strong(&unfinished[i], &expected, file))
            return;
    }
}

NewFile *new_file_open(int folder, const char *name, mode_t mode) {
    NewFile *file = memory_zeroed(1, sizeof *file);
    // Another user must not be able to take the name first.
    uint32_t random = (uint32_t)getpid();
    (void)!getrandom(&random, sizeof random, GRND_NONBLOCK);
    snprintf(file->part, sizeof file->part, "%.*s.%08" PRIx32 ".part", STEM_BYTES, name, random);
    file->folder = fcntl(folder, F_DUPFD_CLOEXEC, 0);
    fatal_on_exit(remove_unfinished);
    replace_unfinished(NULL, file);
    file->fd = file->folder < 0 ? -1 : openat(folder, file->part, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file->fd >= 0)
        return file;
    new_file_keep(file);
    new_file_free(file);
    return NULL;
}

int new_file_descriptor(const NewFile *file) {
    return file->fd;
}

const char *new_file_part_name(const NewFile *file) {
    return file->part;
}

// Whoever may write in the folder can put something else under the temporary name.
static bool is_still_there(const NewFile *file) {
    struct stat ours, named;
    if (fstat(file->fd, &ours) != 0 || fstatat(file->folder, file->part, &named, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    errno = ENOENT;
    return ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
}

bool new_file_replace(NewFile *file, const char *name) {
    if (!is_still_there(file) || renameat(file->folder, file->part, file->folder, name) != 0)
        return false;
    new_file_keep(file);
    return true;
}

char *new_file_old_name(const char *name, unsigned age) {
    if (age == 0)
        return memory_strdup(name);
    return age == 1 ? memory_printf("%s.old", name) : memory_printf("%s.old.%u", name, age);
}

static bool exists(int folder, const char *name) {
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

// NFS and some seccomp filters refuse the flag. The folder's lock is then all that keeps two runs apart.
static bool rename_to_free_name(int folder, const char *from, const char *to) {
    if (renameat2(folder, from, folder, to, RENAME_NOREPLACE) == 0)
        return true;
    if (errno != EINVAL && errno != ENOSYS && errno != EPERM)
        return false;
    if (!exists(folder, to))
        return renameat(folder, from, folder, to) == 0;
    errno = EEXIST;
    return false;
}

static unsigned first_free_age(int folder, const char *name, unsigned age) {
    for (;; age++) {
        char *old = new_file_old_name(name, age);
        bool is_taken = exists(folder, old);
        free(old);
        if (!is_taken)
            return age;
    }
}

// Gives what has the temporary name the name of that age, after those from there on have moved up.
static bool insert_at_age(const NewFile *file, const char *name, unsigned own_age, bool *kept_old) {
    unsigned age = first_free_age(file->folder, name, own_age);
    *kept_old = age > 0;
    bool moved = true;
    for (; age > own_age && moved; age--) {
        char *from = new_file_old_name(name, age - 1), *to = new_file_old_name(name, age);
        moved = rename_to_free_name(file->folder, from, to);
        free(from);
        free(to);
    }
    char *own_name = new_file_old_name(name, own_age);
    moved = moved && rename_to_free_name(file->folder, file->part, own_name);
    free(own_name);
    return moved;
}

// Anyone who may read the folder can hold its lock, so the wait has an end. Returns a descriptor to close, or -1.
static int lock_folder(int folder) {
    int lock = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int tries = 0; lock >= 0 && tries < LOCK_TRIES; tries++) {
        if (flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            break;
        poll(NULL, 0, LOCK_MILLISECONDS);
    }
    return lock;
}

// Where the file system can exchange two names, NAME is never missing for a run that opens it meanwhile.
bool new_file_succeed(NewFile *file, const char *name, bool *kept_old) {
    if (!is_still_there(file))
        return false;
    int lock = lock_folder(file->folder);
    new_file_keep(file);
    bool exchanged = renameat2(file->folder, file->part, file->folder, name, RENAME_EXCHANGE) == 0;
    bool named = false;
    for (int races = 0; races < MOST_RACES; races++) {
        named = insert_at_age(file, name, exchanged ? 1 : 0, kept_old);
        bool lost_race = !named && (errno == EEXIST || errno == ENOENT);
        if (!lost_race)
            break;
    }
    int error_number = errno;
    if (lock >= 0)
        close(lock);
    errno = error_number;
    return named;
}

void new_file_keep(NewFile *file) {
    file->stays = true;
    replace_unfinished(file, NULL);
}

void new_file_free(NewFile *file) {
    if (!file)
        return;
    int error_number = errno;
    if (!file->stays)
        unlinkat(file->folder, file->part, 0);
    replace_unfinished(file, NULL);
    if (file->fd >= 0)
        close(file->fd);
    // A signal handler on another thread may be using the rest.
    if (!is_dying) {
        if (file->folder >= 0)
            close(file->folder);
        free(file);
    }
    errno = error_number;
}
