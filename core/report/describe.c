#include "core/report/describe.h"

#include "core/model/names.h"
#include "core/model/runs.h"
#include "core/model/units.h"
#include "core/query/change.h"
#include "core/report/cost_table.h"

#include <math.h>

enum {
    MOST_NEIGHBOURS = 5
};

static void add_event_size(const Event *event, StrBuf *out) {
    bool counts_samples = !(event->flags & EVENT_MEASURED);
    bool weight_is_count = event->unit <= UNIT_EVENTS && event->weight == (double)event->samples;
    if (counts_samples && (event->unit != UNIT_SAMPLES || weight_is_count))
        strbuf_printf(out, "%s sample%s%s", units_count(event->samples).text, event->samples == 1 ? "" : "s",
                      weight_is_count ? "" : "  ");
    if (!counts_samples || !weight_is_count)
        strbuf_printf(out, "%s%s", units_weight(event->weight, event->unit).text,
                      event->unit == UNIT_SAMPLES ? " samples" : "");
    if (event->lost_samples)
        strbuf_printf(out, "  %s lost", units_count(event->lost_samples).text);
}

// Threads that run side by side take more CPU time than elapses.
static void add_cpu_time(const Recording *recording, double cpu, double elapsed, StrBuf *out) {
    strbuf_printf(out, "%sCPU %s", recording->sources.items[0].sampling.user_only ? "user " : "",
                  units_weight(cpu, UNIT_NANOSECONDS).text);
    if (elapsed > 0)
        strbuf_printf(out, " %s %s", cpu > elapsed * 1.01 ? "in" : "of", units_weight(elapsed, UNIT_NANOSECONDS).text);
}

static void add_totals(const Analysis *analysis, StrBuf *out) {
    const Recording *recording = analysis_recording(analysis);
    const Event *event = analysis_event(analysis);
    double before = analysis->other.event->weight / runs_repeats(recording, analysis->query.baseline);
    double after = analysis->main.unfiltered;
    if (analysis->query.filter.range_is_whole)
        before = analysis->query.normalize ? analysis->other.coverage.weight : analysis->other.whole;
    else if (!analysis->query.normalize)
        before = analysis->other.unfiltered;
    if (event_traits(event)->label)
        strbuf_printf(out, "%s ", event_traits(event)->label);
    strbuf_printf(out, "%s -> %s", units_weight(before, analysis->other.event->unit).text,
                  units_weight(after, event->unit).text);
    if (event->unit <= UNIT_EVENTS)
        strbuf_printf(out, " %s", event->unit == UNIT_SAMPLES ? "samples" : recording_text(recording, event->name));
    bool is_noise = change_of_total(analysis, (Costs){.main.total = after, .other.total = before}) == CHANGE_NOISE;
    if (analysis->query.normalize)
        strbuf_add_text(out, ", comparing shares");
    else if (before > 0)
        strbuf_printf(out, " (%s%s)", units_percent_change(after - before, before).text, is_noise ? ", noise" : "");
}

static void add_sample_count(const char *event_name, Figure count, bool is_one, StrBuf *out) {
    if (*event_name && strcmp(event_name, "samples") != 0)
        strbuf_printf(out, "%s  ", event_name);
    strbuf_printf(out, "%s sample%s (a count)", count.text, is_one ? "" : "s");
}

static void add_amount(const Analysis *analysis, double elapsed, StrBuf *out) {
    const Recording *recording = analysis_recording(analysis);
    const Event *event = analysis_event(analysis);
    const char *name = recording_text(recording, event->name);
    const MeasureTraits *traits = event_traits(event);
    double weight = analysis->main.unfiltered;
    bool is_exact = weight == (double)event->samples;
    Figure amount =
        is_exact && event->unit <= UNIT_EVENTS ? units_count(event->samples) : units_weight(weight, event->unit);
    if (traits->is_cpu_time)
        add_cpu_time(recording, weight, elapsed, out);
    else if (traits->label)
        strbuf_printf(out, "%s %s", traits->label, amount.text);
    else if (event->unit == UNIT_EVENTS)
        strbuf_printf(out, "%s %s (a count)", amount.text, name);
    else if (event->unit == UNIT_SAMPLES)
        add_sample_count(name, amount, weight == 1, out);
    else
        strbuf_printf(out, "%s %s", name, amount.text);
}

