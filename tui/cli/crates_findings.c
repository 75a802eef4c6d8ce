#include "tui/cli/crates_findings.h"

#include "core/model/units.h"

#define USUAL_ITEMS 10
#define USUAL_ADVICE 5

static Figure time_of(int64_t time) {
    return units_weight((double)time, UNIT_NANOSECONDS);
}

static void print_step(const Printer *printer, const RustBuild *build, const CriticalPath *path, const PathStep *step,
                       StrId label) {
    StrBuf text = {0};
    char idle[32] = "-";
    if (build->cores)
        snprintf(idle, sizeof idle, "%.1f", step->idle_cores);
    char *figures = memory_printf("%8s  %8s  %10s  ", time_of(step->time).text,
                                  step->wait >= 10 * MILLISECOND ? time_of(step->wait).text : "-", idle);
    strbuf_printf(&text, "%s%s", build_text(build, label), step->ends_at_metadata ? " to its metadata" : "");
    IdVec dependents = critical_path_dependents(path, build, step->job);
    if (dependents.count)
        strbuf_printf(&text, ", for %s", build_text(build, dependents.items[0]));
    printer_paragraph(printer, figures, strbuf_text(&text));
    free(figures);
    strbuf_free(&text);
    vec_free(&dependents);
}

static void print_path(const Printer *printer, const RustBuild *build, const CriticalPath *path,
                       const UnitLabels *labels) {
    StrBuf text = {0};
    strbuf_printf(&text, "Critical path: %zu unit%s that decided the elapsed time.", path->steps.count,
                  path->steps.count == 1 ? "" : "s");
    if (10 * path->waited > path->end)
        strbuf_printf(&text, " They waited %s for job slots; with enough cores the build would take %s%s.",
                      time_of(path->waited).text, build->needs_complete ? "" : "at least ", time_of(path->bound).text);
    if (build->cores)
        strbuf_printf(&text, " On average %.1f of %u cores stood idle.", path->idle_cores, build->cores);
    if (10 * (build->elapsed - path->end) > build->elapsed)
        strbuf_printf(&text, " Cargo went on for %s after the last unit.", time_of(build->elapsed - path->end).text);
    printer_blank(printer);
    printer_paragraph(printer, "", strbuf_text(&text));
    printer_line(printer, "%8s  %8s  %10s  %s", "Time", "Waited", "Idle cores", "Unit");
    for (const PathStep *step = path->steps.items; step < vec_end(&path->steps); step++)
        print_step(printer, build, path, step, labels[step->job].unit);
    strbuf_free(&text);
}

static void add_item(const RustBuild *build, const Item *item, StrBuf *out) {
    strbuf_add_text(out, build_text(build, item->name));
    if (item->file && !strstr(build_text(build, item->name), build_text(build, item->file)))
        strbuf_printf(out, " at %s:%u", build_text(build, item->file), item->line);
}

static void print_items(const Printer *printer, const RustBuild *build, const ItemSums *all) {
    StrBuf text = {0};
    strbuf_printf(&text, "Items, over all passes and threads. %s of the queries' and LLVM's %s has no item.",
                  units_share((double)(all->work - all->named), (double)all->work).text, time_of(all->work).text);
    if (all->profiler)
        strbuf_printf(&text, " The profiler's own %s is in no total.", time_of(all->profiler).text);
    printer_blank(printer);
    printer_paragraph(printer, "", strbuf_text(&text));
    printer_line(printer, "%8s  %6s  %-8s  %s", "Total", "Share", "Kind", "Item");
    for (size_t i = 0; i < MIN(all->sums.count, printer->limit ? printer->limit : USUAL_ITEMS); i++) {
        const ItemSum *sum = &all->sums.items[i];
        char *figures =
            memory_printf("%8s  %6s  %-8s  ", time_of(sum->total).text,
                          units_percent((double)sum->total, (double)all->work).text, item_kind_name(sum->item.kind));
        strbuf_truncate(&text, 0);
        add_item(build, &sum->item, &text);
        printer_paragraph(printer, figures, strbuf_text(&text));
        free(figures);
    }
    strbuf_free(&text);
}

typedef struct {
    int64_t time; // That it is about.
    char *text;
} BuildAdvice;

typedef VEC(BuildAdvice) BuildAdviceVec;

