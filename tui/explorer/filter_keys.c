#include "tui/explorer/filter_keys.h"

typedef struct FilterState {
    Narrowed newest;
} FilterState;

static void active_remove(Explorer *explorer, Active item) {
    Query query = query_copy(explorer_query(explorer));
    char *text = active_describe(explorer, &query, item, 40);
    explorer_say(explorer, "Undid: %s.", text);
    free(text);
    Filter *filter = &query.filter;
    if (item == NARROWED_COMM) {
        free(filter->comm);
        filter->comm = NULL;
    } else if (item == NARROWED_PID) {
        filter->pid = NO_ID;
    } else if (item == NARROWED_TID) {
        filter->tid = NO_ID;
    } else if (item == NARROWED_THREADS) {
        filter->threads.count = 0;
    } else if (item == NARROWED_TIME) {
        filter->from = 0;
        filter->to = UINT64_MAX;
        if (controller_is_comparing(explorer->controller))
            explorer->absolute_units = false;
    } else if (item == NARROWED_THRESHOLD) {
        explorer->threshold = 0;
    } else {
        query_remove_transform(&query, item - NARROWED_TRANSFORM);
    }
    controller_set_query(explorer->controller, query);
}

void filter_keys_apply(Explorer *explorer, Query query, Narrowed part) {
    explorer->filters->newest = part;
    controller_set_query(explorer->controller, query);
}

void filter_keys_compare(Explorer *explorer, uint64_t from, uint64_t to) {
    Query query = query_copy(explorer_query(explorer));
    query.filter.from = from;
    query.filter.to = to;
    explorer->filters->newest = NARROWED_TIME;
    explorer->absolute_units = true;
    controller_compare_with_past(explorer->controller, query);
    explorer_jump(explorer, VIEW_TREE, NO_SELECTION);
    controller_take_back_cursor(explorer->controller); // So that the tree opens on what grew.
}

static bool filter_keys_undo(Explorer *explorer) {
    IdVec actives = active_filters_list(explorer, explorer_query(explorer));
    Active chosen = actives.count ? vec_last(&actives) : NO_ID;
    for (size_t i = 0; i < actives.count; i++)
        if (MIN(actives.items[i], NARROWED_TRANSFORM) == explorer->filters->newest)
            chosen = actives.items[i];
    vec_free(&actives);
    if (chosen != NO_ID)
        active_remove(explorer, chosen);
    return chosen != NO_ID;
}

static void filter_keys_undo_chosen(Explorer *explorer, size_t index) {
    IdVec actives = active_filters_list(explorer, explorer_query(explorer));
    if (index < actives.count)
        active_remove(explorer, actives.items[index]);
    vec_free(&actives);
}

static bool filter_keys_offer_undo(Explorer *explorer) {
    IdVec actives = active_filters_list(explorer, explorer_query(explorer));
    bool any = actives.count > 0;
    if (any)
        menu_open(&explorer->menu, "Undo which?", filter_keys_undo_chosen);
    for (size_t i = 0; i < actives.count; i++) {
        char *text = active_describe(explorer, explorer_query(explorer), actives.items[i], 56);
        menu_add(&explorer->menu, "%s", text);
        free(text);
    }
    vec_free(&actives);
    return any;
}

// Asking for a transform that is already active undoes it.
static void filter_keys_toggle(Explorer *explorer, TransformKind kind, const char *name, const char *module) {
    Query query = query_copy(explorer_query(explorer));
    query_add_transform(&query, kind, name, module);
    for (uint32_t i = 0; i + 1 < query.transforms.count; i++) {
        if (transform_equal(&query.transforms.items[i], &vec_last(&query.transforms))) {
            query_free(&query);
            active_remove(explorer, NARROWED_TRANSFORM + i);
            return;
        }
    }
    filter_keys_apply(explorer, query, NARROWED_TRANSFORM);
}

static void filter_keys_by_function(Explorer *explorer, TransformKind kind) {
    const Symbols *symbols = analysis_symbols(explorer_analysis(explorer));
    FunctionId function = explorer_selection(explorer).function;
    FunctionKind row = function == NO_ID ? FUNCTION_LABEL : symbols_function(symbols, function)->kind;
    bool is_heading = row == FUNCTION_PROCESS || row == FUNCTION_THREAD;
    if (is_heading && kind != TRANSFORM_DROP)
        explorer_warn(explorer, "Move the cursor to a function first; %s keeps only this row, and %s drops it.",
                      KEY(ONLY_THREAD), KEY(DROP));
    else if (function == NO_ID || function == FUNCTION_ROOT)
        explorer_warn(explorer, "Move the cursor to a function first.");
    else
        filter_keys_toggle(explorer, kind, symbols_name(symbols, function), symbols_module(symbols, function));
}

static void filter_keys_by_module(Explorer *explorer, TransformKind kind) {
    FunctionId function = explorer_selection(explorer).function;
    const char *module =
        function == NO_ID ? "" : symbols_module(analysis_symbols(explorer_analysis(explorer)), function);
    if (*module)
        filter_keys_toggle(explorer, kind, NULL, module);
    else
        explorer_warn(explorer, "Move the cursor to a row that has a module first.");
}

static void filter_keys_by_pattern(Explorer *explorer, TransformKind kind, const char *text) {
    if (!*text)
        return;
    Error error = {0};
    if (targets_check_search(text, &error))
        filter_keys_toggle(explorer, kind, text, NULL);
    else
        explorer_fail(explorer, &error);
}

static void filter_keys_keep_matching(Explorer *explorer, const char *text) {
    filter_keys_by_pattern(explorer, TRANSFORM_KEEP_MATCHING, text);
}

