// `perfwalk record`: makes a recording, with perfwalk's own recorder or with perf, and opens it.
#include "core/base/clock.h"
#include "tui/cli/run.h"

#include "core/base/fatal.h"
#include "core/model/units.h"
#include "loaders/output.h"
#include "loaders/recorder/cargo/rust_program.h"
#include "loaders/recorder/obstacle.h"
#include "loaders/recorder/perf_copy.h"
#include "loaders/recorder/perf_tool.h"
#include "loaders/recorder/perf_writer.h"
#include "tui/cli/ending.h"
#include "tui/cli/last_runs.h"
#include "tui/cli/status_line.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROGRESS_MILLISECONDS = 500,
    POLL_MILLISECONDS = 20,
    // For a command that was asked to end, before the file is completed without it. A runtime may name its code as it
    // ends.
    PATIENT_MILLISECONDS = 5000,
    RECORDING_NICENESS = -10
};

typedef struct {
    const Options *options;
    RecorderPlan plan;
    RustProgram rust; // For --cargo.
    char *path;       // The recording's name.
    Output output;
    Ending command;
    uint64_t started, stopped, progress_shown;
    bool cut_short;                        // The command was asked to end, so the way in which it ended is no news.
    bool ran_out;                          // The recording stopped before its time.
    StrBuf gaps;                           // What the recording misses, with a sentence on each line.
    size_t gaps_said, recorder_gaps_taken; // In bytes.
    StrBuf totals;                         // For the closing message, if they are known.
    RunTotals figures;                     // `repeats` is 0 unless they are known.
    StrBuf comparison;                     // With the last run of the same command.
} RecordRun;

static void announce(RecordRun *run) {
    const RecorderPlan *plan = &run->plan;
    StrBuf text = {0};
    char *name = plan->pids.count ? procfs_name(plan->pids.items[0]) : NULL;
    if (name && plan->pids.count > 1)
        strbuf_printf(&text, "%zu processes", plan->pids.count);
    else if (name)
        strbuf_printf(&text, "%s (%d)", name, plan->pids.items[0]);
    else
        strbuf_add_text(&text, plan->whole_machine ? "the whole machine" : run->command.name);
    if (plan->command.repeats > 1 && !name && !plan->whole_machine)
        strbuf_printf(&text, " %u times", plan->command.repeats);
    if (run->options->duration)
        strbuf_printf(&text, " for %g s", (double)run->options->duration / 1e9);
    else if (plan->command.arguments && (name || plan->whole_machine))
        strbuf_printf(&text, " until %s ends", plan->command.arguments[0]);
    run_say("recording %s; Ctrl-C stops it", strbuf_text(&text));
    strbuf_free(&text);
    free(name);
    run->started = run->progress_shown = clock_now();
}

// The time until the recording is to be cut short, but at most `most`.
static int milliseconds_left(const RecordRun *run, int most) {
    uint64_t duration = run->options->duration, elapsed = clock_now() - run->started;
    if (ending_signal() || (duration && elapsed >= duration))
        return 0;
    if (!duration)
        return most;
    return (int)MIN((duration - elapsed) / MILLISECOND + 1, (uint64_t)most);
}

static double seconds_recorded(const RecordRun *run) {
    return (double)((run->stopped ? run->stopped : clock_now()) - run->started) / 1e9;
}

// `cpu` is NULL where perf records.
static void add_totals(const RecordRun *run, const RecordedEvent *cpu, uint64_t bytes, StrBuf *out) {
    strbuf_printf(out, "%.1f s, ", seconds_recorded(run));
    if (cpu)
        strbuf_printf(out, "%s sample%s, ", units_count(cpu->samples).text, cpu->samples == 1 ? "" : "s");
    if (cpu && cpu->lost)
        strbuf_printf(out, "%s lost, ", units_count(cpu->lost).text);
    strbuf_add_text(out, units_weight((double)bytes, UNIT_BYTES).text);
}

