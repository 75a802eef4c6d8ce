// The Timeline view: a strip of activity for each thread, on which threads and a time range are chosen for every view.
#include "core/query/timeline.h"
#include "tui/explorer/filter_keys.h"
#include "tui/views/columns.h"

#include <math.h>

enum {
    SHORTEST_GROWING_COLUMN = 250000000, // In nanoseconds.
    TICK_COLUMNS = 14
};

#define CRITICAL_GLYPH ">"

typedef struct {
    Timeline timeline; // As last built; it may be for another size or span while the next is.
    bool built, stale, keeps_order;
    uint64_t from, to; // The span to show. Both are 0 for all of it.
    uint64_t time;     // The cursor's.
    size_t buckets;    // Asked for.
    List list;
} Strips;

typedef struct {
    Analysis *analysis;
    uint64_t from, to;
    size_t buckets;
    Timeline timeline;
} TimelineJob;

static void timeline_job_run(void *data, Progress *progress) {
    TimelineJob *job = data;
    timeline_build(&job->timeline, job->analysis, job->from, job->to, job->buckets, progress);
}

static void timeline_job_free(void *data) {
    TimelineJob *job = data;
    analysis_release(job->analysis);
    timeline_free(&job->timeline);
    free(job);
}

static int strips_label_width(const Explorer *explorer) {
    return MIN(explorer->screen.width * 3 / 10, 36);
}

static int strips_left(const Explorer *explorer) {
    return strips_label_width(explorer) + (explorer->screen.width >= 60 ? 10 : 1);
}

static uint64_t strips_end(const Explorer *explorer) {
    return analysis_event(explorer_analysis(explorer))->last_time + 1;
}

// While a profile grows, the columns keep their times until they are all used, so that a spike stays where it is.
static void strips_whole_span(const Explorer *explorer, size_t buckets, uint64_t *from, uint64_t *to) {
    const Recording *recording = analysis_recording(explorer_analysis(explorer));
    *from = recording->kept_from;
    *to = strips_end(explorer);
    if (!recording->partial)
        return;
    uint64_t column = SHORTEST_GROWING_COLUMN;
    while (column * buckets < *to - MIN(*to, *from) && column < UINT64_MAX / 4 / buckets)
        column *= 2;
    *from += (column - *from % column) % column;
    *to = *from + column * buckets;
}

static void strips_update(void *state, Explorer *explorer) {
    Strips *strips = state;
    strips->stale = true;
    strips->keeps_order = explorer_keeps_order(explorer);
    if (strips->to > strips_end(explorer))
        strips->from = strips->to = 0;
}

static void strips_adopt(Strips *strips, TimelineJob *job) {
    Timeline old = strips->timeline;
    strips->timeline = job->timeline;
    job->timeline = old;
    if (strips->keeps_order)
        timeline_keep_order(&old, &strips->timeline);
    if (!strips->built && analysis_recording(job->analysis)->partial)
        strips->time = timeline_busiest_time(&strips->timeline);
    strips->built = true;
    uint64_t identity = old.strips.count > 0 ? old.strips.items[strips->list.cursor].identity : 0;
    list_set_count(&strips->list, strips->timeline.strips.count);
    for (size_t i = 0; i < strips->timeline.strips.count; i++)
        if (strips->timeline.strips.items[i].identity == identity)
            strips->list.cursor = i;
}

static void strips_collect(void *state, Explorer *explorer) {
    Strips *strips = state;
    Worker *worker = explorer_view_worker(explorer, VIEW_TIMELINE);
    size_t buckets = (size_t)MAX(explorer->screen.width - strips_left(explorer), 1);
    TimelineJob *job;
    if (strips->stale || buckets != strips->buckets) {
        strips->stale = false;
        strips->buckets = buckets;
        job = memory_alloc(1, sizeof *job);
        *job = (TimelineJob){
            .analysis = analysis_retain(explorer_analysis(explorer)), .from = strips->from, .buckets = buckets};
        job->to = strips->to;
        if (!job->to)
            strips_whole_span(explorer, buckets, &job->from, &job->to);
        worker_submit(worker, (Job){timeline_job_run, timeline_job_free, job});
        return;
    }
    job = worker_collect(worker);
    if (job) {
        strips_adopt(strips, job);
        timeline_job_free(job);
    }
}

