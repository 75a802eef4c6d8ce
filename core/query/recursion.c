#include "core/query/recursion.h"

#include "core/base/sorted.h"

#define NEAR_STEPS 32
#define MOST_INLINED_STEPS 256
#define PRIME ((UINT64_C(1) << 61) - 1)
#define BASE UINT64_C(0x1e3779b97f4a7c15)

Recursion recursion_new(const Shape *old, size_t function_count) {
    return (Recursion){old, .innermost = ids_new(function_count)};
}

// The jumps are those of a skew-binary list.
static void add_place(Ancestries *places, NodeId parent) {
    Ancestry place = {0, parent, 0};
    if (parent != NO_ID) {
        Ancestry above = *vec_at(places, parent), far = places->items[above.jump];
        bool is_even = above.depth - far.depth == far.depth - places->items[far.jump].depth;
        place = (Ancestry){above.depth + 1, parent, is_even ? far.jump : parent};
    }
    vec_push(places, place);
}

// An ancestor's id is below its descendants'. Most trees are too shallow to be worth the jumps.
static bool holds(Recursion *recursion, const Draft *draft, NodeId ancestor, NodeId node) {
    for (int step = 0; step < NEAR_STEPS && node > ancestor; step++)
        node = draft->items[node].parent;
    while (node > ancestor && recursion->places.count < draft->count)
        add_place(&recursion->places, draft->items[recursion->places.count].parent);
    while (node > ancestor) {
        NodeId jump = recursion->places.items[node].jump;
        node = jump >= ancestor ? jump : draft->items[node].parent;
    }
    return node == ancestor;
}

// A compiler that splits a function shows one part as inlined into the other, or as called by it. And functions that
// share a name may be inlined into each other. Neither is a recursion.
static bool is_called_again(const Shape *shape, NodeId outer, NodeId node) {
    bool is_outer_inlined = shape->flags[outer] & FRAME_INLINED;
    bool starts_run = shape->function[shape->parent[outer]] != shape->function[outer];
    if (shape->parent[node] == outer && is_outer_inlined && starts_run)
        return false;
    for (int step = 0; step < MOST_INLINED_STEPS && node != outer && (shape->flags[node] & FRAME_INLINED); step++)
        node = shape->parent[node];
    return node != outer;
}

static void close_calls_before(Recursion *recursion, NodeId node) {
    const Shape *old = recursion->old;
    while (recursion->path.count && node >= old->end[vec_last(&recursion->path).node]) {
        OpenCall closed = vec_pop(&recursion->path);
        recursion->innermost[old->function[closed.node]] = closed.outer;
    }
}

OpenCall recursion_visit(Recursion *recursion, const Draft *draft, NodeId node, NodeId parent) {
    close_calls_before(recursion, node);
    uint32_t *innermost = &recursion->innermost[recursion->old->function[node]];
    NodeId fresh = (NodeId)draft->count;
    OpenCall call = {node, .lands = fresh, .outermost = fresh, .newest = fresh, .outer = *innermost, .depth = 1};
    if (call.outer != NO_ID && parent != NO_ID) {
        OpenCall outer = *vec_at(&recursion->path, call.outer);
        call.outermost = outer.outermost;
        call.newest = vec_last(&recursion->path).newest;
        call.depth = outer.depth + 1;
        call.recurses = outer.recurses || is_called_again(recursion->old, outer.node, node);
        if (outer.lands >= call.newest && holds(recursion, draft, outer.lands, parent))
            call.lands = outer.lands;
    }
    *innermost = (uint32_t)recursion->path.count;
    vec_push(&recursion->path, call);
    return call;
}

void recursion_free(Recursion *recursion) {
    vec_free(&recursion->path);
    free(recursion->innermost);
    vec_free(&recursion->places);
}

static uint64_t multiply(uint64_t a, uint64_t b) {
    __extension__ unsigned __int128 product = (unsigned __int128)a * b;
    return (((uint64_t)product & PRIME) + (uint64_t)(product >> 61)) % PRIME;
}

CallerIndex caller_index_new(const Shape *shape) {
    CallerIndex index = {.hashes = memory_zeroed(shape->count, sizeof(uint64_t)),
                         .powers = memory_alloc(shape->count, sizeof(uint64_t))};
    for (NodeId node = 0; node < shape->count; node++) {
        add_place(&index.places, shape->parent[node]);
        index.powers[node] = node ? multiply(index.powers[node - 1], BASE) : 1;
        if (node)
            index.hashes[node] = (multiply(index.hashes[shape->parent[node]], BASE) + shape->function[node]) % PRIME;
    }
    return index;
}

NodeId caller_index_up(const CallerIndex *index, NodeId node, uint32_t steps) {
    const Ancestry *places = index->places.items;
    for (uint32_t depth = places[node].depth - steps; places[node].depth > depth;)
        node = places[places[node].jump].depth >= depth ? places[node].jump : places[node].parent;
    return node;
}

static uint64_t hash_of_callers(const CallerIndex *index, NodeId node, uint32_t count) {
    NodeId first = index->places.items[node].parent;
    uint64_t beyond = multiply(index->hashes[caller_index_up(index, first, count)], index->powers[count]);
    return (index->hashes[first] + PRIME - beyond) % PRIME;
}

uint32_t caller_index_agreement(const CallerIndex *index, NodeId a, NodeId b) {
    uint32_t most = MIN(index->places.items[a].depth, index->places.items[b].depth) - 1;
    if (hash_of_callers(index, a, most) == hash_of_callers(index, b, most))
        return most;
    return (uint32_t)sorted_rank(
        most, i, hash_of_callers(index, a, (uint32_t)i + 1) == hash_of_callers(index, b, (uint32_t)i + 1));
}

void caller_index_free(CallerIndex *index) {
    vec_free(&index->places);
    free(index->hashes);
    free(index->powers);
}
