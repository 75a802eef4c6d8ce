#include "tui/explorer/findings_pane.h"

#include "core/base/utf8.h"
#include "core/report/line_words.h"

enum {
    LEAST_HEIGHT = 10, // Of a tree that can spare rows.
    FIX_LINES = 2,
    ROOM_FOR_OVERLAP = 50,
    CHROME_LINES = 2 // A gap and the heading.
};

#define LARGE_SHARE 0.2 // Of the selection, for a blind spot to stay in sight.

// A single finding is in the footer already, and a function that has a row in the tree says no more here.
static size_t count_listed(const Explorer *explorer, size_t most) {
    const Findings *findings = explorer_findings(explorer);
    size_t count = MIN(most, findings->list.count);
    bool tells_more = findings->is_flat;
    for (size_t i = 0; i < count; i++) {
        const Finding *finding = &findings->list.items[i];
        if (finding->place || finding->analysis != explorer_analysis(explorer))
            tells_more = true;
    }
    return count > 1 && tells_more ? count : 0;
}

static const Finding *find_blind_spot(const Explorer *explorer, const Finding *current, int height) {
    const FindingList *list = &explorer_findings(explorer)->list;
    for (size_t i = 0; i < list->count && height >= LEAST_HEIGHT; i++) {
        const Finding *finding = &list->items[i];
        if (finding->kind == FINDING_BLIND && finding->total >= LARGE_SHARE * analysis_selected(finding->analysis))
            return finding == current ? NULL : finding;
    }
    return NULL;
}

static int blind_spot_height(const Explorer *explorer, const Finding *finding) {
    if (!finding)
        return 0;
    int count = 0;
    for (Str rest = str_from(finding->advice); rest.len && count < FIX_LINES; count++)
        utf8_wrap(&rest, (size_t)explorer->screen.width);
    return 1 + count;
}

int findings_pane_list_height(const Explorer *explorer, int height) {
    int most = height / (explorer_findings(explorer)->is_flat ? 4 : 5);
    size_t count = height < LEAST_HEIGHT ? 0 : count_listed(explorer, (size_t)most);
    return count ? (int)count + CHROME_LINES : 0;
}

int findings_pane_height(const Explorer *explorer, int height) {
    int rows = blind_spot_height(explorer, find_blind_spot(explorer, explorer_findings(explorer)->list.items, height));
    return rows + findings_pane_list_height(explorer, height - rows);
}

const Finding *findings_pane_keep_blind_spot(const Explorer *explorer, const Finding *current, Area *area) {
    const Finding *finding = find_blind_spot(explorer, current, area->height);
    area_take_bottom(area, blind_spot_height(explorer, finding));
    return finding;
}

static void draw_fix(const Explorer *explorer, const Finding *finding, Area *area) {
    Area own = area_take_top(area, blind_spot_height(explorer, finding) - 1);
    Str rest = str_from(finding->advice);
    for (int row = 0; row < own.height; row++) {
        Pen pen = pen_at(&explorer->theme, own, row);
        pen_clipped(&pen, STYLE_WARNING, row + 1 < own.height ? utf8_wrap(&rest, (size_t)own.width) : rest);
    }
}

static Figure cost_of(const Explorer *explorer, const Finding *finding) {
    return line_finding_cost(explorer_findings(explorer), finding, explorer_analysis(explorer),
                             explorer->absolute_units);
}

int findings_pane_figure_width(const Explorer *explorer) {
    const FindingList *list = &explorer_findings(explorer)->list;
    size_t width = explorer->absolute_units ? 8 : 6;
    for (size_t i = 0; i < list->count; i++)
        width = MAX(width, strlen(cost_of(explorer, &list->items[i]).text));
    return (int)width;
}

static void draw_functions(const Finding *finding, Pen *pen) {
    const Symbols *symbols = analysis_symbols(finding->analysis);
    Pen name = *pen;
    name.end -= finding->calls != NO_ID ? pen_room(pen) / 2 : 0;
    pen_name(&name, STYLE_PLAIN, str_from(symbols_name(symbols, finding->function)));
    pen->column = name.column;
    if (finding->calls == NO_ID)
        return;
    pen_printf(pen, STYLE_FAINT, " %s ", pen->theme->glyphs->path);
    pen_name(pen, STYLE_PLAIN, str_from(symbols_name(symbols, finding->calls)));
}