static void filter_keys_hide_matching(Explorer *explorer, const char *text) {
    filter_keys_by_pattern(explorer, TRANSFORM_HIDE_MATCHING, text);
}

static void filter_keys_set_threshold(Explorer *explorer, const char *text) {
    Str number = str_trim(str_from(text));
    str_eat_suffix(&number, "%");
    double percent = 0;
    if (number.len > 0 && (!str_to_double(number, &percent) || percent < 0 || percent > 100)) {
        explorer_warn(explorer, "%s is not a percentage from 0 to 100.", text);
        return;
    }
    explorer->threshold = percent;
    filter_keys_apply(explorer, query_copy(explorer_query(explorer)), NARROWED_THRESHOLD);
}

// The process or thread row above the selected one, or NO_ID.
static FunctionId filter_keys_heading(Explorer *explorer) {
    const Shape *shape = explorer_analysis(explorer)->shape;
    Selection selection = explorer_selection(explorer);
    NodeId node = selection.node;
    if (node == NO_ID && selection.function != NO_ID)
        node = analysis_heaviest_node(explorer_analysis(explorer), selection.function);
    for (; node != NO_ID; node = shape->parent[node]) {
        FunctionKind kind =
            symbols_function(analysis_symbols(explorer_analysis(explorer)), shape->function[node])->kind;
        if (kind == FUNCTION_PROCESS || kind == FUNCTION_THREAD)
            return shape->function[node];
    }
    return NO_ID;
}

static void filter_keys_by_thread(Explorer *explorer) {
    FunctionId heading = filter_keys_heading(explorer);
    if (heading == NO_ID) {
        explorer_warn(explorer, "This row lies under no process or thread; %s splits the tree by them.",
                      KEY(TOP_LEVEL));
        return;
    }
    const ThreadFunctions *functions = analysis_symbols(explorer_analysis(explorer))->threads;
    const IdVec *chosen = &explorer_query(explorer)->filter.threads;
    IdVec under = {0};
    for (ThreadId thread = 0; thread < analysis_recording(explorer_analysis(explorer))->threads.count; thread++)
        if (query_heading(&explorer_analysis(explorer)->query, functions[thread]) == heading)
            vec_push(&under, thread);
    bool same = under.count > 0 && under.count == chosen->count &&
                memcmp(under.items, chosen->items, under.count * sizeof *under.items) == 0;
    if (same) {
        vec_free(&under);
        active_remove(explorer, NARROWED_THREADS);
        return;
    }
    Query query = query_copy(explorer_query(explorer));
    vec_free(&query.filter.threads);
    query.filter.threads = under;
    filter_keys_apply(explorer, query, NARROWED_THREADS);
}

static bool filter_keys_transform(Explorer *explorer, Action action) {
    static const struct {
        Action action;
        TransformKind kind;
        void (*apply)(Explorer *explorer, TransformKind kind); // NULL if it takes no argument.
    } transforms[] = {
        {ACTION_FOCUS, TRANSFORM_FOCUS, filter_keys_by_function},
        {ACTION_MERGE, TRANSFORM_MERGE, filter_keys_by_function},
        {ACTION_DROP, TRANSFORM_DROP, filter_keys_by_function},
        {ACTION_COLLAPSE_MODULE, TRANSFORM_COLLAPSE_MODULE, filter_keys_by_module},
        {ACTION_ONLY_MODULE, TRANSFORM_KEEP_MODULE, filter_keys_by_module},
        {ACTION_COLLAPSE_RECURSION, TRANSFORM_COLLAPSE_RECURSION, NULL},
        {ACTION_HIDE_KERNEL, TRANSFORM_HIDE_KERNEL, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(transforms); i++) {
        if (transforms[i].action != action)
            continue;
        if (transforms[i].apply)
            transforms[i].apply(explorer, transforms[i].kind);
        else
            filter_keys_toggle(explorer, transforms[i].kind, NULL, NULL);
        return true;
    }
    return false;
}

static const Question keep_question = {
    .label = "Keep: ",
    .advice = "A regular expression, module:RE or file:RE. Only samples through a match stay.",
    .accept = filter_keys_keep_matching,
};

static const Question hide_question = {
    .label = "Hide: ",
    .advice = "A regular expression, module:RE or file:RE. Matches merge into their callers.",
    .accept = filter_keys_hide_matching,
};

static const Question threshold_question = {
    .label = "Least percentage: ",
    .advice = "Smaller rows are summed in one. 0 shows them all.",
    .accept = filter_keys_set_threshold,
};

bool filter_keys_act(Explorer *explorer, Action action) {
    switch (action) {
    case ACTION_KEEP_MATCHING:
        prompt_open(&explorer->prompt, &keep_question, "");
        return true;
    case ACTION_HIDE_MATCHING:
        prompt_open(&explorer->prompt, &hide_question, "");
        return true;
    case ACTION_THRESHOLD:
        prompt_open(&explorer->prompt, &threshold_question, "");
        return true;
    case ACTION_ONLY_THREAD:
        filter_keys_by_thread(explorer);
        return true;
    case ACTION_BACK:
        return filter_keys_undo(explorer);
    case ACTION_UNDO:
    case ACTION_ACTIVE: {
        bool any = action == ACTION_UNDO ? filter_keys_undo(explorer) : filter_keys_offer_undo(explorer);
        if (!any)
            explorer_say(explorer, "No filter or transform is active.");
        return true;
    }
    default:
        return filter_keys_transform(explorer, action);
    }
}

void filter_keys_start(Explorer *explorer) {
    explorer->filters = memory_zeroed(1, sizeof(FilterState));
    explorer->filters->newest = NARROWED_TRANSFORM;
}

void filter_keys_free(Explorer *explorer) {
    free(explorer->filters);
}
