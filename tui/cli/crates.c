// perfwalk crates: a Rust build's units, slowest first.
#include "core/base/utf8.h"
#include "core/model/units.h"
#include "core/report/json.h"
#include "loaders/formats/formats.h"
#include "loaders/formats/rustc/rustc.h"
#include "loaders/formats/rustc/units/labels.h"
#include "loaders/formats/rustc/units/time_line.h"
#include "loaders/input/lines.h"
#include "loaders/input/remote.h"
#include "tui/cli/crates_findings.h"
#include "tui/cli/run.h"

#define WIDE 100             // A narrower table has room for three columns of figures.
#define LAST_COLUMN_WIDTH 18 // The least, with the gap before it.
#define WIDEST_LABEL 48
#define NARROWEST 60

typedef struct {
    const CompileUnit *unit;
    const char *label;
    bool is_guess;
    uint32_t job; // Or NO_ID.
} Row;

typedef struct {
    const RustBuild *build;
    VEC(Row) rows; // Slowest first.
    UnitLabels *labels;
    CriticalPath path;
    double total;
    bool has_cpu;
    bool has_rivals; // The last column then lists other candidates, and otherwise the slowest pass.
    bool has_guesses;
    size_t label_width; // With room for the mark of a guess.
} Table;

static int compare_rows(const void *left, const void *right) {
    const CompileUnit *a = ((const Row *)left)->unit, *b = ((const Row *)right)->unit;
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a, b);
}

static Table table_make(RustBuild *build, uint32_t run) {
    Table table = {
        .build = build, .label_width = strlen("Unit"), .labels = labels_make(build), .path = critical_path_find(build)};
    uint32_t *jobs = build_jobs_of_units(build);
    for (size_t i = 0; i < build->units.count; i++) {
        Row row = {&build->units.items[i], build_text(build, table.labels[i].unit), !build->units.items[i].exact,
                   jobs[i]};
        if (row.unit->run != run)
            continue;
        vec_push(&table.rows, row);
        table.has_rivals |= labels_count_rivals(row.unit) > 0;
        if (row.job != NO_ID && build->jobs.items[row.job].cpu != TIME_UNKNOWN)
            table.has_cpu = true;
        table.has_guesses |= row.is_guess;
        table.total += (double)row.unit->total;
        table.label_width = MAX(table.label_width, utf8_width(str_from(row.label)) + (row.is_guess ? 2 : 0));
    }
    free(jobs);
    vec_sort(&table.rows, compare_rows);
    return table;
}

// The pass with the most time of its own.
static const char *slowest_pass(const RustBuild *build, const CompileUnit *unit) {
    double *own = memory_zeroed(unit->passes.count, sizeof *own), most = 0;
    StrId slowest = 0;
    for (size_t i = 0; i < unit->passes.count; i++) {
        const Pass *pass = &unit->passes.items[i];
        if (pass->parallel || pass_has(pass, PASS_TOTAL))
            continue;
        own[i] += (double)pass->duration;
        if (pass->parent != NO_ID)
            own[pass->parent] -= (double)pass->duration;
        if (own[i] > most) {
            most = own[i];
            slowest = pass->name;
        }
    }
    free(own);
    return build_text(build, slowest);
}

// Adds the text within `width` columns, ending in ".." if it had to be cut.
static void add_fitted(StrBuf *line, Str text, size_t width) {
    bool fits = utf8_width(text) <= width;
    strbuf_add(line, fits ? text : utf8_head(text, width - 2));
    strbuf_add_text(line, fits ? "" : "..");
}

// Adds the label, padded to `width`. One that is wider is cut only if `cut` says so.
static void add_label(StrBuf *line, Row row, size_t width, bool cut) {
    size_t from = line->len;
    strbuf_add_text(line, row.is_guess ? "? " : "");
    add_fitted(line, str_from(row.label), cut ? width - (line->len - from) : SIZE_MAX);
    strbuf_repeat(line, ' ', width - MIN(width, utf8_width(str_skip(strbuf_str(line), from))));
}

static void add_rivals(const Table *table, const CompileUnit *unit, size_t width, StrBuf *line) {
    StrBuf rivals = {0};
    for (size_t limit = labels_count_rivals(unit);; limit--) {
        strbuf_truncate(&rivals, 0);
        labels_add_rivals(table->build, unit, limit, &rivals);
        bool fits = rivals.len > 0 && rivals.len <= width;
        if (fits || limit == 0)
            break;
    }
    strbuf_add(line, strbuf_str(&rivals));
    strbuf_free(&rivals);
}

