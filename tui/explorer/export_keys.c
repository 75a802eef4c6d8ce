#include "tui/explorer/export_keys.h"

#include "core/base/utf8.h"
#include "loaders/binaries/binaries.h"
#include "loaders/formats/formats.h"
#include "loaders/output.h"
#include "tui/explorer/terminal.h"

#include <sys/stat.h>

// The export that is being asked about.
typedef struct ExportState {
    const Format *format;
    char *path;
    bool then_quit;
} ExportState;

typedef struct {
    Analysis *analysis;
    const Format *format;
    char *path;
    LoadOptions inputs;
    Output output;
    bool may_replace, exists, written;
    Error error;
} ExportJob;

// The file gets the frames that folding leaves out. It also gets each unnamed address, so that a PDB can still name it,
// unless a transform may be about their group. An event that is shown beside the main one is left out.
static bool export_job_unfold(ExportJob *job, Progress *progress) {
    const Analysis *shown = job->analysis;
    Query query = query_copy(&shown->query);
    query.beside = NO_ID;
    query.adds_cpu_time = false;
    if (query.transforms.count == 0)
        query.group_unnamed = false;
    if (query.libraries == LIBRARIES_FOLD)
        query.libraries = LIBRARIES_SHOW;
    Analysis *apart = analysis_run(shown->profile, &query, shown, progress, &job->error);
    query_free(&query);
    if (!apart)
        return false;
    analysis_release(job->analysis);
    job->analysis = apart;
    return true;
}

static void export_job_run(void *data, Progress *progress) {
    ExportJob *job = data;
    struct stat status;
    job->exists = stat(job->path, &status) == 0;
    if (job->exists && !S_ISREG(status.st_mode)) {
        error_set(&job->error, "name a file", "%s is not a regular file", job->path);
        job->exists = false;
    } else if ((!job->exists || job->may_replace) && export_job_unfold(job, progress)) {
        OutputRules rules = {.format = job->format->name, .inputs = &job->inputs, .confirmed = job->may_replace};
        job->written = output_export(&job->output, job->analysis, job->path, &rules, progress, &job->error);
    }
}

static void export_job_free(void *data) {
    ExportJob *job = data;
    analysis_release(job->analysis);
    load_options_free(&job->inputs);
    free(job->path);
    free(job);
}

static void export_keys_submit(Explorer *explorer, bool may_replace) {
    ExportJob *job = memory_zeroed(1, sizeof *job);
    job->analysis = analysis_retain(explorer_analysis(explorer));
    job->format = explorer->exporting->format;
    job->path = memory_strdup(explorer->exporting->path);
    LoadOptions inputs = *explorer->options.load;
    inputs.paths = *binaries_paths(analysis_symbols(job->analysis)->binaries); // With those that the user has added.
    job->inputs = load_options_copy(&inputs);
    job->may_replace = may_replace;
    worker_submit(controller_worker(explorer->controller, WORKER_EXPORT), (Job){export_job_run, export_job_free, job});
}

static void export_keys_confirm(Explorer *explorer, size_t index) {
    if (index == 1)
        export_keys_submit(explorer, true);
}

static void export_keys_choose_quitting(Explorer *explorer, size_t index) {
    explorer->exporting->then_quit = index == 0;
    explorer->done = index == 1;
}

bool export_keys_question_quitting(Explorer *explorer) {
    if (!controller_is_busy(explorer->controller, WORKER_EXPORT))
        return false;
    menu_open(&explorer->menu, "The export is still being written", export_keys_choose_quitting);
    menu_add(&explorer->menu, "Quit when %s is whole", explorer->exporting->path);
    menu_add(&explorer->menu, "Quit now, without it");
    return true;
}

