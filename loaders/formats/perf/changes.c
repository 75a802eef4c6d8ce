#include "loaders/formats/perf/changes.h"

#include <sys/sysmacros.h>

enum {
    MAP_BUILD_ID_SIZE = 20,
    KSYMBOL_UNREGISTER = 1,
};

static void read_range(Cursor *body, TaskChange *change, bool short_length) {
    change->map.start = cursor_u64(body);
    uint64_t length = short_length ? cursor_u32(body) : cursor_u64(body);
    change->map.end = change->map.start + MIN(length, UINT64_MAX - change->map.start);
}

static void read_identity(Cursor *body, uint16_t misc, TaskChange *change) {
    if (misc & MISC_MAP_BUILD_ID) {
        BuildId *id = &change->map.build_id;
        uint8_t length = cursor_u8(body);
        id->length = MIN(length, MAP_BUILD_ID_SIZE);
        cursor_skip(body, 3);
        cursor_copy(body, id->bytes, id->length);
        cursor_skip(body, MAP_BUILD_ID_SIZE - id->length);
    } else {
        uint32_t device_major = cursor_u32(body);
        change->map.device = makedev(device_major, cursor_u32(body));
        change->map.inode = cursor_u64(body);
        change->map.inode_generation = cursor_u64(body);
    }
    cursor_skip(body, 2 * sizeof(uint32_t)); // Protection and flags.
}

static void read_map(const PerfRecord *record, Cursor *body, TaskChange *change) {
    change->pid = cursor_u32(body);
    change->tid = cursor_u32(body);
    read_range(body, change, false);
    change->map.offset = cursor_u64(body);
    if (record->type == RECORD_MMAP2)
        read_identity(body, record->misc, change);
    if ((record->misc & MISC_MODE_MASK) == MODE_KERNEL || change->pid == NO_ID)
        change->kind = TASK_MAP_KERNEL;
    else
        change->kind = record->misc & MISC_MAP_DATA ? TASK_MAP_DATA : TASK_MAP_CODE;
}

static void read_fork(const PerfRecord *record, Cursor *body, TaskChange *change) {
    change->kind = record->type == RECORD_FORK ? TASK_FORK : TASK_EXIT;
    change->pid = cursor_u32(body);
    change->parent.pid = cursor_u32(body);
    change->tid = cursor_u32(body);
    change->parent.tid = cursor_u32(body);
    // For a process that was already running, perf makes up a fork and then lists the child's own maps.
    change->parent.gives_maps = !(record->misc & MISC_FORK_SYNTHESIZED);
}

static void read_comm(const PerfRecord *record, Cursor *body, TaskChange *change) {
    change->kind = record->misc & MISC_COMM_EXEC ? TASK_EXEC : TASK_RENAME;
    change->pid = cursor_u32(body);
    change->tid = cursor_u32(body);
}

static void read_kernel_symbol(Cursor *body, TaskChange *change) {
    read_range(body, change, true);
    cursor_skip(body, sizeof(uint16_t));
    change->kind = cursor_u16(body) & KSYMBOL_UNREGISTER ? TASK_REMOVE_KERNEL_SYMBOL : TASK_ADD_KERNEL_SYMBOL;
}

bool changes_add(Changes *changes, const PerfRecord *record, uint64_t time) {
    if ((record->misc & MISC_MODE_MASK) >= MODE_GUEST_KERNEL)
        return true;
    Cursor body = record->body;
    TaskChange change = {.time = time, .sequence = record->sequence, .map = {0}};
    if (record->type == RECORD_FORK || record->type == RECORD_EXIT)
        read_fork(record, &body, &change);
    else if (record->type == RECORD_COMM)
        read_comm(record, &body, &change);
    else if (record->type == RECORD_KSYMBOL)
        read_kernel_symbol(&body, &change);
    else
        read_map(record, &body, &change);
    if (body.failed)
        return false;
    if (change.kind != TASK_FORK && change.kind != TASK_EXIT && change.kind != TASK_MAP_DATA)
        change.text = strpool_add(&changes->texts, cursor_string(&body));
    vec_push(&changes->list, change);
    return true;
}

static int compare_changes(const void *left, const void *right) {
    const TaskChange *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->sequence, b->sequence);
}

void changes_sort(Changes *changes, bool timed) {
    if (timed) {
        vec_sort(&changes->list, compare_changes);
        return;
    }
    for (size_t i = 0; i < changes->list.count; i++)
        changes->list.items[i].time = changes->list.items[i].sequence;
}

void changes_drop(Changes *changes, size_t count) {
    if (!count)
        return;
    vec_drop_first(&changes->list, count);
    StrPool texts = {0};
    for (size_t i = 0; i < changes->list.count; i++)
        changes->list.items[i].text = strpool_add(&texts, changes_text(changes, &changes->list.items[i]));
    strpool_free(&changes->texts);
    changes->texts = texts;
}

void changes_free(Changes *changes) {
    vec_free(&changes->list);
    strpool_free(&changes->texts);
}
