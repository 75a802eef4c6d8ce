// Lists the files on this machine that may be a module's binary or PDB. As on Windows, names match in any case.
#pragma once

#include "core/model/recording.h"
#include "loaders/binaries/locate/search_paths.h"

// Where to look: each --debug-dir, the module's own folder under --sysroot, and the profile's folder.
PathList store_places(const Recording *recording, const Module *module, const SearchPaths *paths);

// Adds the files called `name` that a place is or holds: directly, or as a symbol store does, at NAME/KEY/NAME.
// With a NULL key, a store is used only if it holds one version of the file.
void store_find(const char *place, const char *name, const char *key, PathList *found);
