// The one way to start a thread.
#pragma once

#include <pthread.h>
#include <stdbool.h>

// As pthread_create, and false if no thread can be had. The thread leaves the terminal's signals to the main one, and
// has a stack for signal handlers, so that the cleanups of fatal.h run even when its own stack overflows.
bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
