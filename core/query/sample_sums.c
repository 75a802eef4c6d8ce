#include "core/query/sample_sums.h"

#include "core/base/pattern.h"

enum {
    BLOCK_SAMPLES = 2048
};

static bool thread_matches(const Recording *recording, const Thread *thread, const Filter *filter,
                           const Pattern *comm) {
    if ((filter->pid != NO_ID && thread->pid != filter->pid) || (filter->tid != NO_ID && thread->tid != filter->tid))
        return false;
    return !comm || pattern_matches(comm, recording_text(recording, thread->process)) ||
           pattern_matches(comm, recording_text(recording, thread->name));
}

static bool asks_about_threads(const Filter *filter) {
    return filter->comm || filter->pid != NO_ID || filter->tid != NO_ID;
}

bool *sample_sums_choose_threads(const Recording *recording, const Filter *filter, Error *error) {
    Pattern *comm = filter->comm ? pattern_compile(filter->comm, error) : NULL;
    if (filter->comm && !comm)
        return NULL;
    size_t count = recording->threads.count + 1;
    bool *passes = memory_alloc(count, sizeof *passes);
    memset(passes, filter->threads.count == 0, count);
    for (size_t i = 0; i < filter->threads.count; i++)
        if ((ThreadId)(filter->threads.items[i] + 1) < count)
            passes[(ThreadId)(filter->threads.items[i] + 1)] = true;
    passes[0] = passes[0] && !asks_about_threads(filter);
    for (size_t i = 1; i < count; i++)
        passes[i] = passes[i] && thread_matches(recording, &recording->threads.items[i - 1], filter, comm);
    if (!pattern_check(comm, error)) {
        free(passes);
        passes = NULL;
    }
    pattern_free(comm);
    return passes;
}

static bool can_answer(const Recording *recording, const FullTree *full, const Filter *filter, Error *error) {
    if (asks_about_threads(filter) && recording->threads.count == 0)
        return error_set(error, "leave out --comm, --pid and --tid", "this profile knows no processes or threads");
    for (size_t i = 0; i < MOST_SERIES; i++) {
        const Event *event = full->sides[i].event;
        if (event && event->count && !event->time && filter_has_range(filter))
            return error_set(error, "leave out --time", "this profile has no times");
    }
    return true;
}

static Coverage sum_coverage(const double *weights, uint64_t samples) {
    Coverage coverage = {.samples = samples};
    for (unsigned state = 0; state < STACK_STATES; state++) {
        double weight = state & STACK_PARALLEL ? 0 : weights[state];
        coverage.weight += weight;
        coverage.named += state & STACK_UNNAMED ? 0 : weight;
        coverage.complete += state & STACK_BROKEN ? 0 : weight;
        coverage.suspect += state & STACK_SUSPECT ? weight : 0;
        coverage.inferred += state & STACK_INFERRED ? weight : 0;
        coverage.joined += state & STACK_JOINED ? weight : 0;
    }
    return coverage;
}

// The samples of one block that pass the filter. Adding them in a loop of their own lets the processor fetch many
// nodes at once, and those cache misses are most of the work.
typedef struct {
    uint32_t samples[BLOCK_SAMPLES];
    double weights[BLOCK_SAMPLES];
    size_t count;
} Block;

static void choose_block(const SampleSums *passing, const Event *event, size_t from, Block *block) {
    const SampleSums filter = {
        .thread_passes = passing->thread_passes, .from = passing->from, .to = passing->to, .hidden = passing->hidden};
    const Event columns = *event;
    size_t count = 0;
    for (size_t i = from; i < MIN(from + BLOCK_SAMPLES, columns.count); i++) {
        block->samples[count] = (uint32_t)i;
        block->weights[count] = sample_sums_weight(&filter, &columns, i);
        count += block->weights[count] >= 0 ? 1 : 0; // Without a branch, as a filter's verdicts cannot be predicted.
    }
    block->count = count;
}

static void add_block(Weights *own, const FullTreeSide *side, const Block *block) {
    enum {
        AHEAD = 24
    };
    const Event *event = side->event;
    for (size_t i = 0; i < block->count; i++) {
        __builtin_prefetch(&own->self[side->nodes[block->samples[MIN(i + AHEAD, block->count - 1)]]], 1);
        own->self[side->nodes[block->samples[i]]] += block->weights[i];
    }
    for (size_t i = 0; event->calls && i < block->count; i++)
        own->calls[side->nodes[block->samples[i]]] += event->calls[block->samples[i]];
    for (size_t i = 0; event->memory && i < block->count; i++) {
        uint64_t *most = &own->memory[side->nodes[block->samples[i]]];
        *most = MAX(*most, event->memory[block->samples[i]]);
    }
}

