// perfwalk types: the cost by data type, the layouts of the costliest, and why the rest has no type.
#include "core/model/units.h"
#include "core/report/describe.h"
#include "loaders/annotate/listing/wording.h"
#include "loaders/annotate/types/skid.h"
#include "tui/cli/annotate_json.h"
#include "tui/cli/run.h"

enum {
    DEFAULT_TYPES = 10,
    FIELDS_PER_TYPE = 5,
    LAYOUTS = 3,
    COST_COLUMNS = 22
};

static Figure share(const TypeProfile *profile, double weight) {
    return weight > 0 ? units_percent(weight, profile->analysis->main.whole) : (Figure){""};
}

static void add_costs(const TypeProfile *profile, double weight, double writes, StrBuf *line) {
    strbuf_printf(line, "%6s %6s %6s  ", share(profile, weight).text, share(profile, weight - writes).text,
                  share(profile, writes).text);
}

// Adds a name that is to leave `reserved` columns of the line free.
static void add_name(const Printer *printer, const char *name, size_t reserved, StrBuf *line) {
    size_t taken = line->len + reserved;
    Room room = {printer->width ? MAX(printer->width, taken + COST_COLUMNS) - taken : 0, printer->ascii};
    wording_field(name, "", "", room, line);
}

static void print_field(const Printer *printer, const TypeProfile *profile, const FieldCost *field) {
    StrBuf line = {0}, after = {0};
    add_costs(profile, field->weight, field->writes, &line);
    if (field->path[0])
        strbuf_printf(&line, "  .%s +0x%llx  in ", field->path, (unsigned long long)field->offset);
    else
        strbuf_printf(&line, "  %s  in ", wording_variable(field->variable));
    const Site *site = &field->sites.items[0];
    if (site->line)
        strbuf_printf(&after, " %.*s:%u", STR_ARG(str_basename(str_from(site->file))), site->line);
    if (field->sites.count > 1)
        strbuf_printf(&after, " (+%zu)", field->sites.count - 1);
    add_name(printer, symbols_name(analysis_symbols(profile->analysis), site->function), after.len, &line);
    printer_line(printer, "%s%s", strbuf_text(&line), strbuf_text(&after));
    strbuf_truncate(&after, 0);
    memory_cost_describe(&field->memory, &after);
    if (after.len)
        printer_line(printer, "%*s    %s", COST_COLUMNS, "", strbuf_text(&after));
    strbuf_free(&after);
    strbuf_free(&line);
}

static void print_type(const Printer *printer, const TypeProfile *profile, const TypeCost *type) {
    StrBuf line = {0};
    add_costs(profile, type->weight, type->writes, &line);
    add_name(printer, type->name, 0, &line);
    printer_line(printer, "%s", strbuf_text(&line));
    strbuf_free(&line);
    for (size_t i = 0; i < MIN(type->fields.count, FIELDS_PER_TYPE); i++)
        print_field(printer, profile, &profile->fields.items[type->fields.items[i]]);
    if (type->fields.count > FIELDS_PER_TYPE)
        printer_line(printer, "%*s  and %zu more", COST_COLUMNS, "", type->fields.count - FIELDS_PER_TYPE);
}

static void print_ranking(const Printer *printer, const TypeProfile *profile, size_t count) {
    printer_blank(printer);
    printer_line(printer, " Share  Reads Writes  Type, and its fields");
    double rest = 0;
    for (size_t i = 0; i < profile->types.count; i++) {
        if (i < count)
            print_type(printer, profile, &profile->types.items[i]);
        else
            rest += profile->types.items[i].weight;
    }
    if (count < profile->types.count)
        printer_line(printer, "%6s %13s  %zu more types; --limit shows them", share(profile, rest).text, "",
                     profile->types.count - count);
}

