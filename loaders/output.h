// The one way out. A file is written whole or not at all: it gets its name only when it is complete.
#pragma once

#include "core/base/error.h"

#include <stdio.h>

typedef struct {
    FILE *stream;
    char *path;      // NULL for standard output.
    char *temporary; // NULL where the stream is written directly, as for a pipe or a device.
} Output;

// NULL or "-" is standard output. The temporary file is removed even if the process dies of a signal.
bool output_open(Output *output, const char *path, Error *error);

// Both release the output. output_commit fails, and leaves nothing behind, if any write failed.
bool output_commit(Output *output, Error *error);
void output_abandon(Output *output);

// Fails if `path` is the same file as one of `inputs`.
bool output_spares(const char *path, char *const *inputs, size_t count, Error *error);
