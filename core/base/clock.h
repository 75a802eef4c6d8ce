// The program's clocks. Times are nanoseconds. These are safe in a signal handler.
#pragma once

#include <stdint.h>
#include <time.h>

// Plain numbers, so that they mix with signed and unsigned times alike.
#define MILLISECOND 1000000L
#define SECOND 1000000000L

static inline uint64_t clock_read(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

// All processes share this clock, and the recorder's records and JIT compilers' dumps are stamped with it.
static inline uint64_t clock_now(void) {
    return clock_read(CLOCK_MONOTONIC);
}

static inline int64_t clock_milliseconds(void) {
    return (int64_t)(clock_now() / MILLISECOND);
}

// A time as a deadline for pthreads.
static inline struct timespec clock_timespec(uint64_t time) {
    return (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)};
}
