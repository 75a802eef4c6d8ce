#include "tui/explorer/footer.h"

#include "core/base/utf8.h"
#include "core/model/units.h"
#include "core/query/sample_sums.h"
#include "core/report/describe.h"
#include "core/report/line_words.h"
#include "core/report/waits_report.h"
#include "tui/explorer/findings_pane.h"

enum {
    ROOMY_HEIGHT = 16 // From here on there is room for a rule and a title.
};

static int lines_needed(Str text, int width, int most) {
    int lines = 0;
    for (; text.len > 0 && lines < most; lines++)
        utf8_wrap(&text, (size_t)width);
    return lines;
}

static Str footer_notice(const Explorer *explorer) {
    const Question *question = explorer->prompt.question;
    return explorer->message.len > 0 || !question ? strbuf_str(&explorer->message) : str_from(question->advice);
}

static int footer_title_height(Explorer *explorer) {
    FunctionId function = explorer_selection(explorer).function;
    if (!explorer->whole_names || function == NO_ID)
        return 1;
    size_t width = utf8_width(str_from(symbols_name(analysis_symbols(explorer_analysis(explorer)), function)));
    int lines = (int)((width + (size_t)explorer->screen.width - 1) / (size_t)explorer->screen.width);
    return MAX(1, MIN(lines, explorer->screen.height / 3));
}

static const char *what_is_summed(const Finding *finding) {
    const Shape *shape = finding->analysis->shape;
    if (finding->function == NO_ID)
        return "functions";
    uint32_t rows = shape->function_start[finding->function + 1] - shape->function_start[finding->function];
    return rows > 1 ? "callers" : "rows";
}

static void describe_sum(Explorer *explorer, StrBuf *out) {
    const Finding *finding = explorer_finding(explorer);
    if (!finding || finding->node == NO_ID || !explorer_can_show(explorer, finding))
        return;
    if (!finding_exceeds_row(finding) || explorer_current(explorer) == VIEW_FINDINGS)
        return;
    Finding part = *finding;
    part.total = analysis_heat(finding->analysis, analysis_cost(finding->analysis, finding->node)).total;
    Figure figure = line_finding_cost(explorer_findings(explorer), &part, finding->analysis, explorer->absolute_units);
    strbuf_printf(out, "summed over several %s, and this row has %s", what_is_summed(finding), figure.text);
}

// Beside waits that outweigh it, a handful of samples is no finding of its own.
static bool rests_on_few_samples(const Findings *findings, const Finding *finding) {
    const Analysis *work = findings->evidence.work;
    bool is_beside_waits = findings->list.items[0].analysis != work;
    return is_beside_waits && finding->analysis == work && finding_is_cost(finding) &&
           analysis_event(work)->samples < FINDING_FEW_SAMPLES;
}

static void footer_add_advice(const Explorer *explorer, const Finding *finding, StrBuf *out) {
    const FindingList *list = &explorer_findings(explorer)->list;
    strbuf_printf(out, "%td of %zu: %s", finding - list->items + 1, list->count, finding->advice);
    if (finding->node == NO_ID || !explorer_can_show(explorer, finding))
        return;
    const Analysis *analysis = finding->analysis;
    FunctionId row = analysis->shape->function[finding->node];
    const WaitRow *wait = waits_row_for(analysis, &explorer_facts(explorer)->waits, row, finding->node);
    const Function *function = symbols_function(analysis_symbols(analysis), row);
    if (wait && waits_next_hop(wait))
        strbuf_printf(out, " %s goes there.", KEY(WAITS));
    else if (*describe_sign(function) || function->cause == CAUSE_UNVERIFIED_BINARY)
        strbuf_printf(out, " %s explains.", KEY(EXPLAIN));
    if (rests_on_few_samples(explorer_findings(explorer), finding))
        strbuf_add_text(out, " It rests on too few samples to trust.");
}

// A finding's advice gets the lines that it needs. Any row of a build may carry some.
int footer_advice_height(const Explorer *explorer, const Finding *finding) {
    if (explorer->screen.height < ROOMY_HEIGHT)
        return 1;
    int least = analysis_recording(explorer_analysis(explorer))->leads.count ? 2 : 1;
    StrBuf advice = {0};
    if (finding)
        footer_add_advice(explorer, finding, &advice);
    int needed = lines_needed(strbuf_str(&advice), explorer->screen.width, 3);
    strbuf_free(&advice);
    return MAX(least, needed);
}

