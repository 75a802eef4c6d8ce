// The files in which runtimes name the code that they generate: /tmp/perf-PID.map and jit-PID.dump. They vanish with a
// container, an unmount or a reboot, so they are put into the recording. They are copied as they grow, since to hold
// them open would keep their mounts busy.
#pragma once

#include "loaders/recorder/synthesize.h"

typedef struct JitFiles JitFiles;

JitFiles *jit_files_new(void);

// With `remove`, the files are deleted, and the logs that come with them.
void jit_files_free(JitFiles *files, bool remove);

// Looks at a mapping of code, soon after it was made.
void jit_files_see_map(JitFiles *files, const MapRecord *map);

// Copies what the files have gained. To be called often, and never takes long.
void jit_files_follow(JitFiles *files);

// Adds the files as they are now, as the content of FEATURE_JIT_FILES.
void jit_files_pack(JitFiles *files, StrBuf *out);

// Whether a running process has written a map.
bool jit_files_has_map(pid_t pid);
