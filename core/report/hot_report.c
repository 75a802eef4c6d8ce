#include "core/base/utf8.h"
#include "core/model/names.h"
#include "core/query/hot.h"
#include "core/report/line_words.h"
#include "core/report/parts.h"
#include "core/report/reports.h"

enum {
    USUAL_PATHS = 5,
    USUAL_FINDINGS = 5,
    LINES_IN_JSON = 50,
    PIPE_WIDTH = 120,
    MOST_FOLDED_FRAMES = 6,
    MOST_SPREAD = 8,
    LONGEST_UNFOLDED_RUN = 3
};

// The branches from the top level down to `end`.
static IdVec path_to(const Outline *outline, BranchId end) {
    size_t depth = outline_branch(outline, end).depth;
    IdVec path = {ids_new(depth), depth, depth};
    for (BranchId at = end; depth; at = outline_branch(outline, at).parent)
        path.items[--depth] = at;
    return path;
}

static void write_path(JsonWriter *json, Outline *outline, HotPath path) {
    const Analysis *analysis = outline_analysis(outline);
    IdVec frames = path_to(outline, path.end);
    jsonw_begin_object(json, NULL);
    jsonw_begin_array(json, "frames");
    for (size_t i = 0; i < frames.count; i++) {
        Branch branch = outline_branch(outline, frames.items[i]);
        jsonw_begin_object(json, NULL);
        parts_write_function(json, analysis_symbols(analysis), branch.function, branch.flags);
        parts_write_costs(json, analysis, branch.cost, branch.calls, branch.memory);
        jsonw_bool(json, "inlined", branch.flags & FRAME_INLINED);
        jsonw_end_object(json);
    }
    jsonw_end_array(json);
    StrBuf reason = {0};
    hot_describe_stop(outline, path, &reason);
    static const char *const stops[] = {
        [HOT_STOP_SELF] = "self", [HOT_STOP_SCATTER] = "scatter", [HOT_STOP_LIBRARY] = "library"};
    jsonw_text(json, "stop", stops[path.stop]);
    jsonw_text(json, "reason", strbuf_text(&reason));
    jsonw_end_object(json);
    strbuf_free(&reason);
    vec_free(&frames);
}

static void write_lines(JsonWriter *json, const Analysis *analysis, size_t limit) {
    const Symbols *symbols = analysis_symbols(analysis);
    jsonw_begin_array(json, "lines");
    for (size_t i = 0; i < MIN(analysis->lines->costly.count, limit); i++) {
        const CostlyLine *line = &analysis->lines->costly.items[i];
        SourcePlace source = costly_source(analysis, line->place);
        jsonw_begin_object(json, NULL);
        if (line->place) {
            jsonw_text(json, "file", symbols_text(symbols, source.file));
            jsonw_integer(json, "line", source.line);
        } else {
            jsonw_null(json, "file");
            jsonw_null(json, "line");
        }
        jsonw_text(json, "function", symbols_name(symbols, line->function));
        if (line->calls != NO_ID)
            jsonw_text(json, "calls", symbols_name(symbols, line->calls));
        else
            jsonw_null(json, "calls");
        jsonw_number(json, "total", line->total);
        jsonw_end_object(json);
    }
    jsonw_end_array(json);
}

static void write_finding(JsonWriter *json, const Finding *finding) {
    const Symbols *symbols = analysis_symbols(finding->analysis);
    jsonw_begin_object(json, NULL);
    jsonw_text(json, "kind", finding_kind_name(finding->kind));
    char *text = finding->headline ? memory_printf("%s %s", finding->headline, finding->advice) : NULL;
    jsonw_text(json, "text", text ? text : finding->advice);
    free(text);
    jsonw_text(json, "function", finding->function == NO_ID ? NULL : symbols_name(symbols, finding->function));
    if (finding->source.file && finding->source.line) {
        jsonw_text(json, "file", symbols_text(symbols, finding->source.file));
        jsonw_integer(json, "line", finding->source.line);
    } else {
        jsonw_null(json, "file");
        jsonw_null(json, "line");
    }
    jsonw_text(json, "calls", finding->calls == NO_ID ? NULL : symbols_name(symbols, finding->calls));
    jsonw_null(json, "command");
    jsonw_text(json, "event",
               recording_text(analysis_recording(finding->analysis), analysis_event(finding->analysis)->name));
    jsonw_number(json, "total", finding->total);
    jsonw_null(json, "gain");
    jsonw_end_object(json);
}

