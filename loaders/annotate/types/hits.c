#include "loaders/annotate/types/hits.h"

#include "core/model/library_names.h"
#include "core/query/owners.h"

enum {
    SAMPLES_BETWEEN_POLLS = 1 << 14,
    SHALLOW_STEPS = 64
};

#define NO_HIT (NO_ID - 1)

typedef struct {
    const Analysis *analysis;
    FunctionId function;
    Hits hits;
    HashIndex index;
    IdMap of_stack;    // By the stack and the calls to skip.
    IdMap above_stack; // Likewise, for a walk that has passed the stack.
    VEC(uint64_t) passed;
} HitCollector;

static uint32_t intern_hit(HitCollector *collector, Hit hit) {
    uint64_t hash = hash_mix(hash_mix(hash_u64(hash_pair(hit.location, hit.level)), hit.callee), (uintptr_t)hit.owner);
    HashProbe probe = hashindex_probe(&collector->index, hash);
    for (uint32_t id; hashindex_next(&collector->index, &probe, &id);) {
        const Hit *known = vec_at(&collector->hits, id);
        if (known->location == hit.location && known->level == hit.level && known->callee == hit.callee &&
            known->owner == hit.owner)
            return id;
    }
    hashindex_add(&collector->index, hash, (uint32_t)collector->hits.count);
    vec_push(&collector->hits, hit);
    return (uint32_t)collector->hits.count - 1;
}

// Where the tree folds an interrupt into the code that it stopped, it is no call of a line either.
static FunctionId unless_interrupt(const Analysis *analysis, FunctionId callee) {
    if (callee == NO_ID || !analysis->folds)
        return callee;
    return library_name_enters_interrupt(str_from(symbols_name(analysis_symbols(analysis), callee))) ? NO_ID : callee;
}

// Walks outwards to the function's frame, past `skipped` inner calls of it. Far out in a deep stack, it
// ends where an earlier walk did that came the same way.
static uint32_t walk_to_hit(HitCollector *collector, StackId stack, uint32_t skipped) {
    const Recording *recording = analysis_recording(collector->analysis);
    const Symbols *symbols = analysis_symbols(collector->analysis);
    const FullTree *full = collector->analysis->full;
    uint32_t steps = 0;
    for (FunctionId callee = NO_ID; stack != NO_ID; stack = recording->stacks.items[stack].parent) {
        LocationId location = recording->stacks.items[stack].location;
        FrameRun run = symbols->runs[location];
        for (uint32_t level = collector->analysis->query.inlines ? run.count : MIN(run.count, 1); level-- > 0;)
            if (full_tree_function(full, symbols->frames.items[run.first + level].function) == collector->function &&
                skipped-- == 0)
                return intern_hit(collector, (Hit){.location = location,
                                                   .level = level,
                                                   .callee = unless_interrupt(collector->analysis, callee)});
        callee = run.count ? full_tree_function(full, symbols->frames.items[run.first].function) : callee;
        if (++steps < SHALLOW_STEPS || stack % SHALLOW_STEPS)
            continue;
        uint32_t known = idmap_get(&collector->above_stack, hash_pair(stack, skipped));
        if (known != NO_ID)
            return known;
        vec_push(&collector->passed, hash_pair(stack, skipped));
    }
    return NO_HIT;
}

static uint32_t find_hit(HitCollector *collector, StackId stack, uint32_t skipped) {
    uint32_t hit = walk_to_hit(collector, stack, skipped);
    while (collector->passed.count)
        idmap_set(&collector->above_stack, vec_pop(&collector->passed), hit);
    return hit;
}

// Negative if the filter leaves the sample out.
static double weight_in(const Analysis *analysis, size_t series, size_t sample) {
    const Series *of = &analysis->series[series];
    const bool *idle = analysis->sums->hides_idle ? analysis->full->sides[series].idle : NULL;
    if (!analysis->sums->thread_passes[(ThreadId)(of->event->thread[sample] + 1)] || (idle && idle[sample]))
        return -1;
    return sample_weight_between(of->event, sample, of->from, of->to) * of->scale;
}

static void add_sample(const Analysis *analysis, size_t series, size_t sample, Hit *hit) {
    const Event *event = analysis->series[series].event;
    double weight = weight_in(analysis, series, sample);
    hit->weight += weight;
    hit->samples++;
    if (event->access && hit->callee == NO_ID)
        memory_cost_add_sample(&hit->memory, &event->access[sample], weight);
}

// For each node, how many calls of the function lie between it and the nearest chosen node above; or NO_ID.
static uint32_t *calls_below_chosen(const Shape *shape, FunctionId function, const IdVec *nodes) {
    uint32_t *calls = ids_new(shape->count);
    for (size_t i = 0; i < nodes->count; i++)
        calls[nodes->items[i]] = 0;
    for (NodeId node = 0; node < shape->count; node++) {
        bool is_call = shape->function[node] == function;
        if (is_call && !nodes->count)
            calls[node] = 0;
        else if (node && calls[node] == NO_ID && calls[shape->parent[node]] != NO_ID)
            calls[node] = calls[shape->parent[node]] + is_call;
    }
    return calls;
}

static bool goes_on(Progress *progress, size_t sample) {
    return sample % SAMPLES_BETWEEN_POLLS || progress_set(progress, sample);
}

Hits hits_of_function(const Analysis *analysis, size_t series, FunctionId function, const IdVec *nodes,
                      Progress *progress) {
    const Event *event = analysis->series[series].event;
    HitCollector collector = {.analysis = analysis, .function = function};
    uint32_t *calls = calls_below_chosen(analysis->shape, function, nodes);
    progress_begin(progress, "Finding samples", event->count);
    for (size_t sample = 0; sample < event->count && goes_on(progress, sample); sample++) {
        NodeId node = transformed_tree_follow(analysis->transformed, analysis->full->sides[series].nodes[sample]);
        if (node == NO_ID || calls[node] == NO_ID || weight_in(analysis, series, sample) < 0)
            continue;
        uint64_t key = hash_pair(event->stack[sample], calls[node]);
        uint32_t id = idmap_get(&collector.of_stack, key);
        if (id == NO_ID) {
            id = find_hit(&collector, event->stack[sample], calls[node]);
            idmap_set(&collector.of_stack, key, id);
        }
        if (id < collector.hits.count)
            add_sample(analysis, series, sample, &collector.hits.items[id]);
    }
    free(calls);
    hashindex_free(&collector.index);
    idmap_free(&collector.of_stack);
    idmap_free(&collector.above_stack);
    vec_free(&collector.passed);
    return collector.hits;
}

Hits hits_of_all(const Analysis *analysis, Progress *progress) {
    const Recording *recording = analysis_recording(analysis);
    const Event *event = analysis_event(analysis);
    HitCollector collector = {.analysis = analysis};
    progress_begin(progress, "Finding samples", event->count);
    for (size_t sample = 0; sample < event->count && goes_on(progress, sample); sample++) {
        if (analysis_sample_node(analysis, sample) == NO_ID)
            continue;
        Hit hit = {.location = recording->stacks.items[event->stack[sample]].location, .callee = NO_ID};
        if (analysis->folds)
            hit.owner = owners_innermost_frame(analysis->owners, analysis->profile, event->stack[sample],
                                               analysis->query.inlines);
        uint32_t id = intern_hit(&collector, hit);
        add_sample(analysis, MAIN_SERIES, sample, &collector.hits.items[id]);
    }
    hashindex_free(&collector.index);
    return collector.hits;
}
