#include "core/query/weights.h"

Weights weights_new(size_t count, bool with_calls, bool with_memory) {
    return (Weights){.self = memory_zeroed(count, sizeof(double)),
                     .calls = with_calls ? memory_zeroed(count, sizeof(uint64_t)) : NULL,
                     .memory = with_memory ? memory_zeroed(count, sizeof(uint64_t)) : NULL};
}

static void sum_upwards(const Shape *shape, Weights *weights) {
    weights->total = memory_alloc(shape->count, sizeof(double));
    memcpy(weights->total, weights->self, shape->count * sizeof(double));
    for (NodeId node = shape->count; node-- > 1;) {
        NodeId parent = shape->parent[node];
        if (!(shape->flags[node] & ~shape->flags[parent] & FRAME_PARALLEL))
            weights->total[parent] += weights->total[node];
        if (weights->memory)
            weights->memory[parent] = MAX(weights->memory[parent], weights->memory[node]);
    }
}

Weights weights_sum(const Shape *shape, const Weights *own, const NodeId *map, size_t count, double scale) {
    Weights weights = weights_new(shape->count, own->calls, own->memory);
    for (size_t row = 0; row < count; row++) {
        NodeId node = map ? map[row] & ~MAP_MERGED : (NodeId)row;
        if (map && map[row] == NO_ID)
            continue;
        weights.self[node] += own->self[row] * scale;
        if (weights.calls && own->calls && !(map && (map[row] & MAP_MERGED)))
            weights.calls[node] += own->calls[row];
        if (weights.memory && own->memory)
            weights.memory[node] = MAX(weights.memory[node], own->memory[row]);
    }
    sum_upwards(shape, &weights);
    return weights;
}

void weights_free(Weights *weights) {
    free(weights->self);
    free(weights->total);
    free(weights->calls);
    free(weights->memory);
    *weights = (Weights){0};
}
