#include "tui/cli/ending.h"

#include "core/base/clock.h"
#include "tui/cli/run.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STEP_MILLISECONDS = 20,
    QUIET_MILLISECONDS = 500,  // Of waiting, before it is announced. A Ctrl-C within them is the first one's echo.
    GRACE_MILLISECONDS = 5000, // Before our own SIGTERM goes to all, and those that ignore it are killed.
    MOST_NAMED = 3
};

// Signal handlers have no other way to find these.
static struct {
    atomic_int first, interrupts, wake_fd;
    atomic_bool awaits_relay[NSIG];
    Progress progress;
    struct sigaction before[NSIG];
} caught = {.wake_fd = -1};

static void note_signal(int number) {
    caught.awaits_relay[number] = true;
}

static void note_ending_signal(int number) {
    int saved = errno, none = 0;
    note_signal(number);
    atomic_compare_exchange_strong(&caught.first, &none, number);
    if (number == SIGINT)
        caught.interrupts++;
    progress_cancel(&caught.progress);
    (void)!write(caught.wake_fd, "", 1);
    errno = saved;
}

// A program's own keys, and a message that nobody reads any more, must not cost the recording. Ctrl-\ makes a JVM print
// its threads, and go on.
static const struct {
    int number;
    void (*handler)(int);
} CAUGHT[] = {{SIGINT, note_ending_signal},
              {SIGTERM, note_ending_signal},
              {SIGHUP, note_ending_signal},
              {SIGUSR1, note_signal},
              {SIGUSR2, note_signal},
              {SIGQUIT, note_signal},
              {SIGPIPE, SIG_IGN}};

void ending_catch_signals(void) {
    for (size_t i = 0; i < COUNT_OF(CAUGHT); i++) {
        int number = CAUGHT[i].number;
        sigaction(number, NULL, &caught.before[number]);
        bool under_nohup = number == SIGHUP && caught.before[number].sa_handler == SIG_IGN;
        if (!under_nohup)
            sigaction(number, &(struct sigaction){.sa_handler = CAUGHT[i].handler, .sa_flags = SA_RESTART}, NULL);
    }
}

void ending_release_signals(void) {
    for (size_t i = 0; i < COUNT_OF(CAUGHT); i++)
        sigaction(CAUGHT[i].number, &caught.before[CAUGHT[i].number], NULL);
    caught.first = 0;
}

int ending_signal(void) {
    return caught.first;
}

Progress *ending_progress(void) {
    return &caught.progress;
}

void ending_set_wake_fd(int fd) {
    caught.wake_fd = fd;
}

