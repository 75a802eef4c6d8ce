// The records that change what an address or a thread id means, collected so that they can be put in time order.
#pragma once

#include "loaders/formats/perf/records.h"

typedef enum {
    TASK_FORK,
    TASK_EXIT,
    TASK_RENAME,
    TASK_EXEC,
    TASK_MAP_CODE,
    TASK_MAP_DATA,
    TASK_MAP_KERNEL,
    TASK_ADD_KERNEL_SYMBOL,
    TASK_REMOVE_KERNEL_SYMBOL,
} TaskChangeKind;

typedef struct {
    TaskChangeKind kind;
    uint32_t pid, tid;
    StrId text; // A name or a path.
    uint64_t time, sequence;
    union {
        struct {
            uint32_t pid, tid;
            bool gives_maps;
        } parent;
        struct {
            uint64_t start, end, offset;
            uint64_t device, inode, inode_generation;
            BuildId build_id;
        } map;
    };
} TaskChange;

// A zeroed list is ready.
typedef struct {
    VEC(TaskChange) list;
    StrPool texts;
} Changes;

// Takes an MMAP, MMAP2, COMM, FORK, EXIT or KSYMBOL record without its trailer. Returns false if it is malformed.
bool changes_add(Changes *changes, const PerfRecord *record, uint64_t time);

// By time, and then by place in the file. Without `timed`, each change's time becomes its sequence number.
void changes_sort(Changes *changes, bool timed);

static inline Str changes_text(const Changes *changes, const TaskChange *change) {
    return strpool_str(&changes->texts, change->text);
}

// Removes the first changes of the list.
void changes_drop(Changes *changes, size_t count);

void changes_free(Changes *changes);
