// Copies binaries to perf's cache, ~/.debug, under their build ids. It works on a thread of its own, so that a large
// file costs no samples, and lets go of each file as soon as it has been copied.
#pragma once

#include "core/base/error.h"
#include "loaders/binaries/elf/elf_file.h"

typedef struct BinaryCopier BinaryCopier;

BinaryCopier *binary_copier_new(void);

// Takes over the file, which has a build id. `path` is where it ran, and may hold anything.
void binary_copier_add(BinaryCopier *copier, const char *path, ElfFile *file);

// Waits for all copies. Fails if one could not be written.
bool binary_copier_finish(BinaryCopier *copier, Error *error);

// Gives up the copies that are not complete.
void binary_copier_free(BinaryCopier *copier);
