#include "loaders/formats/perf/tasks.h"

#include "loaders/formats/perf/jitdump.h"

enum {
    RECENT_SLOTS = 1024,
    KERNEL_KEY = 0
};

typedef struct RecentTask {
    bool filled;
    uint32_t pid, tid;
    Interval valid;
    PerfTask task;
} RecentTask;

typedef struct {
    Tasks *tasks;
    const Load *load;
    const Survey *survey;
    bool monotonic;
    IdMap dump_processes, dump_paths; // Sets of those that have announced a jitdump.
    size_t missing_dumps;
    Str first_missing_dump;
} Replay;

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

static void replay_jitdump(Replay *replay, const TaskChange *change, Str path) {
    if (idmap_get(&replay->dump_processes, change->pid) != NO_ID ||
        idmap_get(&replay->dump_paths, change->text) != NO_ID)
        return;
    idmap_set(&replay->dump_processes, change->pid, 0);
    idmap_set(&replay->dump_paths, change->text, 0);
    JitDump dump = {path, change->pid, replay->monotonic, &replay->survey->cycle_clock};
    if (!jitdump_read(replay->load, &dump, &replay->tasks->spaces, &replay->tasks->jit) && !replay->missing_dumps++)
        replay->first_missing_dump = path;
}

static void replay_code_map(Replay *replay, const TaskChange *change, Str path) {
    Tasks *tasks = replay->tasks;
    if (jitdump_is_announced_by(path)) {
        replay_jitdump(replay, change, path);
        return;
    }
    Mapping mapping = modules_user_mapping(&replay->survey->modules, tasks->builder, change, path);
    remap(tasks, &tasks->user, change->pid, change, &mapping);
}

// The kernel's own map is left out of the space: it is the default, and old perfs let it cover the modules.
static void replay_kernel_map(Replay *replay, const TaskChange *change, Str path) {
    Tasks *tasks = replay->tasks;
    if (!str_starts(path, "[") && !str_starts(path, "/")) // Such as the entry trampolines.
        return;
    Mapping mapping = modules_kernel_mapping(&replay->survey->modules, tasks->builder, change, path);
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

static void replay_change(Replay *replay, const TaskChange *change) {
    Tasks *tasks = replay->tasks;
    Str text = changes_text(&replay->survey->changes, change);
    switch (change->kind) {
    case TASK_FORK:
        replay_fork(tasks, change);
        break;
    case TASK_RENAME:
    case TASK_EXEC:
        replay_name(tasks, change, text);
        break;
    case TASK_MAP_CODE:
        replay_code_map(replay, change, text);
        break;
    case TASK_MAP_DATA:
        remap(tasks, &tasks->user, change->pid, change, NULL);
        break;
    case TASK_MAP_KERNEL:
        replay_kernel_map(replay, change, text);
        break;
    case TASK_ADD_KERNEL_SYMBOL:
        replay_kernel_symbol(tasks, change, text);
        break;
    case TASK_REMOVE_KERNEL_SYMBOL:
        remap(tasks, &tasks->kernel, KERNEL_KEY, change, NULL);
        break;
    }
}

void tasks_build(Tasks *tasks, const Load *load, const PerfFile *file, const Survey *survey) {
    *tasks = (Tasks){.builder = load->builder, .kernel_module = NO_ID};
    tasks->recent = memory_zeroed(RECENT_SLOTS, sizeof *tasks->recent);
    Replay replay = {tasks, load, survey, .monotonic = survey->timed && file->attrs.items[0].monotonic_clock};
    history_set(&tasks->names, 0, 0, builder_string(load->builder, STR("swapper")));
    for (size_t i = 0; i < survey->changes.list.count && !progress_cancelled(load->progress); i++)
        replay_change(&replay, &survey->changes.list.items[i]);
    if (tasks->kernel_module == NO_ID)
        tasks->kernel_module = modules_hidden_kernel(&survey->modules, load->builder);
    if (replay.missing_dumps)
        builder_note(load->builder,
                     "Files that name generated code cannot be read: %zu, such as %.*s. Put them beside the recording.",
                     replay.missing_dumps, STR_ARG(replay.first_missing_dump));
    idmap_free(&replay.dump_processes);
    idmap_free(&replay.dump_paths);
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
    if (recent->filled && recent->pid == pid && recent->tid == tid && time >= valid->first && time <= valid->last)
        return &recent->task;
    *recent = (RecentTask){true, pid, tid, .valid = {0, UINT64_MAX}};
    recent->task.view.user = history_at(&tasks->user, pid, time, valid);
    recent->task.view.kernel = history_at(&tasks->kernel, KERNEL_KEY, time, valid);
    recent->task.view.before_exec = history_at(&tasks->before_exec, pid, time, valid);
    recent->task.view.jit = history_at(&tasks->jit, pid, time, valid);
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
}