static void show_progress(RecordRun *run, const RecordedEvent *cpu, uint64_t bytes) {
    if (clock_now() - run->progress_shown < (uint64_t)PROGRESS_MILLISECONDS * MILLISECOND)
        return;
    run->progress_shown = clock_now();
    StrBuf text = {0};
    strbuf_add_text(&text, " Recording: ");
    add_totals(run, cpu, bytes, &text);
    strbuf_add_text(&text, ". Ctrl-C stops. ");
    status_line_show(strbuf_text(&text));
    strbuf_free(&text);
}

static void say_gaps(RecordRun *run) {
    for (Str rest = str_skip(strbuf_str(&run->gaps), run->gaps_said); rest.len;) {
        Str sentence = str_cut(&rest, '\n');
        run_say("%.*s", STR_ARG(sentence));
    }
    run->gaps_said = run->gaps.len;
}

static void say_news(RecordRun *run, Recorder *recorder) {
    for (char *note; (note = recorder_take_note(recorder)); free(note))
        run_say("%s", note);
    strbuf_add(&run->gaps, str_skip(recorder_gaps(recorder), run->recorder_gaps_taken));
    run->recorder_gaps_taken = recorder_gaps(recorder).len;
    say_gaps(run);
}

static bool command_runs(const RecordRun *run) {
    return run->command.process.pid && !process_has_ended(&run->command.process, NULL);
}

static void note_early_stop(RecordRun *run, const char *cause) {
    run->ran_out = true;
    strbuf_printf(&run->gaps, "The recording stopped after %.1f s: %s. Make room, or name another place with -o.\n",
                  seconds_recorded(run), cause);
    say_gaps(run);
    if (command_runs(run))
        run_say("%s goes on, unrecorded", run->command.name);
}

// Once the sampling has stopped. A command outlasts a recording that failed, but not one that was meant to end.
static void settle_command(RecordRun *run, bool may_go_on) {
    while (may_go_on && command_runs(run) && milliseconds_left(run, POLL_MILLISECONDS)) {
        poll(NULL, 0, POLL_MILLISECONDS);
        ending_relay(&run->command);
    }
    run->cut_short = ending_signal() || command_runs(run);
    if (!run->cut_short)
        return;
    if (ending_signal())
        ending_pass_on(&run->command);
    else
        ending_ask(&run->command);
    (void)ending_wait(&run->command, PATIENT_MILLISECONDS);
}

static void note_survivors(RecordRun *run) {
    if (command_runs(run))
        return;
    size_t before = run->gaps.len;
    ending_describe_survivors(&run->command, &run->gaps);
    if (run->gaps.len > before)
        strbuf_add_char(&run->gaps, '\n');
    run->command.children.count = 0;
    say_gaps(run);
}

// On a busy machine a recorder that waits its turn loses samples, so it goes first if it may.
static void follow(RecordRun *run, Recorder *recorder, PerfWriter *writer) {
    int niceness = getpriority(PRIO_PROCESS, 0);
    setpriority(PRIO_PROCESS, 0, MIN(niceness, RECORDING_NICENESS));
    StrBuf records = {0};
    bool written = true;
    while (written && milliseconds_left(run, 1) && !recorder_has_ended(recorder)) {
        recorder_wait(recorder, milliseconds_left(run, PROGRESS_MILLISECONDS));
        recorder_drain(recorder, &records);
        written = perf_writer_add(writer, strbuf_str(&records));
        strbuf_truncate(&records, 0);
        say_news(run, recorder);
        ending_relay(&run->command);
        show_progress(run, recorder_cpu_event(recorder), perf_writer_size(writer));
    }
    status_line_remove();
    setpriority(PRIO_PROCESS, 0, niceness);
    recorder_stop(recorder, &records);
    run->stopped = clock_now();
    if (!perf_writer_add(writer, strbuf_str(&records)))
        note_early_stop(run, errno == ENOSPC ? "the disk is nearly full" : strerror(errno));
    strbuf_free(&records);
}

