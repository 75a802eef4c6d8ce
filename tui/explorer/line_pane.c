#include "tui/explorer/line_pane.h"

#include "core/base/utf8.h"
#include "core/model/units.h"
#include "core/report/line_words.h"

enum {
    LEAST_HEIGHT = 10, // Of a tree that can spare rows.
    NOTICE_LINES = 3,
    CHROME_LINES = 2 // A gap and the heading.
};

#define LEAST_SHARE 0.01

// A single line is in the footer already.
static size_t count_lines(const Explorer *explorer, size_t most) {
    const Analysis *analysis = explorer_analysis(explorer);
    if (!costly_lines_lead(analysis))
        return 0;
    size_t count = 0;
    while (count < MIN(most, analysis->lines->costly.count) &&
           analysis->lines->costly.items[count].total >= LEAST_SHARE * analysis_selected(analysis))
        count++;
    return count > 1 && line_place_width(analysis, count) > 0 ? count : 0;
}

// Returns the rows that it needs.
static int find_notice(const Explorer *explorer, int height, StrBuf *notice) {
    int count = 0;
    if (height < LEAST_HEIGHT ||
        !line_add_notice(explorer_analysis(explorer), &explorer_facts(explorer)->problems, notice))
        return 0;
    for (Str rest = strbuf_str(notice); rest.len && count < NOTICE_LINES; count++)
        utf8_wrap(&rest, (size_t)explorer->screen.width);
    return count;
}

int line_pane_height(const Explorer *explorer, int height) {
    StrBuf notice = {0};
    int rows = find_notice(explorer, height, &notice);
    strbuf_free(&notice);
    size_t count = height < LEAST_HEIGHT ? 0 : count_lines(explorer, (size_t)height / 5);
    return rows + (count ? (int)count + CHROME_LINES : 0);
}

void line_pane_draw_notice(const Explorer *explorer, Area *area) {
    StrBuf notice = {0};
    Area own = area_take_bottom(area, find_notice(explorer, area->height, &notice));
    Str rest = strbuf_str(&notice);
    for (int row = 0; row < own.height; row++) {
        Pen pen = pen_at(&explorer->theme, own, row);
        pen_clipped(&pen, STYLE_WARNING, row + 1 < own.height ? utf8_wrap(&rest, (size_t)own.width) : rest);
    }
    strbuf_free(&notice);
}

static int figure_width(const Explorer *explorer) {
    return explorer->absolute_units ? 8 : 6;
}

void line_pane_draw_line(const Explorer *explorer, const CostlyLine *line, int place_width, Pen *pen) {
    const Analysis *analysis = explorer_analysis(explorer);
    const Symbols *symbols = analysis_symbols(analysis);
    Figure cost = explorer->absolute_units ? units_weight(line->total, analysis_event(analysis)->unit)
                                           : units_percent(line->total, analysis->main.whole);
    pen_figure(pen, STYLE_PLAIN, cost.text, figure_width(explorer));
    pen_skip(pen, 2);
    StrBuf place = {0}, text = {0};
    line_add_place(analysis, line->place, &place);
    line_add_text(&explorer_facts(explorer)->line_texts, line->place, &text);
    Pen left = pen_take(pen, MIN(MAX(place_width, (int)utf8_width(strbuf_str(&place))), pen_room(pen) / 2));
    pen_tail(&left, STYLE_KEY, strbuf_str(&place));
    pen_skip(pen, place.len || place_width ? 2 : 0);
    if (text.len) {
        pen_clipped(pen, STYLE_STRONG, strbuf_str(&text));
    } else {
        Pen name = *pen;
        name.end -= costly_line_is_call(line) ? pen_room(pen) / 2 : 0;
        pen_name(&name, STYLE_PLAIN, str_from(symbols_name(symbols, line->function)));
        pen->column = name.column;
        if (costly_line_is_call(line)) {
            pen_printf(pen, STYLE_FAINT, " %s ", pen->theme->glyphs->path);
            pen_name(pen, STYLE_PLAIN, str_from(symbols_name(symbols, line->calls)));
        }
    }
    strbuf_free(&place);
    strbuf_free(&text);
}

void line_pane_draw(const Explorer *explorer, Area area) {
    int room = MIN(area.height - CHROME_LINES, explorer->screen.height / 4);
    size_t count = count_lines(explorer, (size_t)MAX(room, 0));
    if (count == 0)
        return;
    area = area_take_bottom(&area, (int)count + 1);
    int place_width = line_place_width(explorer_analysis(explorer), count);
    Pen pen = pen_at(&explorer->theme, area_take_top(&area, 1), 0);
    pen_figure(&pen, STYLE_HEADING, "Cost", figure_width(explorer));
    pen_text(&pen, STYLE_HEADING, "  Your costliest lines");
    for (size_t i = 0; i < count; i++) {
        pen = pen_at(&explorer->theme, area, (int)i);
        line_pane_draw_line(explorer, &explorer_analysis(explorer)->lines->costly.items[i], place_width, &pen);
    }
}
