#include "loaders/binaries/locate/directory_index.h"

#include "core/base/sorted.h"
#include "loaders/binaries/elf/elf_file.h"

#include <dirent.h>
#include <fts.h>
#include <strings.h>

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

static int compare_entries(const void *a, const void *b) {
    const char *left = *(char *const *)a, *right = *(char *const *)b;
    int order = strcasecmp(left, right);
    return order ? order : strcmp(left, right);
}

static PathList list_directory(const char *path) {
    PathList names = {0};
    DIR *directory = opendir(path);
    if (!directory)
        return names;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            path_list_add(&names, entry->d_name);
    closedir(directory);
    vec_sort(&names, compare_entries);
    return names;
}

// The index of the first entry of that name, or the number of entries.
static size_t find_entry(const PathList *names, const char *name) {
    size_t first = sorted_rank(names->count, i, strcasecmp(names->items[i], name) < 0);
    return first < names->count && strcasecmp(names->items[first], name) == 0 ? first : names->count;
}

PathList directory_index_entries(DirectoryIndex *index, const char *directory, const char *name) {
    PathList found = {0};
    if (!*directory)
        return found;
    pthread_mutex_lock(&index->lock);
    StrId id = strpool_add(&index->listed, str_from(directory));
    if (id > index->listings.count)
        vec_push(&index->listings, list_directory(directory));
    PathList names = index->listings.items[id - 1];
    pthread_mutex_unlock(&index->lock);
    const char *separator = str_ends(str_from(directory), "/") ? "" : "/";
    for (size_t i = name ? find_entry(&names, name) : 0; i < names.count; i++) {
        if (name && strcasecmp(names.items[i], name) != 0)
            break;
        vec_push(&found, memory_printf("%s%s%s", directory, separator, names.items[i]));
    }
    return found;
}

void directory_index_free(DirectoryIndex *index) {
    for (size_t i = 0; i < index->listings.count; i++)
        path_list_free(&index->listings.items[i]);
    vec_free(&index->listings);
    strpool_free(&index->listed);
    for (size_t i = 0; i < index->files.count; i++)
        free(index->files.items[i].path);
    vec_free(&index->files);
}
