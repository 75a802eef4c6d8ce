#include "loaders/binaries/pdb/store.h"

static void add_place(PathList *places, char *place) {
    for (size_t i = 0; i < places->count; i++) {
        if (strcmp(places->items[i], place) == 0) {
            free(place);
            return;
        }
    }
    vec_push(places, place);
}

// C:\dir\app.exe gives SYSROOT/dir, which suits a mounted drive such as WSL's /mnt/c.
static char *folder_under_sysroot(const char *sysroot, Str path) {
    size_t drive = str_find(path, ":\\");
    if (drive == STR_NOT_FOUND || str_contains(path, ".."))
        return NULL;
    Str folder = str_slice(path, drive + 1, path.len - str_basename(path).len - 1);
    char *place = memory_printf("%s%.*s", sysroot, STR_ARG(folder));
    for (char *at = place + strlen(sysroot); (at = strchr(at, '\\'));)
        *at = '/';
    return place;
}

static char *folder_of(const char *path) {
    Str folder = path_directory(path);
    return str_copy(folder.len ? folder : STR("/"));
}

PathList store_places(const Identity *identity, const SearchPaths *paths) {
    PathList places = {0};
    for (size_t i = 0; i < paths->debug.count; i++)
        add_place(&places, memory_strdup(paths->debug.items[i]));
    char *own_folder = paths->sysroot ? folder_under_sysroot(paths->sysroot, str_from(identity->path)) : NULL;
    if (own_folder)
        add_place(&places, own_folder);
    add_place(&places, folder_of(identity->recording_path));
    return places;
}

static void find_version(DirectoryIndex *index, const char *versions, const char *name, const char *key,
                         PathList *found) {
    PathList folders = directory_index_entries(index, versions, key);
    for (size_t i = 0; i < folders.count && (key || folders.count == 1); i++) {
        PathList files = directory_index_entries(index, folders.items[i], name);
        for (size_t file = 0; file < files.count; file++)
            path_list_add(found, files.items[file]);
        path_list_free(&files);
    }
    path_list_free(&folders);
}

static void find_in_folder(DirectoryIndex *index, const char *folder, const char *name, const char *key,
                           PathList *found) {
    PathList entries = directory_index_entries(index, folder, name);
    for (size_t i = 0; i < entries.count; i++) {
        if (path_is_directory(entries.items[i]))
            find_version(index, entries.items[i], name, key, found);
        else
            path_list_add(found, entries.items[i]);
    }
    path_list_free(&entries);
}

void store_find(DirectoryIndex *index, const char *place, const char *name, const char *key, PathList *found) {
    if (!name[0])
        return;
    if (!path_is_directory(place)) {
        if (str_is_nocase(str_basename(str_from(place)), name))
            path_list_add(found, place);
        return;
    }
    find_in_folder(index, place, name, key, found);
    // A large store has one more level, named for the first two letters.
    char initials[] = {name[0], name[1], '\0'};
    PathList tiers = directory_index_entries(index, place, initials);
    for (size_t i = 0; i < tiers.count; i++)
        find_in_folder(index, tiers.items[i], name, key, found);
    path_list_free(&tiers);
}