void findings_pane_draw_row(const Explorer *explorer, const Finding *finding, int place_width, Pen *pen) {
    Figure cost = cost_of(explorer, finding);
    pen_figure(pen, STYLE_PLAIN, cost.text, MAX(findings_pane_figure_width(explorer), (int)strlen(cost.text)));
    pen_skip(pen, 2);
    if (finding->headline) {
        pen_clipped(pen, finding->kind == FINDING_BLIND ? STYLE_WARNING : STYLE_STRONG, str_from(finding->headline));
        return;
    }
    if (finding->overlap && pen_room(pen) >= ROOM_FOR_OVERLAP)
        pen_flush_right(pen, STYLE_FAINT, finding->overlap);
    StrBuf place = {0};
    line_add_source(finding->analysis, finding->source, &place);
    Pen left = pen_take(pen, MIN(MAX(place_width, (int)utf8_width(strbuf_str(&place))), pen_room(pen) / 2));
    pen_tail(&left, STYLE_KEY, strbuf_str(&place));
    pen_skip(pen, place.len || place_width ? 2 : 0);
    if (finding->code)
        pen_clipped(pen, STYLE_STRONG, str_from(finding->code));
    else
        draw_functions(finding, pen);
    strbuf_free(&place);
}

void findings_pane_draw_line(const Explorer *explorer, const CostlyLine *line, Pen *pen) {
    const Analysis *analysis = explorer_analysis(explorer);
    StrBuf text = {0};
    line_add_text(&explorer_facts(explorer)->line_texts, line->place, &text);
    Finding shown = {.kind = FINDING_LINE,
                     .analysis = analysis,
                     .function = line->function,
                     .calls = costly_line_is_call(line) ? line->calls : NO_ID,
                     .source = costly_source(analysis, line->place),
                     .total = line->total,
                     .code = text.len ? strbuf_text(&text) : NULL};
    findings_pane_draw_row(explorer, &shown, 0, pen);
    strbuf_free(&text);
}

// As many as there is room for, and far enough down the list to include `current`. The blind spot has its own room.
static IdVec choose_rows(const Findings *findings, const Finding *current, const Finding *blind_spot, size_t room) {
    const Finding *all = findings->list.items;
    size_t others = 0;
    for (const Finding *finding = all; current && finding <= current; finding++)
        if (finding != blind_spot)
            others++;
    size_t first = others - MIN(others, room), rank = 0;
    IdVec rows = {0};
    for (uint32_t i = 0; i < findings->list.count; i++) {
        if (&all[i] == blind_spot || (rank >= first && rank < first + room))
            vec_push(&rows, i);
        if (&all[i] != blind_spot)
            rank++;
    }
    return rows;
}

void findings_pane_draw(const Explorer *explorer, const Finding *current, const Finding *blind_spot, Area area) {
    const Findings *findings = explorer_findings(explorer);
    int room = MIN(area.height - CHROME_LINES, explorer->screen.height / 3);
    size_t count = count_listed(explorer, (size_t)MAX(room, 0));
    if (count == 0 && !blind_spot)
        return;
    IdVec rows = choose_rows(findings, current, blind_spot, count);
    int kept = blind_spot_height(explorer, blind_spot), fix_lines = MAX(kept - 1, 0);
    area.height += kept;
    area = area_take_bottom(&area, (int)rows.count + fix_lines + (count ? 1 : 0));
    if (count) {
        Pen pen = pen_at(&explorer->theme, area_take_top(&area, 1), 0);
        pen_figure(&pen, STYLE_HEADING, "Cost", findings_pane_figure_width(explorer));
        pen_text(&pen, STYLE_HEADING, "  Findings");
    }
    for (size_t i = 0; i < rows.count; i++) {
        const Finding *finding = &findings->list.items[rows.items[i]];
        Pen pen = pen_at(&explorer->theme, area_take_top(&area, 1), 0);
        if (finding == current)
            pen_flush_right(&pen, STYLE_KEY, explorer->theme.glyphs->current);
        findings_pane_draw_row(explorer, finding, line_place_width(findings, vec_last(&rows) + 1), &pen);
        if (finding == blind_spot)
            draw_fix(explorer, finding, &area);
    }
    vec_free(&rows);
}
