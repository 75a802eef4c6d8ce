#include "tui/explorer/loading.h"

#include "core/report/describe.h"
#include "loaders/live_feed.h"
#include "tui/explorer/analysis_job.h"
#include "tui/explorer/live.h"
#include "tui/explorer/terminal.h"

#include <errno.h>
#include <unistd.h>

typedef struct Loading {
    Loader *loader;    // NULL where a feed takes its place.
    size_t paths_read; // How many of the explorer's debug paths the newest profile was read with.
    bool repaired;     // A repair has yet to be reported.
    bool is_first;     // The first reading is under way. It must not be cancelled, as a pipe would lose what it holds.
    bool wants_rescan; // Once that has ended.
    _Atomic(Profile *) partial; // The newest snapshot from it that has not been taken, or NULL.
} Loading;

typedef enum {
    STEP_FIRST,
    STEP_REFINE,
    STEP_REPAIR
} Step;

typedef struct {
    Step step;
    Loader *loader;
    LiveFeed *feed;
    bool passed_on; // To the feed, which gives the result.
    SearchPaths paths;
    size_t paths_read;
    Profile *rough, *result;
    Error error;
} LoadJob;

static const Detail rough_detail = {.inlines = false, .advice = false};
static const Detail full_detail = {.inlines = true, .advice = true};

static Profile *load_job_repair(LoadJob *job, Progress *progress) {
    for (size_t i = job->paths_read; i < job->paths.debug.count; i++) {
        if (access(job->paths.debug.items[i], R_OK) != 0) {
            error_set(&job->error, "check the path", "%s", strerror(errno));
            error_in_file(&job->error, job->paths.debug.items[i]);
            return NULL;
        }
    }
    if (job->feed) {
        live_feed_rescan(job->feed, &job->paths);
        job->passed_on = true;
        return NULL;
    }
    SearchPaths *paths = &loader_options(job->loader)->paths;
    search_paths_free(paths);
    *paths = search_paths_copy(&job->paths);
    return loader_read(job->loader, full_detail, progress, &job->error);
}

static void load_job_run(void *data, Progress *progress) {
    LoadJob *job = data;
    if (job->step == STEP_FIRST)
        job->result = loader_read(job->loader, rough_detail, progress, &job->error);
    else if (job->step == STEP_REFINE)
        job->result = loader_refine(job->loader, job->rough, full_detail, progress);
    else
        job->result = load_job_repair(job, progress);
}

static void load_job_free(void *data) {
    LoadJob *job = data;
    search_paths_free(&job->paths);
    if (job->rough)
        profile_release(job->rough);
    if (job->result)
        profile_release(job->result);
    free(job);
}

static void loading_submit(Explorer *explorer, Step step) {
    LoadJob *job = memory_zeroed(1, sizeof *job);
    job->step = step;
    job->loader = explorer->loading->loader;
    job->feed = explorer->options.feed;
    job->paths = search_paths_copy(&explorer->paths);
    job->paths_read = explorer->loading->paths_read;
    job->rough = step == STEP_REFINE ? profile_retain(explorer->profile) : NULL;
    worker_submit(explorer_worker(explorer, WORKER_LOAD), (Job){load_job_run, load_job_free, job});
}

// On the loader's thread.
static void loading_offer(void *context, Profile *partial) {
    Loading *loading = context;
    profile_release(atomic_exchange(&loading->partial, partial));
    (void)!write(terminal_wake_fd(), "", 1);
}

void loading_start(Explorer *explorer) {
    Loading *loading = explorer->loading = memory_zeroed(1, sizeof(Loading));
    loading->paths_read = explorer->paths.debug.count;
    if (explorer->options.feed)
        return;
    loading->loader = loader_new(explorer->options.load);
    loading->is_first = true;
    loader_watch(loading->loader, loading_offer, loading);
    loading_submit(explorer, STEP_FIRST);
}

void loading_rescan(Explorer *explorer) {
    explorer->loading->wants_rescan = explorer->loading->is_first;
    if (explorer->loading->is_first)
        explorer_say(explorer, "Symbols will be looked for again once the whole recording is read.");
    else
        loading_submit(explorer, STEP_REPAIR);
}

static bool profile_can_be_refined(const Profile *profile) {
    const Recording *recording = profile->recording;
    for (size_t i = 0; i < recording->modules.count; i++)
        if (recording->modules.items[i].kind != MODULE_LABEL)
            return true;
    return profile->symbols->diagnoses.count > 0;
}

// An event that is asked for by name may be yet to come. Returns false if it is certain not to.
static bool loading_choose_event(Explorer *explorer, const Recording *recording) {
    const ExplorerOptions *options = &explorer->options;
    Query *query = &explorer->query;
    Error error = {0};
    if (!explorer->profile) {
        query_free(query);
        *query = query_copy(options->query);
    }
    if (!query_name_event(query, recording, options->event, options->load->diff, &error)) {
        if (!recording->partial && !explorer->analysis) {
            explorer_fail(explorer, &error);
            return false;
        }
        explorer_warn(explorer, "No event is called %s so far; %s.", options->event, error.remedy);
        query_choose_event(query, recording);
    }
    query->lines = query->hide_idle = query->adds_cpu_time = true;
    explorer->absolute_units = query->baseline != NO_ID;
    return true;
}