static void print_layout_row(const Printer *printer, const TypeProfile *profile, const LayoutRow *row) {
    StrBuf line = {0};
    strbuf_printf(&line, "%6s %6s %7llu ", share(profile, row->reads).text, share(profile, row->writes).text,
                  (unsigned long long)row->offset);
    if (row->kind == LAYOUT_CACHE_LINE)
        strbuf_printf(&line, "        --- cache line %llu", (unsigned long long)(row->offset / CACHE_LINE_SIZE));
    else
        strbuf_printf(&line, "%6llu  %*s%s", (unsigned long long)row->size, (int)row->depth * 2, "",
                      row->kind == LAYOUT_HOLE ? "(hole)" : row->name);
    if (row->type[0]) {
        strbuf_add_text(&line, ": ");
        add_name(printer, row->type, 0, &line);
    }
    printer_line(printer, "%s", strbuf_text(&line));
    strbuf_free(&line);
}

static void print_layouts(const Printer *printer, const TypeProfile *profile, size_t count) {
    for (size_t i = 0, shown = 0; i < count && (printer->limit || shown < LAYOUTS); i++) {
        const TypeCost *type = &profile->types.items[i];
        if (!type->layout.count)
            continue;
        shown++;
        StrBuf name = {0};
        add_name(printer, type->name, COST_COLUMNS, &name);
        printer_blank(printer);
        printer_line(printer, "%s, %s bytes", strbuf_text(&name), units_count(type->size).text);
        printer_line(printer, " Reads Writes  Offset   Size  Field");
        for (size_t row = 0; row < type->layout.count; row++)
            print_layout_row(printer, profile, &type->layout.items[row]);
        strbuf_free(&name);
    }
}

static void print_reasons(const Printer *printer, const TypeProfile *profile) {
    Untyped reasons[UNTYPED_COUNT];
    size_t count = type_profile_reasons(profile, reasons);
    if (count) {
        printer_blank(printer);
        printer_line(printer, "Without a type");
    }
    for (size_t i = 0; i < count; i++) {
        const UntypedCost *cost = &profile->untyped[reasons[i]];
        FunctionId function = cost->sites.items[0].function;
        const char *module = symbols_module(analysis_symbols(profile->analysis), function);
        StrBuf line = {0};
        strbuf_printf(&line, "%6s  %s, as in ", share(profile, cost->weight).text, untyped_label(reasons[i]));
        add_name(printer, symbols_name(analysis_symbols(profile->analysis), function), strlen(module) + 2, &line);
        printer_line(printer, "%s  %s", strbuf_text(&line), module);
        printer_paragraph(printer, "        ", untyped_advice(reasons[i]));
        strbuf_free(&line);
    }
}

static void print_types(const Printer *printer, const TypeProfile *profile) {
    StrBuf text = {0};
    describe_event(profile->analysis, &text);
    printer_line(printer, "%s", strbuf_text(&text));
    strbuf_truncate(&text, 0);
    type_profile_describe(profile, &text);
    printer_paragraph(printer, "", strbuf_text(&text));
    strbuf_free(&text);
    if (profile->estimated)
        printer_paragraph(printer, "", skid_caveat(analysis_event(profile->analysis)));
    if (profile->caution)
        printer_paragraph(printer, "", profile->caution);
    size_t count = MIN(profile->types.count, printer->limit ? printer->limit : DEFAULT_TYPES);
    if (count)
        print_ranking(printer, profile, count);
    print_layouts(printer, profile, count);
    print_reasons(printer, profile);
}

int run_types(const Options *options) {
    Analysis *analysis = run_analysis(options, (Detail){.inlines = true});
    if (!analysis)
        return EXIT_FAILED;
    if (!analysis_traits(analysis)->rows_are_calls) {
        run_say(
            "this is a Rust build, which has no instructions and so no data types; `perfwalk crates` reports on it");
        analysis_release(analysis);
        return EXIT_FAILED;
    }
    TypeProfile *profile = type_profile_make(analysis, NULL);
    Printer printer = run_printer(options);
    if (printer.json)
        types_print_json(printer.out, profile);
    else
        print_types(&printer, profile);
    type_profile_free(profile);
    analysis_release(analysis);
    return EXIT_DONE;
}