static size_t strips_bucket(const Strips *strips) {
    size_t bucket = 0;
    while (bucket + 1 < strips->timeline.bucket_count &&
           timeline_bucket_start(&strips->timeline, bucket + 1) <= strips->time)
        bucket++;
    return bucket;
}

static void strips_show_span(Strips *strips, const Explorer *explorer, uint64_t centre, uint64_t length) {
    uint64_t end = strips_end(explorer),
             start = MIN(analysis_recording(explorer_analysis(explorer))->kept_from, end - 1);
    length = MIN(MAX(length, strips->buckets), end - start);
    strips->from = MAX(start, MIN(centre - MIN(centre, length / 2), end - length));
    strips->to = strips->from + length;
    if (length == end - start)
        strips->from = strips->to = 0;
    strips->stale = true;
}

// Past either edge of a zoomed span, the span follows.
static void strips_step(Strips *strips, const Explorer *explorer, bool forward) {
    const Timeline *timeline = &strips->timeline;
    size_t bucket = strips_bucket(strips);
    if (forward ? bucket + 1 < timeline->bucket_count : bucket > 0)
        strips->time = timeline_bucket_start(timeline, forward ? bucket + 1 : bucket - 1);
    else if (forward ? timeline->to < strips_end(explorer) : timeline->from > 0)
        strips_show_span(strips, explorer, strips->time, timeline->to - timeline->from);
}

static size_t ids_find(const IdVec *ids, uint32_t id) {
    size_t index = 0;
    while (index < ids->count && ids->items[index] != id)
        index++;
    return index;
}

// The sides of a diff share no thread, so there all the threads of one name go together.
static bool thread_goes_with(const Analysis *analysis, ThreadId a, ThreadId b) {
    const Thread *threads = analysis_recording(analysis)->threads.items;
    return a == b || (analysis_is_diff(analysis) && threads[a].process == threads[b].process &&
                      threads[a].name == threads[b].name);
}

static void strips_pick(const Strips *strips, Explorer *explorer) {
    ThreadId thread = strips->timeline.strips.items[strips->list.cursor].thread;
    size_t thread_count = analysis_recording(explorer_analysis(explorer))->threads.count;
    if (thread >= thread_count) {
        explorer_say(explorer, "These samples belong to no thread; %s and %s select a time range.", KEY(RANGE_START),
                     KEY(RANGE_END));
        return;
    }
    Query query = query_copy(explorer_query(explorer));
    IdVec *picked = &query.filter.threads;
    bool adding = ids_find(picked, thread) == picked->count;
    for (ThreadId id = 0; id < thread_count; id++) {
        if (!thread_goes_with(explorer_analysis(explorer), id, thread))
            continue;
        size_t index = ids_find(picked, id);
        if (adding && index == picked->count) {
            vec_push(picked, id);
        } else if (!adding && index < picked->count) {
            picked->items[index] = vec_last(picked);
            picked->count--;
        }
    }
    filter_keys_apply(explorer, query, NARROWED_THREADS);
}

static void strips_set_range(const Strips *strips, Explorer *explorer, bool start) {
    Query query = query_copy(explorer_query(explorer));
    Filter *filter = &query.filter;
    uint64_t edge = timeline_bucket_start(&strips->timeline, strips_bucket(strips) + (start ? 0 : 1));
    if (start) {
        filter->from = edge;
        filter->to = filter->to > edge ? filter->to : UINT64_MAX;
    } else {
        filter->to = MAX(edge, 1);
        filter->from = filter->from < edge ? filter->from : 0;
    }
    filter_keys_apply(explorer, query, NARROWED_TIME);
}

static void strips_clear(Explorer *explorer) {
    Query query = query_copy(explorer_query(explorer));
    Filter *filter = &query.filter;
    filter->threads.count = filter->from = 0;
    filter->to = UINT64_MAX;
    filter_keys_apply(explorer, query, NARROWED_TRANSFORM);
}

