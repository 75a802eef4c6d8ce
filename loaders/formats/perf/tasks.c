#include "loaders/formats/perf/tasks.h"

#include "core/base/sorted.h"
#include "loaders/formats/perf/features.h"
#include "loaders/formats/perf/jitdump.h"

enum {
    RECENT_SLOTS = 1024,
    FORGOTTEN_SIZE = 200000,
    KERNEL_KEY = 0
};

typedef struct RecentTask {
    size_t version;
    uint32_t pid, tid;
    Interval valid;
    PerfTask task;
} RecentTask;

typedef struct KnownThread {
    uint32_t pid, tid;
    bool has_ended;
} KnownThread;

static void remap(Tasks *tasks, History *history, uint32_t key, const TaskChange *change, const Mapping *mapping) {
    SpaceId space = history_latest(history, key);
    space = spaces_map(&tasks->spaces, space, change->map.start, change->map.end, mapping);
    history_set(history, key, change->time, space);
}

static void replay_fork(Tasks *tasks, const TaskChange *change) {
    // A made-up fork can come after the child's own name.
    if (change->parent.gives_maps || !history_latest(&tasks->names, change->tid))
        history_set(&tasks->names, change->tid, change->time, history_latest(&tasks->names, change->parent.tid));
    if (change->pid == change->parent.pid || !change->parent.gives_maps)
        return;
    history_set(&tasks->user, change->pid, change->time, history_latest(&tasks->user, change->parent.pid));
    history_set(&tasks->before_exec, change->pid, change->time, 0);
}

static void replay_name(Tasks *tasks, const TaskChange *change, Str name) {
    history_set(&tasks->names, change->tid, change->time, builder_string(tasks->builder, name));
    // perf lists the processes that were already running with the time 0, and may call that an exec.
    if (change->kind != TASK_EXEC || !change->time)
        return;
    history_set(&tasks->before_exec, change->pid, change->time, history_latest(&tasks->user, change->pid));
    history_set(&tasks->user, change->pid, change->time, 0);
}

static void replay_jitdump(Tasks *tasks, const TaskChange *change, Str path) {
    if (idmap_get(&tasks->dump_processes, change->pid) != NO_ID || strpool_find(&tasks->dump_paths, path) != NO_ID)
        return;
    idmap_set(&tasks->dump_processes, change->pid, 0);
    StrId kept = strpool_add(&tasks->dump_paths, path);
    bool monotonic = tasks->file->timed && tasks->file->attrs.items[0].monotonic_clock;
    JitDump dump = {path, change->pid, monotonic, .cycle_clock = &tasks->sideband->cycle_clock,
                    .inode = change->map.inode};
    char *content = features_jit_file(tasks->file, JIT_FILE_DUMP, change->pid, &dump.content.len);
    dump.content.ptr = content;
    if (!jitdump_read(tasks->load, &dump, &tasks->spaces, &tasks->jit) && !tasks->missing_dumps++)
        tasks->first_missing_dump = kept;
    free(content);
}

// A process's generated code is one module, which is made here at its first sign.
static void add_jit_module(Tasks *tasks, uint32_t pid) {
    size_t known = builder_recording(tasks->builder)->modules.count, size = 0;
    ModuleId module = modules_jit(tasks->builder, pid);
    char *text = module >= known ? features_jit_file(tasks->file, JIT_FILE_MAP, pid, &size) : NULL;
    if (text)
        builder_set_jit_map(tasks->builder, module, (Str){text, size});
    free(text);
}

static void replay_code_map(Tasks *tasks, const TaskChange *change, Str path) {
    if (tasks->file->features[FEATURE_JIT_FILES].size && (jitdump_is_announced_by(path) || modules_is_anonymous(path)))
        add_jit_module(tasks, change->pid);
    if (jitdump_is_announced_by(path)) {
        replay_jitdump(tasks, change, path);
        return;
    }
    SpaceId space = history_latest(&tasks->user, change->pid);
    space = modules_map_user_code(&tasks->sideband->modules, tasks->load, &tasks->spaces, space, change, path);
    history_set(&tasks->user, change->pid, change->time, space);
}