static void write_all(const Printer *printer, Outline *outline, const HotPaths *paths, const SpreadFunctions *spread,
                      const Findings *findings) {
    const Analysis *analysis = outline_analysis(outline);
    JsonWriter json = parts_begin_json(printer, analysis);
    jsonw_begin_array(&json, "findings");
    for (size_t i = 0; i < findings->list.count && (!printer->limit || i < printer->limit); i++)
        write_finding(&json, &findings->list.items[i]);
    jsonw_end_array(&json);
    write_lines(&json, analysis, printer->limit ? printer->limit : LINES_IN_JSON);
    jsonw_begin_array(&json, "paths");
    for (size_t i = 0; i < paths->count; i++)
        write_path(&json, outline, paths->items[i]);
    jsonw_end_array(&json);
    jsonw_begin_array(&json, "functions");
    for (size_t i = 0; i < spread->count; i++) {
        FunctionId function = spread->items[i].function;
        jsonw_begin_object(&json, NULL);
        parts_write_function(&json, analysis_symbols(analysis), function, 0);
        jsonw_number(&json, "self", analysis->main.functions[function].self);
        jsonw_number(&json, "total", analysis->main.functions[function].total);
        jsonw_integer(&json, "callers", spread->items[i].callers);
        jsonw_integer(&json, "places", spread->items[i].places);
        jsonw_end_object(&json);
    }
    jsonw_end_array(&json);
    jsonw_end_object(&json);
}

// How many frames from `at` on only pass their cost down, or were shown with an earlier path.
static size_t foldable_run(const Outline *outline, const IdVec *frames, size_t at, size_t shown_before) {
    size_t end = at;
    for (; end + 1 < frames->count; end++) {
        Branch branch = outline_branch(outline, frames->items[end]),
               next = outline_branch(outline, frames->items[end + 1]);
        if (end + 1 >= shown_before &&
            (next.cost.main.total < 0.98 * branch.cost.main.total || next.function == branch.function))
            break;
    }
    return end - at > LONGEST_UNFOLDED_RUN && at > 0 ? end - at : 0;
}

// How many frames from `at` on lie between the first and the last call of a direct recursion.
static size_t recursive_run(const Outline *outline, const IdVec *frames, size_t at, double *self) {
    size_t end = at;
    for (; end > 0 && end + 1 < frames->count; end++) {
        Branch branch = outline_branch(outline, frames->items[end]);
        if (branch.function != outline_branch(outline, frames->items[end - 1]).function ||
            branch.function != outline_branch(outline, frames->items[end + 1]).function)
            break;
        *self += branch.cost.main.self;
    }
    return end - at > LONGEST_UNFOLDED_RUN ? end - at : 0;
}

static void print_frames(const Printer *printer, const Outline *outline, HotPath path) {
    const Analysis *analysis = outline_analysis(outline);
    IdVec frames = path_to(outline, path.end);
    CostTable table = parts_table(analysis, outline_direction(outline));
    size_t shown_before = MAX(outline_branch(outline, path.start).depth, 1) - 1;
    StrBuf line = {0};
    for (size_t at = 0; at < frames.count; at++) {
        double self = 0;
        size_t recursive = recursive_run(outline, &frames, at, &self);
        size_t folded = recursive ? recursive : foldable_run(outline, &frames, at, shown_before);
        if (analysis->folds && !printer->limit && at == 1 && frames.count > MOST_FOLDED_FRAMES) {
            folded = frames.count - MOST_FOLDED_FRAMES + 1;
            recursive = 0;
        }
        at += folded;
        Branch branch = outline_branch(outline, frames.items[at]);
        parts_add_costs(&table, &branch, &line);
        const char *gap = printer->ascii ? ".." : "…";
        if (recursive && self > 0 && !table.absolute)
            printer_line(printer, "%*s%s %zu recursive calls, with %s self", (int)line.len, "", gap, folded,
                         units_percent(self, analysis->main.whole).text);
        else if (folded)
            printer_line(printer, "%*s%s %zu %s", (int)line.len, "", gap, folded,
                         recursive ? "recursive calls" : "frames");
        parts_print_function(printer, &line, analysis, branch.function, branch.flags);
    }
    strbuf_free(&line);
    vec_free(&frames);
}

