#include "tui/explorer/controller.h"

#include "tui/explorer/terminal.h"

#include <unistd.h>

// To choose the opening view by, while more are coming: so many samples, or so much time where few come.
#define ENOUGH_SAMPLES 200
#define ENOUGH_NANOSECONDS 3000000000u

struct Controller {
    ProfileSource *source;
    bool source_is_busy; // As last asked, so that a frame and the decision to draw another agree on it.
    Worker *workers[WORKER_COUNT];
    const char *event;
    bool is_diff;
    Steering steering;

    Profile *profile; // The newest. NULL until the source gives one.
    Growth growth;
    uint64_t now, usual_window; // The window's end, in the samples' time; and its length when it is switched on.

    Query query;
    bool compares_with_past;
    Reason pending; // Of the analysis that was last asked for, until the jobs that follow from it have ended.
    bool search_is_typed;

    // On screen.
    Analysis *analysis;
    AnalysisFacts facts;
    Query shown_query; // What `query` was when the analysis was asked for.
    Reason reason;
    uint64_t generation;
};

Controller *controller_new(const ControllerOptions *options) {
    Controller *controller = memory_alloc(1, sizeof *controller);
    *controller = (Controller){
        .source = options->source,
        .event = options->event,
        .is_diff = options->is_diff,
        .growth = {.is_live = profile_source_is_live(options->source), .window = options->window, .divisor = 1},
        .usual_window = options->window ? options->window : LIVE_USUAL_WINDOW,
        .query = query_copy(options->query),
    };
    controller->query.lines = controller->query.hide_idle = controller->query.adds_cpu_time = true;
    profile_source_start(controller->source, terminal_wake_fd());
    controller->source_is_busy = profile_source_is_busy(controller->source);
    return controller;
}

Worker *controller_worker(Controller *controller, WorkerId id) {
    if (!controller->workers[id])
        controller->workers[id] = worker_new(terminal_wake_fd());
    return controller->workers[id];
}

bool controller_is_busy(const Controller *controller, WorkerId id) {
    if (id == WORKER_SOURCE)
        return controller->source_is_busy;
    return controller->workers[id] && worker_busy(controller->workers[id]);
}

const Progress *controller_progress(const Controller *controller, WorkerId id) {
    if (id == WORKER_SOURCE)
        return profile_source_progress(controller->source);
    return worker_progress(controller->workers[id]);
}

static bool is_held_by_search(const Controller *controller) {
    return controller->search_is_typed || controller_is_busy(controller, WORKER_SEARCH);
}

// The busy worker whose result the screen waits for most, or WORKER_COUNT if it waits for none.
static WorkerId awaited_worker(const Controller *controller, ViewId view) {
    WorkerId own = (WorkerId)(WORKER_VIEWS + view);
    if (controller_is_busy(controller, own))
        return own;
    for (WorkerId id = 0; id < WORKER_VIEWS; id++)
        if (controller_is_busy(controller, id) && !(id == WORKER_QUERY && is_held_by_search(controller)))
            return id;
    return WORKER_COUNT;
}

bool controller_is_unsettled(const Controller *controller, ViewId view) {
    WorkerId id = awaited_worker(controller, view);
    return controller->analysis && (id == WORKER_QUERY || id == WORKER_SEARCH || id == WORKER_VIEWS + view);
}

bool controller_is_refreshing(const Controller *controller) {
    return controller->pending == REASON_SAMPLES && !controller->search_is_typed;
}

WorkerId controller_shown_worker(const Controller *controller, ViewId view) {
    WorkerId id = awaited_worker(controller, view);
    if (!controller->analysis || id == WORKER_EXPORT || id == WORKER_FETCH)
        return id;
    if (id != WORKER_SOURCE)
        return controller_is_refreshing(controller) ? WORKER_COUNT : id;
    bool end_is_known = atomic_load(&controller_progress(controller, id)->total) > 0;
    return controller->profile->recording->partial && !end_is_known ? WORKER_COUNT : id;
}

// A query that has no time range of its own is confined to the window.
static void confine_to_window(const Controller *controller, Filter *filter) {
    filter->range_is_whole = true;
    if (!filter_has_range(filter) && controller->growth.window)
        filter->from = controller->now - MIN(controller->now, controller->growth.window);
    filter->to = MAX(MIN(filter->to, controller->now), filter->from + 1);
}

// The baseline is as long as the range, or as much of that as there is.
static void compare_with_past(Query *query, const Recording *recording) {
    Filter *filter = &query->filter;
    uint64_t available = filter->from - MIN(filter->from - 1, recording->kept_from);
    filter->before_from = filter->from - MIN(available, filter->to - filter->from);
    filter->before_to = filter->from;
    filter->range_is_whole = true;
    query->baseline = query->event;
}

static bool chooses_event(const Controller *controller) {
    if (controller->event || controller->query.baseline != NO_ID || controller->query.beside != NO_ID)
        return false;
    if (controller->steering == STEERING_PROGRAM)
        return !controller->profile->recording->partial;
    return controller->steering == STEERING_OPENING;
}

