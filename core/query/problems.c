#include "core/query/problems.h"

static int compare_problems(const void *left, const void *right, void *context) {
    const Profile *profile = context;
    const Problem *a = left, *b = right;
    if (a->recovers != b->recovers)
        return COMPARE(b->recovers, a->recovers);
    if (a->total != b->total)
        return COMPARE(b->total, a->total);
    const Diagnosis *diagnoses = profile->symbols->diagnoses.items;
    int order = strcmp(problems_module_name(profile, a->diagnosis), problems_module_name(profile, b->diagnosis));
    return order ? order : COMPARE(diagnoses[a->diagnosis].cause, diagnoses[b->diagnosis].cause);
}

static double recoverable(Cause cause, Cost cost) {
    if (cause == CAUSE_DEBUG_INFO_INCOMPLETE || cause == CAUSE_NO_DEBUG_INFO)
        return 0;
    return cause_class(cause) == CAUSE_CLASS_STACK ? cost.total : cost.self;
}

Problems problems_rank(const Analysis *analysis) {
    const Symbols *symbols = analysis_symbols(analysis);
    DiagnosisId *keys = ids_new(symbols->functions.count);
    uint32_t *affected = memory_zeroed(symbols->diagnoses.count, sizeof *affected);
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        keys[id] = symbols_function(symbols, id)->diagnosis;
        if (keys[id] != NO_ID && analysis->functions[id].total > 0)
            affected[keys[id]]++;
    }
    Cost *costs = analysis_sum_by(analysis, keys, symbols->diagnoses.count);
    Problems problems = {0};
    for (DiagnosisId id = 0; id < symbols->diagnoses.count; id++)
        if (affected[id])
            vec_push(&problems, (Problem){id, costs[id].self, costs[id].total,
                                          recoverable(symbols->diagnoses.items[id].cause, costs[id]), affected[id]});
    if (problems.count)
        qsort_r(problems.items, problems.count, sizeof(Problem), compare_problems, analysis->profile);
    free(costs);
    free(affected);
    free(keys);
    return problems;
}

FlatRows problems_neighbours(const Analysis *analysis, DiagnosisId diagnosis) {
    const Symbols *symbols = analysis_symbols(analysis);
    const Shape *shape = analysis->shape;
    bool is_stack = cause_class(symbols->diagnoses.items[diagnosis].cause) == CAUSE_CLASS_STACK;
    IdVec nodes = {0};
    for (NodeId node = 1; node < shape->count; node++) {
        const Function *callee = symbols_function(symbols, shape->function[node]);
        const Function *caller = symbols_function(symbols, shape->function[shape->parent[node]]);
        bool enters = callee->diagnosis == diagnosis && caller->diagnosis != diagnosis && caller->kind == FUNCTION_CODE;
        if (is_stack ? caller->diagnosis == diagnosis : enters)
            vec_push(&nodes, node);
    }
    FlatRows rows = flat_sum_nodes(analysis, &nodes, !is_stack);
    vec_free(&nodes);
    return rows;
}

const char *problems_module_name(const Profile *profile, DiagnosisId diagnosis) {
    ModuleId module = profile->symbols->diagnoses.items[diagnosis].module;
    return module == NO_ID ? "" : recording_text(profile->recording, profile->recording->modules.items[module].name);
}

bool problems_mostly_broken(const Analysis *analysis) {
    return (analysis_event(analysis)->flags & EVENT_KNOWS_ROOTS) &&
           analysis->coverage.complete < analysis->coverage.weight / 2;
}
