#include "core/query/targets.h"

#include "core/base/pattern.h"
#include "core/model/name_parts.h"

Str targets_group_name(const Symbols *symbols, FunctionId id, Grouping grouping) {
    const Function *function = symbols_function(symbols, id);
    Str name = strpool_str(&symbols->strings, function->name);
    switch (grouping) {
    case GROUP_MODULE:
        return function->module ? strpool_str(&symbols->strings, function->module) : STR("[no module]");
    case GROUP_FILE:
        return function->file ? strpool_str(&symbols->strings, function->file) : STR("[no source file]");
    case GROUP_NAMESPACE:
        name = function->kind == FUNCTION_CODE ? name_namespace(name) : STR("");
        return name.len ? name : STR("[no namespace]");
    case GROUP_FUNCTION:
        break;
    }
    return name;
}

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

// A function that has no module or file matches no pattern for that.
static bool term_matches(const Symbols *symbols, const Pattern *pattern, StrId text) {
    return !pattern || (text && pattern_matches(pattern, symbols_text(symbols, text)));
}

static bool function_matches(const Symbols *symbols, const Function *function, const Terms *terms) {
    if (terms->only_unresolved && !targets_is_gap(function))
        return false;
    if (!term_matches(symbols, terms->module, function->module) || !term_matches(symbols, terms->file, function->file))
        return false;
    return !terms->name || pattern_matches(terms->name, symbols_text(symbols, function->name));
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

bool targets_check_search(const char *text, Error *error) {
    Terms terms = {0};
    bool good = parse_terms(&terms, str_trim(str_from(text)), error);
    terms_free(&terms);
    return good;
}

bool *targets_search(const Symbols *symbols, const char *text, Progress *progress, Error *error) {
    bool *matched = memory_zeroed(symbols->functions.count, sizeof *matched);
    Terms terms = {0};
    bool good = parse_terms(&terms, str_trim(str_from(text)), error);
    bool has_terms = terms.name || terms.module || terms.file || terms.only_unresolved;
    if (good && has_terms && !match_functions(symbols, &terms, matched, progress))
        good = error_set_cancelled(error);
    good = good && pattern_check(terms.name, error) && pattern_check(terms.module, error) &&
           pattern_check(terms.file, error);
    terms_free(&terms);
    if (good)
        return matched;
    free(matched);
    return NULL;
}

static bool is_target(const Symbols *symbols, FunctionId id, const Transform *transform, const bool *matched) {
    const Function *function = symbols_function(symbols, id);
    Str name = strpool_str(&symbols->strings, function->name),
        module = strpool_str(&symbols->strings, function->module);
    switch (transform->kind) {
    case TRANSFORM_FOCUS:
    case TRANSFORM_MERGE:
    case TRANSFORM_DROP:
        return str_is(name, transform->name) && str_is(module, transform->module);
    case TRANSFORM_COLLAPSE_MODULE:
    case TRANSFORM_KEEP_MODULE:
        return function_is_code(function) && str_is(module, transform->module);
    case TRANSFORM_COLLAPSE_RECURSION:
        return function_is_code(function);
    case TRANSFORM_HIDE_KERNEL:
        return function_is_code(function) && (function->flags & FRAME_KERNEL);
    case TRANSFORM_KEEP_MATCHING:
    case TRANSFORM_HIDE_MATCHING:
        return (function_is_code(function) || function->kind == FUNCTION_LABEL) && matched && matched[id];
    }
    return false;
}

bool *targets_find(const Symbols *symbols, const Transform *transform, Error *error) {
    bool *matched = NULL;
    if (transform->kind == TRANSFORM_KEEP_MATCHING || transform->kind == TRANSFORM_HIDE_MATCHING) {
        matched = targets_search(symbols, transform->name, NULL, error);
        if (!matched)
            return NULL;
    }
    bool *targets = memory_zeroed(symbols->functions.count, sizeof *targets);
    for (FunctionId id = FUNCTION_ROOT + 1; id < symbols->functions.count; id++)
        targets[id] = is_target(symbols, id, transform, matched);
    free(matched);
    return targets;
}
