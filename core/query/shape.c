#include "core/query/shape.h"

#include "core/base/thread.h"

// The draft is walked from the root. At each node, the children that share a function are merged into the first of
// them by joining their own lists of children. That takes one pass and no hash table.
typedef struct {
    NodeId first_child, last_child, next_sibling;
} Links;

typedef struct {
    NodeId under; // The shape node whose children were last searched for the function.
    NodeId leader;
} LastSeen;

typedef struct {
    NodeId leader, parent; // In the draft, and in the shape.
} Pending;

typedef struct {
    NodeId node, leader; // The sibling that stands for it.
} Duplicate;

typedef struct {
    const DraftNode *draft;
    Links *links;
    LastSeen *last_seen; // For each function.
    uint8_t *flags;      // For each leader.
    VEC(Pending) pending;
    Shape *shape;
    NodeId *map; // For each draft node, its node in the shape; until the end, only for leaders.
    VEC(Duplicate) duplicates;
    size_t function_count;
} Merge;

static Links *link_children(const Draft *draft) {
    Links *links = memory_alloc(draft->count, sizeof *links);
    memset(links, 0xff, draft->count * sizeof *links);
    for (NodeId node = (NodeId)draft->count; node-- > 1;) {
        Links *parent = &links[draft->items[node].parent];
        links[node].next_sibling = parent->first_child;
        parent->first_child = node;
        if (parent->last_child == NO_ID)
            parent->last_child = node;
    }
    return links;
}

static void merge_sibling(Merge *merge, NodeId leader, NodeId node) {
    Links *into = &merge->links[leader], *from = &merge->links[node];
    unsigned a = merge->flags[leader], b = merge->draft[node].flags;
    // Any call can give the node a flag, but it is inlined only if all are.
    merge->flags[leader] = (uint8_t)(((a | b) & ~(unsigned)FRAME_INLINED) | (a & b));
    if (from->first_child == NO_ID)
        return;
    if (into->first_child == NO_ID)
        into->first_child = from->first_child;
    else
        merge->links[into->last_child].next_sibling = from->first_child;
    into->last_child = from->last_child;
}

static void merge_children(Merge *merge, NodeId leader, NodeId id) {
    for (NodeId child = merge->links[leader].first_child; child != NO_ID; child = merge->links[child].next_sibling) {
        LastSeen *seen = &merge->last_seen[merge->draft[child].function];
        if (seen->under == id) {
            merge_sibling(merge, seen->leader, child);
            vec_push(&merge->duplicates, (Duplicate){child, seen->leader});
        } else {
            *seen = (LastSeen){id, child};
            merge->flags[child] = merge->draft[child].flags;
            vec_push(&merge->pending, (Pending){child, id});
        }
    }
}

// So that the first child is taken first: a draft that is in preorder is then read from front to back.
static void reverse_pending(Merge *merge, size_t from) {
    for (size_t to = merge->pending.count; from + 1 < to; from++, to--) {
        Pending first = merge->pending.items[from];
        merge->pending.items[from] = merge->pending.items[to - 1];
        merge->pending.items[to - 1] = first;
    }
}

static void find_ends(Shape *shape) {
    shape->end = memory_zeroed(shape->count, sizeof *shape->end);
    for (NodeId node = shape->count; node-- > 0;) {
        shape->end[node] = MAX(shape->end[node], node + 1);
        if (node)
            shape->end[shape->parent[node]] = MAX(shape->end[shape->parent[node]], shape->end[node]);
    }
}

static void index_functions(Shape *shape, size_t function_count) {
    uint32_t *start = shape->function_start = memory_zeroed(function_count + 2, sizeof *start);
    shape->by_function = memory_alloc(shape->count, sizeof *shape->by_function);
    for (NodeId node = 0; node < shape->count; node++)
        start[shape->function[node] + 2]++;
    for (size_t i = 2; i < function_count + 2; i++)
        start[i] += start[i - 1];
    for (NodeId node = 0; node < shape->count; node++)
        shape->by_function[start[shape->function[node] + 1]++] = node;
}

static void number_nodes(Merge *merge) {
    Shape *shape = merge->shape;
    merge->flags[0] = 0;
    vec_push(&merge->pending, (Pending){0, NO_ID});
    while (merge->pending.count) {
        Pending next = vec_pop(&merge->pending);
        NodeId leader = next.leader, id = shape->count++;
        size_t waiting = merge->pending.count;
        shape->parent[id] = next.parent;
        shape->function[id] = merge->draft[leader].function;
        shape->flags[id] = merge->flags[leader];
        merge->map[leader] = id;
        merge_children(merge, leader, id);
        reverse_pending(merge, waiting);
    }
}

static void finish_part(void *context, size_t index, size_t thread) {
    (void)thread;
    Merge *merge = context;
    if (index == 0) {
        index_functions(merge->shape, merge->function_count);
        return;
    }
    for (size_t i = 0; i < merge->duplicates.count; i++)
        merge->map[merge->duplicates.items[i].node] = merge->map[merge->duplicates.items[i].leader];
    find_ends(merge->shape);
}

NodeId *shape_from_draft(Shape *shape, const Draft *draft, size_t function_count) {
    size_t most = draft->count;
    *shape = (Shape){.parent = memory_alloc(most, sizeof(NodeId)),
                     .function = memory_alloc(most, sizeof(FunctionId)),
                     .flags = memory_alloc(most, 1)};
    Merge merge = {.draft = draft->items,
                   .links = link_children(draft),
                   .last_seen = memory_alloc(function_count, sizeof(LastSeen)),
                   .flags = memory_alloc(most, 1),
                   .shape = shape,
                   .map = memory_alloc(most, sizeof(NodeId)),
                   .function_count = function_count};
    memset(merge.last_seen, 0xff, function_count * sizeof(LastSeen));
    number_nodes(&merge);
    free(merge.links);
    shape->parent = memory_resize(shape->parent, shape->count, sizeof(NodeId));
    shape->function = memory_resize(shape->function, shape->count, sizeof(FunctionId));
    parallel_for(2, finish_part, &merge);
    vec_free(&merge.duplicates);
    free(merge.last_seen);
    free(merge.flags);
    vec_free(&merge.pending);
    return merge.map;
}

void shape_free(Shape *shape) {
    free(shape->parent);
    free(shape->end);
    free(shape->function);
    free(shape->flags);
    free(shape->function_start);
    free(shape->by_function);
    *shape = (Shape){0};
}
