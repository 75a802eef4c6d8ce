// What must be undone when the process ends abruptly: the terminal's modes, a half-written output, a child.
#pragma once

#include <stdbool.h>

#define FATAL_STACK_BYTES (1 << 16)

// A cleanup may run inside a signal handler, on any thread, so it must be async-signal-safe and idempotent.
typedef void FatalCleanup(void);

// Registers a cleanup for the life of the process. Registering one twice has no further effect.
void fatal_on_exit(FatalCleanup *cleanup);

// Runs the cleanups, newest first.
void fatal_clean_up(void);

// Makes SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE and the crash signals run the cleanups, then take their default
// action. A signal that the parent process set to be ignored stays ignored.
void fatal_catch_signals(void);

// Gives the calling thread FATAL_STACK_BYTES on which handlers can run after a stack overflow. False if it has such a
// stack already.
bool fatal_use_stack(void *stack);

// Runs the cleanups and dies of `signal_number`. For handlers that decide a signal is not theirs.
void fatal_raise(int signal_number);

// Runs the cleanups, prints the message and exits with status 1.
_Noreturn void fatal_exit(const char *message);

// While it is spared, the next SIGINT does not end the process, and is only noted.
void fatal_spare_interrupt(bool spared);
bool fatal_was_interrupted(void);
