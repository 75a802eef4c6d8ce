// The libraries that a Firefox profile lists, as modules, and the addresses in them as locations.
#pragma once

#include "loaders/format.h"

#include <jansson.h>

// Zeroed but for `load` and `list`, it is ready.
typedef struct {
    const Load *load;
    const json_t *list;
    VEC(struct Library) known; // Those that have been needed.
    IdMap known_at;            // By place in the list.
} Libraries;

// A location that has only the library's module and flags. For an index outside the list, it has no module.
Location libraries_location(Libraries *libraries, uint32_t index);

// The location of an unnamed address, which counts from where the library was loaded.
Location libraries_relative(Libraries *libraries, uint32_t index, uint64_t address);

// The same for an address of the process. Only Gecko profiles say where each library lay.
Location libraries_absolute(Libraries *libraries, uint64_t address);

void libraries_free(Libraries *libraries);
