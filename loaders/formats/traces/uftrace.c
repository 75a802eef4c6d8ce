// A uftrace.data folder. Its layout is uftrace's own affair, so uftrace is asked to write it as trace events.
#include "core/base/process.h"
#include "loaders/formats/traces/trace_event.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define BY_HAND "where it is installed, run `uftrace dump --chrome > trace.json`, and open that"

static Sniff uftrace_sniff(const Input *input) {
    if (!input->is_directory)
        return SNIFF_NO;
    char *path = memory_printf("%s/info", input->path);
    Input *info = input_open_regular(path, &(Error){0});
    bool found = info && str_starts(input_head(info), "Ftrace!");
    input_close(info);
    free(path);
    return found ? SNIFF_SURE : SNIFF_NO;
}

typedef struct {
    Process process;
    Progress *progress;
} Dump;

static int64_t read_dump(void *context, void *buffer, size_t capacity, Error *error) {
    const Dump *dump = context;
    while (!progress_cancelled(dump->progress)) {
        if (poll(&(struct pollfd){.fd = dump->process.output, .events = POLLIN}, 1, 50) <= 0)
            continue;
        ssize_t length = read(dump->process.output, buffer, capacity);
        if (length >= 0 || errno != EINTR)
            return MAX(length, 0);
    }
    error_set_cancelled(error);
    return -1;
}

// Scheduling events are left out because uftrace writes an end without a begin for each pre-emption. Names are left
// mangled because its own demangler makes one function of overloads.
static Input *run_dump(const Load *load, int messages, int *status, Error *error) {
    const char *arguments[] = {"uftrace",       "dump",       "--chrome", "--no-pager",      "--no-event", "--no-args",
                               "--demangle=no", "--color=no", "--data",   load->input->path, NULL};
    ProcessPlan plan = {arguments, .input = PROCESS_NULL, .output = PROCESS_PIPE,
                        .errors = messages >= 0 ? PROCESS_FD(messages) : PROCESS_NULL};
    Dump dump = {.progress = load->progress};
    if (!process_start(&dump.process, &plan)) {
        error_set(error, "install uftrace; or, " BY_HAND, "this is uftrace's data, and uftrace cannot be run: %s",
                  strerror(errno));
        return NULL;
    }
    Input *events = input_from_reader(load->input->name, read_dump, &dump, UINT64_MAX, load->progress, error);
    if (progress_cancelled(load->progress))
        process_kill(&dump.process);
    else
        *status = process_exit_status(process_wait(&dump.process));
    return events;
}

static bool uftrace_load(const Load *load, Error *error) {
    if (uftrace_sniff(load->input) == SNIFF_NO)
        return error_set(error, "name the uftrace.data folder", "this is no folder that uftrace wrote");
    int messages = memfd_create("uftrace", MFD_CLOEXEC), status = 0;
    Load dumped = *load;
    Input *events = run_dump(load, messages, &status, error);
    char text[200];
    ssize_t length = pread(messages, text, sizeof text, 0);
    Str rest = str_trim((Str){text, (size_t)MAX(length, 0)}), message = str_cut(&rest, '\n');
    dumped.input = events;
    bool ok = events && trace_event_load(&dumped, error);
    if (!ok && status)
        error_set(error, "record again, or use the version of uftrace that recorded it", "uftrace cannot read it: %.*s",
                  STR_ARG(message));
    else if (ok && (status || message.len))
        builder_note(load->builder, "uftrace ended with status %d, and said: %.*s", status, STR_ARG(message));
    input_close(events);
    if (messages >= 0)
        close(messages);
    return ok;
}

const Format uftrace_format = {.name = "uftrace",
                               .summary = "a uftrace.data folder, with call counts; needs uftrace",
                               .sniff = uftrace_sniff,
                               .load = uftrace_load};
