#include "core/report/parts.h"
#include "core/report/reports.h"

enum {
    USUAL_ROWS = 30
};

#define NOTABLE_SHARE 0.01

static void write_rows(const Printer *printer, const Analysis *analysis, const FlatRows *rows) {
    const Symbols *symbols = analysis_symbols(analysis);
    JsonWriter json = parts_begin_json(printer, analysis);
    jsonw_begin_array(&json, "functions");
    for (size_t i = 0; i < rows->count && (!printer->limit || i < printer->limit); i++) {
        const FlatRow *row = &rows->items[i];
        const Function *function = symbols_function(symbols, row->function);
        jsonw_begin_object(&json, NULL);
        parts_write_function(&json, symbols, row->function, 0);
        parts_write_costs(&json, analysis, row->cost, row->calls, row->memory);
        if (function->file) {
            jsonw_text(&json, "file", symbols_text(symbols, function->file));
            jsonw_integer(&json, "line", function->line);
        }
        jsonw_end_object(&json);
    }
    jsonw_end_array(&json);
    jsonw_end_object(&json);
}

static void print_rest(const Printer *printer, const Analysis *analysis, size_t count, Costs rest) {
    StrBuf shares = {0};
    strbuf_add_text(&shares, units_percent(rest.main.self, analysis->main.whole).text);
    if (analysis->other.role == ROLE_DIVISOR)
        strbuf_printf(&shares, " and %s", units_percent(rest.other.self, analysis->other.whole).text);
    printer_line(printer, "%s more functions hold %s; --limit shows more.", units_count(count).text,
                 strbuf_text(&shares));
    strbuf_free(&shares);
}

// Rows are in the order of the first event, so one that is costly only in the second would be past the usual number.
static bool is_listed(const Printer *printer, const Analysis *analysis, const FlatRow *row, size_t rank) {
    if (printer->limit)
        return rank < printer->limit;
    bool is_costly_beside =
        analysis->other.role == ROLE_DIVISOR && row->cost.other.self > NOTABLE_SHARE * analysis->other.whole;
    return rank < USUAL_ROWS || is_costly_beside;
}

static void print_rows(const Printer *printer, const Analysis *analysis, const FlatRows *rows) {
    CostTable table = parts_table(analysis, OUTLINE_TOP_DOWN);
    table.total = table.self; // Where there is room for only one cost, it is the one that orders the rows.
    table.self = true;
    parts_print_header(printer, analysis);
    parts_print_titles(printer, &table, "");
    StrBuf line = {0};
    Costs rest = {0};
    size_t left_out = 0;
    for (size_t i = 0; i < rows->count; i++) {
        const FlatRow *row = &rows->items[i];
        if (is_listed(printer, analysis, row, i)) {
            parts_add_costs(&table, &(Branch){.cost = row->cost, .calls = row->calls, .memory = row->memory}, &line);
            parts_print_function(printer, &line, analysis, row->function, 0);
        } else {
            costs_add(&rest, row->cost);
            left_out++;
        }
    }
    if (left_out)
        print_rest(printer, analysis, left_out, rest);
    strbuf_free(&line);
}

void report_top(const Printer *printer, const Analysis *analysis) {
    FlatRows rows = flat_rows(analysis, GROUP_FUNCTION);
    if (printer->json)
        write_rows(printer, analysis, &rows);
    else
        print_rows(printer, analysis, &rows);
    vec_free(&rows);
}
