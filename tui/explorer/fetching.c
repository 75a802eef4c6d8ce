#include "tui/explorer/fetching.h"

#include "core/report/describe.h"
#include "loaders/binaries/fetch/fetch.h"

typedef struct Fetching {
    Fetcher *waiting; // For the profile to be read, with what has arrived. A job owns it while it runs.
    Servers offered;  // To the user, in a menu.
    ModuleId preferred;
    uint64_t generation; // Of the analysis that it last saw.
    StrBuf question, hint;
} Fetching;

typedef struct {
    Fetcher *fetcher;
    Analysis *analysis;
    bool arrived;
} FetchJob;

static void fetch_job_run(void *data, Progress *progress) {
    FetchJob *job = data;
    job->arrived = fetcher_run(job->fetcher, job->analysis, true, progress);
}

static void fetch_job_free(void *data) {
    FetchJob *job = data;
    fetcher_free(job->fetcher);
    analysis_release(job->analysis);
    free(job);
}

static void fetching_rescan(Explorer *explorer, const char *debug_path) {
    Growth growth = controller_growth(explorer->controller);
    if (growth.is_growing && !growth.is_live)
        explorer_say(explorer, "Symbols will be looked for again once the whole recording is read.");
    controller_rescan(explorer->controller, debug_path);
}

void fetching_report_rescan(Explorer *explorer) {
    if (explorer->message_warns && explorer->message.len > 0)
        return;
    StrBuf coverage = {0};
    describe_coverage(explorer_analysis(explorer), &coverage);
    size_t left = explorer_facts(explorer)->problems.count;
    explorer_say(explorer, "Looked for symbols again: %s, %zu problem%s left.", strbuf_text(&coverage), left,
                 left == 1 ? "" : "s");
    strbuf_free(&coverage);
}

static void fetching_add_path(Explorer *explorer, const char *text) {
    if (!*text)
        return;
    char *path = prompt_path(text);
    fetching_rescan(explorer, path);
    free(path);
}

static void fetching_resume(Explorer *explorer) {
    Fetching *fetching = explorer->fetching;
    if (!fetching->waiting || controller_is_busy(explorer->controller, WORKER_SOURCE) ||
        controller_is_busy(explorer->controller, WORKER_QUERY))
        return;
    FetchJob *job = memory_zeroed(1, sizeof *job);
    *job = (FetchJob){fetching->waiting, analysis_retain(explorer_analysis(explorer)), false};
    fetching->waiting = NULL;
    worker_submit(controller_worker(explorer->controller, WORKER_FETCH), (Job){fetch_job_run, fetch_job_free, job});
}

static void fetching_report(Explorer *explorer, const Fetcher *fetcher) {
    StrBuf report = {0};
    bool troubled = fetcher_describe(fetcher, true, &report);
    for (size_t i = 0; i < report.len; i++)
        if (report.ptr[i] == '\n')
            report.ptr[i] = ' ';
    if (report.len && troubled)
        explorer_warn(explorer, "%s", strbuf_text(&report));
    else if (report.len)
        explorer_say(explorer, "%s", strbuf_text(&report));
    strbuf_free(&report);
}

static Servers servers_on_command_line(const Explorer *explorer) {
    const ExplorerOptions *options = &explorer->options;
    return servers_asked_for(&options->load->files, options->debuginfod, options->symbol_servers);
}

static Servers servers_for(const Explorer *explorer, const Problem *problems, size_t count, ModuleId preferred) {
    Servers servers = servers_on_command_line(explorer);
    servers_add_usual(&servers);
    servers_keep_useful(&servers, explorer_analysis(explorer), problems, count, preferred);
    return servers;
}

void fetching_collect(Explorer *explorer) {
    if (explorer->fetching->generation != controller_generation(explorer->controller)) {
        explorer->fetching->generation = controller_generation(explorer->controller);
        Servers servers = servers_for(explorer, explorer_facts(explorer)->problems.items,
                                      explorer_facts(explorer)->problems.count, NO_ID);
        explorer->can_fetch = servers.count > 0;
        servers_free(&servers);
    }
    FetchJob *job = worker_collect(controller_worker(explorer->controller, WORKER_FETCH));
    if (job) {
        fetching_report(explorer, job->fetcher);
        if (job->arrived) {
            explorer->fetching->waiting = job->fetcher;
            job->fetcher = NULL;
            fetching_rescan(explorer, NULL);
        }
        fetch_job_free(job);
    }
    fetching_resume(explorer);
}

