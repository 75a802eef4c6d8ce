#include "loaders/formats/rustc/units/critical_path.h"

#include "core/base/sorted.h"

#define DEPENDENTS_LIMIT 64

// A job that links waits for all that its dependencies need, too. So each job has a "whole": itself and all beneath it.
typedef struct {
    uint32_t last_of_whole; // The job of the whole that ended last.
    uint32_t blocker;       // The job that it waited for last, or NO_ID.
    bool blocked_on_metadata;
    int64_t ready; // When that wait ended.

    // With a slot for every job.
    int64_t earliest_start, earliest_whole;
    int64_t latest_metadata, latest_whole;
} JobTimes;

static int64_t length_of(const CargoJob *job) {
    return job->end - job->start;
}

static int64_t time_to_metadata(const CargoJob *job) {
    return job->metadata == TIME_UNKNOWN ? length_of(job) : MAX(MIN(job->metadata, job->end) - job->start, 0);
}

static int compare_starts(const void *left, const void *right, void *context) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const CargoJob *jobs = context;
    return jobs[a].start != jobs[b].start ? COMPARE(jobs[a].start, jobs[b].start) : COMPARE(a, b);
}

// A job cannot have waited for one that started after it. Leaving such needs out leaves no cycle.
static bool is_possible(const RustBuild *build, uint32_t id, JobNeed need) {
    return compare_starts(&need.job, &id, build->jobs.items) < 0;
}

static void look_back(const RustBuild *build, uint32_t id, JobTimes *times) {
    const CargoJob *jobs = build->jobs.items, *job = &jobs[id];
    JobTimes own = {.last_of_whole = id, .blocker = NO_ID};
    for (size_t i = 0; i < job->needs.count; i++) {
        JobNeed need = job->needs.items[i];
        if (!is_possible(build, id, need))
            continue;
        const JobTimes *other = &times[need.job];
        int64_t metadata = time_to_metadata(&jobs[need.job]);
        int64_t ready = need.metadata_only ? jobs[need.job].start + metadata : jobs[other->last_of_whole].end;
        if (own.blocker == NO_ID || ready > own.ready) {
            own.blocker = need.metadata_only ? need.job : other->last_of_whole;
            own.blocked_on_metadata = need.metadata_only && metadata < length_of(&jobs[need.job]);
            own.ready = ready;
        }
        if (jobs[other->last_of_whole].end > jobs[own.last_of_whole].end)
            own.last_of_whole = other->last_of_whole;
        own.earliest_start = MAX(own.earliest_start, need.metadata_only ? time_add(other->earliest_start, metadata)
                                                                        : other->earliest_whole);
        own.earliest_whole = MAX(own.earliest_whole, other->earliest_whole);
    }
    own.ready = MIN(own.ready, job->start);
    own.earliest_whole = MAX(own.earliest_whole, time_add(own.earliest_start, length_of(job)));
    times[id] = own;
}

// Returns the job's slack. All jobs that need it have been here before.
static int64_t look_ahead(const RustBuild *build, uint32_t id, JobTimes *times) {
    const CargoJob *job = &build->jobs.items[id];
    int64_t latest_start =
        MIN(times[id].latest_whole - length_of(job), times[id].latest_metadata - time_to_metadata(job));
    latest_start = MAX(latest_start, times[id].earliest_start);
    for (size_t i = 0; i < job->needs.count; i++) {
        JobNeed need = job->needs.items[i];
        if (!is_possible(build, id, need))
            continue;
        JobTimes *other = &times[need.job];
        other->latest_whole = MIN(other->latest_whole, need.metadata_only ? times[id].latest_whole : latest_start);
        other->latest_metadata = MIN(other->latest_metadata, latest_start);
    }
    return latest_start - times[id].earliest_start;
}

static void follow_blockers(CriticalPath *path, const RustBuild *build, const JobTimes *times) {
    const CargoJob *jobs = build->jobs.items;
    uint32_t id = 0;
    for (uint32_t i = 1; i < build->jobs.count; i++)
        id = jobs[i].end > jobs[id].end ? i : id;
    path->end = jobs[id].end;
    for (JobTimes next = {.ready = path->end}; id != NO_ID; next = times[id], id = next.blocker) {
        PathStep step = {id, jobs[id].start - times[id].ready, MAX(next.ready - jobs[id].start, 0),
                         next.blocked_on_metadata, 0};
        vec_push(&path->steps, step);
        path->waited += times[id].blocker == NO_ID ? 0 : step.wait;
    }
    for (size_t i = 0, j = path->steps.count - 1; i < j; i++, j--) {
        PathStep step = path->steps.items[i];
        path->steps.items[i] = path->steps.items[j];
        path->steps.items[j] = step;
    }
    for (uint32_t i = 0; i < path->steps.count; i++)
        path->jobs[path->steps.items[i].job].step = i;
}

// A moment at which a job starts or ends.
typedef struct {
    int64_t time;
    double change; // In busy cores.
    double idle;   // Cores, from here on.
    double idle_before;
} CoreChange;

typedef VEC(CoreChange) CoreChangeVec;

