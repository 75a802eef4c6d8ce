// `perfwalk record`: runs perf with options that give whole stacks, and opens what it wrote.
#include "tui/cli/run.h"

#include "loaders/advice/provenance.h"
#include "loaders/formats/perf/summary.h"
#include "loaders/input/system_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NOT_STARTED = -1,
    COMPLAINT_BYTES = 2048,
    ARGUMENT_BYTES = 100 << 10, // Linux allows one argument 128 KiB.
};

typedef VEC(const char *) Words;

// Best first. A large buffer needs memory that the user may lock. With compression perf writes no table of build ids,
// so they must come with the maps, which takes Linux 5.12.
static const char *const EXTRAS[][5] = {
    {"-z", "--buildid-mmap", "-m", "4M", NULL},
    {"-z", "--buildid-mmap", NULL},
    {NULL},
};

typedef struct {
    const char *event; // NULL for perf's choice.
    const char *const *extras;
    bool user_chains;
} Method;

static volatile sig_atomic_t interrupted;

static void note_interrupt(int number) {
    (void)number;
    interrupted = 1;
}

static bool is_program(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static bool can_run(const char *name) {
    if (strchr(name, '/'))
        return is_program(name);
    bool found = false;
    for (Str rest = str_from(getenv("PATH") ? getenv("PATH") : "/usr/bin:/bin"); rest.len && !found;) {
        Str directory = str_cut(&rest, ':');
        char *path = memory_printf("%.*s%s%s", STR_ARG(directory), directory.len ? "/" : "", name);
        found = is_program(path);
        free(path);
    }
    return found;
}

static void add_words(Words *words, const char *const *more) {
    for (; *more; more++)
        vec_push(words, *more);
}

// The monotonic clock is the one that JIT compilers stamp their dumps with.
static Words perf_command(const Method *method, const char *output) {
    Words words = {0};
    add_words(&words,
              (const char *[]){"perf", "record", "-F", "999", "--call-graph", "dwarf,16384", "-k", "mono", NULL});
    add_words(&words, method->extras);
    if (method->user_chains)
        vec_push(&words, "--user-callchains");
    if (method->event)
        add_words(&words, (const char *[]){"-e", method->event, NULL});
    add_words(&words, (const char *[]){"-o", output, NULL});
    return words;
}

static _Noreturn void become(const Words *words, int messages) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (messages >= 0) {
        dup2(messages, STDOUT_FILENO);
        dup2(messages, STDERR_FILENO);
    }
    // Or perf may wait for the network when the recording ends.
    setenv("DEBUGINFOD_URLS", "", 1);
    execvp(words->items[0], (char *const *)words->items);
    _exit(127);
}

// Releases the words, and returns the wait status. Ctrl-C ends the child and not us, so that the result still opens.
static int run_to_end(Words *words, int messages) {
    vec_push(words, NULL);
    struct sigaction noting = {.sa_handler = note_interrupt}, before;
    sigaction(SIGINT, &noting, &before);
    pid_t child = fork();
    if (child == 0)
        become(words, messages);
    int status = NOT_STARTED;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    sigaction(SIGINT, &before, NULL);
    vec_free(words);
    return status;
}

// Releases the words. `complaint` takes what the command printed.
static bool run_aside(Words *words, char *complaint) {
    FILE *messages = tmpfile();
    int status = run_to_end(words, messages ? fileno(messages) : -1);
    ssize_t length = messages ? pread(fileno(messages), complaint, COMPLAINT_BYTES - 1, 0) : 0;
    complaint[MAX(length, 0)] = '\0';
    if (messages)
        fclose(messages);
    return status == 0;
}

// Records a command that does nothing, so that the user's is run only once.
static bool perf_accepts(const Method *method, const char *scratch, char *complaint) {
    Words words = perf_command(method, scratch);
    add_words(&words, (const char *[]){"-N", "--no-bpf-event", "--", "true", NULL});
    bool accepted = run_aside(&words, complaint);
    unlink(scratch);
    return accepted;
}

static void explain_refusal(const char *complaint) {
    if (!strstr(complaint, "perf_event_paranoid") && !strstr(complaint, "ermission")) {
        run_say("perf cannot record here. It says:");
        for (Str rest = str_from(complaint); rest.len;) {
            Str line = str_trim(str_cut(&rest, '\n'));
            if (line.len)
                run_say("  %.*s", STR_ARG(line));
        }
        return;
    }
    int64_t level = 0;
    (void)system_file_number("/proc/sys/kernel/perf_event_paranoid", &level);
    if (level > 2)
        run_say("perf may not record, because kernel.perf_event_paranoid is %" PRId64 ".", level);
    else
        run_say("perf may not record, although kernel.perf_event_paranoid is %" PRId64
                ". A container must be started with "
                "--cap-add PERFMON, and some events need a lower setting.",
                level);
    run_say("To profile your own programs until the next boot, with their time in the kernel, run:");
    run_say("  sudo sysctl kernel.perf_event_paranoid=1");
}

// Newer kernels refuse call stacks to a user who may not sample the kernel, unless its frames are left out of them.
static bool choose_method(Method *method, const char *scratch) {
    char complaint[COMPLAINT_BYTES] = "";
    for (size_t i = 0; i < COUNT_OF(EXTRAS) && !interrupted; i++) {
        method->extras = EXTRAS[i];
        if (perf_accepts(method, scratch, complaint))
            return true;
        if (method->user_chains || !strstr(complaint, "perf_event_paranoid"))
            continue;
        method->user_chains = true;
        if (perf_accepts(method, scratch, complaint))
            return true;
    }
    if (!interrupted)
        explain_refusal(complaint);
    return false;
}

