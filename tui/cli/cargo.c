// `perfwalk cargo`: runs a build in a scratch target directory, with this program as the compiler's wrapper.
#include "core/base/parallel.h"
#include "loaders/formats/rustc/cargo/record.h"
#include "loaders/output.h"
#include "loaders/recorder/cargo_compiler.h"
#include "loaders/recorder/cargo_wrapper.h"
#include "tui/cli/crates.h"
#include "tui/cli/run.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_OUTPUT "cargo-build.jsonl"
#define NOT_FOUND_STATUS 127 // As from a shell.

typedef struct {
    Words command;
    char *folder, *wrapper, *record;
    int fd; // Of the record.
    sigset_t awaited, former_mask;
    Arena texts;
} Session;

// /tmp is often in memory, and a target directory can take gigabytes.
static bool make_folder(Session *session, Error *error) {
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent)
        parent = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
    char *pattern = memory_printf("%s/perfwalk-cargo-XXXXXX", parent);
    session->folder = mkdtemp(pattern) ? realpath(pattern, NULL) : NULL;
    if (!session->folder)
        error_set(error, "set TMPDIR to a folder with room for the build", "cannot make a folder in %s: %s", parent,
                  strerror(errno));
    free(pattern);
    return session->folder;
}

static bool session_open(Session *session, bool items, Error *error) {
    if (!make_folder(session, error))
        return false;
    session->wrapper = memory_printf("%s/" CARGO_WRAPPER_NAME, session->folder);
    session->record = memory_printf("%s/" CARGO_WRAPPER_RECORD, session->folder);
    char *program = realpath("/proc/self/exe", NULL);
    bool ready =
        program && symlink(program, session->wrapper) == 0 &&
        (session->fd = open(session->record, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) >= 0 &&
        record_build(session->fd, session->command.items, time(NULL), parallel_threads()) &&
        (!items || mkdir(arena_printf(&session->texts, "%s/" CARGO_WRAPPER_ITEMS, session->folder), 0700) == 0);
    if (!ready)
        error_set(error, "check that /proc is mounted and that TMPDIR has room",
                  "cannot set up the compiler's wrapper: %s", strerror(errno));
    free(program);
    return ready;
}

static void session_close(Session *session) {
    if (session->fd >= 0)
        close(session->fd);
    // A compiler that is just dying may add a file behind the first sweep.
    for (int sweep = 0; session->folder && sweep < 3 && access(session->folder, F_OK) == 0; sweep++)
        cargo_wrapper_remove_folder(session->folder);
    if (session->folder && access(session->folder, F_OK) == 0)
        run_say("could not remove all of %s", session->folder);
    free(session->folder);
    free(session->wrapper);
    free(session->record);
    vec_free(&session->command);
    arena_free(&session->texts);
}

// What follows the option, as its own word or after `=`; empty if nothing does. NULL if cargo is not given the option.
static const char *option_value(const Session *session, const char *option) {
    for (char **word = session->command.items; *word && strcmp(*word, "--") != 0; word++) {
        Str rest = str_from(*word);
        if (str_eat(&rest, option) && (!rest.len || str_eat(&rest, "=")))
            return rest.len ? rest.ptr : word[1] ? word[1] : "";
    }
    return NULL;
}

// The user's own wrapper still runs, unless it is a cache, which would hand back the times of an earlier build.
static void chain_wrapper(Session *session, Words *environment) {
    const char *inner = getenv("RUSTC_WRAPPER") ? getenv("RUSTC_WRAPPER") : getenv("CARGO_BUILD_RUSTC_WRAPPER");
    Str name = str_basename(str_from(inner));
    if (str_contains(name, "cache") || str_is(name, "kache"))
        run_say("%s is bypassed, so that every unit is really compiled", inner);
    else if (inner && *inner && !str_is(name, CARGO_WRAPPER_NAME))
        vec_push(environment, arena_printf(&session->texts, CARGO_WRAPPER_INNER "=%s", inner));
}

// Cargo does not rebuild for a new wrapper, so in the user's warm target directory nothing would be recorded. Nor would
// it in a warm `build.build-dir`, which therefore follows the target directory.
static void choose_directories(Session *session, Words *environment) {
    const char *target = option_value(session, "--target-dir");
    if (!target) {
        if (option_value(session, "--timings"))
            run_say("cargo's timings page will be removed with the scratch build; add --target-dir DIR to keep it");
        target = arena_printf(&session->texts, "%s/" CARGO_WRAPPER_TARGET, session->folder);
        vec_push(environment, arena_printf(&session->texts, "CARGO_TARGET_DIR=%s", target));
    }
    vec_push(environment, arena_printf(&session->texts, "CARGO_BUILD_BUILD_DIR=%s", target));
}

static bool start_cargo(Session *session, int64_t origin, Process *cargo) {
    Words environment = {0};
    vec_push(&environment, arena_printf(&session->texts, CARGO_WRAPPER_ORIGIN "=%lld", (long long)origin));
    vec_push(&environment, arena_printf(&session->texts, "RUSTC_WRAPPER=%s", session->wrapper));
    chain_wrapper(session, &environment);
    choose_directories(session, &environment);
    vec_push(&environment, NULL);
    bool started = process_start(cargo, &(ProcessPlan){.arguments = (const char *const *)session->command.items,
                                                       .environment = (const char *const *)environment.items});
    if (!started)
        run_say("cannot run cargo: %s; install Rust, or add cargo's folder to PATH", strerror(errno));
    vec_free(&environment);
    return started;
}

// From here on a signal ends cargo and not perfwalk, which lives to save what was recorded.
static void hold_signals(Session *session) {
    static const int HELD[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&session->awaited);
    for (size_t i = 0; i < COUNT_OF(HELD); i++)
        sigaddset(&session->awaited, HELD[i]);
    sigprocmask(SIG_BLOCK, &session->awaited, &session->former_mask);
}

// Returns cargo's exit status.
static int run_build(Session *session) {
    int64_t origin = cargo_wrapper_clock();
    fflush(NULL);
    Process cargo;
    if (!start_cargo(session, origin, &cargo))
        return NOT_FOUND_STATUS;
    int wait_status = 0;
    while (waitpid(cargo.pid, &wait_status, WNOHANG) == 0) {
        siginfo_t sent;
        int number = sigwaitinfo(&session->awaited, &sent);
        // The terminal has already sent its signals to cargo too.
        if (number > 0 && number != SIGCHLD && (sent.si_code != SI_KERNEL || number == SIGHUP))
            kill(cargo.pid, number);
    }
    // Cargo has left the cursor in its progress bar.
    if (WIFSIGNALED(wait_status) && isatty(STDERR_FILENO))
        fputc('\n', stderr);
    int status = process_exit_status(wait_status);
    if (!record_build_end(session->fd, cargo_wrapper_clock() - origin, status))
        run_say("the end of the build was not recorded: %s", strerror(errno));
    return status;
}

typedef enum {
    RECORD_FAILED,
    RECORD_EMPTY,
    RECORD_SAVED
} Outcome;

// Releases the output. A record without passes is not worth replacing an earlier one for.
static Outcome save_record(const Session *session, Output *output, Error *error) {
    Input *record = input_open_regular(session->record, error);
    bool has_passes = record && str_contains((Str){(const char *)record->bytes, record->size}, "{\"record\":\"pass\"");
    if (has_passes)
        fwrite(record->bytes, 1, record->size, output->stream);
    else
        output_abandon(output);
    Outcome outcome = record && !has_passes ? RECORD_EMPTY : RECORD_FAILED;
    input_close(record);
    return has_passes && output_commit(output, error) ? RECORD_SAVED : outcome;
}

// Returns cargo's exit status, and sets the outcome and, for a failure, the error.
static int record_cargo(const Options *options, const char *path, Outcome *outcome, Error *error) {
    Session session = {.fd = -1};
    char **arguments = options->arguments;
    vec_push(&session.command, "cargo");
    do
        vec_push(&session.command, *arguments);
    while (*arguments++);
    Output output;
    int status = EXIT_FAILED;
    hold_signals(&session);
    if (session_open(&session, options->items, error) &&
        output_open(&output, path, &(OutputRules){.format = "cargo-record", .keep_old = true}, error)) {
        status = run_build(&session);
        *outcome = save_record(&session, &output, error);
        if (*output.kept)
            run_say("kept the earlier record as %s", output.kept);
    }
    session_close(&session);
    // A signal that reached cargo too has had its effect.
    while (sigtimedwait(&session.awaited, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &session.former_mask, NULL);
    return status;
}

static bool is_regular_file(const char *path) {
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static void say_how_to_open(const char *path) {
    StrBuf word = {0};
    strbuf_add_shell_word(&word, path);
    run_say("see what was compiled with: perfwalk %s", strbuf_text(&word));
    strbuf_free(&word);
}

int run_cargo(const Options *options) {
    if (!options->arguments || !options->arguments[0]) {
        run_say("name a cargo command, as in `perfwalk cargo build`");
        return EXIT_USAGE;
    }
    const char *path = options->output ? options->output : DEFAULT_OUTPUT;
    Error error = {0};
    Outcome outcome = RECORD_FAILED;
    int status = record_cargo(options, path, &outcome, &error);
    if (outcome == RECORD_FAILED) {
        run_fail(&error);
        return status ? status : EXIT_FAILED;
    }
    if (outcome == RECORD_EMPTY)
        run_say("nothing was compiled, so no record was written");
    if (outcome == RECORD_EMPTY || !is_regular_file(path))
        return status;
    run_say("recorded the build in %s", path);
    // The explorer would hide the diagnostics of a build that failed.
    if (status && run_is_interactive()) {
        say_how_to_open(path);
        return status;
    }
    int shown = run_is_interactive() && !options->json ? run_open(options, path) : crates_report(options, path);
    return status ? status : shown;
}
