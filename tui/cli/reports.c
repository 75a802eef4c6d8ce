// The commands that print one of the core's reports, and the checks that may follow them.
#include "core/report/reports.h"
#include "core/model/units.h"
#include "core/query/change.h"
#include "core/report/waits_report.h"
#include "loaders/annotate/listing/line_texts.h"
#include "loaders/annotate/listing/side_sources.h"
#include "tui/cli/last_runs.h"
#include "tui/cli/run.h"

#define USUAL_THRESHOLD 0.5
#define SUSPECT_SAMPLES 10 // A function that grew by fewer, and within noise, is not worth a warning.

typedef void Report(const Options *options, const Printer *printer, Analysis *analysis);

static bool check_named(const Options *options, const Analysis *analysis) {
    double named = 100 * coverage_share(&analysis->main.coverage, analysis->main.coverage.named);
    if (named + 1e-9 >= options->min_named)
        return true;
    run_say("Only %.2f%% of the profile has names, which is below --min-named %g.", named, options->min_named);
    return false;
}

// Growth is measured against the whole of the first profile, so that a small function's doubling fails nothing.
static bool has_regressed(const Options *options, const Analysis *analysis, Str what, double growth, Change change) {
    if (100 * growth <= options->fail_above * analysis->other.whole)
        return false;
    bool is_real = change > CHANGE_NOISE;
    if (is_real || options->fail_above > 0)
        run_say("%.*s grew by %s of the first profile, which is above --fail-above %g%s.", STR_ARG(what),
                units_percent(growth, analysis->other.whole).text, options->fail_above,
                is_real ? "" : " but within noise; record for longer to be sure");
    return is_real;
}

// The smallest one that is too large is named, as its callers only pass its growth on.
static bool has_subtree_regressed(const Options *options, const Analysis *analysis, const FlatRows *rows) {
    double *net_parts = change_net_parts(analysis);
    const FlatRow *smallest = NULL;
    double its_growth = 0;
    for (const FlatRow *row = rows->items; row < vec_end(rows); row++) {
        double growth = analysis_heat(analysis, row->cost).total * net_parts[row->function];
        bool is_too_large = 100 * growth > options->fail_above * analysis->other.whole;
        bool is_smaller = !smallest || row->cost.main.total < smallest->cost.main.total;
        if (is_too_large && is_smaller && change_is_growth(change_of_total(analysis, row->cost))) {
            smallest = row;
            its_growth = growth;
        }
    }
    free(net_parts);
    return smallest && has_regressed(options, analysis, smallest->name, its_growth, CHANGE_GREW);
}

static bool check_regression(const Options *options, const Analysis *analysis) {
    if (options->fail_above < 0)
        return true;
    FlatRows rows = flat_rows(analysis, GROUP_FUNCTION);
    bool failed = false;
    for (const FlatRow *row = rows.items; row < vec_end(&rows) && !failed; row++) {
        double growth = analysis_heat(analysis, row->cost).self;
        Change change = change_of_self(analysis, row->cost);
        if (change > CHANGE_NOISE || growth >= SUSPECT_SAMPLES * analysis->main.grain)
            failed = has_regressed(options, analysis, row->name, growth, change);
    }
    Costs all = analysis_cost(analysis, 0);
    failed = failed || has_subtree_regressed(options, analysis, &rows) ||
             has_regressed(options, analysis, STR("The total"), analysis_heat(analysis, all).total,
                           change_of_total(analysis, all));
    vec_free(&rows);
    return !failed;
}

static int run_report(const Options *options, Report *report, bool advice) {
    Analysis *analysis = run_analysis(options, (Detail){.inlines = options->query.inlines, .advice = advice});
    if (!analysis)
        return EXIT_FAILED;
    Printer printer = run_printer(options);
    report(options, &printer, analysis);
    fflush(printer.out);
    bool is_named = check_named(options, analysis), is_steady = check_regression(options, analysis);
    analysis_release(analysis);
    return is_named && is_steady ? EXIT_DONE : EXIT_FAILED;
}

static Direction direction_of(const Options *options) {
    return options->bottom_up ? OUTLINE_BOTTOM_UP : OUTLINE_TOP_DOWN;
}

// The findings are the explorer's, even where JSON shows the rest with every frame, and of another event.
static void print_hot(const Options *options, const Printer *printer, Analysis *analysis) {
    Query query = analysis->query;
    query.libraries = options_libraries(options, LIBRARIES_FOLD);
    if (!options->event && query.baseline == NO_ID && query.beside == NO_ID)
        query.event = findings_work_event(analysis_recording(analysis));
    Error error;
    Evidence evidence =
        evidence_gather(analysis->profile, &query, !options->event, (Evidence){analysis, NULL}, NULL, &error);
    Findings findings = evidence.work ? line_texts_rank_findings(evidence, NULL) : (Findings){0};
    report_hot(printer, analysis, direction_of(options), &findings);
    findings_free(&findings);
    if (options->load.paths.keeps_sources) {
        LineTexts kept = line_texts_read(analysis, NULL);
        line_texts_free(&kept);
    }
}

