#include "tui/explorer/analysis_job.h"

#include "core/query/idle_waits.h"
#include "core/query/owners.h"
#include "loaders/annotate/listing/line_texts.h"
#include "tui/explorer/live.h"

typedef struct {
    Profile *profile;
    Query query;
    bool is_update, chooses_event;
    Analysis *previous, *result;
    AnalysisFacts facts;
    Error error;
} QueryJob;

// Wall-time for a command that mostly waited. Otherwise CPU time, also where the samples count waiting threads too.
static EventId opening_event(const Profile *profile, EventId usual) {
    const Recording *recording = profile->recording;
    if (idle_waits_command_mostly_waited(profile))
        return recording_wall_time(recording);
    if (recording->events.items[usual].flags & EVENT_PREFERRED)
        return usual;
    for (EventId id = 0; id < recording->events.count; id++) {
        const Event *event = &recording->events.items[id];
        if (event_traits(event)->is_cpu_time && !(event->flags & EVENT_TIMER) && event->weight > 0)
            return id;
    }
    return usual;
}

// Source needs a file's name, assembly an address in a binary, and types both, in an ELF file.
static void survey_functions(const Analysis *analysis, AnalysisFacts *facts) {
    const Recording *recording = analysis_recording(analysis);
    const Symbols *symbols = analysis_symbols(analysis);
    StrId shown = 0;
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        const Function *function = symbols_function(symbols, id);
        ModuleId module = function->example == NO_ID ? NO_ID : recording->locations.items[function->example].module;
        ModuleKind kind = module == NO_ID ? MODULE_LABEL : recording->modules.items[module].kind;
        facts->has_code |= function->file || kind != MODULE_LABEL;
        facts->has_types |= HAVE_ZYDIS && function->file && kind == MODULE_ELF;
        facts->has_libraries |= owner_is_library(analysis->owners->of[id]);
        if (function->module && costs_have_total(analysis_function_cost(analysis, id))) {
            facts->has_modules |= shown && function->module != shown;
            shown = function->module;
        }
    }
    facts->has_libraries &= analysis_traits(analysis)->rows_are_calls;
    facts->has_types &= !analysis_traits(analysis)->has_waits;
}

static void query_job_run(void *data, Progress *progress) {
    QueryJob *job = data;
    if (job->chooses_event)
        job->query.event = opening_event(job->profile, recording_busiest_event(job->profile->recording));
    job->result = analysis_run(job->profile, &job->query, job->previous, progress, &job->error);
    if (!job->result)
        return;
    job->facts.problems = problems_rank(job->result);
    job->facts.outline = outline_prepare(job->result);
    job->facts.line_texts = line_texts_read(job->result, progress);
    if (analysis_traits(job->result)->has_waits && analysis_comparison(job->result)->has_causes)
        job->facts.waits = waits_find(job->result, NULL);
    survey_functions(job->result, &job->facts);
}

static void query_job_free(void *data) {
    QueryJob *job = data;
    profile_release(job->profile);
    query_free(&job->query);
    analysis_release(job->previous);
    analysis_release(job->result);
    analysis_facts_free(&job->facts);
    free(job);
}

// The baseline is as long as the range, or as much of that as there is.
static void compare_with_past(Query *query, const Recording *recording) {
    Filter *filter = &query->filter;
    filter->before_from =
        filter->from - MIN(filter->from - MIN(filter->from - 1, recording->kept_from), filter->to - filter->from);
    filter->before_to = filter->from;
    filter->range_is_whole = true;
    query->baseline = query->event;
}

static void analysis_job_submit(Explorer *explorer, bool is_update) {
    QueryJob *job = memory_zeroed(1, sizeof *job);
    job->profile = profile_retain(explorer->profile);
    job->query = query_copy(&explorer->query);
    job->is_update = explorer->refreshing = is_update;
    job->chooses_event = !explorer->options.event && !explorer->steered && explorer->query.baseline == NO_ID &&
                         explorer->query.beside == NO_ID && !(explorer->greeted && job->profile->recording->partial);
    explorer->comparing &= job->query.filter.from > 0 && job->query.filter.to != UINT64_MAX;
    live_narrow(explorer, &job->query.filter);
    if (explorer->comparing)
        compare_with_past(&job->query, job->profile->recording);
    job->previous = explorer->analysis ? analysis_retain(explorer->analysis) : NULL;
    worker_submit(explorer_worker(explorer, WORKER_QUERY), (Job){query_job_run, query_job_free, job});
}

void analysis_job_start(Explorer *explorer) {
    analysis_job_submit(explorer, false);
}

void analysis_job_refresh(Explorer *explorer) {
    analysis_job_submit(explorer, explorer->analysis && !explorer_is_busy(explorer, WORKER_QUERY));
}

static void analysis_job_give_up(Explorer *explorer, const Error *error) {
    explorer_fail(explorer, error);
    if (!explorer->analysis)
        return;
    query_free(&explorer->query);
    explorer->query = query_copy(&explorer->shown_query);
}

bool analysis_job_collect(Explorer *explorer) {
    QueryJob *job = worker_collect(explorer_worker(explorer, WORKER_QUERY));
    if (!job)
        return false;
    explorer->stale = true;
    bool succeeded = job->result != NULL;
    if (succeeded) {
        explorer->absolute_units |= !explorer->analysis && analysis_traits(job->result)->shows_amounts;
        if (job->is_update && explorer->touched)
            problems_keep_order(&explorer->facts.problems, &job->facts.problems);
        explorer_adopt(explorer, analysis_retain(job->result), job->facts);
        job->facts = (AnalysisFacts){0};
        explorer->query.event = job->query.event;
        query_free(&explorer->shown_query);
        explorer->shown_query = query_copy(&explorer->query);
        explorer->is_update = job->is_update;
    } else {
        analysis_job_give_up(explorer, &job->error);
    }
    query_job_free(job);
    return succeeded;
}
