// Address spaces that keep their past. Mapping a range gives a new space and leaves the old one as it was, sharing
// nearly all of it; so a fork costs nothing, and each sample is resolved in the space of its own moment. A zeroed
// Spaces is ready. Any number of threads may look up while nothing is added.
#pragma once

#include "core/base/cursor.h"
#include "core/model/recording_move.h"

// 0 is the empty space.
typedef uint32_t SpaceId;
typedef uint32_t MappingId;

// The source of the code from an address on.
typedef struct {
    uint64_t address;
    StrId file;
    uint32_t line;
} MappedLine;

// How to unwind from a function that was generated at run time: an .eh_frame section that lies at `address`.
typedef struct {
    uint64_t address;
    uint64_t hash; // Of the bytes.
    size_t size;
    uint8_t bytes[];
} GeneratedFrames;

// Code at run time.
typedef struct {
    uint64_t bias; // Added to a run-time address, it gives the module's own kind of address.
    ModuleId module;
    StrId name;                      // For code that the recording itself names.
    uint32_t first_line, line_count; // Its rows of `lines`, by rising run-time address.
    const GeneratedFrames *frames;   // Or NULL.
} Mapping;

typedef struct {
    VEC(Mapping) mappings;
    VEC(MappedLine) lines;
    VEC(struct SpaceNode) nodes;
    size_t shared_nodes; // Those that a finished space can reach.
    uint64_t random;
    Arena frames;
} Spaces;

// The space in which [start, end) is the mapping, or with NULL holds no code. What lay there before is cut back.
SpaceId spaces_map(Spaces *spaces, SpaceId space, uint64_t start, uint64_t end, const Mapping *mapping);

// A copy for a mapping, which lasts as long as the spaces.
const GeneratedFrames *spaces_keep_frames(Spaces *spaces, Cursor eh_frame, uint64_t address);

// Copies a space of `old`, with the ids that the move gives its modules and texts.
SpaceId spaces_move(Spaces *spaces, const Spaces *old, SpaceId space, RecordingMove *move);

// Returns NO_ID where there is no code.
MappingId spaces_find(const Spaces *spaces, SpaceId space, uint64_t address);

// All zero if the mapping has no line for the address.
MappedLine spaces_line(const Spaces *spaces, const Mapping *mapping, uint64_t address);

static inline const Mapping *spaces_mapping(const Spaces *spaces, MappingId id) {
    return &spaces->mappings.items[id];
}

void spaces_free(Spaces *spaces);
