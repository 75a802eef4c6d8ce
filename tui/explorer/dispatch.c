#include "tui/explorer/dispatch.h"

#include "tui/explorer/export_keys.h"
#include "tui/explorer/fetching.h"
#include "tui/explorer/filter_keys.h"
#include "tui/explorer/owner_keys.h"
#include "tui/explorer/screen.h"
#include "tui/explorer/search_keys.h"
#include "tui/explorer/setting_keys.h"
#include "tui/explorer/terminal.h"

enum {
    WHEEL_ROWS = 3,
    MOST_TYPED_AHEAD = 256
};

// A view without a function under its cursor hands on the one that it was given.
static Selection dispatch_carried(Explorer *explorer) {
    Selection selection = explorer_selection(explorer);
    return selection.function != NO_ID ? selection : explorer->carried;
}

// A view that the user only passes through hands on what it was given, even if it has no row for it.
static void dispatch_tab(Explorer *explorer, ViewId id) {
    if (id == explorer->tab) {
        explorer->pages.count = 0;
        return;
    }
    bool passing = explorer->keys_here <= 1 && explorer->carried.function != NO_ID;
    explorer_show(explorer, id, passing ? explorer->carried : dispatch_carried(explorer));
    explorer->keys_here = 0;
}

static ViewId neighbouring_tab(const Explorer *explorer, bool next) {
    ViewId id = explorer->tab;
    do
        id = (id + (next ? 1 : VIEW_TAB_COUNT - 1)) % VIEW_TAB_COUNT;
    while (!explorer_shows_tab(explorer, id));
    return id;
}

// The key that opened a page also closes it.
static void dispatch_page(Explorer *explorer, ViewId id) {
    if (explorer_current(explorer) == id)
        explorer->pages.count--;
    else
        explorer_show(explorer, id, dispatch_carried(explorer));
}

static void dispatch_on_function(Explorer *explorer, Action action) {
    Selection selection = explorer_selection(explorer);
    const Symbols *symbols = analysis_symbols(explorer_analysis(explorer));
    bool has_row = selection.function != NO_ID;
    bool is_code = has_row && function_is_code(symbols_function(symbols, selection.function));
    bool is_possible = action == ACTION_EXPLAIN ? has_row : is_code;
    if (!is_possible) {
        explorer_warn(explorer, "Move the cursor to a function first.");
    } else if (action == ACTION_CALLERS_OF) {
        explorer_jump(explorer, VIEW_CALLERS, selection);
        explorer_offer(explorer, action);
    } else {
        dispatch_page(explorer, action == ACTION_ANNOTATE ? VIEW_ANNOTATE : VIEW_EXPLAIN);
    }
}

static bool dispatch_back(Explorer *explorer) {
    if (explorer->pages.count > 0) {
        explorer->pages.count--;
    } else if (explorer->origin != explorer->tab) {
        explorer->tab = explorer->origin;
        search_keys_act(explorer, ACTION_BACK);
    } else {
        return false;
    }
    return true;
}

// A view that has no call paths of its own shows findings and hot paths in the tree.
static void dispatch_hot_path(Explorer *explorer, Action action) {
    explorer_jump(explorer, VIEW_TREE, explorer_selection(explorer));
    explorer_offer(explorer, action);
}

static void dispatch_waits(Explorer *explorer) {
    EventId wall_time = recording_wall_time(analysis_recording(explorer_analysis(explorer)));
    if (wall_time == NO_ID || !analysis_comparison(explorer_analysis(explorer))->has_causes) {
        explorer_say(explorer, "%s",
                     wall_time == NO_ID ? "This profile has no data on waits; perfwalk record takes it."
                                        : "A comparison has no list of waits.");
        return;
    }
    bool is_shown = explorer_analysis(explorer)->query.event == wall_time;
    explorer_show(explorer, VIEW_WAITS, is_shown ? explorer_selection(explorer) : NO_SELECTION);
    if (is_shown)
        return;
    Query query = query_copy(explorer_query(explorer));
    query.event = wall_time;
    query.beside = NO_ID;
    controller_set_query(explorer->controller, query);
}

static bool dispatch_navigation(Explorer *explorer, Action action) {
    if (action >= ACTION_VIEW_TREE && action <= ACTION_VIEW_TYPES)
        dispatch_tab(explorer, (ViewId)(action - ACTION_VIEW_TREE));
    else if (action == ACTION_NEXT_VIEW || action == ACTION_PREVIOUS_VIEW)
        dispatch_tab(explorer, neighbouring_tab(explorer, action == ACTION_NEXT_VIEW));
    else if (action == ACTION_HELP || action == ACTION_INFO)
        dispatch_page(explorer, action == ACTION_HELP ? VIEW_HELP : VIEW_INFO);
    else if (action == ACTION_EXPLAIN || action == ACTION_ANNOTATE || action == ACTION_CALLERS_OF)
        dispatch_on_function(explorer, action);
    else if (action == ACTION_WAITS)
        dispatch_waits(explorer);
    else if (action == ACTION_HOT_PATH || action == ACTION_NEXT_FINDING || action == ACTION_PREVIOUS_FINDING)
        dispatch_hot_path(explorer, action);
    else
        return action == ACTION_BACK && dispatch_back(explorer);
    return true;
}

