#include "loaders/binaries/locate/search_paths.h"

#include "core/base/memory.h"

#include <sys/stat.h>

void path_list_add(PathList *list, const char *path) {
    vec_push(list, memory_strdup(path));
}

PathList path_list_copy(const PathList *list) {
    PathList copy = {0};
    for (size_t i = 0; i < list->count; i++)
        path_list_add(&copy, list->items[i]);
    return copy;
}

void path_list_free(PathList *list) {
    while (list->count)
        free(vec_pop(list));
    vec_free(list);
}

bool path_is_directory(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

Str path_directory(const char *path) {
    size_t slash = str_find_last_char(str_from(path), '/');
    return slash == STR_NOT_FOUND ? STR(".") : (Str){path, slash};
}

SearchPaths search_paths_copy(const SearchPaths *paths) {
    return (SearchPaths){path_list_copy(&paths->debug),         path_list_copy(&paths->source_maps),
                         memory_strdup_or_null(paths->sysroot), .kallsyms = memory_strdup_or_null(paths->kallsyms),
                         .detaches = paths->detaches,           .keeps_sources = paths->keeps_sources};
}

void search_paths_free(SearchPaths *paths) {
    path_list_free(&paths->debug);
    path_list_free(&paths->source_maps);
    free(paths->sysroot);
    free(paths->kallsyms);
    free(paths->configured_cache);
    *paths = (SearchPaths){0};
}
