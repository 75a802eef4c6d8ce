#include "loaders/input/remote.h"

#include "core/base/bounds.h"
#include "core/base/process.h"
#include "core/base/vec.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MARK_BYTES = 32,
    TRAILER_BYTES = MARK_BYTES + 1,
    BLOCK_BYTES = 1 << 16,
    POLL_MILLISECONDS = 50,
    DEFAULT_PATIENCE_SECONDS = 30
};

// A request is two lines: what to do, and the path. A reply is bytes, then the connection's random mark and a digit,
// which is a RemoteResult. So a file needs no known size, which those of /proc lack. The first reply is the host's
// name, after whatever the login scripts print.
#define SERVER_SCRIPT                                                                                                  \
    "{ m=%s; echo; uname -n; printf %%s0 $m; while IFS= read -r o && IFS= read -r p; do s=0; "                         \
    "if [ -d \"$p\" ]; then s=3; elif [ ! -f \"$p\" ]; then s=1; elif [ ! -r \"$p\" ]; then s=2; "                     \
    "elif [ $o = stat ]; then stat -L -c '%%s %%i %%Y %%u' -- \"$p\"; else cat <\"$p\" || s=4; fi 2>/dev/null; "       \
    "printf %%s$s $m; done; exit; }\n"

struct Remote {
    char *host, *host_name;
    Process ssh;
    int link;   // Its standard input and output.
    int errors; // Its standard error.
    char mark[MARK_BYTES + 1];

    pthread_mutex_t lock; // For the rest, and held from a request to the end of its reply.
    StrBuf pending;       // Of the reply, what has come and has not been handed on.
    bool replying;        // The trailer has not been reached.
    bool lost;
};

// Filled before there are other threads.
static VEC(Remote *) remotes;
static VEC(char *) remote_names;

uint64_t remote_patience_seconds(void) {
    uint64_t seconds;
    return str_to_u64(str_from(getenv("PERFWALK_FETCH_TIMEOUT")), 10, &seconds) ? seconds : DEFAULT_PATIENCE_SECONDS;
}

// As scp reads it: the host ends at a colon that no slash precedes, outside brackets. A drive letter is no host.
static Str host_part(const char *name) {
    size_t end = strcspn(name, "[:/");
    if (name[end] == '[')
        end += strcspn(name + end, "]/");
    end += strcspn(name + end, ":/");
    bool is_drive = end == 1 && name[1] == ':' && name[2] == '\\';
    bool is_scope = name[end] == ':' && name[end + 1] == ':'; // A function's name in the wrong place.
    bool is_host = name[end] == ':' && !is_drive && !is_scope && *name != '-';
    return (Str){name, is_host ? end : 0};
}

static Remote *find_host(Str host) {
    for (size_t i = 0; i < remotes.count; i++)
        if (str_is(host, remotes.items[i]->host))
            return remotes.items[i];
    return NULL;
}

Remote *remote_find(const char *name, const char **path) {
    size_t named = 0;
    while (named < remote_names.count && strcmp(remote_names.items[named], name) != 0)
        named++;
    if (named == remote_names.count)
        return NULL;
    Str rest = str_skip(str_from(name), host_part(name).len + 1);
    str_eat(&rest, "~/");
    *path = rest.len ? rest.ptr : "perf.data";
    return find_host(host_part(name));
}

const char *remote_host(const Remote *remote) {
    return remote->host;
}

const char *remote_host_name(const Remote *remote) {
    return remote->host_name;
}

static RemoteResult disconnect(Remote *remote, const char *how, Error *error) {
    remote->lost = true;
    process_kill(&remote->ssh);
    char said[400];
    off_t size = lseek(remote->errors, 0, SEEK_END);
    ssize_t length = pread(remote->errors, said, sizeof said, MAX(size - (off_t)sizeof said, 0));
    Str last = str_trim((Str){said, (size_t)MAX(length, 0)});
    last = str_skip(last, str_find_last_char(last, '\n') + 1);
    const char *remedy = "check the link and try again";
    if (last.len)
        error_set(error, remedy, "the connection to %s %s (%.*s)", remote->host, how, STR_ARG(last));
    else
        error_set(error, remedy, "the connection to %s %s", remote->host, how);
    return REMOTE_LOST;
}

static bool trailer_has_come(const Remote *remote) {
    return remote->pending.len >= TRAILER_BYTES &&
           memcmp(remote->pending.ptr + remote->pending.len - TRAILER_BYTES, remote->mark, MARK_BYTES) == 0;
}

