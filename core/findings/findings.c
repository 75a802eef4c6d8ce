#include "core/findings/findings.h"

#include "core/findings/kinds.h"
#include "core/query/costly.h"
#include "core/query/hot.h"

#define MOST_FINDINGS 20u
#define LEAST_SHARE 0.01   // Of the first finding, for a later one to be listed; of wall time, for waits to be sought.
#define WEIGHTY_SHARE 0.25 // Of the first finding.
#define SUMMED 1.05        // A finding that holds so many times more than its row has other rows too.
#define FLAT_LINE 0.05     // In a flat profile no line holds so much of the selection,
#define FLAT_FUNCTION 0.1  // and no function so much.

static const struct {
    const char *name;
    void (*find)(Survey *survey);
    bool is_cost;
} KINDS[FINDING_KIND_COUNT] = {
    [FINDING_CHANGE] = {"change", find_changes, .is_cost = false},
    [FINDING_WAIT] = {"wait", find_waits, .is_cost = true},
    [FINDING_CALL] = {"call", find_calls, .is_cost = true},
    [FINDING_LINE] = {"line", find_lines, .is_cost = true},
    [FINDING_COMMAND] = {"command", find_commands, .is_cost = true},
    [FINDING_BLIND] = {"blind", find_blind_spots, .is_cost = false},
    [FINDING_IDLE] = {"idle", find_idleness, .is_cost = false},
};

const char *finding_kind_name(FindingKind kind) {
    return KINDS[kind].name;
}

bool finding_is_cost(const Finding *finding) {
    return KINDS[finding->kind].is_cost;
}

// Some tools sample waiting threads too, and say apart how much CPU time each sample stands for.
EventId findings_work_event(const Recording *recording) {
    EventId busiest = recording_busiest_event(recording);
    const Event *usual = &recording->events.items[busiest];
    if ((usual->flags & EVENT_PREFERRED) && usual->unit != UNIT_SAMPLES)
        return busiest;
    for (EventId id = 0; id < recording->events.count; id++) {
        const Event *event = &recording->events.items[id];
        if (event_traits(event)->is_cpu_time && !(event->flags & EVENT_TIMER) && event->weight > 0)
            return id;
    }
    return busiest;
}

Analysis *evidence_of(Evidence evidence, EventId event) {
    if (evidence.work && evidence.work->query.event == event)
        return evidence.work;
    return evidence.waiting && evidence.waiting->query.event == event ? evidence.waiting : NULL;
}

static Analysis *analyse_event(Profile *profile, const Query *query, EventId event, Evidence previous,
                               Progress *progress, Error *error) {
    Query of_event = *query;
    of_event.event = event;
    return analysis_run(profile, &of_event, evidence_of(previous, event), progress, error);
}

// The other event, if it is worth an analysis; or NO_ID.
static EventId find_companion(const Recording *recording, const Query *query) {
    EventId work = findings_work_event(recording), wall = recording_wall_time(recording);
    if (work == wall || query->baseline != NO_ID || query->beside != NO_ID)
        return NO_ID;
    if (query->event == wall)
        return work;
    if (query->event != work || wall == NO_ID)
        return NO_ID;
    bool only_ran = (double)recording_cpu_time(recording) > (1 - LEAST_SHARE) * recording->events.items[wall].weight;
    return only_ran ? NO_ID : wall;
}

Evidence evidence_gather(Profile *profile, const Query *query, bool weighs_both, Evidence previous, Progress *progress,
                         Error *error) {
    Analysis *asked = analyse_event(profile, query, query->event, previous, progress, error);
    if (!asked)
        return (Evidence){0};
    EventId event = weighs_both ? find_companion(profile->recording, query) : NO_ID;
    Analysis *other = event == NO_ID ? NULL : analyse_event(profile, query, event, previous, progress, &(Error){0});
    if (!analysis_traits(asked)->has_waits || !analysis_comparison(asked)->has_causes)
        return (Evidence){asked, other};
    return (Evidence){other ? other : analysis_retain(asked), asked};
}

Evidence evidence_retain(Evidence evidence) {
    if (evidence.work)
        analysis_retain(evidence.work);
    if (evidence.waiting)
        analysis_retain(evidence.waiting);
    return evidence;
}

void evidence_release(Evidence evidence) {
    analysis_release(evidence.work);
    analysis_release(evidence.waiting);
}

// Cycles are weighed against waits by the CPU time that they took.
static double find_work_scale(Evidence evidence) {
    const Event *event = analysis_event(evidence.work);
    if (!evidence.waiting || event->unit == UNIT_NANOSECONDS || event->weight <= 0)
        return 1;
    return (double)recording_cpu_time(analysis_recording(evidence.work)) / event->weight;
}

static double find_elapsed(const Analysis *analysis) {
    const Filter *filter = &analysis->query.filter;
    uint64_t end = filter->range_is_whole ? filter->to : recording_elapsed(analysis_recording(analysis));
    end = MIN(end, filter->to);
    return (double)(end - MIN(end, filter->from));
}

static void rank_statements(Survey *survey) {
    survey->statements = statements_rank(survey->work, survey->source);
    size_t kept = 0;
    for (size_t i = 0; i < survey->statements.count; i++)
        if (!survey_is_idle_task(survey, survey->statements.items[i].node))
            survey->statements.items[kept++] = survey->statements.items[i];
    survey->statements.count = kept;
}

