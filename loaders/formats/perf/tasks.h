// The processes and threads of a recording through time: their names, and what was mapped where.
#pragma once

#include "loaders/formats/common/format.h"
#include "loaders/formats/common/history.h"
#include "loaders/formats/perf/sideband.h"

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
    const Load *load;
    const PerfFile *file;
    Sideband *sideband;
    Builder *builder;
    Spaces spaces;
    History names;                  // By thread id; the values are builder strings.
    History user, before_exec, jit; // By process id.
    History kernel;
    ModuleId kernel_module; // Takes the kernel addresses that are in no mapping. NO_ID if there was no map for it.
    uint64_t time;          // Of the last change.
    size_t kept_size;       // Its size after it last forgot.
    size_t version;         // Grows with each change. Never 0.
    struct RecentTask *recent;
    VEC(struct KnownThread) threads; // Only if the sideband keeps exits.
    IdMap thread_of_tid;

    IdMap dump_processes; // A set: those that have announced a jitdump.
    StrPool dump_paths;
    size_t missing_dumps;
    StrId first_missing_dump; // In `dump_paths`.
} Tasks;

// Remembers some answers of tasks_view. Zeroed, it is ready.
typedef struct {
    struct RecentView {
        size_t version;
        uint32_t pid;
        Interval valid;
        TaskView view;
    } recent[64];
} ViewCache;

// Everything given must outlive the tasks.
void tasks_open(Tasks *tasks, const Load *load, const PerfFile *file, Sideband *sideband);

// Takes the sideband's changes up to a time, adding their modules to the builder. Returns false if they should have
// come before some that were taken earlier.
bool tasks_advance(Tasks *tasks, uint64_t to);

// `time` is a sequence number if the file is not timed. The results last until the next call. Between two
// tasks_advance, any number of threads may call tasks_view, each with its own cache, and one may call tasks_at.
const TaskView *tasks_view(const Tasks *tasks, ViewCache *cache, uint32_t pid, uint64_t time);
const PerfTask *tasks_at(Tasks *tasks, uint32_t pid, uint32_t tid, uint64_t time);

// Whether the past has grown large enough to be worth forgetting.
bool tasks_are_crowded(const Tasks *tasks);

// Keeps only the present state of the threads that have not ended, with the move's ids.
void tasks_forget(Tasks *tasks, RecordingMove *move);

// Adds the notes on files that could not be read.
void tasks_report(const Tasks *tasks, Builder *builder);

void tasks_free(Tasks *tasks);