static double weigh_range(const Event *event, const SampleSums *passing) {
    double weight = 0;
    for (size_t i = 0; i < event->count; i++) {
        double part =
            passing->hidden && passing->hidden[i] ? 0 : sample_weight_between(event, i, passing->from, passing->to);
        weight += MAX(part, 0);
    }
    return weight;
}

static bool count_series(SampleSums *sums, const FullTree *full, SeriesPlan plan, size_t which, bool range_is_whole,
                         Progress *progress) {
    const FullTreeSide *side = &full->sides[which];
    const Event *event = side->event;
    SeriesSums *series = &sums->series[which];
    SampleSums passing = {.thread_passes = sums->thread_passes,
                          .from = plan.from,
                          .to = plan.to,
                          .hidden = sums->hides_idle ? side->idle : NULL};
    series->whole = event->weight - (passing.hidden ? side->idle_weight : 0);
    if (range_is_whole)
        series->whole = weigh_range(event, &passing);
    weights_init(&series->own, full->shape.count, event->calls, event->memory);
    double *at_sites = side->sites ? memory_zeroed(full->sites.count, sizeof(double)) : NULL;
    if (which == MAIN_SERIES)
        sums->at_sites = at_sites;
    else
        sums->before_at_sites = at_sites;
    double by_state[STACK_STATES] = {0};
    uint64_t samples = 0;
    Block block = {0};
    progress_begin(progress, "Filtering", event->count);
    for (size_t from = 0; from < event->count; from += BLOCK_SAMPLES) {
        if (!progress_set(progress, from))
            return false;
        choose_block(&passing, event, from, &block);
        add_block(&series->own, side, &block);
        for (size_t i = 0; side->sites && i < block.count; i++)
            at_sites[side->sites[block.samples[i]]] += block.weights[i];
        for (size_t i = 0; i < block.count; i++) {
            by_state[side->states[block.samples[i]]] += block.weights[i];
            samples += event_samples_in(event, block.samples[i]);
        }
    }
    series->coverage = sum_coverage(by_state, samples);
    return true;
}

// The variance of a sum of sampled weights is the sum of their squares, so this is that sum over the total.
static double find_grain(const Event *event) {
    double squares = 0;
    for (size_t i = 0; i < event->count; i++)
        squares += event->weights[i] * event->weights[i] / (double)event_samples_in(event, i);
    return event->weight > 0 && !(event->flags & EVENT_MEASURED) ? squares / event->weight : 0;
}

SampleSums *sample_sums_count(const Recording *recording, const FullTree *full, const Query *query, bool hide_idle,
                              Progress *progress, Error *error) {
    const Filter *filter = &query->filter;
    bool *passes =
        can_answer(recording, full, filter, error) ? sample_sums_choose_threads(recording, filter, error) : NULL;
    if (!passes)
        return NULL;
    SampleSums *sums = memory_alloc(1, sizeof *sums);
    *sums = (SampleSums){.references = 1, .thread_passes = passes, .from = filter->from, .to = filter->to};
    sums->hides_idle = hide_idle;
    sums->hidden = hide_idle ? full->sides[MAIN_SERIES].idle : NULL;
    SeriesPlan plans[MOST_SERIES];
    size_t count = query_plan_series(query, recording, plans);
    for (size_t i = 0; i < count; i++) {
        if (!count_series(sums, full, plans[i], i, filter->range_is_whole, progress)) {
            sample_sums_release(sums);
            error_set_cancelled(error);
            return NULL;
        }
        if (count > 1 && plans[OTHER_SERIES].role != ROLE_PART)
            sums->series[i].grain = find_grain(full->sides[i].event);
    }
    return sums;
}

SampleSums *sample_sums_retain(SampleSums *sums) {
    atomic_fetch_add(&sums->references, 1);
    return sums;
}

void sample_sums_release(SampleSums *sums) {
    if (!sums || atomic_fetch_sub(&sums->references, 1) != 1)
        return;
    free(sums->thread_passes);
    free(sums->at_sites);
    free(sums->before_at_sites);
    for (size_t side = 0; side < MOST_SERIES; side++)
        weights_free(&sums->series[side].own);
    free(sums);
}
