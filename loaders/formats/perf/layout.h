// The numbers of the perf.data format. They are stated here, and not taken from the host's kernel headers, because a
// file may come from a newer kernel.
#pragma once

#include <stdint.h>

enum {
    RECORD_MMAP = 1,
    RECORD_LOST = 2,
    RECORD_COMM = 3,
    RECORD_EXIT = 4,
    RECORD_THROTTLE = 5,
    RECORD_FORK = 7,
    RECORD_SAMPLE = 9,
    RECORD_MMAP2 = 10,
    RECORD_LOST_SAMPLES = 13,
    RECORD_SWITCH = 14,
    RECORD_SWITCH_CPU_WIDE = 15,
    RECORD_KSYMBOL = 17,
    RECORD_CALLCHAIN_DEFERRED = 22,
    RECORD_LAST_OF_KERNEL = 22,
    // Written by the tool, and so without a trailer.
    RECORD_ATTR = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_TIME_CONV = 79,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
    RECORD_LAST_OF_TOOL = 84,
    RECORD_HEADER_SIZE = 8,
};

// A record's `misc` field. What the high bits mean depends on the record's type.
enum {
    MISC_MODE_MASK = 7,
    MISC_MAP_SCAN_TIMED_OUT = 1 << 12,
    MISC_MAP_DATA = 1 << 13,
    MISC_COMM_EXEC = 1 << 13,
    MISC_FORK_SYNTHESIZED = 1 << 13,
    MISC_SWITCH_OUT = 1 << 13,
    MISC_SWITCH_PREEMPTED = 1 << 14,
    MISC_MAP_BUILD_ID = 1 << 14,
    MISC_EXACT_IP = 1 << 14,
    MISC_BUILD_ID_SIZE = 1 << 15,
    MISC_LOST_TO_FILTER = 1 << 15,
};

typedef enum {
    MODE_UNKNOWN,
    MODE_KERNEL,
    MODE_USER,
    MODE_HYPERVISOR,
    MODE_GUEST_KERNEL,
    MODE_GUEST_USER
} CpuMode;

// An attr's sample_type.
enum {
    SAMPLE_IP = 1 << 0,
    SAMPLE_TID = 1 << 1,
    SAMPLE_TIME = 1 << 2,
    SAMPLE_ADDR = 1 << 3,
    SAMPLE_READ = 1 << 4,
    SAMPLE_CALLCHAIN = 1 << 5,
    SAMPLE_ID = 1 << 6,
    SAMPLE_CPU = 1 << 7,
    SAMPLE_PERIOD = 1 << 8,
    SAMPLE_STREAM_ID = 1 << 9,
    SAMPLE_RAW = 1 << 10,
    SAMPLE_BRANCH_STACK = 1 << 11,
    SAMPLE_REGS_USER = 1 << 12,
    SAMPLE_STACK_USER = 1 << 13,
    SAMPLE_WEIGHT = 1 << 14,
    SAMPLE_DATA_SRC = 1 << 15,
    SAMPLE_IDENTIFIER = 1 << 16,
    SAMPLE_WEIGHT_STRUCT = 1 << 24,
};

// An attr's read_format.
enum {
    READ_TIME_ENABLED = 1 << 0,
    READ_TIME_RUNNING = 1 << 1,
    READ_ID = 1 << 2,
    READ_GROUP = 1 << 3,
    READ_LOST = 1 << 4,
};

// An attr's branch_sample_type.
enum {
    BRANCH_CALL_STACK = 1 << 11,
    BRANCH_HW_INDEX = 1 << 17,
    BRANCH_COUNTERS = 1 << 19,
    BRANCH_ENTRY_SIZE = 24,
};

enum {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_KERNEL_RELEASE = 4,
    FEATURE_PERF_VERSION = 5,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_CPU_COUNT = 7,
    FEATURE_CPU_NAME = 8,
    FEATURE_MEMORY = 10,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_HARDWARE_TRACE = 18,
    FEATURE_STAT = 19,
    FEATURE_DIRECTORY = 24,
    FEATURE_SIMPLEPERF_INFO = 129,
    FEATURE_COMPRESSION = 27,
    FEATURE_JIT_FILES = 200, // perfwalk's own. For each file: a u32 JitFileKind, a u32 pid, a u64 size, a zstd frame.
    FEATURE_GAPS = 201,      // perfwalk's own. What the recording misses, as text, with a sentence on each line.
    FEATURE_TOTALS = 210,    // perfwalk's own. The fields of a RunTotals, each as a u64.
    FEATURE_COUNT = 256,
};

typedef enum {
    JIT_FILE_DUMP = 1,
    JIT_FILE_MAP = 2
} JitFileKind;

// perf shows a frame-pointer chain and an unwound copy end to end. So where perfwalk records both, the sample's chain
// has only the kernel's frames, and its raw data is this u32 and then the whole chain.
#define RAW_CHAIN_TAG 0x4e484357u

// In a tracepoint's common_flags: a hard interrupt, a soft one, or one that cannot be masked.
#define TRACE_IN_INTERRUPT 0x58u

// The events with which perfwalk's recorder follows waits. They are written as software events, whose config2 is
// OWN_EVENT_MARK plus one of these. Files keep these numbers and layouts for ever.
typedef enum {
    OWN_NONE,
    OWN_SWITCH_RECORDS,
    OWN_SWITCH_STACK, // A sample just before a switch.
    OWN_WAKE,         // A sample of the waker. Its raw data starts with u32 woken tid, u32 common_flags.
    OWN_BLOCKED, // A blocked thread, read from outside. Raw: u64 time the reading began, u32 tid of the lock's holder
                 // or 0, u32 whether there is a stack, and the wait_id in OWN_KIND_BYTES.
    OWN_EVENT_COUNT
} OwnEvent;

#define OWN_EVENT_MARK 0x7077616974730000u // "pwaits"
#define OWN_KIND_BYTES 12u

// Entries of a call chain from CONTEXT_FIRST up are no addresses: they say whose addresses follow.
#define CONTEXT_HYPERVISOR ((uint64_t)-32)
#define CONTEXT_KERNEL ((uint64_t)-128)
#define CONTEXT_USER ((uint64_t)-512)
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define CONTEXT_GUEST ((uint64_t)-2048)
#define CONTEXT_GUEST_KERNEL ((uint64_t)-2176)
#define CONTEXT_GUEST_USER ((uint64_t)-2560)
#define CONTEXT_FIRST ((uint64_t)-4095)

#define DEFAULT_DEPTH_LIMIT 127u
