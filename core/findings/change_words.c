#include "core/findings/change_words.h"

#include "core/base/utf8.h"
#include "core/model/runs.h"
#include "core/model/units.h"

#include <math.h>

#define LONGEST_CODE 160u
#define WAIT_CHANGE_SHARE 0.25 // Of the longer run.
#define LEAST_WAIT_CHANGE 5e7  // Nanoseconds.

static Figure amount(const Analysis *analysis, double weight) {
    if (analysis->query.normalize)
        return units_percent(weight, analysis->main.whole);
    return units_weight(weight, analysis_event(analysis)->unit);
}

void change_words_add_costs(const Analysis *analysis, const FunctionChange *change, StrBuf *out) {
    Figure before = amount(analysis, change->cost.other.total), after = amount(analysis, change->cost.main.total);
    if (change->is_remainder)
        strbuf_printf(out, "%s by another %s", change->held > 0 ? "grew" : "shrank",
                      amount(analysis, fabs(change->held)).text);
    else if (change->change == CHANGE_NEW)
        strbuf_printf(out, "is new, with %s", after.text);
    else if (change->change == CHANGE_VANISHED)
        strbuf_printf(out, "shrank from %s to no samples", before.text);
    else
        strbuf_printf(out, "%s from %s to %s", change_name(change->change), before.text, after.text);
    strbuf_add_text(out, change->is_edited ? ", and was edited." : ".");
}

void change_words_add_code(const FunctionChange *change, StrBuf *out) {
    Str code = utf8_head(change->text, LONGEST_CODE);
    for (size_t i = 0; i < code.len; i++)
        strbuf_add(out, code.ptr[i] == '\t' ? STR(" ") : str_slice(code, i, i + 1));
}

const char *change_words_for_none(const Analysis *analysis) {
    Change largest = CHANGE_NONE;
    for (FunctionId id = 0; id < analysis_symbols(analysis)->functions.count; id++) {
        Change change = change_of_function(analysis, analysis_function_cost(analysis, id));
        largest = MAX(largest, change);
    }
    if (largest > CHANGE_NOISE)
        return "Costs have moved, but no function of the program holds a gain or a loss.";
    return largest == CHANGE_NOISE ? "No function changed by more than noise." : "No function changed.";
}

static Figure time_of(double nanoseconds) {
    return units_weight(nanoseconds, UNIT_NANOSECONDS);
}

static void add_lengths(const Analysis *analysis, RunTimes before, RunTimes after, StrBuf *out) {
    RunLengths lengths = runs_compare_lengths(before, after);
    if (lengths == RUNS_BOUNDED && analysis->query.normalize)
        strbuf_add_text(out, "Both runs took equally long, so their shares are compared. ");
    else if (lengths == RUNS_BOUNDED)
        strbuf_add_text(out, "Both runs took equally long, so only their shares can differ. ");
    else if (lengths == RUNS_PACED)
        strbuf_printf(out, "Both runs took equally long, %s, but were idle for part of it. ",
                      time_of(after.elapsed).text);
}

static void add_starving(RunTimes before, RunTimes after, StrBuf *out) {
    bool first = runs_was_starved(before), second = runs_was_starved(after);
    if (first && second)
        strbuf_printf(out, "Both runs were starved of CPU, and queued for %s and %s. ", time_of(before.queued).text,
                      time_of(after.queued).text);
    else if (first || second)
        strbuf_printf(out, "The %s run was starved of CPU, and queued for %s. ", first ? "first" : "second",
                      time_of(first ? before.queued : after.queued).text);
}

// Threads that wait side by side leave nothing to be concluded, which shows as no time.
static double time_blocked(RunTimes run) {
    return MAX(0, run.elapsed - run.cpu - run.queued);
}

static void add_waiting(const Analysis *analysis, RunTimes before, RunTimes after, StrBuf *out) {
    if (!analysis_traits(analysis)->is_cpu_time || !before.knows_queue || !after.knows_queue)
        return;
    double change = fabs(time_blocked(after) - time_blocked(before));
    double least = MAX(LEAST_WAIT_CHANGE, WAIT_CHANGE_SHARE * MAX(before.elapsed, after.elapsed));
    if (change > least && change > fabs(after.cpu - before.cpu) && runs_compare_lengths(before, after) == RUNS_DIFFER)
        strbuf_printf(out, "Waiting went from %s to %s; --event wall-time compares that. ",
                      time_of(time_blocked(before)).text, time_of(time_blocked(after)).text);
}

void change_words_add_runs(const Analysis *analysis, StrBuf *out) {
    const Query *query = &analysis->query;
    if (query->baseline == query->event)
        return;
    size_t start = out->len;
    RunTimes before = runs_times(analysis_recording(analysis), query->baseline);
    RunTimes after = runs_times(analysis_recording(analysis), query->event);
    add_lengths(analysis, before, after, out);
    if (analysis->is_rerun)
        strbuf_add_text(out, "The build and the command are the same. ");
    add_waiting(analysis, before, after, out);
    add_starving(before, after, out);
    if (before.repeats > 1 || after.repeats > 1)
        strbuf_printf(out, "Figures are for one run, of %u before and %u after. ", before.repeats, after.repeats);
    if (out->len > start)
        strbuf_truncate(out, out->len - 1);
}
