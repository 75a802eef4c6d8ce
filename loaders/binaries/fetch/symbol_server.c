// Fetches PDBs from a Windows symbol server, with curl, into a store of our own. A request is GET NAME/KEY/NAME.
#include "loaders/binaries/fetch/transfer.h"
#include "loaders/binaries/locate/places.h"
#include "loaders/binaries/pdb/files.h"
#include "loaders/binaries/pdb/identity.h"
#include "loaders/binaries/pdb/store.h"
#include "loaders/input/remote.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

enum {
    POINTER_BYTES = 200
};

// One file that is wanted.
typedef struct {
    Transfer *transfer;
    const Identity *build; // What it must belong to.
    bool is_pdb;
    const char *name, *key;
    char *staged, *cached;
} StoreFile;

// Only characters that mean the same in a path and in a URL are left as they are.
static void add_url_part(StrBuf *url, Str part, bool lower) {
    strbuf_add_char(url, '/');
    for (size_t i = 0; i < part.len; i++) {
        int byte = lower ? tolower((unsigned char)part.ptr[i]) : (unsigned char)part.ptr[i];
        strbuf_printf(url, byte < 0x80 && (isalnum(byte) || strchr("-._~", byte)) ? "%c" : "%%%02X", byte);
    }
}

// A redirect may not leave TLS.
static bool get(const StoreFile *file, const StrBuf *url) {
    const char *address = strbuf_text(url);
    const char *arguments[] = {"curl",
                               "--disable",
                               "--silent",
                               "--show-error",
                               "--fail",
                               "--globoff",
                               "--compressed",
                               "--netrc-optional",
                               "--location",
                               "--max-redirs",
                               "8",
                               "--proto",
                               "=http,https",
                               "--proto-redir",
                               str_starts_nocase(str_from(address), "https:") ? "=https" : "=http,https",
                               "--user-agent",
                               "Microsoft-Symbol-Server/10.0.0.0 perfwalk",
                               "--dump-header",
                               "-",
                               "--no-buffer",
                               "--output",
                               file->staged,
                               "--url",
                               address,
                               NULL};
    StrBuf printed = {0};
    unlink(file->staged);
    bool good =
        transfer_can_go_on(file->transfer) && transfer_download(file->transfer, (ProcessPlan){.arguments = arguments},
                                                                remote_patience_seconds(), "curl", &printed);
    strbuf_free(&printed);
    return good;
}

// How one store spells its paths.
typedef struct {
    bool lower;     // All in lower case, as on a case-sensitive host that follows the specification.
    bool two_tiers; // Under a folder named for the first two letters.
} StoreLayout;

static StrBuf url_of_server(const Transfer *transfer) {
    StrBuf url = {0};
    Str server = str_from(transfer->server);
    str_eat_suffix(&server, "/");
    strbuf_add(&url, server);
    return url;
}

static bool get_in_folder(const StoreFile *file, StoreLayout layout, const char *leaf) {
    StrBuf url = url_of_server(file->transfer);
    if (layout.two_tiers)
        add_url_part(&url, str_slice(str_from(file->name), 0, 2), layout.lower);
    add_url_part(&url, str_from(file->name), layout.lower);
    add_url_part(&url, str_from(file->key), layout.lower);
    add_url_part(&url, str_from(leaf), layout.lower);
    bool good = get(file, &url);
    strbuf_free(&url);
    return good;
}

static bool is_web_page(const Input *input) {
    Str head = str_trim(input_head(input));
    return str_eat(&head, "\xef\xbb\xbf") || str_starts(head, "<");
}

// A cabinet is unpacked beside itself, so that the cache holds plain files.
static bool verify_and_keep(const StoreFile *file) {
    Error error = {0};
    Input *sent = input_open_regular(file->staged, &error);
    if (!sent || is_web_page(sent)) {
        input_close(sent);
        return transfer_fail(file->transfer, FETCH_FAILED,
                             sent ? "sent a web page, perhaps to log in at" : "sent nothing");
    }
    char *unpacked = store_is_cabinet(sent) ? memory_printf("%s-unpacked", file->staged) : NULL;
    Input *input = unpacked ? store_unpack_cabinet(sent, unpacked, file->transfer->progress, &error) : NULL;
    bool good = (input || !unpacked) && module_file_fits(file->build, input ? input : sent, file->is_pdb, &error);
    if (good)
        good = transfer_keep(file->transfer, unpacked ? unpacked : file->staged, file->cached);
    else
        good = transfer_fail(file->transfer, FETCH_FAILED, "sent the wrong file: %s", error.what);
    input_close(input);
    input_close(sent);
    free(unpacked);
    return good;
}

