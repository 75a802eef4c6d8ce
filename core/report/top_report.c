#include "core/report/parts.h"
#include "core/report/reports.h"

enum {
    USUAL_ROWS = 30
};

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

static void print_rest(const Printer *printer, const Analysis *analysis, const FlatRows *rows, size_t shown) {
    double rest = 0;
    for (size_t i = shown; i < rows->count; i++)
        rest += rows->items[i].cost.main.self;
    if (shown < rows->count)
        printer_line(printer, "%s more functions hold %s; --limit shows more.", units_count(rows->count - shown).text,
                     units_percent(rest, analysis->main.whole).text);
}

static void print_rows(const Printer *printer, const Analysis *analysis, const FlatRows *rows) {
    StrBuf line = {0};
    parts_print_header(printer, analysis);
    CostTable table = parts_table(analysis, OUTLINE_TOP_DOWN);
    parts_print_titles(printer, &table, "");
    size_t shown = MIN(rows->count, printer->limit ? printer->limit : USUAL_ROWS);
    for (const FlatRow *row = rows->items; shown && row < rows->items + shown; row++) {
        parts_add_costs(&table, &(Branch){.cost = row->cost, .calls = row->calls, .memory = row->memory}, &line);
        parts_print_function(printer, &line, analysis, row->function, 0);
    }
    print_rest(printer, analysis, rows, shown);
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
