#include "tui/cli/run.h"

#include "core/findings/findings.h"
#include "loaders/binaries/fetch/fetch.h"

#include <fcntl.h>
#include <langinfo.h>
#include <sys/ioctl.h>
#include <unistd.h>

void run_say(const char *format, ...) {
    StrBuf text = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&text, format, arguments);
    va_end(arguments);
    printer_paragraph(&(Printer){.out = stderr}, "perfwalk: ", strbuf_text(&text));
    strbuf_free(&text);
}

int run_fail(const Error *error) {
    StrBuf text = {0};
    error_describe(error, &text);
    run_say("%s", strbuf_text(&text));
    strbuf_free(&text);
    return EXIT_FAILED;
}

Printer run_printer(const Options *options) {
    enum {
        USUAL_WIDTH = 80
    };
    Printer printer = {.out = stdout, .ascii = options->ascii, .json = options->json, .limit = options->limit};
    struct winsize size;
    if (isatty(STDOUT_FILENO))
        printer.width = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_WIDTH;
    if (printer.width && strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
        printer.ascii = true;
    return printer;
}

bool run_is_interactive(void) {
    if (!isatty(STDOUT_FILENO))
        return false;
    int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    if (terminal >= 0)
        close(terminal);
    return terminal >= 0 || isatty(STDIN_FILENO);
}

static Analysis *analyse(const Options *options, Profile *profile, Error *error) {
    Query query = query_copy(&options->query);
    bool found = query_name_event(&query, profile->recording, options->event, options->load.diff, error);
    if (options->takes_work_event && !options->event && query.baseline == NO_ID && query.beside == NO_ID)
        query.event = findings_work_event(profile->recording);
    if (found && query.beside != NO_ID && !options->takes_two_events)
        found =
            error_set(error, "tree, top, hot and the explorer show two side by side", "this command takes one event");
    Analysis *analysis = found ? analysis_run(profile, &query, NULL, NULL, error) : NULL;
    query_free(&query);
    return analysis;
}

static Analysis *read_and_analyse(const Options *options, Loader *loader, Detail detail, Error *error) {
    Profile *profile = loader_read(loader, detail, NULL, error);
    Analysis *analysis = profile ? analyse(options, profile, error) : NULL;
    profile_release(profile);
    return analysis;
}

// Takes over the analysis, and returns the one with all that could be fetched.
static Analysis *fetch_missing(const Options *options, Loader *loader, Analysis *analysis, Detail detail,
                               Error *error) {
    Servers servers = servers_asked_for(&options->load.files, options->debuginfod, &options->symbol_servers);
    if (options->debuginfod && !str_trim(str_from(getenv("DEBUGINFOD_URLS"))).len)
        run_say("Nothing was fetched by debuginfod: DEBUGINFOD_URLS names no server.");
    StrBuf text = {0};
    servers_describe(&servers, &text);
    if (servers.count && isatty(STDERR_FILENO))
        run_say("Fetching what is missing from %s; Ctrl-C stops.", strbuf_text(&text));
    Fetcher *fetcher = fetcher_new(&servers, NO_ID);
    while (text.len && analysis && fetcher_run(fetcher, analysis, false, NULL)) {
        analysis_release(analysis);
        analysis = read_and_analyse(options, loader, detail, error);
    }
    strbuf_truncate(&text, 0);
    fetcher_describe(fetcher, false, &text);
    for (Str rest = strbuf_str(&text); rest.len;) {
        Str line = str_cut(&rest, '\n');
        run_say("%.*s", STR_ARG(line));
    }
    strbuf_free(&text);
    fetcher_free(fetcher);
    return analysis;
}

static void say_other_events(const Analysis *analysis) {
    enum {
        MOST_NAMED = 4
    };
    const Recording *recording = analysis_recording(analysis);
    StrBuf others = {0};
    for (size_t id = 0, count = 0; id < recording->events.count && count <= MOST_NAMED; id++) {
        const Event *event = &recording->events.items[id];
        if (id == analysis->query.event || id == analysis->query.beside || !event->count)
            continue;
        strbuf_add_text(&others, count ? ", " : "");
        strbuf_add_text(&others, count < MOST_NAMED ? recording_text(recording, event->name) : "and more");
        count++;
    }
    if (others.len)
        run_say("This is the event %s; --event shows the others: %s.",
                recording_text(recording, analysis_event(analysis)->name), strbuf_text(&others));
    strbuf_free(&others);
}

static void say_notes(const Options *options, const Analysis *analysis) {
    const Recording *recording = analysis_recording(analysis);
    for (size_t i = 0; i < recording->notes.count; i++) {
        const char *note = recording_text(recording, recording->notes.items[i]);
        if (!str_contains(options->said, note))
            run_say("%s", note);
    }
    if (!options->event && analysis_comparison(analysis)->can_switch_event)
        say_other_events(analysis);
    for (size_t i = 0; i < analysis->query.transforms.count; i++)
        if (analysis_matches_nothing(analysis, i))
            run_say("No function matches '%s'.", analysis->query.transforms.items[i].name);
    if (analysis->main.unfiltered > 0 && analysis_selected(analysis) == 0)
        run_say("The filters leave no samples.");
}

Analysis *run_analysis(const Options *options, Detail detail) {
    Error error;
    Loader *loader = loader_new(&options->load);
    Analysis *analysis = read_and_analyse(options, loader, detail, &error);
    if (analysis)
        analysis = fetch_missing(options, loader, analysis, detail, &error);
    loader_free(loader);
    if (analysis)
        say_notes(options, analysis);
    else
        run_fail(&error);
    return analysis;
}
