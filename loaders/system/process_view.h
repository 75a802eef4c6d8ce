// The file system as a recorded process sees it, also for a moment after it has ended. None of its mounts is kept busy:
// only its mount namespace is held, and only if that is not ours.
#pragma once

#include "loaders/system/safe_path.h"

#include <sys/types.h>

typedef struct {
    pid_t pid;
    char *root;       // Within its namespace. NULL where we see what it sees, or may not look.
    int namespace_fd; // Or -1.
} ProcessView;

// `folder` is the one that matters: if it is the same for us, nothing is held.
ProcessView process_view_open(pid_t pid, const char *folder);

// As safe_find. The place keeps a mount busy, so close it soon.
bool process_view_find(const ProcessView *view, const char *path, SafePlace *place);

// Lets a container that has ended go. The view then finds nothing in that container.
void process_view_leave(ProcessView *view);
void process_view_free(ProcessView *view);
