#include "core/query/change.h"
#include "core/report/describe.h"
#include "core/report/parts.h"
#include "core/report/reports.h"

enum {
    USUAL_ROWS = 20
};

// A function is new, or has vanished, only if it did not run at all; otherwise its own cost decides.
static Change row_change(const Analysis *analysis, Cost cost) {
    Change total = change_classify(analysis, cost.total_before, cost.total);
    Change own = change_classify(analysis, cost.self_before, cost.self);
    if (total == CHANGE_NEW || total == CHANGE_VANISHED)
        return total;
    return own == CHANGE_NEW ? CHANGE_GREW : own == CHANGE_VANISHED ? CHANGE_SHRANK : own;
}

static void write_all(const Printer *printer, const Analysis *analysis, const FlatRows *rows) {
    Cost all = analysis_cost(analysis, 0);
    JsonWriter json = parts_begin_json(printer, analysis);
    jsonw_bool(&json, "normalized", analysis->query.normalize);
    jsonw_number(&json, "total_before", analysis->whole_before);
    jsonw_number(&json, "total_after", analysis->whole);
    jsonw_text(&json, "change", change_name(change_classify(analysis, all.total_before, all.total)));
    jsonw_begin_array(&json, "functions");
    for (size_t i = 0; i < rows->count && (!printer->limit || i < printer->limit); i++) {
        Cost cost = rows->items[i].cost;
        jsonw_begin_object(&json, NULL);
        parts_write_function(&json, analysis_symbols(analysis), rows->items[i].function, 0);
        jsonw_number(&json, "self_before", cost.self_before);
        jsonw_number(&json, "self_after", cost.self);
        jsonw_number(&json, "total_before", cost.total_before);
        jsonw_number(&json, "total_after", cost.total);
        jsonw_text(&json, "change", change_name(row_change(analysis, cost)));
        jsonw_end_object(&json);
    }
    jsonw_end_array(&json);
    jsonw_end_object(&json);
}

static void print_summary(const Printer *printer, const Analysis *analysis) {
    Cost all = analysis_cost(analysis, 0);
    Unit unit = analysis_event(analysis)->unit;
    bool is_noise = change_classify(analysis, all.total_before, all.total) == CHANGE_NOISE;
    Figure change = units_percent_change(all.total - all.total_before, all.total_before);
    if (analysis->query.normalize)
        printer_line(printer, "Comparing shares: each side counts as 100%%.");
    else
        printer_line(printer, "Comparing absolute weights: %s before, %s after (%s%s).",
                     units_weight(all.total_before, unit).text, units_weight(all.total, unit).text,
                     all.total_before > 0 ? change.text : "new", is_noise ? ", within noise" : "");
    printer_blank(printer);
}

static void add_figures(const Analysis *analysis, Cost cost, StrBuf *line) {
    Unit unit = analysis_event(analysis)->unit;
    double change = cost.self - cost.self_before;
    if (analysis->query.normalize)
        strbuf_printf(line, "%8s %8s %9s", units_percent(cost.self_before, analysis->whole).text,
                      units_percent(cost.self, analysis->whole).text,
                      units_percent_change(change, analysis->whole).text);
    else
        strbuf_printf(line, "%8s %8s %9s", units_weight(cost.self_before, unit).text,
                      units_weight(cost.self, unit).text, units_weight_change(change, unit).text);
    Change kind = row_change(analysis, cost);
    strbuf_printf(line, " %-8s ", kind == CHANGE_GREW || kind == CHANGE_SHRANK ? "" : change_name(kind));
}

static void print_functions(const Printer *printer, const Analysis *analysis, const FlatRows *rows) {
    size_t limit = printer->limit ? printer->limit : USUAL_ROWS, changed = 0, real = 0;
    StrBuf line = {0};
    printer_line(printer, "Self cost, largest change first");
    parts_print_titles(printer, "  Before    After    Change          ");
    for (; changed < rows->count && rows->items[changed].cost.self != rows->items[changed].cost.self_before;
         changed++) {
        real += row_change(analysis, rows->items[changed].cost) > CHANGE_NOISE;
        if (changed < limit) {
            add_figures(analysis, rows->items[changed].cost, &line);
            parts_print_function(printer, &line, analysis, rows->items[changed].function, 0);
        }
    }
    if (changed > limit)
        printer_line(printer, "%s more changed less; --limit shows more.", units_count(changed - limit).text);
    if (real == 0)
        printer_line(printer, "No function changed%s.", changed ? " by more than sampling noise" : "");
    strbuf_free(&line);
}

static void print_regression(const Printer *printer, Analysis *analysis) {
    Outline *outline = outline_new(analysis, OUTLINE_TOP_DOWN);
    HotPaths paths = hot_paths(outline, 0, 1);
    Cost end = paths.count ? outline_branch(outline, paths.items[0].end).cost : (Cost){0};
    if (end.total > end.total_before && change_classify(analysis, end.total_before, end.total) > CHANGE_NOISE) {
        printer_blank(printer);
        report_hot_paths(printer, outline, &paths);
    }
    vec_free(&paths);
    outline_free(outline);
}

void report_diff(const Printer *printer, Analysis *analysis) {
    FlatRows rows = flat_rows(analysis, GROUP_FUNCTION);
    if (printer->json) {
        write_all(printer, analysis, &rows);
    } else {
        parts_print_header(printer, analysis);
        print_summary(printer, analysis);
        print_functions(printer, analysis, &rows);
        print_regression(printer, analysis);
    }
    vec_free(&rows);
}