// The kernel's own map is left out of the space: it is the default, and old perfs let it cover the modules.
static void replay_kernel_map(Tasks *tasks, const TaskChange *change, Str path) {
    if (!str_starts(path, "[") && !str_starts(path, "/")) // Such as the entry trampolines.
        return;
    Mapping mapping = modules_kernel_mapping(&tasks->sideband->modules, tasks->builder, change, path);
    if (builder_module_row(tasks->builder, mapping.module)->kind == MODULE_KERNEL)
        tasks->kernel_module = mapping.module;
    else if (change->map.start)
        remap(tasks, &tasks->kernel, KERNEL_KEY, change, &mapping);
}

static void replay_kernel_symbol(Tasks *tasks, const TaskChange *change, Str name) {
    Module module = {.kind = MODULE_LABEL, .flags = MODULE_IN_KERNEL};
    module.path = builder_string(tasks->builder, str_starts(name, "bpf_") ? STR("[bpf]") : STR("[kernel trampolines]"));
    Mapping mapping = {.bias = -change->map.start, .module = builder_module(tasks->builder, &module)};
    mapping.name = builder_string(tasks->builder, name);
    if (change->map.start)
        remap(tasks, &tasks->kernel, KERNEL_KEY, change, &mapping);
}

static void note_thread(Tasks *tasks, KnownThread thread) {
    uint32_t index = idmap_intern(&tasks->thread_of_tid, thread.tid, (uint32_t)tasks->threads.count);
    if (index == tasks->threads.count)
        vec_push(&tasks->threads, thread);
    tasks->threads.items[index] = thread;
}

static void replay_change(Tasks *tasks, const TaskChange *change) {
    Str text = changes_text(&tasks->sideband->changes, change);
    if (tasks->sideband->keeps_exits && change->kind < TASK_MAP_KERNEL)
        note_thread(tasks, (KnownThread){change->pid, change->tid, change->kind == TASK_EXIT});
    switch (change->kind) {
    case TASK_EXIT:
        break;
    case TASK_FORK:
        replay_fork(tasks, change);
        break;
    case TASK_RENAME:
    case TASK_EXEC:
        replay_name(tasks, change, text);
        break;
    case TASK_MAP_CODE:
        replay_code_map(tasks, change, text);
        break;
    case TASK_MAP_DATA:
        remap(tasks, &tasks->user, change->pid, change, NULL);
        break;
    case TASK_MAP_KERNEL:
        replay_kernel_map(tasks, change, text);
        break;
    case TASK_ADD_KERNEL_SYMBOL:
        replay_kernel_symbol(tasks, change, text);
        break;
    case TASK_REMOVE_KERNEL_SYMBOL:
        remap(tasks, &tasks->kernel, KERNEL_KEY, change, NULL);
        break;
    }
}

void tasks_open(Tasks *tasks, const Load *load, const PerfFile *file, Sideband *sideband) {
    *tasks = (Tasks){load, file, sideband, load->builder, .kernel_module = NO_ID, .version = 1};
    tasks->recent = memory_zeroed(RECENT_SLOTS, sizeof *tasks->recent);
    history_set(&tasks->names, 0, 0, builder_string(load->builder, STR("swapper")));
}

bool tasks_advance(Tasks *tasks, uint64_t to) {
    Changes *changes = &tasks->sideband->changes;
    changes_sort(changes, tasks->file->timed);
    size_t count = sorted_rank(changes->list.count, i, changes->list.items[i].time <= to);
    bool in_order = modules_survey(&tasks->sideband->modules, changes, count);
    for (size_t i = 0; i < count && !progress_cancelled(tasks->load->progress); i++) {
        TaskChange *change = &changes->list.items[i];
        in_order = in_order && change->time >= tasks->time;
        tasks->time = change->time = MAX(change->time, tasks->time);
        replay_change(tasks, change);
        tasks->version++;
    }
    changes_drop(changes, count);
    return in_order;
}

static size_t tasks_size(const Tasks *tasks) {
    return tasks->spaces.nodes.count + tasks->threads.count + tasks->version / 4;
}

bool tasks_are_crowded(const Tasks *tasks) {
    return tasks_size(tasks) > tasks->kept_size + FORGOTTEN_SIZE;
}

// What is copied when the recording is thinned. Processes that were forked share spaces.
typedef struct {
    Tasks *tasks;
    const Tasks *old;
    RecordingMove *move;
    IdMap moved_spaces;
} TaskMove;

static void keep_space(TaskMove *copy, History *history, const History *old, uint32_t key) {
    SpaceId space = history_latest(old, key), moved = idmap_get(&copy->moved_spaces, space);
    if (moved == NO_ID) {
        moved = spaces_move(&copy->tasks->spaces, &copy->old->spaces, space, copy->move);
        idmap_set(&copy->moved_spaces, space, moved);
    }
    history_set(history, key, 0, moved);
}

