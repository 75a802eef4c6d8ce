// The files in which runtimes name the code that they generate: /tmp/perf-PID.map and jit-PID.dump. They vanish with a
// container, an unmount or a reboot, so they are put into the recording. They are copied as they grow, since to hold
// them open would keep their mounts busy.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Whether a running process has written a map.
bool jit_files_has_map(pid_t pid);
