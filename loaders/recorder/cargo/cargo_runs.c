#include "loaders/recorder/cargo/cargo_runs.h"

#include "core/base/process.h"
#include "loaders/system/system_file.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static CargoRun read_run(Str *notes, Arena *texts) {
    CargoRun run = {.directory = arena_copy(texts, str_cut(notes, '\0'))};
    uint64_t count = 0;
    (void)str_to_u64(str_cut(notes, '\0'), 10, &count);
    while (run.words.count < count && notes->len)
        vec_push(&run.words, arena_copy(texts, str_cut(notes, '\0')));
    for (Str setting = str_cut(notes, '\0'); setting.len; setting = str_cut(notes, '\0'))
        vec_push(&run.environment, arena_copy(texts, setting));
    vec_push(&run.words, NULL);
    vec_push(&run.environment, NULL);
    return run;
}

bool cargo_runs_read(CargoRuns *runs, const char *path, Arena *texts) {
    StrBuf content = {0};
    bool readable = system_file_read(path, &content);
    for (Str notes = strbuf_str(&content); notes.len;)
        vec_push(runs, read_run(&notes, texts));
    strbuf_free(&content);
    return readable;
}

static bool write_words(const WordList *words, int fd) {
    for (const char **word = words->items; *word; word++)
        if (dprintf(fd, "%s%c", *word, '\0') < 0)
            return false;
    return true;
}

bool cargo_runs_write(const CargoRuns *runs, int fd) {
    for (const CargoRun *run = runs->items; run != vec_end(runs); run++) {
        bool written = dprintf(fd, "%s%c%zu%c", run->directory, '\0', run->words.count - 1, '\0') > 0 &&
                       write_words(&run->words, fd) && write_words(&run->environment, fd) && write(fd, "", 1) == 1;
        if (!written)
            return false;
    }
    return true;
}

void cargo_runs_free(CargoRuns *runs) {
    for (CargoRun *run = runs->items; run != vec_end(runs); run++) {
        vec_free(&run->words);
        vec_free(&run->environment);
    }
    vec_free(runs);
}

int cargo_runs_status(const char *mode, int wait_status) {
    if (wait_status == 0)
        return wait_status;
    if (WIFEXITED(wait_status) && strcmp(mode, CARGO_RUNS_FAIL_FAST) == 0)
        return wait_status;
    return W_EXITCODE(CARGO_FAILED, 0);
}

bool cargo_runs_requested(int argc, char **argv) {
    return argc == 4 && strcmp(argv[1], CARGO_RUNS_OPTION) == 0;
}

// Returns the wait status. A Ctrl-C ends this process only after the program, which may have things to save.
static int run_and_wait(const CargoRun *run) {
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_BLOCK, &interrupt, NULL);
    int status = process_run(&(ProcessPlan){run->words.items, .death_signal = SIGTERM}, NULL, NULL, NULL);
    sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
    return status;
}

// Returns the wait status, or -1 with errno set. The program is looked for on the PATH that it gets.
static int run_program(const CargoRun *run) {
    if (chdir(run->directory) != 0)
        return -1;
    char **ours = environ;
    environ = (char **)run->environment.items;
    int status = run_and_wait(run);
    environ = ours;
    return status;
}

// Returns the wait status that cargo would have.
static int run_and_report(const CargoRun *run, const char *mode) {
    const char *program = run->words.items[0];
    int status = run_program(run);
    if (status == -1) {
        fprintf(stderr, "perfwalk: cannot run %s: %s\n", program, strerror(errno));
        return W_EXITCODE(CARGO_FAILED, 0);
    }
    if (WIFSIGNALED(status))
        fprintf(stderr, "perfwalk: %s was ended by a signal: %s\n", program, strsignal(WTERMSIG(status)));
    else if (status != 0)
        fprintf(stderr, "perfwalk: %s ended with status %d\n", program, WEXITSTATUS(status));
    return cargo_runs_status(mode, status);
}

int cargo_runs_main(char **argv) {
    const char *mode = argv[2], *path = argv[3];
    CargoRuns runs = {0};
    Arena texts = {0};
    int status = 0;
    if (!cargo_runs_read(&runs, path, &texts)) {
        fprintf(stderr, "perfwalk: cannot read %s: %s\n", path, strerror(errno));
        status = W_EXITCODE(CARGO_FAILED, 0);
    }
    for (size_t i = 0; i < runs.count && (status == 0 || strcmp(mode, CARGO_RUNS_NO_FAIL_FAST) == 0); i++) {
        int ended = run_and_report(&runs.items[i], mode);
        if (ended != 0)
            status = ended;
    }
    cargo_runs_free(&runs);
    arena_free(&texts);
    return process_exit_status(status);
}
