// Records with the perf tool, which knows the hardware's named events. Its options are chosen to give whole stacks,
// from those that the installed perf and the kernel accept.
#pragma once

#include "loaders/recorder/recorder.h"

typedef struct {
    const RecorderPlan *plan;
    const char *events; // As for perf's -e, or NULL for perf's choice.
    const char *path;   // An empty file.

    // Private: what perf_tool_choose found to work, and the running perf.
    size_t extras;
    bool user_chains;
    Process perf;
} PerfTool;

// Tries perf on a command that does nothing, so that the user's is run only once. Where perf refuses for a reason of
// its own, `complaint` has its words.
bool perf_tool_choose(PerfTool *tool, StrBuf *complaint, Progress *progress, Error *error);

// Starts perf, and then the plan's command as recorder_start does. The command is not left to perf, which would send
// it SIGTERM at Ctrl-C or a full disk.
bool perf_tool_start(PerfTool *tool, Process *command, Error *error);

// perf ends by itself when it fails, and when there is nothing left to record.
bool perf_tool_has_ended(const PerfTool *tool);

// Has perf complete the file. Returns false if it had failed.
bool perf_tool_stop(PerfTool *tool);

bool perf_tool_compresses(const PerfTool *tool);

// Copies the user's own programs to perf's cache. Returns whether the recording leaves out time in the kernel.
bool perf_tool_keep_programs(const char *path);
