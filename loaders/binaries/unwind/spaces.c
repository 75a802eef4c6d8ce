// A space is the root of a treap of disjoint ranges. A change copies the nodes on its path and never alters one that an
// earlier space can reach.
#include "loaders/binaries/unwind/spaces.h"

#include "core/base/clock.h"
#include "loaders/binaries/elf/address_range.h"

typedef struct SpaceNode {
    uint64_t start, end;
    MappingId mapping;
    uint32_t priority;
    SpaceId child[2];
} SpaceNode;

enum {
    BELOW,
    ABOVE
};

// A tree that is being built from the top down, and the link at which it goes on.
typedef struct {
    SpaceId root, last;
    int side;
} Spine;

static SpaceNode *node_at(const Spaces *spaces, SpaceId id) {
    return &spaces->nodes.items[id - 1];
}

static SpaceId add_node(Spaces *spaces, SpaceNode node) {
    vec_push(&spaces->nodes, node);
    return (SpaceId)spaces->nodes.count;
}

// Priorities shape the tree and no result. They are unpredictable so that no input can make it a list.
static SpaceId add_range(Spaces *spaces, uint64_t start, uint64_t end, MappingId mapping) {
    if (!spaces->random)
        spaces->random = hash_mix((uintptr_t)spaces, clock_now());
    return add_node(spaces, (SpaceNode){start, end, mapping, (uint32_t)hash_u64(++spaces->random), {0, 0}});
}

static void spine_link(Spaces *spaces, Spine *spine, SpaceId id) {
    if (spine->last)
        node_at(spaces, spine->last)->child[spine->side] = id;
    else
        spine->root = id;
}

// Adds the node, or a copy if it is shared, to be continued on `side`. Returns the subtree that was there.
static SpaceId spine_extend(Spaces *spaces, Spine *spine, SpaceId id, int side) {
    if (id <= spaces->shared_nodes)
        id = add_node(spaces, *node_at(spaces, id));
    SpaceId rest = node_at(spaces, id)->child[side];
    node_at(spaces, id)->child[side] = 0;
    spine_link(spaces, spine, id);
    spine->last = id;
    spine->side = side;
    return rest;
}

// The ranges that lie wholly on one side of an address.
static SpaceId keep_side(Spaces *spaces, SpaceId id, uint64_t address, int side) {
    Spine kept = {0};
    while (id) {
        const SpaceNode *node = node_at(spaces, id);
        bool keep = side == BELOW ? node->end <= address : node->start >= address;
        id = keep ? spine_extend(spaces, &kept, id, !side) : node->child[side];
    }
    return kept.root;
}

static SpaceId concatenate(Spaces *spaces, SpaceId low, SpaceId high) {
    Spine joined = {0};
    while (low && high) {
        if (node_at(spaces, low)->priority > node_at(spaces, high)->priority)
            low = spine_extend(spaces, &joined, low, ABOVE);
        else
            high = spine_extend(spaces, &joined, high, BELOW);
    }
    spine_link(spaces, &joined, low ? low : high);
    return joined.root;
}

// Some range that overlaps [first, last], or one that is empty.
static SpaceNode find_range(const Spaces *spaces, SpaceId id, uint64_t first, uint64_t last) {
    while (id) {
        const SpaceNode *node = node_at(spaces, id);
        if (node->start <= last && first < node->end)
            return *node;
        id = node->child[first >= node->end];
    }
    return (SpaceNode){.mapping = NO_ID};
}

SpaceId spaces_map(Spaces *spaces, SpaceId space, uint64_t start, uint64_t end, const Mapping *mapping) {
    if (start >= end || (!mapping && find_range(spaces, space, start, end - 1).mapping == NO_ID))
        return space;
    spaces->shared_nodes = spaces->nodes.count;
    SpaceNode left = find_range(spaces, space, start, start), right = find_range(spaces, space, end - 1, end - 1);
    SpaceId middle = 0;
    if (left.mapping != NO_ID && left.start < start)
        middle = add_range(spaces, left.start, start, left.mapping);
    if (mapping) {
        middle = concatenate(spaces, middle, add_range(spaces, start, end, (MappingId)spaces->mappings.count));
        vec_push(&spaces->mappings, *mapping);
    }
    if (right.end > end)
        middle = concatenate(spaces, middle, add_range(spaces, end, right.end, right.mapping));
    SpaceId low = concatenate(spaces, keep_side(spaces, space, start, BELOW), middle);
    return concatenate(spaces, low, keep_side(spaces, space, end, ABOVE));
}

const GeneratedFrames *spaces_keep_frames(Spaces *spaces, Cursor eh_frame, uint64_t address) {
    GeneratedFrames *frames = arena_alloc(&spaces->frames, 1, sizeof *frames + eh_frame.size);
    *frames = (GeneratedFrames){address, hash_bytes(eh_frame.bytes, eh_frame.size), eh_frame.size};
    cursor_copy(&eh_frame, frames->bytes, frames->size);
    return frames;
}

static Mapping move_mapping(Spaces *spaces, const Spaces *old, Mapping mapping, RecordingMove *move) {
    uint32_t first_line = (uint32_t)spaces->lines.count;
    for (uint32_t i = 0; i < mapping.line_count; i++) {
        MappedLine line = old->lines.items[mapping.first_line + i];
        line.file = recording_move_string(move, line.file);
        vec_push(&spaces->lines, line);
    }
    mapping.first_line = first_line;
    mapping.module = recording_move_module(move, mapping.module);
    mapping.name = recording_move_string(move, mapping.name);
    if (mapping.frames)
        mapping.frames = spaces_keep_frames(spaces, cursor_make(mapping.frames->bytes, mapping.frames->size),
                                            mapping.frames->address);
    return mapping;
}

// The copy has the same shape. A node's children are old ids until its turn comes.
SpaceId spaces_move(Spaces *spaces, const Spaces *old, SpaceId space, RecordingMove *move) {
    SpaceId root = space ? add_node(spaces, *node_at(old, space)) : 0;
    for (SpaceId id = root; id && id <= spaces->nodes.count; id++) {
        SpaceNode node = *node_at(spaces, id);
        Mapping mapping = move_mapping(spaces, old, old->mappings.items[node.mapping], move);
        node.mapping = (MappingId)spaces->mappings.count;
        vec_push(&spaces->mappings, mapping);
        for (int side = BELOW; side <= ABOVE; side++)
            node.child[side] = node.child[side] ? add_node(spaces, *node_at(old, node.child[side])) : 0;
        *node_at(spaces, id) = node;
    }
    return root;
}

MappingId spaces_find(const Spaces *spaces, SpaceId space, uint64_t address) {
    return find_range(spaces, space, address, address).mapping;
}

MappedLine spaces_line(const Spaces *spaces, const Mapping *mapping, uint64_t address) {
    if (!mapping->line_count)
        return (MappedLine){0};
    const MappedLine *lines = &spaces->lines.items[mapping->first_line];
    size_t rank = address_rank(lines, mapping->line_count, sizeof *lines, address);
    return rank ? lines[rank - 1] : (MappedLine){0};
}

void spaces_free(Spaces *spaces) {
    vec_free(&spaces->mappings);
    vec_free(&spaces->lines);
    vec_free(&spaces->nodes);
    arena_free(&spaces->frames);
}
