// The framing of an .etl file: a run of buffers, some of them packed, each a run of events. Events come in the order of
// the file, which is not that of time.
#pragma once

#include "core/base/cursor.h"
#include "loaders/input/input.h"

#define ETL_NO_HOOK 0xffffu
#define FILETIMES_PER_SECOND 10000000u

// A kernel event has a hook, which is its group and type. Any other has a provider's GUID and an opcode, and
// one that a manifest describes also has an id and a process.
typedef struct {
    uint16_t hook;
    const uint8_t *provider; // 16 bytes, or NULL for a kernel event.
    uint16_t id;
    uint32_t pid;
    uint8_t opcode, version;
    uint8_t pointer_size;
    uint8_t processor;
    uint64_t time; // In the ticks of the trace's clock.
    Cursor payload;
} EtlEvent;

// What the first event of every file says. Dates are FILETIMEs: 100 ns since 1601.
typedef struct {
    uint8_t major_version, minor_version, pointer_size;
    uint32_t build, processors;
    uint32_t buffers_written, events_lost, buffers_lost;
    uint64_t booted_at, ended_at;
    uint64_t ticks_per_second; // 0 if unknown.
} EtlHeader;

// What a walk had to pass over.
typedef struct {
    size_t buffers, damaged_buffers;
    uint64_t first_damage; // The offset of the first damaged buffer.
    uint64_t unread_bytes; // At the end of the file, where no whole buffer starts.
} EtlDamage;

// False if the input does not start as a trace does.
bool etl_read_header(const Input *input, EtlHeader *header);

// The event and its payload last for the call.
typedef void EtlVisitor(void *context, EtlEvent *event);

// Fails only when cancelled, or when the file unpacks to more than the limits allow.
bool etl_walk(const Input *input, EtlVisitor *visit, void *context, EtlDamage *damage, Progress *progress,
              Error *error);

// Takes an address, of the width that the event's writer had, off the payload.
static inline uint64_t etl_pointer(EtlEvent *event) {
    return event->pointer_size == 8 ? cursor_u64(&event->payload) : cursor_u32(&event->payload);
}

// The kernel has the upper half of the address space.
static inline bool etl_in_kernel(uint8_t pointer_size, uint64_t address) {
    return address >> (pointer_size == 8 ? 63 : 31);
}

// Takes NUL-terminated UTF-16 off the payload, and adds it as UTF-8.
void etl_wide_text(EtlEvent *event, StrBuf *out);