// With nothing else to go back from, the view of a growing profile follows the hot path again.
static bool dispatch_follow(Explorer *explorer, Action action) {
    if (action != ACTION_BACK || !controller_growth(explorer->controller).is_growing)
        return false;
    explorer_say(explorer, "Following the costliest rows again.");
    controller_take_back_cursor(explorer->controller);
    controller_set_query(explorer->controller, query_copy(explorer_query(explorer)));
    return true;
}

// The order is that in which ACTION_BACK undoes things.
static bool dispatch_action(Explorer *explorer, Action action) {
    return dispatch_navigation(explorer, action) || search_keys_act(explorer, action) ||
           filter_keys_act(explorer, action) || setting_keys_act(explorer, action) ||
           owner_keys_act(explorer, action) || fetching_act(explorer, action) || export_keys_act(explorer, action) ||
           dispatch_follow(explorer, action);
}

static bool dispatch_bindings(Explorer *explorer, const Key *key, bool (*serve)(Explorer *explorer, Action action)) {
    for (size_t i = 0; keys_at(i); i++)
        if (keys_binds(keys_at(i), key->name) && serve(explorer, keys_at(i)->action))
            return true;
    return false;
}

static bool dispatch_always(Explorer *explorer, Action action) {
    if (action == ACTION_REDRAW)
        terminal_repaint();
    else if (action == ACTION_QUIT && !export_keys_question_quitting(explorer))
        explorer->done = true;
    return action == ACTION_REDRAW || action == ACTION_QUIT;
}

static void dispatch_click(Explorer *explorer, const Key *key) {
    ViewId tab = screen_tab_at(explorer, key->row, key->column);
    ViewSlot *slot = explorer_view(explorer, explorer_current(explorer));
    if (tab != VIEW_COUNT)
        dispatch_tab(explorer, tab);
    else if (slot->view->click)
        slot->view->click(slot->state, explorer, key->row, key->column);
}

static void dispatch_to_view(Explorer *explorer, const Key *key) {
    if (key_is(key, "Click")) {
        dispatch_click(explorer, key);
    } else if (key_is(key, "WheelUp") || key_is(key, "WheelDown")) {
        for (int i = 0; i < WHEEL_ROWS; i++)
            explorer_offer(explorer, key_is(key, "WheelUp") ? ACTION_UP : ACTION_DOWN);
    } else if (!dispatch_bindings(explorer, key, explorer_offer)) {
        dispatch_bindings(explorer, key, dispatch_action);
    }
}

static bool opens_prompt(__attribute__((unused)) Explorer *explorer, Action action) {
    return action == ACTION_SEARCH || action == ACTION_KEEP_MATCHING || action == ACTION_HIDE_MATCHING ||
           action == ACTION_ADD_SYMBOLS;
}

// Whether the keys that were typed ahead leave a prompt open.
static bool is_typing_answer(Explorer *explorer) {
    bool is_open = false;
    for (size_t i = 0; i < explorer->typed_ahead.count; i++) {
        const Key *typed = &explorer->typed_ahead.items[i];
        if (!is_open)
            is_open = dispatch_bindings(explorer, typed, opens_prompt);
        else if (key_is(typed, "Enter") || key_is(typed, "Esc"))
            is_open = false;
    }
    return is_open;
}

// Quitting does not wait for the profile, unless its key is a letter of an answer, as in "/sqrt".
static void dispatch_later(Explorer *explorer, const Key *key) {
    if (!is_typing_answer(explorer) && dispatch_bindings(explorer, key, dispatch_always))
        return;
    if (!key_is(key, "Click") && explorer->typed_ahead.count < MOST_TYPED_AHEAD)
        vec_push(&explorer->typed_ahead, *key);
}

// Reading one of these moves no cursor, so the view beneath goes on following the hot path.
static bool is_reading_page(const Explorer *explorer) {
    return explorer_current(explorer) == VIEW_HELP || explorer_current(explorer) == VIEW_INFO;
}

static void dispatch_with_cursor(Explorer *explorer, const Key *key) {
    bool was_following = !explorer_user_has_cursor(explorer);
    bool was_reading = is_reading_page(explorer);
    controller_hand_over_cursor(explorer->controller);
    explorer->keys_here++;
    dispatch_to_view(explorer, key);
    bool only_read = was_reading || is_reading_page(explorer);
    if (was_following && only_read)
        controller_take_back_cursor(explorer->controller);
}

void dispatch_key(Explorer *explorer, const Key *key) {
    if (!explorer_analysis(explorer)) {
        dispatch_later(explorer, key);
    } else if (explorer->menu.choose) {
        menu_press(&explorer->menu, explorer, key);
    } else if (explorer->prompt.question) {
        strbuf_truncate(&explorer->message, 0);
        prompt_press(&explorer->prompt, explorer, key);
    } else if (!dispatch_bindings(explorer, key, dispatch_always)) {
        strbuf_truncate(&explorer->message, 0);
        controller_note_key(explorer->controller);
        if (!dispatch_bindings(explorer, key, setting_keys_act_on_growth))
            dispatch_with_cursor(explorer, key);
    }
}
