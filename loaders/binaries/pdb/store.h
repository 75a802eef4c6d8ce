// Lists the files on this machine that may be a module's binary or PDB. As on Windows, names match in any case.
#pragma once

#include "loaders/binaries/locate/directory_index.h"
#include "loaders/binaries/locate/identity.h"

// Where to look: each --debug-dir, the module's own folder under --sysroot, and the profile's folder.
PathList store_places(const Identity *identity, const SearchPaths *paths);

// Adds the files called `name` that a place is or holds: directly, or as a symbol store does, at NAME/KEY/NAME.
// With a NULL key, a store is used only if it holds one version of the file.
void store_find(DirectoryIndex *index, const char *place, const char *name, const char *key, PathList *found);
