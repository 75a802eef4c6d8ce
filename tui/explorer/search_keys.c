#include "tui/explorer/search_keys.h"

#include "core/model/units.h"

typedef enum {
    SEARCHING_NOTHING,
    SEARCHING_PATTERN,
    SEARCHING_UNRESOLVED
} SearchKind;

// What to do once the matches are in.
typedef enum {
    THEN_STAY,
    THEN_FIRST,
    THEN_FIRST_AFRESH, // From the view as it was when the prompt opened.
    THEN_LAST
} AfterSearch;

typedef struct SearchState {
    SearchKind kind;
    char *pattern; // The last that matched, or NULL.
    DiagnosisId diagnosis;
    size_t index; // Of the match that the cursor was last led to.
} SearchState;

typedef struct {
    Analysis *analysis;
    char *pattern; // NULL for the unresolved frames of `diagnosis`.
    DiagnosisId diagnosis;
    AfterSearch then;
    ViewId view; // Where it was asked for.
    bool succeeded;
    Matches matches;
    Error error;
} SearchJob;

static void search_job_run(void *data, Progress *progress) {
    SearchJob *job = data;
    job->succeeded = true;
    if (job->pattern)
        job->succeeded = search_run(job->analysis, job->pattern, &job->matches, progress, &job->error);
    else
        search_unresolved(job->analysis, job->diagnosis, &job->matches);
}

static void search_job_free(void *data) {
    SearchJob *job = data;
    analysis_release(job->analysis);
    free(job->pattern);
    matches_free(&job->matches);
    free(job);
}

static void search_keys_submit(Explorer *explorer, const char *pattern, AfterSearch then) {
    SearchJob *job = memory_zeroed(1, sizeof *job);
    job->analysis = analysis_retain(explorer_analysis(explorer));
    job->pattern = pattern ? memory_strdup(pattern) : NULL;
    job->diagnosis = explorer->search->diagnosis;
    job->then = then;
    job->view = explorer_current(explorer);
    explorer->search->kind = pattern ? SEARCHING_PATTERN : SEARCHING_UNRESOLVED;
    worker_submit(controller_worker(explorer->controller, WORKER_SEARCH), (Job){search_job_run, search_job_free, job});
}

static void search_keys_forget(Explorer *explorer) {
    worker_cancel(controller_worker(explorer->controller, WORKER_SEARCH));
    matches_free(&explorer->matches);
    explorer->matches = (Matches){0};
    explorer->search->kind = SEARCHING_NOTHING;
}

static SearchSteps search_keys_steps(const Explorer *explorer) {
    return explorer->views[explorer_current(explorer)].view->search;
}

static void search_keys_choose_view(Explorer *explorer) {
    if (search_keys_steps(explorer) == STEPS_NOTHING)
        explorer_jump(explorer, VIEW_TREE, NO_SELECTION);
}

static void search_keys_put_back(Explorer *explorer) {
    ViewSlot *slot = explorer_view(explorer, explorer_current(explorer));
    slot->view->restore(slot->state, explorer);
}

static const IdVec *search_keys_stops(const Explorer *explorer) {
    return search_keys_steps(explorer) == STEPS_CALLS ? &explorer->matches.nodes : &explorer->matches.functions;
}

static void search_keys_announce(Explorer *explorer, size_t count) {
    const Matches *matches = &explorer->matches;
    StrBuf functions = {0};
    if (count != matches->functions.count)
        strbuf_printf(&functions, " in %s function%s", units_count(matches->functions.count).text,
                      matches->functions.count == 1 ? "" : "s");
    bool unresolved = explorer->search->kind == SEARCHING_UNRESOLVED;
    char *keys = unresolved ? memory_printf("%s next  %s why", KEY(NEXT_UNRESOLVED), KEY(EXPLAIN))
                            : memory_printf("%s next  %s hot path", KEY(NEXT_MATCH), KEY(PATH_THROUGH_MATCH));
    explorer_say(explorer, "%s %zu of %s%s, %s in all.  %s", unresolved ? "Unresolved" : "Match",
                 explorer->search->index + 1, units_count(count).text, strbuf_text(&functions),
                 units_percent(matches->weight, explorer_analysis(explorer)->main.whole).text,
                 search_keys_is_open(explorer) ? "" : keys);
    free(keys);
    strbuf_free(&functions);
}

// `index` may be one past either end, and then wraps around.
static void search_keys_go(Explorer *explorer, size_t index) {
    search_keys_choose_view(explorer);
    const IdVec *stops = search_keys_stops(explorer);
    if (stops->count == 0)
        return;
    if (index == SIZE_MAX)
        index = stops->count - 1;
    else if (index >= stops->count)
        index = 0;
    explorer->search->index = index;
    uint32_t stop = stops->items[index];
    bool is_node = stops == &explorer->matches.nodes;
    search_keys_announce(explorer, stops->count);
    explorer_select(explorer, is_node ? (Selection){explorer_analysis(explorer)->shape->function[stop], stop, 0}
                                      : (Selection){stop, NO_ID, 0});
}

static void search_keys_report_nothing(Explorer *explorer, const SearchJob *job) {
    if (!job->succeeded)
        explorer_fail(explorer, &job->error);
    else if (job->pattern)
        explorer_warn(explorer, "No match for %s", job->pattern);
    else
        explorer_say(explorer, "No unresolved frames%s.", job->diagnosis == NO_ID ? "" : " come from this problem");
}

