#include "core/query/problems.h"

#define NOTABLE_SHARE 0.005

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
    return cause_class(cause) == CAUSE_CLASS_STACK || cause == CAUSE_INTERPRETER ? cost.total : cost.self;
}

// For each diagnosis, the first of the same cause and module name. Released with free().
static DiagnosisId *find_duplicates(const Profile *profile) {
    const Symbols *symbols = profile->symbols;
    DiagnosisId *first = ids_new(symbols->diagnoses.count);
    IdMap seen = {0};
    for (DiagnosisId id = 0; id < symbols->diagnoses.count; id++) {
        const Diagnosis *diagnosis = &symbols->diagnoses.items[id];
        StrId name = diagnosis->module == NO_ID ? 0 : profile->recording->modules.items[diagnosis->module].name;
        first[id] = idmap_intern(&seen, hash_pair(diagnosis->cause, name), id);
    }
    idmap_free(&seen);
    return first;
}

// Each diagnosis counts for `listed_as` of it, or for itself if that is NULL.
static Problems sum_problems(const Analysis *analysis, const DiagnosisId *listed_as) {
    const Symbols *symbols = analysis_symbols(analysis);
    DiagnosisId *keys = ids_new(symbols->functions.count);
    uint32_t *affected = memory_zeroed(symbols->diagnoses.count, sizeof *affected);
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        DiagnosisId own = symbols_function(symbols, id)->diagnosis;
        keys[id] = own != NO_ID && listed_as ? listed_as[own] : own;
        if (keys[id] != NO_ID && analysis->main.functions[id].total > 0)
            affected[keys[id]]++;
    }
    Cost *costs = analysis_sum_by(analysis, MAIN_SERIES, keys, symbols->diagnoses.count);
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

Problems problems_rank_files(const Analysis *analysis) {
    return sum_problems(analysis, NULL);
}

// The user's own modules move up to just before the first of the system's, unless they are on next to no stack.
static void put_own_first(const Analysis *analysis, Problems *problems) {
    const Diagnosis *diagnoses = analysis_symbols(analysis)->diagnoses.items;
    size_t place = 0;
    while (place < problems->count && diagnoses[problems->items[place].diagnosis].origin != ORIGIN_SYSTEM)
        place++;
    for (size_t i = place; i < problems->count; i++) {
        Problem problem = problems->items[i];
        if (diagnoses[problem.diagnosis].origin != ORIGIN_OWN ||
            problem.total < NOTABLE_SHARE * analysis_selected(analysis))
            continue;
        memmove(problems->items + place + 1, problems->items + place, (i - place) * sizeof problem);
        problems->items[place++] = problem;
    }
}

Problems problems_rank(const Analysis *analysis) {
    size_t count = analysis_symbols(analysis)->diagnoses.count;
    DiagnosisId *listed_as = find_duplicates(analysis->profile), *costliest = ids_new(count);
    Problems problems = problems_rank_files(analysis);
    bool merges = false;
    for (size_t i = 0; i < problems.count; i++) {
        DiagnosisId *slot = &costliest[listed_as[problems.items[i].diagnosis]];
        if (*slot == NO_ID)
            *slot = problems.items[i].diagnosis;
        else
            merges = true;
    }
    if (merges) {
        for (DiagnosisId id = 0; id < count; id++)
            listed_as[id] = costliest[listed_as[id]];
        vec_free(&problems);
        problems = sum_problems(analysis, listed_as);
    }
    put_own_first(analysis, &problems);
    free(listed_as);
    free(costliest);
    return problems;
}

bool problems_same(const Profile *profile, DiagnosisId a, DiagnosisId b) {
    if (a == NO_ID || b == NO_ID || a == b)
        return a == b;
    return profile->symbols->diagnoses.items[a].cause == profile->symbols->diagnoses.items[b].cause &&
           strcmp(problems_module_name(profile, a), problems_module_name(profile, b)) == 0;
}

FlatRows problems_neighbours(const Analysis *analysis, DiagnosisId diagnosis) {
    const Symbols *symbols = analysis_symbols(analysis);
    const Shape *shape = analysis->shape;
    bool is_stack = cause_class(symbols->diagnoses.items[diagnosis].cause) == CAUSE_CLASS_STACK;
    IdVec nodes = {0};
    for (NodeId node = 1; node < shape->count; node++) {
        const Function *callee = symbols_function(symbols, shape->function[node]);
        const Function *caller = symbols_function(symbols, shape->function[shape->parent[node]]);
        bool is_within = problems_same(analysis->profile, caller->diagnosis, diagnosis);
        bool enters_gap = !is_within && caller->kind == FUNCTION_CODE &&
                          problems_same(analysis->profile, callee->diagnosis, diagnosis);
        if (is_stack ? is_within : enters_gap)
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
           analysis->main.coverage.complete < analysis->main.coverage.weight / 2;
}

void problems_keep_order(const Problems *earlier, Problems *problems) {
    size_t placed = 0;
    for (size_t old = 0; old < earlier->count; old++) {
        size_t at = placed;
        while (at < problems->count && problems->items[at].diagnosis != earlier->items[old].diagnosis)
            at++;
        if (at == problems->count)
            continue;
        Problem found = problems->items[at];
        memmove(&problems->items[placed + 1], &problems->items[placed], (at - placed) * sizeof found);
        problems->items[placed++] = found;
    }
}