static bool threads_are_same(const Recording *a, ThreadId in_a, const Recording *b, ThreadId in_b) {
    const Thread *left = &a->threads.items[in_a], *right = &b->threads.items[in_b];
    return left->tid == right->tid && left->pid == right->pid &&
           str_equal(strpool_str(&a->strings, left->name), strpool_str(&b->strings, right->name));
}

// A recording that has forgotten old samples has numbered its threads anew. One that is gone becomes an id that no
// thread has, since an empty list would choose them all.
static void translate_threads(IdVec *threads, const Recording *from, const Recording *to) {
    for (size_t i = 0; i < threads->count; i++) {
        ThreadId old = threads->items[i], found = 0;
        while (old < from->threads.count && found < to->threads.count && !threads_are_same(from, old, to, found))
            found++;
        threads->items[i] = old < from->threads.count && found < to->threads.count ? found : NO_ID - 1;
    }
}

void loading_show(Explorer *explorer, Profile *profile, ProfileNews news) {
    const Recording *old = explorer->profile ? explorer->profile->recording : NULL, *recording = profile->recording;
    bool keeps_event = old && (explorer->steered || explorer->greeted || !old->partial) &&
                       explorer->query.event < recording->events.count;
    if (!keeps_event && !loading_choose_event(explorer, recording))
        return;
    if (old && old->partial && old->lineage != recording->lineage)
        translate_threads(&explorer->query.filter.threads, old, recording);
    // The program at the other end of a pipe may have written over the screen.
    if ((!old || old->partial != recording->partial) && !isatty(STDIN_FILENO))
        terminal_repaint();
    profile_release(explorer->profile);
    explorer->profile = profile_retain(profile);
    explorer->loading->repaired |= news == PROFILE_REPAIRED;
    if (news == PROFILE_GROWN && recording->partial)
        analysis_job_refresh(explorer);
    else
        analysis_job_start(explorer);
}

static void loading_adopt(Explorer *explorer, const LoadJob *job) {
    static const ProfileNews news[] = {
        [STEP_FIRST] = PROFILE_GROWN, [STEP_REFINE] = PROFILE_REFINED, [STEP_REPAIR] = PROFILE_REPAIRED};
    explorer->loading->paths_read = job->paths.debug.count;
    if (job->passed_on)
        return;
    loading_show(explorer, job->result, news[job->step]);
    if (job->step != STEP_FIRST || explorer->done)
        return;
    if (explorer->loading->wants_rescan)
        loading_rescan(explorer);
    else if (!job->result->symbols->has_inlines && profile_can_be_refined(job->result))
        loading_submit(explorer, STEP_REFINE);
}

// The repair may have cut short the search for inline frames, which is then taken up again.
static void loading_give_up(Explorer *explorer, const LoadJob *job) {
    explorer_fail(explorer, &job->error);
    while (explorer->paths.debug.count > explorer->loading->paths_read)
        free(vec_pop(&explorer->paths.debug));
    if (job->step == STEP_REPAIR && !job->feed && !explorer->profile->symbols->has_inlines)
        loading_submit(explorer, STEP_REFINE);
}

void loading_collect(Explorer *explorer) {
    Loading *loading = explorer->loading;
    bool may_grow = !loading->is_first || !explorer->profile || live_is_ready(explorer);
    LoadJob *job = may_grow ? worker_collect(explorer_worker(explorer, WORKER_LOAD)) : NULL;
    Profile *partial = may_grow ? atomic_exchange(&loading->partial, NULL) : NULL;
    if (partial && !job && loading->is_first)
        loading_show(explorer, partial, PROFILE_GROWN);
    profile_release(partial);
    if (!job)
        return;
    loading->is_first = false;
    if (job->result || job->passed_on)
        loading_adopt(explorer, job);
    else
        loading_give_up(explorer, job);
    load_job_free(job);
}

void loading_report(Explorer *explorer) {
    if (!explorer->loading->repaired || explorer->analysis->profile != explorer->profile)
        return;
    explorer->loading->repaired = false;
    if (explorer->message_warns && explorer->message.len > 0)
        return;
    StrBuf coverage = {0};
    describe_coverage(explorer->analysis, &coverage);
    size_t left = explorer->facts.problems.count;
    explorer_say(explorer, "Looked for symbols again: %s, %zu problem%s left.", strbuf_text(&coverage), left,
                 left == 1 ? "" : "s");
    strbuf_free(&coverage);
}

static void loading_add_path(Explorer *explorer, const char *text) {
    if (!*text)
        return;
    vec_push(&explorer->paths.debug, prompt_path(text));
    loading_rescan(explorer);
}

bool loading_act(Explorer *explorer, Action action) {
    static const Question question = {
        .label = "Symbols in: ",
        .advice = "A directory or a file: binaries, debug files or PDBs.",
        .accept = loading_add_path,
    };
    if (action == ACTION_ADD_SYMBOLS)
        prompt_open(&explorer->prompt, &question, "");
    else if (action == ACTION_RESCAN)
        loading_rescan(explorer);
    return action == ACTION_ADD_SYMBOLS || action == ACTION_RESCAN;
}

void loading_free(Explorer *explorer) {
    profile_release(explorer->loading->partial);
    if (explorer->loading->loader)
        loader_free(explorer->loading->loader);
    free(explorer->loading);
}