static void print_hot_paths(const Printer *printer, Outline *outline, const HotPaths *paths) {
    StrBuf text = {0};
    for (size_t i = 0; i < paths->count; i++) {
        if (i)
            printer_blank(printer);
        printer_line(printer, "Hot path %zu", i + 1);
        CostTable table = parts_table(outline_analysis(outline), outline_direction(outline));
        parts_print_titles(printer, &table, "");
        print_frames(printer, outline, paths->items[i]);
        hot_describe_stop(outline, paths->items[i], &text);
        if (!outline_analysis(outline)->folds || paths->items[i].stop == HOT_STOP_SCATTER)
            printer_line(printer, "It ends here: %s.", strbuf_text(&text));
        strbuf_truncate(&text, 0);
    }
    strbuf_free(&text);
}

// The function, and the one that takes most of the finding's cost.
static void add_functions(const Printer *printer, const Finding *finding, StrBuf *out) {
    const Symbols *symbols = analysis_symbols(finding->analysis);
    size_t room = printer->width - MIN(printer->width, utf8_width(strbuf_str(out)) + strlen(", calling "));
    bool calls = finding->calls != NO_ID;
    size_t start = out->len;
    name_shorten(out, str_from(symbols_name(symbols, finding->function)), MAX(calls ? room / 2 : room, 8),
                 printer->ascii);
    if (!calls)
        return;
    room -= MIN(room, utf8_width(str_skip(strbuf_str(out), start)));
    strbuf_add_text(out, symbols_function(symbols, finding->calls)->wait ? ", in " : ", calling ");
    name_shorten(out, str_from(symbols_name(symbols, finding->calls)), MAX(room, 8), printer->ascii);
}

// Adds the place and the text of its line or, without a text, its functions.
static void add_subject(const Printer *printer, const Finding *finding, int place_width, StrBuf *row) {
    StrBuf place = {0};
    line_add_source(finding->analysis, finding->source, &place);
    if (place_width)
        strbuf_printf(row, "%-*s  ", place_width, strbuf_text(&place));
    strbuf_free(&place);
    if (!finding->code) {
        add_functions(printer, finding, row);
        return;
    }
    size_t used = utf8_width(strbuf_str(row));
    Str code = str_from(finding->code), head = utf8_head(code, MAX(printer->width, used + 8) - used - 2);
    strbuf_printf(row, "%.*s%s", STR_ARG(head), head.len < code.len ? ".." : "");
}

// The first few are printed, and every blind spot. Advice that was given just above is not given again.
static void print_findings(const Printer *printer, const Analysis *shown, const Findings *findings) {
    size_t most = printer->limit ? printer->limit : USUAL_FINDINGS;
    int place_width = line_place_width(findings, most);
    const char *advised = "";
    printer_line(printer, "    Cost  Findings");
    for (size_t i = 0; i < findings->list.count; i++) {
        const Finding *finding = &findings->list.items[i];
        if (i >= most && finding_is_cost(finding))
            continue;
        StrBuf row = {0};
        strbuf_printf(&row, "%8s  ",
                      line_finding_cost(findings, finding, shown, analysis_traits(shown)->shows_amounts).text);
        if (finding->headline) {
            printer_paragraph(printer, strbuf_text(&row), finding->headline);
        } else {
            Printer narrower = *printer;
            if (finding->overlap)
                narrower.width -= MIN(narrower.width, strlen(finding->overlap) + strlen("  ()"));
            add_subject(&narrower, finding, place_width, &row);
            if (finding->overlap)
                strbuf_printf(&row, "  (%s)", finding->overlap);
            printer_line(printer, "%s", strbuf_text(&row));
        }
        if (strcmp(advised, finding->advice) != 0)
            printer_paragraph(printer, "          ", finding->advice);
        advised = finding->advice;
        strbuf_free(&row);
    }
}

