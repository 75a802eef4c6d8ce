// Address spaces that keep their past. Mapping a range gives a new space and leaves the old one as it was, sharing
// nearly all of it; so a fork costs nothing, and each sample is resolved in the space of its own moment. A zeroed
// Spaces is ready. Any number of threads may look up while nothing is added.
#pragma once

#include "core/model/recording.h"

// 0 is the empty space.
typedef uint32_t SpaceId;
typedef uint32_t MappingId;

// Code at run time.
typedef struct {
    uint64_t bias; // Added to a run-time address, it gives the module's own kind of address.
    ModuleId module;
    StrId name, file; // For code that the recording itself names.
    uint32_t line;
} Mapping;

typedef struct {
    VEC(Mapping) mappings;
    VEC(struct SpaceNode) nodes;
    uint64_t random;
} Spaces;

// The space in which [start, end) is the mapping, or with NULL holds no code. What lay there before is cut back.
SpaceId spaces_map(Spaces *spaces, SpaceId space, uint64_t start, uint64_t end, const Mapping *mapping);

// Returns NO_ID where there is no code.
MappingId spaces_find(const Spaces *spaces, SpaceId space, uint64_t address);

bool spaces_overlap(const Spaces *spaces, SpaceId space, uint64_t start, uint64_t end);

static inline const Mapping *spaces_mapping(const Spaces *spaces, MappingId id) {
    return &spaces->mappings.items[id];
}

void spaces_free(Spaces *spaces);
