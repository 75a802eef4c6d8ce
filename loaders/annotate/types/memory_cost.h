// What `perf mem` says of a set of accesses: how long they took, and which level of memory served them.
#pragma once

#include "core/model/recording.h"

typedef enum {
    LEVEL_L1,
    LEVEL_FILL_BUFFER,
    LEVEL_L2,
    LEVEL_L3,
    LEVEL_RAM,
    LEVEL_REMOTE,
    LEVEL_L1_MISS, // All that is known of a store that missed.
    LEVEL_OTHER,
    LEVEL_COUNT
} MemoryLevel;

// Sums of sample weights. Zeroed, it says nothing.
typedef struct {
    double timed, cycles; // The weight that has a latency, and the latencies times their weights.
    double levels[LEVEL_COUNT];
} MemoryCost;

void memory_cost_add_sample(MemoryCost *cost, const MemoryAccess *access, double weight);
void memory_cost_add(MemoryCost *cost, const MemoryCost *more);

const char *memory_level_name(MemoryLevel level);

// Adds "212 cycles, RAM 80%, L3 20%"; nothing if nothing is known.
void memory_cost_describe(const MemoryCost *cost, StrBuf *out);
