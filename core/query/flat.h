// Costs summed over the whole tree. Whatever a row stands for, a sample counts in its total once.
#pragma once

#include "core/query/analysis.h"
#include "core/query/targets.h"

typedef enum {
    SORT_SELF, // In a diff, by the size of the change; likewise SORT_TOTAL.
    SORT_TOTAL,
    SORT_NAME,
    SORT_MODULE,
    SORT_CALLS,
    SORT_SECOND // By the self cost in an event that is shown beside the main one. It only breaks ties.
} FlatSort;

typedef struct {
    Str name;            // Borrowed from the analysis.
    FunctionId function; // Of a group, its member with the most self cost.
    uint32_t members;
    Costs cost;
    uint64_t calls, memory;
} FlatRow;

typedef VEC(FlatRow) FlatRows;

// The rows that have weight, by falling self. Headings such as processes are left out. Where libraries
// are folded, a call into one has all its cost as its own, and the functions inside have no rows. Released with
// vec_free.
FlatRows flat_rows(const Analysis *analysis, Grouping grouping);
void flat_sort(const Analysis *analysis, FlatRows *rows, FlatSort sort);

// Puts rows in the order that those of the same names have in `earlier`, and new ones last. Those that have no cost any
// more stay too, so that no row moves.
void flat_keep_order(const Analysis *was, const FlatRows *earlier, const Analysis *analysis, Grouping grouping,
                     FlatRows *rows);

// Direct callers and callees, by falling total. A row's total is the weight of the samples that hold that call.
FlatRows flat_callers(const Analysis *analysis, FunctionId function);
FlatRows flat_callees(const Analysis *analysis, FunctionId function);

// Sums nodes, which must be in preorder, by their function or by their caller's; by falling total.
FlatRows flat_sum_nodes(const Analysis *analysis, const IdVec *nodes, bool by_caller);
