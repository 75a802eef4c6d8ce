// `perfwalk record`: makes a recording, with perfwalk's own recorder or with perf, and opens it.
#include "tui/cli/run.h"

#include "core/base/fatal.h"
#include "core/report/units.h"
#include "loaders/output.h"
#include "loaders/recorder/launch.h"
#include "loaders/recorder/obstacle.h"
#include "loaders/recorder/perf_tool.h"
#include "loaders/recorder/perf_writer.h"
#include "loaders/recorder/rust_program.h"
#include "tui/cli/status_line.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NANOSECONDS_PER_MILLISECOND = 1000000,
    PROGRESS_MILLISECONDS = 500,
    PERF_POLL_MILLISECONDS = 20,
    INTERRUPT_MILLISECONDS = 1000, // For a command to act on the Ctrl-C that it got too.
    RECORDING_NICENESS = -10
};

typedef struct {
    const Options *options;
    RecorderPlan plan;
    RustProgram rust; // For --cargo.
    char *path;       // The recording's name.
    Output output;
    uint64_t started, progress_shown;
    bool cut_short; // By a signal or by --duration, so the way in which the command ended is no news.
    int status;     // The command's wait status.
    StrBuf totals;  // For the closing message, if they are known.
} RecordRun;

static const int ENDING_SIGNALS[] = {SIGINT, SIGTERM, SIGHUP};

// Signal handlers have no other way to find these.
static volatile sig_atomic_t ending_signal, ended_from_keyboard;
static Progress until_signal;

static void note_signal(int number, siginfo_t *origin, void *context) {
    (void)context;
    ending_signal = number;
    ended_from_keyboard = number == SIGINT && origin->si_code == SI_KERNEL;
    progress_cancel(&until_signal);
}

