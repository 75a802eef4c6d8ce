// perfwalk annotate: one function's cost by line and by instruction.
#include "core/base/utf8.h"
#include "core/model/name_parts.h"
#include "core/model/units.h"
#include "core/query/flat.h"
#include "loaders/annotate/listing/wording.h"
#include "loaders/annotate/types/skid.h"
#include "tui/cli/annotate_json.h"
#include "tui/cli/run.h"

enum {
    MOST_CANDIDATES = 12,
    LONGEST_WHOLE_LISTING = 150,
    DEFAULT_HOT_ROWS = 25,
    CONTEXT_ROWS = 3
};

typedef enum {
    FIT_NONE,
    FIT_PART,
    FIT_TAIL, // The name without its namespaces, generics or parameters.
    FIT_WHOLE
} Fit;

// V8's tiers are one function, which each tier's own name still finds: "JS:*work /a.js:1:14", or just "*work".
static Fit fit_of_tier(Str name, const char *wanted) {
    StrBuf typed = {0}, start = {0};
    strbuf_printf(&typed, "%s%s", *wanted && strchr("~^+*", *wanted) ? "JS:" : "", wanted);
    bool fits = name_add_without_tier(&start, strbuf_str(&typed)) && str_eat(&name, strbuf_text(&start));
    strbuf_free(&typed);
    strbuf_free(&start);
    if (!fits)
        return FIT_NONE;
    return !name.len || name.ptr[0] == ' ' ? FIT_TAIL : FIT_PART;
}

static Fit fit_of(Str name, const char *wanted) {
    if (str_is(name, wanted))
        return FIT_WHOLE;
    StrBuf bare = {0};
    name_add_bare(&bare, name);
    Str rest = strbuf_str(&bare);
    bool is_tail = str_eat_suffix(&rest, wanted) && (!rest.len || str_ends(rest, "::") || str_ends(rest, "."));
    strbuf_free(&bare);
    if (is_tail)
        return FIT_TAIL;
    return str_contains(name, wanted) ? FIT_PART : fit_of_tier(name, wanted);
}

// A name may be given as MODULE!NAME. Keeps the rows that fit best, and returns how well.
static Fit keep_fitting(const Symbols *symbols, FlatRows *rows, const char *wanted) {
    Fit best = FIT_PART;
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        FlatRow row = rows->items[i];
        Str qualified = str_from(wanted);
        bool in_module = str_eat(&qualified, symbols_module(symbols, row.function)) && str_eat(&qualified, "!");
        Fit fit = fit_of(row.name, in_module ? qualified.ptr : wanted);
        if (fit > best) {
            best = fit;
            kept = 0;
        }
        if (fit == best)
            rows->items[kept++] = row;
    }
    rows->count = kept;
    return best;
}

static void list_candidates(const Analysis *analysis, const FlatRows *rows, const char *wanted) {
    run_say("%zu functions match \"%s\"; give one of these, or a part that only it has:", rows->count, wanted);
    Printer printer = {.out = stderr};
    for (size_t i = 0; i < MIN(rows->count, MOST_CANDIDATES); i++)
        printer_line(&printer, "%7s  %s!%.*s", units_percent(rows->items[i].cost.main.total, analysis->main.whole).text,
                     symbols_module(analysis_symbols(analysis), rows->items[i].function), STR_ARG(rows->items[i].name));
    if (rows->count > MOST_CANDIDATES)
        printer_line(&printer, "         and %zu more", rows->count - MOST_CANDIDATES);
}

// Says why, if it returns NO_ID.
static FunctionId choose_function(const Analysis *analysis, const char *wanted) {
    FlatRows rows = flat_rows(analysis, GROUP_FUNCTION);
    flat_sort(analysis, &rows, SORT_TOTAL);
    Fit fit = keep_fitting(analysis_symbols(analysis), &rows, wanted);
    bool is_clear = rows.count == 1 || fit == FIT_WHOLE;
    FunctionId chosen = is_clear ? rows.items[0].function : NO_ID;
    if (!rows.count)
        run_say("no function with samples matches \"%s\"; perfwalk top lists them", wanted);
    else if (chosen == NO_ID)
        list_candidates(analysis, &rows, wanted);
    else if (rows.count > 1)
        run_say("%zu modules have this function; showing the costliest. Choose another as MODULE!%s", rows.count,
                wanted);
    vec_free(&rows);
    return chosen;
}

// The hottest rows with those around them, and every heading.
static bool *choose_rows(const Listing *listing, size_t limit) {
    bool whole = limit ? limit >= listing->count : listing->count <= LONGEST_WHOLE_LISTING;
    IdVec hottest = listing_hottest(listing);
    bool *chosen = memory_zeroed(listing->count, sizeof *chosen);
    for (size_t i = 0; i < MIN(hottest.count, limit ? limit : DEFAULT_HOT_ROWS); i++) {
        size_t row = hottest.items[i];
        for (size_t near = row - MIN(row, CONTEXT_ROWS); near <= row + CONTEXT_ROWS && near < listing->count; near++)
            chosen[near] = true;
    }
    bool wanted_below = false;
    for (size_t i = listing->count; i-- > 0;) {
        bool is_heading = listing->items[i].kind == LISTING_FILE || listing->items[i].kind == LISTING_BODY;
        if (whole || !hottest.count || (is_heading && wanted_below))
            chosen[i] = true;
        if (is_heading)
            wanted_below = false;
        else if (chosen[i])
            wanted_below = true;
    }
    vec_free(&hottest);
    return chosen;
}