int footer_height(Explorer *explorer, const View *view) {
    int notice = lines_needed(footer_notice(explorer), explorer->screen.width, 3);
    if (view->no_footer)
        return notice;
    if (explorer->screen.height < ROOMY_HEIGHT)
        return MAX(notice, 2);
    return MAX(notice, 1 + footer_title_height(explorer) + footer_advice_height(explorer, explorer_finding(explorer)));
}

static void footer_add_remark(const Explorer *explorer, Selection selection, StrBuf *out) {
    const Symbols *symbols = analysis_symbols(explorer_analysis(explorer));
    const Function *function = symbols_function(symbols, selection.function);
    uint8_t flags =
        selection.node == NO_ID ? (uint8_t)function->flags : explorer_analysis(explorer)->shape->flags[selection.node];
    if (function->cause != CAUSE_NONE)
        strbuf_printf(out, "%s explains: %s", KEY(EXPLAIN), cause_meaning(function->cause));
    else if (function->remark)
        strbuf_add_text(out, symbols_text(symbols, function->remark));
    else if (flags & FRAME_INFERRED)
        strbuf_printf(out, "%s; %s explains.",
                      function->flags & FRAME_INFERRED ? "This name is a guess"
                                                       : "Its cost on this path is an estimate",
                      KEY(EXPLAIN));
    else if (flags & FRAME_PARALLEL)
        strbuf_add_text(out, "Ran beside its caller, so it is not part of the totals above it.");
    else if (flags & FRAME_JOINED)
        strbuf_printf(out, "The callers from here up were taken from other samples; %s explains.", KEY(EXPLAIN));
    else if (analysis_role(explorer_analysis(explorer), selection.node) == FOLD_CALL)
        strbuf_printf(out, "A call into a library; %s opens it, and %s corrects whose it is.", KEY(RIGHT),
                      KEY(CHANGE_OWNER));
}

// Who ended a wait matters more than what the view has to say of its row.
static void footer_describe_wait(const Explorer *explorer, Selection selection, Footer *footer) {
    const Analysis *analysis = explorer_analysis(explorer);
    const WaitRow *row = waits_row_for(analysis, &explorer_facts(explorer)->waits, selection.function, selection.node);
    const WaitEnder *ender = row ? waits_next_hop(row) : NULL;
    if (!ender)
        return;
    strbuf_truncate(&footer->remark, 0);
    strbuf_printf(&footer->remark, "%s goes there: ", KEY(WAITS));
    waits_describe_ender(analysis, ender, &footer->remark);
    strbuf_add_text(&footer->remark, ender->place.function != NO_ID ? " in " : "");
    waits_describe_stack(analysis, &ender->place, 1, (size_t)explorer->screen.width / 3, &footer->remark);
}

static void footer_complete(Explorer *explorer, Footer *footer) {
    Selection selection = explorer_selection(explorer);
    const Finding *finding = explorer_finding(explorer);
    if (finding) {
        strbuf_truncate(&footer->remark, 0);
        footer_add_advice(explorer, finding, &footer->remark);
    }
    if (selection.function == NO_ID || footer->own)
        return;
    const Symbols *symbols = analysis_symbols(explorer_analysis(explorer));
    const Function *function = symbols_function(symbols, selection.function);
    if (!footer->line && footer->title.len == 0)
        footer->line = costly_line_for(explorer_analysis(explorer), selection.function, selection.node);
    if (footer->title.len == 0)
        strbuf_add_text(&footer->title, explorer_name(explorer, selection.function));
    if (footer->place.len == 0 && footer->line && footer->line->place) {
        line_add_place(explorer_analysis(explorer), footer->line->place, &footer->place);
    } else if (footer->place.len == 0 && function->file) {
        strbuf_add(&footer->place, str_basename(strpool_str(&symbols->strings, function->file)));
        if (function->line)
            strbuf_printf(&footer->place, ":%u", function->line);
    } else if (footer->place.len == 0) {
        strbuf_add_text(&footer->place, symbols_module(symbols, selection.function));
    }
    if (finding)
        return;
    footer_describe_wait(explorer, selection, footer);
    // The view's own remark must not hide the way to the fix.
    if (footer->remark.len > 0 && (*describe_sign(function) || function->cause == CAUSE_UNVERIFIED_BINARY))
        strbuf_printf(&footer->title, "  (%s explains)", KEY(EXPLAIN));
    if (footer->remark.len == 0)
        footer_add_remark(explorer, selection, &footer->remark);
}

