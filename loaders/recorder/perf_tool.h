// Records with the perf tool, which knows the hardware's named events. Its options are chosen to give whole stacks,
// from those that the installed perf and the kernel accept.
#pragma once

#include "loaders/recorder/recorder.h"

typedef struct {
    const RecorderPlan *plan;
    const char *events; // As for perf's -e, or NULL for perf's choice.
    const char *path;   // An empty file.

    // Private: what perf_tool_choose found to work.
    size_t extras;
    bool user_chains;
} PerfTool;

// Tries perf on a command that does nothing, so that the user's is run only once. Where perf refuses for a reason of
// its own, `complaint` has its words.
bool perf_tool_choose(PerfTool *tool, StrBuf *complaint, Progress *progress, Error *error);

// perf ends as its command does. SIGTERM makes it end the command and complete the file.
bool perf_tool_start(const PerfTool *tool, Process *perf, Error *error);

// After perf has ended. Fails, with errno set if the disk is the cause and otherwise 0, unless the file is complete.
bool perf_tool_completed(const PerfTool *tool);

// Copies the user's own programs to perf's cache. Returns whether the recording leaves out time in the kernel.
bool perf_tool_keep_programs(const char *path);
