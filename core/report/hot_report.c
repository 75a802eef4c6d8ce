#include "core/base/utf8.h"
#include "core/model/names.h"
#include "core/query/hot.h"
#include "core/query/idle_waits.h"
#include "core/report/describe.h"
#include "core/report/line_words.h"
#include "core/report/parts.h"
#include "core/report/reports.h"

enum {
    USUAL_PATHS = 5,
    USUAL_LINES = 5,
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

static void write_all(const Printer *printer, Outline *outline, const HotPaths *paths, const SpreadFunctions *spread) {
    const Analysis *analysis = outline_analysis(outline);
    JsonWriter json = parts_begin_json(printer, analysis);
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

void report_hot_paths(const Printer *printer, Outline *outline, const HotPaths *paths) {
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

// The function, and the library's that takes most of the line's cost.
static void add_functions(const Printer *printer, const Analysis *analysis, const CostlyLine *line, StrBuf *out) {
    const Symbols *symbols = analysis_symbols(analysis);
    size_t room = printer->width - MIN(printer->width, utf8_width(strbuf_str(out)) + strlen(", calling "));
    bool calls = costly_line_is_call(line);
    size_t start = out->len;
    name_shorten(out, str_from(symbols_name(symbols, line->function)), MAX(calls ? room / 2 : room, 8), printer->ascii);
    if (!calls)
        return;
    room -= MIN(room, utf8_width(str_skip(strbuf_str(out), start)));
    strbuf_add_text(out, symbols_function(symbols, line->calls)->wait ? ", in " : ", calling ");
    name_shorten(out, str_from(symbols_name(symbols, line->calls)), MAX(room, 8), printer->ascii);
}

static void print_lines(const Printer *printer, const Analysis *analysis, const LineTexts *texts) {
    const CostlyLines *lines = analysis->lines;
    size_t count = MIN(lines->costly.count, printer->limit ? printer->limit : USUAL_LINES);
    while (!printer->limit && count > 1 && lines->costly.items[count - 1].total < 0.01 * analysis_selected(analysis))
        count--;
    int place_width = line_place_width(analysis, count);
    printer_line(printer, "  Cost  Your costliest %s", place_width ? "lines" : "functions");
    StrBuf row = {0}, part = {0};
    for (const CostlyLine *line = lines->costly.items; line < lines->costly.items + count; line++) {
        line_add_place(analysis, line->place, &part);
        strbuf_printf(&row, "%6s  %-*s%s", units_percent(line->total, analysis->main.whole).text, place_width,
                      strbuf_text(&part), place_width ? "  " : "");
        size_t indent = utf8_width(strbuf_str(&row));
        strbuf_truncate(&part, 0);
        line_add_text(texts, line->place, &part);
        if (part.len) {
            Str head = utf8_head(strbuf_str(&part), MAX(printer->width, indent + 8) - indent - 2);
            printer_line(printer, "%s%.*s%s", strbuf_text(&row), STR_ARG(head), head.len < part.len ? ".." : "");
            strbuf_truncate(&row, 0);
            strbuf_repeat(&row, ' ', indent);
        }
        strbuf_add_text(&row, line->place ? "in " : "");
        add_functions(printer, analysis, line, &row);
        printer_line(printer, "%s", strbuf_text(&row));
        strbuf_truncate(&row, 0);
        strbuf_truncate(&part, 0);
    }
    printer_blank(printer);
    strbuf_free(&row);
    strbuf_free(&part);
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

static void print_doubts(const Printer *printer, const Analysis *analysis) {
    NodeId idle = hot_idle_node(analysis);
    StrBuf text = {0};
    if (idle != NO_ID)
        strbuf_printf(&text,
                      "\n%s, with %s, is the idle task: it runs when a CPU has nothing else to do. --comm picks other "
                      "processes.\n",
                      symbols_name(analysis_symbols(analysis), analysis->shape->function[idle]),
                      units_percent(analysis->main.weights.total[idle], analysis->main.whole).text);
    if (!analysis_traits(analysis)->has_waits && idle_waits_command_mostly_waited(analysis->profile))
        strbuf_add_text(
            &text, "\nThis is CPU time, and the command mostly waited. `perfwalk waits` shows where, and for whom.");
    Problems problems = problems_rank(analysis);
    strbuf_add_char(&text, '\n');
    if (!line_add_notice(analysis, &problems, &text))
        strbuf_truncate(&text, text.len - 1);
    vec_free(&problems);
    if (problems_mostly_broken(analysis))
        strbuf_printf(&text,
                      "\n%s, so these paths mislead. `perfwalk top` lists the functions, and `perfwalk symbols` says "
                      "how to get whole stacks.",
                      describe_broken_stacks(analysis));
    else if (analysis->main.coverage.named < 0.95 * analysis->main.coverage.weight)
        strbuf_add_text(&text, "\nSome code has no name. `perfwalk symbols` says why, and how to fix it.");
    if (text.len)
        printer_paragraph(printer, "", strbuf_text(&text));
    strbuf_free(&text);
}

// Folded, it is meant to fit a screen: so names are shortened for a pipe too, and one path stands for all.
static void print_all(const Printer *printer, Outline *outline, HotPaths paths, const SpreadFunctions *spread,
                      const LineTexts *texts) {
    const Analysis *analysis = outline_analysis(outline);
    Printer fitted = *printer;
    fitted.width = printer->width ? printer->width : PIPE_WIDTH;
    bool has_lines = analysis->lines->costly.count > 0 && analysis_comparison(analysis)->has_causes &&
                     outline_direction(outline) == OUTLINE_TOP_DOWN && analysis_traits(analysis)->rows_are_calls;
    bool is_brief = has_lines && analysis->folds && !printer->limit;
    parts_print_header(printer, analysis);
    if (has_lines)
        print_lines(&fitted, analysis, texts);
    if (paths.count == 0)
        printer_line(printer, "There are no samples to show.");
    paths.count = is_brief ? MIN(paths.count, 1) : paths.count;
    report_hot_paths(analysis->folds ? &fitted : printer, outline, &paths);
    if (!is_brief)
        print_spread(printer, analysis, spread);
    print_doubts(printer, analysis);
}

void report_hot(const Printer *printer, Analysis *analysis, Direction direction, const LineTexts *texts) {
    Outline *outline = outline_new(analysis, direction);
    HotPaths paths = hot_paths(outline, 0, printer->limit ? printer->limit : USUAL_PATHS);
    SpreadFunctions spread = hot_spread_functions(analysis, MOST_SPREAD);
    if (printer->json)
        write_all(printer, outline, &paths, &spread);
    else
        print_all(printer, outline, paths, &spread, texts);
    vec_free(&spread);
    vec_free(&paths);
    outline_free(outline);
}
