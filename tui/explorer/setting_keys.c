#include "tui/explorer/setting_keys.h"

#include "core/model/units.h"
#include "tui/explorer/terminal.h"

static void setting_keys_show_event(Explorer *explorer, Query query) {
    explorer->pages.count = 0;
    controller_take_back_cursor(explorer->controller); // The costliest place of one event says nothing of another's.
    controller_set_query(explorer->controller, query);
}

// The menu lists each event, and then each of the others beside the one that is shown.
static void setting_keys_choose_event(Explorer *explorer, size_t index) {
    const Recording *recording = analysis_recording(explorer_analysis(explorer));
    EventId event = (EventId)index, beside = NO_ID;
    if (index >= recording->events.count) {
        event = explorer_query(explorer)->event;
        beside = (EventId)(index - recording->events.count);
        if (beside >= event)
            beside++;
    }
    if (beside != NO_ID && beside >= recording->events.count)
        return;
    if (recording->events.items[beside == NO_ID ? event : beside].count == 0) {
        explorer_warn(explorer, "That event has no samples.");
        return;
    }
    Query query = query_copy(explorer_query(explorer));
    query.event = event;
    query.beside = beside;
    setting_keys_show_event(explorer, query);
}

static void setting_keys_offer_events(Explorer *explorer) {
    const Recording *recording = analysis_recording(explorer_analysis(explorer));
    if (query_can_switch_time(explorer_query(explorer), recording)) {
        Query query = query_copy(explorer_query(explorer));
        query_switch_time(&query, recording);
        setting_keys_show_event(explorer, query);
        return;
    }
    if (!analysis_comparison(explorer_analysis(explorer))->can_switch_event || recording->events.count == 1) {
        explorer_say(explorer, "%s",
                     recording->events.count == 1 ? "This profile has only one event."
                                                  : "A diff compares one event; --event chooses it.");
        return;
    }
    EventId other = recording_other_time(recording, explorer_query(explorer)->event);
    if (other != NO_ID) {
        setting_keys_choose_event(explorer, other);
        return;
    }
    menu_open(&explorer->menu, "Show which event?", setting_keys_choose_event);
    for (size_t i = 0; i < recording->events.count; i++) {
        const Event *event = &recording->events.items[i];
        Figure count = units_count(event->samples);
        if (event->unit == UNIT_SAMPLES && event->weight != (double)event->samples)
            count = units_weight(event->weight, UNIT_SAMPLES);
        menu_add(&explorer->menu, "%s (%s samples)", recording_text(recording, event->name), count.text);
    }
    const char *shown = recording_text(recording, recording->events.items[explorer_query(explorer)->event].name);
    for (EventId id = 0; id < recording->events.count; id++)
        if (id != explorer_query(explorer)->event)
            menu_add(&explorer->menu, "%s beside %s, with their ratio", shown,
                     recording_text(recording, recording->events.items[id].name));
    explorer->menu.list.cursor = explorer_query(explorer)->event;
}

static bool has_thread_groups(const Analysis *analysis) {
    const ThreadFunctions *threads = analysis_symbols(analysis)->threads;
    for (ThreadId id = 0; id < analysis_recording(analysis)->threads.count; id++)
        if (threads[id].group != threads[id].thread)
            return true;
    return false;
}

static void setting_keys_cycle_top_level(Explorer *explorer) {
    static const char *const phrases[] = {[BY_PROCESS] = "split by process",
                                          [BY_THREAD_GROUP] = "split by thread, with threads of like names in one row",
                                          [BY_THREAD] = "split by thread",
                                          [BY_NONE] = "not split by process or thread"};
    if (analysis_recording(explorer_analysis(explorer))->threads.count == 0 ||
        !analysis_traits(explorer_analysis(explorer))->has_threads) {
        explorer_say(explorer, "This profile has no processes or threads to split by.");
        return;
    }
    Query query = query_copy(explorer_query(explorer));
    query.by = (TopLevel)((query.by + 1) % COUNT_OF(phrases));
    if (query.by == BY_THREAD_GROUP && !has_thread_groups(explorer_analysis(explorer)))
        query.by = BY_THREAD;
    explorer_say(explorer, "The tree is %s.", phrases[query.by]);
    controller_set_query(explorer->controller, query);
}

