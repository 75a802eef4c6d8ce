#include "core/report/line_words.h"

#include "core/base/utf8.h"
#include "core/model/names.h"
#include "core/model/units.h"
#include "core/report/describe.h"

#define LONGEST_PLACE 40u
#define CALLEE_WIDTH 60u
#define NOTICE_SHARE 0.2 // Of the selection: a module that holds less is not worth the first screen.

void line_add_place(const Analysis *analysis, PlaceId place, StrBuf *out) {
    SourcePlace source = costly_source(analysis, place);
    if (place)
        strbuf_printf(out, "%.*s:%u",
                      STR_ARG(str_basename(strpool_str(&analysis_symbols(analysis)->strings, source.file))),
                      source.line);
}

int line_place_width(const Analysis *analysis, size_t count) {
    StrBuf place = {0};
    size_t width = 0;
    for (size_t i = 0; i < MIN(count, analysis->lines->costly.count); i++) {
        strbuf_truncate(&place, 0);
        line_add_place(analysis, analysis->lines->costly.items[i].place, &place);
        width = MAX(width, utf8_width(strbuf_str(&place)));
    }
    strbuf_free(&place);
    return (int)MIN(width, LONGEST_PLACE);
}

void line_add_text(const LineTexts *texts, PlaceId place, StrBuf *out) {
    LineText line = texts->of ? texts->of[place] : (LineText){0};
    if (line.text && *line.text)
        strbuf_printf(out, "%s%s", line.is_newer ? "(edited since) " : "", line.text);
}

void line_add_sentence(const Analysis *analysis, const CostlyLine *line, StrBuf *out) {
    if (costly_line_is_call(line)) {
        strbuf_printf(out, "%s of it is in ", units_share(line->in_calls, line->total).text);
        name_shorten(out, str_from(symbols_name(analysis_symbols(analysis), line->calls)), CALLEE_WIDTH, true);
    } else if (line->in_libraries >= line->total / 2) {
        strbuf_printf(out, "%s of it is in several library functions",
                      units_share(line->in_libraries, line->total).text);
    } else {
        strbuf_printf(out, "%s of it is its own work", units_share(line->total - line->in_libraries, line->total).text);
    }
    strbuf_add_char(out, '.');
}

static Str first_sentence(Str text) {
    text = str_slice(text, 0, str_find_char(text, '\n'));
    size_t end = str_find(text, ". ");
    return end == STR_NOT_FOUND ? text : str_slice(text, 0, end + 1);
}

// A fix may lead up to its commands with a colon.
static void add_short_fix(const Symbols *symbols, const Diagnosis *diagnosis, StrBuf *out) {
    Str fix = strpool_str(&symbols->strings, diagnosis->fix), sentence = first_sentence(fix);
    strbuf_add(out, sentence);
    Str rest = str_skip(fix, sentence.len);
    for (bool leads_on = str_ends(sentence, ":") && str_eat(&rest, "\n"); leads_on && str_eat(&rest, "  ");) {
        strbuf_add_char(out, ' ');
        strbuf_add(out, str_cut(&rest, '\n'));
    }
}

bool line_add_notice(const Analysis *analysis, const Problems *problems, StrBuf *out) {
    const Symbols *symbols = analysis_symbols(analysis);
    for (size_t i = 0; i < problems->count; i++) {
        const Problem *problem = &problems->items[i];
        const Diagnosis *diagnosis = &symbols->diagnoses.items[problem->diagnosis];
        if (!cause_is_notice(diagnosis->cause) || problem->total < NOTICE_SHARE * analysis_selected(analysis))
            continue;
        const char *module = problems_module_name(analysis->profile, problem->diagnosis);
        if (diagnosis->cause == CAUSE_NO_DEBUG_INFO)
            strbuf_printf(out, "%s has no debug info, so lines and inlined functions are missing. ", module);
        else
            strbuf_printf(out, "These are the functions of %s, and not of the program that it runs. ", module);
        add_short_fix(symbols, diagnosis, out);
        return true;
    }
    return false;
}