// A call that holds most of the cost stands out, unless it is the whole run, or in a program that nobody can edit.
static bool is_flat(const Survey *survey) {
    const Analysis *work = survey->work;
    double selected = analysis_selected(work);
    if (!work->lines->costly.count || work->lines->costly.items[0].total >= FLAT_LINE * selected)
        return false;
    for (FunctionId id = 0; id < analysis_symbols(work)->functions.count; id++)
        if (work->main.functions[id].self >= FLAT_FUNCTION * selected)
            return false;
    if (!survey->statements.count || !owners_are_users_own(work->owners))
        return true;
    double first = survey->statements.items[0].total;
    return first < selected / 2 || first >= SURVEY_WHOLE_RUN * selected;
}

static bool comes_before(const Finding *a, const Finding *b) {
    if (a->weight == 0 && b->weight == 0)
        return a->analysis == b->analysis && a->kind == b->kind && a->total > b->total;
    return a->weight > b->weight;
}

// Equals stay in the order in which they were found.
static void sort_findings(FindingList *list) {
    for (size_t i = 1; i < list->count; i++) {
        Finding moved = list->items[i];
        size_t at = i;
        for (; at > 0 && comes_before(&moved, &list->items[at - 1]); at--)
            list->items[at] = list->items[at - 1];
        list->items[at] = moved;
    }
}

static double scaled_total(const Survey *survey, const Finding *finding) {
    return finding->analysis == survey->work ? finding->total * survey->work_scale : finding->total;
}

// What is to be known stays, however many costs come before it.
static void drop_small(Survey *survey) {
    FindingList *list = &survey->found;
    double least = 0;
    size_t kept = 0, costs = 0;
    for (size_t i = 0; i < list->count; i++) {
        const Finding *finding = &list->items[i];
        if (finding_is_cost(finding)) {
            if (costs == 0)
                least = LEAST_SHARE * scaled_total(survey, finding);
            if (costs == MOST_FINDINGS || scaled_total(survey, finding) < least)
                continue;
            costs++;
        }
        list->items[kept++] = *finding;
    }
    list->count = kept;
}

bool finding_exceeds_row(const Finding *finding) {
    const Analysis *analysis = finding->analysis;
    if (finding->node == NO_ID)
        return false;
    if (finding->kind != FINDING_CHANGE)
        return finding->total > SUMMED * analysis->main.weights.total[finding->node];
    Costs row = analysis_cost(analysis, finding->node);
    Costs all = analysis_function_cost(analysis, analysis->shape->function[finding->node]);
    return all.main.total + all.other.total > SUMMED * (row.main.total + row.other.total);
}

// Whether the row of `inner` runs under a call, by whichever way that call was reached.
static bool runs_under(const Finding *inner, const Finding *call) {
    const Analysis *analysis = call->analysis;
    if (call->kind != FINDING_CALL || call->node == NO_ID || inner->analysis != analysis || !finding_is_cost(inner))
        return false;
    for (NodeId node = inner->node; node != NO_ID; node = analysis->shape->parent[node]) {
        if (call->place && costly_lines_of(analysis, node).called_at == call->place)
            return true;
        if (!call->place && analysis->shape->function[node] == call->function)
            return true;
    }
    return false;
}

static void mark_overlaps(Survey *survey) {
    for (size_t i = 1; i < survey->found.count; i++) {
        Finding *later = &survey->found.items[i];
        for (size_t k = 0; k < i && !later->overlap; k++) {
            const Finding *earlier = &survey->found.items[k];
            bool is_under = runs_under(later, earlier);
            if (is_under && !finding_exceeds_row(later))
                later->overlap = arena_printf(&survey->texts, "within #%zu", k + 1);
            else if (is_under || runs_under(earlier, later))
                later->overlap = arena_printf(&survey->texts, "overlaps #%zu", k + 1);
        }
    }
}

static bool mixes_events(const Survey *survey) {
    const Finding *first = survey->found.items;
    if (survey->work == survey->waiting || analysis_event(survey->work)->unit != UNIT_NANOSECONDS)
        return false;
    for (size_t i = 1; i < survey->found.count; i++) {
        const Finding *later = &survey->found.items[i];
        bool is_weighty = later->weight >= WEIGHTY_SHARE * first->weight;
        if (later->analysis != first->analysis && (is_weighty || later->analysis == survey->work))
            return true;
    }
    return false;
}

Findings findings_rank(Evidence evidence, LineReader source, SideReader sides) {
    const Analysis *work = evidence.work;
    Survey survey = {.work = work,
                     .waiting = evidence.waiting,
                     .work_scale = find_work_scale(evidence),
                     .elapsed = find_elapsed(work),
                     .idle_task = hot_idle_node(work),
                     .source = source,
                     .sides = sides};
    if (analysis_comparison(work)->has_causes && analysis_traits(work)->rows_are_calls) {
        rank_statements(&survey);
        survey.is_flat = is_flat(&survey);
    }
    for (; survey.kind < FINDING_KIND_COUNT; survey.kind++)
        KINDS[survey.kind].find(&survey);
    sort_findings(&survey.found);
    drop_small(&survey);
    mark_overlaps(&survey);
    vec_free(&survey.statements);
    return (Findings){survey.found, evidence, survey.is_flat, mixes_events(&survey), survey.texts};
}

const Finding *findings_first_with_row(const Findings *findings) {
    for (size_t i = 0; i < findings->list.count; i++)
        if (findings->list.items[i].node != NO_ID)
            return &findings->list.items[i];
    return NULL;
}

const Finding *findings_at(const Findings *findings, const Analysis *analysis, NodeId node) {
    for (size_t i = 0; node != NO_ID && i < findings->list.count; i++)
        if (findings->list.items[i].analysis == analysis && findings->list.items[i].node == node)
            return &findings->list.items[i];
    return NULL;
}

void findings_free(Findings *findings) {
    vec_free(&findings->list);
    evidence_release(findings->evidence);
    arena_free(&findings->texts);
    *findings = (Findings){0};
}
