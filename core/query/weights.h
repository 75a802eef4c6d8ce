// What the nodes of a shape cost.
#pragma once

#include "core/query/query.h"
#include "core/query/shape.h"

typedef struct {
    double self, total;
} Cost;

// A row's cost in each series. It is zero in one that the analysis does not have.
typedef union {
    Cost of[MOST_SERIES];
    struct {
        Cost main, other;
    };
} Costs;

// The columns of one series, for each node of a shape.
typedef struct {
    double *self, *total;
    uint64_t *calls;  // NULL unless the event has them.
    uint64_t *memory; // The most in the subtree. NULL unless the event has it.
} Weights;

// How far the picture can be trusted, as weights of the samples that pass the filter, before any transform.
typedef struct {
    double weight;
    double named;    // The innermost frame has a name.
    double complete; // The stack reaches its root. Has meaning only with EVENT_KNOWS_ROOTS.
    double joined;   // Part of the stack was taken from another sample.
    double suspect;  // The innermost name is from a file that may not be the one that ran.
    double inferred; // A name on the stack is a guess.
    uint64_t samples;
} Coverage;

// Zeroed columns without totals.
void weights_init(Weights *weights, size_t count, bool with_calls, bool with_memory);

// Added to a node in a map where a frame was merged into another function: its weight moves, but not its calls.
#define MAP_MERGED 0x80000000u
// Added where the frame stays, but the samples that end at it are left out. NO_ID has this bit too.
#define MAP_EMPTIED 0x40000000u

// Moves own costs to the nodes of `shape` and sums them up the tree. `map` has a node, or NO_ID, for each of the
// `count` rows of `own`; NULL means that the rows are the shape's nodes.
void weights_sum(Weights *sum, const Shape *shape, const Weights *own, const NodeId *map, size_t count, double scale);

void weights_free(Weights *weights);

static inline void costs_add(Costs *sum, Costs more) {
    for (size_t i = 0; i < MOST_SERIES; i++) {
        sum->of[i].self += more.of[i].self;
        sum->of[i].total += more.of[i].total;
    }
}

static inline Costs costs_self_only(Costs cost) {
    return (Costs){.main.self = cost.main.self, .other.self = cost.other.self};
}

static inline bool costs_have_self(Costs cost) {
    return cost.main.self > 0 || cost.other.self > 0;
}

static inline bool costs_have_total(Costs cost) {
    return cost.main.total > 0 || cost.other.total > 0;
}

// A part of the coverage as a share of it. Where there are no samples, none falls short.
static inline double coverage_share(const Coverage *coverage, double part) {
    return coverage->weight > 0 ? part / coverage->weight : 1;
}
