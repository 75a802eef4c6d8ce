#include "tui/views/columns.h"

#include "core/base/utf8.h"
#include "core/query/change.h"
#include "core/report/describe.h"
#include "core/report/line_words.h"
#include "core/report/names.h"

#include <math.h>

enum {
    CALLS_WIDTH = 11,
    MEMORY_WIDTH = 8,
    LEAST_CALL_SITE = 11,
    MEASURED_LINES = 20,
    LEAST_NAME = 12, // Marks give way to this much of a name,
    LEAST_MARK = 7   // but keep the room for " [gone]".
};

static bool columns_are_absolute(const Explorer *explorer) {
    const Analysis *analysis = explorer_analysis(explorer);
    return explorer->absolute_units && !(analysis_is_diff(analysis) && analysis->query.normalize);
}

// In a diff every percentage is of the total before, so that the columns can be compared.
static double columns_whole(const Analysis *analysis) {
    return analysis_is_diff(analysis) ? analysis->whole_before : analysis->whole;
}

Columns columns_plan(const Explorer *explorer, int width) {
    const Analysis *analysis = explorer_analysis(explorer);
    bool diff = analysis_is_diff(analysis);
    Columns columns = {
        .explorer = explorer,
        .diff = diff,
        .calls = analysis->weights.calls && width >= (diff ? 110 : 60),
        .memory = analysis->weights.memory && width >= (diff ? 110 : 60),
        .total = true,
        .self = !diff || width >= 100,
        .figure = columns_are_absolute(explorer) ? 8 : 6,
    };
    int spare = width - (columns.calls ? CALLS_WIDTH : 0) - (diff ? 10 : 0);
    if (explorer->whole_names)
        return columns;
    columns.bar = diff || spare < 60 ? 0 : spare < 120 ? 4 : 10;
    if (explorer_facts(explorer)->has_modules && spare >= 70)
        columns.module = MIN(11 + MAX(spare - 80, 0) / 4, 28);
    return columns;
}

void columns_plan_call_sites(Columns *columns, int width) {
    const Explorer *explorer = columns->explorer;
    int wanted = explorer_analysis(explorer)->folds ? line_place_width(explorer_analysis(explorer), MEASURED_LINES) : 0;
    if (wanted == 0 || width < (columns->diff ? 100 : 70) || explorer->whole_names)
        return;
    columns->call_site = MIN(MAX(wanted + 1, LEAST_CALL_SITE), width / 4);
    columns->module = width >= 140 ? columns->module : 0;
}

Figure columns_weight(const Explorer *explorer, double weight) {
    return columns_are_absolute(explorer) ? units_weight(weight, analysis_event(explorer_analysis(explorer))->unit)
                                          : units_percent(weight, columns_whole(explorer_analysis(explorer)));
}

Figure columns_change(const Explorer *explorer, double change) {
    return columns_are_absolute(explorer)
               ? units_weight_change(change, analysis_event(explorer_analysis(explorer))->unit)
               : units_percent_change(change, columns_whole(explorer_analysis(explorer)));
}

bool columns_too_small(const Explorer *explorer, Cost cost) {
    return MAX(cost.total, cost.total_before) * 100 < explorer->threshold * explorer_analysis(explorer)->whole;
}

static void heading_draw(Pen *pen, const char *text, int width, bool sorted) {
    pen_figure(pen, STYLE_HEADING, text, width);
    Pen gap = pen_take(pen, 1);
    pen_text(&gap, STYLE_KEY, sorted ? pen->theme->glyphs->sorted : "");
}

void columns_draw_headings(const Columns *columns, Pen *pen, const FlatSort *sorted) {
    FlatSort first = columns->total ? SORT_TOTAL : SORT_SELF;
    if (columns->diff) {
        heading_draw(pen, "Before", columns->figure, false);
        heading_draw(pen, "After", columns->figure, false);
        heading_draw(pen, "Change", columns->figure + 2, sorted && *sorted == first);
    } else if (columns->total) {
        heading_draw(pen, columns->self ? "Total" : "Cost", columns->figure, sorted && *sorted == SORT_TOTAL);
    }
    if (columns->self && (columns->total || !columns->diff))
        heading_draw(pen, columns->diff ? "In self" : "Self", columns->figure + (columns->diff ? 2 : 0),
                     sorted && *sorted == SORT_SELF);
    if (columns->calls)
        heading_draw(pen, "Calls", CALLS_WIDTH, sorted && *sorted == SORT_CALLS);
    if (columns->memory)
        heading_draw(pen, "Memory", MEMORY_WIDTH, false);
    pen_skip(pen, columns->bar + 1);
    Pen module = pen_take_right(pen, columns->module);
    heading_draw(&module, "Module", 0, sorted && *sorted == SORT_MODULE);
}

