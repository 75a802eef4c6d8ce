// The libraries that a Firefox profile lists, as modules, and the addresses in them as locations.
#pragma once

#include "loaders/formats/common/format.h"
#include "loaders/input/json_scan.h"

typedef struct {
    const Load *load;
    VEC(struct Library) list;
} Libraries;

// `list` stands before the array. A library becomes a module only when it is needed.
Libraries libraries_read(const Load *load, JsonScan list);

// A location that has only the library's module and flags. For an index outside the list, it has no module.
Location libraries_location(Libraries *libraries, uint32_t index);

// The location of an unnamed address, which counts from where the library was loaded.
Location libraries_relative(Libraries *libraries, uint32_t index, uint64_t address);

// The same for an address of the process. Only Gecko profiles say where each library lay.
Location libraries_absolute(Libraries *libraries, uint64_t address);

void libraries_free(Libraries *libraries);
