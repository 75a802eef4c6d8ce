// Which chain of jobs decided how long a build took, how much slack the others had, and where cores stood idle.
//
// The path is the one that was observed: from the job that ended last, back through whatever each job waited for last.
// Slack is measured against the bound, the time that the same jobs would take if none had to wait for a job slot.
#pragma once

#include "loaders/formats/rustc/units/build.h"

typedef struct {
    uint32_t job;
    int64_t wait; // From the moment that it could have started.
    int64_t time; // From its start to the moment that the next step could start.
    bool ends_at_metadata;
    double idle_cores; // On average during `time`. 0 if the number of cores is not known.
} PathStep;

typedef struct {
    int64_t slack;      // How much longer it could take without raising the bound.
    uint32_t step;      // Its place on the path, or NO_ID.
    uint32_t needed_by; // The next job on the shortest way to the user's code, or NO_ID.
} JobStanding;

typedef struct {
    VEC(PathStep) steps;
    JobStanding *jobs; // For each job of the build.
    int64_t bound;
    int64_t waited;    // The sum of the steps' waits, but for the first, which is cargo's own start.
    int64_t end;       // Of the last job.
    double idle_cores; // On average until then.
} CriticalPath;

// It has no steps if the build does not say what its jobs need.
CriticalPath critical_path_find(const RustBuild *build);

// The packages through which the user's code needs the job, nearest first; none for the user's own. Released with
// vec_free.
IdVec critical_path_dependents(const CriticalPath *path, const RustBuild *build, uint32_t job);

void critical_path_free(CriticalPath *path);
