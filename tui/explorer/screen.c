#include "tui/explorer/screen.h"

#include "core/base/utf8.h"
#include "core/model/units.h"
#include "core/report/describe.h"
#include "tui/explorer/active_filters.h"
#include "tui/explorer/footer.h"
#include "tui/explorer/terminal.h"

enum {
    LEAST_WIDTH = 20,
    LEAST_HEIGHT = 6,
    TAB_ROW = 1
};

static void add_file_names(const LoadOptions *load, StrBuf *out) {
    for (size_t i = 0; i < MIN(load->files.count, load->diff ? 2u : 1u); i++) {
        Str path = str_from(load->files.items[i]);
        str_eat_suffix(&path, "/");
        strbuf_add_text(out, i > 0 ? " vs " : "");
        strbuf_add(out, str_is(path, "-") ? STR("standard input") : str_basename(path));
    }
    if (!load->diff && load->files.count > 1)
        strbuf_printf(out, " +%zu", load->files.count - 1);
}

static void header_draw_trust(const Analysis *analysis, Pen *pen) {
    const Coverage *coverage = &analysis->main.coverage;
    const Event *event = analysis_event(analysis);
    double least = event->flags & EVENT_KNOWS_ROOTS ? MIN(coverage->named, coverage->complete) : coverage->named;
    StrBuf text = {0};
    describe_coverage(analysis, &text);
    bool doubtful = MIN(least, coverage->weight - coverage->suspect) < 0.9 * coverage->weight ||
                    (analysis->other.role == ROLE_BASELINE &&
                     coverage_share(&analysis->other.coverage, analysis->other.coverage.named) < 0.9);
    pen_flush_right(pen, doubtful ? STYLE_WARNING : STYLE_PLAIN, strbuf_text(&text));
    strbuf_free(&text);
}

// Of a file, the share that has been read is known.
static void describe_reading(const Progress *progress, StrBuf *out) {
    uint64_t done = atomic_load(&progress->done), total = atomic_load(&progress->total);
    strbuf_add_text(out, "partial");
    if (total)
        strbuf_printf(out, " %d%%", (int)(99 * (double)MIN(done, total) / (double)total));
}

// As in "LIVE, last 10 s: ", and nothing for a finished file.
static void describe_growth(const Explorer *explorer, StrBuf *out) {
    const Analysis *analysis = explorer_analysis(explorer);
    Growth growth = controller_growth(explorer->controller);
    if (!growth.is_live && !analysis_recording(analysis)->partial)
        return;
    if (growth.is_paused)
        strbuf_add_text(out, "PAUSED");
    else if (growth.is_live)
        strbuf_add_text(out, growth.is_growing ? "LIVE" : "ENDED");
    else
        describe_reading(controller_progress(explorer->controller, WORKER_SOURCE), out);
    if (growth.is_live && !filter_has_range(&explorer_query(explorer)->filter)) {
        if (analysis->query.filter.from > 0 && growth.window)
            strbuf_printf(out, ", last %g s", (double)growth.window / 1e9);
        else
            strbuf_add_text(out, ", from the start");
    }
    strbuf_add_text(out, ": ");
}

// Of the event's figures, those that do not fit are left out rather than cut.
static void header_draw(const Explorer *explorer, Pen pen) {
    StrBuf files = {0}, event = {0};
    add_file_names(explorer->options.load, &files);
    if (explorer_analysis(explorer)) {
        header_draw_trust(explorer_analysis(explorer), &pen);
        describe_growth(explorer, &event);
        describe_event(explorer_analysis(explorer), &event);
    }
    int spare =
        pen_room(&pen) - (int)utf8_width(str_slice(strbuf_str(&event), 0, str_find(strbuf_str(&event), "  "))) - 2;
    Pen name = pen_take(&pen, MIN((int)utf8_width(strbuf_str(&files)), MAX(spare, pen_room(&pen) / 4)));
    pen_clipped(&name, STYLE_STRONG, strbuf_str(&files));
    pen_skip(&pen, 2);
    for (Str rest = strbuf_str(&event); rest.len > 0;) {
        Str part = str_slice(rest, 0, str_find(rest, "  "));
        rest = str_skip(rest, part.len + 2);
        if ((int)utf8_width(part) > pen_room(&pen) && part.ptr != event.ptr)
            break;
        pen_clipped(&pen, STYLE_PLAIN, part);
        pen_skip(&pen, 2);
    }
    strbuf_free(&files);
    strbuf_free(&event);
}

typedef struct {
    char label[VIEW_TAB_COUNT][32];
    int start[VIEW_TAB_COUNT + 1];
} Tabs;

// What the labels give, from the most to the least.
typedef enum {
    TABS_COUNTED,
    TABS_NAMED,
    TABS_NUMBERED
} TabDetail;

static Tabs tabs_lay_out(const Explorer *explorer, int gap, TabDetail detail) {
    Tabs tabs = {.start = {1}};
    for (ViewId id = 0; id < VIEW_TAB_COUNT; id++) {
        const View *view = explorer->views[id].view;
        char *label = tabs.label[id];
        if (!explorer_shows_tab(explorer, id))
            *label = '\0';
        else if (detail == TABS_NUMBERED && id != explorer->tab)
            snprintf(label, sizeof *tabs.label, "%d", id + 1);
        else if (detail == TABS_COUNTED && id == VIEW_SYMBOLS && explorer_facts(explorer)->problems.count > 0)
            snprintf(label, sizeof *tabs.label, "%d %s (%zu)", id + 1, view->name,
                     explorer_facts(explorer)->problems.count);
        else
            snprintf(label, sizeof *tabs.label, "%d %s", id + 1, view->name);
        tabs.start[id + 1] = tabs.start[id] + (*label ? (int)strlen(label) + gap : 0);
    }
    return tabs;
}

