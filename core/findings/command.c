// `command`: a step of a build that holds the rest up.
#include "core/findings/kinds.h"
#include "core/query/hot.h"

#define MOST_STEPS 20u

// The hot paths of a build come in the order of its critical path, which their totals would not keep.
void find_commands(Survey *survey) {
    const Analysis *work = survey->work;
    if (analysis_traits(work)->rows_are_calls || analysis_is_diff(work))
        return;
    const Symbols *symbols = analysis_symbols(work);
    Outline *outline = outline_new((Analysis *)work, OUTLINE_TOP_DOWN);
    HotPaths paths = hot_paths(outline, 0, MOST_STEPS);
    double most = analysis_selected(work);
    for (size_t i = 0; i < paths.count; i++) {
        Branch end = outline_branch(outline, paths.items[i].end);
        const Function *step = symbols_function(symbols, end.function);
        Finding finding = survey_begin(survey, work, end.node, end.cost.main.total);
        most = MIN(most, finding.weight);
        finding.weight = most;
        finding.source = (SourcePlace){step->file, step->line};
        finding.advice = "The build spends this long on this step: give it less to do.";
        if (step->remark)
            finding.advice = symbols_text(symbols, step->remark);
        vec_push(&survey->found, finding);
    }
    vec_free(&paths);
    outline_free(outline);
}