static void print_tree(const Options *options, const Printer *printer, Analysis *analysis) {
    double usual = options->json || options->limit == SIZE_MAX ? 0 : USUAL_THRESHOLD;
    report_tree(printer, analysis, direction_of(options), (options->threshold < 0 ? usual : options->threshold) / 100);
}

static void print_top(__attribute__((unused)) const Options *options, const Printer *printer, Analysis *analysis) {
    report_top(printer, analysis);
}

static void print_waits(__attribute__((unused)) const Options *options, const Printer *printer, Analysis *analysis) {
    waits_report(printer, analysis);
}

static void print_symbols(__attribute__((unused)) const Options *options, const Printer *printer, Analysis *analysis) {
    report_symbols(printer, analysis);
}

// The text is of wall time if waiting is the larger change. JSON and --fail-above keep to the usual event.
static void print_diff(const Options *options, const Printer *printer, Analysis *analysis) {
    Query query = analysis->query;
    Analysis *of_waits = NULL;
    if (!options->json && !options->event && query_follow_waits(&query, analysis_recording(analysis)))
        of_waits = analysis_run(analysis->profile, &query, NULL, NULL, &(Error){0});
    Analysis *shown = of_waits ? of_waits : analysis;
    SideSources *sources = side_sources_new(shown, NULL);
    report_diff(printer, shown, side_sources_reader(sources));
    side_sources_free(sources);
    analysis_release(of_waits);
}

// A file that holds two sides is a diff, even if the user did not ask for one.
static void print_overview(const Options *options, const Printer *printer, Analysis *analysis) {
    if (!analysis_is_diff(analysis)) {
        print_hot(options, printer, analysis);
        return;
    }
    Query query = query_copy(&analysis->query);
    query.libraries = options->query.libraries;
    Analysis *as_asked = analysis_run(analysis->profile, &query, analysis, NULL, &(Error){0});
    print_diff(options, printer, as_asked ? as_asked : analysis);
    analysis_release(as_asked);
    query_free(&query);
}

static int run_with_lines(const Options *options, Report *report) {
    Options with_lines = *options;
    with_lines.takes_two_events = true;
    with_lines.takes_work_event = !options->json;
    with_lines.query.hide_idle = with_lines.query.lines = true;
    with_lines.query.libraries = options_libraries(options, options->json ? LIBRARIES_SHOW : LIBRARIES_FOLD);
    return run_report(&with_lines, report, true);
}

// The JSON of wall time holds no CPU time, unless both events are asked for.
static int run_table(const Options *options, Report *report) {
    Options side_by_side = *options;
    side_by_side.takes_two_events = true;
    side_by_side.query.adds_cpu_time = !options->json;
    return run_report(&side_by_side, report, false);
}

int run_hot(const Options *options) {
    return run_with_lines(options, print_hot);
}

int run_tree(const Options *options) {
    return run_table(options, print_tree);
}

int run_top(const Options *options) {
    return run_table(options, print_top);
}

int run_waits(const Options *options) {
    Options of_waits = *options;
    of_waits.event = WALL_TIME_NAME;
    of_waits.query.lines = true;
    return run_report(&of_waits, print_waits, false);
}

int run_symbols(const Options *options) {
    Options of_work = *options;
    of_work.takes_work_event = !options->json;
    return run_report(&of_work, print_symbols, true);
}

int run_default(const Options *options) {
    if (options->load.diff && (options->output || options->to))
        return run_export(options);
    if (!options->json && options->fail_above < 0 && run_is_interactive())
        return run_explore(options);
    if (!options->load.diff)
        return run_with_lines(options, print_overview);
    Options with_lines = *options;
    with_lines.query.lines = true;
    return run_report(&with_lines, print_diff, false);
}

int run_diff(const Options *options) {
    if (!options->default_file)
        return run_default(options);
    Options of_last_two = *options;
    Error error = {0};
    int status = last_runs_find(&of_last_two.load.files, &error) ? run_default(&of_last_two) : run_fail(&error);
    path_list_free(&of_last_two.load.files);
    return status;
}

int run_open(const Options *options, const char *path) {
    Options reopened = *options;
    reopened.load.files = (PathList){0};
    path_list_add(&reopened.load.files, path);
    int status = run_default(&reopened);
    path_list_free(&reopened.load.files);
    return status;
}

int run_info(const Options *options) {
    Error error;
    Loader *loader = loader_new(&options->load);
    Recording *recording = loader_read_recording(loader, NULL, &error);
    loader_free(loader);
    if (!recording)
        return run_fail(&error);
    Printer printer = run_printer(options);
    report_info(&printer, recording);
    recording_release(recording);
    return EXIT_DONE;
}