static Figure time_or_dash(int64_t time) {
    return time == TIME_UNKNOWN ? (Figure){"-"} : units_weight((double)time, UNIT_NANOSECONDS);
}

// Adds the columns before the label: a row's, or without one their headings.
static void add_figures(const Table *table, const Printer *printer, const Row *row, StrBuf *line) {
    bool roomy = !printer->width || printer->width >= WIDE, has_slack = table->path.steps.count > 0;
    int64_t total = 0, memory = 0;
    Figure cpu = {"-"}, slack = {"-"};
    if (row) {
        total = row->unit->total;
        memory = unit_peak_memory(row->unit);
    }
    if (row && row->job != NO_ID) {
        const JobStanding *standing = &table->path.jobs[row->job];
        cpu = time_or_dash(table->build->jobs.items[row->job].cpu);
        slack = standing->step != NO_ID ? (Figure){"critical"} : time_or_dash(standing->slack);
    }
    const struct {
        const char *heading;
        int width;
        bool shown;
        Figure figure;
    } columns[] = {
        {"Total", 8, true, time_or_dash(total)},
        {"Share", 6, roomy || !table->has_cpu, units_percent((double)total, table->total)},
        {"CPU", 8, table->has_cpu, cpu},
        {table->build->needs_complete ? "Slack" : "Slack <=", 8, has_slack, slack},
        {"Memory", 8, roomy || !has_slack, memory ? units_weight((double)memory, UNIT_BYTES) : (Figure){"-"}}};
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (columns[i].shown)
            strbuf_printf(line, "%*s  ", columns[i].width, row ? columns[i].figure.text : columns[i].heading);
}

static void print_row(const Table *table, const Printer *printer, Row row, size_t label_width) {
    StrBuf line = {0};
    add_figures(table, printer, &row, &line);
    size_t rest = printer->width ? MAX(printer->width, NARROWEST) - line.len - label_width - 2 : SIZE_MAX;
    add_label(&line, row, label_width, printer->width > 0);
    strbuf_add_text(&line, "  ");
    if (table->has_rivals)
        add_rivals(table, row.unit, rest, &line);
    else
        add_fitted(&line, str_from(slowest_pass(table->build, row.unit)), rest);
    while (line.ptr[line.len - 1] == ' ')
        strbuf_truncate(&line, line.len - 1);
    printer_line(printer, "%s", strbuf_text(&line));
    strbuf_free(&line);
}

static void print_text(const Table *table, const Printer *printer) {
    size_t count = table->rows.count, shown = printer->limit ? MIN(printer->limit, count) : count;
    StrBuf headings = {0};
    add_figures(table, printer, NULL, &headings);
    size_t room = printer->width ? MAX(printer->width, NARROWEST) - headings.len - LAST_COLUMN_WIDTH : WIDEST_LABEL;
    size_t label_width = MIN(table->label_width, room);
    StrBuf title = {0};
    strbuf_printf(&title, "%s unit%s, %s in all", units_count(count).text, count == 1 ? "" : "s",
                  units_weight(table->total, UNIT_NANOSECONDS).text);
    if (table->build->elapsed)
        strbuf_printf(&title, ", %s elapsed", time_or_dash(table->build->elapsed).text);
    if (table->has_guesses)
        strbuf_printf(&title, "; ? marks an inferred name");
    printer_line(printer, "%s", strbuf_text(&title));
    strbuf_free(&title);
    printer_blank(printer);
    printer_line(printer, "%s%-*s  %s", strbuf_text(&headings), (int)label_width, "Unit",
                 table->has_rivals ? "Could also be" : "Slowest pass");
    strbuf_free(&headings);
    for (size_t i = 0; i < shown; i++)
        print_row(table, printer, table->rows.items[i], label_width);
    if (shown < count)
        printer_line(printer, "and %s more", units_count(count - shown).text);
    crates_findings_print(printer, table->build, &table->path, table->labels + table->build->units.count);
}

static void write_name(JsonWriter *json, const char *key, const RustBuild *build, StrId name) {
    jsonw_text(json, key, name ? build_text(build, name) : NULL);
}

static void write_figure(JsonWriter *json, const char *key, int64_t figure, bool known) {
    if (known)
        jsonw_integer(json, key, (uint64_t)figure);
    else
        jsonw_null(json, key);
}

static bool owner_is_certain(const CompileUnit *unit, const Pass *pass) {
    return unit->exact && !pass->has_twin;
}