static void cell_draw(Pen *pen, Style style, bool present, Figure figure, int width) {
    pen_figure(pen, present ? style : STYLE_PLAIN, present ? figure.text : pen->theme->glyphs->nothing, width);
    pen_skip(pen, 1);
}

static void weight_draw(const Columns *columns, Pen *pen, double weight) {
    cell_draw(pen, STYLE_PLAIN, weight != 0, columns_weight(columns->explorer, weight), columns->figure);
}

static void change_draw(const Columns *columns, Pen *pen, double before, double after) {
    Change change = change_classify(explorer_analysis(columns->explorer), before, after);
    Figure marked;
    snprintf(marked.text, sizeof marked.text, "%s%.30s", change == CHANGE_NOISE ? "~" : "",
             columns_change(columns->explorer, after - before).text);
    Style style = change == CHANGE_NOISE ? STYLE_FAINT : after > before ? STYLE_HOT : STYLE_GOOD;
    cell_draw(pen, style, change != CHANGE_NONE, marked, columns->figure + 2);
}

static void columns_draw_diff(const Columns *columns, Pen *pen, Cost cost) {
    double before = columns->total ? cost.total_before : cost.self_before;
    double after = columns->total ? cost.total : cost.self;
    weight_draw(columns, pen, before);
    weight_draw(columns, pen, after);
    change_draw(columns, pen, before, after);
    if (columns->total && columns->self)
        change_draw(columns, pen, cost.self_before, cost.self);
}

void columns_draw_figures(const Columns *columns, Pen *pen, const FlatRow *row, const char *module) {
    if (columns->diff)
        columns_draw_diff(columns, pen, row->cost);
    if (!columns->diff && columns->total)
        weight_draw(columns, pen, row->cost.total);
    if (!columns->diff && columns->self)
        weight_draw(columns, pen, row->cost.self);
    if (columns->calls)
        cell_draw(pen, STYLE_PLAIN, row->calls != 0,
                  row->calls < 1000000000 ? units_count(row->calls) : units_weight((double)row->calls, UNIT_EVENTS),
                  CALLS_WIDTH);
    if (columns->memory)
        cell_draw(pen, STYLE_PLAIN, row->memory != 0, units_weight((double)row->memory, UNIT_BYTES), MEMORY_WIDTH);
    double barred = columns->bar_is_self ? row->cost.self : row->cost.total;
    pen_bar(pen, STYLE_BAR, barred / explorer_analysis(columns->explorer)->whole, columns->bar);
    pen_skip(pen, 1);
    Pen right = pen_take_right(pen, columns->module);
    pen_clipped(&right, STYLE_PLAIN, name_module_stem(str_from(module), (size_t)pen_room(&right)));
    pen_take_right(pen, columns->module > 0);
}

static void marks_add(const Explorer *explorer, FunctionId function, uint8_t flags, Cost cost, bool brief,
                      StrBuf *out) {
    strbuf_truncate(out, 0);
    describe_marks(analysis_symbols(explorer_analysis(explorer)), function, flags, brief, out);
    if (!analysis_is_diff(explorer_analysis(explorer)))
        return;
    Change change = change_classify(explorer_analysis(explorer), cost.total_before, cost.total);
    if (change == CHANGE_NEW || change == CHANGE_VANISHED)
        strbuf_printf(out, "%s%s", out->len ? ", " : "",
                      brief && change == CHANGE_VANISHED ? "gone" : change_name(change));
}

void columns_draw_name(const Explorer *explorer, Pen *pen, FunctionId function, uint8_t flags, Cost cost,
                       const char *tag) {
    const Symbols *symbols = analysis_symbols(explorer_analysis(explorer));
    const char *sign = describe_sign(symbols_function(symbols, function));
    Str name = str_from(symbols_name(symbols, function));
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
    Style style = explorer_matches(explorer, function) ? STYLE_MATCH : *sign ? STYLE_WARNING : STYLE_PLAIN;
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

void columns_describe_change(const Explorer *explorer, Cost cost, StrBuf *out) {
    Change change = change_classify(explorer_analysis(explorer), cost.total_before, cost.total);
    if (change == CHANGE_NOISE)
        strbuf_add_text(out, "~ marks a change that sampling noise alone could give.");
    else if (change == CHANGE_NEW || change == CHANGE_VANISHED)
        strbuf_printf(out, "Found only %s.", change == CHANGE_NEW ? "after" : "before");
    else if (change != CHANGE_NONE && cost.total_before > 0)
        strbuf_printf(out, "Its total %s by %s of what it was.", change_name(change),
                      units_percent(fabs(cost.total - cost.total_before), cost.total_before).text);
}
