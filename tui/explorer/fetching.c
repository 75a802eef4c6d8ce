#include "tui/explorer/fetching.h"

#include "loaders/binaries/locate/debuginfod.h"
#include "tui/explorer/loading.h"

typedef struct Fetching {
    Debuginfod *client;
    Downloads queue;
    size_t next;
    bool fetched; // Something has arrived that the profile was not read with.
} Fetching;

typedef struct {
    Debuginfod *client;
    Download download;
    FetchResult result;
    StrBuf message;
} FetchJob;

static void fetch_job_run(void *data, Progress *progress) {
    FetchJob *job = data;
    job->result = debuginfod_fetch(job->client, &job->download, progress, &job->message);
}

static void fetch_job_free(void *data) {
    FetchJob *job = data;
    strbuf_free(&job->message);
    free(job);
}

// A long queue does not hold back what has arrived, nor does each arrival restart a reading that is under way.
static void fetching_continue(Explorer *explorer) {
    Fetching *fetching = explorer->fetching;
    bool more = fetching->next < fetching->queue.count;
    if (fetching->fetched && (!more || !explorer_is_busy(explorer, WORKER_LOAD))) {
        fetching->fetched = false;
        loading_rescan(explorer);
    }
    if (!more)
        return;
    FetchJob *job = memory_zeroed(1, sizeof *job);
    job->client = fetching->client;
    job->download = fetching->queue.items[fetching->next++];
    worker_submit(explorer_worker(explorer, WORKER_FETCH), (Job){fetch_job_run, fetch_job_free, job});
}

void fetching_collect(Explorer *explorer) {
    Fetching *fetching = explorer->fetching;
    FetchJob *job = worker_collect(explorer_worker(explorer, WORKER_FETCH));
    if (!job)
        return;
    (job->result == FETCH_DONE ? explorer_say : explorer_warn)(explorer, "%s", strbuf_text(&job->message));
    fetching->fetched |= job->result == FETCH_DONE;
    if (job->result == FETCH_UNAVAILABLE)
        fetching->next = fetching->queue.count;
    fetch_job_free(job);
    fetching_continue(explorer);
}

static void fetching_begin(Explorer *explorer, Downloads downloads) {
    Fetching *fetching = explorer->fetching;
    vec_free(&fetching->queue);
    fetching->queue = downloads;
    fetching->next = 0;
    if (downloads.count == 1)
        explorer_say(explorer, "Fetching symbols for %s; %s cancels.", downloads.items[0].name, KEY(FETCH));
    else if (downloads.count > 1)
        explorer_say(explorer, "Fetching symbols for %zu modules; %s cancels.", downloads.count, KEY(FETCH));
    fetching_continue(explorer);
}

void fetching_all(Explorer *explorer) {
    fetching_begin(explorer, debuginfod_wanted(explorer->analysis));
}

static void fetching_toggle_module(Explorer *explorer, ModuleId module) {
    Download download;
    Downloads downloads = {0};
    if (explorer_is_busy(explorer, WORKER_FETCH)) {
        worker_cancel(explorer_worker(explorer, WORKER_FETCH));
        fetching_begin(explorer, downloads);
        explorer_say(explorer, "Cancelled the download.");
    } else if (module == NO_ID || !debuginfod_plan(explorer->analysis->profile, module, &download)) {
        explorer_warn(explorer, "No debuginfod server can have symbols for this row.");
    } else {
        vec_push(&downloads, download);
        fetching_begin(explorer, downloads);
    }
}

static ModuleId diagnosis_module(const Explorer *explorer, DiagnosisId diagnosis) {
    return analysis_symbols(explorer->analysis)->diagnoses.items[diagnosis].module;
}

void fetching_toggle(Explorer *explorer, DiagnosisId diagnosis) {
    fetching_toggle_module(explorer, diagnosis_module(explorer, diagnosis));
}

const char *fetching_hint(const Explorer *explorer, DiagnosisId diagnosis) {
    const Diagnosis *found = &analysis_symbols(explorer->analysis)->diagnoses.items[diagnosis];
    Download download;
    if (!debuginfod_configured() || !debuginfod_can_cure(found) ||
        !debuginfod_plan(explorer->analysis->profile, found->module, &download))
        return NULL;
    static char hint[96];
    snprintf(hint, sizeof hint, "A debuginfod server is set: %s asks it for this module's symbols.", KEY(FETCH));
    return hint;
}

bool fetching_act(Explorer *explorer, Action action) {
    if (action != ACTION_FETCH)
        return false;
    FunctionId function = explorer_selection(explorer).function;
    LocationId example =
        function == NO_ID ? NO_ID : symbols_function(analysis_symbols(explorer->analysis), function)->example;
    const Recording *recording = analysis_recording(explorer->analysis);
    fetching_toggle_module(explorer, example == NO_ID ? NO_ID : recording->locations.items[example].module);
    return true;
}

void fetching_start(Explorer *explorer) {
    explorer->fetching = memory_zeroed(1, sizeof(Fetching));
    explorer->fetching->client = debuginfod_new();
}

void fetching_free(Explorer *explorer) {
    debuginfod_free(explorer->fetching->client);
    vec_free(&explorer->fetching->queue);
    free(explorer->fetching);
}