static void write_lines(JsonWriter *json, const char *key, const CompileUnit *unit, bool only_uncertain) {
    jsonw_begin_array(json, key);
    for (size_t i = 0; i < unit->passes.count; i++) {
        const Pass *pass = &unit->passes.items[i];
        if (pass->line && !(only_uncertain && owner_is_certain(unit, pass)))
            jsonw_integer(json, NULL, pass->line);
    }
    jsonw_end_array(json);
}

static void write_job(JsonWriter *json, const Table *table, uint32_t job) {
    int64_t cpu = job == NO_ID ? TIME_UNKNOWN : table->build->jobs.items[job].cpu;
    int64_t slack = job == NO_ID ? TIME_UNKNOWN : table->path.jobs[job].slack;
    write_figure(json, "cpu", cpu, cpu != TIME_UNKNOWN);
    write_figure(json, "slack", slack, slack != TIME_UNKNOWN);
    IdVec dependents = job == NO_ID ? (IdVec){0} : critical_path_dependents(&table->path, table->build, job);
    jsonw_begin_array(json, "pulled_in_by");
    for (size_t i = 0; i < dependents.count; i++)
        write_name(json, NULL, table->build, dependents.items[i]);
    jsonw_end_array(json);
    vec_free(&dependents);
}

static void write_unit(JsonWriter *json, const Table *table, Row row) {
    const RustBuild *build = table->build;
    const CompileUnit *unit = row.unit;
    jsonw_begin_object(json, NULL);
    write_name(json, "package", build, unit->name.package);
    write_name(json, "version", build, unit->name.version);
    jsonw_text(json, "kind", unit_kind_name(unit->name.kind));
    write_name(json, "target", build, unit->name.target);
    jsonw_text(json, "label", row.label);
    jsonw_text(json, "attribution", unit->exact ? "exact" : "inferred");
    jsonw_begin_array(json, "candidates");
    for (size_t i = 0; i < unit->candidates.count; i++)
        write_name(json, NULL, build, unit->candidates.items[i]);
    jsonw_end_array(json);
    write_figure(json, "start", unit->start, unit->start != TIME_UNKNOWN);
    jsonw_integer(json, "total", (uint64_t)unit->total);
    write_figure(json, "memory", unit_peak_memory(unit), unit_peak_memory(unit) != 0);
    write_job(json, table, row.job);
    jsonw_bool(json, "member", unit->member);
    jsonw_bool(json, "finished", unit->finished);
    jsonw_bool(json, "failed", unit->failed);
    jsonw_bool(json, "replayed", unit->replayed);
    write_lines(json, "lines", unit, false);
    write_lines(json, "uncertain_lines", unit, true);
    jsonw_end_object(json);
}

static void print_json(const Table *table, const Printer *printer) {
    JsonWriter json = {.out = printer->out};
    jsonw_begin_object(&json, NULL);
    jsonw_text(&json, "unit", unit_name(UNIT_NANOSECONDS));
    jsonw_number(&json, "total", table->total);
    write_figure(&json, "elapsed", table->build->elapsed, table->build->elapsed != 0);
    jsonw_begin_array(&json, "units");
    for (size_t i = 0; i < table->rows.count && (!printer->limit || i < printer->limit); i++)
        write_unit(&json, table, table->rows.items[i]);
    jsonw_end_array(&json);
    crates_findings_write(&json, table->build, &table->path, table->labels + table->build->units.count, printer->limit);
    jsonw_begin_array(&json, "notes");
    for (size_t i = 0; i < table->build->notes.count; i++)
        write_name(&json, NULL, table->build, table->build->notes.items[i]);
    jsonw_end_array(&json);
    jsonw_end_object(&json);
}

// Tabs are kept, since one parts a pass's name from its figures.
static void print_log_line(const Printer *printer, Str line) {
    StrBuf inert = {0};
    while (line.len) {
        utf8_add_inert(&inert, str_cut(&line, '\t'), printer->ascii);
        strbuf_add_char(&inert, line.len ? '\t' : '\n');
    }
    fputs(strbuf_text(&inert), printer->out);
    strbuf_free(&inert);
}

// The rows that stand before the lines of a log.
typedef struct {
    VEC(Row) rows;
    IdMap row_of_line;
    size_t width;
    size_t twins; // Lines of exact units whose owner is a guess.
} Tags;

static Tags tags_make(const Table *table) {
    Tags tags = {0};
    for (size_t i = 0; i < table->rows.count; i++) {
        Row row = table->rows.items[i];
        size_t width = utf8_width(str_from(row.label));
        for (size_t j = 0; j < row.unit->passes.count; j++) {
            const Pass *pass = &row.unit->passes.items[j];
            row.is_guess = !owner_is_certain(row.unit, pass);
            if (pass->has_twin)
                tags.twins++;
            tags.width = MIN(MAX(tags.width, width + (row.is_guess ? 2 : 0)), WIDEST_LABEL);
            idmap_set(&tags.row_of_line, pass->line, (uint32_t)tags.rows.count);
            vec_push(&tags.rows, row);
        }
    }
    return tags;
}

