#include "core/query/search.h"

#include "core/base/pattern.h"

typedef struct {
    Pattern *name, *module, *file; // NULL matches anything.
    bool only_unresolved;
} Terms;

static bool set_pattern(Pattern **pattern, Str expression, Error *error) {
    char *text = str_copy(expression);
    pattern_free(*pattern);
    *pattern = pattern_compile(text, error);
    free(text);
    return *pattern != NULL;
}

// "file::open" is a path, not a term.
static bool eat_term(Str *word, const char *prefix) {
    return !str_starts(str_skip(*word, strlen(prefix)), ":") && str_eat(word, prefix);
}

static bool parse_word(Terms *terms, Str word, StrBuf *name, Error *error) {
    if (eat_term(&word, "module:"))
        return set_pattern(&terms->module, word, error);
    if (eat_term(&word, "file:"))
        return set_pattern(&terms->file, word, error);
    if (eat_term(&word, "is:")) {
        // A start of the word is enough, since the search runs while it is being typed.
        terms->only_unresolved = str_equal(word, str_slice(STR("unresolved"), 0, word.len));
        return terms->only_unresolved || error_set(error, "use is:unresolved", "unknown term is:%.*s", STR_ARG(word));
    }
    strbuf_printf(name, "%s%.*s", name->len ? " " : "", STR_ARG(word));
    return true;
}

static bool parse_terms(Terms *terms, Str text, Error *error) {
    StrBuf name = {0};
    bool good = true;
    while (good && text.len)
        good = parse_word(terms, str_cut(&text, ' '), &name, error);
    good = good && (name.len == 0 || set_pattern(&terms->name, str_trim(strbuf_str(&name)), error));
    strbuf_free(&name);
    return good;
}

static bool is_gap(const Function *function) {
    return function->kind == FUNCTION_UNRESOLVED || function->kind == FUNCTION_BROKEN;
}

static bool function_matches(const Symbols *symbols, const Function *function, const Terms *terms) {
    return (!terms->only_unresolved || is_gap(function)) &&
           (!terms->module ||
            (function->module && pattern_matches(terms->module, symbols_text(symbols, function->module)))) &&
           (!terms->file || (function->file && pattern_matches(terms->file, symbols_text(symbols, function->file)))) &&
           (!terms->name || pattern_matches(terms->name, symbols_text(symbols, function->name)));
}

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

static Ranked rank(const Function *function, Cost cost, uint32_t id, bool self_first) {
    float total = (float)MAX(cost.total, cost.total_before);
    if (!self_first)
        return (Ranked){total, 0, id};
    return (Ranked){function->kind == FUNCTION_BROKEN ? total : (float)cost.self, total, id};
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
            vec_push(&functions, rank(symbols_function(symbols, id), analysis->functions[id], id, self_first));
        vec_push(&nodes, rank(symbols_function(symbols, id), analysis_cost(analysis, node), node, self_first));
        matches->weight += node >= counted_until ? analysis->weights.total[node] : 0;
        covered_until[id] = shape->end[node];
        counted_until = MAX(counted_until, shape->end[node]);
    }
    free(covered_until);
    matches->functions = take_ranked(&functions);
    matches->nodes = take_ranked(&nodes);
}

static bool match_functions(const Symbols *symbols, const Terms *terms, bool *matched, Progress *progress) {
    progress_begin(progress, "Searching", symbols->functions.count);
    for (FunctionId id = FUNCTION_ROOT + 1; id < symbols->functions.count; id++) {
        if (id % 256 == 0 && !progress_set(progress, id))
            return false;
        matched[id] = function_matches(symbols, symbols_function(symbols, id), terms);
    }
    return true;
}

static void terms_free(Terms *terms) {
    pattern_free(terms->name);
    pattern_free(terms->module);
    pattern_free(terms->file);
}

bool search_check(const char *text, Error *error) {
    Terms terms = {0};
    bool good = parse_terms(&terms, str_trim(str_from(text)), error);
    terms_free(&terms);
    return good;
}

bool *search_functions(const Symbols *symbols, const char *text, Progress *progress, Error *error) {
    bool *matched = memory_zeroed(symbols->functions.count, sizeof *matched);
    Terms terms = {0};
    bool good = parse_terms(&terms, str_trim(str_from(text)), error);
    if (good && (terms.name || terms.module || terms.file || terms.only_unresolved))
        good = (match_functions(symbols, &terms, matched, progress) || error_set_cancelled(error)) &&
               pattern_check(terms.name, error) && pattern_check(terms.module, error) &&
               pattern_check(terms.file, error);
    terms_free(&terms);
    if (good)
        return matched;
    free(matched);
    return NULL;
}

bool search_run(const Analysis *analysis, const char *text, Matches *matches, Progress *progress, Error *error) {
    *matches = (Matches){.matched = search_functions(analysis_symbols(analysis), text, progress, error)};
    if (matches->matched)
        collect(analysis, matches, false);
    return matches->matched != NULL;
}

void search_unresolved(const Analysis *analysis, DiagnosisId diagnosis, Matches *matches) {
    const Symbols *symbols = analysis_symbols(analysis);
    *matches = (Matches){.matched = memory_zeroed(symbols->functions.count, sizeof(bool))};
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        const Function *function = symbols_function(symbols, id);
        matches->matched[id] = diagnosis == NO_ID ? is_gap(function) : function->diagnosis == diagnosis;
    }
    collect(analysis, matches, true);
}

void matches_free(Matches *matches) {
    free(matches->matched);
    vec_free(&matches->functions);
    vec_free(&matches->nodes);
    *matches = (Matches){0};
}
