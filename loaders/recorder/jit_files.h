// The files in which runtimes name the code that they generate: /tmp/perf-PID.map and jit-PID.dump. They vanish with a
// container or a reboot, so they are put into the recording.
#pragma once

#include "loaders/recorder/synthesize.h"

typedef struct JitFiles JitFiles;

JitFiles *jit_files_new(void);

// With `remove`, the files are deleted, and the logs that come with them.
void jit_files_free(JitFiles *files, bool remove);

// Looks at a mapping of code, soon after it was made. What it leads to stays reachable when its process has ended.
void jit_files_see_map(JitFiles *files, const MapRecord *map);

// Adds the files as they are now, as the content of FEATURE_JIT_FILES.
void jit_files_pack(const JitFiles *files, StrBuf *out);

// Whether a running process has written a map.
bool jit_files_has_map(pid_t pid);
