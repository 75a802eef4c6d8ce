#include "core/query/timeline.h"

static double bucket_length(const Timeline *timeline) {
    return (double)(timeline->to - timeline->from) / (double)timeline->bucket_count;
}

uint64_t timeline_bucket_start(const Timeline *timeline, size_t bucket) {
    if (bucket >= timeline->bucket_count)
        return timeline->to;
    return timeline->from + (uint64_t)(bucket_length(timeline) * (double)bucket);
}

// The buckets for what a thread does during a sample.
static double *buckets_for(const Timeline *timeline, const Recording *recording, Strip *strip, StackId stack) {
    WaitKind kind = recording->locations.items[recording->stacks.items[stack].location].wait;
    if (kind < WAIT_CPU_QUEUE)
        return strip->buckets;
    if (!strip->queued) {
        strip->queued = memory_zeroed(2 * timeline->bucket_count, sizeof(double));
        strip->blocked = strip->queued + timeline->bucket_count;
    }
    return kind == WAIT_CPU_QUEUE ? strip->queued : strip->blocked;
}

static void spread(const Timeline *timeline, double buckets_per_tick, Strip *strip, double *buckets, uint64_t start,
                   uint64_t end, double weight) {
    uint64_t from = MAX(start, timeline->from), to = MIN(end, timeline->to);
    size_t bucket =
        MIN((size_t)(int64_t)((double)(int64_t)(from - timeline->from) * buckets_per_tick), timeline->bucket_count - 1);
    if (start == end) {
        buckets[bucket] += weight;
        strip->weight += weight;
        return;
    }
    strip->weight += (double)(to - from);
    for (; from < to; bucket++) {
        uint64_t until = MAX(from, MIN(to, timeline_bucket_start(timeline, bucket + 1)));
        buckets[bucket] += (double)(until - from);
        from = until;
    }
}

static Strip *strip_for(Timeline *timeline, uint32_t *strip_of, ThreadId thread) {
    uint32_t *index = &strip_of[(ThreadId)(thread + 1)];
    if (*index == NO_ID) {
        *index = (uint32_t)timeline->strips.count;
        vec_push(&timeline->strips, (Strip){thread, .first_time = UINT64_MAX,
                                            .buckets = memory_zeroed(timeline->bucket_count, sizeof(double))});
    }
    return &timeline->strips.items[*index];
}

// A thread has a strip even if it is idle in the range, so that the rows stay when the range changes.
static bool fill(Timeline *timeline, const Analysis *analysis, const bool *passes, Progress *progress) {
    const Event *event = analysis_event(analysis);
    const uint8_t *states = analysis->full->sides[MAIN_SERIES].states;
    uint32_t *strip_of = ids_new(analysis_recording(analysis)->threads.count + 1);
    progress_begin(progress, "Drawing the timeline", event->count);
    double buckets_per_tick = 1 / bucket_length(timeline);
    size_t i = 0;
    for (; i < event->count && (i % 65536 || progress_set(progress, i)); i++) {
        if (!passes[(ThreadId)(event->thread[i] + 1)] || (states[i] & STACK_PARALLEL) ||
            (analysis->query.transforms.count && analysis_unfiltered_sample_node(analysis, i) == NO_ID))
            continue;
        Strip *strip = strip_for(timeline, strip_of, event->thread[i]);
        uint64_t start = event->time[i], end = event_end_of(event, i);
        strip->first_time = MIN(strip->first_time, start);
        double *buckets = event_traits(event)->has_waits
                              ? buckets_for(timeline, analysis_recording(analysis), strip, event->stack[i])
                              : strip->buckets;
        if (start < timeline->to && (start >= timeline->from || end > timeline->from))
            spread(timeline, buckets_per_tick, strip, buckets, start, end, event->weights[i]);
    }
    const Recording *recording = analysis_recording(analysis);
    for (size_t j = 0; j < recording->leads.count; j++) {
        Lead lead = recording->leads.items[j];
        if (strip_of[lead.thread + 1] != NO_ID) {
            Strip *strip = strip_for(timeline, strip_of, lead.thread);
            strip->critical_from = lead.critical_start;
            strip->critical_to = lead.critical_start + lead.critical_time;
        }
    }
    free(strip_of);
    return i == event->count;
}

static int compare_starts(const void *left, const void *right) {
    const Strip *a = left, *b = right;
    return a->first_time != b->first_time ? COMPARE(a->first_time, b->first_time) : COMPARE(a->thread, b->thread);
}

static int compare_weights(const void *left, const void *right) {
    const Strip *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : compare_starts(a, b);
}

static uint64_t thread_identity(const Recording *recording, ThreadId id) {
    if (id == NO_ID)
        return 0;
    const Thread *thread = &recording->threads.items[id];
    Str name = strpool_str(&recording->strings, thread->name);
    return hash_mix(hash_mix(hash_bytes(name.ptr, name.len), thread->source), hash_pair(thread->pid, thread->tid));
}

bool timeline_build(Timeline *timeline, const Analysis *analysis, uint64_t from, uint64_t to, size_t bucket_count,
                    Progress *progress) {
    const Event *event = analysis_event(analysis);
    to = analysis_recording(analysis)->partial ? to : MIN(to, event->last_time + 1);
    *timeline = (Timeline){.bucket_count = MAX(bucket_count, 1), .from = from, .to = MAX(to, from + 1)};
    Filter filter = analysis->query.filter;
    filter.threads.count = 0;
    Error unused; // The pattern was good for the analysis.
    bool *passes = event->time ? sample_sums_choose_threads(analysis_recording(analysis), &filter, &unused) : NULL;
    bool built = passes && fill(timeline, analysis, passes, progress);
    free(passes);
    if (!built) {
        timeline_free(timeline);
        return false;
    }
    vec_sort(&timeline->strips, event->flags & EVENT_SPANS ? compare_starts : compare_weights);
    for (size_t i = 0; i < timeline->strips.count; i++) {
        Strip *strip = &timeline->strips.items[i];
        strip->identity = thread_identity(analysis_recording(analysis), strip->thread);
        for (size_t bucket = 0; bucket < timeline->bucket_count; bucket++)
            timeline->peak = MAX(timeline->peak, strip->buckets[bucket]);
    }
    return true;
}

uint64_t timeline_busiest_time(const Timeline *timeline) {
    for (size_t i = 0; i < timeline->strips.count; i++)
        for (size_t bucket = 0; bucket < timeline->bucket_count; bucket++)
            if (timeline->strips.items[i].buckets[bucket] >= timeline->peak)
                return timeline_bucket_start(timeline, bucket);
    return timeline->from;
}

static int compare_places(const void *left, const void *right, void *places) {
    const Strip *a = left, *b = right;
    int order = COMPARE(idmap_get(places, a->identity), idmap_get(places, b->identity));
    return order ? order : compare_weights(a, b);
}

void timeline_keep_order(const Timeline *earlier, Timeline *timeline) {
    IdMap places = {0};
    for (uint32_t i = 0; i < earlier->strips.count; i++)
        idmap_set(&places, earlier->strips.items[i].identity, i);
    if (timeline->strips.count)
        qsort_r(timeline->strips.items, timeline->strips.count, sizeof(Strip), compare_places, &places);
    idmap_free(&places);
}

void timeline_free(Timeline *timeline) {
    for (size_t i = 0; i < timeline->strips.count; i++) {
        free(timeline->strips.items[i].buckets);
        free(timeline->strips.items[i].queued);
    }
    vec_free(&timeline->strips);
    timeline->peak = 0;
}
