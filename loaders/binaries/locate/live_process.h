// Recorded processes that still run on this machine. Through /proc they lead to files that their recorded paths do not:
// those of a container, deleted ones, and those that were never on a disk. A process id alone proves nothing, as ids
// are used again, so the process must also be older than the recording and still have the recorded code mapped.
#pragma once

#include "loaders/binaries/locate/identity.h"
#include "loaders/binaries/locate/search_paths.h"

#include <limits.h>
#include <sys/types.h>

// Adds the paths under /proc/PID that lead to the very file that the process has mapped for the module. Returns the
// process's root directory if it added any and that is not our own root, and otherwise NULL. Released with free().
char *live_process_find_file(uint32_t pid, const Identity *identity, PathList *out);

// Where the process would write its perf map: in its own /tmp, under the id that it has in its own namespace. NULL
// unless it has code at one of the addresses, which are sorted. Released with free().
char *live_process_jit_map(uint32_t pid, const Identity *identity, const uint64_t *addresses, size_t count,
                           uid_t *owner);

typedef struct {
    char path[PATH_MAX];
    uint64_t inode;
    uint64_t code_start; // Where its first executable segment was loaded.
} LiveProgram;

// The program that the process runs, if the kernel loaded that program's code at `address`.
bool live_process_program(uint32_t pid, const Identity *identity, uint64_t address, LiveProgram *program);