static void print_ways_to_findings(const Printer *printer, const Findings *findings, size_t most) {
    for (size_t i = 0, printed = 0; i < findings->list.count && printed < most; i++) {
        const Finding *finding = &findings->list.items[i];
        bool is_unseen_time = finding->kind == FINDING_BLIND && finding->analysis == findings->evidence.waiting;
        if (finding->node == NO_ID || !(finding_is_cost(finding) || is_unseen_time))
            continue;
        Analysis *analysis = evidence_of(findings->evidence, finding->analysis->query.event);
        Outline *outline = outline_new(analysis, OUTLINE_TOP_DOWN);
        BranchId end = outline_find_node(outline, finding->node);
        if (end != NO_ID) {
            printer_blank(printer);
            printer_line(printer, "The way to finding %zu%s%s", i + 1,
                         finding_exceeds_row(finding) ? " (the costliest of several)" : "",
                         analysis == findings->evidence.waiting ? ", in wall time" : "");
            CostTable table = parts_table(analysis, OUTLINE_TOP_DOWN);
            parts_print_titles(printer, &table, "");
            print_frames(printer, outline, (HotPath){.end = end});
            printed++;
        }
        outline_free(outline);
    }
}

static void print_spread(const Printer *printer, const Analysis *analysis, const SpreadFunctions *spread) {
    if (spread->count == 0 || !analysis_comparison(analysis)->has_causes)
        return;
    printer_blank(printer);
    printer_line(printer, "Hot across many callers");
    CostTable table = parts_table(analysis, OUTLINE_TOP_DOWN);
    table.counts = false;
    parts_print_titles(printer, &table, " Places ");
    StrBuf line = {0};
    for (size_t i = 0; i < spread->count; i++) {
        FlatRow row = {.cost = analysis_function_cost(analysis, spread->items[i].function)};
        parts_add_cells(cost_table_row(&table, &row), &line);
        strbuf_printf(&line, "%7u  ", spread->items[i].places);
        parts_print_function(printer, &line, analysis, spread->items[i].function, 0);
    }
    strbuf_free(&line);
}

// It is meant to fit a screen: so names are shortened for a pipe too, and one way stands for all. Only who asks for
// every frame, or for callers, gets the hot paths.
static void print_all(const Printer *printer, Outline *outline, const HotPaths *paths, const SpreadFunctions *spread,
                      const Findings *findings) {
    const Analysis *analysis = outline_analysis(outline);
    Printer fitted = *printer;
    fitted.width = printer->width ? printer->width : PIPE_WIDTH;
    parts_print_header(printer, analysis);
    if (findings->list.count)
        print_findings(&fitted, analysis, findings);
    else if (paths->count == 0)
        printer_line(printer, "There are no samples to show.");
    bool wants_paths = analysis->query.libraries == LIBRARIES_SHOW || outline_direction(outline) == OUTLINE_BOTTOM_UP;
    if (wants_paths && findings->list.count && paths->count)
        printer_blank(printer);
    if (wants_paths || !findings->list.count)
        print_hot_paths(analysis->folds ? &fitted : printer, outline, paths);
    else
        print_ways_to_findings(&fitted, findings, MAX(printer->limit, 1));
    if (wants_paths || printer->limit)
        print_spread(printer, analysis, spread);
}

void report_hot(const Printer *printer, Analysis *analysis, Direction direction, const Findings *findings) {
    Outline *outline = outline_new(analysis, direction);
    HotPaths paths = hot_paths(outline, 0, printer->limit ? printer->limit : USUAL_PATHS);
    SpreadFunctions spread = hot_spread_functions(analysis, MOST_SPREAD);
    if (printer->json)
        write_all(printer, outline, &paths, &spread, findings);
    else
        print_all(printer, outline, &paths, &spread, findings);
    vec_free(&spread);
    vec_free(&paths);
    outline_free(outline);
}
