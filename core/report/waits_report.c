#include "core/report/waits_report.h"

#include "core/base/utf8.h"
#include "core/model/names.h"
#include "core/report/parts.h"

enum {
    USUAL_ROWS = 15,
    MOST_IDLE_ROWS = 5,
    FOLLOWED_ROWS = 5,
    MOST_ENDERS = 3,
    MOST_HOPS = 16,
    MOST_FRAMES = 4,
    THREAD_WIDTH = 15,
    NAME_WIDTH = 48,
    INDENT = 10
};

#define LEAST_SHARE 0.02 // Of the costliest row, or of its row's total, below which text leaves something out.

static void add_thread_name(const Recording *recording, ThreadId id, StrBuf *out) {
    const Thread *thread = id == NO_ID ? &(Thread){.tid = NO_ID} : &recording->threads.items[id];
    if (thread->name || thread->process)
        strbuf_add_text(out, recording_text(recording, thread->name ? thread->name : thread->process));
    else if (thread->tid != NO_ID)
        strbuf_printf(out, "thread %u", thread->tid);
    else
        strbuf_add_text(out, "thread");
}

void waits_describe_thread(const Analysis *analysis, ThreadId thread, uint32_t count, StrBuf *out) {
    add_thread_name(analysis_recording(analysis), thread, out);
    if (count > 1)
        strbuf_printf(out, " (%u)", count);
}

void waits_describe_line(const Analysis *analysis, StrId file, uint32_t line, StrBuf *out) {
    if (file && line)
        strbuf_printf(out, "%.*s:%u", STR_ARG(str_basename(strpool_str(&analysis_symbols(analysis)->strings, file))),
                      line);
}

void waits_describe_ender(const Analysis *analysis, const WaitEnder *ender, StrBuf *out) {
    if (ender->kind == WAKER_INTERRUPT) {
        strbuf_add_text(out, "ended by a timer or an interrupt");
        return;
    }
    strbuf_add_text(out, ender->kind == WAKER_HOLDER ? "lock held by " : "woken by ");
    waits_describe_thread(analysis, ender->thread, 1, out);
}

void waits_describe_stack(const Analysis *analysis, const WaitPlace *place, size_t most, size_t width, StrBuf *out) {
    WaitFrames frames = {0};
    waits_list_frames(analysis, place, &frames);
    for (size_t i = 0; i < MIN(frames.count, most); i++) {
        const Frame *frame = frames.items[i];
        strbuf_add_text(out, i ? " < " : "");
        name_shorten(out, str_from(symbols_name(analysis_symbols(analysis), frame->function)), width, true);
        if (!frame->file || !frame->line)
            continue;
        strbuf_add_text(out, " (");
        waits_describe_line(analysis, frame->file, frame->line, out);
        strbuf_add_char(out, ')');
    }
    strbuf_add_text(out, most > 1 && frames.count > most ? " < ..." : "");
    vec_free(&frames);
}

const char *waits_describe_no_ender(const Analysis *analysis, const WaitRow *row) {
    if (row->kind == WAIT_CPU_QUEUE)
        return "It was ready to run, and every CPU that it may use was busy.";
    if (row->kind == WAIT_NONE || row->kind == WAIT_SLEEP || row->enders.count)
        return "";
    if (analysis_recording(analysis)->sources.items[0].platform == PLATFORM_WINDOWS)
        return "Who ended it is not known. A trace with ReadyThread events says.";
    return "Who ended it is not known. A recording by `sudo perfwalk record` says.";
}

static void write_thread(JsonWriter *json, const Analysis *analysis, ThreadId id) {
    const Recording *recording = analysis_recording(analysis);
    StrBuf name = {0};
    add_thread_name(recording, id, &name);
    jsonw_text(json, "thread", strbuf_text(&name));
    strbuf_free(&name);
    if (id != NO_ID && recording->threads.items[id].tid != NO_ID)
        jsonw_integer(json, "tid", recording->threads.items[id].tid);
}

static void write_place(JsonWriter *json, const Analysis *analysis, const WaitPlace *place, const char *without) {
    const Symbols *symbols = analysis_symbols(analysis);
    jsonw_text(json, "function", place->function == NO_ID ? without : symbols_name(symbols, place->function));
    jsonw_text(json, "file", place->file && place->line ? symbols_text(symbols, place->file) : NULL);
    if (place->file && place->line)
        jsonw_integer(json, "line", place->line);
    else
        jsonw_null(json, "line");
    jsonw_text(json, "calls", place->calls == NO_ID ? NULL : symbols_name(symbols, place->calls));
    WaitFrames frames = {0};
    waits_list_frames(analysis, place, &frames);
    jsonw_begin_array(json, "stack");
    while (frames.count)
        jsonw_text(json, NULL, symbols_name(symbols, vec_pop(&frames)->function));
    jsonw_end_array(json);
    vec_free(&frames);
}