static double elapsed_of(const Analysis *analysis) {
    const Filter *filter = &analysis->query.filter;
    return (double)(filter->range_is_whole ? filter->to - filter->from
                                           : recording_elapsed(analysis_recording(analysis)));
}

static void add_ratio(const Analysis *analysis, StrBuf *out) {
    const Recording *recording = analysis_recording(analysis);
    const Series *first = &analysis->main, *second = &analysis->other;
    strbuf_printf(out, "%s / %s", recording_text(recording, first->event->name),
                  recording_text(recording, second->event->name));
    if (second->unfiltered > 0)
        strbuf_printf(out, " = %s", cost_table_ratio(analysis, first->unfiltered / second->unfiltered).text);
    strbuf_printf(out, "  %s / %s", units_weight(first->unfiltered, first->event->unit).text,
                  units_weight(second->unfiltered, second->event->unit).text);
    if (analysis->sums->hides_idle && (analysis->sums->hidden || analysis->full->sides[OTHER_SERIES].idle))
        strbuf_add_text(out, "  without idle waits");
    uint64_t lost = first->event->lost_samples + second->event->lost_samples;
    if (lost)
        strbuf_printf(out, "  %s lost", units_count(lost).text);
}

void describe_event(const Analysis *analysis, StrBuf *out) {
    const Recording *recording = analysis_recording(analysis);
    const Event *event = analysis_event(analysis);
    if (analysis->other.role == ROLE_BASELINE) {
        add_totals(analysis, out);
        return;
    }
    if (analysis->other.role == ROLE_DIVISOR) {
        add_ratio(analysis, out);
        return;
    }
    bool is_part = analysis->query.filter.range_is_whole;
    double elapsed = elapsed_of(analysis);
    double cpu = is_part ? 0 : (double)recording_cpu_time(recording);
    uint64_t samples = is_part ? analysis->main.coverage.samples : event->samples;
    add_amount(analysis, elapsed, out);
    bool is_cpu = event_traits(event)->is_cpu_time;
    if (!is_cpu && cpu > 0) {
        strbuf_add_text(out, "  ");
        add_cpu_time(recording, cpu, elapsed, out);
    } else if (recording->sources.items[0].elapsed && !event_traits(event)->has_threads && !is_part) {
        strbuf_printf(out, " in %s elapsed", units_weight(elapsed, UNIT_NANOSECONDS).text);
    } else if (!is_cpu && elapsed > 0 && !(event->flags & EVENT_SPANS)) {
        strbuf_printf(out, "  in %s", units_weight(elapsed, UNIT_NANOSECONDS).text);
    }
    if (event_traits(event)->is_elapsed_time && elapsed > 0 && analysis->main.unfiltered > elapsed * 1.01)
        strbuf_add_text(out, "  summed over threads");
    if (analysis->sums->hidden)
        strbuf_add_text(out, "  without idle waits");
    if (!(event->flags & EVENT_MEASURED) && !event_traits(event)->is_derived && event->unit != UNIT_SAMPLES &&
        event->weight != (double)event->samples)
        strbuf_printf(out, "  %s sample%s", units_count(samples).text, samples == 1 ? "" : "s");
    if (event->lost_samples)
        strbuf_printf(out, "  %s lost", units_count(event->lost_samples).text);
}

static Coverage baseline_coverage(const Analysis *analysis) {
    return analysis->other.role == ROLE_BASELINE ? analysis->other.coverage : (Coverage){0};
}

// Where the sides of a diff differ in this, so does much else for no other reason.
static void add_coverage(const Analysis *analysis, const char *label, double before, double after, StrBuf *out) {
    double whole_before = baseline_coverage(analysis).weight, whole = analysis->main.coverage.weight;
    strbuf_printf(out, "%s ", label);
    if (whole_before > 0 && fabs(before / whole_before - after / whole) >= 0.05)
        strbuf_printf(out, "%s->", units_share(before, whole_before).text);
    strbuf_add_text(out, units_share(after, whole).text);
}

