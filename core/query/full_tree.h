// The first step of an analysis: the tree of all the samples of its series, before filters and transforms.
#pragma once

#include "core/base/progress.h"
#include "core/query/query.h"
#include "core/query/shape.h"

// What is true of a sample's stack.
enum {
    STACK_UNNAMED = 1 << 0, // At its innermost frame.
    STACK_BROKEN = 1 << 1,
    STACK_JOINED = 1 << 2,
    STACK_PARALLEL = 1 << 3,
    STACK_INFERRED = 1 << 4,
    STACK_SUSPECT = 1 << 5, // At its innermost frame.
    STACK_STATES = 1 << 6,
};

typedef struct {
    const Event *event; // NULL if the query has no such series.
    NodeId *nodes;      // For each sample.
    uint32_t *sites;    // For each sample. Only in the main series and a baseline, and only if there are sites.
    uint8_t *states;    // For each sample.
    bool *idle;         // For each sample: see idle_waits.h. NULL if there are no such waits.
    double idle_weight;
} FullTreeSide;

// The same tree, but a function has a site for each line at which it was met. A parent comes before its children.
typedef struct {
    uint32_t count;
    uint32_t *parent;
    NodeId *node;
    PlaceId *place;
} SiteTree;

// It borrows from the profile.
typedef struct {
    atomic_uint references;
    Shape shape;
    FullTreeSide sides[MOST_SERIES];
    uint32_t *name_ranks; // For each function.
    FunctionId *alias;    // For each function: see align.h. NULL outside a diff.

    // Both are empty unless the query asks for lines and the profile has some.
    SiteTree sites;
    VEC(SourcePlace) places;
} FullTree;

// The function whose rows a frame's function has.
static inline FunctionId full_tree_function(const FullTree *full, FunctionId function) {
    return full->alias ? full->alias[function] : function;
}

// Returns NULL when cancelled.
FullTree *full_tree_build(const Profile *profile, const Query *query, Progress *progress);

// Whether two queries of one profile have the same full tree.
bool full_tree_is_shared(const Query *a, const Query *b);

FullTree *full_tree_retain(FullTree *full);
void full_tree_release(FullTree *full);
