#include "core/query/search.h"

typedef struct {
    float first, second;
    uint32_t id;
} Ranked;

typedef VEC(Ranked) Ranking;

static uint8_t digit_of(const Ranked *entry, unsigned pass) {
    uint32_t bits;
    memcpy(&bits, pass < 4 ? &entry->second : &entry->first, sizeof bits);
    return (uint8_t)(~bits >> (pass % 4 * 8));
}

// A search can match a million nodes, so this is a radix sort: floats that are not negative order as their bits do.
static IdVec take_ranked(Ranking *ranking) {
    Ranked *from = ranking->items, *to = memory_alloc(ranking->count, sizeof *to);
    for (unsigned pass = 0; pass < 8 && ranking->count; pass++) {
        size_t starts[257] = {0};
        for (size_t i = 0; i < ranking->count; i++)
            starts[digit_of(&from[i], pass) + 1]++;
        if (starts[digit_of(from, pass) + 1] == ranking->count)
            continue;
        for (size_t digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < ranking->count; i++)
            to[starts[digit_of(&from[i], pass)]++] = from[i];
        Ranked *sorted = to;
        to = from;
        from = sorted;
    }
    IdVec ids = {0};
    for (size_t i = 0; i < ranking->count; i++)
        vec_push(&ids, from[i].id);
    free(from);
    free(to);
    *ranking = (Ranking){0};
    return ids;
}

static Ranked rank(const Analysis *analysis, FunctionId function, Costs cost, uint32_t id, bool self_first) {
    float total = (float)MAX(cost.main.total, analysis_before(analysis, cost).total);
    if (!self_first)
        return (Ranked){total, 0, id};
    bool is_broken = symbols_function(analysis_symbols(analysis), function)->kind == FUNCTION_BROKEN;
    return (Ranked){is_broken ? total : (float)cost.main.self, total, id};
}

static void collect(const Analysis *analysis, Matches *matches, bool self_first) {
    const Symbols *symbols = analysis_symbols(analysis);
    const Shape *shape = analysis->shape;
    NodeId *covered_until = memory_zeroed(symbols->functions.count, sizeof *covered_until), counted_until = 0;
    Ranking nodes = {0}, functions = {0};
    for (NodeId node = 1; node < shape->count; node++) {
        FunctionId id = shape->function[node];
        if (!matches->matched[id] || node < covered_until[id] || !analysis_node_counts(analysis, node))
            continue;
        if (covered_until[id] == 0)
            vec_push(&functions, rank(analysis, id, analysis_function_cost(analysis, id), id, self_first));
        vec_push(&nodes, rank(analysis, id, analysis_cost(analysis, node), node, self_first));
        matches->weight += node >= counted_until ? analysis->main.weights.total[node] : 0;
        covered_until[id] = shape->end[node];
        counted_until = MAX(counted_until, shape->end[node]);
    }
    free(covered_until);
    matches->functions = take_ranked(&functions);
    matches->nodes = take_ranked(&nodes);
}

bool search_run(const Analysis *analysis, const char *text, Matches *matches, Progress *progress, Error *error) {
    *matches = (Matches){.matched = targets_search(analysis_symbols(analysis), text, progress, error)};
    if (matches->matched)
        collect(analysis, matches, false);
    return matches->matched != NULL;
}

void search_unresolved(const Analysis *analysis, DiagnosisId diagnosis, Matches *matches) {
    const Symbols *symbols = analysis_symbols(analysis);
    *matches = (Matches){.matched = memory_zeroed(symbols->functions.count, sizeof(bool))};
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        const Function *function = symbols_function(symbols, id);
        matches->matched[id] = diagnosis == NO_ID ? targets_is_gap(function) : function->diagnosis == diagnosis;
    }
    collect(analysis, matches, true);
}

void matches_free(Matches *matches) {
    free(matches->matched);
    vec_free(&matches->functions);
    vec_free(&matches->nodes);
    *matches = (Matches){0};
}
