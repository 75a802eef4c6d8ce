// Keeps a recording nameable. Programs that may be gone when it is read are copied to perf's cache, ~/.debug, under
// their build ids: those that are deleted, those inside containers, and the user's own, which the next build replaces.
// A file is copied when a process that maps it is first sampled, and no mount is kept busy but by that copying.
#pragma once

#include "core/base/error.h"
#include "loaders/recorder/synthesize.h"

typedef struct KeptBinaries KeptBinaries;

// With `keeps` false it only finds build ids.
KeptBinaries *kept_binaries_new(bool keeps);
void kept_binaries_free(KeptBinaries *kept);

// Looks at a mapping of code, soon after it was made. If the record has no build id and the file has, the record is
// given it.
void kept_binaries_see_map(KeptBinaries *kept, MapRecord *map);

// A child runs its parent's files.
void kept_binaries_see_fork(KeptBinaries *kept, uint32_t parent, uint32_t child);
void kept_binaries_see_sample(KeptBinaries *kept, uint32_t pid);

// Waits for the copies. Fails, after trying all, if one could not be written.
bool kept_binaries_save(KeptBinaries *kept, Error *error);
