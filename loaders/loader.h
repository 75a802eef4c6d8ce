// From the files that the user named to a Profile. These calls block, so the explorer makes them on a worker. One
// thread uses a Loader at a time.
#pragma once

#include "loaders/formats/common/format.h"
#include "loaders/resolve.h"

typedef struct Loader Loader;

// Copies the options. Nothing is opened yet.
Loader *loader_new(const LoadOptions *options);

// While the first loader_read takes long, `watcher` gets partial profiles, each to be released: of perf records that
// come through a pipe about once a second, and of a large file a few times. Any thread may call it.
typedef void LoaderWatcher(void *context, Profile *partial);
void loader_watch(Loader *loader, LoaderWatcher *watcher, void *context);

// Reads every file and names its frames. Called again, it looks for binaries and debug files afresh and unwinds again,
// which is how names and stacks are repaired; inputs are kept open, so this works for standard input too.
Profile *loader_read(Loader *loader, Detail detail, Progress *progress, Error *error);

// The first half of loader_read: the facts, without names.
Recording *loader_read_recording(Loader *loader, Progress *progress, Error *error);

// The profile's recording with new symbols, from the binaries that were found for it. Returns NULL when cancelled.
Profile *loader_refine(Loader *loader, const Profile *profile, Detail detail, Progress *progress);

// The loader's own copy. A change to it takes effect with the next loader_read.
LoadOptions *loader_options(Loader *loader);

void loader_free(Loader *loader);

LoadOptions load_options_copy(const LoadOptions *options);
void load_options_free(LoadOptions *options);