static bool check_output(const char *output, const char *scratch, Error *error) {
    struct stat status;
    if (strcmp(output, "-") == 0 || (stat(output, &status) == 0 && !S_ISREG(status.st_mode)))
        return error_set(error, "name a file with -o", "cannot record to %s, which is not a regular file", output);
    int descriptor = open(scratch, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return error_set(error, "name another file with -o", "cannot write %s: %s", output, strerror(errno));
    close(descriptor);
    unlink(scratch);
    return true;
}

static bool check_programs(const char *command, Error *error) {
    if (!can_run("perf"))
        return error_set(error,
                         "install it: `sudo apt install linux-perf` on Debian, `sudo apt install linux-tools-generic` "
                         "on Ubuntu, `sudo dnf install perf` on Fedora",
                         "perf is not installed");
    if (!can_run(command))
        return error_set(error, "check its name, and start it with ./ if it is in this directory", "cannot run %s",
                         command);
    return true;
}

// An earlier recording moves to the first free name of OUT.old, OUT.old.2 and so on.
static bool put_in_place(const char *scratch, const char *output, Error *error) {
    struct stat status;
    bool free_to_write = lstat(output, &status) != 0;
    if (!free_to_write) {
        char *kept = memory_printf("%s.old", output);
        for (unsigned number = 2; lstat(kept, &status) == 0; number++) {
            free(kept);
            kept = memory_printf("%s.old.%u", output, number);
        }
        free_to_write = rename(output, kept) == 0;
        if (free_to_write)
            run_say("kept the earlier recording as %s", kept);
        free(kept);
    }
    if (free_to_write && rename(scratch, output) == 0)
        return true;
    return error_set(error, "open it under that name", "cannot rename %s to %s: %s", scratch, output, strerror(errno));
}

// perf ends as the command did.
static bool record(const Options *options, const Method *method, const char *scratch, Error *error) {
    Words words = perf_command(method, scratch);
    add_words(&words, (const char *[]){"--quiet", "--", NULL});
    add_words(&words, (const char *const *)options->arguments);
    run_say("recording %s; Ctrl-C stops it", options->arguments[0]);
    int status = run_to_end(&words, -1);
    struct stat written;
    if (status == NOT_STARTED || stat(scratch, &written) != 0 || written.st_size == 0) {
        unlink(scratch);
        return error_set(error, "check that the disk has room", "perf recorded nothing");
    }
    if (interrupted) // perf then ends the command, which is no news.
        return true;
    if (WIFEXITED(status) && WEXITSTATUS(status) != 0)
        run_say("%s ended with status %d", options->arguments[0], WEXITSTATUS(status));
    else if (WIFSIGNALED(status) && WTERMSIG(status) != SIGINT)
        run_say("%s was ended by a signal: %s", options->arguments[0], strsignal(WTERMSIG(status)));
    return true;
}

// perf saves no copies of the binaries when it compresses, so the next build would take this recording's names away.
static void keep_programs(const StrPool *programs) {
    StrBuf list = {0};
    for (StrId id = 1; id < strpool_size(programs) && list.len < ARGUMENT_BYTES; id++) {
        Str path = strpool_str(programs, id);
        if (str_starts(path, "/") && !str_contains(path, ",") && provenance_may_be_own(path))
            strbuf_printf(&list, "%s%.*s", list.len ? "," : "", STR_ARG(path));
    }
    if (list.len) {
        Words words = {0};
        add_words(&words, (const char *[]){"perf", "buildid-cache", "--add", strbuf_text(&list), NULL});
        char complaint[COMPLAINT_BYTES];
        (void)run_aside(&words, complaint); // It fails for programs that are gone already, and keeps the others.
    }
    strbuf_free(&list);
}

static void finish(const Method *method, const char *output) {
    PerfSummary summary = summary_read(output);
    keep_programs(&summary.programs);
    strpool_free(&summary.programs);
    run_say("wrote %s", output);
    if (summary.user_only && !method->event)
        run_say("time in the kernel is left out; to have it, first run: sudo sysctl kernel.perf_event_paranoid=1");
}

static int record_to(const Options *options, const char *output, const char *scratch) {
    Error error = {0};
    if (!check_programs(options->arguments[0], &error) || !check_output(output, scratch, &error))
        return run_fail(&error);
    Method method = {.event = options->event};
    if (!choose_method(&method, scratch) || interrupted)
        return EXIT_FAILED;
    if (!record(options, &method, scratch, &error) || !put_in_place(scratch, output, &error))
        return run_fail(&error);
    finish(&method, output);
    return EXIT_DONE;
}

int run_record(const Options *options) {
    if (!options->arguments || !options->arguments[0]) {
        run_say("record needs a command, as in: perfwalk record -- ./program");
        return EXIT_USAGE;
    }
    const char *output = options->output ? options->output : "perf.data";
    char *scratch = memory_printf("%s.%ld.part", output, (long)getpid());
    int status = record_to(options, output, scratch);
    free(scratch);
    return status == EXIT_DONE ? run_open(options, output) : status;
}