static void write_ender(JsonWriter *json, const Analysis *analysis, const WaitEnder *ender) {
    static const char *const ways[] = {
        [WAKER_THREAD] = "woke", [WAKER_HOLDER] = "held", [WAKER_INTERRUPT] = "interrupt"};
    jsonw_begin_object(json, NULL);
    if (ender->kind == WAKER_INTERRUPT)
        jsonw_text(json, "thread", "[interrupt]");
    else
        write_thread(json, analysis, ender->thread);
    write_place(json, analysis, &ender->place, ender->kind == WAKER_INTERRUPT ? "[interrupt]" : "[no stack recorded]");
    jsonw_text(json, "how", ways[ender->kind]);
    jsonw_number(json, "total", ender->total);
    jsonw_end_object(json);
}

static void write_all(const Printer *printer, const Analysis *analysis, const Waits *waits) {
    JsonWriter json = parts_begin_json(printer, analysis);
    jsonw_begin_array(&json, "waits");
    for (size_t i = 0; i < waits->rows.count && (!printer->limit || i < printer->limit); i++) {
        const WaitRow *row = &waits->rows.items[i];
        jsonw_begin_object(&json, NULL);
        write_thread(&json, analysis, row->thread);
        jsonw_integer(&json, "threads", row->thread_count);
        write_place(&json, analysis, &row->place, "[no stack recorded]");
        jsonw_text(&json, "kind", wait_class(row->kind));
        jsonw_bool(&json, "idle", row->is_idle);
        jsonw_number(&json, "total", row->total);
        jsonw_number(&json, "life", row->life);
        jsonw_integer(&json, "count", row->count);
        jsonw_begin_array(&json, "woken_by");
        for (size_t e = 0; e < row->enders.count; e++)
            write_ender(&json, analysis, &row->enders.items[e]);
        jsonw_end_array(&json);
        jsonw_end_object(&json);
    }
    jsonw_end_array(&json);
    jsonw_end_object(&json);
}

static void add_place(const Printer *printer, const Analysis *analysis, const WaitPlace *place, StrBuf *line) {
    const Symbols *symbols = analysis_symbols(analysis);
    StrBuf source = {0};
    waits_describe_line(analysis, place->file, place->line, &source);
    size_t used = utf8_width(strbuf_str(line)) + source.len + 2;
    size_t room = printer->width ? MAX(printer->width - MIN(printer->width, used), 12) : NAME_WIDTH * 2;
    if (place->function != NO_ID)
        name_shorten(line, str_from(symbols_name(symbols, place->function)), room, printer->ascii);
    if (source.len)
        strbuf_printf(line, "  %s", strbuf_text(&source));
    used = utf8_width(strbuf_str(line)) + strlen("  in ");
    if (place->calls != NO_ID && (!printer->width || used + 12 <= printer->width)) {
        strbuf_add_text(line, "  in ");
        name_shorten(line, str_from(symbols_name(symbols, place->calls)),
                     printer->width ? printer->width - used : NAME_WIDTH, printer->ascii);
    }
    strbuf_free(&source);
}

static void print_row(const Printer *printer, const Analysis *analysis, const WaitRow *row) {
    StrBuf line = {0}, thread = {0};
    waits_describe_thread(analysis, row->thread, row->thread_count, &thread);
    strbuf_printf(&line, "%8s %5s %7s  %-9s  %s", units_weight(row->total, UNIT_NANOSECONDS).text,
                  units_share(row->total, row->life).text, units_count(row->count).text, wait_label(row->kind),
                  strbuf_text(&thread));
    strbuf_repeat(&line, ' ', THREAD_WIDTH + 2 - MIN(THREAD_WIDTH, utf8_width(strbuf_str(&thread))));
    add_place(printer, analysis, &row->place, &line);
    printer_line(printer, "%s", strbuf_text(&line));
    strbuf_free(&line);
    strbuf_free(&thread);
}

static void print_detail(const Printer *printer, double total, StrBuf *text) {
    char *label = memory_printf("%*s%8s  ", INDENT, "", units_weight(total, UNIT_NANOSECONDS).text);
    printer_paragraph(printer, label, strbuf_text(text));
    free(label);
    strbuf_free(text);
}

