#include "tui/cli/ending.h"

#include "core/base/fatal.h"
#include "loaders/recorder/events.h"
#include "tui/cli/run.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STEP_MILLISECONDS = 10,
    QUIET_MILLISECONDS = 500, // Of waiting, before it is announced. A Ctrl-C within them is the first one's echo.
    DEAF_MILLISECONDS = 5000, // Before those that ignore SIGTERM are killed.
    MOST_NAMED = 3
};

// A program's own keys, and a message that nobody reads any more, must not cost the recording. Ctrl-\ makes a JVM print
// its threads, and go on.
static const struct {
    int number;
    bool ends;
} CAUGHT[] = {{SIGINT, true}, {SIGTERM, true}, {SIGHUP, true}, {SIGQUIT, false}, {SIGPIPE, false}};

// Signal handlers have no other way to find these.
static struct {
    atomic_int first, interrupts, wake_fd;
    Progress progress;
    struct sigaction before[COUNT_OF(CAUGHT)];
} caught = {.wake_fd = -1};

static void note_signal(int number) {
    int saved = errno, none = 0;
    atomic_compare_exchange_strong(&caught.first, &none, number);
    if (number == SIGINT)
        caught.interrupts++;
    progress_cancel(&caught.progress);
    (void)!write(caught.wake_fd, "", 1);
    errno = saved;
}

void ending_catch_signals(void) {
    for (size_t i = 0; i < COUNT_OF(CAUGHT); i++) {
        struct sigaction action = {.sa_handler = CAUGHT[i].ends ? note_signal : SIG_IGN, .sa_flags = SA_RESTART};
        sigaction(CAUGHT[i].number, NULL, &caught.before[i]);
        bool under_nohup = CAUGHT[i].number == SIGHUP && caught.before[i].sa_handler == SIG_IGN;
        if (!under_nohup)
            sigaction(CAUGHT[i].number, &action, NULL);
    }
}

void ending_release_signals(bool spares_interrupt) {
    for (size_t i = 0; i < COUNT_OF(CAUGHT); i++)
        sigaction(CAUGHT[i].number, &caught.before[i], NULL);
    int number = atomic_exchange(&caught.first, 0);
    bool is_spared = number == SIGINT && spares_interrupt;
    if (number && !is_spared)
        fatal_raise(number);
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

// A shell that is told to end leaves its children running, so they are told too. A daemon, which has left the
// command's session, is on its own.
static PidList find_family(const Ending *ending) {
    pid_t command = ending->process.pid;
    PidList family = {0};
    vec_push(&family, command);
    procfs_descendants(command, &family);
    for (size_t i = 0; i < ending->children.count; i++) {
        pid_t child = ending->children.items[i];
        if (!pid_list_has(&family, child) && getsid(child) == getsid(command))
            vec_push(&family, child);
    }
    return family;
}

// As from a terminal, SIGINT and SIGHUP reach only the command's own process group.
static void signal_family(Ending *ending, int number) {
    PidList family = find_family(ending);
    pid_t group = getpgid(ending->process.pid);
    bool is_for_group = number == SIGINT || number == SIGHUP;
    ending->awaited.count = ending->deaf.count = 0;
    for (size_t i = 0; i < family.count; i++) {
        pid_t pid = family.items[i];
        if (is_for_group && getpgid(pid) != group)
            continue;
        PidList *list = procfs_has_signal(pid, "SigIgn", number) ? &ending->deaf : &ending->awaited;
        vec_push(list, pid);
        if (!has_had(ending, pid, number))
            kill(pid, number);
    }
    vec_free(&family);
    ending->asked_by = number;
    ending->asked_at = events_clock();
    ending->is_announced = false;
}

void ending_ask(Ending *ending, int number) {
    pid_t pid = ending->process.pid;
    if (!pid)
        return;
    // A script's background jobs ignore SIGINT. Whoever sends it to us alone still means them to end.
    if (number == SIGINT && !has_had(ending, pid, SIGINT) && procfs_has_signal(pid, "SigIgn", SIGINT))
        number = SIGTERM;
    signal_family(ending, number);
}

// Drops those that have ended, since their pids may be used again.
static bool any_runs(PidList *list) {
    while (list->count && !procfs_is_alive(vec_last(list)))
        list->count--;
    return list->count > 0;
}

static uint64_t milliseconds_since(uint64_t time) {
    return (events_clock() - time) / 1000000;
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

static void hurry(Ending *ending) {
    uint64_t waited = milliseconds_since(ending->asked_at);
    // Those that ignored SIGTERM are not saving anything on its account, unless one of the others has told them to.
    bool only_deaf_run = ending->asked_by == SIGTERM && !any_runs(&ending->awaited);
    if (only_deaf_run && waited > DEAF_MILLISECONDS)
        signal_family(ending, SIGKILL);
    else if (!ending->is_announced && waited > QUIET_MILLISECONDS)
        announce(ending);
    else if (ending->is_announced && caught.interrupts != ending->interrupts_seen)
        signal_family(ending, next_signal(ending));
}

static bool is_over(Ending *ending) {
    if (!process_has_ended(&ending->process, NULL) || any_runs(&ending->awaited))
        return false;
    return ending->asked_by != SIGTERM || !any_runs(&ending->deaf);
}

bool ending_wait(Ending *ending, int milliseconds) {
    uint64_t start = events_clock();
    while (ending->process.pid && !is_over(ending)) {
        if (milliseconds >= 0 && milliseconds_since(start) >= (uint64_t)milliseconds)
            return false;
        poll(NULL, 0, STEP_MILLISECONDS);
        if (ending->asked_by)
            hurry(ending);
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
    vec_free(&ending->awaited);
    vec_free(&ending->deaf);
}
