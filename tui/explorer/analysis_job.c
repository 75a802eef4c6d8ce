#include "tui/explorer/analysis_job.h"

#include "core/query/owners.h"
#include "loaders/annotate/listing/line_texts.h"

typedef struct {
    Profile *profile;
    Query query;
    Analysis *previous, *result;
    Problems problems;
    LineTexts line_texts;
    bool has_modules, has_libraries;
    Error error;
} QueryJob;

static void query_job_survey(QueryJob *job) {
    const Symbols *symbols = job->profile->symbols;
    StrId module = 0;
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        Cost cost = job->result->functions[id];
        StrId own = cost.total > 0 || cost.total_before > 0 ? symbols_function(symbols, id)->module : 0;
        job->has_modules |= module && own && own != module;
        module = own ? own : module;
        job->has_libraries |= owner_is_library(job->result->owners->of[id]);
    }
    job->has_libraries &= !(analysis_event(job->result)->flags & EVENT_OWN_ROOTS);
}

static void query_job_run(void *data, Progress *progress) {
    QueryJob *job = data;
    job->result = analysis_run(job->profile, &job->query, job->previous, progress, &job->error);
    if (!job->result)
        return;
    job->problems = problems_rank(job->result);
    job->line_texts = line_texts_read(job->result, progress);
    query_job_survey(job);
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
    line_texts_free(&job->line_texts);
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
        explorer_adopt(explorer, analysis_retain(job->result), job->problems, job->line_texts);
        explorer->has_modules = job->has_modules;
        explorer->has_libraries = job->has_libraries;
        job->problems = (Problems){0};
        job->line_texts = (LineTexts){0};
    } else {
        analysis_job_give_up(explorer, &job->error);
    }
    query_job_free(job);
    return succeeded;
}
