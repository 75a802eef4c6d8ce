// The layout of the recorder's records, and the records that it makes up itself. The kernel reports only changes, so
// the threads and maps that exist when a recording starts are described from /proc. Records are added to a buffer,
// in the host's byte order, and are all multiples of 8 bytes long.
#pragma once

#include "core/base/cursor.h"
#include "core/model/recording.h"
#include "loaders/system/procfs.h"

#include <linux/perf_event.h>

// Every event has these fields. Its samples therefore start with a SampleHead, and its other records end in a
// RecordTrailer. In both, `id` is from event_id.
#define COMMON_SAMPLE_FIELDS                                                                                           \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

typedef struct {
    struct perf_event_header header;
    uint64_t id, ip;
    uint32_t pid, tid;
    uint64_t time;
    uint32_t cpu, reserved;
} SampleHead;

typedef struct {
    uint32_t pid, tid;
    uint64_t time; // 0 for what was there before the recording.
    uint32_t cpu, reserved;
    uint64_t id;
} RecordTrailer;

// The fields of a sample, of which the event's sample_type says which are there. The texts are borrowed bytes.
typedef struct {
    SampleHead head;
    uint64_t period, register_abi;
    Str chain, raw, registers, stack;
} SampleFields;

// Ids start at 1, as perf gives 0 to the records that it makes up.
static inline uint64_t event_id(uint32_t event) {
    return (uint64_t)event + 1;
}

// The records that describe processes are the first event's.
#define TASK_EVENT_ID event_id(0)

static inline struct perf_event_header *record_at(const StrBuf *records, size_t offset) {
    return (struct perf_event_header *)(records->ptr + offset);
}

static inline Cursor host_cursor(const void *bytes, size_t size) {
    return (Cursor){.bytes = bytes, .size = size, .big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__};
}

static inline Cursor record_fields(const struct perf_event_header *header) {
    return host_cursor(header + 1, header->size - sizeof *header);
}

static inline const RecordTrailer *record_trailer(const struct perf_event_header *header) {
    return (const RecordTrailer *)((const char *)header + header->size) - 1;
}

static inline uint64_t record_id(const struct perf_event_header *header) {
    return header->type == PERF_RECORD_SAMPLE ? ((const SampleHead *)header)->id : record_trailer(header)->id;
}

static inline uint32_t record_event(const struct perf_event_header *header) {
    return (uint32_t)(record_id(header) - event_id(0));
}

// PERF_RECORD_FORK and PERF_RECORD_EXIT.
typedef struct {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
    uint64_t time;
} TaskRecord;

// PERF_RECORD_MMAP2, which goes on with the path.
typedef struct {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, length, offset;
    union {
        struct {
            uint32_t major, minor;
            uint64_t inode, generation;
        } file;
        struct {
            uint8_t length, reserved[3], bytes[20];
        } build_id; // With PERF_RECORD_MISC_MMAP_BUILD_ID.
    };
    uint32_t protection, flags;
} MapRecord;

static inline bool record_maps_code(const struct perf_event_header *header) {
    return header->type == PERF_RECORD_MMAP2 && !(header->misc & PERF_RECORD_MISC_MMAP_DATA);
}

// A record is begun, given its fields, and ended with what synthesize_begin returned. Records of the kernel's types,
// other than samples, need a trailer; for the rest it is NULL.
size_t synthesize_begin(StrBuf *out, uint32_t type, uint16_t misc);
void synthesize_bytes(StrBuf *out, const void *bytes, size_t size);
void synthesize_u32(StrBuf *out, uint32_t value);
void synthesize_u64(StrBuf *out, uint64_t value);
void synthesize_end(StrBuf *out, size_t begun, const RecordTrailer *trailer);

// The one layout of samples, both ways. What is written has its stack copy cut by synthesize_stack_bytes.
SampleFields synthesize_read_sample(const struct perf_event_attr *attr, const struct perf_event_header *record);
void synthesize_sample(StrBuf *out, const struct perf_event_attr *attr, const SampleFields *sample);

// How many bytes of a stack copy may be stored: a multiple of 8. Above the first thread's frames lie the program's
// arguments and its environment, which no unwinding needs.
size_t synthesize_stack_bytes(Str copy, bool is_32_bit);

// `time` is 0 for a name from before the recording.
void synthesize_name(StrBuf *out, pid_t pid, pid_t tid, Str name, uint64_t time);

// The names of a process's threads, and its maps. Returns false, with errno set, if the maps cannot be read.
bool synthesize_process(StrBuf *out, pid_t pid);

// Where the kernel and its modules lie, unless their addresses are hidden.
void synthesize_kernel(StrBuf *out);

// Of length 0 if it is not known.
BuildId synthesize_kernel_id(void);
BuildId synthesize_vdso_id(void);

// Puts the id in the place of the device and inode, if it fits.
void map_record_set_build_id(MapRecord *map, const BuildId *id);
