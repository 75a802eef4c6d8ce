// Lists the files on this machine that may be a module's binary or PDB. As on Windows, names match in any case.
#pragma once

#include "loaders/binaries/locate/directory_index.h"
#include "loaders/binaries/locate/identity.h"
#include "loaders/input/input.h"

#define MICROSOFT_SYMBOL_SERVER "https://msdl.microsoft.com/download/symbols"

// A file as it lies, or a member of a zip archive. A cabinet stands for the one file in it.
typedef struct {
    char *path;
    size_t member; // Counted from 1; or 0.
} StoredFile;

typedef VEC(StoredFile) StoredFiles;

// Where to look: each --debug-dir, the module's own folder under --sysroot, the profile's folder and archive, and, if
// the build is known, the folders of _NT_SYMBOL_PATH that exist here and the cache of downloads.
PathList store_places(const Identity *identity, const SearchPaths *paths);

// Adds the files called `name` that a place is or holds: directly, as a symbol store does, at NAME/KEY/NAME, or
// anywhere in a zip archive. With a NULL key, a store is used only if it holds one version of the file.
void store_find(DirectoryIndex *index, const char *place, const char *name, const char *key, StoredFiles *found);
void stored_files_free(StoredFiles *files);

// Unpacks the file if need be.
Input *store_open(StoredFile file, Error *error);

bool store_is_cabinet(const Input *input);

// What a store calls the cabinet of a file: app.pd_ for app.pdb. Released with free().
char *store_cabinet_name(const char *name);

// Writes the file that a cabinet holds to `path`, and opens it.
Input *store_unpack_cabinet(const Input *cabinet, const char *path, Progress *progress, Error *error);

// The URLs, or else the folders, of a list such as _NT_SYMBOL_PATH, which may be NULL.
PathList store_path_entries(const char *symbol_path, bool urls);

// Whether Microsoft's server may have the module's PDB. The next three say why: it is a well-known part of Windows or
// lies in one of its folders, and was not compiled from .NET on the recorded machine.
bool store_is_microsofts(const Identity *module);
bool store_is_windows_part(const char *name);
bool store_is_windows_folder(Str path);
bool store_is_ngen_image(const char *name);
