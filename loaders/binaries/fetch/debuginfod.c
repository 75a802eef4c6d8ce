// Fetches binaries and debug files from a debuginfod server into the cache that gdb shares.
//
// debuginfod-find makes the request: it is optional at run time, can be killed, and checks signatures. It gets a cache
// of its own, so that neither a cancel nor a miss leaves an entry that would answer for the server next time.
#include "loaders/binaries/fetch/transfer.h"
#include "loaders/binaries/locate/file_search.h"
#include "loaders/binaries/locate/places.h"
#include "loaders/input/remote.h"

static ElfFile *open_if_build(const char *path, const BuildId *id) {
    ElfFile *file = path ? elf_file_open(path) : NULL;
    if (file && build_id_equal(&file->build_id, id))
        return file;
    elf_file_close(file);
    return NULL;
}

// The time-out is kept here, as the client's own does not cover connecting. Only its verbose output tells a refusal
// from a miss. The server's address comes with its policy on signatures, as in "ima:enforcing https://...".
static bool run_client(Transfer *transfer, const char *staging, const char *kind, const char *hex) {
    char *server = memory_printf("DEBUGINFOD_URLS=%s", transfer->server);
    char *cache = memory_printf("DEBUGINFOD_CACHE_PATH=%s", staging);
    ProcessPlan plan = {.arguments = (const char *[]){"debuginfod-find", kind, hex, NULL},
                        .environment =
                            (const char *[]){server, cache, "DEBUGINFOD_TIMEOUT=0", "DEBUGINFOD_RETRY_LIMIT=0",
                                             "DEBUGINFOD_VERBOSE=1", "DEBUGINFOD_PROGRESS", "LC_ALL=C", NULL}};
    uint64_t patience;
    if (!str_to_u64(str_from(getenv("DEBUGINFOD_TIMEOUT")), 10, &patience))
        patience = remote_patience_seconds();
    StrBuf printed = {0};
    bool good = transfer_download(transfer, plan, patience,
                                  "debuginfod (Debian) or elfutils-debuginfod-client (Fedora)", &printed);
    strbuf_free(&printed);
    free(server);
    free(cache);
    return good;
}

static void download(Transfer *transfer, const BuildId *id, const char *kind, const char *destination) {
    char hex[BUILD_ID_HEX_SIZE];
    build_id_to_hex(id, hex);
    char *cache =
        destination ? str_copy((Str){destination, strlen(destination) - strlen(hex) - strlen(kind) - 2}) : NULL;
    const char *staging = transfer_stage(transfer, cache);
    if (staging && run_client(transfer, staging, kind, hex)) {
        char *staged = memory_printf("%s/%s/%s", staging, hex, kind);
        ElfFile *file = open_if_build(staged, id);
        if (!file)
            transfer_fail(transfer, FETCH_FAILED, "sent a file with another build id");
        else if (!elf_file_is_whole(file))
            transfer_fail(transfer, FETCH_FAILED, "sent a file that is cut short");
        else
            transfer_keep(transfer, staged, destination);
        elf_file_close(file);
        free(staged);
    }
    transfer_unstage();
    free(cache);
}

// The file, now in the cache; or NULL.
static ElfFile *fetch_file(Transfer *transfer, const BuildId *id, const char *kind) {
    char *path = places_debuginfod_cache(id, kind);
    ElfFile *file = open_if_build(path, id);
    if (!file && id->length && transfer_can_go_on(transfer)) {
        download(transfer, id, kind, path);
        file = open_if_build(path, id);
    }
    free(path);
    return file;
}

void debuginfod_fetch(Transfer *transfer) {
    BuildId id = transfer->module->build_id;
    if (!id.length) {
        ElfFile *binary = elf_file_open(transfer->module->path);
        id = binary ? binary->build_id : id;
        elf_file_close(binary);
    }
    if (!id.length) {
        transfer_fail(transfer, FETCH_FAILED, "can only be asked by a build id, and it has none");
        return;
    }
    ElfFile *debug = fetch_file(transfer, &id, "debuginfo");
    if (debug) {
        BuildId shared = file_search_shared_id(elf_file_read_named(debug, ".gnu_debugaltlink"));
        elf_file_close(fetch_file(transfer, &shared, "debuginfo"));
    }
    elf_file_close(debug);
    if (transfer->lacks_binary)
        elf_file_close(fetch_file(transfer, &id, "executable"));
}
