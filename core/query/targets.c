#include "core/query/targets.h"

#include "core/query/search.h"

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
        matched = search_functions(symbols, transform->name, NULL, error);
        if (!matched)
            return NULL;
    }
    bool *targets = memory_zeroed(symbols->functions.count, sizeof *targets);
    for (FunctionId id = FUNCTION_ROOT + 1; id < symbols->functions.count; id++)
        targets[id] = is_target(symbols, id, transform, matched);
    free(matched);
    return targets;
}
