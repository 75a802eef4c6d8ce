// The job that makes an analysis, and with it all else that the screen needs and that grows with the profile.
#pragma once

#include "core/base/worker.h"
#include "core/findings/findings.h"
#include "core/query/costly.h"
#include "core/query/outline.h"
#include "core/query/problems.h"
#include "core/query/waits.h"

typedef struct {
    Evidence evidence; // For the next analysis to reuse. The findings may rest on only one of its events.
    Findings findings;
    Problems problems;
    LineTexts line_texts;
    Outline *outline;                // From outline_prepare.
    Waits waits;                     // Empty unless the event is wall-time.
    bool has_modules, has_libraries; // Its rows are of more than one module, and some are of a library.
    bool has_code, has_types;        // The profile can be annotated, and data types can be found in it.
} AnalysisFacts;

void analysis_facts_free(AnalysisFacts *facts);

// Allocated, and owns all that it holds.
typedef struct {
    Profile *profile;
    Query query;
    bool weighs_both;   // The findings are of CPU time and waits together.
    bool chooses_event; // The job sets the query's event to that of the first finding.
    Evidence previous;  // Whose parts may be used again.

    Analysis *result; // NULL if it failed.
    AnalysisFacts facts;
    Error error;
} AnalysisJob;

// The two functions of a Job.
void analysis_job_run(void *data, Progress *progress);
void analysis_job_free(void *data);
