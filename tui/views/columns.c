#include "tui/views/columns.h"

#include "core/base/utf8.h"
#include "core/model/names.h"
#include "core/query/change.h"
#include "core/report/describe.h"
#include "core/report/line_words.h"

#include <math.h>

enum {
    CALLS_WIDTH = 11,

    LEAST_CALL_SITE = 11,
    MEASURED_LINES = 20,
    LEAST_NAME = 12, // Marks give way to this much of a name,
    LEAST_MARK = 7   // but keep the room for " [gone]".
};

CostTable columns_table(const Explorer *explorer) {
    const Analysis *analysis = explorer_analysis(explorer);
    bool compares_shares = analysis_is_diff(analysis) && analysis->query.normalize;
    bool absolute = explorer->absolute_units && !compares_shares;
    return (CostTable){analysis,      .total = true,     .absolute = absolute,
                       .sides = true, .on_screen = true, .figure = absolute ? 8 : 6};
}

Columns columns_plan(const Explorer *explorer, int width) {
    Columns columns = {explorer, .table = columns_table(explorer)};
    bool is_crowded = cost_table_is_wide(&columns.table);
    columns.is_crowded = is_crowded;
    columns.table.self = cost_table_is_plain(&columns.table) || width >= 100;
    columns.table.counts = width >= (is_crowded ? 110 : 60);
    bool has_calls = columns.table.counts && explorer_analysis(explorer)->main.weights.calls;
    int spare = has_calls ? width - CALLS_WIDTH : width;
    if (is_crowded)
        spare -= 10;
    if (explorer->whole_names)
        return columns;
    if (!is_crowded && spare >= 60)
        columns.bar = spare < 120 ? 4 : 10;
    if (explorer_facts(explorer)->has_modules && spare >= 70)
        columns.module = MIN(11 + MAX(spare - 80, 0) / 4, 28);
    return columns;
}

void columns_plan_call_sites(Columns *columns, int width) {
    const Explorer *explorer = columns->explorer;
    int wanted =
        explorer_analysis(explorer)->folds ? line_costly_place_width(explorer_analysis(explorer), MEASURED_LINES) : 0;
    if (wanted == 0 || width < (columns->is_crowded ? 100 : 70) || explorer->whole_names)
        return;
    columns->call_site = MIN(MAX(wanted + 1, LEAST_CALL_SITE), width / 4);
    columns->module = width >= 140 ? columns->module : 0;
}

Figure columns_weight(const Explorer *explorer, double weight) {
    CostTable table = columns_table(explorer);
    return cost_table_weight(&table, weight);
}

Figure columns_change(const Explorer *explorer, Costs cost) {
    CostTable table = columns_table(explorer);
    return cost_table_change(&table, analysis_heat(table.analysis, cost).total);
}

static void heading_draw(Pen *pen, const char *text, int width, bool sorted) {
    pen_figure(pen, STYLE_HEADING, text, width);
    Pen gap = pen_take(pen, 1);
    pen_text(&gap, STYLE_KEY, sorted ? pen->theme->glyphs->sorted : "");
}

void columns_draw_headings(const Columns *columns, Pen *pen, const FlatSort *sorted) {
    TableCells cells = cost_table_headings(&columns->table, sorted);
    for (size_t i = 0; i < cells.count; i++)
        heading_draw(pen, cells.items[i].figure.text, cells.items[i].width, cells.items[i].is_sorted);
    pen_skip(pen, columns->bar + 1);
    Pen module = pen_take_right(pen, columns->module);
    heading_draw(&module, "Module", 0, sorted && *sorted == SORT_MODULE);
}

