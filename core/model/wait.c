#include "core/model/wait.h"

static const struct {
    const char *id, *class, *label, *row;
} KINDS[WAIT_KIND_COUNT] = {
    [WAIT_NONE] = {"", "", "running", ""},
    [WAIT_RUNNING] = {"running", "", "running", "[running]"},
    [WAIT_CPU_QUEUE] = {"cpu-queue", "cpu-queue", "CPU queue", "[wait: queued for a CPU]"},
    [WAIT_OTHER] = {"other", "other", "other", "[wait: other]"},
    [WAIT_FUTEX] = {"futex", "lock", "lock/cond", "[wait: lock or condition]"},
    [WAIT_LOCK] = {"lock", "lock", "lock", "[wait: lock]"},
    [WAIT_CONDITION] = {"condition", "lock", "condition", "[wait: condition]"},
    [WAIT_JOIN] = {"join", "other", "join", "[wait: join]"},
    [WAIT_SLEEP] = {"sleep", "sleep", "sleep", "[wait: sleep]"},
    [WAIT_IO] = {"io", "io", "I/O", "[wait: I/O]"},
    [WAIT_POLL] = {"poll", "io", "I/O poll", "[wait: I/O poll]"},
};

const char *wait_row_name(WaitKind kind) {
    return KINDS[kind].row;
}

const char *wait_label(WaitKind kind) {
    return KINDS[kind].label;
}

const char *wait_class(WaitKind kind) {
    return KINDS[kind].class;
}

const char *wait_id(WaitKind kind) {
    return KINDS[kind].id;
}

WaitKind wait_from_id(Str id) {
    for (WaitKind kind = WAIT_NONE; kind < WAIT_KIND_COUNT; kind++)
        if (str_is(id, KINDS[kind].id))
            return kind;
    return WAIT_NONE;
}
