// `change`: the findings of a diff, in the order of changes.h. Where all is noise, the one finding says so.
#include "core/findings/change_words.h"
#include "core/findings/kinds.h"
#include "core/query/costly.h"

// How the runs compare bears on every change, and is said with the first.
static const char *advise(Survey *survey, StrBuf *text) {
    StrBuf runs = {0};
    if (survey->found.count == 0)
        change_words_add_runs(survey->work, &runs);
    const char *advice =
        arena_printf(&survey->texts, "%s%s%s", strbuf_text(text), runs.len ? " " : "", strbuf_text(&runs));
    strbuf_free(&runs);
    strbuf_free(text);
    return advice;
}

static void add_change(Survey *survey, const FunctionChange *change, double weight) {
    Finding finding = survey_begin(survey, survey->work, change->node, change->held);
    finding.function = change->function;
    finding.calls = change->calls;
    finding.place = change->place;
    finding.source = costly_source(survey->work, change->place);
    finding.weight = weight;
    StrBuf text = {0};
    if (change->text.len) {
        strbuf_printf(&text, "%s: ", survey_name(survey, change->function));
        change_words_add_code(change, &text);
        finding.code = arena_copy(&survey->texts, strbuf_str(&text));
        strbuf_truncate(&text, 0);
    }
    strbuf_printf(&text, "%s ", survey_name(survey, change->function));
    change_words_add_costs(survey->work, change, &text);
    finding.advice = advise(survey, &text);
    vec_push(&survey->found, finding);
}

// The row that costs most by itself, or NO_ID.
static NodeId costliest_row(const Analysis *analysis) {
    NodeId best = NO_ID;
    double most = 0;
    for (NodeId node = 1; node < analysis->shape->count; node++) {
        Costs cost = analysis_closed_cost(analysis, node);
        if (cost.main.self + cost.other.self > most) {
            best = node;
            most = cost.main.self + cost.other.self;
        }
    }
    return best;
}

// The tree then opens on where the time goes.
static void add_no_change(Survey *survey) {
    const Analysis *work = survey->work;
    Finding finding =
        survey_begin(survey, work, costliest_row(work), analysis_heat(work, analysis_cost(work, 0)).total);
    finding.headline = change_words_for_none(work);
    StrBuf text = {0};
    strbuf_add_text(&text, "A longer run would show smaller changes.");
    finding.advice = advise(survey, &text);
    vec_push(&survey->found, finding);
}

void find_changes(Survey *survey) {
    if (!analysis_is_diff(survey->work))
        return;
    FunctionChanges changes = changes_rank(survey->work, survey->sides);
    for (size_t i = 0; i < changes.count; i++)
        add_change(survey, &changes.items[i], (double)(changes.count - i));
    if (!changes.count)
        add_no_change(survey);
    vec_free(&changes);
}