static void keep_name(const TaskMove *copy, uint32_t tid) {
    history_set(&copy->tasks->names, tid, 0, recording_move_string(copy->move, history_latest(&copy->old->names, tid)));
}

void tasks_forget(Tasks *tasks, RecordingMove *move) {
    Tasks old = *tasks;
    tasks_open(tasks, old.load, old.file, old.sideband);
    TaskMove copy = {tasks, &old, .move = move};
    tasks->time = old.time;
    tasks->kernel_module = recording_move_module(move, old.kernel_module);
    keep_space(&copy, &tasks->kernel, &old.kernel, KERNEL_KEY);
    for (size_t i = 0; i < old.threads.count; i++) {
        KnownThread thread = old.threads.items[i];
        if (thread.has_ended)
            continue;
        note_thread(tasks, thread);
        keep_name(&copy, thread.tid);
        keep_name(&copy, thread.pid);
        keep_space(&copy, &tasks->user, &old.user, thread.pid);
        keep_space(&copy, &tasks->jit, &old.jit, thread.pid);
    }
    tasks->kept_size = tasks_size(tasks);
    idmap_free(&copy.moved_spaces);
    tasks_free(&old);
}

void tasks_report(const Tasks *tasks, Builder *builder) {
    if (tasks->missing_dumps)
        builder_note(builder,
                     "Files that name generated code cannot be read: %zu, such as %s. Put them beside the recording.",
                     tasks->missing_dumps, strpool_text(&tasks->dump_paths, tasks->first_missing_dump));
}

static TaskView find_view(const Tasks *tasks, uint32_t pid, uint64_t time, Interval *valid) {
    TaskView view = {.user = history_at(&tasks->user, pid, time, valid)};
    view.kernel = history_at(&tasks->kernel, KERNEL_KEY, time, valid);
    view.before_exec = history_at(&tasks->before_exec, pid, time, valid);
    view.jit = history_at(&tasks->jit, pid, time, valid);
    return view;
}

const TaskView *tasks_view(const Tasks *tasks, ViewCache *cache, uint32_t pid, uint64_t time) {
    struct RecentView *recent = &cache->recent[pid % COUNT_OF(cache->recent)];
    if (recent->version != tasks->version || recent->pid != pid || !interval_holds(recent->valid, time)) {
        *recent = (struct RecentView){tasks->version, pid, .valid = {0, UINT64_MAX}};
        recent->view = find_view(tasks, pid, time, &recent->valid);
    }
    return &recent->view;
}

// A process has the name of its first thread.
static ThreadId find_thread(Tasks *tasks, uint32_t pid, uint32_t tid, uint64_t time, Interval *valid) {
    if (pid == NO_ID && tid == NO_ID)
        return NO_ID;
    StrId process = history_at(&tasks->names, pid, time, valid), name = history_at(&tasks->names, tid, time, valid);
    const StrPool *strings = &builder_recording(tasks->builder)->strings;
    return builder_thread(tasks->builder, pid, tid, strpool_str(strings, process ? process : name),
                          strpool_str(strings, name ? name : process));
}

const PerfTask *tasks_at(Tasks *tasks, uint32_t pid, uint32_t tid, uint64_t time) {
    RecentTask *recent = &tasks->recent[tid % RECENT_SLOTS];
    Interval *valid = &recent->valid;
    if (recent->version == tasks->version && recent->pid == pid && recent->tid == tid && interval_holds(*valid, time))
        return &recent->task;
    *recent = (RecentTask){tasks->version, pid, tid, .valid = {0, UINT64_MAX}};
    recent->task.view = find_view(tasks, pid, time, valid);
    recent->task.thread = find_thread(tasks, pid, tid, time, valid);
    return &recent->task;
}

void tasks_free(Tasks *tasks) {
    spaces_free(&tasks->spaces);
    history_free(&tasks->names);
    history_free(&tasks->user);
    history_free(&tasks->before_exec);
    history_free(&tasks->jit);
    history_free(&tasks->kernel);
    free(tasks->recent);
    vec_free(&tasks->threads);
    idmap_free(&tasks->thread_of_tid);
    idmap_free(&tasks->dump_processes);
    strpool_free(&tasks->dump_paths);
}
