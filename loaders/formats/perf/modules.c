#include "loaders/formats/perf/modules.h"

enum {
    LISTED_ID_SIZE = 20,
    LISTED_ID_FIELD = 24
};

static const char KERNEL_PATH[] = "[kernel.kallsyms]";

// perf lists build ids by path, and reads them when the recording ends. So an id describes only the last file that
// was mapped from that path, and none can be trusted if a path has several, as in different containers.
typedef struct ListedFile {
    BuildId id;
    bool ambiguous;
    uint64_t last_inode;
    size_t first_survey; // That met it, or 0.
} ListedFile;

static bool is_kernel_module_path(Str path) {
    return str_contains(str_basename(path), ".ko") || (str_starts(path, "[") && !str_starts(path, "[kernel"));
}

void modules_add_build_id(Modules *modules, uint16_t misc, Cursor body) {
    uint8_t field[LISTED_ID_FIELD];
    cursor_skip(&body, sizeof(uint32_t));
    cursor_copy(&body, field, sizeof field);
    BuildId id = {.length = misc & MISC_BUILD_ID_SIZE ? MIN(field[LISTED_ID_SIZE], LISTED_ID_SIZE) : LISTED_ID_SIZE};
    memcpy(id.bytes, field, id.length);
    Str path = cursor_string(&body);
    static const uint8_t zeros[LISTED_ID_SIZE];
    if (!path.len || !memcmp(id.bytes, zeros, sizeof zeros) || (misc & MISC_MODE_MASK) >= MODE_GUEST_KERNEL)
        return;
    if ((misc & MISC_MODE_MASK) == MODE_KERNEL && !is_kernel_module_path(path))
        modules->kernel = id;
    StrId index = strpool_add(&modules->paths, path) - 1;
    if (index == modules->files.count)
        vec_push(&modules->files, (ListedFile){.id = id});
    else if (!build_id_equal(&modules->files.items[index].id, &id))
        modules->files.items[index].ambiguous = true;
}

void modules_add_build_ids(Modules *modules, Cursor section) {
    while (cursor_left(&section)) {
        cursor_skip(&section, sizeof(uint32_t));
        uint16_t misc = cursor_u16(&section);
        size_t size = cursor_u16(&section);
        modules_add_build_id(modules, misc, cursor_split(&section, size - RECORD_HEADER_SIZE));
    }
}

static ListedFile *find_listed(const Modules *modules, Str path) {
    StrId id = strpool_find(&modules->paths, path);
    return id && id != NO_ID ? &modules->files.items[id - 1] : NULL;
}

bool modules_survey(Modules *modules, const Changes *changes, size_t count) {
    bool holds = true;
    modules->surveys++;
    for (size_t i = 0; i < count; i++) {
        const TaskChange *change = &changes->list.items[i];
        ListedFile *file = change->kind == TASK_MAP_CODE ? find_listed(modules, changes_text(changes, change)) : NULL;
        if (!file)
            continue;
        if (!file->first_survey)
            file->first_survey = modules->surveys;
        holds = holds && (file->first_survey == modules->surveys || file->last_inode == change->map.inode);
        file->last_inode = change->map.inode;
    }
    return holds;
}

static BuildId find_build_id(const Modules *modules, const TaskChange *change, Str path) {
    if (change->map.build_id.length)
        return change->map.build_id;
    const ListedFile *file = find_listed(modules, path);
    return file && !file->ambiguous && file->last_inode == change->map.inode ? file->id : (BuildId){0};
}

bool modules_is_anonymous(Str path) {
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "[heap]",      "[stack",
                                           "[anon",  "/SYSV",     "/memfd:",        "/dev/ashmem/"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (str_starts(path, prefixes[i]))
            return true;
    return !path.len;
}

ModuleId modules_jit(Builder *builder, uint32_t pid) {
    char *path = memory_printf("/tmp/perf-%u.map", pid);
    Module module = {.kind = MODULE_JIT, .pid = pid, .path = builder_string(builder, str_from(path))};
    free(path);
    module.name = builder_string(builder, STR("[jit]"));
    return builder_module(builder, &module);
}

Mapping modules_user_mapping(const Modules *modules, Builder *builder, const TaskChange *change, Str path) {
    if (modules_is_anonymous(path))
        return (Mapping){.module = modules_jit(builder, change->pid)};
    Module module = {.kind = MODULE_ELF, .build_id = find_build_id(modules, change, path)};
    uint64_t offset = change->map.offset;
    if (str_is(path, "[vdso]")) {
        module.kind = MODULE_VDSO;
        offset = 0;
        if (change->map.start <= UINT32_MAX) {
            module.flags = MODULE_32_BIT;
            module.build_id = find_build_id(modules, change, STR("[vdso32]"));
        }
    } else if (str_starts(path, "[")) { // Such as [vsyscall] and [uprobes], for which there is no file.
        module.kind = MODULE_LABEL;
        offset = 0;
    } else if (str_eat_suffix(&path, " (deleted)")) {
        module.flags = MODULE_DELETED;
    }
    if (!module.build_id.length) {
        module.inode = change->map.inode;
        module.inode_generation = change->map.inode_generation;
    }
    module.path = builder_string(builder, path);
    return (Mapping){.bias = offset - change->map.start, .module = builder_module(builder, &module)};
}

static ModuleId add_kernel(Builder *builder, BuildId id, Str symbol, uint64_t base) {
    Module module = {.kind = MODULE_KERNEL, .flags = MODULE_IN_KERNEL, .build_id = id, .base = base};
    module.path = builder_string(builder, str_from(KERNEL_PATH));
    module.base_symbol = builder_string(builder, symbol);
    return builder_module(builder, &module);
}

ModuleId modules_hidden_kernel(const Modules *modules, Builder *builder) {
    return add_kernel(builder, modules->kernel, STR("_text"), 0);
}

Mapping modules_kernel_mapping(const Modules *modules, Builder *builder, const TaskChange *change, Str path) {
    // The kernel's map is named after one of its symbols, and has that symbol's address in place of an offset.
    if (str_eat(&path, KERNEL_PATH)) {
        BuildId id = change->map.build_id.length ? change->map.build_id : modules->kernel;
        return (Mapping){.module = add_kernel(builder, id, path, change->map.offset)};
    }
    Module module = {.kind = MODULE_KERNEL_MODULE, .flags = MODULE_IN_KERNEL, .base = change->map.start};
    module.build_id = find_build_id(modules, change, path);
    module.path = builder_string(builder, path);
    return (Mapping){.bias = -change->map.start, .module = builder_module(builder, &module)};
}

void modules_free(Modules *modules) {
    strpool_free(&modules->paths);
    vec_free(&modules->files);
}
