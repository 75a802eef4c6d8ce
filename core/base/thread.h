// The one way to start a thread, and to spread independent pieces of work over the cores.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

// As pthread_create, and false if no thread can be had. The thread leaves the terminal's signals to the main one, and
// has a stack for signal handlers, so that the cleanups of fatal.h run even when its own stack overflows.
bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

// PERFWALK_THREADS if it is set, or else the number of cores that this process may use. At least 1.
size_t parallel_threads(void);

// `thread` is below parallel_threads(), and no two running calls of one parallel_for share it.
typedef void ParallelTask(void *context, size_t index, size_t thread);

// Calls `task` once for each index below `count`, handing them out in order, and returns when all have ended.
// The caller's thread takes part, and runs index 0. The other threads stay alive between calls. Any thread may call
// this at any time, a task included. Results must not depend on which thread ran which index.
void parallel_for(size_t count, ParallelTask *task, void *context);
