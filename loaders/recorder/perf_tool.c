#include "loaders/recorder/perf_tool.h"

#include "loaders/advice/provenance.h"
#include "loaders/formats/perf/summary.h"
#include "loaders/recorder/binary_copier.h"
#include "loaders/recorder/launch.h"
#include "loaders/recorder/obstacle.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

typedef VEC(const char *) PerfWords;

// Best first. A large buffer needs memory that the user may lock. With compression perf writes no table of build ids,
// so they must come with the maps, which takes Linux 5.12. In no case does perf write to its cache: we do.
static const char *const EXTRAS[][5] = {
    {"-z", "--buildid-mmap", "-m", "4M", NULL},
    {"-z", "--buildid-mmap", NULL},
    {"-N", NULL},
};

static void add_words(PerfWords *words, const char *const *more) {
    for (; more && *more; more++)
        vec_push(words, *more);
}

// The monotonic clock is the one that JIT compilers stamp their dumps with.
static PerfWords record_command(const PerfTool *tool, Arena *texts) {
    const RecorderPlan *plan = tool->plan;
    PerfWords words = {0};
    const char *frequency = arena_printf(texts, "%u", plan->frequency ? plan->frequency : RECORDER_FREQUENCY);
    const char *stacks = arena_printf(texts, "dwarf,%d", STACK_COPY_BYTES);
    add_words(&words, (const char *[]){"perf", "record", "-F", frequency, "--call-graph", stacks, "-k", "mono", NULL});
    add_words(&words, EXTRAS[tool->extras]);
    if (tool->user_chains)
        vec_push(&words, "--user-callchains");
    if (tool->events)
        add_words(&words, (const char *[]){"-e", tool->events, NULL});
    if (plan->whole_machine)
        vec_push(&words, "-a");
    StrBuf pids = {0};
    for (size_t i = 0; i < plan->pids.count; i++)
        strbuf_printf(&pids, "%s%d", i ? "," : "", plan->pids.items[i]);
    if (pids.len)
        add_words(&words, (const char *[]){"-p", arena_copy(texts, strbuf_str(&pids)), NULL});
    strbuf_free(&pids);
    add_words(&words, (const char *[]){"-o", tool->path, NULL});
    return words;
}

// Without that setting, perf may wait for the network when the recording ends.
static ProcessPlan perf_plan(PerfWords *words) {
    static const char *const environment[] = {"DEBUGINFOD_URLS=", NULL};
    vec_push(words, NULL);
    return (ProcessPlan){words->items, environment, .death_signal = SIGTERM};
}

bool perf_tool_compresses(const PerfTool *tool) {
    return strcmp(EXTRAS[tool->extras][0], "-z") == 0;
}

static bool perf_accepts(const PerfTool *tool, StrBuf *complaint, Progress *progress) {
    Arena texts = {0};
    PerfWords words = record_command(tool, &texts);
    // It spares the trial a second, and any perf that has -z has it.
    if (perf_tool_compresses(tool))
        vec_push(&words, "--no-bpf-event");
    add_words(&words, (const char *[]){"-N", "--", "true", NULL});
    ProcessPlan plan = perf_plan(&words);
    strbuf_truncate(complaint, 0);
    int status = process_run(&plan, complaint, complaint, progress);
    vec_free(&words);
    arena_free(&texts);
    // Or perf would keep the trial as an earlier recording.
    return truncate(tool->path, 0) == 0 && status == 0;
}

static bool is_installed(Error *error) {
    char *path = launch_find(STR("perf"));
    bool found = path;
    free(path);
    return found || error_set(error,
                              "leave out --event and --perf, or install it: `sudo apt install linux-perf` on Debian, "
                              "`sudo apt install linux-tools-generic` on Ubuntu, `sudo dnf install perf` on Fedora",
                              "perf is not installed");
}

static bool blames_sysctl(const StrBuf *complaint) {
    return str_contains(strbuf_str(complaint), "perf_event_paranoid");
}