static void strips_compare(const Strips *strips, Explorer *explorer) {
    const Filter *filter = &explorer_query(explorer)->filter;
    size_t bucket = strips_bucket(strips);
    uint64_t from = filter_has_range(filter) ? filter->from : timeline_bucket_start(&strips->timeline, bucket);
    uint64_t to = filter_has_range(filter) ? filter->to : timeline_bucket_start(&strips->timeline, bucket + 1);
    if (explorer_query(explorer)->baseline != NO_ID) {
        explorer_say(explorer, "This is already a comparison of two profiles.");
    } else if (from <= analysis_recording(explorer_analysis(explorer))->kept_from || from >= strips_end(explorer)) {
        explorer_say(explorer, "Choose a time that has samples in it and before it.");
    } else {
        filter_keys_compare(explorer, from, MIN(to, strips_end(explorer)));
    }
}

// With nothing chosen, Enter chooses the thread under the cursor.
static void strips_enter(const Strips *strips, Explorer *explorer) {
    const Filter *filter = &explorer_query(explorer)->filter;
    if (filter->threads.count == 0 && filter->from == 0 && filter->to == UINT64_MAX)
        strips_pick(strips, explorer);
    explorer_jump(explorer, VIEW_TREE, NO_SELECTION);
}

static bool strips_act(void *state, Explorer *explorer, Action action) {
    Strips *strips = state;
    uint64_t length = strips->timeline.to - strips->timeline.from;
    if (strips->list.count == 0)
        return false;
    if (action == ACTION_LEFT || action == ACTION_RIGHT)
        strips_step(strips, explorer, action == ACTION_RIGHT);
    else if (action == ACTION_PICK_THREAD)
        strips_pick(strips, explorer);
    else if (action == ACTION_RANGE_START || action == ACTION_RANGE_END)
        strips_set_range(strips, explorer, action == ACTION_RANGE_START);
    else if (action == ACTION_ZOOM_IN)
        strips_show_span(strips, explorer, strips->time, length / 2);
    else if (action == ACTION_ZOOM_OUT)
        strips_show_span(strips, explorer, strips->time, length < UINT64_MAX / 2 ? length * 2 : length);
    else if (action == ACTION_COMPARE)
        strips_compare(strips, explorer);
    else if (action == ACTION_CLEAR_PICKS)
        strips_clear(explorer);
    else if (action == ACTION_ENTER)
        strips_enter(strips, explorer);
    else
        return list_act(&strips->list, action);
    return true;
}

static void strips_click(void *state, Explorer *explorer, int row, int column) {
    Strips *strips = state;
    if (!list_click(&strips->list, row, column))
        return;
    size_t bucket = (size_t)(column - strips_left(explorer));
    if (column < strips_left(explorer))
        strips_pick(strips, explorer);
    else if (bucket < strips->timeline.bucket_count)
        strips->time = timeline_bucket_start(&strips->timeline, bucket);
}

static bool bucket_is_chosen(const Timeline *timeline, const Filter *filter, size_t bucket) {
    return timeline_bucket_start(timeline, bucket + 1) > filter->from &&
           timeline_bucket_start(timeline, bucket) < filter->to;
}

// With the digits that tell neighbouring columns apart.
static Figure time_figure(const Timeline *timeline, uint64_t time) {
    double column = (double)(timeline->to - timeline->from) / (double)timeline->bucket_count;
    int decimals = (int)ceil(9 - log10(MAX(column, 1)));
    Figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f s", MAX(0, MIN(decimals, 9)), (double)time / 1e9);
    return figure;
}

