// Files on another machine, named HOST:PATH, read through the user's own ssh. A host gets one connection, which lasts
// for the run. It needs only a POSIX shell there, to which paths go as data and never as words. Any thread may use it.
#pragma once

#include "loaders/input/input.h"

#include <stdio.h>

typedef struct Remote Remote;

// Connects if `name` is HOST:PATH and no local file has that name; else does nothing. ssh may ask for a password, so
// call this before the terminal is taken. It is the only function here that makes a connection.
bool remote_connect(const char *name, Error *error);

// The connection that remote_connect made for this very name, or NULL. `path` gets the part after the host.
Remote *remote_find(const char *name, const char **path);

const char *remote_host(const Remote *remote);      // As the user named it.
const char *remote_host_name(const Remote *remote); // As it names itself.

typedef enum {
    REMOTE_DONE,
    REMOTE_ABSENT,
    REMOTE_DENIED,
    REMOTE_DIRECTORY,
    REMOTE_FAILED, // This file only.
    REMOTE_LOST,   // The link is cut or silent. Every later request fails too.
    REMOTE_CANCELLED
} RemoteResult;

// All zero on a host whose `stat` is neither GNU's nor BusyBox's.
typedef struct {
    uint64_t size, inode, modified_at, owner;
} RemoteFile;

// A relative path counts from the home directory. These fill `error` unless the result is REMOTE_DONE.
RemoteResult remote_stat(Remote *remote, const char *path, RemoteFile *file, Progress *progress, Error *error);
RemoteResult remote_copy(Remote *remote, const char *path, FILE *out, Progress *progress, Error *error);

// As input_open. A file that does not arrive whole is an error.
Input *remote_open_input(Remote *remote, const char *name, const char *path, Progress *progress, Error *error);

// As input_open_tapped, for a name that the user gave: from its host if remote_connect took it for HOST:PATH.
Input *remote_open_anywhere(const char *name, InputTap *tap, void *context, Progress *progress, Error *error);

// For how long any download may be silent: PERFWALK_FETCH_TIMEOUT seconds, or 30. 0 is for ever.
uint64_t remote_patience_seconds(void);
