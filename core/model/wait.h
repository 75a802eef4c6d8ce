// What a thread is doing during a row of the event `wall-time`, and who ended its wait.
#pragma once

#include "core/base/str.h"

typedef enum {
    WAIT_NONE,
    WAIT_RUNNING,   // No wait: it ends the running time for which there is no stack.
    WAIT_CPU_QUEUE, // Ready to run. In all the kinds after this one, the thread is blocked.
    WAIT_OTHER,
    WAIT_FUTEX, // A lock or a condition; nothing tells which.
    WAIT_LOCK,
    WAIT_CONDITION, // Also a semaphore, a channel or a parked thread.
    WAIT_JOIN,      // For a thread or a process to end.
    WAIT_SLEEP,
    WAIT_IO,
    WAIT_POLL, // For any of several files, or for a connection or a message, as an event loop does.
    WAIT_KIND_COUNT
} WaitKind;

static inline bool wait_is_blocked(WaitKind kind) {
    return kind > WAIT_CPU_QUEUE;
}

// The name of the row that ends a stack, such as "[wait: lock]".
const char *wait_row_name(WaitKind kind);

// A word or two for a column, such as "lock".
const char *wait_label(WaitKind kind);

// The class that reports give: "lock", "sleep", "io", "cpu-queue" or "other". Stable.
const char *wait_class(WaitKind kind);

// The word that files keep for a kind, for ever. An unknown word gives WAIT_NONE.
const char *wait_id(WaitKind kind);
WaitKind wait_from_id(Str id);

// Files keep these numbers.
typedef enum {
    WAKER_UNKNOWN,
    WAKER_THREAD,    // It woke the waiter, from this stack.
    WAKER_HOLDER,    // It held the lock, and was seen at this stack during the wait.
    WAKER_INTERRUPT, // A timer or a device. There is no thread and no stack.
    WAKER_KIND_COUNT
} WakerKind;

// Zeroed, it is unknown. The ids have meaning only if waker_is_thread.
typedef struct {
    uint32_t thread; // A ThreadId.
    uint32_t stack;  // A StackId, or NO_ID.
    uint8_t kind;
} Waker;

static inline bool waker_is_thread(Waker waker) {
    return waker.kind == WAKER_THREAD || waker.kind == WAKER_HOLDER;
}
