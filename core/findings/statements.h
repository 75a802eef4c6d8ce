// The statements of the user's code that are worth changing. A statement's total is all that runs under it. One whose
// cost gathers again further down only passes it on, and gives way. One below which the cost scatters counts in full,
// and is a call to make less often. docs/your-code.md gives the rules.
#pragma once

#include "core/query/analysis.h"

// Gives a line of the source, without the space around it, or nothing. The text lasts as long as the context.
typedef struct {
    Str (*read)(void *context, FunctionId function, SourcePlace place);
    void *context;
} LineReader;

// Where its function has no lines, a Statement is that whole function, which for a call is `calls` too.
typedef struct {
    PlaceId place;
    FunctionId function;
    bool is_call;     // Most of it lies in the user's functions that it calls, other than a wrapper.
    FunctionId calls; // The function that takes most of it, or NO_ID.
    NodeId node;      // The row that holds most of it.
    double total;
    double largest_below; // For a call: the most that one line below it holds.
} Statement;

typedef VEC(Statement) Statements;

// By falling total. A call's total overlaps those of the statements below it. The analysis must have its lines.
// Released with vec_free.
Statements statements_rank(const Analysis *analysis, LineReader source);