void describe_coverage(const Analysis *analysis, StrBuf *out) {
    const Coverage *coverage = &analysis->main.coverage, before = baseline_coverage(analysis);
    if (coverage->weight <= 0) {
        strbuf_add_text(out, "no samples");
        return;
    }
    add_coverage(analysis, "named", before.named, coverage->named, out);
    if (coverage->inferred > 0 || before.inferred > 0)
        add_coverage(analysis, "  inferred", before.inferred, coverage->inferred, out);
    if (coverage->suspect >= coverage->weight / 100)
        add_coverage(analysis, "  suspect", before.suspect, coverage->suspect, out);
    if (!(analysis_event(analysis)->flags & EVENT_KNOWS_ROOTS))
        return;

    if (before.weight > 0 && (analysis->other.event->flags & EVENT_KNOWS_ROOTS))
        add_coverage(analysis, "  stacks", before.complete, coverage->complete, out);
    else
        strbuf_printf(out, "  stacks %s", units_share(coverage->complete, coverage->weight).text);
}

// Returns the buffer, ready for the next item of a list that began at `start`.
static StrBuf *next_item(StrBuf *out, size_t start) {
    if (out->len > start)
        strbuf_add_text(out, ", ");
    return out;
}

void describe_time_range(const Filter *filter, StrBuf *out) {
    Figure end = units_weight((double)filter->to, UNIT_NANOSECONDS);
    strbuf_printf(out, "time %s to %s", units_weight((double)filter->from, UNIT_NANOSECONDS).text,
                  filter->to == UINT64_MAX ? "the end" : end.text);
    if (filter->before_from < filter->before_to)
        strbuf_printf(out, " against the %s before",
                      units_weight((double)(filter->before_to - filter->before_from), UNIT_NANOSECONDS).text);
}

void describe_selection(const Analysis *analysis, StrBuf *out) {
    const Query *query = &analysis->query;
    const Filter *filter = &query->filter;
    size_t start = out->len;
    if (filter->comm)
        strbuf_printf(next_item(out, start), "comm %s", filter->comm);
    if (filter->pid != NO_ID)
        strbuf_printf(next_item(out, start), "pid %u", filter->pid);
    if (filter->tid != NO_ID)
        strbuf_printf(next_item(out, start), "tid %u", filter->tid);
    if (filter->threads.count)
        strbuf_printf(next_item(out, start), "%zu thread%s", filter->threads.count,
                      filter->threads.count == 1 ? "" : "s");
    if (filter_has_range(filter))
        describe_time_range(filter, next_item(out, start));
    for (size_t i = 0; i < query->transforms.count; i++)
        transform_describe(&query->transforms.items[i], next_item(out, start));
}

const char *describe_sign(const Function *function) {
    if (function->kind == FUNCTION_UNRESOLVED)
        return "?";
    return function->kind == FUNCTION_BROKEN ? "!" : "";
}

const char *describe_broken_stacks(const Analysis *analysis) {
    const Symbols *symbols = analysis_symbols(analysis);
    double without = 0;
    for (FunctionId id = 0; id < symbols->functions.count; id++)
        without += symbols_function(symbols, id)->cause == CAUSE_NO_CALL_GRAPH ? analysis->main.functions[id].total : 0;
    return without > analysis_selected(analysis) / 2 ? "No stacks were recorded" : "Most stacks are broken";
}

void describe_marks(const Symbols *symbols, FunctionId id, uint8_t frame_flags, bool brief, StrBuf *out) {
    static const struct {
        unsigned flag;
        const char *word;
    } marks[] = {{FRAME_INLINED, "inlined"},
                 {FRAME_JOINED, "joined"},
                 {FRAME_INFERRED, "inferred"},
                 {FRAME_PARALLEL, "parallel"},
                 {FRAME_HIDDEN, "hidden"}};
    const Function *function = symbols_function(symbols, id);
    size_t start = out->len;
    if (function->cause == CAUSE_UNVERIFIED_BINARY)
        strbuf_add_text(out, "suspect");
    else if (function->cause && function->cause != CAUSE_DEBUG_INFO_INCOMPLETE && !(brief && *describe_sign(function)))
        strbuf_add_text(out, cause_id(function->cause));
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if ((frame_flags | function->flags) & marks[i].flag)
            strbuf_add_text(next_item(out, start), brief && marks[i].flag == FRAME_INLINED ? "i" : marks[i].word);
}

