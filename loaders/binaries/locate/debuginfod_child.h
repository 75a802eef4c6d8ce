// One request to one server, made by debuginfod-find in a child process: that is optional at run time, and can be
// killed.
//
// The child gets a cache of its own, from which a verified file is moved to the real one. So neither a cancel nor a
// miss leaves an entry that would make the next request fail, and no earlier miss answers for the server.
#pragma once

#include "core/base/progress.h"
#include "core/model/recording.h"

typedef struct {
    const char *server;
    const BuildId *build_id;
    const char *kind;        // "debuginfo" or "executable".
    const char *destination; // In the real cache.
} ChildRequest;

typedef enum {
    CHILD_DONE,
    CHILD_NOT_FOUND,
    CHILD_TIMED_OUT, // Nothing came for DEBUGINFOD_TIMEOUT seconds, or 30.
    CHILD_UNREACHABLE,
    CHILD_FAILED,
    CHILD_MISSING, // debuginfod-find is not installed.
    CHILD_CANCELLED
} ChildOutcome;

// For a failure, `detail` gets words that can follow the server's name. The child also dies with the process.
ChildOutcome debuginfod_child_run(const ChildRequest *request, Progress *progress, StrBuf *detail);
