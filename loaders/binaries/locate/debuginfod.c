#include "loaders/binaries/locate/debuginfod.h"

#include "core/query/problems.h"
#include "loaders/binaries/locate/debuginfod_child.h"
#include "loaders/binaries/locate/file_search.h"
#include "loaders/binaries/locate/places.h"

#include <stdio.h>

struct Debuginfod {
    PathList servers; // Those that have not been given up.
};

bool debuginfod_configured(void) {
    return str_trim(str_from(getenv("DEBUGINFOD_URLS"))).len > 0;
}

static bool lacks_binary(const Diagnosis *diagnosis) {
    Cause cause = diagnosis->cause;
    return diagnosis->lacks_file || cause == CAUSE_FILE_MISSING || cause == CAUSE_UNREADABLE ||
           cause == CAUSE_BUILD_ID_MISMATCH || cause == CAUSE_VDSO_MISMATCH;
}

bool debuginfod_can_cure(const Diagnosis *diagnosis) {
    Cause cause = diagnosis->cause;
    return lacks_binary(diagnosis) || cause == CAUSE_STRIPPED || cause == CAUSE_KERNEL_HIDDEN ||
           cause == CAUSE_KERNEL_MISMATCH || cause == CAUSE_DEBUG_INFO_INCOMPLETE;
}

static bool plan_debug_file(const Profile *profile, ModuleId id, Download *download) {
    const Recording *recording = profile->recording;
    const Module *module = id < recording->modules.count ? &recording->modules.items[id] : NULL;
    if (!module || (module->kind != MODULE_ELF && module->kind != MODULE_VDSO && module->kind != MODULE_KERNEL))
        return false;
    *download = (Download){.build_id = identity_of(recording, module).build_id};
    if (!download->build_id.length && module->kind == MODULE_ELF)
        snprintf(download->path, sizeof download->path, "%s", recording_text(recording, module->path));
    snprintf(download->name, sizeof download->name, "%s", recording_text(recording, module->name));
    return download->build_id.length || *download->path;
}

bool debuginfod_plan(const Profile *profile, ModuleId module, Download *download) {
    if (!plan_debug_file(profile, module, download))
        return false;
    for (size_t i = 0; i < profile->symbols->diagnoses.count; i++) {
        const Diagnosis *diagnosis = &profile->symbols->diagnoses.items[i];
        download->needs_binary |= diagnosis->module == module && lacks_binary(diagnosis);
    }
    return download->build_id.length || !download->needs_binary;
}

static int compare_downloads(const void *a, const void *b) {
    const Download *left = a, *right = b;
    int order = COMPARE(right->weight, left->weight);
    return order ? order : strcmp(left->name, right->name);
}

Downloads debuginfod_wanted(const Analysis *analysis) {
    Downloads downloads = {0};
    IdMap by_build_id = {0};
    Problems problems = problems_rank(analysis);
    for (size_t i = 0; i < problems.count; i++) {
        const Diagnosis *diagnosis = &analysis_symbols(analysis)->diagnoses.items[problems.items[i].diagnosis];
        Download download;
        if (!debuginfod_can_cure(diagnosis) || !plan_debug_file(analysis->profile, diagnosis->module, &download))
            continue;
        if (!download.build_id.length && diagnosis->cause != CAUSE_STRIPPED)
            continue;
        uint64_t key = hash_mix(hash_bytes(download.build_id.bytes, download.build_id.length),
                                hash_bytes(download.path, strlen(download.path)));
        uint32_t index = idmap_intern(&by_build_id, key, (uint32_t)downloads.count);
        if (index >= downloads.count)
            vec_push(&downloads, download);
        downloads.items[index].needs_binary |= lacks_binary(diagnosis);
        // A missing file also costs the stacks that pass through it.
        downloads.items[index].weight += lacks_binary(diagnosis) ? problems.items[i].total : problems.items[i].recovers;
    }
    vec_sort(&downloads, compare_downloads);
    vec_free(&problems);
    idmap_free(&by_build_id);
    return downloads;
}

Debuginfod *debuginfod_new(void) {
    Debuginfod *client = memory_zeroed(1, sizeof *client);
    for (Str rest = str_from(getenv("DEBUGINFOD_URLS")); rest.len;) {
        Str url = str_trim(str_cut(&rest, ' '));
        // Newer clients also take words such as "ima:enforcing" here.
        if (str_contains(url, "/") || (url.len && !str_starts(url, "ima:")))
            vec_push(&client->servers, str_copy(url));
    }
    return client;
}

void debuginfod_free(Debuginfod *client) {
    if (client)
        path_list_free(&client->servers);
    free(client);
}

// The sum of the requests for one download.
typedef struct {
    Debuginfod *client;
    Progress *progress;
    FetchResult result; // Of the requests that failed, the one that says most.
    StrBuf trouble;
} Fetch;

// A URL can hold a password, which must not reach the screen.
static Str server_name(const char *url) {
    Str name = str_from(url);
    size_t at = str_find_last_char(name, '@');
    return at == STR_NOT_FOUND ? name : str_skip(name, at + 1);
}

