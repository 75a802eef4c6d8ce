// `line`: a line that costs much, itself and through libraries. Without lines it is a function.
#include "core/findings/kinds.h"
#include "core/query/hot.h"

#define LEAST_SHARE 0.01 // Of the selection.
#define MOST_PATHS 20u

static const char *advise(Survey *survey, const Finding *finding) {
    const char *noun = finding->place ? "line" : "function";
    bool has_calls = survey->work->shape->function[finding->node] != finding->function;
    if (!owners_are_users_own(survey->work->owners)) {
        const char *where = has_calls ? "it and what it calls" : "its own work";
        if (finding->calls != NO_ID)
            where = survey_name(survey, finding->calls);
        return arena_printf(&survey->texts, "The cost is in %s: give the program less of such work.", where);
    }
    if (finding->calls != NO_ID)
        return arena_printf(&survey->texts, "The cost is in %s: call it less often.",
                            survey_name(survey, finding->calls));
    if (survey->work->folds && survey->work->folds[finding->node].depth > 1)
        return "The cost is in a recursion: make fewer calls, or do less in each.";
    if (has_calls)
        return arena_printf(&survey->texts, "The cost is in this %s and what it calls: run it less often.", noun);
    return arena_printf(&survey->texts, "The cost is this %s's own: do less in it, or run it less often.", noun);
}

// In wall time a line's cost includes its waits, which have been found already.
static double waited_at(const Survey *survey, const Statement *statement) {
    double waited = 0;
    for (size_t i = 0; i < survey->found.count; i++) {
        const Finding *wait = &survey->found.items[i];
        bool is_here = wait->function == statement->function && wait->place == statement->place;
        if (wait->kind == FINDING_WAIT && wait->analysis == survey->work && is_here)
            waited += wait->total;
    }
    return waited;
}

static void add_statements(Survey *survey) {
    for (size_t i = 0; i < survey->statements.count; i++) {
        Statement statement = survey->statements.items[i];
        if (statement.is_call || waited_at(survey, &statement) > statement.total / 2)
            continue;
        Finding finding = survey_begin_statement(survey, &statement);
        finding.advice = advise(survey, &finding);
        vec_push(&survey->found, finding);
    }
}

static bool is_found(const Survey *survey, NodeId node) {
    for (size_t i = 0; i < survey->found.count; i++)
        if (survey->found.items[i].analysis == survey->work && survey->found.items[i].node == node)
            return true;
    return false;
}

static void add_library_row(Survey *survey, NodeId node) {
    const Analysis *work = survey->work;
    if (survey_users_row(work, node) != NO_ID || survey_is_idle_task(survey, node) || is_found(survey, node))
        return;
    Finding finding = survey_begin(survey, work, node, work->main.weights.total[node]);
    if (symbols_function(analysis_symbols(work), finding.function)->wait)
        return;
    finding.advice = "This is a library's work: see what it does, and ask less of it.";
    vec_push(&survey->found, finding);
}

// What libraries do with none of the user's code above them is charged to no line.
static void add_library_calls(Survey *survey) {
    const Analysis *work = survey->work;
    for (NodeId node = 1; node < work->shape->count;) {
        bool is_small = work->main.weights.total[node] <= LEAST_SHARE * analysis_selected(work);
        bool is_call = analysis_role(work, node) == FOLD_CALL;
        if (is_call && !is_small)
            add_library_row(survey, node);
        node = is_small || is_call ? work->shape->end[node] : node + 1;
    }
}

static void add_path_ends(Survey *survey) {
    Outline *outline = outline_new((Analysis *)survey->work, OUTLINE_TOP_DOWN);
    HotPaths paths = hot_paths(outline, 0, MOST_PATHS);
    for (size_t i = 0; i < paths.count; i++)
        add_library_row(survey, outline_branch(outline, paths.items[i].end).node);
    vec_free(&paths);
    outline_free(outline);
}

void find_lines(Survey *survey) {
    const Analysis *work = survey->work;
    if (analysis_is_diff(work) || survey->is_flat || !analysis_traits(work)->rows_are_calls)
        return;
    add_statements(survey);
    if (work->folds)
        add_library_calls(survey);
    else
        add_path_ends(survey);
}
