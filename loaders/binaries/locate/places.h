// Where the files that give names may be. These functions only list paths, likeliest first; file_search.h judges what
// is there. docs/missing-symbols.md describes the same places.
#pragma once

#include "loaders/binaries/locate/identity.h"
#include "loaders/binaries/locate/search_paths.h"

// The binary itself. Without a recorded build id, only places where the path or the user's word vouches for it.
void places_of_binary(PathList *out, const SearchPaths *paths, const Identity *identity);

// Its debug file. `found_at` is where the binary was found, and `link` is its .gnu_debuglink; either may be empty.
void places_of_debug_file(PathList *out, const SearchPaths *paths, const Identity *identity, const BuildId *id,
                          const char *found_at, Str link);

// A file that the debug file at `referrer` names: a dwz, .dwo or .dwp file. `directory` is what a relative name is
// relative to, if that is not the referrer's directory, and `id` is NULL for a file without a build id.
void places_of_companion(PathList *out, const SearchPaths *paths, const char *referrer, Str directory, Str name,
                         const BuildId *id);

// Saved copies of a kernel's symbol list.
void places_of_kallsyms(PathList *out, const SearchPaths *paths, const Identity *kernel);

// The last is this machine's /tmp, unless the recording is from another. Returns how many of them, from the first,
// the user has named or fetched.
size_t places_of_jit_map(PathList *out, const SearchPaths *paths, const Identity *identity, uint32_t pid);

// Where debuginfod's client keeps a file of `kind`, "debuginfo" or "executable". NULL if there is no home directory.
char *places_debuginfod_cache(const BuildId *id, const char *kind);

// A folder of our own cache. This and the next three give NULL if there is no home directory, or else a path to free().
char *places_own_cache(const char *folder);

// Where a file from another host is kept: by its build id and perf's name for its kind, such as "elf"; as a file of one
// recording; or as the binary of a module without a build id, which that host has vouched for.
char *places_fetched_build(const BuildId *id, const char *kind);
char *places_fetched_for(const Identity *identity, const char *name);
char *places_fetched_binary(const Identity *identity);

// The usual places on another host, where a relative path counts from the home directory. The first gives NULL for no
// id.
char *places_saved_on_host(const BuildId *id, const char *kind);
void places_of_binary_on_host(PathList *out, const Identity *identity, const char *recording);
void places_of_debug_file_on_host(PathList *out, const char *binary, const BuildId *id, Str link);
