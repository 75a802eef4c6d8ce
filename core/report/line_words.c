#include "core/report/line_words.h"

#include "core/base/utf8.h"

#define LONGEST_PLACE 40u

void line_add_source(const Analysis *analysis, SourcePlace source, StrBuf *out) {
    if (source.file && source.line)
        strbuf_printf(out, "%.*s:%u",
                      STR_ARG(str_basename(strpool_str(&analysis_symbols(analysis)->strings, source.file))),
                      source.line);
}

void line_add_place(const Analysis *analysis, PlaceId place, StrBuf *out) {
    line_add_source(analysis, costly_source(analysis, place), out);
}

void line_add_text(const LineTexts *texts, PlaceId place, StrBuf *out) {
    LineText line = texts->of ? texts->of[place] : (LineText){0};
    if (line.text && *line.text)
        strbuf_printf(out, "%s%s", line.is_newer ? EDITED_SINCE : "", line.text);
}

static int place_width(const Analysis *analysis, SourcePlace source) {
    StrBuf place = {0};
    line_add_source(analysis, source, &place);
    size_t width = utf8_width(strbuf_str(&place));
    strbuf_free(&place);
    return (int)MIN(width, LONGEST_PLACE);
}

int line_place_width(const Findings *findings, size_t count) {
    int width = 0;
    for (size_t i = 0; i < MIN(count, findings->list.count); i++)
        width = MAX(width, place_width(findings->evidence.work, findings->list.items[i].source));
    return width;
}

int line_costly_place_width(const Analysis *analysis, size_t count) {
    int width = 0;
    for (size_t i = 0; i < MIN(count, analysis->lines->costly.count); i++)
        width = MAX(width, place_width(analysis, costly_source(analysis, analysis->lines->costly.items[i].place)));
    return width;
}

Figure line_finding_cost(const Findings *findings, const Finding *finding, const Analysis *shown, bool absolute) {
    const Analysis *analysis = finding->analysis;
    if (finding->has_no_figure)
        return (Figure){0};
    if (finding->kind == FINDING_CHANGE && absolute && !analysis->query.normalize)
        return units_weight_change(finding->total, analysis_event(analysis)->unit);
    if (finding->kind == FINDING_CHANGE)
        return units_percent_change(finding->total, analysis->other.whole);
    bool is_of_shown = analysis->query.event == shown->query.event;
    bool is_elapsed_time = finding->kind == FINDING_IDLE && finding->node == NO_ID;
    if (absolute || findings->shows_amounts || !is_of_shown || is_elapsed_time)
        return units_weight(finding->total, analysis_event(analysis)->unit);
    return units_percent(finding->total, analysis->main.whole);
}
