// A trace's samples, context switches and wake-ups, joined to their stacks.
//
// A stack comes in events of its own, after its sample: often one part for kernel mode and one for user mode, and often
// as a key whose addresses come later still. So everything is collected first, and joined by time and thread.
#pragma once

#include "core/base/hash.h"
#include "loaders/formats/etw/events.h"

// A run of addresses, innermost first. Equal runs share an id.
typedef uint32_t FragmentId;

typedef struct {
    const uint64_t *addresses;
    size_t count;
} Fragment;

// When and where something was sampled. Every processor's idle thread has the id 0, and only for those is it given.
typedef struct {
    uint64_t time;
    uint32_t tid;
    uint8_t processor;
} Moment;

typedef enum {
    ETL_WAKE_UP, // ReadyThread. The moment is the waker's; its tid is NO_ID if the trace does not tell.
    ETL_SWITCH,  // CSwitch. The moment is the incoming thread's.
    ETL_CPU_SAMPLE,
} EtlRole;

typedef struct {
    Moment moment;
    uint64_t address; // 0 for a switch or a wake-up without a stack.
    uint32_t pid;     // As its stack says, or NO_ID.
    uint16_t count;
    bool borrows_user;       // The thread stayed in the kernel, and a later event has its user part.
    FragmentId kernel, user; // NO_ID for a part that it does not have.

    uint32_t other_tid; // The thread that is switched out, or woken.
    uint8_t role, processor;
    uint8_t old_state, wait_reason; // Of the thread that is switched out.
    bool in_interrupt;              // A wake-up came from a deferred call, not from the thread.
} EtlSample;

// Zeroed but for `pointer_size`, it is empty.
typedef struct {
    uint8_t pointer_size; // The kernel's.
    VEC(EtlSample) samples;
    uint64_t cpu_samples, switches, packed_switches; // The last are batches, and are not read.
    uint64_t idle_samples;                           // Left out of `samples`.
    uint64_t undefined_keys;
    uint32_t interval; // In units of 100 ns, or 0.
    bool interval_varies;

    VEC(struct StackPart) parts;
    VEC(struct KeyDefinition) definitions;
    VEC(uint64_t) addresses;
    VEC(size_t) fragment_ends;
    HashIndex fragment_index;
} Samples;

// Takes what it needs from any event.
void samples_note(Samples *samples, EtlEvent *event);

// Puts the samples in order of time and gives them their stacks. Call this after the last event.
void samples_join(Samples *samples);

// Empty for NO_ID.
Fragment samples_fragment(const Samples *samples, FragmentId id);

void samples_free(Samples *samples);