static void note_failure(Fetch *fetch, ChildOutcome outcome, const char *server, const StrBuf *detail) {
    static const FetchResult results[] = {[CHILD_NOT_FOUND] = FETCH_NOT_FOUND,     [CHILD_TIMED_OUT] = FETCH_TIMED_OUT,
                                          [CHILD_UNREACHABLE] = FETCH_UNREACHABLE, [CHILD_FAILED] = FETCH_FAILED,
                                          [CHILD_MISSING] = FETCH_UNAVAILABLE,     [CHILD_CANCELLED] = FETCH_CANCELLED};
    if (results[outcome] <= fetch->result)
        return;
    fetch->result = results[outcome];
    strbuf_truncate(&fetch->trouble, 0);
    if (outcome == CHILD_MISSING)
        strbuf_add_text(&fetch->trouble,
                        "debuginfod-find is not installed (Debian's package is debuginfod, Fedora's is "
                        "elfutils-debuginfod-client)");
    else if (outcome == CHILD_CANCELLED)
        strbuf_add_text(&fetch->trouble, "the download was cancelled");
    else
        strbuf_printf(&fetch->trouble, "%.*s %s%s", STR_ARG(server_name(server)), strbuf_text(detail),
                      outcome == CHILD_FAILED ? "" : ", and will not be asked again");
}

// The cached file, if it is there and has the right build id.
static ElfFile *open_cached(const char *path, const BuildId *id) {
    ElfFile *file = elf_file_open(path);
    if (file && build_id_equal(&file->build_id, id))
        return file;
    elf_file_close(file);
    return NULL;
}

static void ask_servers(Fetch *fetch, const BuildId *id, const char *kind, const char *path) {
    PathList *servers = &fetch->client->servers;
    ChildOutcome outcome = CHILD_NOT_FOUND;
    for (size_t i = 0; i < servers->count && outcome != CHILD_DONE && fetch->result < FETCH_UNAVAILABLE;) {
        StrBuf detail = {0};
        outcome = debuginfod_child_run(&(ChildRequest){servers->items[i], id, kind, path}, fetch->progress, &detail);
        if (outcome != CHILD_DONE)
            note_failure(fetch, outcome, servers->items[i], &detail);
        strbuf_free(&detail);
        if (outcome == CHILD_TIMED_OUT || outcome == CHILD_UNREACHABLE) {
            free(servers->items[i]);
            memmove(servers->items + i, servers->items + i + 1, (--servers->count - i) * sizeof *servers->items);
        } else {
            i++;
        }
    }
}

// The file, now in the cache; or NULL.
static ElfFile *fetch_file(Fetch *fetch, const BuildId *id, const char *kind) {
    char *path = places_debuginfod_cache(id, kind);
    if (!path) {
        fetch->result = FETCH_UNAVAILABLE;
        strbuf_truncate(&fetch->trouble, 0);
        strbuf_add_text(&fetch->trouble, "there is no cache directory; set DEBUGINFOD_CACHE_PATH");
        return NULL;
    }
    ElfFile *file = open_cached(path, id);
    if (!file) {
        ask_servers(fetch, id, kind, path);
        file = open_cached(path, id);
    }
    free(path);
    return file;
}

static void fetch_shared_file(Fetch *fetch, const ElfFile *debug) {
    Cursor link = elf_file_read_named(debug, ".gnu_debugaltlink");
    BuildId id = file_search_shared_id(link);
    if (id.length)
        elf_file_close(fetch_file(fetch, &id, "debuginfo"));
}

static void describe(const Fetch *fetch, const Download *download, bool debug, bool binary, StrBuf *message) {
    if (debug || binary)
        strbuf_printf(message, "Fetched the %s%s%s of %s%s%s.", debug ? "debug file" : "",
                      debug && binary ? " and the " : "", binary ? "binary" : "", download->name,
                      fetch->trouble.len ? "; " : "", strbuf_text(&fetch->trouble));
    else if (fetch->result == FETCH_NOT_FOUND)
        strbuf_printf(message, "%s was not found on any debuginfod server.", download->name);
    else
        strbuf_printf(message, "%s was not fetched: %s.", download->name, strbuf_text(&fetch->trouble));
}

static BuildId find_build_id(const Download *download) {
    ElfFile *file = download->build_id.length ? NULL : elf_file_open(download->path);
    BuildId id = file ? file->build_id : download->build_id;
    elf_file_close(file);
    return id;
}

FetchResult debuginfod_fetch(Debuginfod *client, const Download *download, Progress *progress, StrBuf *message) {
    BuildId id = find_build_id(download);
    if (!id.length) {
        strbuf_printf(message, "%s has no build id by which to ask for it.", download->name);
        return FETCH_NOT_FOUND;
    }
    Fetch fetch = {client, progress, .result = FETCH_NOT_FOUND};
    if (!client->servers.count) {
        fetch.result = FETCH_UNAVAILABLE;
        strbuf_add_text(&fetch.trouble, debuginfod_configured() ? "every debuginfod server has been given up"
                                                                : "DEBUGINFOD_URLS names no server");
    }
    ElfFile *debug = fetch_file(&fetch, &id, "debuginfo");
    if (debug)
        fetch_shared_file(&fetch, debug);
    ElfFile *binary = download->needs_binary ? fetch_file(&fetch, &id, "executable") : NULL;
    describe(&fetch, download, debug != NULL, binary != NULL, message);
    FetchResult result = (debug || binary) && fetch.result != FETCH_CANCELLED ? FETCH_DONE : fetch.result;
    elf_file_close(debug);
    elf_file_close(binary);
    strbuf_free(&fetch.trouble);
    return result;
}
