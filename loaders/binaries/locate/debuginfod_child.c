#include "loaders/binaries/locate/debuginfod_child.h"

#include "core/base/fatal.h"
#include "loaders/binaries/elf/elf_file.h"
#include "loaders/binaries/locate/search_paths.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_PATIENCE_SECONDS 30
#define POLL_MILLISECONDS 50
#define FAILURE_PREFIX "Server query failed: "

// What a signal handler must clean up. It has no other way to find these.
static _Atomic pid_t running_child;
static atomic_bool staging_exists;
static char staging_path[PATH_MAX];

typedef struct {
    const ChildRequest *request;
    char hex[BUILD_ID_HEX_SIZE];
    int output;     // What the child prints.
    StrBuf line;    // The part of a line that has come so far.
    StrBuf failure; // The child's last word.
    uint64_t total; // The file's size, once the server has told it.
} Child;

// Removes what a directory holds, `depth` levels down, and closes it. Only calls that a signal handler may make are
// used.
static void empty_directory(int directory, int depth) {
    _Alignas(struct dirent64) char entries[1024];
    for (long size; directory >= 0 && (size = syscall(SYS_getdents64, directory, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *name = entries + at + offsetof(struct dirent64, d_name);
            if (name[0] == '.' || unlinkat(directory, name, 0) == 0 || !depth)
                continue;
            empty_directory(openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), depth - 1);
            (void)unlinkat(directory, name, AT_REMOVEDIR);
        }
    }
    if (directory >= 0)
        close(directory);
}

static void clean_up(void) {
    pid_t child = atomic_exchange(&running_child, 0);
    if (child) {
        kill(child, SIGKILL);
        while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {
        }
    }
    if (atomic_exchange(&staging_exists, false)) {
        empty_directory(open(staging_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), 1);
        (void)rmdir(staging_path);
    }
}

// Makes the directories that lead to a file.
static void make_parents(const char *path) {
    char *copy = memory_strdup(path);
    for (char *slash = copy; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        (void)mkdir(copy, 0700);
    }
    free(copy);
}

// The child's cache lies inside the real one, so that a file can be moved from one to the other.
static bool make_staging(const ChildRequest *request) {
    Str cache = str_from(request->destination);
    for (int level = 0; level < 2; level++)
        cache = str_slice(cache, 0, str_find_last_char(cache, '/'));
    if (snprintf(staging_path, sizeof staging_path, "%.*s/perfwalk-XXXXXX", STR_ARG(cache)) >= (int)sizeof staging_path)
        return false;
    make_parents(staging_path);
    fatal_on_exit(clean_up);
    atomic_store(&staging_exists, mkdtemp(staging_path) != NULL);
    return atomic_load(&staging_exists);
}

// Ours, with the settings that the request needs in front, where they win. The time-out is kept here, as the child's
// own does not cover connecting.
static PathList child_environment(const ChildRequest *request) {
    PathList environment = {0};
    vec_push(&environment, memory_printf("DEBUGINFOD_URLS=%s", request->server));
    vec_push(&environment, memory_printf("DEBUGINFOD_CACHE_PATH=%s", staging_path));
    path_list_add(&environment, "DEBUGINFOD_TIMEOUT=0");
    path_list_add(&environment, "DEBUGINFOD_RETRY_LIMIT=0");
    path_list_add(&environment, "LC_ALL=C");
    size_t settings = environment.count;
    for (char **variable = environ; *variable; variable++) {
        bool replaced = false;
        for (size_t i = 0; i < settings; i++)
            replaced |= strncmp(*variable, environment.items[i], strcspn(environment.items[i], "=") + 1) == 0;
        if (!replaced)
            path_list_add(&environment, *variable);
    }
    vec_push(&environment, NULL);
    return environment;
}

// Returns 0, or the error number.
static int start(Child *child) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    PathList environment = child_environment(child->request);
    char *arguments[] = {"debuginfod-find", "-v", (char *)child->request->kind, child->hex, NULL};
    pid_t pid = 0;
    int failure = posix_spawnp(&pid, arguments[0], &actions, NULL, arguments, environment.items);
    atomic_store(&running_child, failure ? 0 : pid);
    path_list_free(&environment);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    child->output = ends[0];
    return failure;
}

// "Progress 1024 / 4096". The first number counts rounds of waiting until data comes, so only the second is of use.
static void take_line(Child *child, Str line) {
    if (str_eat(&line, FAILURE_PREFIX)) {
        strbuf_add(&child->failure, line);
    } else if (str_eat(&line, "Progress ")) {
        (void)str_cut(&line, '/');
        (void)str_to_u64(str_trim(line), 10, &child->total);
    }
}