static void strips_draw_axis(const Strips *strips, const Explorer *explorer, Area area) {
    const Timeline *timeline = &strips->timeline;
    const Filter *filter = &explorer_query(explorer)->filter;
    const Glyphs *glyphs = explorer->theme.glyphs;
    Pen times = pen_at(&explorer->theme, area, 0), ruler = pen_at(&explorer->theme, area, 1);
    pen_skip(&times, strips_left(explorer));
    Pen heading = pen_take(&ruler, strips_left(explorer) - 1);
    pen_flush_right(&heading, STYLE_HEADING, explorer->screen.width >= 60 ? "Cost" : "");
    pen_text(&heading, STYLE_HEADING,
             analysis_traits(explorer_analysis(explorer))->has_threads ? "  Thread" : "  Unit");
    pen_text(&heading, STYLE_PLAIN, analysis_is_diff(explorer_analysis(explorer)) ? " (after)" : "");
    pen_skip(&ruler, 1);
    bool ranged = filter->from > 0 || filter->to < UINT64_MAX;
    for (size_t bucket = 0, cursor = strips_bucket(strips); bucket < timeline->bucket_count; bucket++) {
        bool chosen = ranged && bucket_is_chosen(timeline, filter, bucket), tick = bucket % TICK_COLUMNS == 0;
        if (tick && pen_room(&times) >= 9) {
            Pen label = pen_take(&times, TICK_COLUMNS);
            pen_text(&label, STYLE_PLAIN, time_figure(timeline, timeline_bucket_start(timeline, bucket)).text);
        }
        if (bucket == cursor)
            pen_text(&ruler, STYLE_KEY, glyphs->pointer);
        else if (chosen)
            pen_text(&ruler, STYLE_KEY, "=");
        else
            pen_text(&ruler, STYLE_FAINT, tick ? "|" : glyphs->rule);
    }
}

static void strip_add_name(const Recording *recording, ThreadId id, StrBuf *out) {
    if (id >= recording->threads.count) {
        strbuf_add_text(out, recording->threads.count > 0 ? "(no thread)" : "all");
        return;
    }
    const Thread *thread = &recording->threads.items[id];
    strbuf_add_text(out, recording_text(recording, thread->name ? thread->name : thread->process));
    if (thread->tid != NO_ID)
        strbuf_printf(out, " %u", thread->tid);
}

static bool bucket_is_critical(const Timeline *timeline, const Strip *strip, size_t bucket) {
    return strip->critical_from < strip->critical_to &&
           timeline_bucket_start(timeline, bucket + 1) > strip->critical_from &&
           timeline_bucket_start(timeline, bucket) < strip->critical_to;
}

// Running shows as a bar, unless the thread was mostly queued, or ran next to none of the time.
static const char *bucket_glyph(const Timeline *timeline, const Strip *strip, size_t bucket, const Glyphs *glyphs) {
    double running = strip->buckets[bucket];
    if (bucket_is_critical(timeline, strip, bucket))
        return CRITICAL_GLYPH;
    if (strip->queued && strip->queued[bucket] > MAX(running, strip->blocked[bucket] / 4))
        return glyphs->queued;
    if (strip->blocked && strip->blocked[bucket] > 20 * running)
        return glyphs->rule;
    return glyphs->level[running > 0 ? (int)ceil(MIN(running / timeline->peak, 1) * 8) : 0];
}

static void strip_draw(const Strips *strips, const Explorer *explorer, size_t index) {
    const Timeline *timeline = &strips->timeline;
    const Strip *strip = &timeline->strips.items[index];
    const Filter *filter = &explorer_query(explorer)->filter;
    bool picked = ids_find(&filter->threads, strip->thread) < filter->threads.count,
         current = index == strips->list.cursor;
    Pen pen = pen_at(&explorer->theme, strips->list.area, (int)(index - strips->list.top));
    Pen label = pen_take(&pen, strips_left(explorer) - 1);
    if (current)
        pen_select(&label);
    StrBuf name = {0};
    strip_add_name(analysis_recording(explorer_analysis(explorer)), strip->thread, &name);
    pen_flush_right(&label, STYLE_PLAIN,
                    explorer->screen.width >= 60 ? columns_weight(explorer, strip->weight).text : "");
    pen_text(&label, STYLE_KEY, picked ? "* " : "  ");
    pen_clipped(&label, STYLE_PLAIN, strbuf_str(&name));
    strbuf_free(&name);
    pen_skip(&pen, 1);
    for (size_t bucket = 0, cursor = strips_bucket(strips); bucket < timeline->bucket_count; bucket++) {
        const char *glyph = bucket_glyph(timeline, strip, bucket, pen.theme->glyphs);
        bool chosen = (picked || filter->threads.count == 0) && bucket_is_chosen(timeline, filter, bucket);
        bool pointed = current && bucket == cursor, waits = glyph == pen.theme->glyphs->rule;
        if (pointed)
            pen_text(&pen, STYLE_KEY, waits || *glyph == ' ' ? pen.theme->glyphs->trunk : glyph);
        else
            pen_text(&pen, chosen && !waits ? STYLE_BAR : STYLE_FAINT, glyph);
    }
}

