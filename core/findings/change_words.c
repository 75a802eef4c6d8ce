#include "core/findings/change_words.h"

#include "core/base/utf8.h"
#include "core/model/runs.h"
#include "core/model/units.h"

#include <math.h>

#define LONGEST_CODE 160u
#define LONGEST_COMMANDS 70u // Together, to be quoted.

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

static void add_waiting(const Analysis *analysis, RunTimes before, RunTimes after, StrBuf *out) {
    if (!runs_differ_by_waiting(before, after))
        return;
    strbuf_printf(out, "Waiting changed more than CPU time: the run went from %s to %s", time_of(before.elapsed).text,
                  time_of(after.elapsed).text);
    if (analysis_traits(analysis)->has_waits)
        strbuf_printf(out, ", and its CPU time from %s to %s. ", time_of(before.cpu).text, time_of(after.cpu).text);
    else
        strbuf_add_text(out, "; --event wall-time compares that. ");
}

static void add_commands(const Analysis *analysis, StrBuf *out) {
    const Recording *recording = analysis_recording(analysis);
    if (!runs_differ_in_command(recording))
        return;
    Str first = str_trim(strpool_str(&recording->strings, recording->sources.items[0].command));
    Str second = str_trim(strpool_str(&recording->strings, recording->sources.items[1].command));
    strbuf_add_text(out, "The commands differ");
    if (analysis->is_unrelated)
        strbuf_add_text(out, ", and have next to no code in common");
    if (analysis->is_unrelated && first.len + second.len <= LONGEST_COMMANDS)
        strbuf_printf(out, ": `%.*s`, then `%.*s`", STR_ARG(first), STR_ARG(second));
    strbuf_add_text(out, ". ");
}

static void add_causes(const Analysis *analysis, StrBuf *out) {
    bool is_real = change_of_total(analysis, analysis_cost(analysis, 0)) > CHANGE_NOISE;
    if (analysis->is_rerun && is_real)
        strbuf_add_text(out, "The build and the command are the same, so the cause is the input, the environment or "
                             "the machine. ");
    else if (analysis->is_rerun)
        strbuf_add_text(out, "The build and the command are the same, so a small change is put down to the machine. ");
    else if (change_is_uniform(analysis))
        strbuf_add_text(out, "All of the program moved alike, which a busier machine in one run could also cause. ");
}

void change_words_add_runs(const Analysis *analysis, StrBuf *out) {
    const Query *query = &analysis->query;
    if (query->baseline == query->event)
        return;
    size_t start = out->len;
    RunTimes before = runs_times(analysis_recording(analysis), query->baseline);
    RunTimes after = runs_times(analysis_recording(analysis), query->event);
    add_commands(analysis, out);
    add_lengths(analysis, before, after, out);
    add_causes(analysis, out);
    add_waiting(analysis, before, after, out);
    add_starving(before, after, out);
    if (before.repeats > 1 || after.repeats > 1)
        strbuf_printf(out, "Figures are for one run, of %u before and %u after. ", before.repeats, after.repeats);
    if (out->len > start)
        strbuf_truncate(out, out->len - 1);
}
