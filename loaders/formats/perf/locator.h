// Turns run-time addresses into the builder's locations.
#pragma once

#include "loaders/formats/perf/tasks.h"

typedef struct {
    Builder *builder;
    const Tasks *tasks;
    struct LocatorSlot *slots; // A cache, which grows with what it misses.
    size_t slot_count, misses;
} Locator;

Locator locator_open(Builder *builder, const Tasks *tasks);

// `flags` may be LOCATION_EXACT_IP, or LOCATION_RETURN with an address that already lies inside the call.
LocationId locator_find(Locator *locator, const TaskView *view, CpuMode mode, uint64_t address, uint16_t flags);

// The code at a user address, or NULL.
const Mapping *locator_mapping(const Locator *locator, const TaskView *view, uint64_t address);

// For a sample in the kernel whose user address belongs to the program that is being replaced: switches the view to
// that program, and returns true.
bool locator_undo_exec(const Locator *locator, TaskView *view, uint64_t address);

static inline ModuleId locator_module(const Locator *locator, LocationId location) {
    return builder_recording(locator->builder)->locations.items[location].module;
}

void locator_close(Locator *locator);
