#include "loaders/formats/perf/locator.h"

enum {
    FEWEST_SLOTS = 1 << 14,
    MOST_SLOTS = 1 << 20
};

typedef struct LocatorSlot {
    uint64_t address;
    SpaceId space, jit;
    uint32_t kind; // The mode and the flags; never 0 in a slot that is filled.
    LocationId location;
} LocatorSlot;

Locator locator_open(Builder *builder, const Tasks *tasks) {
    return (Locator){builder, tasks, memory_zeroed(FEWEST_SLOTS, sizeof(LocatorSlot)), .slot_count = FEWEST_SLOTS};
}

static const Mapping *find_mapping(const Locator *locator, SpaceId space, uint64_t address) {
    MappingId id = spaces_find(&locator->tasks->spaces, space, address);
    return id == NO_ID ? NULL : spaces_mapping(&locator->tasks->spaces, id);
}

const Mapping *locator_mapping(const Locator *locator, const TaskView *view, uint64_t address) {
    return find_mapping(locator, view->user, address);
}

bool locator_undo_exec(const Locator *locator, TaskView *view, uint64_t address) {
    if (!view->before_exec || locator_mapping(locator, view, address) ||
        !find_mapping(locator, view->before_exec, address))
        return false;
    view->user = view->before_exec;
    return true;
}

static Location in_mapping(const Locator *locator, const Mapping *mapping, uint64_t address, uint16_t flags) {
    MappedLine source = spaces_line(&locator->tasks->spaces, mapping, address);
    return (Location){address + mapping->bias, mapping->module, mapping->name, source.file, source.line,
                      .flags = flags};
}

static Location kernel_location(const Locator *locator, const TaskView *view, uint64_t address) {
    const Mapping *mapping = find_mapping(locator, view->kernel, address);
    if (mapping)
        return in_mapping(locator, mapping, address, FRAME_KERNEL);
    ModuleId kernel = locator->tasks->kernel_module;
    if (kernel == NO_ID)
        kernel = modules_hidden_kernel(&locator->tasks->sideband->modules, locator->builder);
    bool hidden = !builder_module_row(locator->builder, kernel)->base;
    return (Location){address, kernel, .flags = FRAME_KERNEL, .cause = hidden ? CAUSE_KERNEL_HIDDEN : CAUSE_NONE};
}

static Location user_location(const Locator *locator, const TaskView *view, uint64_t address) {
    const Mapping *mapping = locator_mapping(locator, view, address);
    if (!mapping)
        return (Location){address, NO_ID, .cause = CAUSE_NO_MAPPING};
    const Module *module = builder_module_row(locator->builder, mapping->module);
    if (module->kind == MODULE_LABEL) // A page that the kernel provides, known only by the name of its mapping.
        return (Location){.module = mapping->module, .name = module->name};
    if (module->kind != MODULE_JIT)
        return in_mapping(locator, mapping, address, 0);
    const Mapping *named = find_mapping(locator, view->jit, address);
    return in_mapping(locator, named ? named : mapping, address, FRAME_JIT);
}

static Location foreign_location(const Locator *locator, CpuMode mode, uint64_t address) {
    const char *name = "[guest]";
    if (mode == MODE_HYPERVISOR)
        name = "[hypervisor]";
    else if (mode == MODE_GUEST_KERNEL)
        name = "[guest kernel]";
    Module module = {.kind = MODULE_LABEL, .path = builder_string(locator->builder, str_from(name))};
    return (Location){address, builder_module(locator->builder, &module), .cause = CAUSE_GUEST_CODE};
}

static void grow_cache(Locator *locator) {
    free(locator->slots);
    locator->slot_count *= 4;
    locator->slots = memory_zeroed(locator->slot_count, sizeof *locator->slots);
    locator->misses = 0;
}

LocationId locator_find(Locator *locator, const TaskView *view, CpuMode mode, uint64_t address, uint16_t flags) {
    if (locator->misses > 4 * locator->slot_count && locator->slot_count < MOST_SLOTS)
        grow_cache(locator);
    flags |= LOCATION_HAS_ADDRESS;
    SpaceId space = mode == MODE_KERNEL ? view->kernel : view->user, jit = mode == MODE_KERNEL ? 0 : view->jit;
    uint32_t kind = (uint32_t)mode << 16 | flags;
    LocatorSlot *slot = &locator->slots[hash_u64(address + space) & (locator->slot_count - 1)];
    if (slot->address == address && slot->space == space && slot->jit == jit && slot->kind == kind)
        return slot->location;
    locator->misses++;
    Location location;
    if (mode == MODE_KERNEL)
        location = kernel_location(locator, view, address);
    else if (mode <= MODE_USER)
        location = user_location(locator, view, address);
    else
        location = foreign_location(locator, mode, address);
    location.flags |= flags;
    *slot = (LocatorSlot){address, space, jit, kind, builder_location(locator->builder, &location)};
    return slot->location;
}

void locator_close(Locator *locator) {
    free(locator->slots);
}
