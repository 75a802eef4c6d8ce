// A graph of callers and callees with exact costs, and how it becomes stacks.
//
// The graph does not say what a function did for each of its callers. Its costs are divided among them in proportion
// to what each call cost, and every frame that depends on such a division is marked as inferred. The own cost of each
// function and line, and the calls of each pair, still add up exactly.
#pragma once

#include "loaders/formats/common/format.h"

typedef struct {
    StrId file; // A builder string.
    uint32_t line;
} GraphPlace;

// What a function spent at one line itself, or in its calls of one callee from there.
typedef struct {
    uint32_t function, callee; // `callee` is NO_ID for own cost.
    GraphPlace place;
    uint64_t calls;
} GraphRow;

// What one event cost in each row. Rows past the end cost nothing.
typedef VEC(double) GraphCosts;

// Zeroed, it is empty and ready.
typedef struct {
    VEC(Location) functions;
    VEC(GraphRow) rows;
    HashIndex row_index;
} CostGraph;

// Finds the row, or adds it.
uint32_t call_graph_row(CostGraph *graph, uint32_t function, uint32_t callee, GraphPlace place);

// Adds the samples of one event. Fails when cancelled or past a limit.
bool call_graph_emit(const CostGraph *graph, const GraphCosts *costs, EventId event, ThreadId thread, const Load *load,
                     Error *error);

void call_graph_free(CostGraph *graph);