static void analyse(Controller *controller, Reason reason) {
    bool replaces_job = controller_is_busy(controller, WORKER_QUERY);
    controller->pending = replaces_job ? MAX(controller->pending, reason) : reason;
    AnalysisJob *job = memory_zeroed(1, sizeof *job);
    job->profile = profile_retain(controller->profile);
    job->query = query_copy(&controller->query);
    job->chooses_event = chooses_event(controller);
    job->weighs_both = !controller->event;
    job->previous = evidence_retain(controller->facts.evidence);
    if (job->query.filter.from == 0 || job->query.filter.to == UINT64_MAX)
        controller->compares_with_past = false;
    if (controller->growth.is_live)
        confine_to_window(controller, &job->query.filter);
    if (controller->compares_with_past)
        compare_with_past(&job->query, job->profile->recording);
    worker_submit(controller_worker(controller, WORKER_QUERY), (Job){analysis_job_run, analysis_job_free, job});
}

// An event that is asked for by name may be yet to come. Returns false if it is certain not to.
static bool name_event(Controller *controller, const Recording *recording, ControllerNews *news) {
    if (query_name_event(&controller->query, recording, controller->event, controller->is_diff, &news->error)) {
        if (!controller->event)
            query_follow_waits(&controller->query, recording);
        return true;
    }
    if (!recording->partial && !controller->analysis) {
        news->failed = true;
        return false;
    }
    news->absent_event = controller->event;
    query_choose_event(&controller->query, recording);
    return true;
}

static bool threads_are_same(const Recording *a, ThreadId in_a, const Recording *b, ThreadId in_b) {
    const Thread *left = &a->threads.items[in_a], *right = &b->threads.items[in_b];
    return left->tid == right->tid && left->pid == right->pid &&
           str_equal(strpool_str(&a->strings, left->name), strpool_str(&b->strings, right->name));
}

// A recording that has forgotten old samples has numbered its threads anew. One that is gone becomes an id that no
// thread has, since an empty list would choose them all.
static ThreadId translate_thread(ThreadId old, const Recording *from, const Recording *to) {
    for (ThreadId id = 0; old < from->threads.count && id < to->threads.count; id++)
        if (threads_are_same(from, old, to, id))
            return id;
    return NO_ID - 1;
}

static void adopt_profile(Controller *controller, const SourceUpdate *update, ControllerNews *news) {
    const Recording *old = controller->profile ? controller->profile->recording : NULL;
    const Recording *recording = update->profile->recording;
    bool is_chosen = old && (controller->steering != STEERING_OPENING || !old->partial);
    bool keeps_event = is_chosen && controller->query.event < recording->events.count;
    if (!keeps_event && !name_event(controller, recording, news))
        return;
    IdVec *threads = &controller->query.filter.threads;
    if (old && old->partial && old->lineage != recording->lineage)
        for (size_t i = 0; i < threads->count; i++)
            threads->items[i] = translate_thread(threads->items[i], old, recording);
    // The program at the other end of a pipe may have written over the screen.
    if ((!old || old->partial != recording->partial) && !isatty(STDIN_FILENO))
        terminal_repaint();
    profile_release(controller->profile);
    controller->profile = profile_retain(update->profile);
    if (update->rescanned)
        analyse(controller, REASON_RESCAN);
    else if (recording->partial && controller->analysis)
        analyse(controller, REASON_SAMPLES);
    else
        analyse(controller, REASON_PROFILE);
}

// When a live recording ends, whoever only watched gets the whole run, as from a file. For anyone else the picture
// stays as it is.
static void follow_growth(Controller *controller, const SourceUpdate *update, ControllerNews *news) {
    Growth *growth = &controller->growth;
    bool was_running = !controller->profile || growth->is_growing;
    growth->is_growing = was_running && update->profile->recording->partial;
    growth->divisor = growth->is_growing ? update->divisor : 1;
    if (!growth->is_paused)
        controller->now = update->now;
    news->ended = growth->is_live && was_running && !growth->is_growing;
    news->status = update->status;
    if (news->ended && controller->steering < STEERING_FOLLOWING)
        growth->window = 0;
}

// While a profile grows, the next update waits until the last one is on screen.
static bool is_ready_for_update(const Controller *controller) {
    if (!controller->growth.is_growing)
        return true;
    return !controller_is_refreshing(controller) && !is_held_by_search(controller) &&
           !controller_is_busy(controller, WORKER_QUERY);
}

static void collect_update(Controller *controller, ControllerNews *news) {
    SourceUpdate update;
    if (!is_ready_for_update(controller) || !profile_source_take(controller->source, &update))
        return;
    if (update.profile) {
        follow_growth(controller, &update, news);
        adopt_profile(controller, &update, news);
        profile_release(update.profile);
    }
    if (update.broke_off) {
        controller->growth.is_growing = false;
        controller->growth.divisor = 1;
    }
    if (update.failed) {
        news->failed = true;
        news->error = update.error;
    }
}

