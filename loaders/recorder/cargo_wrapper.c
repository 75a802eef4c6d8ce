#include "loaders/recorder/cargo_wrapper.h"

#include "core/base/fatal.h"
#include "loaders/formats/rustc/cargo/record.h"
#include "loaders/formats/rustc/units/invocation.h"
#include "loaders/recorder/cargo_compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    int fd;
    RecordedUnit unit;
    int64_t origin, start; // The start counts from the origin.
    int failure;           // The errno of the first write that failed.
} Recorder;

// One of the compiler's outputs. Releases before 2021 print time lines on standard output.
typedef struct {
    FILE *to;
    StrBuf pending; // The start of a line.
} Relay;

int64_t cargo_wrapper_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

int cargo_wrapper_exit_status(int wait_status) {
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

bool cargo_wrapper_requested(int argc, char **argv) {
    return argc > 1 && str_is(str_basename(str_from(argv[0])), CARGO_WRAPPER_NAME);
}

static void check_write(Recorder *recorder, bool written) {
    if (!written && !recorder->failure)
        recorder->failure = errno;
}

// Time lines are kept from cargo, which would store them and replay them in later builds.
static void relay_line(Relay *relay, Recorder *recorder, Str line, int64_t arrival) {
    TimeLine pass;
    if (str_starts(str_trim(line), "time:") && time_line_parse(line, &pass) == TIME_LINE_READ)
        check_write(recorder, record_pass(recorder->fd, &recorder->unit, &pass, arrival));
    else if (line.len)
        fwrite(line.ptr, 1, line.len, relay->to);
}

// Returns false at the end of the stream. Lines go on at once: one of them tells cargo that dependents may start.
static bool relay_read(Relay *relay, Recorder *recorder, int from) {
    char buffer[65536];
    ssize_t length = read(from, buffer, sizeof buffer);
    if (length < 0 && errno == EINTR)
        return true;
    int64_t arrival = cargo_wrapper_clock() - recorder->origin;
    Str rest = {buffer, length > 0 ? (size_t)length : 0};
    for (size_t end; (end = str_find_char(rest, '\n')) != STR_NOT_FOUND; rest = str_skip(rest, end + 1)) {
        strbuf_add(&relay->pending, str_slice(rest, 0, end + 1));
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
static int follow_compiler(const Compiler *compiler, Recorder *recorder) {
    Relay relays[] = {{.to = stdout}, {.to = stderr}};
    struct pollfd streams[] = {{compiler->out, POLLIN, 0}, {compiler->err, POLLIN, 0}};
    while (streams[0].fd >= 0 || streams[1].fd >= 0) {
        if (poll(streams, COUNT_OF(streams), -1) < 0)
            continue;
        for (size_t i = 0; i < COUNT_OF(streams); i++)
            if (streams[i].revents && !relay_read(&relays[i], recorder, streams[i].fd))
                streams[i].fd = -1;
    }
    int status = 0;
    waitpid(compiler->pid, &status, 0);
    int64_t end = cargo_wrapper_clock() - recorder->origin;
    check_write(recorder, record_unit_end(recorder->fd, &recorder->unit, recorder->start, end,
                                          cargo_wrapper_exit_status(status)));
    if (recorder->failure)
        fprintf(stderr, "perfwalk: some passes of %s were not recorded: %s\n", recorder->unit.package,
                strerror(recorder->failure));
    return status;
}

// A command that is too long for the system comes as "@FILE", with a word on each line. The result owns those words.
static Input *read_invocation(const Words *command, Invocation *invocation) {
    Input *file = NULL;
    for (char **word = command->items; *word; word++) {
        Error ignored = {0};
        if (**word == '@' && !file && (file = input_open_regular(*word + 1, &ignored)))
            for (Str rest = {(const char *)file->bytes, file->size}; rest.len;)
                invocation_add_word(invocation, str_cut(&rest, '\n'));
        else
            invocation_add_word(invocation, str_from(*word));
    }
    return file;
}

// Cargo also asks the compiler questions, and build scripts probe it. They must get the answers that they always get.
static bool is_cargo_compiling(const Invocation *invocation) {
    const char *crate = getenv("CARGO_CRATE_NAME"), *out_dir = getenv("OUT_DIR");
    bool by_build_script = out_dir && str_starts(invocation->out_dir, out_dir);
    return invocation->crate_name.len && invocation->by_cargo && !invocation->only_queries && !by_build_script &&
           getenv("CARGO_PKG_NAME") && (!crate || str_is(invocation->crate_name, crate));
}

// The compiler's own words come before its first option: RUSTC_WORKSPACE_WRAPPER may stand in front of it.
static size_t count_program_words(const Words *command) {
    size_t count = 1;
    while (command->items[count] && !strchr("-@", command->items[count][0]))
        count++;
    return count;
}

static int record_compiler(const Words *command, const Invocation *invocation, const char *folder, int fd) {
    uint64_t origin = 0;
    str_to_u64(str_from(getenv(CARGO_WRAPPER_ORIGIN)), 10, &origin);
    int64_t start = cargo_wrapper_clock() - (int64_t)origin;
    char id[48];
    snprintf(id, sizeof id, "%lld-%d", (long long)(start / MILLISECOND), getpid());
    RecordedUnit unit = {.id = id,
                         .package = getenv("CARGO_PKG_NAME"),
                         .version = getenv("CARGO_PKG_VERSION"),
                         .kind = invocation_kind(invocation),
                         .target = invocation->crate_name};
    unit.tests_bin = unit.kind == KIND_TEST && getenv("CARGO_BIN_NAME");
    Recorder recorder = {.fd = fd, .unit = unit, .origin = (int64_t)origin, .start = start};
    Compiler compiler;
    // If cargo is killed, nothing is left to write into a scratch folder that is about to be removed.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!cargo_compiler_start(&compiler, command, count_program_words(command), invocation->crate_name, folder))
        cargo_compiler_exec(command);
    int status = follow_compiler(&compiler, &recorder);
    if (WIFSIGNALED(status))
        fatal_raise(WTERMSIG(status));
    return cargo_wrapper_exit_status(status);
}

int cargo_wrapper_main(int argc, char **argv) {
    Words command = {0};
    char *inner = getenv(CARGO_WRAPPER_INNER);
    if (inner)
        vec_push(&command, inner);
    for (int i = 1; i < argc; i++)
        vec_push(&command, argv[i]);
    vec_push(&command, NULL);
    Invocation invocation = {0};
    Input *words_file = read_invocation(&command, &invocation);
    char *folder = memory_printf("%.*s", (int)(strlen(argv[0]) - strlen(CARGO_WRAPPER_NAME)), argv[0]);
    char *path = memory_printf("%s" CARGO_WRAPPER_RECORD, folder);
    int fd = is_cargo_compiling(&invocation) ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (fd < 0)
        cargo_compiler_exec(&command);
    int status = record_compiler(&command, &invocation, folder, fd);
    close(fd);
    free(path);
    free(folder);
    input_close(words_file);
    vec_free(&command);
    return status;
}