// file.ptr says where the file is, usually on a Windows share, or why it is absent. It is reported and never followed.
static void report_pointer(const StoreFile *file, StoreLayout layout) {
    Input *pointer = get_in_folder(file, layout, "file.ptr") ? input_open_regular(file->staged, &(Error){0}) : NULL;
    Str rest = pointer ? str_slice(input_head(pointer), 0, POINTER_BYTES) : (Str){0},
        line = str_trim(str_cut(&rest, '\n'));
    if (str_eat(&line, "PATH:"))
        transfer_fail(file->transfer, FETCH_FAILED, "only points to %.*s; copy that here and give --debug-dir",
                      STR_ARG(line));
    else if (str_eat(&line, "MSG:"))
        transfer_fail(file->transfer, FETCH_FAILED, "says: %.*s", STR_ARG(str_trim(line)));
    input_close(pointer);
}

static bool try_layouts(const StoreFile *file, bool two_tiers) {
    char *cabinet = store_cabinet_name(file->name);
    bool kept = false;
    for (int lower = 0; lower < 2 && !kept; lower++) {
        StoreLayout layout = {lower, two_tiers};
        kept = (get_in_folder(file, layout, file->name) && verify_and_keep(file)) ||
               (get_in_folder(file, layout, cabinet) && verify_and_keep(file));
    }
    if (!kept && file->transfer->failure == FETCH_NOT_FOUND)
        report_pointer(file, (StoreLayout){false, two_tiers});
    free(cabinet);
    return kept;
}

static bool has_two_tiers(const StoreFile *file) {
    StrBuf url = url_of_server(file->transfer);
    strbuf_add_text(&url, "/index2.txt");
    bool found = file->transfer->failure == FETCH_NOT_FOUND && get(file, &url);
    strbuf_free(&url);
    return found;
}

// The name comes from the profile.
static bool is_plain_name(const char *name) {
    for (const char *at = name; *at; at++)
        if ((unsigned char)*at < ' ' || strchr("/\\\x7f", *at))
            return false;
    return *name && *name != '.';
}

// Returns the file's path in the cache, to be released with free(); or NULL.
static char *fetch_file(Transfer *transfer, const Identity *build, bool is_pdb, const char *name, const char *key) {
    if (!is_plain_name(name)) {
        transfer_fail(transfer, FETCH_FAILED, "was not asked, as the recorded name is no file's name");
        return NULL;
    }
    char *store = places_own_cache("symbols");
    StoreFile file = {
        transfer, build, is_pdb, name, key, NULL, memory_printf("%s/%s/%s/%s", store ? store : "", name, key, name)};
    Input *cached = store ? input_open_regular(file.cached, &(Error){0}) : NULL;
    bool kept = cached && module_file_fits(build, cached, is_pdb, &(Error){0});
    input_close(cached);
    const char *staging = kept ? NULL : transfer_stage(transfer, store);
    if (staging) {
        file.staged = memory_printf("%s/file", staging);
        kept = try_layouts(&file, false) || (has_two_tiers(&file) && try_layouts(&file, true));
    }
    transfer_unstage();
    free(store);
    free(file.staged);
    if (!kept)
        free(file.cached);
    return kept ? file.cached : NULL;
}

static void fetch_pdb(Transfer *transfer, const Identity *build) {
    char key[PDB_KEY_SIZE], *name = module_pdb_name(build);
    pdb_identity_to_key(&build->pdb, key);
    free(fetch_file(transfer, build, true, name, key));
    free(name);
}

// A profile with only a time stamp and an image size needs two downloads: the binary, then the PDB that it names.
static void fetch_through_binary(Transfer *transfer) {
    Identity build = *transfer->module;
    char key[PE_KEY_SIZE], *name = str_copy(module_binary_name(&build));
    module_binary_key(&build, key);
    char *path = fetch_file(transfer, &build, false, name, key);
    Input *input = path ? input_open_regular(path, &(Error){0}) : NULL;
    Pe *pe = input ? pe_open(cursor_make(input->bytes, input->size), &(Error){0}) : NULL;
    if (pe && pdb_identity_known(&pe->pdb)) {
        char *pdb_name = str_copy(pe->pdb_path);
        build.pdb = pe->pdb;
        build.pdb_name = pdb_name;
        fetch_pdb(transfer, &build);
        free(pdb_name);
    }
    pe_close(pe);
    input_close(input);
    free(path);
    free(name);
}

void symbol_server_fetch(Transfer *transfer) {
    if (pdb_identity_known(&transfer->module->pdb))
        fetch_pdb(transfer, transfer->module);
    else
        fetch_through_binary(transfer);
}
