#include "tui/explorer/analysis_job.h"

#include "core/base/thread.h"
#include "core/query/owners.h"
#include "loaders/annotate/listing/line_texts.h"

void analysis_facts_free(AnalysisFacts *facts) {
    evidence_release(facts->evidence);
    findings_free(&facts->findings);
    vec_free(&facts->problems);
    line_texts_free(&facts->line_texts);
    waits_free(&facts->waits);
    outline_free(facts->outline);
}

// Source needs a file's name, assembly an address in a binary, and types both, in an ELF file.
static void survey_functions(const Analysis *analysis, AnalysisFacts *facts) {
    const Recording *recording = analysis_recording(analysis);
    const Symbols *symbols = analysis_symbols(analysis);
    bool may_have_types = HAVE_ZYDIS && !analysis_traits(analysis)->has_waits;
    bool may_have_libraries = analysis_traits(analysis)->rows_are_calls;
    StrId shown = 0;
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        const Function *function = symbols_function(symbols, id);
        ModuleId module = function->example == NO_ID ? NO_ID : recording->locations.items[function->example].module;
        ModuleKind kind = module == NO_ID ? MODULE_LABEL : recording->modules.items[module].kind;
        if (function->file || kind != MODULE_LABEL)
            facts->has_code = true;
        if (may_have_types && function->file && kind == MODULE_ELF)
            facts->has_types = true;
        if (may_have_libraries && owner_is_library(analysis->owners->of[id]))
            facts->has_libraries = true;
        if (!function->module || !costs_have_total(analysis_function_cost(analysis, id)))
            continue;
        if (shown && function->module != shown)
            facts->has_modules = true;
        shown = function->module;
    }
}

typedef struct {
    AnalysisJob *job;
    Evidence evidence;
    Progress *progress;
} FactSearch;

static void find_facts_of_rows(AnalysisJob *job) {
    job->facts.problems = problems_rank(job->result);
    job->facts.outline = outline_prepare(job->result);
    if (analysis_traits(job->result)->has_waits && analysis_comparison(job->result)->has_causes)
        job->facts.waits = waits_find(job->result, NULL);
    survey_functions(job->result, &job->facts);
}

static void find_facts(void *context, size_t index, size_t thread) {
    (void)thread;
    FactSearch *search = context;
    if (index == 0)
        search->job->facts.findings = line_texts_rank_findings(search->evidence, search->progress);
    else
        find_facts_of_rows(search->job);
}

static bool tells_of(const Findings *findings, const Analysis *shown) {
    for (size_t i = 0; i < findings->list.count; i++) {
        const Finding *finding = &findings->list.items[i];
        bool is_at_rest = finding->kind == FINDING_IDLE && finding->node == NO_ID;
        if (is_at_rest || (finding->analysis == shown && finding->node != NO_ID))
            return true;
    }
    return false;
}

// Where the user has chosen an event in whose tree no finding lies, the list is of that event alone.
static void follow_chosen_event(AnalysisJob *job, Progress *progress) {
    Evidence both = job->facts.evidence;
    if (!both.waiting || both.waiting == both.work || tells_of(&job->facts.findings, job->result))
        return;
    Evidence alone = {job->result, job->result == both.waiting ? job->result : NULL};
    findings_free(&job->facts.findings);
    job->facts.findings = line_texts_rank_findings(evidence_retain(alone), progress);
}

// Where the first finding decides the event, the other facts have to wait for it.
void analysis_job_run(void *data, Progress *progress) {
    AnalysisJob *job = data;
    if (job->chooses_event)
        job->query.event = findings_work_event(job->profile->recording);
    Evidence evidence =
        evidence_gather(job->profile, &job->query, job->weighs_both, job->previous, progress, &job->error);
    if (!evidence.work)
        return;
    job->facts.evidence = evidence_retain(evidence);
    if (job->chooses_event && evidence.waiting) {
        job->facts.findings = line_texts_rank_findings(evidence, progress);
        const Finding *first = findings_first_with_row(&job->facts.findings);
        job->query.event = first ? first->analysis->query.event : job->query.event;
        job->result = analysis_retain(evidence_of(evidence, job->query.event));
        find_facts_of_rows(job);
    } else {
        job->result = analysis_retain(evidence_of(evidence, job->query.event));
        parallel_for(2, find_facts, &(FactSearch){job, evidence, progress});
        follow_chosen_event(job, progress);
    }
    job->facts.line_texts = line_texts_read(job->result, progress);
}

void analysis_job_free(void *data) {
    AnalysisJob *job = data;
    profile_release(job->profile);
    query_free(&job->query);
    evidence_release(job->previous);
    analysis_release(job->result);
    analysis_facts_free(&job->facts);
    free(job);
}