void export_keys_collect(Explorer *explorer) {
    ExportJob *job = worker_collect(controller_worker(explorer->controller, WORKER_EXPORT));
    if (!job)
        return;
    if (explorer->menu.choose == export_keys_choose_quitting)
        menu_close(&explorer->menu);
    if (explorer->exporting->then_quit && job->written)
        explorer->done = true;
    explorer->exporting->then_quit = false;
    if (job->written && *job->output.kept) {
        explorer_say(explorer, "Wrote %s, and kept the earlier file as %s", job->path, job->output.kept);
    } else if (job->written) {
        explorer_say(explorer, "Wrote %s", job->path);
    } else if (job->exists && !job->may_replace) {
        menu_open(&explorer->menu, "That file exists", export_keys_confirm);
        menu_add(&explorer->menu, "Keep it");
        menu_add(&explorer->menu, "Replace %s", job->path);
    } else {
        explorer_fail(explorer, &job->error);
    }
    export_job_free(job);
}

static void export_keys_accept_path(Explorer *explorer, const char *text) {
    if (!*text || strcmp(text, "-") == 0) {
        explorer_warn(explorer, "Nothing was exported: name a file.");
        return;
    }
    free(explorer->exporting->path);
    explorer->exporting->path = prompt_path(text);
    export_keys_submit(explorer, false);
}

// Returns NULL past the last.
static const Format *writable_format(size_t index) {
    size_t writable = 0;
    for (size_t i = 0; formats_at(i); i++) {
        if (!formats_at(i)->write)
            continue;
        if (writable == index)
            return formats_at(i);
        writable++;
    }
    return NULL;
}

static void export_keys_choose_format(Explorer *explorer, size_t index) {
    static const Question question = {
        .label = "Export to: ",
        .advice = "The file gets what the filters and transforms select.",
        .accept = export_keys_accept_path,
    };
    explorer->exporting->format = writable_format(index);
    Str extension = str_from(explorer->exporting->format->extension);
    str_eat(&extension, ".");
    char *suggestion = memory_printf("profile.%.*s", STR_ARG(extension));
    prompt_open(&explorer->prompt, &question, suggestion);
    free(suggestion);
}

static void export_keys_offer_formats(Explorer *explorer) {
    if (controller_is_busy(explorer->controller, WORKER_EXPORT)) {
        explorer_warn(explorer, "The last export is still being written.");
        return;
    }
    menu_open(&explorer->menu, "Export as", export_keys_choose_format);
    for (size_t i = 0; writable_format(i); i++)
        menu_add(&explorer->menu, "%-12s %s", writable_format(i)->name, writable_format(i)->summary);
}

// From the outermost caller, as in collapsed stacks.
static void add_call_path(const Analysis *analysis, NodeId node, StrBuf *out) {
    IdVec path = {0};
    for (; node != NO_ID && node != 0; node = analysis->shape->parent[node])
        vec_push(&path, analysis->shape->function[node]);
    while (path.count > 0) {
        utf8_add_inert(out, str_from(symbols_name(analysis_symbols(analysis), vec_pop(&path))), false);
        strbuf_add_text(out, path.count > 0 ? ";" : "");
    }
    vec_free(&path);
}

// What is copied is inert too, since it will be pasted into a terminal.
static void export_keys_copy(Explorer *explorer, bool whole_path) {
    Selection selection = explorer_selection(explorer);
    if (selection.function == NO_ID) {
        explorer_warn(explorer, "Move the cursor to a function first.");
        return;
    }
    const Analysis *analysis = explorer_analysis(explorer);
    StrBuf text = {0};
    if (whole_path)
        add_call_path(analysis,
                      selection.node != NO_ID ? selection.node : analysis_heaviest_node(analysis, selection.function),
                      &text);
    else
        utf8_add_inert(&text, str_from(symbols_name(analysis_symbols(analysis), selection.function)), false);
    terminal_copy(strbuf_str(&text));
    strbuf_free(&text);
    explorer_say(explorer, "Sent the %s to the terminal's clipboard.", whole_path ? "call path" : "name");
}

bool export_keys_act(Explorer *explorer, Action action) {
    if (action == ACTION_COPY_NAME || action == ACTION_COPY_PATH)
        export_keys_copy(explorer, action == ACTION_COPY_PATH);
    else if (action == ACTION_EXPORT)
        export_keys_offer_formats(explorer);
    else
        return false;
    return true;
}

void export_keys_start(Explorer *explorer) {
    explorer->exporting = memory_zeroed(1, sizeof(ExportState));
}

void export_keys_free(Explorer *explorer) {
    free(explorer->exporting->path);
    free(explorer->exporting);
}