static void fetching_begin(Explorer *explorer) {
    Fetching *fetching = explorer->fetching;
    StrBuf names = {0};
    servers_describe(&fetching->offered, &names);
    explorer_say(explorer, "Fetching symbols from %s; %s cancels.", strbuf_text(&names), KEY(FETCH));
    strbuf_free(&names);
    fetching->waiting = fetcher_new(&fetching->offered, fetching->preferred);
    fetching_resume(explorer);
}

static void fetching_confirm(Explorer *explorer, size_t index) {
    if (index == 0)
        fetching_begin(explorer);
}

// A request tells a server what runs here, so the user is asked first. Setting DEBUGINFOD_URLS or giving
// --symbol-server counts as consent.
static bool needs_consent(const Explorer *explorer, const Servers *servers) {
    for (size_t i = 0; i < servers->count; i++) {
        const Server *server = &servers->items[i];
        bool is_unasked = server->kind == SERVER_SYMBOLS && !explorer->options.symbol_servers->count;
        if (server->is_public || is_unasked)
            return true;
    }
    return false;
}

static void fetching_offer(Explorer *explorer) {
    Fetching *fetching = explorer->fetching;
    FunctionId function = explorer_selection(explorer).function;
    LocationId example =
        function == NO_ID ? NO_ID : symbols_function(analysis_symbols(explorer_analysis(explorer)), function)->example;
    fetching->preferred =
        example == NO_ID ? NO_ID : analysis_recording(explorer_analysis(explorer))->locations.items[example].module;
    servers_free(&fetching->offered);
    fetching->offered = servers_for(explorer, explorer_facts(explorer)->problems.items,
                                    explorer_facts(explorer)->problems.count, fetching->preferred);
    if (!fetching->offered.count) {
        explorer_warn(explorer, "Nothing is missing that a known server could have.");
    } else if (!needs_consent(explorer, &fetching->offered)) {
        fetching_begin(explorer);
    } else {
        strbuf_truncate(&fetching->question, 0);
        strbuf_add_text(&fetching->question, "Download the missing symbols from ");
        servers_describe(&fetching->offered, &fetching->question);
        strbuf_add_char(&fetching->question, '?');
        menu_open(&explorer->menu, strbuf_text(&fetching->question), fetching_confirm);
        menu_add(&explorer->menu, "Yes; the server learns which modules ran");
        menu_add(&explorer->menu, "No");
    }
}

const char *fetching_hint(const Explorer *explorer, DiagnosisId diagnosis) {
    Servers servers = servers_for(explorer, &(Problem){.diagnosis = diagnosis}, 1, NO_ID);
    StrBuf *hint = &explorer->fetching->hint;
    strbuf_truncate(hint, 0);
    strbuf_printf(hint, "%s fetches all missing symbols from ", KEY(FETCH));
    servers_describe(&servers, hint);
    strbuf_add_char(hint, '.');
    bool offered = servers.count > 0;
    servers_free(&servers);
    return offered ? strbuf_text(hint) : NULL;
}

static void fetching_toggle(Explorer *explorer) {
    Fetching *fetching = explorer->fetching;
    if (!fetching->waiting && !controller_is_busy(explorer->controller, WORKER_FETCH)) {
        fetching_offer(explorer);
        return;
    }
    worker_cancel(controller_worker(explorer->controller, WORKER_FETCH));
    fetcher_free(fetching->waiting);
    fetching->waiting = NULL;
    // Some files may have arrived since the profile was last read.
    fetching_rescan(explorer, NULL);
    explorer_warn(explorer, "Cancelled the download.");
}

bool fetching_act(Explorer *explorer, Action action) {
    static const Question question = {
        .label = "Symbols in: ",
        .advice = "A directory or a file: binaries, debug files or PDBs.",
        .accept = fetching_add_path,
    };
    if (action == ACTION_ADD_SYMBOLS)
        prompt_open(&explorer->prompt, &question, "");
    else if (action == ACTION_RESCAN)
        fetching_rescan(explorer, NULL);
    else if (action == ACTION_FETCH)
        fetching_toggle(explorer);
    else
        return false;
    return true;
}

void fetching_start(Explorer *explorer) {
    explorer->fetching = memory_zeroed(1, sizeof(Fetching));
    Servers servers = servers_on_command_line(explorer);
    if (servers.count)
        explorer->fetching->waiting = fetcher_new(&servers, NO_ID);
}

void fetching_free(Explorer *explorer) {
    Fetching *fetching = explorer->fetching;
    fetcher_free(fetching->waiting);
    servers_free(&fetching->offered);
    strbuf_free(&fetching->question);
    strbuf_free(&fetching->hint);
    free(fetching);
}
