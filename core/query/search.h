// Finds functions and their places in the tree. A search is a smart-case regular expression for the name, and any of
// the terms module:PATTERN, file:PATTERN and is:unresolved. All parts must hold.
#pragma once

#include "core/query/analysis.h"

// A zeroed Matches is empty.
typedef struct {
    bool *matched;   // For each function, whether or not it has weight.
    IdVec functions; // Those with weight, costliest first.
    IdVec nodes;     // Their nodes, costliest first, without those below another call of the same function.
    double weight;   // Of the samples that pass through any match, each counted once.
} Matches;

// Fails for a bad pattern or an unknown term.
bool search_check(const char *text, Error *error);

// A flag for each function, released with free(); or NULL for a bad pattern, or when cancelled.
bool *search_functions(const Symbols *symbols, const char *text, Progress *progress, Error *error);

// Fails for a bad pattern, or when cancelled. No match is not a failure.
bool search_run(const Analysis *analysis, const char *text, Matches *matches, Progress *progress, Error *error);

// The unnamed frames and the roots of broken stacks: all of them with NO_ID, or those of one diagnosis. Unnamed nodes
// rank by self cost first, so that an unnamed entry point does not lead.
void search_unresolved(const Analysis *analysis, DiagnosisId diagnosis, Matches *matches);

void matches_free(Matches *matches);
