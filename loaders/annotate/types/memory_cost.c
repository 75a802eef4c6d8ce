#include "loaders/annotate/types/memory_cost.h"

#include "core/model/units.h"

// The fields of perf_mem_data_src, which has an old set of flags for the level and a newer number.
enum {
    FLAGS_SHIFT = 5,
    FLAGS_MASK = 0x3fff,
    FLAG_NOT_AVAILABLE = 0x1,
    FLAG_HIT = 0x2,
    FLAG_MISS = 0x4,
    FLAG_L1 = 0x8,
    FLAGS_REMOTE = 0xf00,
    NUMBER_SHIFT = 33,
    NUMBER_MASK = 0xf,
    NUMBER_NOT_AVAILABLE = 0xf,
    REMOTE_SHIFT = 37
};

// Returns LEVEL_COUNT if the source does not say.
static MemoryLevel level_of(uint64_t source) {
    static const uint8_t numbers[] = {
        [LEVEL_L1] = 0x1, [LEVEL_FILL_BUFFER] = 0xc, [LEVEL_L2] = 0x2, [LEVEL_L3] = 0x3, [LEVEL_RAM] = 0xd};
    uint64_t flags = source >> FLAGS_SHIFT & FLAGS_MASK, number = source >> NUMBER_SHIFT & NUMBER_MASK;
    number = number == NUMBER_NOT_AVAILABLE ? 0 : number;
    if (!number && !(flags & ~(uint64_t)FLAG_NOT_AVAILABLE))
        return LEVEL_COUNT;
    if (source >> REMOTE_SHIFT & 1 || flags & FLAGS_REMOTE)
        return LEVEL_REMOTE;
    if (flags & FLAG_MISS && !(flags & FLAG_HIT))
        return flags & FLAG_L1 || number == numbers[LEVEL_L1] ? LEVEL_L1_MISS : LEVEL_OTHER;
    for (MemoryLevel level = LEVEL_L1; level <= LEVEL_RAM; level++)
        if (number ? number == numbers[level] : flags >> level & FLAG_L1)
            return level;
    return LEVEL_OTHER;
}

void memory_cost_add_sample(MemoryCost *cost, const MemoryAccess *access, double weight) {
    if (access->latency) {
        cost->timed += weight;
        cost->cycles += weight * access->latency;
    }
    MemoryLevel level = level_of(access->source);
    if (level != LEVEL_COUNT)
        cost->levels[level] += weight;
}

void memory_cost_add(MemoryCost *cost, const MemoryCost *more) {
    cost->timed += more->timed;
    cost->cycles += more->cycles;
    for (size_t i = 0; i < LEVEL_COUNT; i++)
        cost->levels[i] += more->levels[i];
}

const char *memory_level_name(MemoryLevel level) {
    static const char *const names[LEVEL_COUNT] = {"L1", "LFB", "L2", "L3", "RAM", "remote", "L1-miss", "other"};
    return names[level];
}

void memory_cost_describe(const MemoryCost *cost, StrBuf *out) {
    size_t start = out->len;
    if (cost->timed > 0)
        strbuf_printf(out, "%.0f cycles", cost->cycles / cost->timed);
    MemoryCost left = *cost;
    double whole = 0;
    for (size_t i = 0; i < LEVEL_COUNT; i++)
        whole += cost->levels[i];
    for (size_t shown = 0; shown < LEVEL_COUNT; shown++) {
        MemoryLevel most = LEVEL_L1;
        for (MemoryLevel level = LEVEL_L1; level < LEVEL_COUNT; level++)
            most = left.levels[level] > left.levels[most] ? level : most;
        if (left.levels[most] <= 0)
            return;
        strbuf_printf(out, "%s%s %s", out->len > start ? ", " : "", memory_level_name(most),
                      units_share(left.levels[most], whole).text);
        left.levels[most] = 0;
    }
}