static void setting_keys_toggle_inlines(Explorer *explorer) {
    Query query = query_copy(explorer_query(explorer));
    query.inlines = !query.inlines;
    explorer_say(explorer, "Inlined functions are %s.", query.inlines ? "shown" : "part of their callers");
    controller_set_query(explorer->controller, query);
}

static void setting_keys_toggle_normalize(Explorer *explorer) {
    if (!analysis_is_diff(explorer_analysis(explorer))) {
        explorer_say(explorer, "This is not a diff; `perfwalk diff BEFORE AFTER` opens one.");
        return;
    }
    Query query = query_copy(explorer_query(explorer));
    query.absolute = query.normalize;
    query.normalize = !query.normalize;
    controller_set_query(explorer->controller, query);
}

// Under a filter, percentages of the whole are followed by percentages of what it leaves, and then by the unit.
static void setting_keys_toggle_units(Explorer *explorer) {
    const Analysis *analysis = explorer_analysis(explorer);
    const Query *wanted = explorer_query(explorer);
    bool is_narrowed =
        analysis_selected(analysis) < analysis->main.unfiltered * (1 - 1e-9) && !analysis_is_diff(analysis);
    if (analysis_is_diff(analysis) && wanted->normalize) {
        explorer_say(explorer, "Shares have no unit; %s compares absolute weights.", KEY(NORMALIZE));
    } else if (wanted->relative || (is_narrowed && !explorer->absolute_units)) {
        Query query = query_copy(wanted);
        explorer->absolute_units = query.relative;
        query.relative = !query.relative;
        if (query.relative)
            explorer_say(explorer, "Percentages are of what the filters leave.");
        controller_set_query(explorer->controller, query);
    } else {
        explorer->absolute_units = !explorer->absolute_units;
    }
}

static void setting_keys_toggle_pause(Explorer *explorer) {
    Growth growth = controller_growth(explorer->controller);
    if (!growth.is_growing && !growth.is_paused) {
        explorer_say(explorer, "This profile is complete, so there is nothing to pause.");
        return;
    }
    controller_toggle_pause(explorer->controller);
    if (!growth.is_paused)
        explorer_say(explorer, "The picture is paused, and the recording goes on.");
}

static void setting_keys_toggle_window(Explorer *explorer) {
    if (!controller_growth(explorer->controller).is_live) {
        explorer_say(explorer, "Only perfwalk live has a window; %s selects a time in any profile.",
                     KEY(VIEW_TIMELINE));
        return;
    }
    controller_toggle_window(explorer->controller);
    uint64_t window = controller_growth(explorer->controller).window;
    if (window)
        explorer_say(explorer, "Showing the last %g s.", (double)window / 1e9);
    else
        explorer_say(explorer, "Showing everything since the start.");
}

bool setting_keys_act_on_growth(Explorer *explorer, Action action) {
    if (action == ACTION_PAUSE)
        setting_keys_toggle_pause(explorer);
    else if (action == ACTION_WINDOW)
        setting_keys_toggle_window(explorer);
    return action == ACTION_PAUSE || action == ACTION_WINDOW;
}

bool setting_keys_act(Explorer *explorer, Action action) {
    if (action == ACTION_EVENT)
        setting_keys_offer_events(explorer);
    else if (action == ACTION_TOP_LEVEL)
        setting_keys_cycle_top_level(explorer);
    else if (action == ACTION_INLINES)
        setting_keys_toggle_inlines(explorer);
    else if (action == ACTION_NORMALIZE)
        setting_keys_toggle_normalize(explorer);
    else if (action == ACTION_UNITS)
        setting_keys_toggle_units(explorer);
    else if (action == ACTION_WHOLE_NAMES)
        explorer->whole_names = !explorer->whole_names;
    else if (action == ACTION_MOUSE)
        explorer_say(explorer, "The mouse is %s.", terminal_toggle_mouse() ? "on" : "off, so it selects text");
    else
        return false;
    return true;
}