// Adds the next bytes of the reply to those that are pending.
static RemoteResult receive(Remote *remote, uint64_t patience, Progress *progress, Error *error) {
    for (uint64_t waited = 0; !patience || waited / 1000 < patience; waited += POLL_MILLISECONDS) {
        if (progress_cancelled(progress)) {
            error_set_cancelled(error);
            return REMOTE_CANCELLED;
        }
        if (poll(&(struct pollfd){remote->link, POLLIN, 0}, 1, POLL_MILLISECONDS) <= 0)
            continue;
        char block[BLOCK_BYTES];
        ssize_t length = TEMP_FAILURE_RETRY(read(remote->link, block, sizeof block));
        if (length <= 0)
            return disconnect(remote, remote->host_name ? "was cut" : "failed", error);
        strbuf_add(&remote->pending, (Str){block, (size_t)length});
        return REMOTE_DONE;
    }
    return disconnect(remote, "timed out", error);
}

static RemoteResult read_trailer(Remote *remote, Error *error) {
    char digit = remote->pending.ptr[MARK_BYTES];
    RemoteResult result = digit >= '0' && digit < '0' + REMOTE_FAILED ? (RemoteResult)(digit - '0') : REMOTE_FAILED;
    remote->replying = false;
    strbuf_truncate(&remote->pending, 0);
    if (result == REMOTE_ABSENT)
        error_set(error, "check the path; a relative one counts from the home directory", "%s has no such file",
                  remote->host);
    else if (result == REMOTE_DENIED)
        error_set(error, "make it readable to your user there, with chown or chmod", "permission denied on %s",
                  remote->host);
    else if (result == REMOTE_DIRECTORY)
        error_set(error, "name a file, or copy the directory here with scp -r", "it is a directory");
    else if (result == REMOTE_FAILED)
        error_set(error, NULL, "%s could not read it to its end", remote->host);
    return result;
}

// One reply, as it is read.
typedef struct {
    Remote *remote;
    uint64_t patience;
    Progress *progress;
    RemoteResult result;
} Reply;

// An InputReader. Bytes that may be the start of the trailer are held back.
static int64_t reply_read(void *context, void *buffer, size_t capacity, Error *error) {
    Reply *reply = context;
    Remote *remote = reply->remote;
    StrBuf *pending = &remote->pending;
    while (reply->result == REMOTE_DONE && remote->replying && pending->len <= TRAILER_BYTES)
        reply->result = trailer_has_come(remote) ? read_trailer(remote, error)
                                                 : receive(remote, reply->patience, reply->progress, error);
    if (reply->result != REMOTE_DONE || !remote->replying)
        return reply->result == REMOTE_DONE ? 0 : -1;
    size_t length = MIN(capacity, pending->len - TRAILER_BYTES);
    memcpy(buffer, pending->ptr, length);
    memmove(pending->ptr, pending->ptr + length, pending->len - length);
    strbuf_truncate(pending, pending->len - length);
    return (int64_t)length;
}

// `out` may be NULL.
static RemoteResult reply_copy(Reply *reply, FILE *out, Error *error) {
    char block[BLOCK_BYTES];
    uint64_t total = 0;
    for (;;) {
        int64_t length = reply_read(reply, block, sizeof block, error);
        if (length <= 0)
            break;
        total += (uint64_t)length;
        if (total > LIMIT_DOWNLOAD_BYTES)
            return reply->result =
                       disconnect(reply->remote, "was closed, as a file passed the limit on downloads", error);
        if (out)
            fwrite(block, 1, (size_t)length, out);
        progress_set(reply->progress, total);
    }
    return reply->result;
}

static RemoteResult reply_text(Reply *reply, char **text, Error *error) {
    size_t size;
    FILE *out = open_memstream(text, &size);
    reply_copy(reply, out, error);
    if (out)
        fclose(out);
    return reply->result;
}

static void send_text(Remote *remote, char *text) {
    // A link that is cut shows when the reply is read.
    (void)TEMP_FAILURE_RETRY(send(remote->link, text, strlen(text), MSG_NOSIGNAL));
    remote->replying = true;
    free(text);
}

// Takes the lock. What is left of a reply that was given up comes first, and is dropped.
static Reply request(Remote *remote, const char *operation, const char *path, Progress *progress, Error *error) {
    pthread_mutex_lock(&remote->lock);
    Reply reply = {remote, remote_patience_seconds(), progress, REMOTE_DONE};
    if (remote->lost) {
        reply.result = disconnect(remote, "was cut", error);
    } else if (strchr(path, '\n') || strlen(path) >= PATH_MAX) {
        error_set(error, "rename it", "a path on another host cannot hold a line break, or be that long");
        reply.result = REMOTE_ABSENT;
    } else if (reply_copy(&reply, NULL, error) < REMOTE_LOST) {
        reply.result = REMOTE_DONE;
        send_text(remote, memory_printf("%s\n%s\n", operation, path));
    }
    return reply;
}

