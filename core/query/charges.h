// A step of an analysis. A sample is charged to the innermost frame of the user's code in its stack, at that frame's
// line, so the charges are disjoint, and recursion, thread pools and callbacks cannot split them. Also where each call
// is made.
#pragma once

#include "core/query/owners.h"
#include "core/query/sample_sums.h"
#include "core/query/transformed_tree.h"

// Where its functions have no lines, a CostlyLine is a whole function.
typedef struct {
    PlaceId place;
    FunctionId function; // Of those that share the line, the costliest.
    FunctionId calls;    // The library function that takes most of it, or NO_ID.
    NodeId node;         // The row that holds most of it: a call into a library, or the user's function.
    uint32_t contexts;   // The nodes of the user's functions that it is summed over.
    double total;
    double in_libraries, in_calls; // The part of the total in any library, and in `calls`.
} CostlyLine;

// The lines that bear on one node. Each is the costliest of its kind, or 0.
typedef struct {
    PlaceId called_at; // In its parent.
    PlaceId own;       // In the function itself, without the user's functions that it calls.
    bool called_elsewhere_too;
} NodeLines;

typedef struct {
    VEC(CostlyLine) costly; // By falling total.
    NodeLines *nodes;       // NULL if the profile has no lines.
    uint8_t *wait_of;       // For each call into a library, the WaitKind of most of its time. NULL but for wall-time.
    uint32_t *rank_of;      // For each place, its index in `costly`, or NO_ID.
} CostlyLines;

// The tree that samples are charged along: the sites of the full tree or, where it has none, its nodes.
typedef struct {
    const FullTree *full;
    const TransformedTree *transformed; // May be NULL.
    SiteTree tree;
    const double *weights;
    const uint8_t *owners;
    // A line's key is its place or, without one, the count of places plus its function.
    uint32_t place_count, key_count;
} ChargedSites;

ChargedSites charges_sites(const Symbols *symbols, const FullTree *full, const SampleSums *sums,
                           const TransformedTree *transformed, const Owners *owners);

// In the full tree.
static inline NodeId charges_node(const ChargedSites *sites, uint32_t site) {
    return sites->tree.node ? sites->tree.node[site] : site;
}

static inline PlaceId charges_place(const ChargedSites *sites, uint32_t site) {
    return sites->tree.place ? sites->tree.place[site] : 0;
}

static inline FunctionId charges_function(const ChargedSites *sites, uint32_t site) {
    return sites->full->shape.function[charges_node(sites, site)];
}

static inline uint32_t charges_key(const ChargedSites *sites, uint32_t site) {
    PlaceId place = charges_place(sites, site);
    return place ? place : sites->place_count + charges_function(sites, site);
}

static inline uint32_t charges_line_key(const ChargedSites *sites, const CostlyLine *line) {
    return line->place ? line->place : sites->place_count + line->function;
}

// The weight of the samples that end at a site, and that the transforms have left.
static inline double charges_weight(const ChargedSites *sites, uint32_t site) {
    if (sites->weights[site] <= 0)
        return 0;
    return transformed_tree_follow(sites->transformed, charges_node(sites, site)) == NO_ID ? 0 : sites->weights[site];
}

// Whether the transforms have left a site's frame.
static inline bool charges_is_left(const ChargedSites *sites, uint32_t site) {
    return transformed_tree_image(transformed_tree_unfolded(sites->transformed), charges_node(sites, site)) != NO_ID;
}

static inline bool charges_is_users(const ChargedSites *sites, uint32_t site) {
    return owner_is_user(sites->owners[charges_function(sites, site)]) && charges_is_left(sites, site);
}

// `transformed` may be NULL.
CostlyLines *charges_find(const Symbols *symbols, const FullTree *full, const SampleSums *sums,
                          const TransformedTree *transformed, const Owners *owners);

// Fills `wait_of`, as a closed row would hide the row within it that gives the kind of the wait.
void charges_find_waits(CostlyLines *lines, const Symbols *symbols, const TransformedTree *folded,
                        const Weights *weights);

// Accepts NULL.
void charges_free(CostlyLines *lines);
