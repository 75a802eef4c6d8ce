#include "core/query/change.h"
#include "core/report/describe.h"
#include "core/report/parts.h"
#include "core/report/reports.h"

enum {
    USUAL_ROWS = 20
};

// A function is new, or has vanished, only if it did not run at all; otherwise its own cost decides.
static Change row_change(const Analysis *analysis, Costs cost) {
    Change total = change_of_total(analysis, cost);
    Change own = change_of_self(analysis, cost);
    if (total == CHANGE_NEW || total == CHANGE_VANISHED)
        return total;
    if (own == CHANGE_NEW)
        return CHANGE_GREW;
    return own == CHANGE_VANISHED ? CHANGE_SHRANK : own;
}

static void write_all(const Printer *printer, const Analysis *analysis, const FlatRows *rows) {
    Costs all = analysis_cost(analysis, 0);
    JsonWriter json = parts_begin_json(printer, analysis);
    jsonw_bool(&json, "normalized", analysis->query.normalize);
    jsonw_number(&json, "total_before", analysis->other.whole);
    jsonw_number(&json, "total_after", analysis->main.whole);
    jsonw_text(&json, "change", change_name(change_of_total(analysis, all)));
    jsonw_begin_array(&json, "functions");
    for (size_t i = 0; i < rows->count && (!printer->limit || i < printer->limit); i++) {
        Costs cost = rows->items[i].cost;
        jsonw_begin_object(&json, NULL);
        parts_write_function(&json, analysis_symbols(analysis), rows->items[i].function, 0);
        jsonw_number(&json, "self_before", cost.other.self);
        jsonw_number(&json, "self_after", cost.main.self);
        jsonw_number(&json, "total_before", cost.other.total);
        jsonw_number(&json, "total_after", cost.main.total);
        jsonw_text(&json, "change", change_name(row_change(analysis, cost)));
        jsonw_end_object(&json);
    }
    jsonw_end_array(&json);
    jsonw_end_object(&json);
}

static void print_summary(const Printer *printer, const Analysis *analysis) {
    Costs all = analysis_cost(analysis, 0);
    Unit unit = analysis_event(analysis)->unit;
    bool is_noise = change_of_total(analysis, all) == CHANGE_NOISE;
    Figure change = units_percent_change(all.main.total - all.other.total, all.other.total);
    if (analysis->query.normalize)
        printer_line(printer, "Comparing shares: each side counts as 100%%.");
    else
        printer_line(printer, "Comparing absolute weights: %s before, %s after (%s%s).",
                     units_weight(all.other.total, unit).text, units_weight(all.main.total, unit).text,
                     all.other.total > 0 ? change.text : "new", is_noise ? ", within noise" : "");
    printer_blank(printer);
}

static void print_functions(const Printer *printer, const Analysis *analysis, const FlatRows *rows) {
    size_t limit = printer->limit ? printer->limit : USUAL_ROWS, changed = 0, real = 0;
    StrBuf line = {0};
    printer_line(printer, "Self cost, largest change first");
    CostTable table = {analysis, .self = true, .absolute = !analysis->query.normalize, .sides = true, .figure = 8};
    parts_print_titles(printer, &table, "        ");
    for (; changed < rows->count && analysis_heat(analysis, rows->items[changed].cost).self != 0; changed++) {
        Change change = row_change(analysis, rows->items[changed].cost);
        if (change > CHANGE_NOISE)
            real++;
        if (changed < limit) {
            parts_add_cells(cost_table_row(&table, &rows->items[changed]), &line);
            strbuf_printf(&line, "%-8s ", change == CHANGE_GREW || change == CHANGE_SHRANK ? "" : change_name(change));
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
    Costs end = paths.count ? outline_branch(outline, paths.items[0].end).cost : (Costs){0};
    if (change_is_growth(change_of_total(analysis, end))) {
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