static bool print_tagged(RustBuild *build, const Table *table, const Printer *printer, const Input *input,
                         Error *error) {
    Tags tags = tags_make(table);
    if (tags.twins)
        build_note(build,
                   "Lines marked ? because another unit may have printed the very same text there: %zu. Each unit's "
                   "own figures are exact.",
                   tags.twins);
    Lines lines = lines_open(input, NULL);
    StrBuf scratch = {0}, tagged = {0};
    for (Str line; lines_next(&lines, &line);) {
        uint32_t row = idmap_get(&tags.row_of_line, lines.number);
        strbuf_truncate(&tagged, 0);
        if (row < tags.rows.count)
            add_label(&tagged, tags.rows.items[row], tags.width, false);
        else
            strbuf_repeat(&tagged, ' ', tags.width);
        strbuf_add_text(&tagged, " | ");
        strbuf_add(&tagged, time_line_clean(line, &scratch));
        print_log_line(printer, strbuf_str(&tagged));
    }
    strbuf_free(&scratch);
    strbuf_free(&tagged);
    vec_free(&tags.rows);
    idmap_free(&tags.row_of_line);
    return lines_close(&lines, NULL, error);
}

static bool choose_run(const RustBuild *build, const char *event, uint32_t *run, Error *error) {
    for (*run = 0; *run < MAX(build->runs.count, 1); ++*run) {
        char *name = build_run_name(*run);
        bool chosen = !event || strcmp(name, event) == 0;
        free(name);
        if (chosen)
            return true;
    }
    return error_set(error, "`perfwalk info` lists the builds", "there is no build called '%s'", event);
}

static bool print_build(const Options *options, RustBuild *build, const Input *input, Error *error) {
    uint32_t run;
    if (!choose_run(build, options->event, &run, error))
        return false;
    Printer printer = run_printer(options);
    Table table = table_make(build, run);
    bool printed = true;
    if (options->json)
        print_json(&table, &printer);
    else if (options->tag)
        printed = print_tagged(build, &table, &printer, input, error);
    else
        print_text(&table, &printer);
    vec_free(&table.rows);
    free(table.labels);
    critical_path_free(&table.path);
    fflush(printer.out);
    if (filter_is_active(&options->query.filter) || options->query.transforms.count)
        run_say("filters do not apply to this report, which lists whole units; `perfwalk tree` takes them");
    if (input->note)
        run_say("%s", input->note);
    for (size_t i = 0; i < build->notes.count; i++)
        run_say("%s", build_text(build, build->notes.items[i]));
    return printed;
}

// A log whose time lines come late may pass for collapsed stacks, so a format that only may fit does not count.
static bool is_other_profile(const Format *format, const Input *input) {
    bool is_build = format == &time_passes_format || format == &cargo_target_format ||
                    format == &cargo_timings_format || format == &cargo_record_format || format == &self_profile_format;
    return format && !is_build && format->sniff(input) > SNIFF_MAYBE;
}

static bool report_input(const Options *options, const Input *input, Error *error) {
    const Format *format = options->load.format ? formats_find(options->load.format) : formats_recognise(input);
    if (is_other_profile(format, input))
        return error_set(error, "open it without `crates`, or add --format time-passes",
                         "this is a profile in the format %s, not a Rust build", format->name);
    bool is_record =
        format == &cargo_timings_format || format == &cargo_record_format || format == &self_profile_format;
    if (options->tag && (input->is_directory || is_record))
        return error_set(error, "name the build's log, and any directory with --target-dir", "--tag needs a log");
    RustBuild build = {0};
    bool done = rustc_read(&build, format, input, &options->load, NULL, error) && input_intact(input, error) &&
                print_build(options, &build, input, error);
    build_free(&build);
    return done;
}

int crates_report(const Options *options, const char *path) {
    Error error = {0};
    Input *input = remote_open_anywhere(path, NULL, NULL, NULL, &error);
    if (!input)
        return run_fail(&error);
    bool done = report_input(options, input, &error) || error_in_file(&error, input->name);
    input_close(input);
    return done ? EXIT_DONE : run_fail(&error);
}

int run_crates(const Options *options) {
    return crates_report(options, options->load.files.items[0]);
}