static unsigned count_runs(const RecordRun *run) {
    return MAX(process_count_runs(&run->command.process), 1);
}

static void add_figures(RecordRun *run, const RecordedEvent *cpu, StrBuf *feature) {
    RunTotals *figures = &run->figures;
    figures->samples = cpu->samples;
    figures->cpu_time =
        (cpu->samples + cpu->lost) * SECOND / (run->plan.frequency ? run->plan.frequency : RECORDER_FREQUENCY);
    figures->elapsed = run->stopped - run->started;
    figures->repeats = count_runs(run);
    if (run->cut_short || run->ran_out || run->plan.pids.count || run->plan.whole_machine)
        figures->was_stopped = 1;
    synthesize_bytes(feature, figures, sizeof *figures);
}

static bool finish_file(RecordRun *run, Recorder *recorder, PerfWriter *writer, Error *error) {
    StrBuf contents[FEATURE_COUNT] = {0};
    recorder_finish(recorder, contents);
    if (run->gaps.len)
        perf_header_text(&contents[FEATURE_GAPS], strbuf_str(&run->gaps));
    add_figures(run, recorder_cpu_event(recorder), &contents[FEATURE_TOTALS]);
    PerfFeatures features = {0};
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        perf_header_feature(recorder_events(recorder), feature, &contents[feature]);
        if (contents[feature].len)
            features.content[feature] = strbuf_str(&contents[feature]);
    }
    uint64_t bytes = perf_writer_size(writer) + contents[FEATURE_JIT_FILES].len;
    add_totals(run, run->ran_out ? NULL : recorder_cpu_event(recorder), bytes, &run->totals);
    bool written = perf_writer_finish(writer, &features);
    if (!written) {
        error_set(error, "make room, or name another place with -o", "cannot write it: %s", strerror(errno));
        error_in_file(error, run->path);
    }
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++)
        strbuf_free(&contents[feature]);
    return written;
}

static bool record_itself(RecordRun *run, Error *error) {
    Recorder *recorder = recorder_start(&run->plan, &run->command.process, error);
    if (!recorder)
        return false;
    announce(run);
    say_news(run, recorder);
    StrBuf head = {0};
    perf_header_for_file(recorder_events(recorder), &head);
    PerfWriter *writer = perf_writer_new(fileno(run->output.stream), strbuf_str(&head), true);
    strbuf_free(&head);
    follow(run, recorder, writer);
    say_news(run, recorder);
    recorder_children(recorder, &run->command.children);
    settle_command(run, run->ran_out);
    note_survivors(run);
    bool written = finish_file(run, recorder, writer, error);
    if (written)
        say_news(run, recorder);
    recorder_free(recorder);
    return written;
}

// The file will be copied, which needs as much room again.
static void follow_perf(RecordRun *run, PerfTool *tool) {
    int fd = fileno(run->output.stream);
    DiskReserve reserve = disk_reserve_new(fd);
    bool has_room = true;
    while (has_room && milliseconds_left(run, 1) && !perf_tool_has_ended(tool)) {
        if (run->command.process.pid && !command_runs(run))
            break;
        poll(NULL, 0, milliseconds_left(run, POLL_MILLISECONDS));
        ending_relay(&run->command);
        struct stat file = {0};
        fstat(fd, &file);
        has_room = disk_reserve_allows(&reserve, (uint64_t)file.st_size);
        show_progress(run, NULL, (uint64_t)file.st_size);
    }
    status_line_remove();
    run->stopped = clock_now();
    if (!perf_tool_stop(tool))
        note_early_stop(run, "perf could write no more");
    else if (!has_room)
        note_early_stop(run, "the disk is nearly full");
}

static bool open_output(const RecordRun *run, Output *output, Error *error) {
    OutputRules rules = {"perf", .keep_old = true, .is_private = true};
    struct stat status;
    bool is_file = stat(run->path, &status) != 0 || S_ISREG(status.st_mode);
    if (is_file && !output_open(output, run->path, &rules, error))
        return false;
    if (output->temporary)
        return true;
    output_abandon(output);
    return error_set(error, "name a file with -o", "cannot record to %s, which is not a regular file", run->path);
}

