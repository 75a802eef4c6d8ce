// The page that explains a row: its whole name, its cost, what its marks mean and, for a dead end, why and the fix.
#include "core/model/units.h"
#include "core/query/owners.h"
#include "core/report/describe.h"
#include "tui/explorer/fetching.h"
#include "tui/views/page.h"

static const struct {
    uint8_t flag;
    const char *label, *meaning;
} flag_meanings[] = {
    {FRAME_INLINED, "Inlined",
     "The compiler copied this function into its caller, and the debug information says where."},
    {FRAME_KERNEL, "Kernel", "It runs in the kernel, on behalf of its callers."},
    {FRAME_JIT, "JIT", "It was compiled at run time."},
    {FRAME_JOINED, "Joined",
     "The copy of the stack ended below this call. It and its callers were taken from other samples of the thread that "
     "hold the same frames at the same stack addresses. --no-join turns this off."},
    {FRAME_INFERRED, "Inferred", "The input does not state this name; it is a guess."},
    {FRAME_PARALLEL, "Parallel", "It ran beside its caller, so its cost is not part of any total above it."},
    {FRAME_HIDDEN, "Hidden", "It stands for frames that the recording tool left out."},
};

// Each series is given as it was recorded, even while shares are compared.
static void explain_add_series(Page *page, const char *label, const char *name, const Series *series, Cost cost) {
    Unit unit = series->event->unit;
    page_printf(page, label, "%stotal %s (%s), self %s (%s)", name, units_percent(cost.total, series->whole).text,
                units_weight(cost.total / series->scale, unit).text, units_percent(cost.self, series->whole).text,
                units_weight(cost.self / series->scale, unit).text);
}

static void explain_add_cost(Page *page, const Analysis *analysis, const char *label, Costs costs) {
    if (analysis->other.role == ROLE_BASELINE) {
        explain_add_series(page, label, "before: ", &analysis->other, costs.other);
        explain_add_series(page, "", "after:  ", &analysis->main, costs.main);
        return;
    }
    if (analysis->series_count == 1) {
        explain_add_series(page, label, "", &analysis->main, costs.main);
        return;
    }
    for (size_t i = 0; i < analysis->series_count; i++) {
        const Series *series = &analysis->series[i];
        char *name = memory_printf("%s: ", recording_text(analysis_recording(analysis), series->event->name));
        explain_add_series(page, i == 0 ? label : "", name, series, costs.of[i]);
        free(name);
    }
}

static void explain_add_place(Page *page, const Analysis *analysis, const Function *function) {
    const Recording *recording = analysis_recording(analysis);
    const Symbols *symbols = analysis_symbols(analysis);
    const Location *location = function->example != NO_ID ? &recording->locations.items[function->example] : NULL;
    const char *module = symbols_text(symbols, function->module);
    if (location && location->module != NO_ID && recording->modules.items[location->module].path)
        module = recording_text(recording, recording->modules.items[location->module].path);
    if (*module)
        page_add(page, "Module", module);
    if (function->file && function->line)
        page_printf(page, "Source", "%s:%u", symbols_text(symbols, function->file), function->line);
    else if (function->file)
        page_add(page, "Source", symbols_text(symbols, function->file));
}

static void explain_add_owner(Page *page, const Explorer *explorer, Selection selection) {
    const Analysis *analysis = explorer_analysis(explorer);
    CodeOwner owner = analysis->owners->of[selection.function];
    if (owner == OWNER_HEADING || owner == OWNER_WAIT)
        return;
    page_printf(page, "Whose", "%s: %s. %s changes that.", owner_title(owner), owner_reason(owner), KEY(CHANGE_OWNER));
    SourcePlace call = costly_source(analysis, costly_lines_of(analysis, selection.node).called_at);
    if (call.line)
        page_printf(page, "Called at", "%s:%u%s", symbols_text(analysis_symbols(analysis), call.file), call.line,
                    costly_lines_of(analysis, selection.node).called_elsewhere_too ? ", and on other lines" : "");
}

static void explain_fill(Page *page, const Explorer *explorer, Selection selection) {
    const Analysis *analysis = explorer_analysis(explorer);
    const Symbols *symbols = analysis_symbols(analysis);
    const Function *function = symbols_function(symbols, selection.function);
    page_add(page, "Name", symbols_name(symbols, selection.function));
    explain_add_place(page, analysis, function);
    if (selection.node != NO_ID)
        explain_add_cost(page, analysis, "This call", analysis_cost(analysis, selection.node));
    explain_add_cost(page, analysis, "All calls", analysis_function_cost(analysis, selection.function));
    explain_add_owner(page, explorer, selection);
    if (function->remark)
        page_add(page, "Remark", symbols_text(symbols, function->remark));
    unsigned flags = function->flags | (selection.node != NO_ID ? analysis->shape->flags[selection.node] : 0u);
    for (size_t i = 0; i < COUNT_OF(flag_meanings); i++)
        if (flags & flag_meanings[i].flag)
            page_add(page, flag_meanings[i].label, flag_meanings[i].meaning);
    if (function->diagnosis != NO_ID) {
        const char *hint = fetching_hint(explorer, function->diagnosis);
        if (hint)
            page_add(page, "Download", hint);
        page_add(page, "", "");
        describe_diagnosis(analysis, function->diagnosis, page_add, page);
    }
}

static void explain_update(void *state, Explorer *explorer) {
    page_clear(state);
    if (explorer->carried.function != NO_ID)
        explain_fill(state, explorer, explorer->carried);
    else
        page_add(state, "", "That row is no longer in the profile.");
}

static void explain_show(void *state, Explorer *explorer, Selection selection) {
    (void)selection;
    ((Page *)state)->top = 0;
    explain_update(state, explorer);
}

static const Hint explain_hints[] = {
    {ACTION_BACK, "close"},    {ACTION_COPY_NAME, "copy name"}, {ACTION_ADD_SYMBOLS, "add symbols"},
    {ACTION_RESCAN, "rescan"}, {ACTION_FETCH, "download"},      {0}};

const View explain_view = {
    .name = "Explanation",
    .hints = explain_hints,
    .size = sizeof(Page),
    .no_footer = true,
    .update = explain_update,
    .show = explain_show,
    .draw = page_draw,
    .act = page_act,
    .close = page_close,
};