RemoteResult remote_stat(Remote *remote, const char *path, RemoteFile *file, Progress *progress, Error *error) {
    Reply reply = request(remote, "stat", path, progress, error);
    char *text = NULL;
    reply_text(&reply, &text, error);
    pthread_mutex_unlock(&remote->lock);
    *file = (RemoteFile){0};
    uint64_t *fields[] = {&file->size, &file->inode, &file->modified_at, &file->owner};
    Str rest = str_trim(str_from(text));
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        str_to_u64(str_cut(&rest, ' '), 10, fields[i]);
    free(text);
    return reply.result;
}

RemoteResult remote_copy(Remote *remote, const char *path, FILE *out, Progress *progress, Error *error) {
    Reply reply = request(remote, "copy", path, progress, error);
    reply_copy(&reply, out, error);
    pthread_mutex_unlock(&remote->lock);
    return reply.result;
}

Input *remote_open_input(Remote *remote, const char *name, const char *path, Progress *progress, Error *error) {
    RemoteFile file;
    Input *input = NULL;
    if (remote_stat(remote, path, &file, progress, error) == REMOTE_DONE) {
        Reply reply = request(remote, "copy", path, progress, error);
        progress_begin(progress, "Downloading", file.size);
        input = input_from_reader(name, reply_read, &reply, file.size ? file.size : UINT64_MAX, progress, error);
        pthread_mutex_unlock(&remote->lock);
    }
    if (input)
        input->modified_at = (int64_t)MIN(file.modified_at, (uint64_t)INT64_MAX);
    else
        error_in_file(error, name);
    return input;
}

Input *remote_open_anywhere(const char *name, InputTap *tap, void *context, Progress *progress, Error *error) {
    const char *path;
    Remote *remote = remote_find(name, &path);
    if (remote)
        return remote_open_input(remote, name, path, progress, error);
    return input_open_tapped(name, tap, context, progress, error);
}

// The options undo those of the user's settings that are meant for a login.
static bool start_ssh(Remote *remote, Error *error) {
    StrBuf host = {0};
    for (const char *at = remote->host; *at; at++)
        if (*at != '[' && *at != ']')
            strbuf_add_char(&host, *at);
    const char *arguments[] = {"ssh", "-T", "-oRemoteCommand=none", "-oClearAllForwardings=yes", strbuf_text(&host),
                               "sh",  NULL};
    int ends[2] = {-1, -1};
    remote->errors = memfd_create("ssh", MFD_CLOEXEC);
    bool started = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 &&
                   process_start(&remote->ssh, &(ProcessPlan){.arguments = arguments,
                                                              .input = PROCESS_FD(ends[1]),
                                                              .output = PROCESS_FD(ends[1]),
                                                              .errors = PROCESS_FD(remote->errors),
                                                              .death_signal = SIGTERM});
    if (!started)
        error_set(error, "install OpenSSH's client, or copy the file here", "cannot run ssh: %s", strerror(errno));
    close(ends[1]);
    remote->link = ends[0];
    strbuf_free(&host);
    return started;
}

// It waits without a limit, as the user may be typing a password.
static bool handshake(Remote *remote, Error *error) {
    uint64_t random[2] = {0};
    (void)!getrandom(random, sizeof random, 0);
    snprintf(remote->mark, sizeof remote->mark, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    send_text(remote, memory_printf(SERVER_SCRIPT, remote->mark));
    char *text = NULL;
    if (reply_text(&(Reply){remote, 0, NULL, REMOTE_DONE}, &text, error) == REMOTE_DONE) {
        Str said = str_trim(str_from(text));
        remote->host_name = str_copy(str_skip(said, str_find_last_char(said, '\n') + 1));
    } else {
        snprintf(error->remedy, sizeof error->remedy,
                 "check that `ssh %s` works. There is no local file of this name either", remote->host);
    }
    free(text);
    return remote->host_name != NULL;
}

bool remote_connect(const char *name, Error *error) {
    struct stat status;
    if (!host_part(name).len || lstat(name, &status) == 0)
        return true;
    vec_push(&remote_names, memory_strdup(name));
    if (find_host(host_part(name)))
        return true;
    Remote *remote = memory_zeroed(1, sizeof *remote);
    remote->host = str_copy(host_part(name));
    pthread_mutex_init(&remote->lock, NULL);
    vec_push(&remotes, remote);
    return (start_ssh(remote, error) && handshake(remote, error)) || error_in_file(error, name);
}
