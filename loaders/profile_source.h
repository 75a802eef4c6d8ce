// Makes profiles in the background, whether files, a pipe or the recorder feed it, and hands out the newest.
//
// Files give partial profiles while they take long, then one with names from symbol tables, so that the tree can be
// used, and then one with inline frames. A pipe of perf records does the same, with a partial profile about once a
// second. A live source gives one that often for as long as it runs, and forgets old samples.
//
// Any thread may call these, and only profile_source_stop and profile_source_free block.
#pragma once

#include "loaders/loader.h"
#include "loaders/recorder/recorder.h"

typedef struct ProfileSource ProfileSource;

// All that has happened since the last one was taken.
typedef struct {
    Profile *profile; // To be released. NULL only with `failed`.
    bool rescanned;   // The profile answers a profile_source_rescan.
    bool failed;      // `error` says how.
    bool broke_off;   // The failure has ended the reading, so a partial profile will stay so.
    Error error;

    // Of a live source.
    uint64_t now;     // On the samples' clock: the profile has all that happened before this.
    uint32_t divisor; // One in this many samples is being taken.
    int status;       // Once the profile is no longer partial, a launched command's wait status.
} SourceUpdate;

// Of the options' files.
ProfileSource *profile_source_new(const LoadOptions *options);

// Has the use of the recorder, and of the command that was started with it, until profile_source_stop. Without a
// recorder, it reads perf's pipe format from standard input. `name` stands where a file's path would.
ProfileSource *profile_source_new_live(const LoadOptions *options, const char *name, Recorder *recorder,
                                       const Process *command);
bool profile_source_is_live(const ProfileSource *source);

// A byte is written to `wake_fd`, which must be non-blocking, whenever there is an update or it ceases to be busy.
void profile_source_start(ProfileSource *source, int wake_fd);

// The next partial profile is made only once the last update has been taken.
bool profile_source_has_update(ProfileSource *source);
bool profile_source_take(ProfileSource *source, SourceUpdate *update);

// Reading goes on during a pause, but only failures and the answers to rescans can be taken.
void profile_source_pause(ProfileSource *source, bool paused);

// Looks for binaries and debug files afresh, from now on also in `debug_path` unless that is NULL. Files are read
// again, once their first reading has ended.
void profile_source_rescan(ProfileSource *source, const char *debug_path);

// True while files are being read or named, and until the result is taken. A live source is never busy.
bool profile_source_is_busy(ProfileSource *source);
const Progress *profile_source_progress(const ProfileSource *source);

// Ends the reading and the recording.
void profile_source_stop(ProfileSource *source);

// After profile_source_stop. It waits for work in progress, which a library may be slow to give up.
void profile_source_free(ProfileSource *source);
