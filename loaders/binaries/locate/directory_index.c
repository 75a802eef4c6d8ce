#include "loaders/binaries/locate/directory_index.h"

#include "loaders/binaries/elf/elf_file.h"

#include <fts.h>

// So that naming a huge directory costs a moment, not minutes.
#define INDEX_ENTRIES 20000
#define INDEX_DEPTH 8

typedef struct IndexedFile {
    BuildId build_id;
    char *path;
} IndexedFile;

static int compare_names(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void index_file(DirectoryIndex *index, const char *path) {
    ElfFile *file = elf_file_open(path);
    if (file && file->build_id.length)
        vec_push(&index->files, (IndexedFile){file->build_id, memory_strdup(path)});
    elf_file_close(file);
}

static void index_directory(DirectoryIndex *index, char *directory) {
    FTS *walk = fts_open((char *[]){directory, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_names);
    if (!walk)
        return;
    FTSENT *entry;
    for (size_t seen = 0; seen < INDEX_ENTRIES && (entry = fts_read(walk)); seen++) {
        if (entry->fts_info == FTS_D && entry->fts_level >= INDEX_DEPTH)
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            index_file(index, entry->fts_path);
    }
    fts_close(walk);
}

void directory_index_find(DirectoryIndex *index, const PathList *directories, const BuildId *id, PathList *out) {
    if (!id->length)
        return;
    if (once_begin(&index->once)) {
        for (size_t i = 0; i < directories->count; i++)
            index_directory(index, directories->items[i]);
        once_end(&index->once);
    }
    for (size_t i = 0; i < index->files.count; i++)
        if (build_id_equal(&index->files.items[i].build_id, id))
            path_list_add(out, index->files.items[i].path);
}

void directory_index_free(DirectoryIndex *index) {
    for (size_t i = 0; i < index->files.count; i++)
        free(index->files.items[i].path);
    vec_free(&index->files);
}
