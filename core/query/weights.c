#include "core/query/weights.h"

void weights_init(Weights *weights, size_t count, bool with_calls, bool with_memory) {
    *weights = (Weights){.self = memory_zeroed(count, sizeof(double)),
                         .calls = with_calls ? memory_zeroed(count, sizeof(uint64_t)) : NULL,
                         .memory = with_memory ? memory_zeroed(count, sizeof(uint64_t)) : NULL};
}

static void sum_upwards(const Shape *shape, Weights *weights) {
    weights->total = memory_alloc(shape->count, sizeof(double));
    memcpy(weights->total, weights->self, shape->count * sizeof(double));
    for (NodeId node = shape->count; node-- > 1;) {
        NodeId parent = shape->parent[node];
        if (!starts_parallel(shape->flags[node], shape->flags[parent]))
            weights->total[parent] += weights->total[node];
        if (weights->memory)
            weights->memory[parent] = MAX(weights->memory[parent], weights->memory[node]);
    }
}

void weights_sum(Weights *sum, const Shape *shape, const Weights *own, const NodeId *map, size_t count, double scale) {
    weights_init(sum, shape->count, own->calls, own->memory);
    for (size_t row = 0; row < count; row++) {
        NodeId target = map ? map[row] : (NodeId)row, node = target & ~MAP_MERGED;
        if (target & MAP_EMPTIED)
            continue;
        sum->self[node] += own->self[row] * scale;
        if (own->calls && target == node)
            sum->calls[node] += own->calls[row];
        if (own->memory)
            sum->memory[node] = MAX(sum->memory[node], own->memory[row]);
    }
    sum_upwards(shape, sum);
}

void weights_free(Weights *weights) {
    free(weights->self);
    free(weights->total);
    free(weights->calls);
    free(weights->memory);
    *weights = (Weights){0};
}