// The name comes first: the place is shown only in the room that it leaves.
static void footer_draw_title(Explorer *explorer, const Footer *footer, Area area) {
    const Finding *finding = explorer_finding(explorer);
    Pen last = pen_at(&explorer->theme, area, area.height - 1);
    if (finding && (!explorer->whole_names || finding->headline)) {
        findings_pane_draw_row(explorer, finding, 0, &last);
        return;
    }
    if (footer->line && !explorer->whole_names && analysis_comparison(explorer_analysis(explorer))->has_causes) {
        findings_pane_draw_line(explorer, footer->line, &last);
        return;
    }
    Str title = strbuf_str(&footer->title);
    for (int row = 0; row < area.height - 1; row++) {
        Pen pen = pen_at(&explorer->theme, area, row);
        Str line = utf8_head(title, (size_t)area.width);
        pen_str(&pen, STYLE_PLAIN, line);
        title = str_skip(title, line.len);
    }
    Pen pen = pen_at(&explorer->theme, area, area.height - 1);
    size_t needed = utf8_width(title) + 2 + utf8_width(strbuf_str(&footer->place));
    if (needed <= (size_t)area.width)
        pen_flush_right(&pen, STYLE_PLAIN, strbuf_text(&footer->place));
    if (explorer->whole_names)
        pen_clipped(&pen, STYLE_PLAIN, title);
    else
        pen_name(&pen, STYLE_PLAIN, title);
}

static void footer_draw_wrapped(const Theme *theme, Style style, Str text, Area area) {
    for (int row = 0; row < area.height; row++) {
        Pen pen = pen_at(theme, area, row);
        pen_clipped(&pen, style, row < area.height - 1 ? utf8_wrap(&text, (size_t)area.width) : text);
    }
}

// Parts are added from the right, the most urgent first, and only whole.
static void rule_add(Pen *pen, int width, Style style, const char *part) {
    char *text = memory_printf("%s%s", part, pen_room(pen) < width ? ";" : "");
    if (*part && (int)strlen(text) < pen_room(pen))
        pen_flush_right(pen, style, text);
    free(text);
}

static void describe_damage(const Analysis *analysis, StrBuf *out) {
    uint64_t lost = analysis_event(analysis)->lost_samples;
    size_t notes = analysis_recording(analysis)->notes.count;
    if (lost > 0)
        strbuf_printf(out, "%s samples lost%s", units_count(lost).text, notes > 0 ? ", " : "");
    if (notes > 0)
        strbuf_printf(out, "%zu note%s", notes, notes == 1 ? "" : "s");
    if (out->len > 0)
        strbuf_printf(out, ": press %s", KEY(INFO));
}

static void describe_other_events(const Analysis *analysis, StrBuf *out) {
    const Recording *recording = analysis_recording(analysis);
    if (query_can_switch_time(&analysis->query, recording)) {
        strbuf_printf(out, "%s: press %s", analysis_traits(analysis)->has_waits ? "CPU time only" : "with waits",
                      KEY(EVENT));
        return;
    }
    size_t events = 0;
    for (size_t i = 0; i < recording->events.count; i++)
        if (recording->events.items[i].count > 0)
            events++;
    EventId other = recording_other_time(recording, analysis->query.event);
    bool offers_waits = other != NO_ID && other == recording_wall_time(recording);
    if (!analysis_comparison(analysis)->can_switch_event || (other == NO_ID && events < 2))
        return;
    if (other == NO_ID)
        strbuf_printf(out, "%zu events: press %s", events, KEY(EVENT));
    else
        strbuf_printf(out, "%s: press %s", offers_waits ? "with waits" : "CPU time only", KEY(EVENT));
}

// What went wrong in recording or loading stays in sight here, and so does the choice of events.
static void footer_draw_rule(Explorer *explorer, Pen pen) {
    const Analysis *analysis = explorer_analysis(explorer);
    int width = pen_room(&pen);
    StrBuf text = {0};
    describe_damage(analysis, &text);
    rule_add(&pen, width, STYLE_WARNING, strbuf_text(&text));
    strbuf_truncate(&text, 0);
    uint32_t divisor = controller_growth(explorer->controller).divisor;
    if (divisor > 1)
        strbuf_printf(&text, "at 1/%u rate", divisor);
    rule_add(&pen, width, STYLE_WARNING, strbuf_text(&text));
    strbuf_truncate(&text, 0);
    describe_other_events(analysis, &text);
    rule_add(&pen, width, STYLE_KEY, strbuf_text(&text));
    rule_add(&pen, width, STYLE_PLAIN, analysis->sums->hidden ? "idle waits left out" : "");
    strbuf_truncate(&text, 0);
    describe_sum(explorer, &text);
    rule_add(&pen, width, STYLE_PLAIN, strbuf_text(&text));
    pen_fill(&pen, STYLE_FAINT, pen.theme->glyphs->rule);
    strbuf_free(&text);
}

