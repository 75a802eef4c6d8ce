#include "core/base/utf8.h"
#include "core/findings/change_words.h"
#include "core/model/names.h"
#include "core/model/runs.h"
#include "core/report/describe.h"
#include "core/report/line_words.h"
#include "core/report/parts.h"
#include "core/report/reports.h"

enum {
    // With these the report fits in 24 lines.
    USUAL_CHANGES = 3,
    USUAL_ROWS = 6,
    LEAST_NAME = 20
};

static void write_time(JsonWriter *json, const char *key, double nanoseconds, bool is_known) {
    if (is_known)
        jsonw_number(json, key, nanoseconds);
    else
        jsonw_null(json, key);
}

static void write_run(JsonWriter *json, const char *key, RunTimes run) {
    jsonw_begin_object(json, key);
    jsonw_integer(json, "repeats", run.repeats);
    write_time(json, "elapsed", run.elapsed, run.elapsed > 0);
    write_time(json, "queued", run.queued, run.knows_queue);
    jsonw_bool(json, "starved", runs_was_starved(run));
    jsonw_end_object(json);
}

static void write_change(JsonWriter *json, const Analysis *analysis, const FunctionChange *change) {
    const Symbols *symbols = analysis_symbols(analysis);
    SourcePlace source = costly_source(analysis, change->place);
    jsonw_begin_object(json, NULL);
    parts_write_function(json, symbols, change->function, 0);
    jsonw_number(json, "total_before", change->cost.other.total);
    jsonw_number(json, "total_after", change->cost.main.total);
    jsonw_text(json, "change", change_name(change->change));
    jsonw_bool(json, "edited", change->is_edited);
    if (change->place) {
        jsonw_text(json, "file", symbols_text(symbols, source.file));
        jsonw_integer(json, "line", source.line);
    } else {
        jsonw_null(json, "file");
        jsonw_null(json, "line");
    }
    jsonw_end_object(json);
}

