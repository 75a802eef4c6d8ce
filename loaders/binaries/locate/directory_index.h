// What directories hold, read once however many modules ask. Any thread may ask. A zeroed index is ready.
#pragma once

#include "core/model/recording.h"
#include "loaders/binaries/elf/once.h"
#include "loaders/binaries/locate/search_paths.h"

typedef struct {
    Once once;
    VEC(struct IndexedFile) files;

    pthread_mutex_t lock; // For the rest.
    StrPool listed;
    VEC(PathList) listings; // For each listed directory, its entries' names in order, without regard to case.
} DirectoryIndex;

// Adds the paths of the ELF files under `directories` that have this build id, whatever they are called.
// `directories` must be the same in every call.
void directory_index_find(DirectoryIndex *index, const PathList *directories, const BuildId *id, PathList *out);

// The paths of a directory's entries that have `name` in any case, or of all its entries for NULL. The name is only
// compared, and never becomes part of a path.
PathList directory_index_entries(DirectoryIndex *index, const char *directory, const char *name);

void directory_index_free(DirectoryIndex *index);
