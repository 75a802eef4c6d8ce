// The one way to follow a path that someone else can shape: one from a recorded process, a container, a profile or a
// shared folder. It is walked a name at a time, holding each folder open, so what was checked is what is used, on any
// kernel and under any seccomp filter.
//
// Below /proc/PID/root, an absolute link and `..` stay inside that root. Another user's link is followed only to read a
// file whose content proves what it is, or from a folder that is not shared to one that its owner also owns. Our own
// users are the one we run as, root, and the one who ran sudo.
//
// Failures set errno.
#pragma once

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

// The errno for a link or a file that is refused because it is another user's. No file system gives it.
#define SAFE_FOREIGN EKEYREJECTED

// A name in a folder that is held open. The name need not exist, and was no link.
typedef struct {
    int folder;
    char name[NAME_MAX + 1];
    char path[PATH_MAX]; // For messages.
    bool is_descriptor;  // It is a link after all: one in /proc, which stands for an open file.
} SafePlace;

// Finds where a file is to be written, or one that someone may have planted. With a `root`, the path stays inside that.
bool safe_find(const char *root, const char *path, SafePlace *place);
void safe_place_close(SafePlace *place);
bool safe_place_stat(const SafePlace *place, struct stat *status);

// Opens for reading. Anything but a regular file is refused, with EISDIR or EINVAL, so it never blocks.
int safe_place_open(const SafePlace *place, struct stat *status);

// Whether the file is another user's, in a folder of someone else's where others may write.
bool safe_is_planted(const SafePlace *place, const struct stat *status);
bool safe_is_own_user(uid_t user);

// Like `mkdir -p`, with folders that only we may enter. Returns a descriptor for the *at() calls, or -1.
int safe_make_folders(const char *path);

// These two are for files that are judged by their content, such as binaries, and so follow anyone's links.
int safe_open(const char *path, struct stat *status);
bool safe_stat(const char *path, struct stat *status);

// For files that are taken on trust, such as JIT maps. A planted one is refused, unless it is the writer's.
int safe_open_written_by(const char *path, uid_t writer, struct stat *status);

// The owner of a file that the user named; or ourselves, for NULL or a file that is not there.
uid_t safe_owner(const char *path);

// Like strerror, and knows SAFE_FOREIGN.
const char *safe_describe(int error_number);