// A signal does not say whether it was sent to us or to our whole group, and a second one would cut short what the
// command does about the first. So a child that blocks all signals stands by: those of the group stay pending there.
void ending_watch_group(Ending *ending) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t parent = getpid();
    ending->witness = fork();
    if (ending->witness == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (getppid() == parent)
            pause();
        _exit(0);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static bool has_had(const Ending *ending, pid_t pid, int number) {
    bool group_had = ending->witness > 0 && procfs_has_signal(ending->witness, "ShdPnd", number);
    return group_had && getpgid(pid) == getpgrp();
}

static void send_once(const Ending *ending, pid_t pid, int number) {
    if (!has_had(ending, pid, number))
        kill(pid, number);
}

void ending_relay(const Ending *ending) {
    static const int relayed[] = {SIGUSR1, SIGUSR2, SIGQUIT};
    pid_t run = process_current_run(&ending->process);
    for (size_t i = 0; i < COUNT_OF(relayed) && run; i++)
        if (atomic_exchange(&caught.awaits_relay[relayed[i]], false))
            send_once(ending, run, relayed[i]);
}

// A daemon, which has left the command's session, is on its own.
static void find_family(Ending *ending) {
    pid_t command = ending->process.pid;
    PidList found = {0};
    if (ending->run)
        vec_push(&found, ending->run);
    procfs_descendants(command, &found);
    for (size_t i = 0; i < ending->children.count; i++)
        if (getsid(ending->children.items[i]) == getsid(command))
            vec_push(&found, ending->children.items[i]);
    for (size_t i = 0; i < found.count; i++)
        if (!pid_list_has(&ending->family, found.items[i]))
            vec_push(&ending->family, found.items[i]);
    vec_free(&found);
}

static void tell(Ending *ending, pid_t pid) {
    if (pid_list_has(&ending->told, pid))
        return;
    vec_push(&ending->told, pid);
    if (procfs_has_signal(pid, "SigIgn", ending->asked_by))
        vec_push(&ending->deaf, pid);
    send_once(ending, pid, ending->asked_by);
}

// A server ends its workers in its own way, so they are left to it. A shell dies and leaves its children running, so
// SIGTERM goes on to each that has lost its parent.
static void tell_family(Ending *ending, bool all) {
    for (size_t i = 0; i < ending->family.count; i++) {
        pid_t pid = ending->family.items[i];
        bool is_orphan = !pid_list_has(&ending->family, (pid_t)procfs_status(pid, "PPid"));
        bool is_due = all || pid == ending->run || (ending->asked_by == SIGTERM && is_orphan);
        if (is_due || has_had(ending, pid, ending->asked_by))
            tell(ending, pid);
    }
}

// Their pids may be used again.
static void drop_ended(PidList *list) {
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (procfs_is_alive(list->items[i]))
            list->items[kept++] = list->items[i];
    list->count = kept;
}

static void ask(Ending *ending, int number, bool insists) {
    ending->asked_by = number;
    ending->insists = insists;
    ending->asked_at = clock_now();
    ending->is_announced = false;
    ending->told.count = ending->deaf.count = 0;
    process_stop_repeating(&ending->process);
    ending->run = process_current_run(&ending->process);
    find_family(ending);
    drop_ended(&ending->family);
    tell_family(ending, number == SIGKILL);
}

void ending_ask(Ending *ending) {
    if (ending->process.pid)
        ask(ending, SIGTERM, true);
}

static void pass_on_interrupt(Ending *ending) {
    pid_t pid = process_current_run(&ending->process);
    // A script's background jobs ignore SIGINT. Whoever sends it to us alone still means them to end.
    if (pid && !has_had(ending, pid, SIGINT) && procfs_has_signal(pid, "SigIgn", SIGINT))
        ending_ask(ending);
    else
        ask(ending, SIGINT, false);
}

// timeout(1) sends SIGTERM twice, so a repeated one is not passed on. Further SIGINTs are for hurry().
void ending_pass_on(Ending *ending) {
    if (!ending->process.pid)
        return;
    ending_relay(ending);
    bool is_ending = ending->asked_by == SIGTERM || ending->asked_by == SIGKILL;
    if (atomic_exchange(&caught.awaits_relay[SIGHUP], false) && !is_ending)
        ask(ending, SIGHUP, false);
    if (atomic_exchange(&caught.awaits_relay[SIGINT], false) && !ending->asked_by)
        pass_on_interrupt(ending);
    if (atomic_exchange(&caught.awaits_relay[SIGTERM], false) && !is_ending)
        ask(ending, SIGTERM, false);
}

static uint64_t milliseconds_since(uint64_t time) {
    return (clock_now() - time) / MILLISECOND;
}

static int next_signal(const Ending *ending) {
    return ending->asked_by == SIGINT || ending->asked_by == SIGHUP ? SIGTERM : SIGKILL;
}

static void announce(Ending *ending) {
    ending->is_announced = true;
    ending->interrupts_seen = caught.interrupts;
    run_say("waiting for %s to end; Ctrl-C %s", ending->name,
            next_signal(ending) == SIGTERM ? "again sends it SIGTERM" : "kills it");
}

// Whether any that still runs may be acting on the signal.
static bool any_listens(const Ending *ending) {
    return ending->told.count > ending->deaf.count;
}

static void hurry(Ending *ending) {
    uint64_t waited = milliseconds_since(ending->asked_at);
    if (!ending->is_announced && waited > QUIET_MILLISECONDS)
        announce(ending);
    else if (ending->is_announced && caught.interrupts != ending->interrupts_seen)
        ask(ending, next_signal(ending), true);
    // Those that ignored SIGTERM are saving nothing on its account, unless one of the others has told them to.
    else if (ending->insists && waited > GRACE_MILLISECONDS && !any_listens(ending))
        ask(ending, SIGKILL, true);
}

// A shell with a trap acts on it only when its child has ended, so in the end our own SIGTERM goes to all.
static void follow_family(Ending *ending) {
    drop_ended(&ending->family);
    tell_family(ending, ending->insists && milliseconds_since(ending->asked_at) > GRACE_MILLISECONDS);
    drop_ended(&ending->told);
    drop_ended(&ending->deaf);
}

static bool is_over(Ending *ending) {
    bool command_has_ended = process_has_ended(&ending->process, NULL);
    follow_family(ending);
    bool any_is_left = ending->insists ? ending->family.count > 0 : any_listens(ending);
    return command_has_ended && !any_is_left;
}

bool ending_wait(Ending *ending, int milliseconds) {
    uint64_t start = clock_now();
    while (ending->process.pid && !is_over(ending)) {
        if (milliseconds >= 0 && milliseconds_since(start) >= (uint64_t)milliseconds)
            return false;
        if (ending->asked_by)
            hurry(ending);
        poll(NULL, 0, STEP_MILLISECONDS);
        ending_pass_on(ending);
    }
    return true;
}

void ending_describe_survivors(const Ending *ending, StrBuf *out) {
    StrBuf names = {0};
    size_t count = 0;
    pid_t first = 0;
    for (size_t i = 0; i < ending->children.count; i++) {
        pid_t pid = ending->children.items[i];
        if (!procfs_is_alive(pid))
            continue;
        if (count == 0)
            first = pid;
        count++;
        if (count > MOST_NAMED)
            continue;
        char *name = procfs_name(pid);
        strbuf_printf(&names, "%s%s (%d)", count > 1 ? ", " : "", name, pid);
        free(name);
    }
    if (count > MOST_NAMED)
        strbuf_printf(&names, " and %zu more", count - MOST_NAMED);
    if (count)
        strbuf_printf(out,
                      "Still running when %s ended, and not recorded from then on: %s. To record such a child: "
                      "perfwalk record -p %d",
                      ending->name, strbuf_text(&names), first);
    strbuf_free(&names);
}

void ending_free(Ending *ending) {
    if (ending->witness > 0) {
        kill(ending->witness, SIGKILL);
        waitpid(ending->witness, NULL, 0);
    }
    if (ending->process.pid && process_has_ended(&ending->process, NULL))
        process_wait(&ending->process);
    vec_free(&ending->children);
    vec_free(&ending->family);
    vec_free(&ending->told);
    vec_free(&ending->deaf);
}
