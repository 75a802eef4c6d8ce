// Finds the functions that match a search, as targets.h describes it, and their places in the tree.
#pragma once

#include "core/query/analysis.h"
#include "core/query/targets.h"

// A zeroed Matches is empty.
typedef struct {
    bool *matched;   // For each function, whether or not it has weight.
    IdVec functions; // Those with weight, costliest first.
    IdVec nodes;     // Their nodes, costliest first, without those below another call of the same function.
    double weight;   // Of the samples that pass through any match, each counted once.
} Matches;

// Fails for a bad pattern, or when cancelled. No match is not a failure.
bool search_run(const Analysis *analysis, const char *text, Matches *matches, Progress *progress, Error *error);

// The unnamed frames and the roots of broken stacks: all of them with NO_ID, or those of one diagnosis. Unnamed nodes
// rank by self cost first, so that an unnamed entry point does not lead.
void search_unresolved(const Analysis *analysis, DiagnosisId diagnosis, Matches *matches);

void matches_free(Matches *matches);
