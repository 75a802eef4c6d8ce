// `call`: a call that holds much, and below which the cost scatters. In a flat profile, the largest parts of the tree.
#include "core/findings/kinds.h"
#include "core/model/units.h"
#include "core/query/costly.h"

#define LARGEST_PART 0.4 // Of the selection: a row that holds more is divided, if that gives a part worth naming.
#define LEAST_PART 0.02
#define SCATTERED 0.5 // Of a call: no line below it holds so much.
#define LARGE_CALL 0.1
#define LEAST_DIVISION 0.2 // Of a row, for its largest child to be such a part.

static const char *advise(Survey *survey) {
    const Analysis *work = survey->work;
    if (!survey->is_flat && owners_are_users_own(work->owners))
        return "Below this call the cost scatters: make the call less often.";
    if (!survey->is_flat)
        return "Below this call the cost scatters: give the program less of such work.";
    double most = 0;
    for (FunctionId id = 0; id < analysis_symbols(work)->functions.count; id++)
        most = MAX(most, work->main.functions[id].self);
    return arena_printf(&survey->texts,
                        "The profile is flat: no function's own cost is over %s. This is one of its largest parts: "
                        "look for a way to skip it.",
                        units_percent(MAX(most, work->main.whole / 1000), work->main.whole).text);
}

// A call is summed over all the ways to it, so in a flat profile a large one makes a better part than a row does.
static bool is_listed(const Survey *survey, const Statement *statement) {
    if (!statement->is_call || !survey->is_flat)
        return statement->is_call;
    double share = statement->total / analysis_selected(survey->work);
    return owners_are_users_own(survey->work->owners) && share >= LARGE_CALL && share < SURVEY_WHOLE_RUN;
}

static void add_statements(Survey *survey, const char *advice) {
    for (size_t i = 0; i < survey->statements.count; i++) {
        if (!is_listed(survey, &survey->statements.items[i]))
            continue;
        Finding finding = survey_begin_statement(survey, &survey->statements.items[i]);
        bool scatters = survey->statements.items[i].largest_below < SCATTERED * finding.total;
        finding.advice = scatters ? advice : "The cost is in the functions that this line calls: run it less often.";
        vec_push(&survey->found, finding);
    }
}

static bool is_divided(const Analysis *analysis, NodeId node) {
    const Shape *shape = analysis->shape;
    const double *totals = analysis->main.weights.total;
    if (!function_is_code(symbols_function(analysis_symbols(analysis), shape->function[node])))
        return true;
    if (totals[node] <= LARGEST_PART * analysis_selected(analysis) || analysis_role(analysis, node) == FOLD_CALL)
        return false;
    for (NodeId child = node + 1; child < shape->end[node]; child = shape->end[child])
        if (totals[child] >= LEAST_DIVISION * totals[node])
            return true;
    return false;
}

// Whether the row lies above or below a call that has been found, or is that call.
static bool overlaps_call(const Survey *survey, NodeId node) {
    const NodeId *end = survey->work->shape->end;
    for (size_t i = 0; i < survey->found.count; i++) {
        const Finding *call = &survey->found.items[i];
        if (call->kind == FINDING_CALL && call->node < end[node] && node < end[call->node])
            return true;
    }
    return false;
}

static void add_part(Survey *survey, NodeId node, const char *advice) {
    const Analysis *work = survey->work;
    Finding finding = survey_begin(survey, work, node, work->main.weights.total[node]);
    finding.place = costly_lines_of(work, node).called_at;
    finding.source = costly_source(work, finding.place);
    if (finding.place) {
        finding.calls = finding.function;
        finding.function = work->shape->function[work->shape->parent[node]];
    }
    finding.advice = advice;
    vec_push(&survey->found, finding);
}

static void add_largest_parts(Survey *survey, const char *advice) {
    const Analysis *work = survey->work;
    for (NodeId node = 1; node < work->shape->count;) {
        bool is_large = work->main.weights.total[node] >= LEAST_PART * analysis_selected(work);
        bool counts = is_large && !survey_is_idle_task(survey, node);
        if (counts && is_divided(work, node)) {
            node++;
            continue;
        }
        if (counts && !overlaps_call(survey, node))
            add_part(survey, node, advice);
        node = work->shape->end[node];
    }
}

static void add_whole(Survey *survey) {
    Finding whole = survey_begin(survey, survey->work, NO_ID, analysis_selected(survey->work));
    whole.headline = "The profile is flat: no function, and no part of the tree, stands out.";
    whole.advice = "No one change will do much: give the program less to do.";
    vec_push(&survey->found, whole);
}

void find_calls(Survey *survey) {
    size_t before = survey->found.count;
    const char *advice = advise(survey);
    add_statements(survey, advice);
    if (!survey->is_flat)
        return;
    add_largest_parts(survey, advice);
    if (survey->found.count == before)
        add_whole(survey);
}
