#include "loaders/recorder/cargo/cargo_wrapper.h"

#include "core/base/clock.h"
#include "core/base/fatal.h"
#include "loaders/formats/rustc/cargo/record.h"
#include "loaders/formats/rustc/self_profile/self_profile.h"
#include "loaders/formats/rustc/units/invocation.h"
#include "loaders/recorder/cargo/cargo_call.h"
#include "loaders/recorder/cargo/cargo_compiler.h"
#include "loaders/system/system_file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SCRIPT_OPTION "--run-build-script"
#define OF_MEMBER "=member" // After that option, for a member of the workspace.
#define REAL_SCRIPT "perfwalk-build-script"
#define INTERPRETER_LINE_LIMIT 127 // What every Linux reads of a `#!` line.

typedef struct {
    const char *folder; // With a final slash.
    int fd;
    RecordedUnit unit;
    char id[48];
    int64_t origin;
    RecordedEnd process; // Its times count from the origin.
    int64_t trace_time;  // How long it took to write LLVM's trace.
    int failure;         // The errno of the first write that failed.
} UnitRecorder;

// One of the compiler's outputs. Releases before 2021 print time lines on standard output.
typedef struct {
    FILE *to;
    StrBuf pending; // The start of a line.
} Relay;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

void cargo_wrapper_remove_folder(const char *path) {
    nftw(path, remove_entry, 32, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

bool cargo_wrapper_requested(int argc, char **argv) {
    return argc > 1 && str_is(str_basename(str_from(argv[0])), CARGO_WRAPPER_NAME);
}

static void check_write(UnitRecorder *recorder, bool written) {
    if (!written && !recorder->failure)
        recorder->failure = errno;
}

static int64_t build_time(const UnitRecorder *recorder) {
    return (int64_t)clock_now() - recorder->origin;
}

static int64_t children_cpu_time(void) {
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

// Starts a unit of the package that the environment names.
static void begin_unit(UnitRecorder *recorder, RecordedUnit unit, int64_t start) {
    snprintf(recorder->id, sizeof recorder->id, "%lld-%d%s", (long long)(start / MILLISECOND), getpid(),
             unit.kind == KIND_BUILD_SCRIPT_RUN ? "-run" : "");
    unit.id = recorder->id;
    unit.package = getenv("CARGO_PKG_NAME");
    unit.version = getenv("CARGO_PKG_VERSION");
    recorder->unit = unit;
    recorder->process = (RecordedEnd){.start = start, .metadata = TIME_UNKNOWN, .cpu = TIME_UNKNOWN};
}

// Returns the exit status, or dies of the signal that the process died of.
static int end_unit(UnitRecorder *recorder, int wait_status) {
    recorder->process.status = process_exit_status(wait_status);
    check_write(recorder, record_unit_end(recorder->fd, &recorder->unit, recorder->process));
    if (recorder->failure)
        fprintf(stderr, "perfwalk: some passes of %s were not recorded: %s\n", recorder->unit.package,
                strerror(recorder->failure));
    if (WIFSIGNALED(wait_status))
        fatal_raise(WTERMSIG(wait_status));
    return recorder->process.status;
}

// True for the first wrapper that asks about a run, which its OUT_DIR names.
static bool claim_run(const UnitRecorder *recorder, const char *out_dir) {
    char *path =
        memory_printf("%srun-%llx", recorder->folder, (unsigned long long)hash_bytes(out_dir, strlen(out_dir)));
    bool first = symlink("claimed", path) == 0;
    free(path);
    return first;
}

static void begin_run(UnitRecorder *recorder, const char *out_dir, bool member, int64_t start) {
    begin_unit(recorder, (RecordedUnit){.kind = KIND_BUILD_SCRIPT_RUN, .member = member}, start);
    RecordedNeeds needs = {.output = out_dir, .links = getenv("CARGO_MANIFEST_LINKS")};
    check_write(recorder, record_unit_start(recorder->fd, &recorder->unit, &needs, start));
}

static int end_run(UnitRecorder *recorder, int64_t end, int wait_status) {
    recorder->process.end = end;
    TimeLine pass = {.name = STR("run_build_script"), .duration = end - recorder->process.start};
    check_write(recorder, record_pass(recorder->fd, &recorder->unit, &pass, end));
    pass.name = STR("total");
    check_write(recorder, record_pass(recorder->fd, &recorder->unit, &pass, end));
    return end_unit(recorder, wait_status);
}

// When cargo wrote one of a run's files, from the start of the build; negative if before that, or never. They lie
// beside OUT_DIR, or in the newer layout in a folder beside it.
static int64_t run_file_time(const UnitRecorder *recorder, const char *out_dir, const char *name) {
    static const char *const places[] = {"..", "../run"};
    int64_t now = (int64_t)clock_read(CLOCK_REALTIME);
    int64_t time = -1, elapsed = build_time(recorder);
    for (size_t i = 0; i < COUNT_OF(places) && time < 0; i++) {
        char *path = memory_printf("%s/%s/%s", out_dir, places[i], name);
        struct stat status;
        if (stat(path, &status) == 0)
            time = elapsed - (now - status.st_mtim.tv_sec * SECOND - status.st_mtim.tv_nsec);
        free(path);
    }
    return MIN(time, elapsed);
}

// Records the run of the package's script, if it ran in this build and was not timed. Returns whether it ran.
static bool record_past_run(UnitRecorder recorder, const char *out_dir, bool member) {
    int64_t start = run_file_time(&recorder, out_dir, "invoked.timestamp");
    int64_t end = run_file_time(&recorder, out_dir, "root-output");
    if (start >= 0 && end >= start && claim_run(&recorder, out_dir)) {
        begin_run(&recorder, out_dir, member, start);
        end_run(&recorder, end, 0);
    }
    return start >= 0;
}

// `stand_in` is the path by which cargo ran the script, and the words that follow it.
static int run_script(UnitRecorder *recorder, bool member, const char *const *stand_in) {
    Str path = str_from(stand_in[0]);
    char *real = memory_printf("%.*s" REAL_SCRIPT, (int)(path.len - str_basename(path).len), path.ptr);
    WordList command = {0};
    vec_push(&command, real);
    word_list_add(&command, stand_in + 1);
    vec_push(&command, NULL);
    const char *out_dir = getenv("OUT_DIR");
    if (recorder->fd < 0 || !out_dir || !getenv("CARGO_PKG_NAME"))
        cargo_compiler_exec(command.items);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    claim_run(recorder, out_dir);
    begin_run(recorder, out_dir, member, build_time(recorder));
    Process script;
    if (!process_start(&script, &(ProcessPlan){.arguments = command.items, .death_signal = SIGKILL}))
        cargo_compiler_exec(command.items);
    int wait_status = process_wait(&script);
    recorder->process.cpu = children_cpu_time();
    vec_free(&command);
    free(real);
    return end_run(recorder, build_time(recorder), wait_status);
}

static bool write_script(const char *path, const char *text) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
    if (fd < 0)
        return false;
    bool written = write(fd, text, strlen(text)) == (ssize_t)strlen(text);
    return close(fd) == 0 && written;
}

// Puts a `#!` line in the place of a compiled script. It stays as it is in a directory that outlives the build, and
// where the line could not name this program.
static void stand_in_for_script(const UnitRecorder *recorder, const Invocation *invocation) {
    char *line = memory_printf("#!%s" CARGO_WRAPPER_NAME " " SCRIPT_OPTION "%s\n", recorder->folder,
                               recorder->unit.member ? OF_MEMBER : "");
    char *script = memory_printf("%.*s/%.*s%.*s", STR_ARG(invocation->out_dir), STR_ARG(invocation->crate_name),
                                 STR_ARG(invocation->suffix));
    char *real = memory_printf("%.*s/" REAL_SCRIPT, STR_ARG(invocation->out_dir));
    bool is_scratch = str_starts(invocation->out_dir, recorder->folder);
    bool line_works = strlen(line) <= INTERPRETER_LINE_LIMIT && !strpbrk(recorder->folder, " \t\n");
    bool moved = is_scratch && line_works && rename(script, real) == 0;
    if (moved && !write_script(script, line))
        rename(real, script);
    free(line);
    free(script);
    free(real);
}

// Writing LLVM's trace is the profiler's own work, so its time is cut from the end of the pass that holds it.
static void keep_pass(UnitRecorder *recorder, TimeLine pass, int64_t arrival) {
    int64_t traced = str_is(pass.name, "finish_ongoing_codegen") ? MIN(recorder->trace_time, pass.duration) : 0;
    pass.duration -= traced;
    if (str_is(pass.name, LLVM_TRACE_PASS))
        recorder->trace_time = pass.duration;
    else
        check_write(recorder, record_pass(recorder->fd, &recorder->unit, &pass, arrival - traced));
}

// Time lines are kept from cargo, which would store them and replay them in later builds.
static void relay_line(Relay *relay, UnitRecorder *recorder, Str line, int64_t arrival) {
    TimeLine pass;
    if (str_contains(line, "\"emit\":\"metadata\"") && str_contains(line, "\"artifact\":"))
        recorder->process.metadata = arrival;
    if (str_starts(str_trim(line), "time:") && time_line_parse(line, &pass) == TIME_LINE_READ)
        keep_pass(recorder, pass, arrival);
    else if (line.len)
        fwrite(line.ptr, 1, line.len, relay->to);
}

// Returns false at the end of the stream. Lines go on at once: one of them tells cargo that dependents may start.
static bool relay_read(Relay *relay, UnitRecorder *recorder, int from) {
    char buffer[65536];
    ssize_t length = read(from, buffer, sizeof buffer);
    if (length < 0 && errno == EINTR)
        return true;
    int64_t arrival = build_time(recorder);
    Str rest = {buffer, length > 0 ? (size_t)length : 0};
    while (str_contains(rest, "\n")) {
        strbuf_add(&relay->pending, str_cut(&rest, '\n'));
        strbuf_add_char(&relay->pending, '\n');
        relay_line(relay, recorder, strbuf_str(&relay->pending), arrival);
        strbuf_truncate(&relay->pending, 0);
    }
    strbuf_add(&relay->pending, rest);
    if (length <= 0) {
        relay_line(relay, recorder, strbuf_str(&relay->pending), arrival);
        strbuf_free(&relay->pending);
    }
    fflush(relay->to);
    return length > 0;
}

// Returns the compiler's wait status.
static int follow_compiler(Process *compiler, UnitRecorder *recorder) {
    Relay relays[] = {{.to = stdout}, {.to = stderr}};
    struct pollfd streams[] = {{compiler->output, POLLIN, 0}, {compiler->errors, POLLIN, 0}};
    int64_t cpu_before = children_cpu_time();
    while (streams[0].fd >= 0 || streams[1].fd >= 0) {
        if (poll(streams, COUNT_OF(streams), -1) < 0)
            continue;
        for (size_t i = 0; i < COUNT_OF(streams); i++)
            if (streams[i].revents && !relay_read(&relays[i], recorder, streams[i].fd))
                streams[i].fd = -1;
    }
    int status = process_wait(compiler);
    recorder->process.cpu = children_cpu_time() - cpu_before;
    return status;
}

// An --extern is NAME=FOLDER/libCRATE-HASH.EXTENSION, and the extension tells whether metadata is enough.
static void add_word(Invocation *invocation, RecordedNeeds *needs, Str word) {
    if (str_is(invocation->previous, "--extern") && str_contains(word, "=")) {
        Str file = str_basename(word), output = str_cut(&file, '.');
        str_eat(&output, "lib");
        strpool_add(str_is(file, "rmeta") ? &needs->needs_metadata : &needs->needs, output);
    }
    invocation_add_word(invocation, word);
}

// A command that is too long for the system comes as "@FILE", with a word on each line. The result owns those words.
static Input *read_invocation(const char *const *command, Invocation *invocation, RecordedNeeds *needs) {
    Input *file = NULL;
    for (const char *const *word = command; *word; word++) {
        Error ignored = {0};
        Input *opened = **word == '@' && !file ? input_open_regular(*word + 1, &ignored) : NULL;
        if (!opened) {
            add_word(invocation, needs, str_from(*word));
            continue;
        }
        file = opened;
        for (Str rest = {(const char *)file->bytes, file->size}; rest.len;)
            add_word(invocation, needs, str_cut(&rest, '\n'));
    }
    return file;
}

// Cargo also asks the compiler questions, and build scripts probe it. They must get the answers that they always get.
static bool is_cargo_compiling(const Invocation *invocation) {
    const char *crate = getenv("CARGO_CRATE_NAME"), *out_dir = getenv("OUT_DIR");
    bool by_build_script = out_dir && str_starts(invocation->out_dir, out_dir);
    bool compiles = invocation->crate_name.len && !invocation->only_queries;
    bool is_cargos_crate = getenv("CARGO_PKG_NAME") && (!crate || str_is(invocation->crate_name, crate));
    return compiles && invocation->by_cargo && is_cargos_crate && !by_build_script;
}

// The compiler's own words come before its first option: RUSTC_WORKSPACE_WRAPPER may stand in front of it.
static size_t count_program_words(const char *const *command) {
    size_t count = 1;
    while (command[count] && !strchr("-@", command[count][0]))
        count++;
    return count;
}

// A self-profile takes tens of megabytes, and so does LLVM's trace. They are condensed and removed at once.
static void condense_profile(UnitRecorder *recorder, const char *folder, const Invocation *invocation) {
    RustBuild profiled = {0};
    Error error = {0};
    char *root_file = str_copy(invocation->source);
    char *trace_path = memory_printf("%.*s/%.*s%.*s.llvm_timings.json", STR_ARG(invocation->out_dir),
                                     STR_ARG(invocation->crate_name), STR_ARG(invocation->suffix));
    Input *trace = input_open_regular(trace_path, &error);
    Input *input = input_open(folder, NULL, &error);
    bool loaded = input && self_profile_load(&profiled, input, (CompilerFiles){root_file, trace}, NULL, &error);
    if (!loaded && !profiled.notes.count)
        build_note(&profiled, "The compiler wrote no self-profile, so there are no items.");
    check_write(recorder, record_items(recorder->fd, &recorder->unit, &profiled));
    cargo_wrapper_remove_folder(folder);
    build_free(&profiled);
    remove(trace_path);
    input_close(trace);
    input_close(input);
    free(trace_path);
    free(root_file);
}

static void begin_compiler(UnitRecorder *recorder, const Invocation *invocation, RecordedNeeds *needs) {
    RecordedUnit unit = {.kind = invocation_kind(invocation), .target = invocation->crate_name};
    unit.tests_bin = unit.kind == KIND_TEST && getenv("CARGO_BIN_NAME");
    unit.member = invocation_is_local(invocation);
    begin_unit(recorder, unit, build_time(recorder));
    const char *out_dir = getenv("OUT_DIR");
    if (out_dir && unit.kind != KIND_BUILD_SCRIPT && record_past_run(*recorder, out_dir, unit.member))
        strpool_add(&needs->needs, str_from(out_dir));
    char *output = memory_printf("%.*s%.*s", STR_ARG(invocation->crate_name), STR_ARG(invocation->suffix));
    needs->output = output;
    check_write(recorder, record_unit_start(recorder->fd, &recorder->unit, needs, recorder->process.start));
    free(output);
}

static int record_compiler(UnitRecorder *recorder, const char *const *command, const Invocation *invocation) {
    char *profile_folder = memory_printf("%s" CARGO_WRAPPER_ITEMS "/%s", recorder->folder, recorder->id);
    CompilerPlan plan = {.command = command,
                         .program_words = count_program_words(command),
                         .crate_name = invocation->crate_name,
                         .folder = recorder->folder,
                         .optimises = invocation->optimises};
    // The folder above is there only if items are to be recorded.
    if (recorder->unit.member && mkdir(profile_folder, 0700) == 0)
        plan.profile_folder = profile_folder;
    Process compiler;
    if (!cargo_compiler_start(&compiler, &plan))
        cargo_compiler_exec(command);
    int wait_status = follow_compiler(&compiler, recorder);
    if (plan.profile_folder)
        condense_profile(recorder, profile_folder, invocation);
    if (recorder->unit.kind == KIND_BUILD_SCRIPT && wait_status == 0)
        stand_in_for_script(recorder, invocation);
    free(profile_folder);
    recorder->process.end = build_time(recorder);
    return end_unit(recorder, wait_status);
}

// Empty if the folder has no such file.
static StrBuf read_setting(const char *folder, const char *name) {
    char *path = memory_printf("%s%s", folder, name);
    StrBuf text = {0};
    (void)system_file_read(path, &text);
    free(path);
    return text;
}

static int run_compiler(UnitRecorder *recorder, const char *const *words) {
    WordList command = {0};
    StrBuf inner = read_setting(recorder->folder, CARGO_WRAPPER_INNER);
    if (inner.len)
        vec_push(&command, inner.ptr);
    word_list_add(&command, words);
    vec_push(&command, NULL);
    Invocation invocation = {0};
    RecordedNeeds needs = {0};
    Input *words_file = read_invocation(command.items, &invocation, &needs);
    if (recorder->fd < 0 || !is_cargo_compiling(&invocation))
        cargo_compiler_exec(command.items);
    // If cargo is killed, nothing is left to write into a scratch folder that is about to be removed.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    begin_compiler(recorder, &invocation, &needs);
    int status = record_compiler(recorder, command.items, &invocation);
    strpool_free(&needs.needs);
    strpool_free(&needs.needs_metadata);
    input_close(words_file);
    strbuf_free(&inner);
    vec_free(&command);
    return status;
}

int cargo_wrapper_main(int argc, char **argv) {
    char *folder = memory_printf("%.*s", (int)(strlen(argv[0]) - strlen(CARGO_WRAPPER_NAME)), argv[0]);
    char *path = memory_printf("%s" CARGO_WRAPPER_RECORD, folder);
    uint64_t origin = 0;
    StrBuf origin_text = read_setting(folder, CARGO_WRAPPER_ORIGIN);
    str_to_u64(strbuf_str(&origin_text), 10, &origin);
    strbuf_free(&origin_text);
    UnitRecorder recorder = {
        .folder = folder, .fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC), .origin = (int64_t)origin};
    const char *const *words = (const char *const *)argv + 1;
    Str option = str_from(words[0]);
    int status;
    if (argc > 2 && str_eat(&option, SCRIPT_OPTION))
        status = run_script(&recorder, str_is(option, OF_MEMBER), words + 1);
    else
        status = run_compiler(&recorder, words);
    close(recorder.fd);
    free(path);
    free(folder);
    return status;
}