static void send(ParagraphSink *sink, void *context, const char *label, StrBuf *text) {
    if (text->len)
        sink(context, label, strbuf_text(text));
    strbuf_free(text);
}

static void describe_source(const Recording *recording, SourceId id, ParagraphSink *sink, void *context) {
    const Source *source = &recording->sources.items[id];
    StrBuf text = {0};
    strbuf_printf(&text, "%s (%s)", recording_text(recording, source->path), recording_text(recording, source->format));
    send(sink, context, "File", &text);
    for (size_t i = 0; i < recording->facts.count; i++) {
        const Fact *fact = &recording->facts.items[i];
        if (fact->source == id && fact->value)
            sink(context, recording_text(recording, fact->label), recording_text(recording, fact->value));
    }
    if (source->lost_records)
        strbuf_printf(&text, "%s records", units_count(source->lost_records).text);
    send(sink, context, "Lost", &text);
    sink(context, "", "");
}

void describe_recording(const Recording *recording, ParagraphSink *sink, void *context) {
    for (SourceId id = 0; id < recording->sources.count; id++)
        describe_source(recording, id, sink, context);
    StrBuf text = {0};
    uint64_t duration = recording_elapsed(recording);
    for (size_t i = 0; i < recording->events.count; i++) {
        const Event *event = &recording->events.items[i];
        strbuf_printf(&text, "%s: ", recording_text(recording, event->name));
        add_event_size(event, &text);
        const char *label = recording->events.count > 1 ? "Events" : "Event";
        send(sink, context, i == 0 ? label : "", &text);
    }
    if (duration)
        sink(context, "Duration", units_weight((double)duration, UNIT_NANOSECONDS).text);
    if (recording->threads.count)
        sink(context, "Threads", units_count(recording->threads.count).text);
    for (size_t i = 0; i < recording->notes.count; i++) {
        if (i == 0)
            sink(context, "", "");
        sink(context, "Note", recording_text(recording, recording->notes.items[i]));
    }
}

static void add_neighbours(const Analysis *analysis, DiagnosisId diagnosis, StrBuf *out) {
    enum {
        LONGEST_NAME = 100
    };
    FlatRows rows = problems_neighbours(analysis, diagnosis);
    for (size_t i = 0; i < MIN(rows.count, MOST_NEIGHBOURS); i++) {
        strbuf_printf(out, "%s%s ", i ? "\n" : "",
                      units_percent(rows.items[i].cost.main.total, analysis->main.whole).text);
        name_shorten(out, rows.items[i].name, LONGEST_NAME, true);
    }
    if (rows.count > MOST_NEIGHBOURS)
        strbuf_printf(out, "\nand %zu more", rows.count - MOST_NEIGHBOURS);
    vec_free(&rows);
}

const char *describe_reason(const Symbols *symbols, const Diagnosis *diagnosis) {
    return diagnosis->reason ? symbols_text(symbols, diagnosis->reason) : cause_meaning(diagnosis->cause);
}

void describe_diagnosis(const Analysis *analysis, DiagnosisId id, ParagraphSink *sink, void *context) {
    const Symbols *symbols = analysis_symbols(analysis);
    const Diagnosis *diagnosis = &symbols->diagnoses.items[id];
    sink(context, diagnosis->likely ? "Likely" : "Why", describe_reason(symbols, diagnosis));
    if (diagnosis->fix) {
        sink(context, "Fix", symbols_text(symbols, diagnosis->fix));
        sink(context, "", diagnosis->rerecord ? "This needs a new recording." : "No new recording is needed.");
    }
    StrBuf text = {0};
    add_neighbours(analysis, id, &text);
    send(sink, context, cause_class(diagnosis->cause) == CAUSE_CLASS_STACK ? "Stops at" : "Callers", &text);
    strbuf_add(&text, str_trim(strpool_str(&symbols->strings, diagnosis->evidence)));
    send(sink, context, "Evidence", &text);
}

void describe_recursion(FoldMark fold, bool brief, StrBuf *out) {
    if (fold.depth)
        strbuf_printf(next_item(out, 0), "%s%u deep", brief ? "" : "recursive, ", (unsigned)fold.depth);
    else if (fold.is_inner)
        strbuf_add_text(next_item(out, 0), "again");
}
