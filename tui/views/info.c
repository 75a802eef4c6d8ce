// The information page: where the profile came from, and what was lost or skipped on the way.
#include "core/report/describe.h"
#include "tui/explorer/explorer.h"
#include "tui/views/page.h"

static void info_update(void *state, Explorer *explorer) {
    page_clear(state);
    describe_recording(analysis_recording(explorer_analysis(explorer)), page_add, state);
    for (Str notes = str_from(explorer->options.notes); notes.len;) {
        Str note = str_cut(&notes, '\n');
        page_printf(state, "Recorder", "%.*s", STR_ARG(note));
    }
}

static const Hint info_hints[] = {
    {ACTION_BACK, "close"}, {ACTION_EVENT, "switch event"}, {ACTION_PAGE_DOWN, "more"}, {0}};

const View info_view = {
    .name = "Information",
    .hints = info_hints,
    .size = sizeof(Page),
    .no_footer = true,
    .update = info_update,
    .draw = page_draw,
    .act = page_act,
    .has_use_for = page_has_use_for,
    .close = page_close,
};
