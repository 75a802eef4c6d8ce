// The one cache of modules: naming, unwinding, annotation, types and export open and index each file once. What
// was found, or not, stays so: to look again, make new Binaries. Any thread may call any function but binaries_free.
#pragma once

#include "loaders/binaries/binary.h"
#include "loaders/binaries/elf/kallsyms.h"

typedef struct Binaries Binaries;

// Copies the paths.
Binaries *binaries_new(const SearchPaths *paths);

// Makes the files of each `perf archive` among the paths available. Call it before anything is asked for. `notes` gains
// a sentence for each archive that cannot be read whole.
void binaries_unpack_archives(Binaries *binaries, Progress *progress, StrBuf *notes);

const SearchPaths *binaries_paths(const Binaries *binaries);

// Never NULL, and touches no file. Binaries are kept by what the module and its source say, not by row, so the
// recording may still be under construction, as long as it does not change during the call. It takes a lock: keep the
// result.
Binary *binaries_get(Binaries *binaries, const Recording *recording, const Module *module);

// How many have been asked for.
size_t binaries_count(Binaries *binaries);

// The kernel's symbol list at a path. Returns NULL and sets errno if it cannot be read.
const Kallsyms *binaries_kallsyms(Binaries *binaries, const char *path);

Binaries *binaries_retain(Binaries *binaries);

// Gives up one reference. Accepts NULL.
void binaries_free(Binaries *binaries);
