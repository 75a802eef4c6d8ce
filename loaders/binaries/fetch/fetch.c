#include "loaders/binaries/fetch/fetch.h"

#include "core/model/library_names.h"
#include "core/query/problems.h"
#include "loaders/binaries/fetch/transfer.h"
#include "loaders/binaries/pdb/identity.h"
#include "loaders/binaries/pdb/store.h"
#include "loaders/input/remote.h"

#include <math.h>
#include <time.h>

enum {
    HURRY_SECONDS = 3,
    MOST_NAMED = 5 // Of the modules that were fetched, were not found, or failed.
};

// What could be cured

static bool lacks_binary(const Diagnosis *diagnosis) {
    Cause cause = diagnosis->cause;
    return diagnosis->lacks_file || cause == CAUSE_FILE_MISSING || cause == CAUSE_UNREADABLE ||
           cause == CAUSE_BUILD_ID_MISMATCH || cause == CAUSE_VDSO_MISMATCH || cause == CAUSE_UNVERIFIED_BINARY;
}

static bool lacks_debug_file(Cause cause) {
    return cause == CAUSE_STRIPPED || cause == CAUSE_DEBUG_INFO_INCOMPLETE || cause == CAUSE_NO_DEBUG_INFO ||
           cause == CAUSE_KERNEL_HIDDEN || cause == CAUSE_KERNEL_MISMATCH;
}

static bool is_elf(const Identity *module) {
    return module->kind == MODULE_ELF || module->kind == MODULE_VDSO || module->kind == MODULE_KERNEL;
}

static bool host_can_cure(const Server *server, const Identity *module, const Diagnosis *diagnosis) {
    Str recording = str_from(module->recording_path);
    if (!str_eat(&recording, server->address) || !str_starts(recording, ":"))
        return false;
    if (module->kind == MODULE_JIT)
        return diagnosis->cause == CAUSE_JIT_NO_MAP || diagnosis->cause == CAUSE_JIT_MAP_INCOMPLETE;
    return is_elf(module) && (lacks_binary(diagnosis) || lacks_debug_file(diagnosis->cause));
}

// Without a recorded build id, it is read from the binary.
static bool debuginfod_can_cure(const Server *server, const Identity *module, const Diagnosis *diagnosis) {
    bool packaged = module->kind != MODULE_ELF || library_is_system_path(str_from(module->path));
    if (!is_elf(module) || (server->is_public && !packaged))
        return false;
    if (!module->build_id.length)
        return module->kind == MODULE_ELF && !lacks_binary(diagnosis) && lacks_debug_file(diagnosis->cause);
    return lacks_binary(diagnosis) || lacks_debug_file(diagnosis->cause);
}

static bool symbol_server_can_cure(const Server *server, const Identity *module, const Diagnosis *diagnosis) {
    Cause cause = diagnosis->cause;
    return module->kind == MODULE_PE && (!server->is_public || store_is_microsofts(module)) &&
           (pdb_identity_known(&module->pdb) || (module->link_time && module->image_size)) &&
           cause_class(cause) != CAUSE_CLASS_STACK && cause != CAUSE_SYMBOL_GAP && cause != CAUSE_UNVERIFIED_BINARY;
}

// A new place to fetch from is one file, and one row here.
static const struct {
    bool (*can_cure)(const Server *server, const Identity *module, const Diagnosis *diagnosis);
    void (*fetch)(Transfer *transfer);
} kinds[] = {
    [SERVER_HOST] = {host_can_cure, host_fetch},
    [SERVER_DEBUGINFOD] = {debuginfod_can_cure, debuginfod_fetch},
    [SERVER_SYMBOLS] = {symbol_server_can_cure, symbol_server_fetch},
};

typedef struct {
    ModuleId module;
    bool lacks_binary;
    double weight; // Of the samples that it would name or unwind.
} Download;

typedef VEC(Download) Downloads;

static int compare_downloads(const void *a, const void *b) {
    const Download *left = a, *right = b;
    return left->weight != right->weight ? COMPARE(right->weight, left->weight) : COMPARE(left->module, right->module);
}

