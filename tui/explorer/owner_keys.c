#include "tui/explorer/owner_keys.h"

#include "core/model/name_parts.h"
#include "core/model/names.h"
#include "core/query/owners.h"

enum {
    NAME_WIDTH = 44
};

static const struct {
    Grouping grouping;
    const char *label;
} scopes[] = {
    {GROUP_FUNCTION, "function"}, {GROUP_FILE, "file"}, {GROUP_NAMESPACE, "namespace"}, {GROUP_MODULE, "module"}};

static void owner_keys_cycle(Explorer *explorer) {
    static const char *const phrases[] = {
        [LIBRARIES_FOLD] = "Libraries are folded: a call into one is a closed row.",
        [LIBRARIES_SHOW] = "Libraries are shown: every frame is a row.",
        [LIBRARIES_HIDE] = "Libraries are hidden: their cost is their callers' own.",
    };
    static const LibraryMode next[] = {
        [LIBRARIES_FOLD] = LIBRARIES_SHOW, [LIBRARIES_SHOW] = LIBRARIES_HIDE, [LIBRARIES_HIDE] = LIBRARIES_FOLD};
    if (!analysis_traits(explorer_analysis(explorer))->rows_are_calls) {
        explorer_say(explorer, "A build's tree has no libraries to fold.");
        return;
    }
    Query query = query_copy(explorer_query(explorer));
    query.libraries = next[query.libraries];
    explorer_say(explorer, "%s", phrases[query.libraries]);
    controller_set_query(explorer->controller, query);
}

static bool has_scope(const Symbols *symbols, FunctionId id, Grouping grouping) {
    const Function *function = symbols_function(symbols, id);
    if (grouping == GROUP_NAMESPACE)
        return function->kind == FUNCTION_CODE && name_namespace(str_from(symbols_name(symbols, id))).len;
    if (grouping == GROUP_FILE)
        return function->file != 0;
    return grouping == GROUP_FUNCTION || function->module != 0;
}

// The function under the cursor, or NO_ID for a row that is nobody's code.
static FunctionId selected_code(Explorer *explorer) {
    FunctionId id = explorer_selection(explorer).function;
    CodeOwner owner = id == NO_ID ? OWNER_HEADING : explorer_analysis(explorer)->owners->of[id];
    return owner == OWNER_HEADING || owner == OWNER_WAIT ? NO_ID : id;
}

static const char *owner_words(const Explorer *explorer, bool is_users) {
    if (!is_users)
        return "a library's";
    return owners_are_users_own(explorer_analysis(explorer)->owners) ? "your code" : "the program's own";
}

static void owner_keys_choose(Explorer *explorer, size_t index) {
    const Symbols *symbols = analysis_symbols(explorer_analysis(explorer));
    FunctionId id = selected_code(explorer);
    for (size_t i = 0, offered = 0; id != NO_ID && i < COUNT_OF(scopes); i++) {
        if (!has_scope(symbols, id, scopes[i].grouping))
            continue;
        offered++;
        if (offered <= index)
            continue;
        OwnerRule rule = {.grouping = scopes[i].grouping,
                          .is_users = !owner_is_user(explorer_analysis(explorer)->owners->of[id])};
        char *name = str_copy(targets_group_name(symbols, id, rule.grouping));
        Query query = query_copy(explorer_query(explorer));
        query_add_owner_rule(&query, rule, name);
        free(name);
        explorer_say(explorer, "That %s now counts as %s; %s changes it back.", scopes[i].label,
                     owner_words(explorer, rule.is_users), KEY(CHANGE_OWNER));
        controller_set_query(explorer->controller, query);
        return;
    }
}

static void owner_keys_offer(Explorer *explorer) {
    const Symbols *symbols = analysis_symbols(explorer_analysis(explorer));
    FunctionId id = selected_code(explorer);
    if (id == NO_ID) {
        explorer_warn(explorer, "Move the cursor to a function first.");
        return;
    }
    bool is_users = owner_is_user(explorer_analysis(explorer)->owners->of[id]);
    const char *title = "Count what as the program's own?";
    if (is_users)
        title = "Count what as a library's?";
    else if (owners_are_users_own(explorer_analysis(explorer)->owners))
        title = "Count what as your code?";
    menu_open(&explorer->menu, title, owner_keys_choose);
    for (size_t i = 0; i < COUNT_OF(scopes); i++) {
        if (!has_scope(symbols, id, scopes[i].grouping))
            continue;
        Str name = targets_group_name(symbols, id, scopes[i].grouping);
        StrBuf fitted = {0};
        if (scopes[i].grouping == GROUP_FUNCTION)
            name_shorten(&fitted, name, NAME_WIDTH, explorer->theme.ascii);
        else
            strbuf_add(&fitted, str_basename(name));
        menu_add(&explorer->menu, "the %s %s", scopes[i].label, strbuf_text(&fitted));
        strbuf_free(&fitted);
    }
}

bool owner_keys_act(Explorer *explorer, Action action) {
    if (action == ACTION_LIBRARIES)
        owner_keys_cycle(explorer);
    else if (action == ACTION_CHANGE_OWNER)
        owner_keys_offer(explorer);
    return action == ACTION_LIBRARIES || action == ACTION_CHANGE_OWNER;
}
