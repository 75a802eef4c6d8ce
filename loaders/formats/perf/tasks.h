// The processes and threads of a recording through time: their names, and what was mapped where.
#pragma once

#include "loaders/formats/common/format.h"
#include "loaders/formats/perf/history.h"
#include "loaders/formats/perf/survey.h"

// What gave addresses their meaning in one process at one moment.
typedef struct {
    SpaceId user, kernel;
    SpaceId before_exec; // The kernel samples of an exec still have the old program's user registers.
    SpaceId jit;         // Named by a jitdump.
} TaskView;

typedef struct {
    TaskView view;
    ThreadId thread;
} PerfTask;

typedef struct {
    Builder *builder;
    Spaces spaces;
    History names;                  // By thread id; the values are builder strings.
    History user, before_exec, jit; // By process id.
    History kernel;
    ModuleId kernel_module; // Takes the kernel addresses that are in no mapping.
    struct RecentTask *recent;
} Tasks;

// Replays the survey's changes, adding the modules to the builder.
void tasks_build(Tasks *tasks, const Load *load, const PerfFile *file, const Survey *survey);

// `time` is a sequence number if the survey is not timed. The result lasts until the next call.
const PerfTask *tasks_at(Tasks *tasks, uint32_t pid, uint32_t tid, uint64_t time);

void tasks_free(Tasks *tasks);
