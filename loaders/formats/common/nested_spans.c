#include "loaders/formats/common/nested_spans.h"

// Calls whose ends disagree by no more than this, in nanoseconds, differ only by the rounding of their clock.
#define ROUNDING_SLACK 1000

typedef struct {
    StackId stack;
    double end;
    uint32_t paired_depth; // How many calls from begins and ends are open, this one included.
    bool counted;
} OpenCall;

typedef struct {
    const Load *load;
    const Track *track;
    int64_t origin;
    bool count_calls;

    uint32_t *open_count; // For each location, while pairing.
    bool *ever_begun;     // For each location.
    bool foreign_ends;    // In this track.
    VEC(OpenCall) open;
    double now;

    size_t stray_ends, crossed, unended, overlapping;
} Sweep;

uint32_t tracks_add(Tracks *tracks, EventId event, ThreadId thread) {
    vec_push(&tracks->list, (Track){.event = event, .thread = thread});
    return (uint32_t)tracks->list.count - 1;
}

static void add_mark(Tracks *tracks, TrackMarks *marks, TrackMark mark) {
    tracks->earliest = MIN(tracks->earliest, mark.start);
    mark.order = (uint32_t)marks->count;
    vec_push(marks, mark);
}

void tracks_begin(Tracks *tracks, uint32_t track, double time, LocationId location) {
    add_mark(tracks, &tracks->list.items[track].edges, (TrackMark){.start = time, .location = location});
}

void tracks_end(Tracks *tracks, uint32_t track, double time, LocationId location) {
    add_mark(tracks, &tracks->list.items[track].edges,
             (TrackMark){.start = time, .location = location, .is_end = true});
}

void tracks_call(Tracks *tracks, uint32_t track, double start, double end, LocationId location) {
    add_mark(tracks, &tracks->list.items[track].whole, (TrackMark){.start = start, .end = end, .location = location});
}

// By start, with an enclosing call before those within it. Edges have no end yet, so the file's order decides.
static int compare_marks(const void *left, const void *right) {
    const TrackMark *a = left, *b = right;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    return a->end != b->end ? COMPARE(b->end, a->end) : COMPARE(a->order, b->order);
}

static bool is_sorted(const TrackMarks *marks) {
    for (size_t i = 1; i < marks->count; i++)
        if (compare_marks(&marks->items[i - 1], &marks->items[i]) > 0)
            return false;
    return true;
}

// A tracer that writes each call as it ends, as clang does, writes the outer of two equal intervals last.
static void sort_whole_calls(TrackMarks *calls) {
    if (is_sorted(calls))
        return;
    bool written_at_end = true;
    for (size_t i = 1; i < calls->count; i++)
        written_at_end &= calls->items[i - 1].end <= calls->items[i].end;
    for (size_t i = 0; written_at_end && i < calls->count; i++)
        calls->items[i].order = ~calls->items[i].order;
    vec_sort(calls, compare_marks);
}

static LocationId end_innermost(Sweep *sweep, TrackMarks *calls, IdVec *open, double time) {
    TrackMark *call = &calls->items[vec_pop(open)];
    call->end = time;
    sweep->open_count[call->location]--;
    return call->location;
}

// A name that begins nothing anywhere may be another spelling, or an end without a begin, as uftrace writes when a
// thread is pre-empted. It is the latter if the track's other ends repeat their names and the counts do not agree.
static bool has_foreign_ends(const Sweep *sweep, const TrackMarks *edges) {
    size_t ends = 0, repeated = 0;
    for (size_t i = 0; i < edges->count; i++) {
        const TrackMark *mark = &edges->items[i];
        if (mark->is_end)
            ends++;
        if (mark->is_end && mark->location != NO_ID && sweep->ever_begun[mark->location])
            repeated++;
    }
    return 2 * ends != edges->count && repeated;
}

