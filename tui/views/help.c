// The help page: how to read the screen, and every key of the table.
#include "tui/explorer/explorer.h"
#include "tui/views/page.h"

static void help_add_legend(Page *page, const Glyphs *glyphs) {
    page_add(page, "Reading the screen", "");
    page_add(page, " Total", "The cost of a call with all that it calls, as a share of the whole event");
    page_add(page, " Self", "The part of it that is spent in the function itself");
    page_add(page, " named", "The share of samples whose innermost frame has a name");
    page_add(page, " stacks", "The share of samples whose stack reaches the start of its thread");
    page_add(page, " ? !", "Code without a name, and stacks that are broken; x explains");
    page_add(page, " [i]", "Inlined into its caller");
    page_add(page, " ~", "In a diff, a change that sampling noise alone could give");
    page_add(page, " +12", "Twelve levels of indentation are left out");
    char *below = memory_printf(" %s", glyphs->below);
    page_add(page, below, "The only row below the one above, so it is not indented");
    free(below);
}

static void help_update(void *state, Explorer *explorer) {
    Page *page = state;
    page_clear(page);
    const Binding *binding;
    for (size_t i = 0; (binding = keys_at(i)); i++) {
        if (i == 0 || strcmp(binding->section, keys_at(i - 1)->section) != 0) {
            if (i > 0)
                page_add(page, "", "");
            page_add(page, binding->section, "");
        }
        char *keys = memory_printf(" %s", binding->keys);
        page_add(page, keys, binding->description);
        free(keys);
    }
    page_add(page, "", "");
    help_add_legend(page, explorer->theme.glyphs);
}

const View help_view = {
    .name = "Help",
    .hints = page_hints,
    .size = sizeof(Page),
    .no_footer = true,
    .update = help_update,
    .draw = page_draw,
    .act = page_act,
    .close = page_close,
};
