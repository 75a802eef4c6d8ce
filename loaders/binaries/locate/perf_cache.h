// perf's cache of binaries by build id, where it is not simply ~/.debug: moved by perf's configuration, or packed by
// `perf archive`.
#pragma once

#include "core/base/progress.h"
#include "loaders/binaries/locate/search_paths.h"

// buildid.dir of perf's configuration files, or NULL. Released with free().
char *perf_cache_configured(void);

// By its name alone.
bool perf_cache_is_archive(const char *path);

// Unpacks the binaries and symbol lists of an archive as DIRECTORY/ID-KIND, where KIND is perf's name for the file,
// such as "elf". The directory is a private, temporary one for the whole run. Returns it, or NULL; `trouble` gains a
// clause if the archive is of no use or only partly so. An archive that has been unpacked before is not read again.
const char *perf_cache_unpack(const char *path, Progress *progress, StrBuf *trouble);
