#include "core/base/process.h"

#include "core/base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STREAM_COUNT = 3,
    CANCEL_POLL_MILLISECONDS = 50,
    EXIT_NOT_RUN = 127
};

typedef struct Repetition {
    atomic_int run; // Its pid, or 0.
    atomic_uint count;
    atomic_bool is_stopped;
} Repetition;

static void close_fd(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static Str variable_name(const char *setting) {
    Str rest = str_from(setting);
    return str_cut(&rest, '=');
}

// Released with free(); the texts are borrowed.
static const char **environment_with(const char *const *changes) {
    VEC(const char *) settings = {0};
    for (char **ours = environ; ours && *ours; ours++) {
        const char *const *change = changes;
        while (change && *change && !str_equal(variable_name(*change), variable_name(*ours)))
            change++;
        if (!change || !*change)
            vec_push(&settings, *ours);
    }
    for (; changes && *changes; changes++)
        if (strchr(*changes, '='))
            vec_push(&settings, *changes);
    vec_push(&settings, NULL);
    return settings.items;
}

// The child's end is a descriptor of its own above the standard three, so that moving one into place spoils no other.
static bool open_stream(ProcessStream stream, int number, int *ours, int *theirs) {
    int opened = -1, ends[2];
    if (stream.kind == STREAM_INHERITED)
        return true;
    if (stream.kind == STREAM_NULL) {
        opened = open("/dev/null", O_RDWR | O_CLOEXEC);
    } else if (stream.kind == STREAM_PIPE && pipe2(ends, O_CLOEXEC) == 0) {
        bool child_reads = number == STDIN_FILENO;
        *ours = child_reads ? ends[1] : ends[0];
        opened = child_reads ? ends[0] : ends[1];
    }
    if (stream.kind != STREAM_FD && opened < 0)
        return false;
    *theirs = fcntl(stream.kind == STREAM_FD ? stream.fd : opened, F_DUPFD_CLOEXEC, STREAM_COUNT);
    close_fd(&opened);
    return *theirs >= 0;
}

static sigset_t ignored_at_start;

void process_note_ignored_signals(void) {
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&ignored_at_start, number);
    }
}

