#include "loaders/formats/perf/modules.h"

#include "core/base/match.h"
#include "loaders/binaries/binaries.h"
#include "loaders/binaries/locate/live_process.h"

enum {
    LISTED_ID_SIZE = 20,
    LISTED_ID_FIELD = 24,
    HUGE_PAGE_SIZE = 2 << 20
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
    Words prefixes =
        WORDS("//anon", "/dev/zero", "/anon_hugepage", "[heap]", "[stack", "[anon", "/SYSV", "/memfd:", "/dev/ashmem/");
    return match_any(path, MATCH_START, prefixes) || !path.len || str_contains(path, "/libhugetlbfs.tmp.");
}

ModuleId modules_jit(Builder *builder, uint32_t pid) {
    char *path = memory_printf("/tmp/perf-%u.map", pid);
    Module module = {.kind = MODULE_JIT, .pid = pid, .path = builder_string(builder, str_from(path))};
    free(path);
    module.name = builder_string(builder, STR("[jit]"));
    return builder_module(builder, &module);
}

// A mapping of user code that is being added.
typedef struct {
    const Modules *modules;
    const Load *load;
    const Spaces *spaces;
    SpaceId space;
    const TaskChange *change;
} UserMap;

static SourceId current_source(const UserMap *map) {
    return (SourceId)builder_recording(map->load->builder)->sources.count - 1;
}

static Binary *binary_of(const UserMap *map, const Module *module) {
    Binary *binary = binaries_get(map->load->binaries, builder_recording(map->load->builder), module);
    binary_add_process(binary, map->change->pid);
    return binary;
}

// The kernel gives a build id or an inode. An id from perf's list is kept beside the inode, which can disprove it.
static Module describe_file(const UserMap *map, Str path) {
    const TaskChange *change = map->change;
    Module module = {MODULE_ELF, .source = current_source(map), .build_id = find_build_id(map->modules, change, path)};
    if (str_eat_suffix(&path, " (deleted)"))
        module.flags = MODULE_DELETED;
    if (!change->map.build_id.length) {
        module.device = change->map.device;
        module.inode = change->map.inode;
        module.inode_generation = change->map.inode_generation;
    }
    module.path = builder_string(map->load->builder, path);
    return module;
}

// Such as [vdso], and [vsyscall] and [uprobes], for which there is no file.
static Mapping kernel_page_mapping(const UserMap *map, Str path) {
    const TaskChange *change = map->change;
    Module module = {str_is(path, "[vdso]") ? MODULE_VDSO : MODULE_LABEL,
                     .build_id = find_build_id(map->modules, change, path)};
    if (module.kind == MODULE_VDSO && change->map.start <= UINT32_MAX) {
        module.flags = MODULE_32_BIT;
        module.build_id = find_build_id(map->modules, change, STR("[vdso32]"));
    }
    module.path = builder_string(map->load->builder, path);
    return (Mapping){.bias = -change->map.start, .module = builder_module(map->load->builder, &module)};
}

static Mapping file_mapping(const UserMap *map, Str path) {
    Module module = describe_file(map, path);
    if (module.inode || module.build_id.length)
        (void)binary_of(map, &module);
    return (Mapping){.bias = map->change->map.offset - map->change->map.start,
                     .module = builder_module(map->load->builder, &module)};
}

// Runtimes keep generated code in a memfd, but a program or a library can be run from one too. The first code that a
// process maps after exec is its program.
static bool is_elf_in_memory(const UserMap *map, Str path) {
    if (!str_starts(path, "/memfd:"))
        return false;
    Module module = describe_file(map, path);
    return module.build_id.length || (!map->space && map->change->time) || binary_file(binary_of(map, &module));
}

static const Mapping *mapping_at(const UserMap *map, uint64_t address, ModuleKind kind) {
    MappingId id = spaces_find(map->spaces, map->space, address);
    const Mapping *mapping = id == NO_ID ? NULL : spaces_mapping(map->spaces, id);
    return mapping && builder_module_row(map->load->builder, mapping->module)->kind == kind ? mapping : NULL;
}

static const ElfFile *file_of(const UserMap *map, const Mapping *mapping) {
    return binary_file(binary_of(map, builder_module_row(map->load->builder, mapping->module)));
}