static void add_heat(const Annotation *annotation, Heat heat, StrBuf *line) {
    double whole = heat_total(annotation->heat);
    strbuf_printf(line, "%6s ", heat.self > 0 ? units_percent(heat.self, whole).text : "");
    if (annotation->heat.calls > 0)
        strbuf_printf(line, "%6s ", heat.calls > 0 ? units_percent(heat.calls, whole).text : "");
}

static void print_row(const Printer *printer, const Annotation *annotation, const ListingRow *row, size_t margin) {
    StrBuf line = {0};
    add_heat(annotation, row->heat, &line);
    size_t taken = line.len + margin + 3;
    Room room = {printer->width ? MAX(printer->width, taken + REMARK_COLUMN) - taken : 0, printer->ascii};
    RowWords words = {0};
    wording_row(annotation, row, room, &words);
    strbuf_printf(&line, " %*s  %s", (int)margin, strbuf_text(&words.margin), strbuf_text(&words.text));
    if (words.remark.len) {
        strbuf_repeat(&line, ' ', REMARK_COLUMN - MIN(utf8_width(strbuf_str(&words.text)), REMARK_COLUMN - 2));
        strbuf_add(&line, strbuf_str(&words.remark));
    }
    printer_line(printer, "%.*s",
                 STR_ARG(printer->width ? utf8_head(strbuf_str(&line), printer->width) : strbuf_str(&line)));
    row_words_free(&words);
    strbuf_free(&line);
}

static void print_left_out(const Printer *printer, const Annotation *annotation, Heat heat, size_t count) {
    StrBuf line = {0};
    add_heat(annotation, heat, &line);
    printer_line(printer, "%s ... %zu more row%s", strbuf_text(&line), count, count == 1 ? "" : "s");
    strbuf_free(&line);
}

static void print_listing(const Printer *printer, const Annotation *annotation, const Listing *listing) {
    bool *chosen = choose_rows(listing, printer->limit), whole = true;
    size_t margin = wording_margin_width(annotation, listing), skipped = 0;
    Heat left_out = {0, 0};
    printer_blank(printer);
    printer_line(printer, "  Self%s", annotation->heat.calls > 0 ? "  Calls" : "");
    for (size_t i = 0; i < listing->count; i++) {
        if (chosen[i]) {
            print_row(printer, annotation, &listing->items[i], margin);
            continue;
        }
        skipped++;
        left_out = (Heat){left_out.self + listing->items[i].heat.self, left_out.calls + listing->items[i].heat.calls};
        if (i + 1 == listing->count || chosen[i + 1]) {
            print_left_out(printer, annotation, left_out, skipped);
            left_out = (Heat){0, 0};
            skipped = 0;
        }
        whole = false;
    }
    if (!whole)
        printer_line(printer, "--limit %zu shows every row.", listing->count);
    free(chosen);
}

static void print_reasons(const Printer *printer, const Annotation *annotation) {
    bool told[UNTYPED_COUNT] = {[UNTYPED_NONE] = true};
    for (size_t i = 0; i < annotation->instructions.count; i++) {
        const CodeInstruction *instruction = &annotation->instructions.items[i];
        Untyped reason = instruction->data.reason;
        if (told[reason] || (instruction->data.weight <= 0 && reason != UNTYPED_ARCHITECTURE))
            continue;
        told[reason] = true;
        char *text = memory_printf("(%s) %s", untyped_label(reason), untyped_advice(reason));
        printer_blank(printer);
        printer_paragraph(printer, "", text);
        free(text);
    }
}

static void print_annotation(const Printer *printer, const Annotation *annotation, Show wanted) {
    StrBuf cost = {0};
    wording_cost(annotation, &cost);
    printer_line(printer, "%s  %s", annotation->name, annotation->module);
    printer_line(printer, "%s.", strbuf_text(&cost));
    strbuf_free(&cost);
    for (size_t i = 0; i < annotation->notes.count; i++)
        printer_paragraph(printer, "", annotation->notes.items[i]);
    if (annotation->estimated)
        printer_paragraph(printer, "", skid_caveat(analysis_event(annotation->analysis)));
    Listing listing = listing_make(annotation, listing_possible(annotation, wanted));
    if (listing.count)
        print_listing(printer, annotation, &listing);
    print_reasons(printer, annotation);
    vec_free(&listing);
}

int run_annotate(const Options *options) {
    Show show = options->show ? SHOW_SOURCE : SHOW_BOTH;
    while (options->show && show < SHOW_ASSEMBLY && strcmp(options->show, show_name(show)) != 0)
        show++;
    Analysis *analysis = run_analysis(options, (Detail){.inlines = true});
    if (!analysis)
        return EXIT_FAILED;
    Subject subject = {.function = choose_function(analysis, options->function)};
    Annotation *annotation = subject.function == NO_ID ? NULL : annotation_make(analysis, &subject, NULL);
    Printer printer = run_printer(options);
    if (annotation && printer.json)
        annotate_print_json(printer.out, annotation);
    else if (annotation)
        print_annotation(&printer, annotation, show);
    int status = annotation ? EXIT_DONE : EXIT_FAILED;
    annotation_free(annotation);
    analysis_release(analysis);
    return status;
}