static void strips_describe(const Strips *strips, const Explorer *explorer, Footer *footer) {
    const Timeline *timeline = &strips->timeline;
    const Strip *strip = &timeline->strips.items[strips->list.cursor];
    const Recording *recording = analysis_recording(explorer_analysis(explorer));
    size_t bucket = strips_bucket(strips);
    strip_add_name(recording, strip->thread, &footer->title);
    if (strip->thread < recording->threads.count)
        strbuf_add_text(&footer->place, recording_text(recording, recording->threads.items[strip->thread].process));
    Unit unit = analysis_event(explorer_analysis(explorer))->unit;
    const Glyphs *glyphs = explorer->theme.glyphs;
    strbuf_printf(&footer->remark,
                  "From %s to %s: ", time_figure(timeline, timeline_bucket_start(timeline, bucket)).text,
                  time_figure(timeline, timeline_bucket_start(timeline, bucket + 1)).text);
    if (strip->queued)
        strbuf_printf(&footer->remark, "%s running %s, %s queued %s, %s waiting %s.", glyphs->level[8],
                      units_weight(strip->buckets[bucket], unit).text, glyphs->queued,
                      units_weight(strip->queued[bucket], unit).text, glyphs->rule,
                      units_weight(strip->blocked[bucket], unit).text);
    else
        strbuf_printf(&footer->remark, "%s.",
                      strip->buckets[bucket] > 0 ? units_weight(strip->buckets[bucket], unit).text : "idle");
    if (recording->leads.count && recording->leads.items[0].critical_time)
        strbuf_add_text(&footer->remark, " " CRITICAL_GLYPH " marks the critical path.");
}

static void draw_absence(const Strips *strips, const Explorer *explorer, Area area, Footer *footer) {
    uint32_t flags = analysis_event(explorer_analysis(explorer))->flags;
    Pen pen = pen_at(&explorer->theme, area, area.height / 2);
    if (!(flags & EVENT_HAS_TIME)) {
        pen_text(&pen, STYLE_STRONG, " This profile has no times.");
        strbuf_add_text(&footer->remark, !analysis_traits(explorer_analysis(explorer))->has_threads
                                             ? "For them, add --timings cargo-timing.html, or run perfwalk cargo build."
                                             : "A perf.data, an .etl or the text of perf script usually has them.");
    } else if (strips->built) {
        pen_text(&pen, STYLE_STRONG, " No thread passes the filters.");
    }
}

static void strips_draw(void *state, Explorer *explorer, Area area, Footer *footer) {
    Strips *strips = state;
    footer->own = true;
    if (strips->list.count == 0) {
        draw_absence(strips, explorer, area, footer);
        return;
    }
    strips_draw_axis(strips, explorer, area_take_top(&area, 2));
    size_t end = list_place(&strips->list, area);
    for (size_t i = strips->list.top; i < end; i++)
        strip_draw(strips, explorer, i);
    strips_describe(strips, explorer, footer);
}

static void strips_close(void *state) {
    timeline_free(&((Strips *)state)->timeline);
}

static const Hint strips_hints[] = {
    {ACTION_PICK_THREAD, "select"}, {ACTION_RANGE_START, "from"}, {ACTION_RANGE_END, "to"},
    {ACTION_ENTER, "tree"},         {ACTION_COMPARE, "compare"},  {ACTION_CLEAR_PICKS, "clear"},
    {ACTION_ZOOM_IN, "zoom"},       {ACTION_ZOOM_OUT, "out"},     {0},
};

const View timeline_view = {
    .name = "Timeline",
    .hints = strips_hints,
    .size = sizeof(Strips),
    .update = strips_update,
    .collect = strips_collect,
    .draw = strips_draw,
    .act = strips_act,
    .click = strips_click,
    .close = strips_close,
};
