#include "core/base/thread.h"

#include "core/base/fatal.h"
#include "core/base/memory.h"

#include <signal.h>
#include <stdlib.h>

typedef struct {
    void *(*run)(void *);
    void *argument;
    char handler_stack[FATAL_STACK_BYTES];
} ThreadStart;

static void *begin(void *data) {
    ThreadStart *start = data;
    bool ours = fatal_use_stack(start->handler_stack);
    void *result = start->run(start->argument);
    if (ours)
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    free(start);
    return result;
}

bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
    ThreadStart *start = memory_alloc(1, sizeof *start);
    start->run = run;
    start->argument = argument;
    // A new thread inherits the mask.
    sigset_t terminal, old;
    sigemptyset(&terminal);
    sigaddset(&terminal, SIGWINCH);
    sigaddset(&terminal, SIGTSTP);
    sigaddset(&terminal, SIGCONT);
    pthread_sigmask(SIG_BLOCK, &terminal, &old);
    bool started = pthread_create(thread, NULL, begin, start) == 0;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    if (!started)
        free(start);
    return started;
}