void columns_draw_figures(const Columns *columns, Pen *pen, const FlatRow *row, const char *module) {
    static const Style styles[] = {[TONE_PLAIN] = STYLE_PLAIN,
                                   [TONE_NOTHING] = STYLE_PLAIN,
                                   [TONE_NOISE] = STYLE_FAINT,
                                   [TONE_GREW] = STYLE_HOT,
                                   [TONE_SHRANK] = STYLE_GOOD};
    TableCells cells = cost_table_row(&columns->table, row);
    for (const TableCell *cell = cells.items; cell < cells.items + cells.count; cell++) {
        pen_figure(pen, styles[cell->tone],
                   cell->tone == TONE_NOTHING ? pen->theme->glyphs->nothing : cell->figure.text, cell->width);
        pen_skip(pen, 1);
    }
    double barred = columns->bar_is_self ? row->cost.main.self : row->cost.main.total;
    pen_bar(pen, STYLE_BAR, barred / columns->table.analysis->main.whole, columns->bar);
    pen_skip(pen, 1);
    Pen right = pen_take_right(pen, columns->module);
    pen_clipped(&right, STYLE_PLAIN, name_module_stem(str_from(module), (size_t)pen_room(&right)));
    pen_take_right(pen, MIN(columns->module, 1));
}

static void marks_add(const Explorer *explorer, FunctionId function, uint8_t flags, Costs cost, bool brief,
                      StrBuf *out) {
    strbuf_truncate(out, 0);
    describe_marks(analysis_symbols(explorer_analysis(explorer)), function, flags, brief, out);

    Change change = change_of_total(explorer_analysis(explorer), cost);
    if (change == CHANGE_NEW || change == CHANGE_VANISHED)
        strbuf_printf(out, "%s%s", out->len ? ", " : "",
                      brief && change == CHANGE_VANISHED ? "gone" : change_name(change));
}

void columns_draw_name(const Explorer *explorer, Pen *pen, FunctionId function, uint8_t flags, Costs cost,
                       const char *tag) {
    const Symbols *symbols = analysis_symbols(explorer_analysis(explorer));
    const char *sign = describe_sign(symbols_function(symbols, function));
    Str name = str_from(explorer_name(explorer, function));
    pen_printf(pen, STYLE_WARNING, "%s%s", sign, *sign ? " " : "");

    int room = pen_room(pen) - (tag ? (int)utf8_width(str_from(tag)) + 1 : 0);
    int wanted = (int)utf8_width(utf8_head(name, (size_t)MAX(room, 0)));
    StrBuf marks = {0};
    marks_add(explorer, function, flags, cost, false, &marks);
    if (wanted + (int)marks.len + 3 > room)
        marks_add(explorer, function, flags, cost, true, &marks);
    Str mark = strbuf_str(&marks);
    int mark_width = mark.len ? MIN((int)mark.len + 3, MAX(room - MIN(wanted, LEAST_NAME), LEAST_MARK)) : 0;

    Pen words = *pen;
    words.end = pen->column + MAX(room - mark_width, 0);
    Style style = *sign ? STYLE_WARNING : STYLE_PLAIN;
    if (explorer_matches(explorer, function))
        style = STYLE_MATCH;
    (explorer->whole_names ? pen_clipped : pen_name)(&words, style, name);
    words.end = MIN(words.column + mark_width - 1, pen->end);
    if (mark.len) {
        Style mark_style = flags & FRAME_INFERRED ? STYLE_WARNING : STYLE_FAINT;
        pen_text(&words, mark_style, " [");
        pen_clipped(&words, mark_style, mark);
        words.end = pen->end;
        pen_text(&words, mark_style, "]");
    }
    pen->column = words.column;
    if (tag)
        pen_printf(pen, STYLE_HOT, " %s", tag);
    strbuf_free(&marks);
}

void columns_describe_change(const Explorer *explorer, Costs cost, StrBuf *out) {
    Change change = change_of_total(explorer_analysis(explorer), cost);
    if (change == CHANGE_NOISE)
        strbuf_add_text(out, "~ marks a change that noise alone could give.");
    else if (change == CHANGE_NEW || change == CHANGE_VANISHED)
        strbuf_printf(out, "Found only %s.", change == CHANGE_NEW ? "after" : "before");
    else if (change != CHANGE_NONE && cost.other.total > 0)
        strbuf_printf(out, "Its total %s by %s of what it was.", change_name(change),
                      units_percent(fabs(cost.main.total - cost.other.total), cost.other.total).text);
}
