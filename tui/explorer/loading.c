#include "tui/explorer/loading.h"

#include "core/report/describe.h"
#include "tui/explorer/analysis_job.h"
#include "tui/explorer/terminal.h"

#include <errno.h>
#include <unistd.h>

typedef struct Loading {
    Loader *loader;
    size_t paths_read; // How many of the explorer's debug paths the newest profile was read with.
    bool repaired;     // A repair has yet to be reported.
} Loading;

typedef enum {
    STEP_FIRST,
    STEP_REFINE,
    STEP_REPAIR
} Step;

typedef struct {
    Step step;
    Loader *loader;
    SearchPaths paths;
    size_t paths_read;
    Profile *rough, *result;
    bool has_code, has_types;
    Error error;
} LoadJob;

static const Detail rough_detail = {.inlines = false, .advice = false};
static const Detail full_detail = {.inlines = true, .advice = true};

static Profile *load_job_repair(LoadJob *job, Progress *progress) {
    for (size_t i = job->paths_read; i < job->paths.debug.count; i++) {
        if (access(job->paths.debug.items[i], R_OK) != 0) {
            error_set(&job->error, "check the path", "%s", strerror(errno));
            error_in_file(&job->error, job->paths.debug.items[i]);
            return NULL;
        }
    }
    SearchPaths *paths = &loader_options(job->loader)->paths;
    search_paths_free(paths);
    *paths = search_paths_copy(&job->paths);
    return loader_read(job->loader, full_detail, progress, &job->error);
}

// Source needs a file's name, assembly an address in a binary, and types both, in an ELF file.
static void load_job_survey(LoadJob *job) {
    const Recording *recording = job->result->recording;
    const Symbols *symbols = job->result->symbols;
    for (FunctionId id = 0; id < symbols->functions.count && !job->has_types; id++) {
        const Function *function = symbols_function(symbols, id);
        ModuleId module = function->example == NO_ID ? NO_ID : recording->locations.items[function->example].module;
        ModuleKind kind = module == NO_ID ? MODULE_LABEL : recording->modules.items[module].kind;
        job->has_code |= function->file || kind != MODULE_LABEL;
        job->has_types |= HAVE_ZYDIS && function->file && kind == MODULE_ELF;
    }
}

static void load_job_run(void *data, Progress *progress) {
    LoadJob *job = data;
    if (job->step == STEP_FIRST)
        job->result = loader_read(job->loader, rough_detail, progress, &job->error);
    else if (job->step == STEP_REFINE)
        job->result = loader_refine(job->loader, job->rough, full_detail, progress);
    else
        job->result = load_job_repair(job, progress);
    if (job->result)
        load_job_survey(job);
}

static void load_job_free(void *data) {
    LoadJob *job = data;
    search_paths_free(&job->paths);
    if (job->rough)
        profile_release(job->rough);
    if (job->result)
        profile_release(job->result);
    free(job);
}

static void loading_submit(Explorer *explorer, Step step) {
    LoadJob *job = memory_zeroed(1, sizeof *job);
    job->step = step;
    job->loader = explorer->loading->loader;
    job->paths = search_paths_copy(&explorer->paths);
    job->paths_read = explorer->loading->paths_read;
    job->rough = step == STEP_REFINE ? profile_retain(explorer->profile) : NULL;
    worker_submit(explorer_worker(explorer, WORKER_LOAD), (Job){load_job_run, load_job_free, job});
}

void loading_start(Explorer *explorer) {
    explorer->loading = memory_zeroed(1, sizeof(Loading));
    explorer->loading->loader = loader_new(explorer->options.load);
    explorer->loading->paths_read = explorer->paths.debug.count;
    loading_submit(explorer, STEP_FIRST);
}

void loading_rescan(Explorer *explorer) {
    loading_submit(explorer, STEP_REPAIR);
}

static bool profile_can_be_refined(const Profile *profile) {
    const Recording *recording = profile->recording;
    for (size_t i = 0; i < recording->modules.count; i++)
        if (recording->modules.items[i].kind != MODULE_LABEL)
            return true;
    return profile->symbols->diagnoses.count > 0;
}

static bool loading_make_query(Explorer *explorer, const Recording *recording) {
    const ExplorerOptions *options = &explorer->options;
    Query query = query_copy(options->query);
    Error error = {0};
    if (!query_name_event(&query, recording, options->event, options->load->diff, &error)) {
        query_free(&query);
        explorer_fail(explorer, &error);
        return false;
    }
    query.lines = true;
    query_free(&explorer->query);
    explorer->query = query;
    explorer->absolute_units = query.baseline != NO_ID;
    return true;
}

static void loading_adopt(Explorer *explorer, const LoadJob *job) {
    if (job->step == STEP_FIRST && !loading_make_query(explorer, job->result->recording))
        return;
    if (explorer->profile)
        profile_release(explorer->profile);
    explorer->profile = profile_retain(job->result);
    explorer->has_code = job->has_code;
    explorer->has_types = job->has_types;
    explorer->loading->paths_read = job->paths.debug.count;
    explorer->loading->repaired |= job->step == STEP_REPAIR;
    analysis_job_start(explorer);
    if (job->step != STEP_FIRST)
        return;
    // The program at the other end of a pipe may have written over the screen.
    if (!isatty(STDIN_FILENO))
        terminal_repaint();
    if (profile_can_be_refined(job->result))
        loading_submit(explorer, STEP_REFINE);
}

// The repair may have cut short the search for inline frames, which is then taken up again.
static void loading_give_up(Explorer *explorer, const LoadJob *job) {
    explorer_fail(explorer, &job->error);
    while (explorer->paths.debug.count > explorer->loading->paths_read)
        free(vec_pop(&explorer->paths.debug));
    if (job->step == STEP_REPAIR && !explorer->profile->symbols->has_inlines)
        loading_submit(explorer, STEP_REFINE);
}

void loading_collect(Explorer *explorer) {
    LoadJob *job = worker_collect(explorer_worker(explorer, WORKER_LOAD));
    if (!job)
        return;
    if (job->result)
        loading_adopt(explorer, job);
    else
        loading_give_up(explorer, job);
    load_job_free(job);
}

void loading_report(Explorer *explorer) {
    if (!explorer->loading->repaired || explorer->analysis->profile != explorer->profile)
        return;
    explorer->loading->repaired = false;
    if (explorer->message_warns && explorer->message.len > 0)
        return;
    StrBuf coverage = {0};
    describe_coverage(explorer->analysis, &coverage);
    size_t left = explorer->problems.count;
    explorer_say(explorer, "Looked for symbols again: %s, %zu problem%s left.", strbuf_text(&coverage), left,
                 left == 1 ? "" : "s");
    strbuf_free(&coverage);
}

static void loading_add_path(Explorer *explorer, const char *text) {
    if (!*text)
        return;
    vec_push(&explorer->paths.debug, prompt_path(text));
    loading_rescan(explorer);
}

bool loading_act(Explorer *explorer, Action action) {
    static const Question question = {
        .label = "Symbols in: ",
        .advice = "A directory or a file: binaries, debug files or PDBs.",
        .accept = loading_add_path,
    };
    if (action == ACTION_ADD_SYMBOLS)
        prompt_open(&explorer->prompt, &question, "");
    else if (action == ACTION_RESCAN)
        loading_rescan(explorer);
    return action == ACTION_ADD_SYMBOLS || action == ACTION_RESCAN;
}

void loading_free(Explorer *explorer) {
    loader_free(explorer->loading->loader);
    free(explorer->loading);
}
