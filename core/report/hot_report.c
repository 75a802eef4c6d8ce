#include "core/query/hot.h"
#include "core/query/idle.h"
#include "core/report/describe.h"
#include "core/report/parts.h"
#include "core/report/reports.h"

enum {
    USUAL_PATHS = 5,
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
    jsonw_text(json, "stop", path.stop == HOT_STOP_SELF ? "self" : "scatter");
    jsonw_text(json, "reason", strbuf_text(&reason));
    jsonw_end_object(json);
    strbuf_free(&reason);
    vec_free(&frames);
}

static void write_all(const Printer *printer, Outline *outline, const HotPaths *paths, const SpreadFunctions *spread) {
    const Analysis *analysis = outline_analysis(outline);
    JsonWriter json = parts_begin_json(printer, analysis);
    jsonw_begin_array(&json, "paths");
    for (size_t i = 0; i < paths->count; i++)
        write_path(&json, outline, paths->items[i]);
    jsonw_end_array(&json);
    jsonw_begin_array(&json, "functions");
    for (size_t i = 0; i < spread->count; i++) {
        FunctionId function = spread->items[i].function;
        jsonw_begin_object(&json, NULL);
        parts_write_function(&json, analysis_symbols(analysis), function, 0);
        jsonw_number(&json, "self", analysis->functions[function].self);
        jsonw_number(&json, "total", analysis->functions[function].total);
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
        if (end + 1 >= shown_before && (next.cost.total < 0.98 * branch.cost.total || next.function == branch.function))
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
        *self += branch.cost.self;
    }
    return end - at > LONGEST_UNFOLDED_RUN ? end - at : 0;
}

static void print_frames(const Printer *printer, const Outline *outline, HotPath path) {
    const Analysis *analysis = outline_analysis(outline);
    IdVec frames = path_to(outline, path.end);
    size_t shown_before = MAX(outline_branch(outline, path.start).depth, 1) - 1;
    StrBuf line = {0};
    for (size_t at = 0; at < frames.count; at++) {
        double self = 0;
        size_t recursive = recursive_run(outline, &frames, at, &self);
        size_t folded = recursive ? recursive : foldable_run(outline, &frames, at, shown_before);
        at += folded;
        Branch branch = outline_branch(outline, frames.items[at]);
        parts_add_costs(analysis, outline_direction(outline), &branch, &line);
        const char *gap = printer->ascii ? ".." : "…";
        if (recursive && self > 0 && !analysis_is_diff(analysis))
            printer_line(printer, "%*s%s %zu recursive calls, with %s self", (int)line.len, "", gap, folded,
                         units_percent(self, analysis->whole).text);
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
        parts_add_cost_titles(outline_analysis(outline), outline_direction(outline), &text);
        parts_print_titles(printer, strbuf_text(&text));
        print_frames(printer, outline, paths->items[i]);
        strbuf_truncate(&text, 0);
        hot_describe_stop(outline, paths->items[i], &text);
        printer_line(printer, "It ends here: %s.", strbuf_text(&text));
        strbuf_truncate(&text, 0);
    }
    strbuf_free(&text);
}

static void print_spread(const Printer *printer, const Analysis *analysis, const SpreadFunctions *spread) {
    if (spread->count == 0 || analysis_is_diff(analysis))
        return;
    printer_blank(printer);
    printer_line(printer, "Hot across many callers");
    parts_print_titles(printer, " Total   Self  Places  ");
    StrBuf line = {0};
    for (size_t i = 0; i < spread->count; i++) {
        Cost cost = analysis->functions[spread->items[i].function];
        strbuf_printf(&line, "%6s %6s %7u  ", units_percent(cost.total, analysis->whole).text,
                      parts_percent(cost.self, analysis->whole).text, spread->items[i].places);
        parts_print_function(printer, &line, analysis, spread->items[i].function, 0);
    }
    strbuf_free(&line);
}

static void print_doubts(const Printer *printer, const Analysis *analysis) {
    NodeId idle = idle_node(analysis);
    StrBuf text = {0};
    if (idle != NO_ID)
        strbuf_printf(&text,
                      "\n%s, with %s, is the idle task: it runs when a CPU has nothing else to do. --comm picks other "
                      "processes.\n",
                      symbols_name(analysis_symbols(analysis), analysis->shape->function[idle]),
                      units_percent(analysis->weights.total[idle], analysis->whole).text);
    if (problems_mostly_broken(analysis))
        strbuf_printf(&text,
                      "\n%s, so these paths mislead. `perfwalk top` lists the functions, and `perfwalk symbols` says "
                      "how to get whole stacks.",
                      describe_broken_stacks(analysis));
    else if (analysis->coverage.named < 0.95 * analysis->coverage.weight)
        strbuf_add_text(&text, "\nSome code has no name. `perfwalk symbols` says why, and how to fix it.");
    if (text.len)
        printer_paragraph(printer, "", strbuf_text(&text));
    strbuf_free(&text);
}

void report_hot(const Printer *printer, Analysis *analysis, Direction direction) {
    Outline *outline = outline_new(analysis, direction);
    HotPaths paths = hot_paths(outline, 0, printer->limit ? printer->limit : USUAL_PATHS);
    SpreadFunctions spread = hot_spread_functions(analysis, MOST_SPREAD);
    if (printer->json) {
        write_all(printer, outline, &paths, &spread);
    } else {
        parts_print_header(printer, analysis);
        if (paths.count == 0)
            printer_line(printer, "There are no samples to show.");
        report_hot_paths(printer, outline, &paths);
        print_spread(printer, analysis, &spread);
        print_doubts(printer, analysis);
    }
    vec_free(&spread);
    vec_free(&paths);
    outline_free(outline);
}