// The copy takes the place of perf's file, unless it cannot be made.
static bool copy_perf_file(RecordRun *run, const PerfTool *tool, Error *error) {
    Output copy = {0};
    if (!open_output(run, &copy, error))
        return false;
    Family family = {0};
    bool records_command = !run->plan.pids.count && !run->plan.whole_machine;
    PerfCopy plan = {
        tool->path, fileno(copy.stream), records_command ? run->command.process.pid : 0, perf_tool_compresses(tool),
        &family,    .gaps = &run->gaps};
    plan.is_repeated = run->plan.command.repeats > 1;
    RunTotals totals = {.repeats = count_runs(run)};
    plan.totals = (Str){(const char *)&totals, sizeof totals};
    PerfCopyResult result = perf_copy(&plan, error);
    if (records_command)
        family_running(&family, &run->command.children);
    family_free(&family);
    if (result == PERF_COPY_MADE) {
        output_abandon(&run->output);
        run->output = copy;
        return true;
    }
    output_abandon(&copy);
    if (result == PERF_COPY_FAILED)
        run_say("the file is as perf wrote it, and may hold the program's environment: %s", error->what);
    return result == PERF_COPY_FAILED;
}

static bool record_with_perf(RecordRun *run, StrBuf *complaint, Error *error) {
    PerfTool tool = {&run->plan, run->options->event, .path = run->output.temporary};
    if (!perf_tool_choose(&tool, complaint, ending_progress(), error))
        return false;
    strbuf_truncate(complaint, 0);
    if (!perf_tool_start(&tool, &run->command.process, error))
        return false;
    announce(run);
    if (events_has_unlisted_cpus())
        strbuf_add_text(&run->gaps, "perf misses all work on the CPUs that this container does not list as online. "
                                    "Record without --perf and --event.\n");
    say_gaps(run);
    follow_perf(run, &tool);
    // perf also ends where the kernel stops recording a command that goes on.
    settle_command(run, run->ran_out || !run->plan.pids.count);
    if (!copy_perf_file(run, &tool, error))
        return false;
    note_survivors(run);
    if (perf_tool_keep_programs(run->output.temporary) && !tool.events)
        run_say("time in the kernel is left out; to have it, first run: %ssysctl kernel.perf_event_paranoid=1",
                obstacle_sudo());
    return true;
}

// The wait status of a command that has ended, and otherwise 0.
static int command_status(const RecordRun *run) {
    int status = 0;
    if (run->command.process.pid)
        (void)process_has_ended(&run->command.process, &status);
    return status;
}

static bool command_failed(const RecordRun *run) {
    int status = command_status(run);
    if (run->cut_short || status == 0)
        return false;
    if (WIFEXITED(status))
        run_say("%s ended with status %d", run->command.name, WEXITSTATUS(status));
    else
        run_say("%s was ended by a signal: %s", run->command.name, strsignal(WTERMSIG(status)));
    if (run->plan.command.repeats > 1)
        run_say("that was run %u of %u", count_runs(run), run->plan.command.repeats);
    return true;
}

// The wait status to end with: the command's, as with time(1). One that we ended ourselves, as for --duration, has not
// failed. Without a command, Ctrl-C is the usual way to end a recording.
static int final_status(const RecordRun *run) {
    int number = ending_signal();
    if (!run->command.process.pid)
        return number == SIGINT ? 0 : W_EXITCODE(0, number);
    if (!run->cut_short)
        return rust_program_status(&run->rust, command_status(run));
    return number ? command_status(run) : 0;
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
    if (*run->output.kept && run->figures.repeats)
        last_runs_compare(run->output.kept, run->path, &run->figures, &run->comparison);
    if (run->comparison.len)
        run_say("%s", strbuf_text(&run->comparison));
    return true;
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
    if (!made && (run->started || !ending_signal()))
        say_failure(&error, strbuf_str(&complaint));
    strbuf_free(&complaint);
    (void)ending_wait(&run->command, -1);
    note_survivors(run);
    return made;
}

