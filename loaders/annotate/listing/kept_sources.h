// Copies of the source files that a recording's costs lie in, so that it shows its own lines after the user has edited
// them. They are in the private cache, each under its binary's build id and its path in the debug info.
#pragma once

#include "core/model/recording.h"
#include "loaders/input/input.h"

// Keeps the file at `path`, which the module's debug info calls `recorded`. It does nothing unless that build is still
// where it ran. Nor if the file is large or has changed since, or for root if the binary's owner could not read it.
void kept_sources_add(const Recording *recording, const Module *module, const char *recorded, const char *path);

// Removes the oldest copies, until the rest are within the cache's bounds.
void kept_sources_trim(void);

// NULL if there is no copy.
Input *kept_sources_open(const BuildId *build, const char *recorded);
