// The field numbers of pprof's profile.proto, and the names that make a pprof file our snapshot. docs/exchange.md
// describes the snapshot; users keep such files for ever, so what stands here may only be added to.
#pragma once

enum {
    PPROF_SAMPLE_TYPE = 1,
    PPROF_SAMPLE,
    PPROF_MAPPING,
    PPROF_LOCATION,
    PPROF_FUNCTION,
    PPROF_STRING,
    PPROF_DROP_FRAMES,
    PPROF_KEEP_FRAMES,
    PPROF_TIME_NANOS,
    PPROF_DURATION_NANOS,
    PPROF_PERIOD_TYPE,
    PPROF_PERIOD,
    PPROF_COMMENT,
    PPROF_DEFAULT_SAMPLE_TYPE,
    PPROF_DOC_URL,
    PPROF_FIELDS
};

enum {
    PPROF_TYPE_NAME = 1,
    PPROF_TYPE_UNIT,
    PPROF_TYPE_FIELDS
};

enum {
    PPROF_SAMPLE_LOCATION = 1, // Innermost first.
    PPROF_SAMPLE_VALUE,        // One for each sample type.
    PPROF_SAMPLE_LABEL
};

enum {
    PPROF_LABEL_KEY = 1,
    PPROF_LABEL_TEXT,
    PPROF_LABEL_NUMBER,
    PPROF_LABEL_FIELDS
};

// The first field of a mapping, a location and a function. No row has the id 0.
#define PPROF_ID 1

enum {
    PPROF_MAPPING_START = 2,
    PPROF_MAPPING_LIMIT,
    PPROF_MAPPING_OFFSET,
    PPROF_MAPPING_PATH,
    PPROF_MAPPING_BUILD_ID,
    PPROF_MAPPING_HAS_FUNCTIONS,
    PPROF_MAPPING_HAS_FILES,
    PPROF_MAPPING_HAS_LINES,
    PPROF_MAPPING_HAS_INLINES,
    PPROF_MAPPING_FIELDS
};

enum {
    PPROF_LOCATION_MAPPING = 2,
    PPROF_LOCATION_ADDRESS,
    PPROF_LOCATION_LINE, // Innermost first; all but the last are inlined.
    PPROF_LOCATION_FIELDS
};

enum {
    PPROF_LINE_FUNCTION = 1,
    PPROF_LINE_NUMBER,
    PPROF_LINE_FIELDS
};

enum {
    PPROF_FUNCTION_NAME = 2,
    PPROF_FUNCTION_SYSTEM_NAME,
    PPROF_FUNCTION_FILE,
    PPROF_FUNCTION_FIELDS
};

// The labels of a sample that we write and read.
typedef enum {
    LABEL_PID, // This and the next three describe a thread. A waker's are in the same order.
    LABEL_TID,
    LABEL_PROCESS,
    LABEL_THREAD,
    LABEL_TIME,
    LABEL_EVENT,
    LABEL_WEIGHT,
    LABEL_SAMPLES,
    LABEL_CALLS,
    LABEL_MEMORY,
    LABEL_DATA_ADDRESS,
    LABEL_DATA_SOURCE,
    LABEL_LATENCY,
    LABEL_WAKER, // A WakerKind. The next five describe its thread and its stack.
    LABEL_WAKER_PID,
    LABEL_WAKER_TID,
    LABEL_WAKER_PROCESS,
    LABEL_WAKER_THREAD,
    LABEL_WAKER_STACK, // The ids of its locations, innermost first, each followed by a space.
    LABEL_COUNT
} PprofLabel;

static inline const char *pprof_label_key(PprofLabel label) {
    static const char *const keys[LABEL_COUNT] = {
        "pid",
        "tid",
        "comm",
        "thread_comm",
        "timestamp_ns",
        "perfwalk.event",
        "perfwalk.weight",
        "perfwalk.samples",
        "perfwalk.calls",
        "perfwalk.memory",
        "perfwalk.data_address",
        "perfwalk.data_source",
        "perfwalk.latency",
        "perfwalk.waker",
        "perfwalk.waker_pid",
        "perfwalk.waker_tid",
        "perfwalk.waker_comm",
        "perfwalk.waker_thread_comm",
        "perfwalk.waker_stack",
    };
    return keys[label];
}

// Each of our comments is this and one JSON object. pprof does not print a comment that starts with '#'.
#define SNAPSHOT_PREFIX "#perfwalk "

// Rises only when a reader of the version before would show something wrong. New records and members leave it as it is.
#define SNAPSHOT_VERSION 1

// By ModuleKind, and by Platform.
#define SNAPSHOT_MODULE_KINDS                                                                                          \
    { "label", "elf", "vdso", "kernel", "kernel-module", "jit", "pe" }
#define SNAPSHOT_PLATFORMS                                                                                             \
    { "unknown", "linux", "windows" }
