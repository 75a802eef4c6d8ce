// `perfwalk live`: the explorer on a recording that is still being made.
#include "tui/cli/run.h"

#include "core/base/fatal.h"
#include "loaders/profile_source.h"
#include "tui/cli/ending.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LONGEST_SHOWN_OUTPUT = 8192
};

// Where a launched command writes while the explorer has the screen. A signal handler has no other way to find it.
static struct {
    atomic_int fd; // -1 once it has been shown.
    char path[PATH_MAX];
} command_output = {.fd = -1};

static void write_text(int fd, const char *text) {
    (void)!write(fd, text, strlen(text));
}

// A short output is printed, as the command would have printed it. A long one, or one that no terminal is left to
// take, stays in its file. This is a FatalCleanup.
static void show_command_output(void) {
    int fd = atomic_exchange(&command_output.fd, -1);
    if (fd < 0)
        return;
    char bytes[LONGEST_SHOWN_OUTPUT];
    ssize_t count = pread(fd, bytes, sizeof bytes, 0);
    if (count == 0 ||
        (count > 0 && count < LONGEST_SHOWN_OUTPUT && write(STDOUT_FILENO, bytes, (size_t)count) == count)) {
        unlink(command_output.path);
    } else {
        write_text(STDERR_FILENO, "perfwalk: the command's output is in ");
        write_text(STDERR_FILENO, command_output.path);
        write_text(STDERR_FILENO, "\n");
    }
    close(fd);
}

static bool redirect_command(ProcessPlan *command, StrBuf *notes, Error *error) {
    const char *folder = getenv("TMPDIR");
    snprintf(command_output.path, sizeof command_output.path, "%s/perfwalk-output-XXXXXX",
             folder && *folder ? folder : "/tmp");
    int fd = mkostemp(command_output.path, O_CLOEXEC | O_APPEND);
    if (fd < 0)
        return error_set(error, "set TMPDIR to a folder that you may write",
                         "cannot make %s for the command's output: %s", command_output.path, strerror(errno));
    command_output.fd = fd;
    fatal_on_exit(show_command_output);
    command->output = command->errors = PROCESS_FD(fd);
    if (isatty(STDIN_FILENO))
        command->input = PROCESS_NULL;
    command->own_session = true;
    command->death_signal = SIGTERM; // No terminal would be left to end it from.
    strbuf_printf(notes, "the command's output goes to %s, and is shown when you quit\n", command_output.path);
    return true;
}

static char *target_name(const RecorderPlan *plan) {
    if (plan->whole_machine)
        return memory_strdup("whole machine");
    if (!plan->pids.count && plan->command.arguments)
        return str_copy(str_basename(str_from(plan->command.arguments[0])));
    char *process = procfs_name(plan->pids.items[0]);
    char *name = plan->pids.count > 1 ? memory_printf("%s +%zu", process, plan->pids.count - 1)
                                      : memory_printf("%s %d", process, plan->pids.items[0]);
    free(process);
    return name;
}

static int explore_feed(const Options *options, const char *name, Recorder *recorder, const Process *command,
                        const char *notes) {
    Options named = *options;
    named.load.files = (PathList){0};
    path_list_add(&named.load.files, name);
    int status = run_explore_source(&named, profile_source_new_live(&options->load, name, recorder, command), notes);
    path_list_free(&named.load.files);
    return status;
}

// Returns the status of a command that had ended by itself.
static int end_command(Ending *ending, const Recorder *recorder) {
    int status = 0;
    recorder_children(recorder, &ending->children);
    if (!process_has_ended(&ending->process, &status))
        ending_ask(ending);
    (void)ending_wait(ending, -1);
    show_command_output();
    StrBuf survivors = {0};
    ending_describe_survivors(ending, &survivors);
    if (survivors.len)
        run_say("%s", strbuf_text(&survivors));
    strbuf_free(&survivors);
    return process_exit_status(status);
}

// The recorder is started on the main thread, since a launched command ends with the thread that started it.
static int explore_recording(const Options *options, RecorderPlan *plan, Ending *ending) {
    StrBuf notes = {0};
    Error error = {0};
    bool ready = !plan->command.arguments || redirect_command(&plan->command, &notes, &error);
    Recorder *recorder = ready ? recorder_start(plan, &ending->process, &error) : NULL;
    for (char *note; recorder && (note = recorder_take_note(recorder)); free(note))
        strbuf_printf(&notes, "%s\n", note);
    char *name = target_name(plan);
    int status =
        recorder ? explore_feed(options, name, recorder, &ending->process, strbuf_text(&notes)) : run_fail(&error);
    int command_status = ending->process.pid ? end_command(ending, recorder) : 0;
    for (Str gaps = recorder ? recorder_gaps(recorder) : STR(""); gaps.len;) {
        Str sentence = str_cut(&gaps, '\n');
        run_say("%.*s", STR_ARG(sentence));
    }
    recorder_free(recorder);
    show_command_output();
    free(name);
    strbuf_free(&notes);
    return command_status ? command_status : status;
}

// With a command to end, Ctrl-C and a hang-up leave the explorer as quitting does.
static int record_live(const Options *options) {
    RecorderPlan plan = options->record;
    Ending ending = {0};
    if (!plan.command.arguments)
        return explore_recording(options, &plan, &ending);
    ending.name = plan.command.arguments[0];
    ending_catch_signals();
    int status = explore_recording(options, &plan, &ending);
    ending_free(&ending);
    if (ending_signal())
        fatal_raise(ending_signal());
    ending_release_signals();
    return status;
}

int run_live(const Options *options) {
    if (options->json || !run_is_interactive()) {
        run_say("live needs a terminal; to get a report, use: perfwalk record --duration 10, with the same target");
        return EXIT_USAGE;
    }
    const char *const *arguments = options->record.command.arguments;
    if (!arguments || strcmp(arguments[0], "-") != 0)
        return record_live(options);
    if (isatty(STDIN_FILENO) || arguments[1] || options->record.pids.count || options->record.whole_machine) {
        run_say("- reads a stream, and stands alone, as in: perf record -g -o - -p PID | perfwalk live -");
        return EXIT_USAGE;
    }
    return explore_feed(options, "-", NULL, NULL, "");
}