// These end the recording and not the process. Under nohup, a hang-up stays ignored.
static void catch_ending_signals(struct sigaction *before) {
    for (size_t i = 0; i < COUNT_OF(ENDING_SIGNALS); i++) {
        struct sigaction noting = {.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
        sigaction(ENDING_SIGNALS[i], NULL, &before[i]);
        if (ENDING_SIGNALS[i] != SIGHUP || before[i].sa_handler != SIG_IGN)
            sigaction(ENDING_SIGNALS[i], &noting, NULL);
    }
}

static void restore_ending_signals(const struct sigaction *before) {
    for (size_t i = 0; i < COUNT_OF(ENDING_SIGNALS); i++)
        sigaction(ENDING_SIGNALS[i], &before[i], NULL);
}

static const char *command_name(const RecordRun *run) {
    return run->rust.name ? run->rust.name : run->plan.command.arguments[0];
}

static void announce(RecordRun *run) {
    const RecorderPlan *plan = &run->plan;
    StrBuf text = {0};
    char *name = plan->pids.count ? procfs_name(plan->pids.items[0]) : NULL;
    if (name && plan->pids.count > 1)
        strbuf_printf(&text, "%zu processes", plan->pids.count);
    else if (name)
        strbuf_printf(&text, "%s (%d)", name, plan->pids.items[0]);
    else
        strbuf_add_text(&text, plan->whole_machine ? "the whole machine" : command_name(run));
    if (run->options->duration)
        strbuf_printf(&text, " for %g s", (double)run->options->duration / 1e9);
    else if (plan->command.arguments && (name || plan->whole_machine))
        strbuf_printf(&text, " until %s ends", plan->command.arguments[0]);
    run_say("recording %s; Ctrl-C stops it", strbuf_text(&text));
    strbuf_free(&text);
    free(name);
    run->started = run->progress_shown = events_clock();
}

// The time until the recording is to be cut short, but at most `most`.
static int milliseconds_left(RecordRun *run, int most) {
    uint64_t duration = run->options->duration, elapsed = events_clock() - run->started;
    run->cut_short = ending_signal || (duration && elapsed >= duration);
    if (run->cut_short || !duration)
        return run->cut_short ? 0 : most;
    return (int)MIN((duration - elapsed) / NANOSECONDS_PER_MILLISECOND + 1, (uint64_t)most);
}

// `events` is NULL where perf records.
static void add_totals(const RecordRun *run, const Events *events, uint64_t bytes, StrBuf *out) {
    strbuf_printf(out, "%.1f s, ", (double)(events_clock() - run->started) / 1e9);
    const RecordedEvent *cpu = events ? events_at(events, 0) : NULL;
    if (cpu)
        strbuf_printf(out, "%s sample%s, ", units_count(cpu->samples).text, cpu->samples == 1 ? "" : "s");
    if (cpu && cpu->lost)
        strbuf_printf(out, "%s lost, ", units_count(cpu->lost).text);
    strbuf_add_text(out, units_weight((double)bytes, UNIT_BYTES).text);
}

static void show_progress(RecordRun *run, const Events *events, uint64_t bytes) {
    if (events_clock() - run->progress_shown < (uint64_t)PROGRESS_MILLISECONDS * NANOSECONDS_PER_MILLISECOND)
        return;
    run->progress_shown = events_clock();
    StrBuf text = {0};
    strbuf_add_text(&text, " Recording: ");
    add_totals(run, events, bytes, &text);
    strbuf_add_text(&text, ". Ctrl-C stops. ");
    status_line_show(strbuf_text(&text));
    strbuf_free(&text);
}

static void say_notes(Recorder *recorder) {
    for (char *note; (note = recorder_take_note(recorder)); free(note))
        run_say("%s", note);
}

static bool fail_to_write(const RecordRun *run, Error *error) {
    error_set(error, "make room, or name another place with -o", "cannot write it: %s", strerror(errno));
    return error_in_file(error, run->path);
}

// On a busy machine a recorder that waits its turn loses samples, so it goes first if it may.
static void follow(RecordRun *run, Recorder *recorder, PerfWriter *writer) {
    int niceness = getpriority(PRIO_PROCESS, 0);
    setpriority(PRIO_PROCESS, 0, MIN(niceness, RECORDING_NICENESS));
    StrBuf records = {0};
    bool written = true;
    for (int left;
         written && (left = milliseconds_left(run, PROGRESS_MILLISECONDS)) && !recorder_has_ended(recorder);) {
        recorder_wait(recorder, left);
        recorder_drain(recorder, &records);
        written = perf_writer_add(writer, strbuf_str(&records));
        strbuf_truncate(&records, 0);
        show_progress(run, recorder_events(recorder), perf_writer_size(writer));
    }
    status_line_remove();
    setpriority(PRIO_PROCESS, 0, niceness);
    run->cut_short |= run->plan.command.arguments && !recorder_command_has_ended(recorder);
    run->status = recorder_stop(recorder, ended_from_keyboard ? INTERRUPT_MILLISECONDS : 0, &records);
    (void)perf_writer_add(writer, strbuf_str(&records));
    strbuf_free(&records);
}

static bool record_itself(RecordRun *run, Error *error) {
    Recorder *recorder = recorder_start(&run->plan, error);
    if (!recorder)
        return false;
    // A message that nobody reads any more must not cost the recording.
    struct sigaction on_broken_pipe;
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, &on_broken_pipe);
    announce(run);
    say_notes(recorder);
    PerfWriter *writer = perf_writer_new(run->output.stream, recorder_events(recorder));
    follow(run, recorder, writer);
    StrBuf jit_files = {0};
    recorder_keep_files(recorder, &jit_files);
    add_totals(run, recorder_events(recorder), perf_writer_size(writer) + jit_files.len, &run->totals);
    bool written = perf_writer_finish(writer, strbuf_str(&jit_files)) || fail_to_write(run, error);
    if (written)
        say_notes(recorder);
    strbuf_free(&jit_files);
    recorder_free(recorder);
    sigaction(SIGPIPE, &on_broken_pipe, NULL);
    return written;
}

static void follow_perf(RecordRun *run, Process *perf) {
    for (int left; (left = milliseconds_left(run, PERF_POLL_MILLISECONDS)) && !launch_has_ended(perf);) {
        struct stat file;
        poll(NULL, 0, left);
        if (fstat(fileno(run->output.stream), &file) == 0)
            show_progress(run, NULL, (uint64_t)file.st_size);
    }
    status_line_remove();
    if (run->cut_short && !ended_from_keyboard)
        kill(perf->pid, SIGTERM);
    run->status = process_wait(perf);
}

static bool record_with_perf(RecordRun *run, StrBuf *complaint, Error *error) {
    PerfTool tool = {&run->plan, run->options->event, .path = run->output.temporary};
    Process perf;
    if (!perf_tool_choose(&tool, complaint, &until_signal, error))
        return false;
    strbuf_truncate(complaint, 0);
    if (!perf_tool_start(&tool, &perf, error))
        return false;
    announce(run);
    follow_perf(run, &perf);
    if (!perf_tool_completed(&tool))
        return errno ? fail_to_write(run, error)
                     : error_set(error, "record without --perf and --event", "perf ended before the file was complete");
    if (perf_tool_keep_programs(tool.path) && !tool.events)
        run_say("time in the kernel is left out; to have it, first run: %ssysctl kernel.perf_event_paranoid=1",
                obstacle_sudo());
    return true;
}

