#include "loaders/binaries/fetch/transfer.h"

#include "core/base/bounds.h"
#include "core/base/clock.h"
#include "core/base/fatal.h"
#include "loaders/binaries/locate/search_paths.h"
#include "loaders/system/safe_path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    POLL_MILLISECONDS = 50,
    KEPT_TEXT_BYTES = 1 << 16
};

// What a signal handler must clean up. It has no other way to find these.
static _Atomic pid_t running_client;
static atomic_bool staging_exists;
static char staging_path[PATH_MAX];

bool transfer_fail(Transfer *transfer, FetchFailure failure, const char *words, ...) {
    if (failure <= transfer->failure && transfer->trouble.len)
        return false;
    transfer->failure = failure;
    strbuf_truncate(&transfer->trouble, 0);
    va_list arguments;
    va_start(arguments, words);
    strbuf_vprintf(&transfer->trouble, words, arguments);
    va_end(arguments);
    return false;
}

// Returns the size of the largest file in a directory, `depth` levels down, and closes it. It can remove all that it
// meets. Only calls that a signal handler may make are used.
static uint64_t sweep(int directory, int depth, bool remove) {
    _Alignas(struct dirent64) char entries[1024];
    uint64_t largest = 0;
    for (long size; directory >= 0 && (size = syscall(SYS_getdents64, directory, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *name = entries + at + offsetof(struct dirent64, d_name);
            struct stat status;
            if (name[0] == '.' || fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
                continue;
            uint64_t bytes = S_ISDIR(status.st_mode) ? 0 : (uint64_t)status.st_size;
            if (S_ISDIR(status.st_mode) && depth)
                bytes =
                    sweep(openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), depth - 1, remove);
            largest = MAX(largest, bytes);
            if (remove)
                (void)unlinkat(directory, name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
        }
    }
    if (directory >= 0)
        close(directory);
    return largest;
}

static uint64_t sweep_staging(bool remove) {
    return sweep(open(staging_path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), 1, remove);
}

void transfer_unstage(void) {
    pid_t client = atomic_exchange(&running_client, 0);
    if (client) {
        kill(client, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(client, NULL, 0));
    }
    if (atomic_exchange(&staging_exists, false)) {
        sweep_staging(true);
        (void)rmdir(staging_path);
    }
}

const char *transfer_stage(Transfer *transfer, const char *cache) {
    if (!cache) {
        transfer_fail(transfer, FETCH_GIVE_UP,
                      "was not asked, as there is no cache directory; set HOME or XDG_CACHE_HOME");
        return NULL;
    }
    snprintf(staging_path, sizeof staging_path, "%s/perfwalk-XXXXXX", cache);
    fatal_on_exit(transfer_unstage);
    int folder = safe_make_folders(cache);
    if (folder >= 0) {
        close(folder);
        atomic_store(&staging_exists, mkdtemp(staging_path) != NULL);
    }
    if (atomic_load(&staging_exists))
        return staging_path;
    transfer_fail(transfer, FETCH_GIVE_UP, "was not asked, as %s cannot be written: %s", cache, safe_describe(errno));
    return NULL;
}

bool transfer_keep(Transfer *transfer, const char *staged, const char *destination) {
    char *parent = str_copy(path_directory(destination));
    int folder = safe_make_folders(parent);
    bool moved = folder >= 0 && renameat(AT_FDCWD, staged, folder, destination + strlen(parent) + 1) == 0;
    if (folder >= 0)
        close(folder);
    free(parent);
    if (!moved)
        return transfer_fail(transfer, FETCH_FAILED, "has the file, but %s cannot be written", destination);
    return transfer->arrived = true;
}

// The last response that a client has told of.
typedef struct {
    uint64_t status, length; // 0 until they are known.
    StrBuf line;             // The part of a line that has come so far.
    StrBuf *printed;
} Response;

// debuginfod-find puts a word before each header.
static void take_line(Response *response, Str line) {
    if (response->printed->len < KEPT_TEXT_BYTES && !str_starts(line, "Progress "))
        strbuf_printf(response->printed, "%.*s\n", STR_ARG(line));
    str_eat(&line, "header ");
    Str rest = line, first = str_cut(&rest, ' ');
    if (str_starts(first, "HTTP/") && str_to_u64(str_cut(&rest, ' '), 10, &response->status))
        response->length = 0;
    else if (str_is_nocase(first, "content-length:"))
        str_to_u64(rest, 10, &response->length);
}

// Returns false once the client has ended.
static bool listen_briefly(int from, Response *response) {
    char block[4096];
    if (poll(&(struct pollfd){.fd = from, .events = POLLIN}, 1, POLL_MILLISECONDS) <= 0)
        return true;
    ssize_t length = TEMP_FAILURE_RETRY(read(from, block, sizeof block));
    for (ssize_t i = 0; i < length; i++) {
        if (block[i] == '\n') {
            take_line(response, str_trim(strbuf_str(&response->line)));
            strbuf_truncate(&response->line, 0);
        } else if (response->line.len < sizeof block) {
            strbuf_add_char(&response->line, block[i]);
        }
    }
    return length > 0;
}

// True if the client ended by itself.
static bool watch(Transfer *transfer, int from, uint64_t patience, Response *response) {
    uint64_t received = 0, total = 0;
    uint64_t last_heard = clock_now();
    progress_begin(transfer->progress, "Downloading", 0);
    for (bool running = true; running;) {
        running = listen_briefly(from, response);
        uint64_t bytes = sweep_staging(false);
        if (bytes != received)
            last_heard = clock_now();
        if (response->length != total)
            progress_begin(transfer->progress, "Downloading", total = response->length);
        if (!progress_set(transfer->progress, received = bytes))
            return transfer_fail(transfer, FETCH_CANCELLED, "was cancelled");
        if (MAX(received, total) > LIMIT_DOWNLOAD_BYTES)
            return transfer_fail(transfer, FETCH_FAILED, "has a file larger than the limit of %" PRIu64 " GB",
                                 LIMIT_DOWNLOAD_BYTES >> 30);
        if (running && patience && (clock_now() - last_heard) / SECOND >= (uint64_t)patience)
            return transfer_fail(transfer, FETCH_GIVE_UP, "timed out after %" PRIu64 " s of silence", patience);
    }
    return true;
}

// Stores on object storage answer 403 for any file that they lack, so that is no reason to give one up.
static bool judge_response(Transfer *transfer, const Response *response) {
    uint64_t status = response->status;
    Str last = str_trim(strbuf_str(response->printed));
    last = str_skip(last, str_find_last_char(last, '\n') + 1);
    if (status == 404 || status == 410 || (!status && str_ends(last, "No such file or directory")))
        return transfer_fail(transfer, FETCH_NOT_FOUND, "%s", "");
    if (status == 401 || status == 407)
        return transfer_fail(transfer, FETCH_GIVE_UP, "wants a login (HTTP %" PRIu64 ")", status);
    if (status == 403)
        return transfer_fail(transfer, FETCH_FAILED, "refused access (HTTP 403)");
    if (status == 429 || status == 503)
        return transfer_fail(transfer, FETCH_GIVE_UP, "is busy, so try later (HTTP %" PRIu64 ")", status);
    if (status >= 400)
        return transfer_fail(transfer, FETCH_FAILED, "sent an error (HTTP %" PRIu64 ")", status);
    if (status)
        return transfer_fail(transfer, FETCH_FAILED, "did not send the whole file (%.*s)", STR_ARG(last));
    return transfer_fail(transfer, FETCH_GIVE_UP, "cannot be reached (%.*s)", STR_ARG(last));
}

bool transfer_download(Transfer *transfer, ProcessPlan plan, uint64_t patience, const char *package, StrBuf *printed) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return transfer_fail(transfer, FETCH_GIVE_UP, "was not asked: %s", strerror(errno));
    plan.input = PROCESS_NULL;
    plan.death_signal = SIGKILL; // We may die before its pid is noted.
    plan.output = plan.errors = PROCESS_FD(ends[1]);
    Process client;
    bool good = process_start(&client, &plan);
    if (!good)
        transfer_fail(transfer, FETCH_GIVE_UP, "was not asked, as %s %s; its package is %s", plan.arguments[0],
                      errno == ENOENT ? "is not installed" : "cannot be started", package);
    close(ends[1]);
    atomic_store(&running_client, client.pid);
    Response response = {.printed = printed};
    good = good && watch(transfer, ends[0], patience, &response);
    atomic_store(&running_client, 0);
    if (good)
        good = process_wait(&client) == 0 || judge_response(transfer, &response);
    else
        process_kill(&client);
    close(ends[0]);
    strbuf_free(&response.line);
    return good;
}
