#include "core/findings/finding.h"

#include "core/model/names.h"
#include "core/query/costly.h"

#define NAME_WIDTH 28u

Finding survey_begin(const Survey *survey, const Analysis *analysis, NodeId node, double total) {
    return (Finding){.kind = survey->kind,
                     .analysis = analysis,
                     .node = node,
                     .function = node == NO_ID ? NO_ID : analysis->shape->function[node],
                     .calls = NO_ID,
                     .total = total,
                     .weight = analysis == survey->work ? total * survey->work_scale : total};
}

static bool is_queue(const Analysis *analysis, FunctionId function) {
    return function != NO_ID && symbols_function(analysis_symbols(analysis), function)->wait == WAIT_CPU_QUEUE;
}

// Time in the queue for a CPU is no call that the line makes.
Finding survey_begin_statement(const Survey *survey, const Statement *statement) {
    Finding finding = survey_begin(survey, survey->work, statement->node, statement->total);
    finding.function = statement->function;
    finding.calls = statement->calls == statement->function ? NO_ID : statement->calls;
    if (!statement->is_call && survey->work->query.libraries == LIBRARIES_HIDE)
        finding.calls = NO_ID;
    if (is_queue(survey->work, finding.calls))
        finding.calls = NO_ID;
    if (is_queue(survey->work, survey->work->shape->function[finding.node]))
        finding.node = survey->work->shape->parent[finding.node];
    finding.place = statement->place;
    finding.source = costly_source(survey->work, statement->place);
    return finding;
}

double survey_heaviest(const Survey *survey) {
    double heaviest = 0;
    for (size_t i = 0; i < survey->found.count; i++)
        heaviest = MAX(heaviest, survey->found.items[i].weight);
    return heaviest;
}

const char *survey_name(Survey *survey, FunctionId function) {
    StrBuf name = {0};
    name_shorten(&name, str_from(symbols_name(analysis_symbols(survey->work), function)), NAME_WIDTH, true);
    const char *kept = arena_copy(&survey->texts, strbuf_str(&name));
    strbuf_free(&name);
    return kept;
}

NodeId survey_users_row(const Analysis *analysis, NodeId node) {
    while (node != NO_ID && !owner_is_user(analysis->owners->of[analysis->shape->function[node]]))
        node = analysis->shape->parent[node];
    return node;
}

bool survey_is_idle_task(const Survey *survey, NodeId node) {
    return survey->idle_task != NO_ID && node >= survey->idle_task &&
           node < survey->work->shape->end[survey->idle_task];
}