static void reset_signals(void) {
    for (int number = 1; number < NSIG; number++) {
        bool is_ignored = sigismember(&ignored_at_start, number) == 1;
        sigaction(number, &(struct sigaction){.sa_handler = is_ignored ? SIG_IGN : SIG_DFL}, NULL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

// Signals are blocked, so those that the group was sent are still pending.
static bool has_ending_signal(void) {
    static const int ending[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT_OF(ending); i++)
        if (sigismember(&pending, ending[i]) == 1 && sigismember(&ignored_at_start, ending[i]) != 1)
            return true;
    return false;
}

static _Noreturn void end_with(int status) {
    if (WIFSIGNALED(status)) {
        sigset_t others;
        sigfillset(&others);
        sigdelset(&others, WTERMSIG(status));
        prctl(PR_SET_DUMPABLE, 0);
        sigaction(WTERMSIG(status), &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        kill(getpid(), WTERMSIG(status));
        sigprocmask(SIG_SETMASK, &others, NULL);
    }
    _exit(process_exit_status(status));
}

// A run gives its pid before it looks at `is_stopped`, so whoever stops it either is seen or sees the pid.
static void begin_run(Repetition *repetition) {
    repetition->run = getpid();
    if (repetition->is_stopped)
        _exit(0);
    repetition->count++;
}

// Returns in a new child for each run, and itself ends after the last. Only the first run has the gate.
static void repeat(unsigned repeats, Repetition *repetition, int *gate) {
    off_t input = lseek(STDIN_FILENO, 0, SEEK_CUR);
    pid_t recorder = getppid();
    int status = 0;
    for (unsigned done = 0; done < repeats && status == 0; done++) {
        if (repetition->is_stopped || has_ending_signal() || getppid() != recorder)
            break;
        if (input >= 0)
            lseek(STDIN_FILENO, input, SEEK_SET);
        pid_t run = fork();
        if (run == 0) {
            begin_run(repetition);
            return;
        }
        close_fd(gate);
        if (run < 0 || TEMP_FAILURE_RETRY(waitpid(run, &status, 0)) < 0)
            status = W_EXITCODE(EXIT_NOT_RUN, 0);
        repetition->run = 0;
    }
    end_with(status);
}

// Other threads may have held locks at the fork, so only async-signal-safe functions are called here.
static _Noreturn void exec_child(const ProcessPlan *plan, const char **environment, const int *streams, int gate,
                                 Repetition *repetition) {
    if (plan->own_session)
        setsid();
    if (plan->death_signal)
        prctl(PR_SET_PDEATHSIG, plan->death_signal);
    if (!repetition)
        reset_signals();
    for (int number = 0; number < STREAM_COUNT; number++)
        if (streams[number] >= 0)
            dup2(streams[number], number);
    char go;
    if (read(gate, &go, 1) == 1 && (!plan->directory || chdir(plan->directory) == 0)) {
        if (repetition) {
            repeat(plan->repeats, repetition, &gate);
            reset_signals();
        }
        execvpe(plan->arguments[0], (char *const *)plan->arguments, (char *const *)environment);
    }
    int failure = errno;
    send(gate, &failure, sizeof failure, MSG_NOSIGNAL);
    _exit(EXIT_NOT_RUN);
}

// Signals are blocked across the fork, so that none of our handlers runs in the child.
static pid_t fork_child(const ProcessPlan *plan, const int *streams, const int *gate, Repetition *repetition) {
    const char **environment = environment_with(plan->environment);
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pid_t pid = fork();
    if (pid == 0) {
        close(gate[0]);
        exec_child(plan, environment, streams, gate[1], repetition);
    }
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    free(environment);
    return MAX(pid, 0);
}

static bool share_repetition(Process *process) {
    void *shared = mmap(NULL, sizeof(Repetition), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    process->repetition = shared == MAP_FAILED ? NULL : shared;
    return process->repetition != NULL;
}

pid_t process_current_run(const Process *process) {
    return process->repetition ? process->repetition->run : process->pid;
}

unsigned process_count_runs(const Process *process) {
    return process->repetition ? process->repetition->count : 1;
}

void process_stop_repeating(const Process *process) {
    if (process->repetition)
        process->repetition->is_stopped = true;
}

static bool fail_with(Process *process, int failure) {
    process_kill(process);
    errno = failure;
    return false;
}

bool process_start(Process *process, const ProcessPlan *plan) {
    *process = (Process){.input = -1, .output = -1, .errors = -1, .own_session = plan->own_session};
    // Where SIGCHLD is ignored, the kernel keeps no exit status.
    struct sigaction ended;
    if (sigaction(SIGCHLD, NULL, &ended) == 0 && ended.sa_handler == SIG_IGN)
        signal(SIGCHLD, SIG_DFL);
    int streams[STREAM_COUNT] = {-1, -1, -1}, gate[2] = {-1, -1};
    if (open_stream(plan->input, STDIN_FILENO, &process->input, &streams[STDIN_FILENO]) &&
        open_stream(plan->output, STDOUT_FILENO, &process->output, &streams[STDOUT_FILENO]) &&
        open_stream(plan->errors, STDERR_FILENO, &process->errors, &streams[STDERR_FILENO]) &&
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) == 0 &&
        (plan->repeats <= 1 || share_repetition(process)))
        process->pid = fork_child(plan, streams, gate, process->repetition);
    int failure = errno;
    process->gate = gate[0];
    close_fd(&gate[1]);
    for (int number = 0; number < STREAM_COUNT; number++)
        close_fd(&streams[number]);
    if (!process->pid)
        return fail_with(process, failure);
    return plan->held || process_release(process);
}

// A successful exec closes the child's end of the gate.
bool process_release(Process *process) {
    int failure = 0;
    send(process->gate, "", 1, MSG_NOSIGNAL);
    ssize_t length = TEMP_FAILURE_RETRY(read(process->gate, &failure, sizeof failure));
    close_fd(&process->gate);
    if (length == sizeof failure)
        return fail_with(process, failure);
    return true;
}

int process_wait(Process *process) {
    close_fd(&process->input);
    close_fd(&process->output);
    close_fd(&process->errors);
    close_fd(&process->gate);
    int status = -1;
    if (process->pid)
        TEMP_FAILURE_RETRY(waitpid(process->pid, &status, 0));
    process->pid = 0;
    if (process->repetition)
        munmap(process->repetition, sizeof(Repetition));
    process->repetition = NULL;
    return status;
}

void process_kill(Process *process) {
    process_stop_repeating(process);
    pid_t run = process_current_run(process);
    if (run && run != process->pid)
        kill(run, SIGKILL);
    // A child that has not yet made its session has no group of its own.
    if (process->pid && (!process->own_session || kill(-process->pid, SIGKILL) != 0))
        kill(process->pid, SIGKILL);
    process_wait(process);
}

static void read_ready(const struct pollfd *polled, int *fd, StrBuf *out) {
    if (!polled->revents)
        return;
    char block[1 << 14];
    ssize_t length = TEMP_FAILURE_RETRY(read(*fd, block, sizeof block));
    if (length <= 0)
        close_fd(fd);
    else if (out)
        strbuf_add(out, (Str){block, (size_t)length});
}

bool process_has_ended(const Process *process, int *status) {
    siginfo_t ended = {0};
    if (waitid(P_PID, (id_t)process->pid, &ended, WEXITED | WNOHANG | WNOWAIT) != 0)
        return true;
    if (ended.si_pid && status)
        *status = ended.si_code == CLD_EXITED ? W_EXITCODE(ended.si_status, 0) : W_EXITCODE(0, ended.si_status);
    return ended.si_pid != 0;
}

int process_run(const ProcessPlan *plan, StrBuf *output, StrBuf *errors, Progress *progress) {
    ProcessPlan piped = *plan;
    piped.output = output ? PROCESS_PIPE : plan->output;
    piped.errors = errors ? PROCESS_PIPE : plan->errors;
    Process process;
    if (!process_start(&process, &piped))
        return -1;
    while (process.output >= 0 || process.errors >= 0 || (progress && !process_has_ended(&process, NULL))) {
        if (progress_cancelled(progress)) {
            fail_with(&process, ECANCELED);
            return -1;
        }
        struct pollfd polled[] = {{process.output, POLLIN, 0}, {process.errors, POLLIN, 0}};
        bool reading = process.output >= 0 || process.errors >= 0;
        poll(polled, COUNT_OF(polled), reading ? CANCEL_POLL_MILLISECONDS : 2);
        read_ready(&polled[0], &process.output, output);
        read_ready(&polled[1], &process.errors, errors);
    }
    return process_wait(&process);
}

int process_exit_status(int wait_status) {
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