static void write_all(const Printer *printer, const Analysis *analysis, const FunctionChanges *changes,
                      const FlatRows *rows) {
    Costs all = analysis_cost(analysis, 0);
    JsonWriter json = parts_begin_json(printer, analysis);
    jsonw_bool(&json, "normalized", analysis->query.normalize);
    jsonw_number(&json, "total_before", analysis->other.whole);
    jsonw_number(&json, "total_after", analysis->main.whole);
    jsonw_text(&json, "change", change_name(change_of_total(analysis, all)));
    write_run(&json, "run_before", runs_times(analysis_recording(analysis), analysis->query.baseline));
    write_run(&json, "run_after", runs_times(analysis_recording(analysis), analysis->query.event));
    jsonw_begin_array(&json, "changes");
    for (size_t i = 0; i < changes->count && (!printer->limit || i < printer->limit); i++)
        write_change(&json, analysis, &changes->items[i]);
    jsonw_end_array(&json);
    jsonw_begin_array(&json, "functions");
    for (size_t i = 0; i < rows->count && (!printer->limit || i < printer->limit); i++) {
        Costs cost = rows->items[i].cost;
        jsonw_begin_object(&json, NULL);
        parts_write_function(&json, analysis_symbols(analysis), rows->items[i].function, 0);
        jsonw_number(&json, "self_before", cost.other.self);
        jsonw_number(&json, "self_after", cost.main.self);
        jsonw_number(&json, "total_before", cost.other.total);
        jsonw_number(&json, "total_after", cost.main.total);
        jsonw_text(&json, "change", change_name(change_of_function(analysis, cost)));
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
    const char *growth = all.other.total > 0 ? change.text : "new";
    if (analysis->query.normalize)
        printer_line(printer, "Comparing shares: each side counts as 100%%.");
    else
        printer_line(printer, "Comparing absolute weights: %s before, %s after (%s%s).",
                     units_weight(all.other.total, unit).text, units_weight(all.main.total, unit).text, growth,
                     is_noise ? ", within noise" : "");
    StrBuf runs = {0};
    change_words_add_runs(analysis, &runs);
    if (runs.len)
        printer_paragraph(printer, "", strbuf_text(&runs));
    strbuf_free(&runs);
    printer_blank(printer);
}

// As much of the name as leaves `reserved` columns. Off a terminal it is whole.
static void add_name(const Printer *printer, const Analysis *analysis, FunctionId function, size_t reserved,
                     StrBuf *line) {
    Str name = str_from(symbols_name(analysis_symbols(analysis), function));
    size_t used = utf8_width(strbuf_str(line)) + reserved;
    if (printer->width)
        name_shorten(line, name, MAX(printer->width - MIN(used, printer->width), LEAST_NAME), printer->ascii);
    else
        strbuf_add(line, name);
}

static void print_change(const Printer *printer, const Analysis *analysis, const FunctionChange *change) {
    StrBuf line = {0}, costs = {0};
    change_words_add_costs(analysis, change, &costs);
    add_name(printer, analysis, change->function, costs.len + 1, &line);
    printer_line(printer, "%s %s", strbuf_text(&line), strbuf_text(&costs));
    strbuf_truncate(&line, 0);
    if (change->place) {
        strbuf_add_text(&line, change->series == MAIN_SERIES ? "  now at " : "  was at ");
        line_add_place(analysis, change->place, &line);
        strbuf_add_text(&line, "  ");
        change_words_add_code(change, &line);
        if (!change->text.len && change->calls != NO_ID) {
            strbuf_add_text(&line, "calling ");
            add_name(printer, analysis, change->calls, 0, &line);
        }
        Str shown = printer->width ? utf8_head(strbuf_str(&line), printer->width) : strbuf_str(&line);
        printer_line(printer, "%.*s", STR_ARG(shown));
    }
    strbuf_free(&line);
    strbuf_free(&costs);
}

static void print_changes(const Printer *printer, const Analysis *analysis, const FunctionChanges *changes) {
    size_t limit = printer->limit ? printer->limit : USUAL_CHANGES;
    for (size_t i = 0; i < MIN(changes->count, limit); i++)
        print_change(printer, analysis, &changes->items[i]);
    if (!changes->count)
        printer_line(printer, "%s", change_words_for_none(analysis));
}

static void print_functions(const Printer *printer, const Analysis *analysis, const FlatRows *rows) {
    size_t limit = printer->limit ? printer->limit : USUAL_ROWS, changed = 0;
    while (changed < rows->count && analysis_heat(analysis, rows->items[changed].cost).self != 0)
        changed++;
    if (!changed)
        return;
    printer_blank(printer);
    printer_line(printer, "Self cost, largest change first");
    CostTable table = {analysis, .self = true, .absolute = !analysis->query.normalize, .sides = true, .figure = 8};
    parts_print_titles(printer, &table, "        ");
    StrBuf line = {0};
    for (size_t i = 0; i < MIN(changed, limit); i++) {
        Change change = change_of_function(analysis, rows->items[i].cost);
        parts_add_cells(cost_table_row(&table, &rows->items[i]), &line);
        strbuf_printf(&line, "%-8s ", change == CHANGE_GREW || change == CHANGE_SHRANK ? "" : change_name(change));
        parts_print_function(printer, &line, analysis, rows->items[i].function, 0);
    }
    if (changed > limit)
        printer_line(printer, "%s more changed less; --limit shows more.", units_count(changed - limit).text);
    strbuf_free(&line);
}

void report_diff(const Printer *printer, const Analysis *analysis, SideReader source) {
    FlatRows rows = flat_rows(analysis, GROUP_FUNCTION);
    FunctionChanges changes = changes_rank(analysis, source);
    if (printer->json) {
        write_all(printer, analysis, &changes, &rows);
    } else {
        parts_print_header(printer, analysis);
        print_summary(printer, analysis);
        print_changes(printer, analysis, &changes);
        print_functions(printer, analysis, &rows);
    }
    vec_free(&changes);
    vec_free(&rows);
}