// Whether recording is possible is asked first, as a build takes long.
static bool prepare_command(RecordRun *run, Error *error) {
    const char *const *words = run->plan.command.arguments;
    if (!run->options->with_cargo) {
        if (words && str_is(str_basename(str_from(words[0])), "cargo") && rust_program_is_run_by(words + 1))
            run_say("this records cargo and the compiler too; for the program alone, with its lines, use --cargo, "
                    "as in: perfwalk record --cargo run");
        return true;
    }
    if (!obstacle_check(NULL, 0, false, error) || !rust_program_build(&run->rust, words, error))
        return false;
    run->plan.command = run->rust.plan;
    run->plan.command.repeats = run->options->record.command.repeats;
    if (run->rust.skips_doc_tests)
        run_say("doc tests are left out; `cargo test --doc` runs them");
    if (!run->rust.is_optimized)
        run_say("this build is not optimised; add --release to see what is slow in a release build");
    return true;
}

// The events were for perf to record. It may name them otherwise in the file, so two of them are found there by their
// order.
static int open_recording(const RecordRun *run) {
    Options shown = *run->options;
    shown.said = strbuf_str(&run->gaps);
    shown.query.opens_on_pair = shown.event && strchr(shown.event, ',') && !shown.json;
    shown.event = NULL;
    shown.greeting = strbuf_str(&run->comparison);
    shown.load.paths.keeps_sources = true;
    shown.query.group_unnamed = !shown.json;
    return run_open(&shown, run->path);
}

// In `record -- xz -c big >big.xz`, the file is the command's. Of a pipe there is no way to tell.
static void spare_output_of_command(const RecordRun *run, off_t offset_before) {
    if (!run->options->json && lseek(STDOUT_FILENO, 0, SEEK_CUR) != offset_before)
        dup2(STDERR_FILENO, STDOUT_FILENO);
}

// To die of the signal that ended the command tells a shell to leave its loop or script, as it would have.
static int record_and_open(RecordRun *run) {
    const char *const *command = run->plan.command.arguments;
    off_t output_offset = lseek(STDOUT_FILENO, 0, SEEK_CUR);
    if (command) {
        run->command.name = run->rust.name ? run->rust.name : command[0];
        ending_watch_group(&run->command);
    }
    ending_catch_signals();
    bool made = record(run);
    int status = final_status(run), number = ending_signal();
    ending_free(&run->command);
    output_abandon(&run->output);
    ending_release_signals();
    spare_output_of_command(run, output_offset);
    bool is_wanted = !number || number == SIGINT;
    if (made && is_wanted)
        made = open_recording(run) == EXIT_DONE;
    if (WIFSIGNALED(status) && WTERMSIG(status) == number) {
        fflush(stdout);
        fatal_raise(number);
    }
    if (status)
        return process_exit_status(status);
    return made && !run->ran_out ? EXIT_DONE : EXIT_FAILED;
}

int run_record(const Options *options) {
    if (options->with_cargo && !rust_program_is_run_by(options->record.command.arguments)) {
        run_say("--cargo goes on with run, test or bench, as in: perfwalk record --cargo run --release");
        return EXIT_USAGE;
    }
    RecordRun run = {options, options->record,
                     .path = memory_strdup(options->output ? options->output : USUAL_RECORDING)};
    run.plan.keeps_files = true;
    run.figures.target = last_runs_target(options);
    Error error = {0};
    bool ready = open_output(&run, &run.output, &error) && prepare_command(&run, &error);
    int status = ready ? record_and_open(&run) : run_fail(&error);
    if (run.rust.build_status)
        status = run.rust.build_status;
    output_abandon(&run.output);
    rust_program_free(&run.rust);
    strbuf_free(&run.gaps);
    strbuf_free(&run.totals);
    strbuf_free(&run.comparison);
    free(run.path);
    return status;
}
