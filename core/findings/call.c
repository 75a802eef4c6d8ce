// `call`: a call that holds much, and below which the cost scatters. In a flat profile, the largest parts of the tree.
#include "core/findings/kinds.h"
#include "core/model/units.h"
#include "core/query/costly.h"

#define LARGEST_PART 0.4 // Of the selection: a row that holds more is divided, if that gives a part worth naming.
#define LEAST_PART 0.02
#define LEAST_DIVISION 0.2 // Of a row, for its largest child to be such a part.

static void add_statements(Survey *survey) {
    bool is_own = owners_are_users_own(survey->work->owners);
    for (size_t i = 0; i < survey->statements.count; i++) {
        if (!survey->statements.items[i].is_call)
            continue;
        Finding finding = survey_begin_statement(survey, &survey->statements.items[i]);
        if (is_own)
            finding.advice = "Below this call the cost scatters: make the call less often.";
        else
            finding.advice = "Below this call the cost scatters: give the program less of such work.";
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

static const char *advise_on_flat(Survey *survey) {
    const Analysis *work = survey->work;
    double most = 0;
    for (FunctionId id = 0; id < analysis_symbols(work)->functions.count; id++)
        most = MAX(most, work->main.functions[id].self);
    return arena_printf(&survey->texts,
                        "The profile is flat: no function's own cost is over %s. This is one of its largest parts: "
                        "look for a way to skip it.",
                        units_percent(most, work->main.whole).text);
}

static void add_largest_parts(Survey *survey) {
    const Analysis *work = survey->work;
    const char *advice = advise_on_flat(survey);
    size_t before = survey->found.count;
    for (NodeId node = 1; node < work->shape->count;) {
        double total = work->main.weights.total[node];
        bool counts = total >= LEAST_PART * analysis_selected(work) && !survey_is_idle_task(survey, node);
        if (counts && is_divided(work, node)) {
            node++;
            continue;
        }
        if (counts) {
            Finding finding = survey_begin(survey, work, node, total);
            finding.place = costly_lines_of(work, node).called_at;
            finding.source = costly_source(work, finding.place);
            if (finding.place) {
                finding.calls = finding.function;
                finding.function = work->shape->function[work->shape->parent[node]];
            }
            finding.advice = advice;
            vec_push(&survey->found, finding);
        }
        node = work->shape->end[node];
    }
    if (survey->found.count == before) {
        Finding whole = survey_begin(survey, work, NO_ID, analysis_selected(work));
        whole.headline = "The profile is flat: no function, and no part of the tree, stands out.";
        whole.advice = "No one change will do much: give the program less to do.";
        vec_push(&survey->found, whole);
    }
}

void find_calls(Survey *survey) {
    if (survey->is_flat)
        add_largest_parts(survey);
    else
        add_statements(survey);
}
