// `perfwalk cargo`: runs a build in a scratch target directory, with this program as the compiler's wrapper.
#include "core/base/clock.h"
#include "core/base/process.h"
#include "core/base/thread.h"
#include "loaders/formats/rustc/cargo/record.h"
#include "loaders/output.h"
#include "loaders/recorder/cargo/cargo_call.h"
#include "loaders/recorder/cargo/cargo_wrapper.h"
#include "loaders/system/procfs.h"
#include "tui/cli/last_runs.h"
#include "tui/cli/run.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NOT_FOUND_STATUS 127 // As from a shell.
#define MOST_SWEEPS 3

typedef struct {
    WordList command; // As the user gave it.
    CargoCall call;
    WordList environment; // Changes for cargo.
    int64_t origin;
    char *folder;
    const char *wrapper, *record; // Paths in the folder.
    int fd;                       // Of the record.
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

static const char *path_in_folder(Session *session, const char *name) {
    return arena_printf(&session->texts, "%s/%s", session->folder, name);
}

static bool fail_to_set_up(Error *error) {
    return error_set(error, "check that /proc is mounted and that TMPDIR has room",
                     "cannot set up the compiler's wrapper: %s", strerror(errno));
}

static bool link_wrapper(const Session *session) {
    char *program = procfs_own_program();
    bool linked = program && symlink(program, session->wrapper) == 0;
    free(program);
    return linked;
}

static bool begin_record(Session *session) {
    session->fd = open(session->record, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    return session->fd >= 0 && record_build(session->fd, session->command.items, time(NULL), parallel_threads());
}

static bool session_open(Session *session, bool items, Error *error) {
    if (!make_folder(session, error))
        return false;
    session->wrapper = path_in_folder(session, CARGO_WRAPPER_NAME);
    session->record = path_in_folder(session, CARGO_WRAPPER_RECORD);
    if (!link_wrapper(session) || !begin_record(session))
        return fail_to_set_up(error);
    if (items && mkdir(path_in_folder(session, CARGO_WRAPPER_ITEMS), 0700) != 0)
        return fail_to_set_up(error);
    return true;
}

// A compiler that is just dying may add a file behind a sweep, so there are several.
static void remove_folder(const char *folder) {
    for (int sweep = 0; sweep < MOST_SWEEPS && access(folder, F_OK) == 0; sweep++)
        cargo_wrapper_remove_folder(folder);
    if (access(folder, F_OK) == 0)
        run_say("could not remove all of %s", folder);
}

static void session_close(Session *session) {
    if (session->fd >= 0)
        close(session->fd);
    if (session->folder)
        remove_folder(session->folder);
    free(session->folder);
    vec_free(&session->command);
    vec_free(&session->environment);
    cargo_call_free(&session->call);
    arena_free(&session->texts);
}

// Returns NULL if there is none. An empty RUSTC_WRAPPER turns off that of the configuration.
static const char *find_users_wrapper(CargoCall *call) {
    const char *variable = getenv("RUSTC_WRAPPER");
    if (variable)
        return *variable ? cargo_call_locate(call, NULL, variable) : NULL;
    json_t *setting = cargo_call_config(call, "build.rustc-wrapper");
    const char *name = arena_copy(&call->texts, str_from(json_string_value(setting)));
    json_decref(setting);
    return *name ? cargo_call_locate(call, "build.rustc-wrapper", name) : NULL;
}

static bool write_setting(Session *session, const char *name, const char *value) {
    FILE *file = fopen(path_in_folder(session, name), "we");
    if (!file)
        return false;
    fputs(value, file);
    return fclose(file) == 0;
}

// The user's own wrapper still runs, unless it is a cache, which would hand back the times of an earlier build.
static bool chain_wrapper(Session *session) {
    const char *inner = find_users_wrapper(&session->call);
    Str name = str_basename(str_from(inner));
    if (!inner || str_is(name, CARGO_WRAPPER_NAME))
        return true;
    if (!str_contains(name, "cache") && !str_is(name, "kache"))
        return write_setting(session, CARGO_WRAPPER_INNER, inner);
    run_say("%s is bypassed, so that every unit is really compiled", inner);
    return true;
}

static void add_config(CargoCall *call, const char *key, const char *value) {
    vec_push(&call->configs, arena_printf(&call->texts, "%s=%s", key, cargo_call_quote(call, value)));
}

// The programs of run, test and bench get the user's environment. There RUSTC_WRAPPER would overrule the configuration,
// so it is taken from cargo and handed to the programs.
static void install_wrapper(Session *session) {
    CargoCall *call = &session->call;
    if (!cargo_call_runs_programs(call)) {
        vec_push(&session->environment, arena_printf(&session->texts, "RUSTC_WRAPPER=%s", session->wrapper));
        return;
    }
    add_config(call, "build.rustc-wrapper", session->wrapper);
    const char *variable = getenv("RUSTC_WRAPPER");
    if (variable) {
        vec_push(&session->environment, "RUSTC_WRAPPER");
        add_config(call, "env.RUSTC_WRAPPER", variable);
    }
}

// Cargo does not rebuild for a new wrapper, so in the user's warm target directory nothing would be recorded. Nor would
// it in a warm `build.build-dir`, which therefore follows the target directory.
static void choose_directories(Session *session) {
    CargoCall *call = &session->call;
    const char *target = call->target_dir;
    if (!target) {
        if (cargo_call_has_option(call, "--timings"))
            run_say("cargo's timings page will be removed with the scratch build; add --target-dir DIR to keep it");
        target = path_in_folder(session, CARGO_WRAPPER_TARGET);
    }
    if (cargo_call_is_built_in(call)) {
        cargo_call_build_in(call, target);
        return;
    }
    vec_push(&session->environment, arena_printf(&session->texts, "CARGO_TARGET_DIR=%s", target));
    vec_push(&session->environment, arena_printf(&session->texts, "CARGO_BUILD_BUILD_DIR=%s", target));
}

// It comes last before the build, whose times count from here.
static bool prepare_build(Session *session, Error *error) {
    cargo_call_parse(&session->call, session->command.items + 1);
    choose_directories(session);
    bool chained = chain_wrapper(session);
    install_wrapper(session);
    vec_push(&session->environment, NULL);
    session->origin = (int64_t)clock_now();
    const char *origin = arena_printf(&session->texts, "%lld", (long long)session->origin);
    if (chained && write_setting(session, CARGO_WRAPPER_ORIGIN, origin))
        return true;
    return fail_to_set_up(error);
}

// A command that is not cargo's own, such as clippy, gets its words as the user gave them.
static bool start_cargo(Session *session, Process *cargo) {
    WordList words = {0};
    ProcessPlan plan = {session->command.items, .environment = session->environment.items};
    if (cargo_call_is_built_in(&session->call)) {
        words = cargo_call_words(&session->call);
        plan.arguments = words.items;
    }
    bool started = process_start(cargo, &plan);
    if (!started)
        run_say("cannot run cargo: %s; install Rust, or add cargo's folder to PATH", strerror(errno));
    vec_free(&words);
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

// A signal that is still pending reached cargo too, and has had its effect.
static void release_signals(const Session *session) {
    while (sigtimedwait(&session->awaited, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &session->former_mask, NULL);
}

// Returns cargo's exit status.
static int run_build(Session *session) {
    fflush(NULL);
    Process cargo;
    if (!start_cargo(session, &cargo))
        return NOT_FOUND_STATUS;
    int wait_status = 0;
    while (waitpid(cargo.pid, &wait_status, WNOHANG) == 0) {
        siginfo_t sent;
        int number = sigwaitinfo(&session->awaited, &sent);
        if (number <= 0 || number == SIGCHLD)
            continue;
        // The terminal has already sent the signals of its keys to cargo too.
        bool from_keyboard = sent.si_code == SI_KERNEL && number != SIGHUP;
        if (!from_keyboard)
            kill(cargo.pid, number);
    }
    // Cargo has left the cursor in its progress bar.
    if (WIFSIGNALED(wait_status) && isatty(STDERR_FILENO))
        fputc('\n', stderr);
    int status = process_exit_status(wait_status);
    if (!record_build_end(session->fd, (int64_t)clock_now() - session->origin, status))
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
    if (!record) {
        output_abandon(output);
        return RECORD_FAILED;
    }
    Outcome outcome = RECORD_EMPTY;
    if (str_contains((Str){(const char *)record->bytes, record->size}, "{\"record\":\"pass\"")) {
        fwrite(record->bytes, 1, record->size, output->stream);
        outcome = output_commit(output, error) ? RECORD_SAVED : RECORD_FAILED;
    } else {
        output_abandon(output);
    }
    input_close(record);
    return outcome;
}

// Returns cargo's exit status, and sets the outcome and, for a failure, the error.
static int record_cargo(const Options *options, const char *path, Outcome *outcome, Error *error) {
    Session session = {.fd = -1};
    vec_push(&session.command, "cargo");
    word_list_add(&session.command, (const char *const *)options->arguments);
    vec_push(&session.command, NULL);
    Output output;
    int status = EXIT_FAILED;
    hold_signals(&session);
    if (session_open(&session, options->items, error) &&
        output_open(&output, path, &(OutputRules){.format = "cargo-record", .keep_old = true}, error)) {
        if (prepare_build(&session, error)) {
            status = run_build(&session);
            *outcome = save_record(&session, &output, error);
        } else {
            output_abandon(&output);
        }
        if (*output.kept)
            run_say("kept the earlier record as %s", output.kept);
    }
    session_close(&session);
    release_signals(&session);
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
    const char *path = options->output ? options->output : USUAL_BUILD_RECORD;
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
