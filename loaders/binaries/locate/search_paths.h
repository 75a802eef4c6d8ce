// Where the user says that binaries, debug files and sources are, beyond the usual places.
#pragma once

#include "core/base/str.h"
#include "core/base/vec.h"

// The list owns its texts.
typedef VEC(char *) PathList;

typedef struct {
    PathList debug;       // --debug-dir: directories, or single files.
    PathList source_maps; // --source-map, as FROM=TO.
    char *sysroot;        // Or NULL.
    char *kallsyms;       // Or NULL.
    bool detaches;        // The programs still run, so no file may keep one of their mounts busy.
    bool keeps_sources;   // The recording has just been made, so its hot source files are to be kept.

    // A Binaries adds these to its own copy: see perf_cache.h. Either may be NULL.
    char *configured_cache;
    const char *unpacked_cache;
} SearchPaths;

// Copies the text.
void path_list_add(PathList *list, const char *path);
PathList path_list_copy(const PathList *list);
void path_list_free(PathList *list);

bool path_is_directory(const char *path);

// All before the last slash, which is nothing for a file in the root; "." if there is no slash.
Str path_directory(const char *path);

SearchPaths search_paths_copy(const SearchPaths *paths);
void search_paths_free(SearchPaths *paths);
