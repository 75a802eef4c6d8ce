// Runs a LiveLoader in the background, on the records of a recorder or of a pipe, and hands out a snapshot about once a
// second. One thread takes the records and another reads them, so that naming a large binary loses none. If reading
// falls behind, a recorder's rate is lowered until it has caught up. Any thread may call these, and only
// live_feed_stop and live_feed_free block.
#pragma once

#include "loaders/live.h"
#include "loaders/recorder/recorder.h"

typedef struct LiveFeed LiveFeed;

typedef struct {
    Profile *profile; // To be released. NULL only with `failed`.
    uint64_t now;     // On the samples' clock: the profile has all that happened before this.
    uint32_t divisor; // One in this many samples is being taken.
    bool rescanned;   // It is the first since live_feed_rescan.
    int status;       // Once the profile is no longer partial, a launched command's wait status.
    bool failed;      // Nothing more will come.
    Error error;
} LiveUpdate;

// Has the use of the recorder, and of the command that was started with it, until live_feed_stop. Without a recorder,
// it reads perf's pipe format from standard input.
LiveFeed *live_feed_new(const LoadOptions *options, const char *name, Recorder *recorder, const Process *command);

// A byte is written to `wake_fd`, which must be non-blocking, whenever there is an update to take.
bool live_feed_start(LiveFeed *feed, int wake_fd, Error *error);

// Snapshots are made only while they are wanted, as they are at first, and once the last has been taken.
void live_feed_want(LiveFeed *feed, bool wanted);
bool live_feed_take(LiveFeed *feed, LiveUpdate *update);

// Names everything again with these paths, and gives an update whether or not one is wanted.
void live_feed_rescan(LiveFeed *feed, const SearchPaths *paths);

// Ends the recording.
void live_feed_stop(LiveFeed *feed);

// After live_feed_stop. It waits for a snapshot in progress, which a library may be slow to give up.
void live_feed_free(LiveFeed *feed);