// An end that names an open call ends that one, and all within it. One without a name ends the innermost.
static void apply_end(Sweep *sweep, TrackMarks *calls, IdVec *open, TrackMark end) {
    bool named = end.location != NO_ID && (sweep->ever_begun[end.location] || sweep->foreign_ends);
    if (!open->count || (named && !sweep->open_count[end.location])) {
        sweep->stray_ends++;
        return;
    }
    while (end_innermost(sweep, calls, open, end.start) != end.location && named)
        sweep->crossed++;
}

// Replaces begins and ends, in place, with the calls that they make, outermost first.
static void pair_edges(Sweep *sweep, TrackMarks *edges, double last_time) {
    IdVec open = {0};
    uint32_t calls = 0;
    sweep->foreign_ends = has_foreign_ends(sweep, edges);
    for (size_t i = 0; i < edges->count; i++) {
        TrackMark mark = edges->items[i];
        if (mark.is_end) {
            apply_end(sweep, edges, &open, mark);
            continue;
        }
        mark.depth = (uint32_t)open.count;
        sweep->open_count[mark.location]++;
        vec_push(&open, calls);
        edges->items[calls++] = mark;
    }
    sweep->unended += open.count;
    while (open.count)
        end_innermost(sweep, edges, &open, last_time);
    edges->count = calls;
    vec_free(&open);
}

static void prepare_track(Sweep *sweep, Track *track) {
    if (!is_sorted(&track->edges))
        vec_sort(&track->edges, compare_marks);
    sort_whole_calls(&track->whole);
    double last_time = track->edges.count ? vec_last(&track->edges).start : 0;
    for (size_t i = 0; i < track->whole.count; i++)
        last_time = MAX(last_time, track->whole.items[i].end);
    pair_edges(sweep, &track->edges, last_time);
}

// Gives the time up to `until` to the innermost open call.
static void advance(Sweep *sweep, double until) {
    until = MAX(until, sweep->now);
    OpenCall *call = sweep->open.count ? &vec_last(&sweep->open) : NULL;
    if (call && (until > sweep->now || !call->counted)) {
        Sample sample = {.stack = call->stack,
                         .thread = sweep->track->thread,
                         .weight = until - sweep->now,
                         .time = (uint64_t)(sweep->origin + (int64_t)sweep->now),
                         .calls = !call->counted};
        builder_sample(sweep->load->builder, sweep->track->event, &sample);
        call->counted = true;
    }
    sweep->now = until;
}

static void close_call(Sweep *sweep, double latest) {
    advance(sweep, MIN(vec_last(&sweep->open).end, latest));
    sweep->open.count--;
}

// Begins and ends say exactly what encloses what, even at equal times. Otherwise the times decide, and a call that
// straddles the end of another lies within it only if its larger part does.
static bool encloses(const OpenCall *outer, const TrackMark *call, bool paired) {
    if (paired && outer->paired_depth > call->depth)
        return false;
    return outer->end > call->start && outer->end - call->start >= call->end - outer->end;
}

static void close_finished_calls(Sweep *sweep, const TrackMark *call, bool paired) {
    while (sweep->open.count) {
        const OpenCall *outer = &vec_last(&sweep->open);
        uint32_t depth_outside = sweep->open.count > 1 ? outer[-1].paired_depth : 0;
        if ((paired && depth_outside < call->depth && outer->paired_depth <= call->depth) ||
            encloses(outer, call, paired))
            return;
        if (outer->end - call->start > ROUNDING_SLACK)
            sweep->overlapping++;
        close_call(sweep, call->start);
    }
}

static void open_call(Sweep *sweep, const TrackMark *call, bool paired) {
    close_finished_calls(sweep, call, paired);
    advance(sweep, call->start);
    OpenCall outer = sweep->open.count ? vec_last(&sweep->open) : (OpenCall){.stack = NO_ID, .end = call->end};
    if (call->end - outer.end > ROUNDING_SLACK)
        sweep->overlapping++;
    OpenCall inner = {.stack = builder_stack(sweep->load->builder, outer.stack, call->location),
                      .end = MIN(call->end, outer.end),
                      .paired_depth = paired ? call->depth + 1 : outer.paired_depth,
                      .counted = !sweep->count_calls};
    vec_push(&sweep->open, inner);
}

