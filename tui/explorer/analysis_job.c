#include "tui/explorer/analysis_job.h"

#include "core/query/targets.h"

typedef struct {
    Profile *profile;
    Query query;
    Analysis *previous, *result;
    Problems problems;
    bool *runtime;
    Error error;
} QueryJob;

static void query_job_run(void *data, Progress *progress) {
    QueryJob *job = data;
    job->result = analysis_run(job->profile, &job->query, job->previous, progress, &job->error);
    if (!job->result)
        return;
    job->problems = problems_rank(job->result);
    job->runtime = targets_find(job->profile->symbols, &(Transform){.kind = TRANSFORM_HIDE_RUNTIME}, &job->error);
}

static void query_job_free(void *data) {
    QueryJob *job = data;
    profile_release(job->profile);
    query_free(&job->query);
    if (job->previous)
        analysis_release(job->previous);
    if (job->result)
        analysis_release(job->result);
    vec_free(&job->problems);
    free(job->runtime);
    free(job);
}

void analysis_job_start(Explorer *explorer) {
    QueryJob *job = memory_zeroed(1, sizeof *job);
    job->profile = profile_retain(explorer->profile);
    job->query = query_copy(&explorer->query);
    job->previous = explorer->analysis ? analysis_retain(explorer->analysis) : NULL;
    worker_submit(explorer_worker(explorer, WORKER_QUERY), (Job){query_job_run, query_job_free, job});
}

static void analysis_job_give_up(Explorer *explorer, const Error *error) {
    explorer_fail(explorer, error);
    if (!explorer->analysis)
        return;
    query_free(&explorer->query);
    explorer->query = query_copy(&explorer->analysis->query);
}

bool analysis_job_collect(Explorer *explorer) {
    QueryJob *job = worker_collect(explorer_worker(explorer, WORKER_QUERY));
    if (!job)
        return false;
    bool succeeded = job->result != NULL;
    if (succeeded) {
        explorer_adopt(explorer, analysis_retain(job->result), job->problems, job->runtime);
        job->problems = (Problems){0};
        job->runtime = NULL;
    } else {
        analysis_job_give_up(explorer, &job->error);
    }
    query_job_free(job);
    return succeeded;
}
