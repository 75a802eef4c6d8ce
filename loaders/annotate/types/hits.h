// The samples of one function, summed by the place in it that they were at.
#pragma once

#include "core/query/analysis.h"
#include "loaders/annotate/types/memory_cost.h"

typedef struct {
    LocationId location;
    uint32_t level;     // Which of the location's frames is the function's.
    FunctionId callee;  // What was being called there, or NO_ID if the sample was taken there.
    const Frame *owner; // From hits_of_all, where libraries are folded: the innermost of the user's frames, or NULL.
    double weight;
    uint64_t samples;
    MemoryCost memory;
} Hit;

typedef VEC(Hit) Hits;

// Of a series' samples that pass through one of `nodes`, or through any node of the function if there are none. Each
// counts once: at the call that its node stands for or, without nodes, at the innermost one. Released with vec_free.
Hits hits_of_function(const Analysis *analysis, size_t series, FunctionId function, const IdVec *nodes,
                      Progress *progress);

// The same for the innermost location of every sample that the analysis selects.
Hits hits_of_all(const Analysis *analysis, Progress *progress);