static void add_download(Downloads *downloads, const Server *server, const Recording *recording,
                         const Diagnosis *diagnosis, double weight) {
    if (diagnosis->module >= recording->modules.count)
        return;
    Identity module = identity_of(recording, &recording->modules.items[diagnosis->module]);
    if (!kinds[server->kind].can_cure(server, &module, diagnosis))
        return;
    size_t at = 0;
    while (at < downloads->count && downloads->items[at].module != diagnosis->module)
        at++;
    if (at == downloads->count)
        vec_push(downloads, (Download){diagnosis->module, false, 0});
    downloads->items[at].lacks_binary |= lacks_binary(diagnosis);
    downloads->items[at].weight += weight;
}

// A missing file also costs the stacks that pass through it, and the names of the frames that call others.
static Downloads list_downloads(const Server *server, const Analysis *analysis, const Problems *problems) {
    Downloads downloads = {0};
    for (size_t i = 0; i < problems->count; i++) {
        const Problem *problem = &problems->items[i];
        const Diagnosis *diagnosis = &analysis_symbols(analysis)->diagnoses.items[problem->diagnosis];
        double weight = lacks_binary(diagnosis) ? problem->total : problem->recovers + problem->total / 1000;
        add_download(&downloads, server, analysis_recording(analysis), diagnosis, weight);
    }
    vec_sort(&downloads, compare_downloads);
    return downloads;
}

static void add_preferred(Downloads *downloads, const Server *server, const Recording *recording, ModuleId module) {
    add_download(downloads, server, recording, &(Diagnosis){.cause = CAUSE_STRIPPED, .module = module}, HUGE_VAL);
    vec_sort(downloads, compare_downloads);
}

// Servers

static void add_server(Servers *servers, ServerKind kind, Str address, bool is_public) {
    for (size_t i = 0; i < servers->count; i++)
        if (servers->items[i].kind == kind && str_is(address, servers->items[i].address))
            return;
    vec_push(servers, (Server){kind, str_copy(address), is_public});
}

// A word such as "ima:enforcing" sets the policy on signatures for the servers that follow it.
static void add_debuginfod_servers(Servers *servers) {
    Str policy = {0};
    for (Str rest = str_from(getenv("DEBUGINFOD_URLS")); rest.len;) {
        Str word = str_trim(str_cut(&rest, ' '));
        if (str_starts(word, "ima:") && !str_contains(word, "/")) {
            policy = word;
        } else if (word.len) {
            char *address = memory_printf("%.*s %.*s", STR_ARG(policy), STR_ARG(word));
            add_server(servers, SERVER_DEBUGINFOD, str_trim(str_from(address)), false);
            free(address);
        }
    }
}

static void add_symbol_servers(Servers *servers, const char *symbol_path) {
    PathList urls = store_path_entries(symbol_path, true);
    for (size_t i = 0; i < urls.count; i++)
        add_server(servers, SERVER_SYMBOLS, str_from(urls.items[i]), false);
    path_list_free(&urls);
}

Servers servers_asked_for(const PathList *files, bool debuginfod, const PathList *symbol_servers) {
    Servers servers = {0};
    for (size_t i = 0; i < files->count; i++) {
        const char *path;
        const Remote *remote = remote_find(files->items[i], &path);
        if (remote)
            add_server(&servers, SERVER_HOST, str_from(remote_host(remote)), false);
    }
    if (debuginfod)
        add_debuginfod_servers(&servers);
    for (size_t i = 0; i < symbol_servers->count; i++)
        add_symbol_servers(&servers, symbol_servers->items[i]);
    return servers;
}

static bool servers_have(const Servers *servers, ServerKind kind) {
    for (size_t i = 0; i < servers->count; i++)
        if (servers->items[i].kind == kind)
            return true;
    return false;
}

void servers_add_usual(Servers *servers) {
    add_debuginfod_servers(servers);
    if (!servers_have(servers, SERVER_DEBUGINFOD))
        add_server(servers, SERVER_DEBUGINFOD, STR("https://debuginfod.elfutils.org"), true);
    if (!servers_have(servers, SERVER_SYMBOLS))
        add_symbol_servers(servers, getenv("_NT_SYMBOL_PATH"));
    if (!servers_have(servers, SERVER_SYMBOLS))
        add_server(servers, SERVER_SYMBOLS, STR(MICROSOFT_SYMBOL_SERVER), true);
}

