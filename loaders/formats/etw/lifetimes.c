#include "loaders/formats/etw/lifetimes.h"

#include "core/base/sorted.h"

// Each group has a start, an end, and the lists of what was running when the trace began and when it ended.
enum {
    HOOK_PROCESS_START = 0x0301,
    HOOK_PROCESS_AT_END = 0x0304,
    HOOK_THREAD_START = 0x0501,
    HOOK_THREAD_AT_END = 0x0504,
    HOOK_THREAD_NAME = 0x0548,
};

// A security identifier, after the two pointers of a TOKEN_USER; or four zero bytes.
static void skip_user(EtlEvent *event) {
    Cursor *fields = &event->payload;
    if (!cursor_u32(fields))
        return;
    cursor_skip(fields, 2u * event->pointer_size - 4 + 1);
    cursor_skip(fields, 6 + 4u * cursor_u8(fields));
}

static void note_process(Lifetimes *lifetimes, EtlEvent *event) {
    Cursor *fields = &event->payload;
    etl_pointer(event); // The kernel's key.
    uint32_t pid = cursor_u32(fields);
    cursor_skip(fields, 12);                                            // The parent, the session and the exit status.
    cursor_skip(fields, event->version >= 3 ? event->pointer_size : 0); // The page directory.
    cursor_skip(fields, event->version >= 4 ? 4 : 0);                   // Flags.
    skip_user(event);
    EtwTask process = {.id = pid, .pid = pid, .time = event->time, .starts = event->hook == HOOK_PROCESS_START};
    process.name = strpool_add(&lifetimes->names, cursor_string(fields));
    if (!fields->failed)
        vec_push(&lifetimes->processes, process);
}

static void note_thread(Lifetimes *lifetimes, EtlEvent *event) {
    Cursor *fields = &event->payload;
    EtwTask thread = {.time = event->time, .starts = event->hook == HOOK_THREAD_START};
    thread.pid = cursor_u32(fields);
    thread.id = cursor_u32(fields);
    if (fields->failed)
        return;
    if (event->hook != HOOK_THREAD_NAME) {
        cursor_skip(fields, 6u * event->pointer_size); // The bounds of both stacks, the affinity and the start.
        thread.kernel_only = !etl_pointer(event) && !fields->failed; // The environment block in user memory.
        cursor_skip(fields, 8);                                      // A tag, priorities and flags.
    }
    StrBuf name = {0};
    etl_wide_text(event, &name);
    thread.name = strpool_add(&lifetimes->names, strbuf_str(&name));
    strbuf_free(&name);
    vec_push(&lifetimes->threads, thread);
}

void lifetimes_note(Lifetimes *lifetimes, EtlEvent *event) {
    if (event->hook >= HOOK_PROCESS_START && event->hook <= HOOK_PROCESS_AT_END)
        note_process(lifetimes, event);
    else if ((event->hook >= HOOK_THREAD_START && event->hook <= HOOK_THREAD_AT_END) || event->hook == HOOK_THREAD_NAME)
        note_thread(lifetimes, event);
}

static int compare_tasks(const void *a, const void *b) {
    const EtwTask *left = a, *right = b;
    if (left->id != right->id)
        return COMPARE(left->id, right->id);
    return left->time != right->time ? COMPARE(left->time, right->time) : COMPARE(right->starts, left->starts);
}

// A thread is named only after it has started. It goes by its last name for all of its life.
static void index_list(TaskList *list) {
    vec_sort(list, compare_tasks);
    for (size_t i = list->count; i-- > 1;) {
        const EtwTask *later = &list->items[i];
        EtwTask *earlier = &list->items[i - 1];
        if (later->name && !later->starts && earlier->id == later->id && earlier->pid == later->pid)
            earlier->name = later->name;
    }
}

void lifetimes_index(Lifetimes *lifetimes) {
    index_list(&lifetimes->processes);
    index_list(&lifetimes->threads);
}

const EtwTask *lifetimes_find(const TaskList *list, uint32_t id, uint64_t time) {
    const EtwTask *tasks = list->items;
    size_t low = sorted_rank(list->count, i, tasks[i].id < id || (tasks[i].id == id && tasks[i].time <= time));
    if (low > 0 && list->items[low - 1].id == id)
        return &list->items[low - 1];
    return low < list->count && list->items[low].id == id && !list->items[low].starts ? &list->items[low] : NULL;
}

void lifetimes_free(Lifetimes *lifetimes) {
    vec_free(&lifetimes->processes);
    vec_free(&lifetimes->threads);
    strpool_free(&lifetimes->names);
}
