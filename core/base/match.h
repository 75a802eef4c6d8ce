// Matches text against fixed patterns: those of one list, or those of a table of rules. Any thread may match.
#pragma once

#include "core/base/str.h"

// A list that ends with NULL. NULL itself is the empty list.
typedef const char *const *Words;
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef enum {
    MATCH_WHOLE,
    MATCH_START,
    MATCH_END,
    MATCH_ANYWHERE
} Match;

bool match_any(Str text, Match match, Words patterns);

// What the fields and the verdicts mean is up to the table's owner. No pattern is empty.
typedef struct {
    unsigned field;
    Match match;
    unsigned verdict;
    Words patterns;
} MatchRule;

// Set the first two members, in a static variable. The index is made at first use, and kept for the whole run.
typedef struct {
    const MatchRule *rules;
    size_t count;
    struct MatchIndex *_Atomic index;
} MatchTable;

// The verdict of the first rule that matches its field, or `otherwise`. An empty field matches nothing.
unsigned match_verdict(MatchTable *table, const Str *fields, size_t field_count, unsigned otherwise);
