#include "loaders/binaries/unwind/join.h"

typedef struct JoinNode {
    uint64_t stack_pointer;
    LocationId location;
    uint32_t thread;
    JoinId caller;
    StackId stack; // From the root to this frame, or NO_ID if that is not known. Valid once settled.
    bool settled;
} JoinNode;

static JoinId intern(Joiner *joiner, uint32_t thread, JoinFrame frame) {
    uint64_t hash = hash_mix(frame.stack_pointer, hash_pair(thread, frame.location));
    HashProbe probe = hashindex_probe(&joiner->index, hash);
    for (JoinId id; hashindex_next(&joiner->index, &probe, &id);) {
        const JoinNode *node = &joiner->nodes.items[id];
        if (node->stack_pointer == frame.stack_pointer && node->location == frame.location && node->thread == thread)
            return id;
    }
    hashindex_add(&joiner->index, hash, (JoinId)joiner->nodes.count);
    vec_push(&joiner->nodes, (JoinNode){frame.stack_pointer, frame.location, thread, JOIN_UNSEEN, .stack = NO_ID});
    return (JoinId)joiner->nodes.count - 1;
}

JoinId joiner_observe(Joiner *joiner, uint32_t thread, JoinFrame frame, JoinId caller) {
    JoinId id = intern(joiner, thread, frame);
    JoinNode *node = &joiner->nodes.items[id];
    if (node->caller == JOIN_UNSEEN)
        node->caller = caller;
    else if (caller != JOIN_UNSEEN && caller != node->caller)
        idmap_set(&joiner->disputed_locations, node->location, 0);
    return id;
}

// Some code, as in a recursive walk, gets to one depth by several ways. Once a location has been seen to, samples that
// agree on another of its frames may do so by chance.
static JoinId trusted_caller(const Joiner *joiner, const JoinNode *node) {
    return idmap_get(&joiner->disputed_locations, node->location) == NO_ID ? node->caller : JOIN_UNSEEN;
}

// Each frame is settled once. One that is met again on its own path has no stack yet, so a cycle comes to nothing.
static void settle(Joiner *joiner, JoinId frame, Builder *builder) {
    JoinNode *nodes = joiner->nodes.items;
    for (; frame < JOIN_ROOT && !nodes[frame].settled; frame = trusted_caller(joiner, &nodes[frame])) {
        nodes[frame].settled = true;
        vec_push(&joiner->path, frame);
    }
    StackId stack = frame < JOIN_ROOT ? nodes[frame].stack : NO_ID;
    if (stack == NO_ID && frame != JOIN_ROOT)
        joiner->path.count = 0;
    while (joiner->path.count) {
        JoinNode *node = &nodes[vec_pop(&joiner->path)];
        stack = node->stack = builder_stack(builder, stack, node->location);
    }
}

void joiner_reopen(Joiner *joiner) {
    for (size_t i = 0; i < joiner->nodes.count; i++) {
        joiner->nodes.items[i].settled = false;
        joiner->nodes.items[i].stack = NO_ID;
    }
}

StackId joiner_callers(Joiner *joiner, JoinId frame, Builder *builder) {
    JoinId caller = trusted_caller(joiner, &joiner->nodes.items[frame]);
    settle(joiner, caller, builder);
    if (caller >= JOIN_ROOT || joiner->nodes.items[caller].stack == NO_ID)
        return NO_ID;
    const Recording *recording = builder_recording(builder);
    Stack innermost = recording->stacks.items[joiner->nodes.items[caller].stack];
    Location seam = recording->locations.items[innermost.location];
    seam.flags |= FRAME_JOINED;
    return builder_stack(builder, innermost.parent, builder_location(builder, &seam));
}

void joiner_free(Joiner *joiner) {
    vec_free(&joiner->nodes);
    hashindex_free(&joiner->index);
    idmap_free(&joiner->disputed_locations);
    vec_free(&joiner->path);
}