static bool paired_comes_first(const TrackMark *paired, const TrackMark *whole) {
    if (paired->start != whole->start)
        return paired->start < whole->start;
    return paired->end >= whole->end || paired->end == paired->start;
}

static bool sweep_track(Sweep *sweep, const Track *track, Error *error) {
    const TrackMarks *paired = &track->edges, *whole = &track->whole;
    sweep->track = track;
    sweep->now = -TRACK_TIME_LIMIT;
    for (size_t p = 0, w = 0; p < paired->count || w < whole->count;) {
        if (w == whole->count || (p < paired->count && paired_comes_first(&paired->items[p], &whole->items[w])))
            open_call(sweep, &paired->items[p++], true);
        else
            open_call(sweep, &whole->items[w++], false);
        if ((p + w) % 4096 != 0)
            continue;
        if (!progress_add(sweep->load->progress, 4096))
            return error_set_cancelled(error);
        if (!builder_check(sweep->load->builder, error))
            return false;
    }
    while (sweep->open.count)
        close_call(sweep, TRACK_TIME_LIMIT);
    return true;
}

static void note_repairs(const Sweep *sweep) {
    Builder *builder = sweep->load->builder;
    if (sweep->unended)
        builder_note(builder, "Calls that never end are counted up to their thread's last event: %zu.", sweep->unended);
    if (sweep->stray_ends)
        builder_note(builder, "Ends of calls that were not open are skipped: %zu.", sweep->stray_ends);
    if (sweep->crossed)
        builder_note(builder, "Calls still open when their caller ended are ended with it: %zu.", sweep->crossed);
    if (sweep->overlapping)
        builder_note(builder, "Calls that overlap another without lying within it are trimmed to fit: %zu.",
                     sweep->overlapping);
}

// Returns the number of calls.
static uint64_t find_beginnings(Sweep *sweep, const Tracks *tracks) {
    uint64_t calls = 0;
    for (size_t t = 0; t < tracks->list.count; t++) {
        const Track *track = &tracks->list.items[t];
        calls += track->whole.count;
        for (size_t i = 0; i < track->edges.count; i++) {
            if (!track->edges.items[i].is_end) {
                sweep->ever_begun[track->edges.items[i].location] = true;
                calls++;
            }
        }
    }
    return calls;
}

static void track_free(Track *track) {
    vec_free(&track->edges);
    vec_free(&track->whole);
}

bool tracks_emit(Tracks *tracks, const Load *load, int64_t origin, bool count_calls, Error *error) {
    size_t locations = builder_recording(load->builder)->locations.count;
    Sweep sweep = {.load = load,
                   .origin = MAX(origin, -(int64_t)tracks->earliest),
                   .count_calls = count_calls,
                   .open_count = memory_zeroed(locations, sizeof(uint32_t)),
                   .ever_begun = memory_zeroed(locations, sizeof(bool))};
    progress_begin(load->progress, "Nesting calls", find_beginnings(&sweep, tracks));
    bool ok = true;
    for (size_t t = 0; ok && t < tracks->list.count; t++) {
        Track *track = &tracks->list.items[t];
        prepare_track(&sweep, track);
        ok = sweep_track(&sweep, track, error);
        track_free(track);
    }
    note_repairs(&sweep);
    free(sweep.open_count);
    free(sweep.ever_begun);
    vec_free(&sweep.open);
    return ok;
}

void tracks_free(Tracks *tracks) {
    for (size_t t = 0; t < tracks->list.count; t++)
        track_free(&tracks->list.items[t]);
    vec_free(&tracks->list);
}
