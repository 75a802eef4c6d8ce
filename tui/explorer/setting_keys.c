#include "tui/explorer/setting_keys.h"

#include "core/report/units.h"
#include "tui/explorer/analysis_job.h"
#include "tui/explorer/terminal.h"

// The menu lists each event, and then each of the others beside the one that is shown.
static void setting_keys_choose_event(Explorer *explorer, size_t index) {
    const Recording *recording = analysis_recording(explorer_analysis(explorer));
    EventId event = (EventId)index, beside = NO_ID;
    if (index >= recording->events.count) {
        event = explorer->query.event;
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
    explorer->query.event = event;
    explorer->query.beside = beside;
    explorer->pages.count = 0;
    explorer->touched = false; // The costliest place of one event says nothing of another's.
    analysis_job_start(explorer);
}

static void setting_keys_offer_events(Explorer *explorer) {
    const Recording *recording = analysis_recording(explorer_analysis(explorer));
    if (!analysis_comparison(explorer_analysis(explorer))->can_switch_event || recording->events.count == 1) {
        explorer_say(explorer, "%s",
                     recording->events.count == 1 ? "This profile has only one event."
                                                  : "A diff compares one event; --event chooses it.");
        return;
    }
    EventId other = recording_other_time(recording, explorer->query.event);
    if (other != NO_ID) {
        setting_keys_choose_event(explorer, other);
        return;
    }
    menu_open(&explorer->menu, "Show which event?", setting_keys_choose_event);
    for (size_t i = 0; i < recording->events.count; i++) {
        const Event *event = &recording->events.items[i];
        menu_add(&explorer->menu, "%s (%s samples)", recording_text(recording, event->name),
                 units_count(event->samples).text);
    }
    const char *shown = recording_text(recording, recording->events.items[explorer->query.event].name);
    for (EventId id = 0; id < recording->events.count; id++)
        if (id != explorer->query.event)
            menu_add(&explorer->menu, "%s beside %s, with their ratio", shown,
                     recording_text(recording, recording->events.items[id].name));
    explorer->menu.list.cursor = explorer->query.event;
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
    explorer->query.by = (TopLevel)((explorer->query.by + 1) % COUNT_OF(phrases));
    if (explorer->query.by == BY_THREAD_GROUP && !has_thread_groups(explorer_analysis(explorer)))
        explorer->query.by = BY_THREAD;
    explorer_say(explorer, "The tree is %s.", phrases[explorer->query.by]);
    analysis_job_start(explorer);
}

static void setting_keys_toggle_inlines(Explorer *explorer) {
    explorer->query.inlines = !explorer->query.inlines;
    explorer_say(explorer, "Inlined functions are %s.", explorer->query.inlines ? "shown" : "part of their callers");
    analysis_job_start(explorer);
}

static void setting_keys_toggle_normalize(Explorer *explorer) {
    if (!analysis_is_diff(explorer_analysis(explorer))) {
        explorer_say(explorer, "This is not a diff; `perfwalk diff BEFORE AFTER` opens one.");
        return;
    }
    explorer->query.normalize = !explorer->query.normalize;
    analysis_job_start(explorer);
}

// Under a filter, percentages of the whole are followed by percentages of what it leaves, and then by the unit.
static void setting_keys_toggle_units(Explorer *explorer) {
    const Analysis *analysis = explorer_analysis(explorer);
    Query *query = &explorer->query;
    bool is_narrowed =
        analysis_selected(analysis) < analysis->main.unfiltered * (1 - 1e-9) && !analysis_is_diff(analysis);
    if (analysis_is_diff(analysis) && query->normalize) {
        explorer_say(explorer, "Shares have no unit; %s compares absolute weights.", KEY(NORMALIZE));
    } else if (query->relative || (is_narrowed && !explorer->absolute_units)) {
        explorer->absolute_units = query->relative;
        query->relative = !query->relative;
        if (query->relative)
            explorer_say(explorer, "Percentages are of what the filters leave.");
        analysis_job_start(explorer);
    } else {
        explorer->absolute_units = !explorer->absolute_units;
    }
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
