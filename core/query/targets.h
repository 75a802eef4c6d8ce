// Which functions a transform is about.
#pragma once

#include "core/base/error.h"
#include "core/query/query.h"

// A flag for each function, released with free(); or NULL for a bad pattern.
bool *targets_find(const Symbols *symbols, const Transform *transform, Error *error);
