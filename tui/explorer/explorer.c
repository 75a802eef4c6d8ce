#include "tui/explorer/explorer.h"

#include "tui/explorer/terminal.h"

void explorer_init(Explorer *explorer, const ExplorerOptions *options, Controller *controller,
                   const View *const *views) {
    *explorer = (Explorer){
        .options = *options,
        .controller = controller,
        .theme = theme_make(options->ascii || !terminal_is_unicode()),
        .carried = NO_SELECTION,
    };
    for (size_t id = 0; id < VIEW_COUNT; id++)
        explorer->views[id].view = views[id];
}

void explorer_release(Explorer *explorer) {
    for (ViewSlot *slot = explorer->views; slot < explorer->views + VIEW_COUNT; slot++) {
        if (slot->state && slot->view->close)
            slot->view->close(slot->state);
        free(slot->state);
    }
    matches_free(&explorer->matches);
    vec_free(&explorer->pages);
    vec_free(&explorer->typed_ahead);
    prompt_close(&explorer->prompt);
    menu_close(&explorer->menu);
    strbuf_free(&explorer->message);
}

bool explorer_user_has_cursor(const Explorer *explorer) {
    return controller_steering(explorer->controller) == STEERING_USER;
}

bool explorer_keeps_order(const Explorer *explorer) {
    return explorer_user_has_cursor(explorer) && controller_reason(explorer->controller) == REASON_SAMPLES &&
           explorer->views[explorer_current(explorer)].saw_previous;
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
    if (!explorer_analysis(explorer)) {
        explorer->failure = *error;
        explorer->failed = explorer->done = true;
    }
}

Worker *explorer_view_worker(Explorer *explorer, ViewId id) {
    return controller_worker(explorer->controller, (WorkerId)(WORKER_VIEWS + id));
}

bool explorer_has_use_for(const Explorer *explorer, Action action) {
    switch (action) {
    case ACTION_VIEW_SYMBOLS:
    case ACTION_NEXT_UNRESOLVED:
    case ACTION_ADD_SYMBOLS:
    case ACTION_RESCAN:
        return explorer_facts(explorer)->problems.count > 0;
    case ACTION_FETCH:
        return explorer->can_fetch;
    case ACTION_VIEW_TIMELINE:
        return analysis_event(explorer_analysis(explorer))->flags & EVENT_HAS_TIME;
    case ACTION_COMPARE:
        return analysis_comparison(explorer_analysis(explorer))->has_causes;
    case ACTION_VIEW_TYPES:
        return explorer_facts(explorer)->has_types;
    case ACTION_ANNOTATE:
        return explorer_facts(explorer)->has_code;
    case ACTION_LIBRARIES:
        return explorer_facts(explorer)->has_libraries;
    case ACTION_WAITS:
        return explorer_facts(explorer)->waits.rows.count > 0;
    case ACTION_EVENT:
        if (query_can_switch_time(explorer_query(explorer), analysis_recording(explorer_analysis(explorer))))
            return true;
        return analysis_recording(explorer_analysis(explorer))->events.count > 1 &&
               analysis_comparison(explorer_analysis(explorer))->can_switch_event;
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

ViewSlot *explorer_view(Explorer *explorer, ViewId id) {
    ViewSlot *slot = &explorer->views[id];
    if (!slot->state)
        slot->state = memory_zeroed(1, slot->view->size);
    uint64_t generation = controller_generation(explorer->controller);
    if (slot->generation != generation) {
        slot->saw_previous = slot->generation + 1 == generation;
        slot->generation = generation;
        if (slot->view->update)
            slot->view->update(slot->state, explorer);
    }
    return slot;
}

Selection explorer_selection(Explorer *explorer) {
    ViewSlot *slot = explorer_view(explorer, explorer_current(explorer));
    return slot->view->selection ? slot->view->selection(slot->state) : explorer->carried;
}

const Finding *explorer_finding(Explorer *explorer) {
    ViewSlot *slot = explorer_view(explorer, explorer_current(explorer));
    return slot->view->finding ? slot->view->finding(slot->state, explorer) : NULL;
}

bool explorer_can_show(const Explorer *explorer, const Finding *finding) {
    return finding->node == NO_ID || finding->analysis == explorer_analysis(explorer);
}

void explorer_go_to_finding(Explorer *explorer, const Finding *finding) {
    size_t number = (size_t)(finding - explorer_findings(explorer)->list.items) + 1;
    explorer_view(explorer, VIEW_TREE);
    explorer->awaited_finding = explorer_can_show(explorer, finding) ? number : 0;
    explorer_jump(explorer, VIEW_TREE, NO_SELECTION);
    if (explorer_can_show(explorer, finding))
        return;
    explorer->awaited_finding = number;
    Query query = query_copy(explorer_query(explorer));
    query.event = finding->analysis->query.event;
    controller_take_back_cursor(explorer->controller);
    controller_set_query(explorer->controller, query);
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

void explorer_leave_analysis(Explorer *explorer, const Analysis *replaced) {
    FunctionId carried = explorer->carried.function;
    if (carried != NO_ID) {
        carried = profile_translate(replaced->profile, carried, explorer_analysis(explorer)->profile);
        explorer->carried = (Selection){carried, NO_ID, 0};
    }
    matches_free(&explorer->matches);
    explorer->matches = (Matches){0};
}

const char *explorer_name(const Explorer *explorer, FunctionId function) {
    const Analysis *analysis = explorer_analysis(explorer);
    bool has_no_sample = symbols_function(analysis_symbols(analysis), function)->wait == WAIT_RUNNING;
    if (has_no_sample && analysis_recording(analysis)->sources.items[0].sampling.user_only)
        return "[running in the kernel, not sampled]";
    return symbols_name(analysis_symbols(analysis), function);
}

// Only an outline that has not been opened can be given an older order.
Outline *explorer_outline(const Explorer *explorer) {
    const Outline *prepared = explorer_facts(explorer)->outline;
    if (prepared && !explorer_keeps_order(explorer))
        return outline_copy(prepared);
    return outline_new(explorer_analysis(explorer), OUTLINE_TOP_DOWN);
}
