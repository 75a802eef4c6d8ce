// A user's POSIX extended regular expression. Smart-case: it ignores case unless it holds a capital letter.
// It also matches its own text.
#pragma once

#include "core/base/error.h"

typedef struct Pattern Pattern;

// Returns NULL, with the reason, for a bad expression.
Pattern *pattern_compile(const char *expression, Error *error);
bool pattern_matches(const Pattern *pattern, const char *text);
void pattern_free(Pattern *pattern);