static bool command_failed(const RecordRun *run) {
    if (run->cut_short || !run->plan.command.arguments || run->status == 0)
        return false;
    const char *name = command_name(run);
    if (WIFEXITED(run->status))
        run_say("%s ended with status %d", name, WEXITSTATUS(run->status));
    else if (WTERMSIG(run->status) != SIGINT)
        run_say("%s was ended by a signal: %s", name, strsignal(WTERMSIG(run->status)));
    return WIFEXITED(run->status) || WTERMSIG(run->status) != SIGINT;
}

// A run that failed is kept, since it may have failed late, but under a name of its own if there is an earlier one.
static bool commit(RecordRun *run, Error *error) {
    struct stat earlier;
    if (command_failed(run) && stat(run->path, &earlier) == 0 && earlier.st_size) {
        run_say("%s stays as it is, since this run failed", run->path);
        output_add_ending(&run->output, ".failed");
        free(run->path);
        run->path = memory_strdup(run->output.path);
    }
    if (!output_commit(&run->output, error))
        return false;
    if (*run->output.kept)
        run_say("kept the earlier recording as %s", run->output.kept);
    run_say("wrote %s%s%s", run->path, run->totals.len ? ": " : "", strbuf_text(&run->totals));
    return true;
}

static bool open_output(RecordRun *run, Error *error) {
    OutputRules rules = {"perf", .keep_old = true, .is_private = true};
    struct stat status;
    bool is_file = stat(run->path, &status) != 0 || S_ISREG(status.st_mode);
    if (is_file && !output_open(&run->output, run->path, &rules, error))
        return false;
    if (run->output.temporary)
        return true;
    output_abandon(&run->output);
    return error_set(error, "name a file with -o", "cannot record to %s, which is not a regular file", run->path);
}

static void say_failure(const Error *error, Str complaint) {
    run_fail(error);
    while (complaint.len) {
        Str line = str_trim(str_cut(&complaint, '\n'));
        if (line.len)
            run_say("  %.*s", STR_ARG(line));
    }
}

static bool record(RecordRun *run) {
    Error error = {0};
    StrBuf complaint = {0};
    bool with_perf = run->options->with_perf || run->options->event;
    bool made = with_perf ? record_with_perf(run, &complaint, &error) : record_itself(run, &error);
    made = made && commit(run, &error);
    if (!made && (run->started || !ending_signal))
        say_failure(&error, strbuf_str(&complaint));
    strbuf_free(&complaint);
    return made;
}

// Whether recording is possible is asked first, as a build takes long.
static bool prepare_command(RecordRun *run, Error *error) {
    const char *const *words = run->plan.command.arguments;
    if (!run->options->with_cargo) {
        if (words && str_is(str_basename(str_from(words[0])), "cargo") && rust_program_is_run_by(words + 1))
            run_say("this records cargo and the compiler too; for the program alone, with its lines, use: perfwalk "
                    "record --cargo %s",
                    words[1 + (*words[1] == '+')]);
        return true;
    }
    if (!obstacle_check(NULL, 0, false, error) || !rust_program_build(&run->rust, words, error))
        return false;
    run->plan.command = run->rust.plan;
    if (!run->rust.is_optimized)
        run_say("this build is not optimised; add --release to see what is slow in a release build");
    return true;
}

// The events were for perf to record. A list of them names no one event to show.
static int open_recording(const Options *options, const char *path) {
    Options shown = *options;
    shown.event = NULL;
    shown.query.group_unnamed = !options->json;
    return run_open(&shown, path);
}

int run_record(const Options *options) {
    if (options->with_cargo && !rust_program_is_run_by(options->record.command.arguments)) {
        run_say("--cargo goes on with run, test or bench, as in: perfwalk record --cargo run --release");
        return EXIT_USAGE;
    }
    RecordRun run = {options, options->record, .path = memory_strdup(options->output ? options->output : "perf.data")};
    run.plan.keeps_files = true;
    Error error = {0};
    int status = open_output(&run, &error) && prepare_command(&run, &error) ? EXIT_DONE : run_fail(&error);
    if (status == EXIT_DONE) {
        struct sigaction before[COUNT_OF(ENDING_SIGNALS)];
        catch_ending_signals(before);
        status = record(&run) ? EXIT_DONE : EXIT_FAILED;
        restore_ending_signals(before);
    }
    output_abandon(&run.output);
    rust_program_free(&run.rust);
    if (ending_signal && ending_signal != SIGINT)
        fatal_raise(ending_signal);
    if (status == EXIT_DONE)
        status = open_recording(options, run.path);
    strbuf_free(&run.totals);
    free(run.path);
    return status;
}
