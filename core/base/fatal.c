#include "core/base/fatal.h"

#include "core/base/clock.h"

#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_CLEANUPS = 16,
    GRACE_MILLISECONDS = 200
};

// Signal handlers have no other way to find these.
static _Atomic(FatalCleanup *) cleanups[MAX_CLEANUPS];
static atomic_bool interrupted;
static _Atomic long long spared_until; // In milliseconds.

void fatal_on_exit(FatalCleanup *cleanup) {
    for (size_t i = 0; i < MAX_CLEANUPS; i++) {
        FatalCleanup *found = NULL;
        if (atomic_compare_exchange_strong(&cleanups[i], &found, cleanup) || found == cleanup)
            return;
    }
    abort();
}

void fatal_clean_up(void) {
    for (size_t i = MAX_CLEANUPS; i-- > 0;) {
        FatalCleanup *cleanup = atomic_load(&cleanups[i]);
        if (cleanup)
            cleanup();
    }
}

void fatal_raise(int signal_number) {
    fatal_clean_up();
    sigaction(signal_number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal_number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(signal_number);
}

// The writer of a pipe may have died of a Ctrl-C that this process has yet to handle, so sparing ends a little later.
void fatal_spare_interrupt(bool spared) {
    long long without_end = LLONG_MAX;
    atomic_store(&interrupted, false);
    if (spared)
        atomic_store(&spared_until, without_end);
    else
        atomic_compare_exchange_strong(&spared_until, &without_end, clock_milliseconds() + GRACE_MILLISECONDS);
}

bool fatal_was_interrupted(void) {
    return atomic_load(&interrupted);
}

static void handle_signal(int signal_number) {
    if (signal_number == SIGINT && atomic_exchange(&spared_until, 0) > clock_milliseconds())
        atomic_store(&interrupted, true);
    else
        fatal_raise(signal_number);
}

bool fatal_use_stack(void *stack) {
    stack_t current;
    return sigaltstack(NULL, &current) == 0 && (current.ss_flags & SS_DISABLE) &&
           sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = FATAL_STACK_BYTES}, NULL) == 0;
}

void fatal_catch_signals(void) {
    static char handler_stack[FATAL_STACK_BYTES];
    fatal_use_stack(handler_stack);

    static const int signals[] = {SIGHUP,  SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXCPU,
                                  SIGSEGV, SIGBUS, SIGILL,  SIGFPE,  SIGABRT};
    for (size_t i = 0; i < sizeof signals / sizeof signals[0]; i++) {
        struct sigaction old;
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(signals[i], &(struct sigaction){.sa_handler = handle_signal, .sa_flags = SA_ONSTACK | SA_RESTART},
                      NULL);
    }
    // A write past the limit on file size then fails like one to a full disk, and is reported as such.
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

void fatal_exit(const char *message) {
    static atomic_flag exiting = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&exiting))
        pause();
    fatal_clean_up();
    const char *parts[] = {"perfwalk: ", message, "\n"};
    for (size_t i = 0; i < 3; i++)
        if (write(STDERR_FILENO, parts[i], strlen(parts[i])) < 0)
            break;
    _exit(1);
}
