// Reads a blocked thread from outside, without stopping it: its system call, and the top of its stack. That takes the
// right to trace the process, and no privilege.
#pragma once

#include "loaders/recorder/events.h"

// The event of the samples that blocked_read makes. It is never opened.
RecordedEvent blocked_event(void);

typedef enum {
    BLOCKED_READ,
    BLOCKED_NOT, // It is running, or gone.
    BLOCKED_DENIED
} BlockedResult;

// Adds a sample of the event numbered `event`, as OWN_BLOCKED describes it. Whether the thread ran meanwhile is for the
// reader to tell, from the switch records.
BlockedResult blocked_read(uint32_t event, pid_t pid, pid_t tid, StrBuf *out);

// For a thread that may not be read: adds a sample without a stack, if it is blocked.
void blocked_note(uint32_t event, pid_t pid, pid_t tid, StrBuf *out);