// Newer kernels refuse call stacks to a user who may not sample the kernel, unless its frames are left out of them.
static bool try_extras(PerfTool *tool, StrBuf *complaint, Progress *progress) {
    tool->user_chains = false;
    if (perf_accepts(tool, complaint, progress))
        return true;
    tool->user_chains = true;
    return blames_sysctl(complaint) && !progress_cancelled(progress) && perf_accepts(tool, complaint, progress);
}

bool perf_tool_choose(PerfTool *tool, StrBuf *complaint, Progress *progress, Error *error) {
    const RecorderPlan *plan = tool->plan;
    if (!is_installed(error) || (plan->command.arguments && !launch_check(plan->command.arguments[0], error)) ||
        !obstacle_check(plan->pids.items, plan->pids.count, plan->whole_machine, error))
        return false;
    for (tool->extras = 0; tool->extras < COUNT_OF(EXTRAS) && !progress_cancelled(progress); tool->extras++)
        if (try_extras(tool, complaint, progress))
            return true;
    if (!blames_sysctl(complaint))
        return error_set(error, NULL, "perf cannot record here. It says:");
    strbuf_truncate(complaint, 0);
    char *remedy = memory_printf("run perfwalk as root, or allow it until the next boot: %ssysctl "
                                 "kernel.perf_event_paranoid=1 (-1 for tracepoints)",
                                 obstacle_sudo());
    error_set(error, remedy, "perf may not record this event");
    free(remedy);
    return false;
}

// perf runs its own command once its events are on, and records until that ends. This one tells us of the first, and
// ends when its input does. In a session of its own, perf gets none of the terminal's signals.
static bool start_perf(PerfTool *tool, pid_t launched, Error *error) {
    const RecorderPlan *plan = tool->plan;
    Arena texts = {0};
    PerfWords words = record_command(tool, &texts);
    if (!plan->pids.count && !plan->whole_machine)
        add_words(&words, (const char *[]){"-p", arena_printf(&texts, "%d", launched), NULL});
    add_words(&words, (const char *[]){"--quiet", "--", "/bin/sh", "-c", "echo; read -r line; exit 0", NULL});
    ProcessPlan perf = perf_plan(&words);
    perf.input = perf.output = PROCESS_PIPE;
    perf.own_session = true;
    bool started = process_start(&tool->perf, &perf) || launch_explain("perf", errno, error);
    vec_free(&words);
    arena_free(&texts);
    if (!started)
        return false;
    char byte;
    if (TEMP_FAILURE_RETRY(read(tool->perf.output, &byte, 1)) == 1)
        return true;
    return error_set(error, "record without --perf and --event", "perf ended before it began to record");
}

bool perf_tool_start(PerfTool *tool, Process *command, Error *error) {
    const ProcessPlan *plan = &tool->plan->command;
    if (plan->arguments && !launch_hold(command, *plan, error))
        return false;
    if (start_perf(tool, command->pid, error) && launch_release(command, plan, error))
        return true;
    if (tool->perf.pid)
        process_kill(&tool->perf);
    if (command->pid)
        process_kill(command);
    return false;
}

bool perf_tool_has_ended(const PerfTool *tool) {
    return process_has_ended(&tool->perf, NULL);
}

// With nothing left to record, perf ends its own command by SIGTERM, and then itself by the same.
bool perf_tool_stop(PerfTool *tool) {
    int status = process_wait(&tool->perf);
    return status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
}

// Without copies, the next build would take this recording's names away.
bool perf_tool_keep_programs(const char *path) {
    PerfSummary summary = summary_read(path);
    BinaryCopier *copier = binary_copier_new();
    for (StrId id = 1; id < strpool_size(&summary.programs); id++) {
        const char *program = strpool_text(&summary.programs, id);
        ElfFile *file = *program == '/' && provenance_may_be_own(str_from(program)) ? elf_file_open(program) : NULL;
        if (file && file->build_id.length > 1)
            binary_copier_add(copier, program, file);
        else
            elf_file_close(file);
    }
    (void)binary_copier_finish(copier, &(Error){0});
    binary_copier_free(copier);
    strpool_free(&summary.programs);
    return summary.user_only;
}