void footer_draw(Explorer *explorer, Footer *footer, Area area) {
    const Theme *theme = &explorer->theme;
    footer_complete(explorer, footer);
    Str notice = footer_notice(explorer);
    if (notice.len > 0) {
        Style style = STYLE_PLAIN;
        if (explorer->message.len > 0)
            style = explorer->message_warns ? STYLE_WARNING : STYLE_STRONG;
        footer_draw_wrapped(theme, style, notice, area_take_bottom(&area, lines_needed(notice, area.width, 3)));
    } else {
        footer_draw_wrapped(
            theme, STYLE_PLAIN, strbuf_str(&footer->remark),
            area_take_bottom(&area, MIN(footer_advice_height(explorer, explorer_finding(explorer)), area.height)));
    }
    if (explorer->screen.height >= ROOMY_HEIGHT)
        footer_draw_rule(explorer, pen_at(theme, area_take_top(&area, 1), 0));
    footer_draw_title(explorer, footer, area);
    strbuf_free(&footer->title);
    strbuf_free(&footer->place);
    strbuf_free(&footer->remark);
}

static void footer_draw_work(Explorer *explorer, Pen *pen) {
    WorkerId id = controller_shown_worker(explorer->controller, explorer_current(explorer));
    if (id == WORKER_COUNT)
        return;
    const Progress *progress = controller_progress(explorer->controller, id);
    const char *phase = explorer_analysis(explorer) ? atomic_load(&progress->phase) : NULL;
    double done = (double)atomic_load(&progress->done), total = (double)atomic_load(&progress->total);
    Figure amount = total > 0 ? units_share(MIN(done, total), total) : units_weight(done, UNIT_BYTES);
    int room = pen_room(pen) / 2;
    char *text;
    if (phase && done > 0)
        text = memory_printf("[%.*s %s]", room, phase, amount.text);
    else
        text = memory_printf("[%.*s]", room, phase ? phase : "Working");
    pen_flush_right(pen, STYLE_STRONG, text);
    free(text);
}

static int hint_width(Hint hint) {
    return (int)(keys_name(hint.action).len + 1 + strlen(hint.label) + 2);
}

static void hint_draw(Hint hint, Pen *pen) {
    pen_str(pen, STYLE_KEY, keys_name(hint.action));
    pen_printf(pen, STYLE_PLAIN, " %s  ", hint.label);
}

static bool footer_has_use_for(Explorer *explorer, Action action) {
    const ViewSlot *slot = explorer_view(explorer, explorer_current(explorer));
    return explorer_has_use_for(explorer, action) &&
           (!slot->view->has_use_for || slot->view->has_use_for(slot->state, action));
}

void footer_draw_keys(Explorer *explorer, Pen pen) {
    static const Hint menu_hints[] = {{ACTION_ENTER, "choose"}, {ACTION_BACK, "cancel"}, {0}};
    static const Hint help = {ACTION_HELP, "help"}, quit = {ACTION_QUIT, "quit"};
    footer_draw_work(explorer, &pen);
    if (explorer->prompt.question) {
        prompt_draw(&explorer->prompt, pen);
        return;
    }
    bool in_menu = explorer->menu.choose != NULL;
    const Hint *hint = in_menu ? menu_hints : explorer->views[explorer_current(explorer)].view->hints;
    int reserved = in_menu ? 0 : hint_width(help) + hint_width(quit) - 2;
    Growth growth = controller_growth(explorer->controller);
    Hint pause = {ACTION_PAUSE, growth.is_paused ? "resume" : "pause"};
    if (growth.is_growing && !in_menu && hint_width(pause) + reserved <= pen_room(&pen))
        hint_draw(pause, &pen);
    for (; explorer_analysis(explorer) && hint && hint->action; hint++) {
        if (!in_menu && !footer_has_use_for(explorer, hint->action))
            continue;
        if (hint_width(*hint) + reserved > pen_room(&pen))
            break;
        hint_draw(*hint, &pen);
    }
    if (explorer_analysis(explorer) && !in_menu)
        hint_draw(help, &pen);
    if (!in_menu)
        hint_draw(quit, &pen);
}
