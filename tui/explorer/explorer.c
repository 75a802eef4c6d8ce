#include "tui/explorer/explorer.h"

#include "tui/explorer/terminal.h"

void analysis_facts_free(AnalysisFacts *facts) {
    vec_free(&facts->problems);
    line_texts_free(&facts->line_texts);
    waits_free(&facts->waits);
    outline_free(facts->outline);
}

void explorer_init(Explorer *explorer, const ExplorerOptions *options, const View *const *views) {
    *explorer = (Explorer){
        .options = *options,
        .theme = theme_make(options->ascii || !terminal_is_unicode()),
        .paths = search_paths_copy(&options->load->paths),
        .query = query_default(),
        .carried = NO_SELECTION,
    };
    for (size_t id = 0; id < VIEW_COUNT; id++)
        explorer->views[id].view = views[id];
}

void explorer_stop_workers(Explorer *explorer) {
    for (size_t id = 0; id < WORKER_COUNT; id++)
        if (explorer->workers[id])
            worker_cancel(explorer->workers[id]);
    for (size_t id = 0; id < WORKER_COUNT; id++)
        if (explorer->workers[id])
            worker_free(explorer->workers[id]);
}

void explorer_release(Explorer *explorer) {
    for (ViewSlot *slot = explorer->views; slot < explorer->views + VIEW_COUNT; slot++) {
        if (slot->state && slot->view->close)
            slot->view->close(slot->state);
        free(slot->state);
    }
    if (explorer->analysis)
        analysis_release(explorer->analysis);
    if (explorer->profile)
        profile_release(explorer->profile);
    search_paths_free(&explorer->paths);
    query_free(&explorer->query);
    query_free(&explorer->shown_query);
    analysis_facts_free(&explorer->facts);
    matches_free(&explorer->matches);
    vec_free(&explorer->pages);
    vec_free(&explorer->typed_ahead);
    prompt_close(&explorer->prompt);
    menu_close(&explorer->menu);
    strbuf_free(&explorer->message);
}

Analysis *explorer_analysis(const Explorer *explorer) {
    return explorer->analysis;
}

const AnalysisFacts *explorer_facts(const Explorer *explorer) {
    return &explorer->facts;
}

const Query *explorer_query(const Explorer *explorer) {
    return &explorer->query;
}

bool explorer_user_has_cursor(const Explorer *explorer) {
    return explorer->touched;
}

bool explorer_keeps_order(const Explorer *explorer) {
    return explorer->keeps_order;
}

PRINTF_LIKE(3, 0) static void explorer_tell(Explorer *explorer, bool warns, const char *format, va_list arguments) {
    strbuf_truncate(&explorer->message, 0);
    strbuf_vprintf(&explorer->message, format, arguments);
    explorer->message_warns = warns;
}

void explorer_say(Explorer *explorer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    explorer_tell(explorer, false, format, arguments);
    va_end(arguments);
}

void explorer_warn(Explorer *explorer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    explorer_tell(explorer, true, format, arguments);
    va_end(arguments);
}

void explorer_fail(Explorer *explorer, const Error *error) {
    strbuf_truncate(&explorer->message, 0);
    error_describe(error, &explorer->message);
    explorer->message_warns = true;
    if (!explorer->analysis) {
        explorer->failure = *error;
        explorer->failed = explorer->done = true;
    }
}

Worker *explorer_worker(Explorer *explorer, WorkerId id) {
    if (!explorer->workers[id])
        explorer->workers[id] = worker_new(terminal_wake_fd());
    return explorer->workers[id];
}

Worker *explorer_view_worker(Explorer *explorer, ViewId id) {
    return explorer_worker(explorer, (WorkerId)(WORKER_VIEWS + id));
}

bool explorer_is_busy(const Explorer *explorer, WorkerId id) {
    return explorer->workers[id] && worker_busy(explorer->workers[id]);
}

bool explorer_has_use_for(const Explorer *explorer, Action action) {
    switch (action) {
    case ACTION_VIEW_SYMBOLS:
    case ACTION_NEXT_UNRESOLVED:
    case ACTION_ADD_SYMBOLS:
    case ACTION_RESCAN:
        return explorer->facts.problems.count > 0;
    case ACTION_FETCH:
        return explorer->can_fetch;
    case ACTION_VIEW_TIMELINE:
        return analysis_event(explorer->analysis)->flags & EVENT_HAS_TIME;
    case ACTION_COMPARE:
        return analysis_comparison(explorer->analysis)->has_causes;
    case ACTION_VIEW_TYPES:
        return explorer->facts.has_types;
    case ACTION_ANNOTATE:
        return explorer->facts.has_code;
    case ACTION_LIBRARIES:
        return explorer->facts.has_libraries;
    case ACTION_WAITS:
        return explorer->facts.waits.rows.count > 0;
    case ACTION_EVENT:
        return analysis_recording(explorer->analysis)->events.count > 1 &&
               analysis_comparison(explorer->analysis)->can_switch_event;
    default:
        return true;
    }
}