static bool has_enough_samples(const Recording *recording) {
    return !recording->partial || recording_elapsed(recording) >= ENOUGH_NANOSECONDS ||
           recording->events.items[recording_busiest_event(recording)].samples >= ENOUGH_SAMPLES;
}

static void adopt_analysis(Controller *controller, AnalysisJob *job, ControllerNews *news) {
    news->reason = controller->reason = controller->pending;
    news->replaced = controller->analysis;
    if (controller->reason == REASON_SAMPLES && controller->steering == STEERING_USER)
        problems_keep_order(&controller->facts.problems, &job->facts.problems);
    analysis_facts_free(&controller->facts);
    controller->facts = job->facts;
    job->facts = (AnalysisFacts){0};
    controller->analysis = analysis_retain(job->result);
    controller->generation++;
    controller->query.event = job->query.event;
    query_free(&controller->shown_query);
    controller->shown_query = query_copy(&controller->query);
    if (controller->steering == STEERING_OPENING && has_enough_samples(job->profile->recording))
        controller->steering = STEERING_PROGRAM;
}

static void collect_analysis(Controller *controller, ControllerNews *news) {
    AnalysisJob *job = worker_collect(controller_worker(controller, WORKER_QUERY));
    if (!job)
        return;
    if (job->result) {
        adopt_analysis(controller, job, news);
    } else {
        news->failed = true;
        news->error = job->error;
    }
    if (!job->result && controller->analysis) {
        query_free(&controller->query);
        controller->query = query_copy(&controller->shown_query);
    }
    analysis_job_free(job);
}

ControllerNews controller_collect(Controller *controller, bool is_typed) {
    ControllerNews news = {0};
    controller->search_is_typed = is_typed;
    collect_update(controller, &news);
    controller->source_is_busy = profile_source_is_busy(controller->source);
    if (!is_held_by_search(controller))
        collect_analysis(controller, &news);
    return news;
}

void controller_settle(Controller *controller, ViewId view) {
    if (!controller_is_busy(controller, WORKER_QUERY) && !controller_is_unsettled(controller, view))
        controller->pending = REASON_NONE;
    // An update that was kept waiting has spent its wake-up, and no other comes until it is taken.
    if (is_ready_for_update(controller) && profile_source_has_update(controller->source))
        (void)!write(terminal_wake_fd(), "", 1);
}

Analysis *controller_analysis(const Controller *controller) {
    return controller->analysis;
}

const AnalysisFacts *controller_facts(const Controller *controller) {
    return &controller->facts;
}

uint64_t controller_generation(const Controller *controller) {
    return controller->generation;
}

Reason controller_reason(const Controller *controller) {
    return controller->reason;
}

bool controller_has_profile(const Controller *controller) {
    return controller->profile != NULL;
}

const Query *controller_query(const Controller *controller) {
    return &controller->query;
}

void controller_set_query(Controller *controller, Query query) {
    query_free(&controller->query);
    controller->query = query;
    analyse(controller, REASON_QUERY);
}

void controller_compare_with_past(Controller *controller, Query query) {
    controller->compares_with_past = true;
    controller_set_query(controller, query);
}

bool controller_is_comparing(const Controller *controller) {
    return controller->compares_with_past;
}

Steering controller_steering(const Controller *controller) {
    return controller->steering;
}

void controller_note_key(Controller *controller) {
    controller->steering = MAX(controller->steering, STEERING_FOLLOWING);
}

void controller_hand_over_cursor(Controller *controller) {
    controller->steering = STEERING_USER;
}

void controller_take_back_cursor(Controller *controller) {
    controller->steering = MIN(controller->steering, STEERING_FOLLOWING);
}

Growth controller_growth(const Controller *controller) {
    return controller->growth;
}

void controller_toggle_pause(Controller *controller) {
    controller->growth.is_paused = !controller->growth.is_paused;
    profile_source_pause(controller->source, controller->growth.is_paused);
}

void controller_toggle_window(Controller *controller) {
    controller->growth.window = controller->growth.window ? 0 : controller->usual_window;
    analyse(controller, REASON_QUERY);
}

void controller_rescan(Controller *controller, const char *debug_path) {
    profile_source_rescan(controller->source, debug_path);
    controller->source_is_busy = profile_source_is_busy(controller->source);
}

void controller_stop(Controller *controller) {
    profile_source_stop(controller->source);
}

void controller_free(Controller *controller) {
    for (size_t id = 0; id < WORKER_COUNT; id++)
        if (controller->workers[id])
            worker_cancel(controller->workers[id]);
    for (size_t id = 0; id < WORKER_COUNT; id++)
        worker_free(controller->workers[id]);
    profile_source_free(controller->source);
    analysis_facts_free(&controller->facts);
    analysis_release(controller->analysis);
    profile_release(controller->profile);
    query_free(&controller->query);
    query_free(&controller->shown_query);
    free(controller);
}