static Tabs tabs_fit(const Explorer *explorer) {
    for (TabDetail detail = TABS_COUNTED; detail < TABS_NUMBERED; detail++) {
        for (int gap = 3; gap > 0; gap--) {
            Tabs tabs = tabs_lay_out(explorer, gap, detail);
            if (tabs.start[VIEW_TAB_COUNT] - gap <= explorer->screen.width)
                return tabs;
        }
    }
    return tabs_lay_out(explorer, 2, TABS_NUMBERED);
}

static void tabs_draw(const Explorer *explorer, Pen pen) {
    Tabs tabs = tabs_fit(explorer);
    for (ViewId id = 0; id < VIEW_TAB_COUNT; id++) {
        Str label = str_from(tabs.label[id]);
        bool current = id == explorer_current(explorer);
        pen_skip(&pen, tabs.start[id] - pen.column);
        pen_str(&pen, current ? STYLE_CURSOR : STYLE_KEY, str_slice(label, 0, 1));
        pen_str(&pen, current ? STYLE_CURSOR : STYLE_PLAIN, str_skip(label, 1));
    }
}

ViewId screen_tab_at(const Explorer *explorer, int row, int column) {
    Tabs tabs = tabs_fit(explorer);
    for (ViewId id = 0; row == TAB_ROW && id < VIEW_TAB_COUNT; id++)
        if (column >= tabs.start[id] && column < tabs.start[id] + (int)strlen(tabs.label[id]))
            return id;
    return VIEW_COUNT;
}

static void screen_draw_view(Explorer *explorer, Area area) {
    const Theme *theme = &explorer->theme;
    ViewSlot *slot = explorer_view(explorer, explorer_current(explorer));
    tabs_draw(explorer, pen_at(theme, area_take_top(&area, 1), 0));
    active_filters_draw(explorer, &area);
    Area beneath = area_take_bottom(&area, footer_height(explorer, slot->view));
    Footer footer = {0};
    slot->view->draw(slot->state, explorer, area, &footer);
    if (explorer->menu.choose)
        menu_draw(&explorer->menu, theme, area);
    footer_draw(explorer, &footer, beneath);
}

static void screen_draw_waiting(const Explorer *explorer, Area area) {
    Area box = {area.top + area.height / 3, 2, area.height * 2 / 3, area.width - 4};
    Pen pen = pen_at(&explorer->theme, area_take_top(&box, 2), 0);
    pen_clipped(&pen, STYLE_STRONG, STR("Recording. Nothing has run yet, so there is nothing to show."));
    for (Str notes = str_from(explorer->options.notes); notes.len && box.height > 0;) {
        pen = pen_at(&explorer->theme, area_take_top(&box, 1), 0);
        pen_str(&pen, STYLE_PLAIN, utf8_wrap(&notes, (size_t)box.width));
    }
}

static void screen_draw_progress(Explorer *explorer, Area area) {
    WorkerId id = controller_has_profile(explorer->controller) ? WORKER_QUERY : WORKER_SOURCE;
    const Progress *progress = controller_progress(explorer->controller, id);
    const char *phase = atomic_load(&progress->phase);
    uint64_t done = atomic_load(&progress->done), total = atomic_load(&progress->total);
    int width = MIN(area.width - 2, 50);
    Area box = {area.top + area.height / 2 - 1, (area.width - width) / 2, 2, width};
    Pen pen = pen_at(&explorer->theme, box, 0);
    pen_text(&pen, STYLE_STRONG, phase ? phase : "Opening");
    if (total == 0) {
        pen_flush_right(&pen, STYLE_PLAIN, done ? units_weight((double)done, UNIT_BYTES).text : "");
        return;
    }
    pen_flush_right(&pen, STYLE_PLAIN, units_share((double)MIN(done, total), (double)total).text);
    pen = pen_at(&explorer->theme, box, 1);
    pen_bar(&pen, STYLE_BAR, (double)done / (double)total, width);
}

void screen_draw(Explorer *explorer) {
    terminal_begin_frame(&explorer->screen.height, &explorer->screen.width);
    Area area = explorer->screen;
    Pen first = pen_at(&explorer->theme, area_take_top(&area, 1), 0);
    if (explorer->screen.width < LEAST_WIDTH || explorer->screen.height < LEAST_HEIGHT) {
        pen_printf(&first, STYLE_PLAIN, "Too small; %s quits", KEY(QUIT));
    } else {
        header_draw(explorer, first);
        Pen last = pen_at(&explorer->theme, area_take_bottom(&area, 1), 0);
        pen_take_right(&last, 1); // Not every terminal can write in its last cell.
        if (explorer_analysis(explorer))
            screen_draw_view(explorer, area);
        else if (controller_growth(explorer->controller).is_live && !controller_has_profile(explorer->controller))
            screen_draw_waiting(explorer, area);
        else
            screen_draw_progress(explorer, area);
        footer_draw_keys(explorer, last);
    }
    terminal_end_frame();
}