// The executable segment that holds a file offset, or with UINT64_MAX the first; or NULL.
static const ElfSegment *code_segment(const ElfFile *file, uint64_t offset) {
    for (size_t i = 0; file && i < file->segments.count; i++) {
        const ElfSegment *segment = &file->segments.items[i];
        if (segment->type == PT_LOAD && segment->flags & PF_X &&
            (offset == UINT64_MAX || offset - segment->offset < segment->file_size))
            return segment;
    }
    return NULL;
}

// perf reports no munmap, so a library that seems to lie under new memory may have been unloaded. A program cannot be,
// a process that perf listed has only what is there, and whole huge pages within a library's code are no accident.
static bool is_surely_loaded(const UserMap *map, const Mapping *mapping) {
    const TaskChange *change = map->change;
    if (!change->time || (change->map.start | change->map.end) % HUGE_PAGE_SIZE == 0)
        return true;
    const Recording *recording = builder_recording(map->load->builder);
    return elf_file_is_program(file_of(map, mapping),
                               strpool_str(&recording->strings, recording->modules.items[mapping->module].name));
}

// The ELF mapping that lies under the anonymous memory or, in a process that had moved its code already, that ends
// where the memory starts, in the middle of the file's code.
static const Mapping *find_moved_code(const UserMap *map) {
    uint64_t start = map->change->map.start, end = map->change->map.end;
    const Mapping *first = mapping_at(map, start, MODULE_ELF), *last = mapping_at(map, end - 1, MODULE_ELF);
    if (first && last && first->module == last->module && first->bias == last->bias)
        return is_surely_loaded(map, first) ? first : NULL;
    const Mapping *before = mapping_at(map, start - 1, MODULE_ELF);
    return before && is_surely_loaded(map, before) && code_segment(file_of(map, before), start + before->bias) ? before
                                                                                                               : NULL;
}

// Where all of a running program's code had been moved, the recording has no trace of its file.
static bool ask_process(const UserMap *map, Mapping *mapping) {
    const TaskChange *change = map->change;
    Module module = {MODULE_ELF, .source = current_source(map)};
    Identity identity = identity_of(builder_recording(map->load->builder), &module);
    LiveProgram program;
    if (change->time || !live_process_program(change->pid, &identity,
                                              change->map.start + (change->map.end - change->map.start) / 2, &program))
        return false;
    Str path = str_from(program.path);
    module.flags = str_eat_suffix(&path, " (deleted)") ? MODULE_DELETED : 0;
    module.path = builder_string(map->load->builder, path);
    module.inode = program.inode;
    const ElfSegment *segment = code_segment(binary_file(binary_of(map, &module)), UINT64_MAX);
    if (segment)
        *mapping = (Mapping){.bias = segment->offset - program.code_start,
                             .module = builder_module(map->load->builder, &module)};
    return segment;
}

static Mapping anonymous_mapping(const UserMap *map) {
    const Mapping *moved = find_moved_code(map);
    if (moved)
        return *moved;
    Mapping mapping;
    return ask_process(map, &mapping) ? mapping
                                      : (Mapping){.module = modules_jit(map->load->builder, map->change->pid)};
}

// perf lists a running process's mappings by address. If only the end of a file's code is left, its start is the
// anonymous memory that came just before.
static uint64_t start_with_moved_code(const UserMap *map, const Mapping *mapping) {
    uint64_t start = map->change->map.start;
    if (map->change->time || !mapping_at(map, start - 1, MODULE_JIT))
        return start;
    const ElfSegment *segment = code_segment(file_of(map, mapping), start - 1 + mapping->bias);
    return segment ? MIN(start, segment->offset - mapping->bias) : start;
}

SpaceId modules_map_user_code(const Modules *modules, const Load *load, Spaces *spaces, SpaceId space,
                              const TaskChange *change, Str path) {
    UserMap map = {modules, load, spaces, space, change};
    uint64_t start = change->map.start;
    Mapping mapping;
    if (modules_is_anonymous(path) && !is_elf_in_memory(&map, path)) {
        mapping = anonymous_mapping(&map);
    } else if (str_starts(path, "[")) {
        mapping = kernel_page_mapping(&map, path);
    } else {
        mapping = file_mapping(&map, path);
        start = start_with_moved_code(&map, &mapping);
    }
    return spaces_map(spaces, space, start, change->map.end, &mapping);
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