static void print_ender(const Printer *printer, const Analysis *analysis, const WaitEnder *ender) {
    StrBuf text = {0};
    waits_describe_ender(analysis, ender, &text);
    strbuf_add_text(&text, ender->place.function != NO_ID ? " in " : "");
    waits_describe_stack(analysis, &ender->place, MOST_FRAMES, NAME_WIDTH, &text);
    print_detail(printer, ender->total, &text);
}

static void print_meanwhile(const Printer *printer, const Analysis *analysis, const WaitRow *row) {
    StrBuf text = {0};
    strbuf_add_text(&text, "meanwhile ");
    waits_describe_thread(analysis, row->thread, row->thread_count, &text);
    if (row->kind == WAIT_NONE)
        strbuf_add_text(&text, " ran in ");
    else
        strbuf_printf(&text, " waited (%s) in ", wait_label(row->kind));
    waits_describe_stack(analysis, &row->place, 1, NAME_WIDTH, &text);
    print_detail(printer, row->total, &text);
}

// From a wait to what its ender did meanwhile and, while that is a wait too, on to whoever ended that.
static void print_chain(const Printer *printer, const Analysis *analysis, const Waits *first, const WaitEnder *ender) {
    WaitScope scope = waits_follow(analysis, first, NULL, ender);
    for (unsigned hop = 0; hop < MOST_HOPS && scope.count; hop++) {
        Waits waits = waits_find(analysis, &scope);
        WaitScope next = {0};
        ender = NULL;
        if (waits.rows.count) {
            print_meanwhile(printer, analysis, waits.rows.items);
            ender = waits_next_hop(waits.rows.items);
        }
        if (ender) {
            print_ender(printer, analysis, ender);
            next = waits_follow(analysis, &waits, &scope, ender);
        }
        waits_free(&waits);
        vec_free(&scope);
        scope = next;
    }
    vec_free(&scope);
}

static void print_enders(const Printer *printer, const Analysis *analysis, const Waits *waits, const WaitRow *row,
                         bool follows) {
    for (size_t i = 0; i < MIN(row->enders.count, MOST_ENDERS); i++) {
        const WaitEnder *ender = &row->enders.items[i];
        if (ender->total < LEAST_SHARE * row->total || (ender->kind == WAKER_INTERRUPT && row->kind == WAIT_SLEEP))
            continue;
        print_ender(printer, analysis, ender);
        if (follows && ender == waits_next_hop(row))
            print_chain(printer, analysis, waits, ender);
    }
}

// Returns the costliest row of the section, or NULL.
static const WaitRow *print_section(const Printer *printer, const Analysis *analysis, const Waits *waits, bool idle) {
    size_t usual = idle ? MOST_IDLE_ROWS : USUAL_ROWS;
    size_t most = printer->limit ? printer->limit : usual, shown = 0, left = 0;
    const WaitRow *first = NULL;
    double left_total = 0;
    for (size_t i = 0; i < waits->rows.count; i++) {
        const WaitRow *row = &waits->rows.items[i];
        if (row->is_idle != idle)
            continue;
        if (!first && idle)
            printer_paragraph(printer, "", "\nIdle: waiting for work, or for another thread to end");
        first = first ? first : row;
        if (shown == most || (!printer->limit && row->total < LEAST_SHARE * first->total)) {
            left++;
            left_total += row->total;
            continue;
        }
        print_row(printer, analysis, row);
        if (!idle || printer->limit)
            print_enders(printer, analysis, waits, row, shown < FOLLOWED_ROWS);
        shown++;
    }
    if (left)
        printer_line(printer, "%8s in %zu more", units_weight(left_total, UNIT_NANOSECONDS).text, left);
    return first;
}

void waits_report(const Printer *printer, const Analysis *analysis) {
    Waits waits = waits_find(analysis, NULL);
    if (printer->json) {
        write_all(printer, analysis, &waits);
    } else if (waits.rows.count == 0) {
        parts_print_header(printer, analysis);
        printer_line(printer, "There are no waits to show.");
    } else {
        parts_print_header(printer, analysis);
        printer_line(printer, "    Time  Life   Count  Kind       %-*s  Where", THREAD_WIDTH, "Thread");
        const WaitRow *costliest = print_section(printer, analysis, &waits, false);
        print_section(printer, analysis, &waits, true);
        printer_blank(printer);
        printer_line(printer, "Life is the wait's share of its own thread's time.");
        if (costliest && *waits_describe_no_ender(analysis, costliest))
            printer_paragraph(printer, "The first wait: ", waits_describe_no_ender(analysis, costliest));
    }
    waits_free(&waits);
}
