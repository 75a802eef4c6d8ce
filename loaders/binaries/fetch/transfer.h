// What every place to fetch from shares: how a request ends, the staging folder in which a file waits until it is whole
// and verified, and a watch on the child that downloads it. Only one transfer is open at a time.
#pragma once

#include "core/base/process.h"
#include "loaders/binaries/locate/identity.h"

// From the one that says least to the one that says most.
typedef enum {
    FETCH_NOT_FOUND,
    FETCH_FAILED,  // For this file: the server sent an error or the wrong file, or the cache cannot be written.
    FETCH_GIVE_UP, // The server is silent, out of reach or busy, or wants a login; or its client is not installed.
    FETCH_CANCELLED
} FetchFailure;

// The requests to one server on behalf of one module.
typedef struct {
    const char *server;
    const Identity *module;
    uint32_t pid;       // Of generated code.
    bool lacks_binary;  // Not only its debug file: the file that ran is missing too.
    Progress *progress; // Counts bytes.

    bool arrived;         // A file is in the cache that was not there before.
    FetchFailure failure; // The one that says most,
    StrBuf trouble;       // in words that can follow the server's name.
} Transfer;

// Returns false.
PRINTF_LIKE(3, 4) bool transfer_fail(Transfer *transfer, FetchFailure failure, const char *words, ...);

// Whether the server is worth another request.
static inline bool transfer_can_go_on(const Transfer *transfer) {
    return transfer->failure < FETCH_GIVE_UP && !progress_cancelled(transfer->progress);
}

// Makes an empty staging folder inside `cache`, so that a file can be moved from one to the other, and returns its
// path; or fails. `cache` may be NULL, for a user who has none. The folder is removed even if the process dies of a
// signal.
const char *transfer_stage(Transfer *transfer, const char *cache);
void transfer_unstage(void);

// Runs a client that downloads into the staging folder and prints the response's headers, and gives what it printed. It
// fails unless the response was a success; 404 is FETCH_NOT_FOUND. A client that is silent for `patience` seconds, or
// passes the limit on size, is killed.
bool transfer_download(Transfer *transfer, ProcessPlan plan, uint64_t patience, const char *package, StrBuf *printed);

// Moves a verified file into the cache.
bool transfer_keep(Transfer *transfer, const char *staged, const char *destination);

// The places to fetch from, each a row of the table in fetch.c.
void debuginfod_fetch(Transfer *transfer);
void symbol_server_fetch(Transfer *transfer);
void host_fetch(Transfer *transfer);
