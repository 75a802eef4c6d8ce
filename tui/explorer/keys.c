#include "tui/explorer/keys.h"

static const Binding bindings[] = {
    {"Moving", ACTION_UP, "Up k", "Move up"},
    {"Moving", ACTION_DOWN, "Down j", "Move down"},
    {"Moving", ACTION_LEFT, "Left h", "Close the row, or go to its parent"},
    {"Moving", ACTION_RIGHT, "Right l", "Open the row, or go to its first child"},
    {"Moving", ACTION_PAGE_UP, "PgUp Ctrl-B", "Move up a page"},
    {"Moving", ACTION_PAGE_DOWN, "PgDn Ctrl-F", "Move down a page"},
    {"Moving", ACTION_FIRST, "g Home", "Go to the first row"},
    {"Moving", ACTION_LAST, "G End", "Go to the last row"},
    {"Moving", ACTION_ENTER, "Enter", "Drill in: make the row the root, or go to what it stands for"},
    {"Moving", ACTION_BACK, "Esc Backspace", "Go back: leave a page, a root or a search, or undo a filter"},

    {"Finding the cost", ACTION_HOT_PATH, "H", "Open the hot path from the cursor"},
    {"Finding the cost", ACTION_NEXT_FINDING, "]", "Go to the next finding"},
    {"Finding the cost", ACTION_PREVIOUS_FINDING, "[", "Go to the previous finding"},
    {"Finding the cost", ACTION_CALLERS_OF, "c", "Show who calls this function, over the whole profile"},
    {"Finding the cost", ACTION_SEARCH, "/", "Search by regular expression, module:RE, file:RE and is:unresolved"},
    {"Finding the cost", ACTION_NEXT_MATCH, "n", "Go to the next match, by cost"},
    {"Finding the cost", ACTION_PREVIOUS_MATCH, "N", "Go to the previous match"},
    {"Finding the cost", ACTION_PATH_THROUGH_MATCH, "p", "Open the hottest path through the match"},
    {"Finding the cost", ACTION_EXPLAIN, "x", "Explain this row: its whole name, its marks, and how to fix them"},
    {"Finding the cost", ACTION_ANNOTATE, "a", "Show the source and assembly around this row's line"},
    {"Finding the cost", ACTION_WAITS, "W", "Go to the thread that ended this wait, or list the waits"},
    {"Finding the cost", ACTION_LIBRARIES, "R", "Fold libraries, show them, or hide them"},
    {"Finding the cost", ACTION_CHANGE_OWNER, "O",
     "Count this function, file or module as your code, or as a library's"},

    {"Views", ACTION_VIEW_TREE, "1", "Tree: from callers down to callees"},
    {"Views", ACTION_VIEW_CALLERS, "2", "Callers: from where the time is spent up to who asked for it"},
    {"Views", ACTION_VIEW_FUNCTIONS, "3", "Functions: a flat list, with callers and callees"},
    {"Views", ACTION_VIEW_FLAME, "4", "Flame graph"},
    {"Views", ACTION_VIEW_SYMBOLS, "5", "Symbols: what has no name, why, and the fix"},
    {"Views", ACTION_VIEW_TIMELINE, "6", "Timeline: each thread's activity"},
    {"Views", ACTION_VIEW_FINDINGS, "7", "Findings: what to change, and functions that are hot over many callers"},
    {"Views", ACTION_VIEW_TYPES, "8", "Types: the data that is accessed"},
    {"Views", ACTION_NEXT_VIEW, "Tab", "Go to the next view"},
    {"Views", ACTION_PREVIOUS_VIEW, "Shift-Tab", "Go to the previous view"},
    {"Views", ACTION_INFO, "i", "Show the command, host, events, losses and load notes"},
    {"Views", ACTION_EVENT, "v", "Switch between CPU time and wall time, or to another event"},

    {"Trees", ACTION_TOGGLE, "+ Space", "Open or close the row"},
    {"Trees", ACTION_TOGGLE_ALL_BELOW, "e", "Open or close the row and everything below it"},
    {"Trees", ACTION_EXPAND_ALL, "E", "Open every row"},
    {"Trees", ACTION_COLLAPSE_ALL, "C", "Close every row"},
    {"Trees", ACTION_FOLD, "z", "Unfold a chain of calls, or fold it again"},
    {"Trees", ACTION_TOP_LEVEL, "T", "Split the tree by process, by pool of threads, by thread, or not at all"},
    {"Trees", ACTION_INLINES, "I", "Show or hide inlined functions"},

    {"Functions and flame graph", ACTION_SORT, "s", "Sort by the next column"},
    {"Functions and flame graph", ACTION_GROUP, "b",
     "Group by module, file or namespace; colour flames by module or kind"},

    {"Filters and transforms", ACTION_FOCUS, "f", "Focus on this function, across all its callers"},
    {"Filters and transforms", ACTION_MERGE, "m", "Merge this function into its callers"},
    {"Filters and transforms", ACTION_DROP, "D", "Drop the samples that pass through this function, process or thread"},
    {"Filters and transforms", ACTION_COLLAPSE_MODULE, "M", "Collapse the calls within this module"},
    {"Filters and transforms", ACTION_COLLAPSE_RECURSION, "r", "Collapse recursion"},
    {"Filters and transforms", ACTION_HIDE_KERNEL, "K", "Hide kernel frames"},
    {"Filters and transforms", ACTION_KEEP_MATCHING, "F",
     "Keep only the samples through functions that match a pattern"},
    {"Filters and transforms", ACTION_HIDE_MATCHING, "X", "Hide the functions that match a pattern"},
    {"Filters and transforms", ACTION_ONLY_MODULE, "d", "Keep only the samples that end in this module"},
    {"Filters and transforms", ACTION_ONLY_THREAD, "t", "Keep only this row's process or thread"},
    {"Filters and transforms", ACTION_THRESHOLD, "L", "Sum the rows under a percentage in one row"},
    {"Filters and transforms", ACTION_UNDO, "Z", "Undo the last filter or transform"},
    {"Filters and transforms", ACTION_ACTIVE, "A", "List the active ones, to undo any of them"},

    {"Timeline", ACTION_PICK_THREAD, "Space", "Select or deselect this thread"},
    {"Timeline", ACTION_RANGE_START, "[", "Start the time range at the cursor"},
    {"Timeline", ACTION_RANGE_END, "]", "End the time range at the cursor"},
    {"Timeline", ACTION_ZOOM_IN, "+", "Zoom in around the cursor"},
    {"Timeline", ACTION_ZOOM_OUT, "-", "Zoom out"},
    {"Timeline", ACTION_CLEAR_PICKS, "C", "Select all threads and all time again"},
    {"Timeline", ACTION_COMPARE, "b", "Compare the time range, or the cursor's column, with the time before it"},

    {"Live", ACTION_PAUSE, ".", "Pause the picture while the recording goes on, or resume"},
    {"Live", ACTION_WINDOW, "V", "Show the last seconds, or everything since the start"},

    {"Missing names", ACTION_NEXT_UNRESOLVED, "u", "Go to the next unresolved frame, by cost"},
    {"Missing names", ACTION_PREVIOUS_UNRESOLVED, "U", "Go to the previous unresolved frame"},
    {"Missing names", ACTION_ADD_SYMBOLS, "S", "Add a directory or a file of debug symbols"},
    {"Missing names", ACTION_RESCAN, "Ctrl-R", "Look for symbols again, as after installing a package"},
    {"Missing names", ACTION_FETCH, "B", "Download all missing symbols, or cancel the download"},

    {"Source and assembly", ACTION_CYCLE_CODE, "s", "Show source, assembly or both"},
    {"Source and assembly", ACTION_NEXT_HOT_LINE, "] n", "Go to the next hottest line"},
    {"Source and assembly", ACTION_PREVIOUS_HOT_LINE, "[ N", "Go to the previous hottest line"},
    {"Source and assembly", ACTION_FOLLOW, "Enter", "Follow the jump or call"},
    {"Source and assembly", ACTION_EDIT, "e", "Open this line in $EDITOR"},

    {"Reading and sharing", ACTION_WHOLE_NAMES, "w", "Show whole or shortened names"},
    {"Reading and sharing", ACTION_UNITS, "%",
     "Show percentages of the whole or of the selection, or the event's own unit"},
    {"Reading and sharing", ACTION_NORMALIZE, "=", "In a diff: shares or weights; in source, the other side"},
    {"Reading and sharing", ACTION_COPY_NAME, "y", "Copy the name, or in Symbols the next command of the fix"},
    {"Reading and sharing", ACTION_COPY_PATH, "Y", "Copy the call path to the clipboard"},
    {"Reading and sharing", ACTION_EXPORT, "o", "Export what the filters select to a file"},
    {"Reading and sharing", ACTION_MOUSE, "P", "Turn the mouse off, to select text, or on again"},
    {"Reading and sharing", ACTION_REDRAW, "Ctrl-L", "Redraw the screen"},
    {"Reading and sharing", ACTION_HELP, "? F1", "Show this list of keys"},
    {"Reading and sharing", ACTION_QUIT, "q", "Quit"},
};

const Binding *keys_at(size_t index) {
    return index < COUNT_OF(bindings) ? &bindings[index] : NULL;
}

bool keys_binds(const Binding *binding, const char *key) {
    for (Str rest = str_from(binding->keys); rest.len > 0;)
        if (str_is(str_cut(&rest, ' '), key))
            return true;
    return false;
}

Str keys_name(Action action) {
    for (size_t i = 0; i < COUNT_OF(bindings); i++) {
        Str keys = str_from(bindings[i].keys);
        if (bindings[i].action == action)
            return str_cut(&keys, ' ');
    }
    return STR("");
}

KeyName keys_text(Action action) {
    KeyName name;
    Str key = keys_name(action);
    snprintf(name.text, sizeof name.text, "%.*s", STR_ARG(key));
    return name;
}

void keys_print(FILE *out) {
    for (size_t i = 0; i < COUNT_OF(bindings); i++)
        fprintf(out, "%s\t%s\t%s\n", bindings[i].section, bindings[i].keys, bindings[i].description);
}
