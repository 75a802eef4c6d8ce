#include "core/report/parts.h"

#include "core/base/utf8.h"
#include "core/model/names.h"
#include "core/report/describe.h"

enum {
    LABEL_WIDTH = 12
};

static void add_files(const Recording *recording, StrBuf *out) {
    strbuf_add_text(out, recording_text(recording, recording->sources.items[0].path));
    if (recording->before != NO_ID && recording->sources.count == 2)
        strbuf_printf(out, " -> %s", recording_text(recording, recording->sources.items[1].path));
    else if (recording->sources.count > 1)
        strbuf_printf(out, " and %zu more", recording->sources.count - 1);
}

void parts_print_header(const Printer *printer, const Analysis *analysis) {
    StrBuf line = {0};
    add_files(analysis_recording(analysis), &line);
    strbuf_add_text(&line, "  ");
    describe_event(analysis, &line);
    StrBuf coverage = {0};
    describe_coverage(analysis, &coverage);
    if (printer->width && utf8_width(strbuf_str(&line)) + 2 + coverage.len > printer->width) {
        printer_line(printer, "%s", strbuf_text(&line));
        printer_line(printer, "%s", strbuf_text(&coverage));
    } else {
        printer_line(printer, "%s  %s", strbuf_text(&line), strbuf_text(&coverage));
    }
    strbuf_free(&coverage);
    strbuf_truncate(&line, 0);
    describe_selection(analysis, &line);
    if (line.len)
        printer_line(printer, "Selected: %s of the whole%s (%s)",
                     units_percent(analysis_selected(analysis), analysis->main.unfiltered).text,
                     analysis->query.relative ? ", shown as 100%" : "", strbuf_text(&line));
    printer_blank(printer);
    strbuf_free(&line);
}

static size_t module_width(const Printer *printer) {
    return printer->width >= 120 ? 24 : 14;
}

void parts_print_titles(const Printer *printer, const CostTable *table, const char *more) {
    StrBuf line = {0};
    parts_add_cells(cost_table_headings(table, NULL), &line);
    strbuf_printf(&line, "%s ", more);
    bool is_of_self = !table->total && !table->sides;
    printer_add_name(printer, &line, is_of_self ? STR("Function (self cost)") : STR("Function"),
                     module_width(printer) + 2);
    printer_line(printer, "%s  Module", strbuf_text(&line));
    strbuf_free(&line);
}

void parts_print_folded(const Printer *printer, StrBuf *line, const Analysis *analysis, FunctionId id, uint8_t flags,
                        FoldMark fold) {
    const Symbols *symbols = analysis_symbols(analysis);
    const Function *function = symbols_function(symbols, id);
    StrBuf marks = {0};
    describe_marks(symbols, id, flags, false, &marks);
    describe_recursion(fold, false, &marks);
    if (*describe_sign(function))
        strbuf_printf(line, "%s ", describe_sign(function));
    size_t marks_width = marks.len ? marks.len + 3 : 0, start = line->len;
    printer_add_name(printer, line, strpool_str(&symbols->strings, function->name),
                     module_width(printer) + 2 + marks_width);
    size_t padding = 0;
    for (; line->len > start && line->ptr[line->len - 1] == ' '; padding++)
        strbuf_truncate(line, line->len - 1);
    if (marks.len)
        strbuf_printf(line, " (%s)", strbuf_text(&marks));
    strbuf_repeat(line, ' ', padding + 2);
    Str module = strpool_str(&symbols->strings, function->module);
    size_t room = MIN(module_width(printer), printer->width - MIN(printer->width, utf8_width(strbuf_str(line))));
    if (printer->width)
        name_shorten(line, name_module_stem(module, room), room, printer->ascii);
    else
        strbuf_add(line, module);
    printer_line(printer, "%s", strbuf_text(line));
    strbuf_truncate(line, 0);
    strbuf_free(&marks);
}

void parts_print_function(const Printer *printer, StrBuf *line, const Analysis *analysis, FunctionId id,
                          uint8_t flags) {
    parts_print_folded(printer, line, analysis, id, flags, (FoldMark){0});
}

