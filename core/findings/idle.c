// `idle`: nothing held the program up, or the machine had nothing to do.
#include "core/findings/kinds.h"
#include "core/query/idle_waits.h"

#include <math.h>

#define NEARLY_ALL 0.9 // Of the selection, for the idle task to lead.
#define AT_REST 0.02   // Of the elapsed time: a running program that was busy or held up for less is idle.

static void find_idle_task(Survey *survey) {
    const Analysis *work = survey->work;
    Finding finding = survey_begin(survey, work, survey->idle_task, work->main.weights.total[survey->idle_task]);
    finding.weight = finding.total >= NEARLY_ALL * analysis_selected(work) ? INFINITY : 0;
    finding.headline = "The idle task runs when a CPU has nothing else to do.";
    finding.advice = "There is nothing to change here: look at the other processes.";
    vec_push(&survey->found, finding);
}

// Where all waits are idle, none is left out of the analysis.
static bool is_at_rest(const Survey *survey) {
    const Analysis *waiting = survey->waiting;
    if (!waiting || vec_last(&analysis_recording(waiting)->sources).launched || waiting->query.transforms.count)
        return false;
    if (waiting->sums->hidden)
        return analysis_selected(waiting) < AT_REST * survey->elapsed;
    bool ever_ran = recording_cpu_time(analysis_recording(waiting)) > 0;
    return !ever_ran && waiting->sums->hides_idle && idle_waits_are_all(waiting->profile, analysis_event(waiting));
}

void find_idleness(Survey *survey) {
    if (analysis_is_diff(survey->work))
        return;
    if (survey->idle_task != NO_ID)
        find_idle_task(survey);
    if (!is_at_rest(survey))
        return;
    Finding finding = survey_begin(survey, survey->waiting, NO_ID, survey->elapsed);
    finding.weight = INFINITY;
    finding.headline = "It hardly ran, and its threads seem to wait for work.";
    finding.advice = "Record it under load. If it was slow just then, see: perfwalk waits";
    vec_push(&survey->found, finding);
}
