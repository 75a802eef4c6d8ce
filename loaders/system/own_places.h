// Which folders and mounts are ours to use, and which are another user's or a recorded program's.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The value of HOME or of a variable that names a cache, for writing there; or NULL. Root, who under sudo may inherit
// another user's, does not use that user's folders: HOME is then root's own, and any other is NULL.
const char *own_folder_variable(const char *name);

// Whether an open file is on a mount that no recorded program will unmount: that of our root, /usr, home or working
// directory. A file on any other must not be held open or mapped.
bool own_mount_holds(int fd);

// Whether a copy of that size would leave as much room again on the open file's disk. If not, errno is ENOSPC.
bool own_disk_has_room(int fd, uint64_t bytes);