CostTable parts_table(const Analysis *analysis, Direction direction) {
    CostTable table = {analysis, .total = true, .counts = true, .absolute = analysis_is_diff(analysis)};
    table.self = direction == OUTLINE_TOP_DOWN && !cost_table_is_wide(&table);
    table.figure = table.absolute ? 8 : 6;
    return table;
}

void parts_add_cells(TableCells cells, StrBuf *line) {
    for (size_t i = 0; i < cells.count; i++)
        strbuf_printf(line, "%*s ", cells.items[i].width, cells.items[i].figure.text);
}

void parts_add_costs(const CostTable *table, const Branch *branch, StrBuf *line) {
    FlatRow row = {.cost = branch->cost, .calls = branch->calls, .memory = branch->memory};
    parts_add_cells(cost_table_row(table, &row), line);
    strbuf_add_char(line, ' ');
}

void parts_print_paragraph(void *printer, const char *label, const char *text) {
    char *padded = memory_printf("%-*s ", LABEL_WIDTH - 1, label);
    printer_paragraph(printer, padded, text);
    free(padded);
}

JsonWriter parts_begin_json(const Printer *printer, const Analysis *analysis) {
    const Event *event = analysis_event(analysis);
    JsonWriter json = {.out = printer->out};
    jsonw_begin_object(&json, NULL);
    jsonw_text(&json, "event", recording_text(analysis_recording(analysis), event->name));
    jsonw_text(&json, "unit", unit_name(event->unit));
    jsonw_number(&json, "total", analysis->main.whole);
    jsonw_number(&json, "selected", analysis_selected(analysis));
    if (analysis->other.role == ROLE_DIVISOR) {
        jsonw_begin_object(&json, "second");
        jsonw_text(&json, "event", recording_text(analysis_recording(analysis), analysis->other.event->name));
        jsonw_text(&json, "unit", unit_name(analysis->other.event->unit));
        jsonw_number(&json, "total", analysis->other.whole);
        jsonw_number(&json, "selected", analysis->other.weights.total[0]);
        jsonw_end_object(&json);
    }
    return json;
}

void parts_write_function(JsonWriter *json, const Symbols *symbols, FunctionId id, uint8_t flags) {
    static const struct {
        unsigned flag;
        const char *key;
    } marks[] = {
        {FRAME_JOINED, "joined"}, {FRAME_INFERRED, "inferred"}, {FRAME_PARALLEL, "parallel"}, {FRAME_HIDDEN, "hidden"}};
    const Function *function = symbols_function(symbols, id);
    jsonw_text(json, "name", symbols_name(symbols, id));
    jsonw_text(json, "module", symbols_module(symbols, id));
    jsonw_bool(json, "resolved", function->kind != FUNCTION_UNRESOLVED && function->kind != FUNCTION_BROKEN);
    if (function->cause)
        jsonw_text(json, "cause", cause_id(function->cause));
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if ((flags | function->flags) & marks[i].flag)
            jsonw_bool(json, marks[i].key, true);
}

static void write_ratio(JsonWriter *json, const char *key, double weight, double divisor) {
    if (divisor > 0)
        jsonw_number(json, key, weight / divisor);
    else
        jsonw_null(json, key);
}

void parts_write_costs(JsonWriter *json, const Analysis *analysis, Costs cost, uint64_t calls, uint64_t memory) {
    for (size_t i = 0; i < analysis->series_count; i++) {
        const RoleTraits *role = query_role_traits(analysis->series[i].role);
        jsonw_number(json, role->self_key, cost.of[i].self);
        jsonw_number(json, role->total_key, cost.of[i].total);
    }
    if (analysis->other.role == ROLE_DIVISOR) {
        write_ratio(json, "self_ratio", cost.main.self, cost.other.self);
        write_ratio(json, "total_ratio", cost.main.total, cost.other.total);
    }
    if (analysis->main.weights.calls)
        jsonw_integer(json, "calls", calls);
    if (analysis->main.weights.memory)
        jsonw_integer(json, "memory", memory);
}
