#include "core/report/describe.h"
#include "core/report/parts.h"
#include "core/report/reports.h"

enum {
    USUAL_PROBLEMS = 12,
    MOST_CALLERS = 10
};

static void write_callers(JsonWriter *json, const Analysis *analysis, DiagnosisId diagnosis) {
    FlatRows rows = problems_neighbours(analysis, diagnosis);
    jsonw_begin_array(json, "callers");
    for (size_t i = 0; i < MIN(rows.count, MOST_CALLERS); i++) {
        jsonw_begin_object(json, NULL);
        jsonw_str(json, "name", rows.items[i].name);
        jsonw_number(json, "total", rows.items[i].cost.main.total);
        jsonw_end_object(json);
    }
    jsonw_end_array(json);
    vec_free(&rows);
}

static void write_problem(JsonWriter *json, const Analysis *analysis, const Problem *problem) {
    const Symbols *symbols = analysis_symbols(analysis);
    const Diagnosis *diagnosis = &symbols->diagnoses.items[problem->diagnosis];
    jsonw_begin_object(json, NULL);
    jsonw_text(json, "cause", cause_id(diagnosis->cause));
    jsonw_text(json, "module", problems_module_name(analysis->profile, problem->diagnosis));
    jsonw_number(json, "self", problem->self);
    jsonw_number(json, "total", problem->total);
    jsonw_number(json, "recovers", problem->recovers);
    jsonw_bool(json, "likely", diagnosis->likely);
    jsonw_text(json, "reason", describe_reason(symbols, diagnosis));
    jsonw_text(json, "fix", symbols_text(symbols, diagnosis->fix));
    jsonw_bool(json, "rerecord", diagnosis->rerecord);
    jsonw_begin_array(json, "evidence");
    for (Str rest = strpool_str(&symbols->strings, diagnosis->evidence); rest.len;)
        jsonw_str(json, NULL, str_cut(&rest, '\n'));
    jsonw_end_array(json);
    write_callers(json, analysis, problem->diagnosis);
    jsonw_end_object(json);
}

static void write_all(const Printer *printer, const Analysis *analysis, const Problems *problems) {
    const Coverage *coverage = &analysis->main.coverage;
    JsonWriter json = parts_begin_json(printer, analysis);
    jsonw_number(&json, "named", coverage_share(coverage, coverage->named));
    if (analysis_event(analysis)->flags & EVENT_KNOWS_ROOTS)
        jsonw_number(&json, "complete_stacks", coverage_share(coverage, coverage->complete));
    else
        jsonw_null(&json, "complete_stacks");
    jsonw_number(&json, "joined_stacks", coverage->weight > 0 ? coverage->joined / coverage->weight : 0);
    jsonw_begin_array(&json, "problems");
    for (size_t i = 0; i < problems->count && (!printer->limit || i < printer->limit); i++)
        write_problem(&json, analysis, &problems->items[i]);
    jsonw_end_array(&json);
    jsonw_end_object(&json);
}

static void print_title(const Printer *printer, const Analysis *analysis, const Problem *problem, size_t number) {
    Cause cause = analysis_symbols(analysis)->diagnoses.items[problem->diagnosis].cause;
    const char *module = problems_module_name(analysis->profile, problem->diagnosis);
    Figure self = units_percent(problem->self, analysis->main.whole),
           total = units_percent(problem->total, analysis->main.whole);
    StrBuf title = {0};
    strbuf_printf(&title, "%zu. %s%s%s: ", number, cause_id(cause), *module ? " in " : "", module);
    if (cause_class(cause) == CAUSE_CLASS_STACK)
        strbuf_printf(&title, "breaks %s of the stacks", total.text);
    else
        strbuf_printf(&title, "%s self, %s total", self.text, total.text);
    printer_line(printer, "%s", strbuf_text(&title));
    strbuf_free(&title);
}

static void print_all(const Printer *printer, const Analysis *analysis, const Problems *problems) {
    const Coverage *coverage = &analysis->main.coverage;
    parts_print_header(printer, analysis);
    if (coverage->joined > 0)
        printer_line(printer, "%s of the stacks were cut short, and are joined to callers from other samples.",
                     units_percent(coverage->joined, coverage->weight).text);
    if (problems->count == 0)
        printer_line(printer, "Every frame has a name%s.",
                     analysis_event(analysis)->flags & EVENT_KNOWS_ROOTS ? ", and every stack reaches its root" : "");
    size_t shown = MIN(problems->count, printer->limit ? printer->limit : USUAL_PROBLEMS);
    for (size_t i = 0; i < shown; i++) {
        if (i || coverage->joined > 0)
            printer_blank(printer);
        print_title(printer, analysis, &problems->items[i], i + 1);
        describe_diagnosis(analysis, problems->items[i].diagnosis, parts_print_paragraph, (void *)printer);
    }
    if (shown < problems->count) {
        printer_blank(printer);
        printer_line(printer, "There are %zu smaller problems; --limit shows more.", problems->count - shown);
    }
}

void report_symbols(const Printer *printer, const Analysis *analysis) {
    Problems problems = problems_rank(analysis);
    if (printer->json)
        write_all(printer, analysis, &problems);
    else
        print_all(printer, analysis, &problems);
    vec_free(&problems);
}
