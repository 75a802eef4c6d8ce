// The ELF files under the directories that the user named, by build id, so that a file is found whatever it is called.
// The directories are read once, when first needed. Any thread may ask. A zeroed index is ready.
#pragma once

#include "core/model/recording.h"
#include "loaders/binaries/elf/once.h"
#include "loaders/binaries/locate/search_paths.h"

typedef struct {
    Once once;
    VEC(struct IndexedFile) files;
} DirectoryIndex;

// Adds the paths of the files that have this build id. `directories` must be the same in every call.
void directory_index_find(DirectoryIndex *index, const PathList *directories, const BuildId *id, PathList *out);
void directory_index_free(DirectoryIndex *index);
