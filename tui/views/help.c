// The help page: the keys to start with, how to read the screen, and every key of the table. A search narrows it.
#include "tui/explorer/explorer.h"
#include "tui/views/page.h"

typedef struct {
    Page page;
    char *sought;                 // Or NULL.
    const char *section, *headed; // The one being added to, and the last that got its heading.
} Help;

static const Hint first_keys[] = {
    {ACTION_DOWN, "Choose a row; Right opens it and Left closes it"},
    {ACTION_ENTER, "Drill into the row"},
    {ACTION_BACK, "Go back, or undo the last filter"},
    {ACTION_NEXT_FINDING, "Go to the next finding"},
    {ACTION_ANNOTATE, "Show the source, with the cost of each line"},
    {ACTION_CALLERS_OF, "Show who calls this function"},
    {ACTION_SEARCH, "Search for a function, or here for a key"},
    {ACTION_NEXT_VIEW, "Go to the next view"},
    {ACTION_EXPLAIN, "Explain this row, and how to fix a missing name"},
    {ACTION_QUIT, "Quit"},
};

// A single letter means the key, as it would be in nearly every text.
static bool help_matches(const Help *help, const char *label, const char *text) {
    const char *sought = help->sought;
    if (strlen(sought) == 1)
        return keys_binds(&(Binding){.keys = label}, sought);
    return strcasestr(label, sought) || strcasestr(text, sought) || strcasestr(help->section, sought);
}

static void help_add(Help *help, const char *label, const char *text) {
    if (help->sought && !help_matches(help, label, text))
        return;
    if (!help->headed || strcmp(help->headed, help->section) != 0) {
        if (help->headed)
            page_add(&help->page, "", "");
        page_add(&help->page, help->section, "");
        help->headed = help->section;
    }
    char *indented = memory_printf(" %s", label);
    page_add(&help->page, indented, text);
    free(indented);
}

static void help_add_legend(Help *help, const Glyphs *glyphs) {
    help->section = "Reading the screen";
    help_add(help, "Total", "The cost of a call with all that it calls, as a share of the whole event");
    help_add(help, "Self", "The part of it that is spent in the function itself");
    help_add(help, "named", "The share of samples whose innermost frame has a name");
    help_add(help, "stacks", "The share of samples whose stack reaches the start of its thread");
    help_add(help, "? !", "Code without a name, and stacks that are broken");
    help_add(help, "[i]", "Inlined into its caller");
    help_add(help, "~", "A change that noise alone could give, or a ratio of few samples");
    help_add(help, "+12", "Twelve levels of indentation are left out");
    help_add(help, glyphs->below, "The only row below the one above, so it is not indented");
}

static void help_update(void *state, Explorer *explorer) {
    Help *help = state;
    page_clear(&help->page);
    help->headed = NULL;
    help->section = "Start with these";
    for (size_t i = 0; i < COUNT_OF(first_keys) && !help->sought; i++)
        help_add(help, first_keys[i].action == ACTION_DOWN ? "Arrows" : keys_text(first_keys[i].action).text,
                 first_keys[i].label);
    help_add_legend(help, explorer->theme.glyphs);
    for (size_t i = 0; keys_at(i); i++) {
        help->section = keys_at(i)->section;
        help_add(help, keys_at(i)->keys, keys_at(i)->description);
    }
    if (!help->headed)
        page_printf(&help->page, "No match", "Nothing in the help mentions %s", help->sought);
}

static void help_seek(Explorer *explorer, const char *text) {
    Help *help = explorer_view(explorer, VIEW_HELP)->state;
    free(help->sought);
    help->sought = *text ? memory_strdup(text) : NULL;
    help->page.top = 0;
    help_update(help, explorer);
}

static void help_seek_nothing(Explorer *explorer) {
    help_seek(explorer, "");
}

static void help_show(__attribute__((unused)) void *state, Explorer *explorer,
                      __attribute__((unused)) Selection selection) {
    help_seek_nothing(explorer);
}

static bool help_act(void *state, Explorer *explorer, Action action) {
    static const Question question = {
        .label = "Search the help: ",
        .advice = "A word, or a single key.",
        .accept = help_seek,
        .change = help_seek,
        .cancel = help_seek_nothing,
    };
    Help *help = state;
    if (action == ACTION_SEARCH)
        prompt_open(&explorer->prompt, &question, "");
    else if (action == ACTION_BACK && help->sought)
        help_seek_nothing(explorer);
    else
        return page_act(&help->page, explorer, action);
    return true;
}

static void help_close(void *state) {
    Help *help = state;
    page_clear(&help->page);
    free(help->sought);
}

static const Hint help_hints[] = {{ACTION_BACK, "close"}, {ACTION_SEARCH, "search"}, {ACTION_PAGE_DOWN, "more"}, {0}};

const View help_view = {
    .name = "Help",
    .hints = help_hints,
    .size = sizeof(Help),
    .no_footer = true,
    .update = help_update,
    .show = help_show,
    .draw = page_draw,
    .act = help_act,
    .has_use_for = page_has_use_for,
    .close = help_close,
};
