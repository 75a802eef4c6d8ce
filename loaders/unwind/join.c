#include "loaders/unwind/join.h"

#define CALLER_UNSEEN NO_ID
#define CALLER_DISPUTED (NO_ID - 1)
#define CALLER_NONE (NO_ID - 2)

typedef struct JoinNode {
    uint64_t stack_pointer;
    LocationId location;
    uint32_t thread;
    JoinId caller;
} JoinNode;

static JoinId intern(Joiner *joiner, uint32_t thread, JoinFrame frame) {
    uint64_t hash = hash_mix(frame.stack_pointer, hash_pair(thread, frame.location));
    HashProbe probe = hashindex_probe(&joiner->index, hash);
    for (JoinId id; (id = hashindex_next(&joiner->index, &probe)) != NO_ID;) {
        const JoinNode *node = &joiner->nodes.items[id];
        if (node->stack_pointer == frame.stack_pointer && node->location == frame.location && node->thread == thread)
            return id;
    }
    hashindex_add(&joiner->index, hash, (JoinId)joiner->nodes.count);
    vec_push(&joiner->nodes, (JoinNode){frame.stack_pointer, frame.location, thread, CALLER_UNSEEN});
    return (JoinId)joiner->nodes.count - 1;
}

static void witness(Joiner *joiner, JoinId frame, JoinId caller) {
    JoinId *known = &joiner->nodes.items[frame].caller;
    *known = *known == CALLER_UNSEEN || *known == caller ? caller : CALLER_DISPUTED;
}

JoinId joiner_observe(Joiner *joiner, uint32_t thread, const JoinFrame *frames, size_t count, bool complete) {
    JoinId frame = NO_ID;
    for (size_t i = 0; i < count; i++) {
        JoinId caller = intern(joiner, thread, frames[i]);
        if (frame != NO_ID)
            witness(joiner, frame, caller);
        frame = caller;
    }
    if (complete && frame != NO_ID)
        witness(joiner, frame, CALLER_NONE);
    return frame;
}

bool joiner_callers(const Joiner *joiner, JoinId frame, IdVec *callers) {
    callers->count = 0;
    if (frame == NO_ID)
        return false;
    for (frame = joiner->nodes.items[frame].caller; frame < CALLER_NONE && callers->count < 8192;
         frame = joiner->nodes.items[frame].caller)
        vec_push(callers, joiner->nodes.items[frame].location);
    return frame == CALLER_NONE && callers->count;
}

void joiner_free(Joiner *joiner) {
    vec_free(&joiner->nodes);
    hashindex_free(&joiner->index);
}