// Returns false once the child has ended.
static bool listen_briefly(Child *child) {
    char block[4096];
    if (poll(&(struct pollfd){.fd = child->output, .events = POLLIN}, 1, POLL_MILLISECONDS) <= 0)
        return true;
    ssize_t length = read(child->output, block, sizeof block);
    for (ssize_t i = 0; i < length; i++) {
        if (block[i] == '\n') {
            take_line(child, strbuf_str(&child->line));
            strbuf_truncate(&child->line, 0);
        } else if (child->line.len < sizeof block) {
            strbuf_add_char(&child->line, block[i]);
        }
    }
    return length > 0 || (length < 0 && errno == EINTR);
}

static uint64_t bytes_received(const Child *child) {
    char *path = memory_printf("%s/%s", staging_path, child->hex);
    DIR *directory = opendir(path);
    free(path);
    if (!directory)
        return 0;
    uint64_t bytes = 0;
    struct stat status;
    for (struct dirent *entry; (entry = readdir(directory));)
        if (fstatat(dirfd(directory), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            bytes = MAX(bytes, (uint64_t)status.st_size);
    closedir(directory);
    return bytes;
}

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// CHILD_DONE here means only that the child has ended.
static ChildOutcome watch(Child *child, Progress *progress, StrBuf *detail) {
    uint64_t patience, received = 0, total = 0;
    if (!str_to_u64(str_from(getenv("DEBUGINFOD_TIMEOUT")), 10, &patience))
        patience = DEFAULT_PATIENCE_SECONDS;
    double last_heard = seconds_now();
    progress_begin(progress, "Downloading", 0);
    while (listen_briefly(child)) {
        uint64_t bytes = bytes_received(child);
        if (bytes != received)
            last_heard = seconds_now();
        if (child->total != total)
            progress_begin(progress, "Downloading", total = child->total);
        if (!progress_set(progress, received = bytes))
            return CHILD_CANCELLED;
        if (patience && seconds_now() - last_heard > (double)patience) {
            strbuf_printf(detail, "timed out after %" PRIu64 " s of silence", patience);
            return CHILD_TIMED_OUT;
        }
    }
    return CHILD_DONE;
}

// The child reports in the words of strerror.
static ChildOutcome judge_failure(Str failure, StrBuf *detail) {
    if (str_is(failure, "No such file or directory"))
        return CHILD_NOT_FOUND;
    if (str_is(failure, "Timer expired") || str_contains(failure, "timed out")) {
        strbuf_add_text(detail, "timed out");
        return CHILD_TIMED_OUT;
    }
    bool unreachable = str_contains(failure, "Connection") || str_contains(failure, "route to host") ||
                       str_contains(failure, "unreachable");
    strbuf_printf(detail, "%s (%.*s)", unreachable ? "cannot be reached" : "failed",
                  STR_ARG(failure.len ? failure : STR("debuginfod-find gave no reason")));
    return unreachable ? CHILD_UNREACHABLE : CHILD_FAILED;
}

static ChildOutcome publish(const Child *child, StrBuf *detail) {
    const ChildRequest *request = child->request;
    char *path = memory_printf("%s/%s/%s", staging_path, child->hex, request->kind);
    ElfFile *file = child->failure.len ? NULL : elf_file_open(path);
    ChildOutcome outcome = CHILD_FAILED;
    if (child->failure.len || (!file && errno == ENOENT)) {
        outcome = judge_failure(strbuf_str(&child->failure), detail);
    } else if (!file || !build_id_equal(&file->build_id, request->build_id)) {
        strbuf_add_text(detail, "sent a file with another build id");
    } else {
        make_parents(request->destination);
        if (rename(path, request->destination) == 0)
            outcome = CHILD_DONE;
        else
            strbuf_printf(detail, "has the file, but %s cannot be written", request->destination);
    }
    elf_file_close(file);
    free(path);
    return outcome;
}

ChildOutcome debuginfod_child_run(const ChildRequest *request, Progress *progress, StrBuf *detail) {
    if (progress_cancelled(progress))
        return CHILD_CANCELLED;
    if (!make_staging(request)) {
        strbuf_printf(detail, "was not asked, as %s cannot be written", request->destination);
        return CHILD_FAILED;
    }
    Child child = {request, .output = -1};
    build_id_to_hex(request->build_id, child.hex);
    int failure = start(&child);
    ChildOutcome outcome = failure == ENOENT ? CHILD_MISSING : failure ? CHILD_FAILED : watch(&child, progress, detail);
    if (failure)
        strbuf_add_text(detail, "was not asked, as debuginfod-find cannot be started");
    if (outcome == CHILD_DONE)
        outcome = publish(&child, detail);
    clean_up();
    if (child.output >= 0)
        close(child.output);
    strbuf_free(&child.line);
    strbuf_free(&child.failure);
    return outcome;
}
