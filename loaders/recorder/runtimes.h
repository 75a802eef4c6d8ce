// Language runtimes generate code, and name it for a profiler only if they are asked to when they start. This asks
// them, and tells what is missing in one that is already running. What the user should know is added to `said`, one
// sentence on each line.
#pragma once

#include "loaders/binaries/locate/search_paths.h"
#include "loaders/system/procfs.h"

typedef struct {
    PathList settings; // "NAME=value", for the command's environment.
    bool owns_files;   // The files that the runtimes write were asked for by perfwalk alone.
    bool has_deep_stacks;
} RuntimeSetup;

// Finds the runtimes that the command starts: itself, by its #! line, behind a wrapper such as env, or in a shell
// script. One that the user has already set up is left as it is. Release `settings` with path_list_free.
RuntimeSetup runtimes_prepare(const char *const *command, StrBuf *said);

// The settings after those of `others`, which may be NULL, as ProcessPlan takes them. Only the list is to be freed.
const char **runtimes_environment(const RuntimeSetup *setup, const char *const *others);

void runtimes_inspect(pid_t pid, StrBuf *said);
