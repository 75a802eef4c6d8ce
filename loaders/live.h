// From a stream of perf records that may never end to a series of profiles, each of which extends the one before. Old
// samples are forgotten, so memory stays bounded. These calls block. One thread uses a LiveLoader at a time.
#pragma once

#include "loaders/loader.h"

typedef struct LiveLoader LiveLoader;

// Copies the options, whose files are ignored. `name` stands where a file's path would.
LiveLoader *live_loader_new(const LoadOptions *options, const char *name);

// Takes bytes in perf's pipe format, cut anywhere. The records of a round are shown once the next round has ended.
bool live_loader_add(LiveLoader *loader, const void *bytes, size_t size, Error *error);

// Returns NULL before the first sample, and when cancelled. Times count from the first sample of the stream, and events
// keep their ids. Other ids hold for as long as the recording's lineage does.
Profile *live_loader_snapshot(LiveLoader *loader, Detail detail, Progress *progress);

// There are no more bytes. Snapshots now hold every round, and are no longer partial.
void live_loader_end(LiveLoader *loader);

// Looks for binaries and debug files afresh, in these places. It names all samples again, and unwinds those to come.
void live_loader_rescan(LiveLoader *loader, const SearchPaths *paths);

// Accepts NULL.
void live_loader_free(LiveLoader *loader);
