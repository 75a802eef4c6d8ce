// The one way in. A file or standard input, packed or not, reaches its loader as a read-only run of bytes.
//
// A regular file is mapped. Anything else is first copied to an unlinked temporary file, so that it can be read
// again: a pipe, the content of a gzip, zstd or xz file, and UTF-16 text, which becomes UTF-8. A byte-order mark is
// dropped.
#pragma once

#include "core/base/error.h"
#include "core/base/progress.h"

#include <sys/types.h>

typedef struct {
    char *name; // For messages: the path, or "standard input".
    char *path; // NULL for standard input.
    bool is_directory;
    const uint8_t *bytes; // NULL for a directory.
    size_t size;
    int64_t modified_at; // In seconds since 1970, or 0.
    char *note;          // What the user should know, such as that packed data ends early; or NULL.
    struct MappedFile *mapping;
    bool is_copy; // Of input_open_detached.
    int copy_fd;
} Input;

// "-" is standard input. An empty or missing file is an error. Waiting on a pipe can be cancelled. Once something has
// come through one, the first Ctrl-C, which ends the program at its other end too, only ends the reading.
Input *input_open(const char *path, Progress *progress, Error *error);

// The same, but `tap` sees what comes through a pipe as it arrives, and no bytes a few times a second while none do.
typedef void InputTap(void *context, const char *name, Str bytes);
Input *input_open_tapped(const char *path, InputTap *tap, void *context, Progress *progress, Error *error);

// Like input_open, for a file that is open already. The descriptor stays the caller's.
Input *input_open_descriptor(const char *path, int fd, Error *error);

// For a path that a profile names, or that is looked for beside one. Anything but a regular file is refused, so it
// never blocks. The bytes are the file's own, neither unpacked nor recoded, and may be none. Sets errno on failure.
Input *input_open_regular(const char *path, Error *error);

// The same for a file that is taken on trust, such as a JIT map: see safe_open_written_by.
Input *input_open_written_by(const char *path, uid_t writer, Error *error);

// Like input_open_regular, but a file on a mount that a program may want to unmount is read from a private copy.
Input *input_open_detached(const char *path, Error *error);

// Opens the file of one of those three again, or its private copy. Returns a descriptor, or -1.
int input_reopen(const Input *input);

// Takes the bytes that `read` gives, until it returns 0 (the end) or -1 (with the error set), and treats them as
// input_open treats a pipe. For members of an archive. `packed_size` is held against the limits on unpacking.
typedef int64_t InputReader(void *context, void *buffer, size_t capacity, Error *error);
Input *input_from_reader(const char *name, InputReader *read, void *context, uint64_t packed_size, Progress *progress,
                         Error *error);

// Borrows the bytes, as they are.
Input *input_from_memory(const char *name, const void *bytes, size_t size);

// The first bytes, at most 256 KiB: what a format is recognised by.
Str input_head(const Input *input);

// Lets the pages of [from, to) leave memory; they come back if they are read again. A loader calls this as it goes, so
// that memory does not follow the file's size. Any thread may.
void input_release(const Input *input, size_t from, size_t to);

// A file that shrinks while it is mapped reads as zeros from there on. This returns false if that has happened.
bool input_intact(const Input *input, Error *error);

void input_close(Input *input);
