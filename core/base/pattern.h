// A user's regular expression: POSIX extended syntax with Perl's classes and groups, matched by PCRE2 on bytes. It
// ignores case unless it holds a capital letter, and it also matches its own text. Any thread may match.
#pragma once

#include "core/base/error.h"

typedef struct Pattern Pattern;

// Returns NULL, with the reason, for a bad expression.
Pattern *pattern_compile(const char *expression, Error *error);

// Time and memory are limited. Once a match has run past a limit, only the pattern's own text matches, and
// pattern_check fails: ask it before the answers are used. It accepts NULL.
bool pattern_matches(const Pattern *pattern, const char *text);
bool pattern_check(const Pattern *pattern, Error *error);

void pattern_free(Pattern *pattern);