static void search_keys_adopt(Explorer *explorer, SearchJob *job) {
    SearchState *search = explorer->search;
    if (!job->succeeded || job->matches.functions.count == 0) {
        search_keys_forget(explorer);
        if (job->then != THEN_STAY)
            search_keys_report_nothing(explorer, job);
        return;
    }
    Matches old = explorer->matches;
    explorer->matches = job->matches;
    job->matches = old;
    if (job->pattern) {
        free(search->pattern);
        search->pattern = memory_strdup(job->pattern);
    }
    if (job->then != THEN_STAY)
        search_keys_go(explorer, job->then == THEN_LAST ? SIZE_MAX : 0);
}

void search_keys_collect(Explorer *explorer) {
    SearchJob *job = worker_collect(controller_worker(explorer->controller, WORKER_SEARCH));
    if (!job)
        return;
    // A user who has moved on to another view is not taken back to the match.
    if (job->view != explorer_current(explorer))
        job->then = THEN_STAY;
    if (job->then == THEN_FIRST_AFRESH)
        search_keys_put_back(explorer);
    search_keys_adopt(explorer, job);
    search_job_free(job);
}

void search_keys_refresh(Explorer *explorer) {
    SearchState *search = explorer->search;
    if (search->kind == SEARCHING_PATTERN && search->pattern)
        search_keys_submit(explorer, search->pattern, THEN_STAY);
    else if (search->kind == SEARCHING_UNRESOLVED && search->diagnosis == NO_ID &&
             controller_reason(explorer->controller) == REASON_SAMPLES)
        search_keys_submit(explorer, NULL, THEN_STAY);
    else
        search_keys_forget(explorer);
}

void search_keys_unresolved(Explorer *explorer, DiagnosisId diagnosis) {
    explorer->search->diagnosis = diagnosis;
    search_keys_submit(explorer, NULL, THEN_FIRST);
}

static void search_keys_abandon(Explorer *explorer) {
    search_keys_forget(explorer);
    search_keys_put_back(explorer);
}

static void search_keys_change(Explorer *explorer, const char *text) {
    if (*text)
        search_keys_submit(explorer, text, THEN_FIRST_AFRESH);
    else
        search_keys_abandon(explorer);
}

static void search_keys_accept(Explorer *explorer, const char *text) {
    search_keys_change(explorer, *text || !explorer->search->pattern ? text : explorer->search->pattern);
}

static const Question search_question = {
    .label = "/",
    .advice = "Type part of a name, a regular expression, module:RE, file:RE or is:unresolved.",
    .accept = search_keys_accept,
    .change = search_keys_change,
    .cancel = search_keys_abandon,
};

bool search_keys_is_open(const Explorer *explorer) {
    return explorer->prompt.question == &search_question;
}

static void search_keys_open(Explorer *explorer) {
    search_keys_choose_view(explorer);
    ViewSlot *slot = explorer_view(explorer, explorer_current(explorer));
    slot->view->remember(slot->state);
    prompt_open(&explorer->prompt, &search_question, "");
}

static void search_keys_step(Explorer *explorer, SearchKind kind, bool forward) {
    SearchState *search = explorer->search;
    AfterSearch then = forward ? THEN_FIRST : THEN_LAST;
    if (explorer->matches.matched && (kind == SEARCHING_PATTERN || search->kind == kind)) {
        search_keys_go(explorer, forward ? search->index + 1 : search->index - 1);
    } else if (kind == SEARCHING_UNRESOLVED) {
        search->diagnosis = NO_ID;
        search_keys_submit(explorer, NULL, then);
    } else if (search->pattern) {
        search_keys_submit(explorer, search->pattern, then);
    } else {
        explorer_say(explorer, "Nothing has been searched for; %s searches.", KEY(SEARCH));
    }
}

// Through the match under the cursor, or else the costliest.
static void search_keys_open_path(Explorer *explorer) {
    if (explorer->matches.nodes.count == 0) {
        explorer_say(explorer, "There is no match to follow; %s searches.", KEY(SEARCH));
        return;
    }
    Selection match = explorer_selection(explorer);
    if (match.function == NO_ID || !explorer_matches(explorer, match.function)) {
        match.node = explorer->matches.nodes.items[0];
        match.function = explorer_analysis(explorer)->shape->function[match.node];
    }
    explorer_jump(explorer, explorer_current(explorer) == VIEW_FLAME ? VIEW_FLAME : VIEW_TREE, match);
    explorer_offer(explorer, ACTION_HOT_PATH);
}

bool search_keys_act(Explorer *explorer, Action action) {
    if (action == ACTION_SEARCH)
        search_keys_open(explorer);
    else if (action == ACTION_NEXT_MATCH || action == ACTION_PREVIOUS_MATCH)
        search_keys_step(explorer, SEARCHING_PATTERN, action == ACTION_NEXT_MATCH);
    else if (action == ACTION_NEXT_UNRESOLVED || action == ACTION_PREVIOUS_UNRESOLVED)
        search_keys_step(explorer, SEARCHING_UNRESOLVED, action == ACTION_NEXT_UNRESOLVED);
    else if (action == ACTION_PATH_THROUGH_MATCH)
        search_keys_open_path(explorer);
    else if (action == ACTION_BACK && explorer->search->kind != SEARCHING_NOTHING)
        search_keys_forget(explorer);
    else
        return false;
    return true;
}

void search_keys_start(Explorer *explorer) {
    explorer->search = memory_zeroed(1, sizeof(SearchState));
}

void search_keys_free(Explorer *explorer) {
    free(explorer->search->pattern);
    free(explorer->search);
}
