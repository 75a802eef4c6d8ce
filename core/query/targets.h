// Which functions a search, a group or a transform is about. A search is a smart-case regular expression for the name,
// and any of the terms module:PATTERN, file:PATTERN and is:unresolved. All parts must hold.
#pragma once

#include "core/base/progress.h"
#include "core/query/query.h"

// Fails for a bad pattern or an unknown term.
bool targets_check_search(const char *text, Error *error);

// Both give a flag for each function, released with free(); or NULL for a bad pattern, or when cancelled.
bool *targets_search(const Symbols *symbols, const char *text, Progress *progress, Error *error);
bool *targets_find(const Symbols *symbols, const Transform *transform, Error *error);

// The group that a function belongs to. The text is borrowed from the symbols.
Str targets_group_name(const Symbols *symbols, FunctionId id, Grouping grouping);

static inline bool targets_is_gap(const Function *function) {
    return function->kind == FUNCTION_UNRESOLVED || function->kind == FUNCTION_BROKEN;
}