void servers_keep_useful(Servers *servers, const Analysis *analysis, const Problem *problems, size_t count,
                         ModuleId preferred) {
    size_t kept = 0;
    for (size_t i = 0; i < servers->count; i++) {
        Downloads downloads = {0};
        add_preferred(&downloads, &servers->items[i], analysis_recording(analysis), preferred);
        for (size_t p = 0; p < count && !downloads.count; p++)
            add_download(&downloads, &servers->items[i], analysis_recording(analysis),
                         &analysis_symbols(analysis)->diagnoses.items[problems[p].diagnosis], 0);
        if (downloads.count)
            servers->items[kept++] = servers->items[i];
        else
            free(servers->items[i].address);
        vec_free(&downloads);
    }
    servers->count = kept;
}

static Str server_name(const Server *server) {
    Str name = str_from(server->address);
    name = str_skip(name, str_find_last_char(name, ' ') + 1);
    size_t scheme = str_find(name, "://");
    if (scheme == STR_NOT_FOUND || str_starts(name, "file:"))
        return name;
    name = str_skip(name, scheme + 3);
    name = str_slice(name, 0, str_find_char(name, '/'));
    return str_skip(name, str_find_last_char(name, '@') + 1);
}

void servers_describe(const Servers *servers, StrBuf *out) {
    for (size_t i = 0; i < servers->count; i++) {
        if (i)
            strbuf_add_text(out, i + 1 < servers->count ? ", " : " and ");
        strbuf_add(out, server_name(&servers->items[i]));
    }
}

void servers_free(Servers *servers) {
    for (size_t i = 0; i < servers->count; i++)
        free(servers->items[i].address);
    vec_free(servers);
}

// Fetching

// What became of one module.
typedef struct {
    char *name;
    bool arrived;
    char *trouble; // The first server's that had any, with its name; or NULL.
} FetchOutcome;

struct Fetcher {
    Servers servers;
    ModuleId preferred;
    StrPool asked; // A server's place in the list, and a module's identity.
    StrPool modules;
    VEC(FetchOutcome) outcomes; // For each of `modules`, after the empty one.
    bool *given_up;             // For each server.
    StrBuf reasons;             // A line for each of those.
};

Fetcher *fetcher_new(Servers *servers, ModuleId preferred) {
    Fetcher *fetcher = memory_zeroed(1, sizeof *fetcher);
    fetcher->servers = *servers;
    fetcher->preferred = preferred;
    fetcher->given_up = memory_zeroed(servers->count, sizeof *fetcher->given_up);
    *servers = (Servers){0};
    return fetcher;
}

static void note_outcome(Fetcher *fetcher, size_t server, const Transfer *transfer) {
    Str name = server_name(&fetcher->servers.items[server]);
    if (transfer->failure == FETCH_GIVE_UP) {
        fetcher->given_up[server] = true;
        strbuf_printf(&fetcher->reasons, "Gave up on %.*s, which %s.\n", STR_ARG(name),
                      strbuf_text(&transfer->trouble));
    }
    if (transfer->failure >= FETCH_GIVE_UP && !transfer->arrived)
        return;
    size_t index = strpool_add(&fetcher->modules, str_from(*transfer->module->name ? transfer->module->name : "?")) - 1;
    if (index == fetcher->outcomes.count)
        vec_push(&fetcher->outcomes, (FetchOutcome){memory_strdup(transfer->module->name), false, NULL});
    FetchOutcome *outcome = &fetcher->outcomes.items[index];
    outcome->arrived |= transfer->arrived;
    if (transfer->failure == FETCH_FAILED && !outcome->trouble)
        outcome->trouble = memory_printf("%.*s %s", STR_ARG(name), strbuf_text(&transfer->trouble));
}

