#include "core/query/costly.h"

#define TELLING_SHARE 0.1 // A line below this share of a row does not explain it.
#define MOST_SEARCHED 500u

PlaceId costly_place_of(const Analysis *analysis, NodeId node) {
    NodeLines lines = costly_lines_of(analysis, node);
    return lines.own ? lines.own : lines.called_at;
}

SourcePlace costly_source(const Analysis *analysis, PlaceId place) {
    return place ? analysis->full->places.items[place] : (SourcePlace){0};
}

PlaceId costly_place_at(const Analysis *analysis, StrId file, uint32_t line) {
    for (PlaceId place = 1; place < analysis->full->places.count; place++)
        if (analysis->full->places.items[place].line == line && analysis->full->places.items[place].file == file)
            return place;
    return 0;
}

const CostlyLine *costly_lines_at(const Analysis *analysis, PlaceId place) {
    uint32_t rank = analysis->lines ? analysis->lines->rank_of[place] : NO_ID;
    return rank == NO_ID ? NULL : &analysis->lines->costly.items[rank];
}

// A function without lines is charged as a whole, which explains only the call that takes most of it.
static bool line_is_about(const Analysis *analysis, const CostlyLine *line, FunctionId function, NodeId node) {
    if (line->place)
        return node == NO_ID && (line->calls == function || line->function == function);
    if (line->calls != function || !costly_line_is_call(line))
        return false;
    if (node == NO_ID)
        return true;
    return analysis_role(analysis, node) == FOLD_CALL &&
           line->function == analysis->shape->function[analysis->shape->parent[node]];
}

const CostlyLine *costly_line_for(const Analysis *analysis, FunctionId function, NodeId node) {
    if (!analysis->folds || !analysis->lines || analysis_role(analysis, node) == FOLD_INSIDE)
        return NULL;
    NodeLines own = costly_lines_of(analysis, node);
    const CostlyLine *line =
        costly_lines_at(analysis, analysis_role(analysis, node) == FOLD_CALL ? own.called_at : own.own);
    for (size_t i = 0; !line && i < MIN(analysis->lines->costly.count, MOST_SEARCHED); i++)
        if (line_is_about(analysis, vec_at(&analysis->lines->costly, i), function, node))
            line = &analysis->lines->costly.items[i];
    double total = node != NO_ID ? analysis->main.weights.total[node] : analysis->main.functions[function].total;
    return line && line->total >= TELLING_SHARE * total ? line : NULL;
}

void line_texts_free(LineTexts *texts) {
    free(texts->of);
    arena_free(&texts->arena);
    *texts = (LineTexts){0};
}