bool explorer_shows_tab(const Explorer *explorer, ViewId id) {
    return id == explorer->tab || explorer_has_use_for(explorer, (Action)(ACTION_VIEW_TREE + id));
}

ViewId explorer_current(const Explorer *explorer) {
    return explorer->pages.count ? vec_last(&explorer->pages) : explorer->tab;
}

WorkerId explorer_busy_worker(const Explorer *explorer) {
    WorkerId own = (WorkerId)(WORKER_VIEWS + explorer_current(explorer));
    if (explorer_is_busy(explorer, own))
        return own;
    for (WorkerId id = 0; id < WORKER_VIEWS; id++)
        if (explorer_is_busy(explorer, id) && !(id == WORKER_QUERY && explorer->held))
            return id;
    return WORKER_COUNT;
}

WorkerId explorer_shown_worker(const Explorer *explorer) {
    WorkerId id = explorer_busy_worker(explorer);
    if (!explorer->analysis || id == WORKER_EXPORT || id == WORKER_FETCH || id == WORKER_COUNT)
        return id;
    if (id != WORKER_LOAD)
        return explorer->refreshing ? WORKER_COUNT : id;
    const Progress *progress = worker_progress(explorer->workers[id]);
    return explorer->profile->recording->partial && progress && !atomic_load(&progress->total) ? WORKER_COUNT : id;
}

ViewSlot *explorer_view(Explorer *explorer, ViewId id) {
    ViewSlot *slot = &explorer->views[id];
    if (!slot->state)
        slot->state = memory_zeroed(1, slot->view->size);
    if (slot->generation != explorer->generation) {
        explorer->keeps_order =
            explorer->touched && explorer->is_update && slot->generation + 1 == explorer->generation;
        slot->generation = explorer->generation;
        if (slot->view->update)
            slot->view->update(slot->state, explorer);
    }
    return slot;
}

Selection explorer_selection(Explorer *explorer) {
    ViewSlot *slot = explorer_view(explorer, explorer_current(explorer));
    return slot->view->selection ? slot->view->selection(slot->state) : explorer->carried;
}

void explorer_select(Explorer *explorer, Selection selection) {
    ViewSlot *slot = explorer_view(explorer, explorer_current(explorer));
    if (slot->view->show)
        slot->view->show(slot->state, explorer, selection);
}

void explorer_show(Explorer *explorer, ViewId id, Selection selection) {
    if (id < VIEW_TAB_COUNT) {
        explorer->pages.count = 0;
        explorer->tab = explorer->origin = id;
    } else {
        // A page has one state, so it is open at most once.
        for (size_t i = 0; i < explorer->pages.count; i++)
            if (explorer->pages.items[i] == id)
                explorer->pages.count = i;
        vec_push(&explorer->pages, id);
    }
    explorer->carried = selection;
    explorer_select(explorer, selection);
}

void explorer_jump(Explorer *explorer, ViewId id, Selection selection) {
    ViewId origin = explorer->tab == id ? explorer->origin : explorer->tab;
    explorer_show(explorer, id, selection);
    explorer->origin = origin;
}

bool explorer_offer(Explorer *explorer, Action action) {
    ViewSlot *slot = explorer_view(explorer, explorer_current(explorer));
    return slot->view->act && slot->view->act(slot->state, explorer, action);
}

void explorer_adopt(Explorer *explorer, Analysis *analysis, AnalysisFacts facts) {
    Analysis *old = explorer->analysis;
    FunctionId carried = explorer->carried.function;
    if (carried != NO_ID)
        explorer->carried = (Selection){profile_translate(old->profile, carried, analysis->profile), NO_ID, 0};
    if (old)
        analysis_release(old);
    analysis_facts_free(&explorer->facts);
    matches_free(&explorer->matches);
    explorer->matches = (Matches){0};
    explorer->analysis = analysis;
    explorer->facts = facts;
    explorer->generation++;
}

// Only an outline that has not been opened can be given an older order.
Outline *explorer_outline(const Explorer *explorer) {
    return explorer->facts.outline && !explorer->keeps_order ? outline_copy(explorer->facts.outline)
                                                             : outline_new(explorer->analysis, OUTLINE_TOP_DOWN);
}
