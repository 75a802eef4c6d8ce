// Fetches binaries and debug files from the servers in DEBUGINFOD_URLS into the debuginfod client's cache, where new
// Binaries find them. Nothing else in perfwalk uses the network, and only debuginfod_fetch does here.
#pragma once

#include "core/query/analysis.h"

#include <limits.h>

// What to ask for on behalf of one module. It is a plain value, and does not refer to the profile.
typedef struct {
    char name[128]; // The module's.
    BuildId build_id;
    char path[PATH_MAX]; // If no build id was recorded, it is read from the file here.
    bool needs_binary;   // Not only its debug file: the file that ran is missing too.
    double weight;       // Of the samples that it would name or unwind.
} Download;

typedef VEC(Download) Downloads;

// True if DEBUGINFOD_URLS names a server.
bool debuginfod_configured(void);

bool debuginfod_can_cure(const Diagnosis *diagnosis);

// The modules with a problem that a download could cure, costliest first. Released with vec_free.
// Neither this nor debuginfod_plan touches a file.
Downloads debuginfod_wanted(const Analysis *analysis);

// The download for one module, which may also be a named one that only lacks lines. Fails for a kind of module that no
// server has, such as generated code.
bool debuginfod_plan(const Profile *profile, ModuleId module, Download *download);

// Remembers which servers have been given up. Keep one for the whole run, and use it from one thread at a time.
typedef struct Debuginfod Debuginfod;

Debuginfod *debuginfod_new(void);
void debuginfod_free(Debuginfod *client);

typedef enum {
    FETCH_DONE, // At least one file is in the cache now: read the profile again.
    FETCH_NOT_FOUND,
    FETCH_TIMED_OUT,   // A server went silent, and has been given up.
    FETCH_UNREACHABLE, // A server could not be reached, and has been given up.
    FETCH_FAILED,      // A server sent an error or the wrong file, or the cache cannot be written.
    FETCH_UNAVAILABLE, // No server is set or left, or debuginfod-find is not installed. Further calls are pointless.
    FETCH_CANCELLED
} FetchResult;

// Blocks, and notices a cancel within 50 ms. Progress counts bytes. A sentence for the user, which names the module, is
// added to `message`. A fetch that fails or is cancelled leaves nothing in the cache. Only one may run at a time.
FetchResult debuginfod_fetch(Debuginfod *client, const Download *download, Progress *progress, StrBuf *message);