static int compare_changes(const void *left, const void *right) {
    return COMPARE(((const CoreChange *)left)->time, ((const CoreChange *)right)->time);
}

// A compiler that got less than a core was kept from it. A build script may have had nothing to do.
static double cores_of(const CargoJob *job) {
    double used = job->cpu == TIME_UNKNOWN ? 1 : (double)job->cpu / (double)MAX(length_of(job), 1);
    return job->name.kind == KIND_BUILD_SCRIPT_RUN ? used : MAX(used, 1);
}

static double idle_until(const CoreChangeVec *changes, int64_t time) {
    const CoreChange *change = &changes->items[sorted_rank(changes->count, i, changes->items[i].time <= time) - 1];
    return change->idle_before + change->idle * (double)(time - change->time);
}

static void measure_idle_cores(CriticalPath *path, const RustBuild *build) {
    CoreChangeVec changes = {0};
    vec_push(&changes, (CoreChange){0});
    for (const CargoJob *job = build->jobs.items; job < vec_end(&build->jobs); job++) {
        vec_push(&changes, (CoreChange){.time = job->start, .change = cores_of(job)});
        vec_push(&changes, (CoreChange){.time = job->end, .change = -cores_of(job)});
    }
    vec_sort(&changes, compare_changes);
    double busy = 0;
    for (CoreChange *change = changes.items; change < vec_end(&changes); change++) {
        busy += change->change;
        change->idle = MAX(build->cores - busy, 0);
        if (change > changes.items)
            change->idle_before = change[-1].idle_before + change[-1].idle * (double)(change->time - change[-1].time);
    }
    for (PathStep *step = path->steps.items; step < vec_end(&path->steps); step++) {
        int64_t start = build->jobs.items[step->job].start;
        step->idle_cores =
            (idle_until(&changes, start + step->time) - idle_until(&changes, start)) / (double)MAX(step->time, 1);
    }
    path->idle_cores = idle_until(&changes, path->end) / (double)MAX(path->end, 1);
    vec_free(&changes);
}

// Breadth first from the user's jobs or, where those are not known, from the jobs that nothing needs.
static void find_dependents(CriticalPath *path, const RustBuild *build) {
    const CargoJob *jobs = build->jobs.items;
    bool *needed = memory_zeroed(build->jobs.count, sizeof *needed), any_member = false;
    for (size_t i = 0; i < build->jobs.count; i++) {
        any_member |= jobs[i].member;
        for (size_t j = 0; j < jobs[i].needs.count; j++)
            needed[jobs[i].needs.items[j].job] = true;
    }
    IdVec queue = {0};
    for (uint32_t i = 0; i < build->jobs.count; i++) {
        needed[i] = any_member ? !jobs[i].member : needed[i];
        if (!needed[i])
            vec_push(&queue, i);
    }
    for (size_t next = 0; next < queue.count; next++) {
        uint32_t id = queue.items[next];
        for (size_t j = 0; j < jobs[id].needs.count; j++) {
            uint32_t other = jobs[id].needs.items[j].job;
            if (needed[other] && path->jobs[other].needed_by == NO_ID) {
                path->jobs[other].needed_by = id;
                vec_push(&queue, other);
            }
        }
    }
    vec_free(&queue);
    free(needed);
}

CriticalPath critical_path_find(const RustBuild *build) {
    size_t count = build->jobs.count;
    CriticalPath path = {.jobs = memory_alloc(count, sizeof(JobStanding))};
    uint32_t *order = ids_new(count);
    for (uint32_t i = 0; i < count; i++) {
        path.jobs[i] = (JobStanding){TIME_UNKNOWN, NO_ID, NO_ID};
        order[i] = i;
    }
    if (count && build->needs_known) {
        qsort_r(order, count, sizeof *order, compare_starts, build->jobs.items);
        JobTimes *times = memory_zeroed(count, sizeof *times);
        for (size_t i = 0; i < count; i++) {
            look_back(build, order[i], times);
            path.bound = MAX(path.bound, times[order[i]].earliest_whole);
        }
        for (size_t i = 0; i < count; i++)
            times[i].latest_metadata = times[i].latest_whole = path.bound;
        for (size_t i = count; i-- > 0;)
            path.jobs[order[i]].slack = look_ahead(build, order[i], times);
        follow_blockers(&path, build, times);
        measure_idle_cores(&path, build);
        find_dependents(&path, build);
        free(times);
    }
    free(order);
    return path;
}

IdVec critical_path_dependents(const CriticalPath *path, const RustBuild *build, uint32_t job) {
    IdVec packages = {0};
    StrId last = build->jobs.items[job].name.package;
    for (int i = 0; i < DEPENDENTS_LIMIT && (job = path->jobs[job].needed_by) != NO_ID; i++) {
        if (build->jobs.items[job].name.package != last)
            vec_push(&packages, build->jobs.items[job].name.package);
        last = build->jobs.items[job].name.package;
    }
    return packages;
}

void critical_path_free(CriticalPath *path) {
    vec_free(&path->steps);
    free(path->jobs);
}
