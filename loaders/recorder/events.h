// The kernel's side of a recording: events opened with perf_event_open, and the ring buffers that they write to.
//
// An event is opened once for each thread and CPU, or once for each CPU. All that share a set of rings write to that
// set's ring for their CPU. The order of calls is: add rings and events, map, open, enable, drain many times, close.
#pragma once

#include "loaders/recorder/synthesize.h"

enum {
    STACK_COPY_BYTES = 16384
};

typedef struct {
    const char *name;
    struct perf_event_attr attr;
    unsigned rings;  // From events_add_rings.
    bool whole_cpus; // It sees every process, and is not opened on threads.
    bool is_urgent;  // Its rings, which are its own, are drained at every tick.
    bool made_up;    // It is never opened: the recorder writes its samples.

    struct perf_event_attr written; // Set by events_add: the attr of its records as they leave a drain.

    // Kept up by events_drain.
    uint64_t samples;
    uint64_t lost; // Records for which the ring had no room.
} RecordedEvent;

typedef struct Events Events;

// What all events have in common. It is opened disabled, and passed on to new threads and children.
struct perf_event_attr events_attr(uint32_t type, uint64_t config);

// Asks for both kinds of stack: the frame-pointer chain, and the registers with a copy of the top of the stack.
void events_attr_add_stacks(struct perf_event_attr *attr, uint32_t copy_bytes);

// The system call. Returns a descriptor that is closed on exec, or -1 with errno set.
int events_open_one(const struct perf_event_attr *attr, pid_t tid, int cpu);

// Also raises the limit on descriptors, which children that start later would inherit.
Events *events_new(void);
void events_free(Events *events);

// One more than the number of the last CPU.
uint32_t events_cpu_limit(const Events *events);

// Whether a program could run on a CPU that sysfs does not list as online, as in a container with lxcfs.
bool events_has_unlisted_cpus(void);

// A set of rings, one for each CPU. They get at most this size, which is a power of two.
unsigned events_add_rings(Events *events, size_t bytes);

// Tries the event, leaving out the details that an older kernel lacks. Returns its index, or NO_ID with errno set if
// the kernel refuses it. The first event describes processes and maps for all.
uint32_t events_add(Events *events, RecordedEvent event);

// NULL past the last.
const RecordedEvent *events_at(const Events *events, size_t index);

// These fail with errno set. The rings are as large as the limit on locked memory allows.
bool events_map(Events *events);
bool events_open_cpus(Events *events);
bool events_open_thread(Events *events, pid_t tid);

// Says that no thread has both inherited its events and been opened, so that drains need not look for duplicates.
void events_expect_no_duplicates(Events *events);

// Events with enable_on_exec are left to wait for that.
void events_enable(Events *events);

// Returns when a ring is filling up, `other` is readable (-1 for none), a signal arrives, or the time has passed.
// Returns false for the last.
bool events_wait(Events *events, int other, int milliseconds);

// Moves the rings' records to `out`, ring by ring, with stack copies cut to the part that was filled.
void events_drain(Events *events, StrBuf *out);

// The same for the rings of urgent events.
void events_drain_urgent(Events *events, StrBuf *out);

// Switches an event off or on, in the threads that inherited it too.
void events_switch(Events *events, uint32_t event, bool on);

// From now on keeps one in `divisor` samples of an event that has PERF_SAMPLE_PERIOD, and scales their periods.
void events_thin(Events *events, uint32_t event, uint32_t divisor);

// Ends the sampling, drains what is left, and adds a closing count of each event's lost records.
void events_close(Events *events, StrBuf *out);