static int compare_advice(const void *left, const void *right) {
    const BuildAdvice *a = left, *b = right;
    return a->time != b->time ? COMPARE(b->time, a->time) : strcmp(a->text, b->text);
}

// Takes the text if `given`, and empties it.
static void offer(BuildAdviceVec *advice, int64_t time, bool given, StrBuf *text) {
    if (given)
        vec_push(advice, (BuildAdvice){time, strbuf_take(text)});
    strbuf_free(text);
}

static BuildAdviceVec collect_advice(const RustBuild *build, const CriticalPath *path, const UnitLabels *labels,
                                     const ItemSums *items) {
    BuildAdviceVec advice = {0};
    StrBuf text = {0};
    for (const PathStep *step = path->steps.items; step < vec_end(&path->steps); step++) {
        strbuf_printf(&text, "%s, %s: ", build_text(build, labels[step->job].unit), time_of(step->time).text);
        offer(&advice, step->time, findings_advise_step(build, path, step, &text), &text);
    }
    for (size_t i = 0; i < MIN(items->sums.count, USUAL_ADVICE); i++) {
        const ItemSum *sum = &items->sums.items[i];
        add_item(build, &sum->item, &text);
        strbuf_printf(&text, ", %s: ", time_of(sum->total).text);
        offer(&advice, sum->total, findings_advise_item(items, sum, &text), &text);
    }
    offer(&advice, path->end - path->bound, findings_advise_schedule(build, path, &text), &text);
    vec_sort(&advice, compare_advice);
    return advice;
}

void crates_findings_print(const Printer *printer, const RustBuild *build, const CriticalPath *path,
                           const UnitLabels *job_labels) {
    ItemSums items = findings_sum_items(build);
    if (path->steps.count)
        print_path(printer, build, path, job_labels);
    if (items.sums.count)
        print_items(printer, build, &items);
    BuildAdviceVec advice = collect_advice(build, path, job_labels, &items);
    if (advice.count) {
        printer_blank(printer);
        printer_line(printer, "What to change");
    }
    for (size_t i = 0; i < advice.count; i++) {
        if (i < USUAL_ADVICE)
            printer_paragraph(printer, "- ", advice.items[i].text);
        free(advice.items[i].text);
    }
    vec_free(&advice);
    vec_free(&items.sums);
}

static void write_item(JsonWriter *json, const RustBuild *build, const ItemSum *sum) {
    jsonw_begin_object(json, NULL);
    jsonw_text(json, "name", build_text(build, sum->item.name));
    jsonw_text(json, "package", sum->package ? build_text(build, sum->package) : NULL);
    jsonw_integer(json, "total", (uint64_t)sum->total);
    jsonw_text(json, "kind", item_kind_name(sum->item.kind));
    jsonw_text(json, "file", sum->item.file ? build_text(build, sum->item.file) : NULL);
    if (sum->item.file)
        jsonw_integer(json, "line", sum->item.line);
    else
        jsonw_null(json, "line");
    jsonw_integer(json, "llvm", (uint64_t)sum->by_work[WORK_LLVM]);
    jsonw_integer(json, "instances", sum->item.instances);
    jsonw_end_object(json);
}

void crates_findings_write(JsonWriter *json, const RustBuild *build, const CriticalPath *path,
                           const UnitLabels *job_labels, size_t limit) {
    jsonw_begin_array(json, "critical_path");
    for (size_t i = 0; i < path->steps.count; i++)
        jsonw_text(json, NULL, build_text(build, job_labels[path->steps.items[i].job].unit));
    jsonw_end_array(json);
    if (path->steps.count)
        jsonw_integer(json, "bound", (uint64_t)path->bound);
    else
        jsonw_null(json, "bound");
    if (path->steps.count && build->cores)
        jsonw_number(json, "idle_cores", path->idle_cores);
    else
        jsonw_null(json, "idle_cores");
    ItemSums items = findings_sum_items(build);
    jsonw_begin_array(json, "items");
    for (size_t i = 0; i < MIN(items.sums.count, limit ? limit : SIZE_MAX); i++)
        write_item(json, build, &items.sums.items[i]);
    jsonw_end_array(json);
    jsonw_integer(json, "without_item", (uint64_t)(items.work - items.named));
    jsonw_integer(json, "profiler", (uint64_t)items.profiler);
    vec_free(&items.sums);
}