// Returns whether a file arrived.
static bool ask(Fetcher *fetcher, size_t index, const Recording *recording, Download download, Progress *progress) {
    const Server *server = &fetcher->servers.items[index];
    const Module *row = &recording->modules.items[download.module];
    Identity module = identity_of(recording, row);
    StrBuf key = {0};
    strbuf_printf(&key, "%zu %d %u ", index, download.lacks_binary, row->pid);
    identity_key(&module, &key);
    size_t known = strpool_size(&fetcher->asked);
    bool is_new = strpool_add(&fetcher->asked, strbuf_str(&key)) >= known;
    strbuf_free(&key);
    if (!is_new || fetcher->given_up[index] || progress_cancelled(progress))
        return false;
    Transfer transfer = {server->address, &module, row->pid, download.lacks_binary, .progress = progress};
    kinds[server->kind].fetch(&transfer);
    note_outcome(fetcher, index, &transfer);
    strbuf_free(&transfer.trouble);
    return transfer.arrived;
}

// A server's turn comes when those before it have nothing more, so that it is asked only for what is still missing.
bool fetcher_run(Fetcher *fetcher, const Analysis *analysis, bool hurry, Progress *progress) {
    const Recording *recording = analysis_recording(analysis);
    Problems problems = problems_rank_files(analysis);
    time_t start = time(NULL);
    bool arrived = false;
    for (size_t index = 0; index < fetcher->servers.count && !arrived; index++) {
        Downloads downloads = list_downloads(&fetcher->servers.items[index], analysis, &problems);
        add_preferred(&downloads, &fetcher->servers.items[index], recording, fetcher->preferred);
        for (size_t i = 0; i < downloads.count && !(arrived && hurry && time(NULL) - start >= HURRY_SECONDS); i++)
            arrived |= ask(fetcher, index, recording, downloads.items[i], progress);
        vec_free(&downloads);
    }
    // Ids do not outlive the recording.
    fetcher->preferred = arrived ? NO_ID : fetcher->preferred;
    vec_free(&problems);
    return arrived;
}

static void describe_arrivals(const Fetcher *fetcher, size_t most, StrBuf *out) {
    size_t count = 0;
    for (size_t i = 0; i < fetcher->outcomes.count; i++)
        if (fetcher->outcomes.items[i].arrived && count++ < most)
            strbuf_printf(out, "%s%s", count == 1 ? "Fetched symbols for " : ", ", fetcher->outcomes.items[i].name);
    if (count > most)
        strbuf_printf(out, " and %zu more", count - most);
    strbuf_add_text(out, count ? ".\n" : "");
}

static size_t describe_misses(const Fetcher *fetcher, bool troubled, size_t most, StrBuf *out) {
    size_t count = 0;
    for (size_t i = 0; i < fetcher->outcomes.count; i++) {
        const FetchOutcome *outcome = &fetcher->outcomes.items[i];
        if (outcome->arrived || troubled != (outcome->trouble != NULL) || count++ >= most)
            continue;
        if (troubled) {
            strbuf_printf(out, "%s was not fetched: %s.\n", outcome->name, outcome->trouble);
        } else {
            strbuf_printf(out, "%s was not found on ", outcome->name);
            servers_describe(&fetcher->servers, out);
            strbuf_add_text(out, ".\n");
        }
    }
    if (count > most)
        strbuf_printf(out, "%zu more %s.\n", count - most, troubled ? "failed" : "were not found");
    return count;
}

bool fetcher_describe(const Fetcher *fetcher, bool brief, StrBuf *out) {
    size_t most = brief ? 1 : MOST_NAMED;
    strbuf_add(out, strbuf_str(&fetcher->reasons));
    size_t troubled = describe_misses(fetcher, true, most, out);
    describe_arrivals(fetcher, most, out);
    describe_misses(fetcher, false, most, out);
    return troubled || fetcher->reasons.len;
}

void fetcher_free(Fetcher *fetcher) {
    if (!fetcher)
        return;
    for (size_t i = 0; i < fetcher->outcomes.count; i++) {
        free(fetcher->outcomes.items[i].name);
        free(fetcher->outcomes.items[i].trouble);
    }
    vec_free(&fetcher->outcomes);
    strpool_free(&fetcher->asked);
    strpool_free(&fetcher->modules);
    strbuf_free(&fetcher->reasons);
    free(fetcher->given_up);
    servers_free(&fetcher->servers);
    free(fetcher);
}
