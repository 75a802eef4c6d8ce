// From the files that the user named, or from a stream of perf records, to a Profile. These calls block. One thread
// uses a Loader at a time.
#pragma once

#include "loaders/formats/common/format.h"
#include "loaders/resolve.h"

typedef struct Loader Loader;

// Copies the options. Nothing is opened yet.
Loader *loader_new(const LoadOptions *options);

// Reads every file and names its frames. Called again, it looks for binaries and debug files afresh and unwinds again,
// which is how names and stacks are repaired; inputs are kept open, so this works for standard input too.
Profile *loader_read(Loader *loader, Detail detail, Progress *progress, Error *error);

// The first half of loader_read: the facts, without names.
Recording *loader_read_recording(Loader *loader, Progress *progress, Error *error);

// The profile's recording with new symbols, from the binaries that were found for it. Returns NULL when cancelled.
Profile *loader_refine(Loader *loader, const Profile *profile, Detail detail, Progress *progress);

// One more place to look in, from the next loader_read or loader_rescan_stream on. Fails if it cannot be read.
bool loader_add_debug_path(Loader *loader, const char *path, Error *error);

// During the first loader_read, `watcher` is called often, on any thread, at moments when it may call loader_snapshot.
// A pipe of perf records is then read as a stream, while it arrives.
typedef void LoaderWatcher(void *context, bool has_grown);
void loader_watch(Loader *loader, LoaderWatcher *watcher, void *context);
bool loader_has_stream(const Loader *loader);

// A partial profile of what has been read. Returns NULL before the first sample, and when cancelled. Times count from
// the first sample, and events keep their ids. Other ids hold for as long as the recording's lineage does.
Profile *loader_snapshot(Loader *loader, Detail detail, Progress *progress);

// In place of loader_read: a stream in perf's pipe format that may never end, and whose old samples are therefore
// forgotten. `name` stands where a file's path would.
void loader_open_stream(Loader *loader, const char *name);

// The bytes may be cut anywhere. The records of a round are shown once the next round has ended.
bool loader_add_to_stream(Loader *loader, Str bytes, Error *error);

// Looks for binaries and debug files afresh. All samples are named again, and those to come are unwound with them.
void loader_rescan_stream(Loader *loader);

// Snapshots now hold every round, and are no longer partial.
void loader_end_stream(Loader *loader);

void loader_free(Loader *loader);

LoadOptions load_options_copy(const LoadOptions *options);
void load_options_free(LoadOptions *options);
