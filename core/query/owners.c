#include "core/query/owners.h"

#include "core/query/targets.h"

#define NEXT_TO_NOTHING 0.01 // Of the event's weight.

static bool *rule_targets(const Symbols *symbols, const OwnerRule *rule, Error *error) {
    if (rule->is_search)
        return targets_search(symbols, rule->text, NULL, error);
    bool *targets = memory_alloc(symbols->functions.count, sizeof *targets);
    for (FunctionId id = 0; id < symbols->functions.count; id++)
        targets[id] = str_is(targets_group_name(symbols, id, rule->grouping), rule->text);
    return targets;
}

static bool apply_rule(uint8_t *owners, const Symbols *symbols, const OwnerRule *rule, Error *error) {
    bool *targets = rule_targets(symbols, rule, error);
    if (!targets)
        return false;
    for (FunctionId id = 0; id < symbols->functions.count; id++)
        if (targets[id] && owners[id] != OWNER_HEADING)
            owners[id] = rule->is_users ? OWNER_CLAIMED : OWNER_DISCLAIMED;
    free(targets);
    return true;
}

// Whether enough of the event's samples pass through the user's code.
static bool user_has_enough(const uint8_t *owners, const FullTree *full, const FullTreeSide *side) {
    const Shape *shape = &full->shape;
    bool *through_user = memory_zeroed(shape->count, sizeof *through_user);
    for (NodeId node = 1; node < shape->count; node++)
        through_user[node] = through_user[shape->parent[node]] || owner_is_user(owners[shape->function[node]]);
    double missing = NEXT_TO_NOTHING * (side->event->weight - side->idle_weight);
    for (size_t i = 0; i < side->event->count && missing > 0; i++)
        missing -= through_user[side->nodes[i]] ? side->event->weights[i] : 0;
    free(through_user);
    return missing <= 0;
}

static bool is_dependency(CodeOwner owner) {
    return owner == OWNER_DEPENDENCY_PATH || owner == OWNER_DEPENDENCY_NAME || owner == OWNER_DEPENDENCY_MODULE;
}

static bool is_guessed_library(CodeOwner owner) {
    return owner_is_library(owner) && owner != OWNER_DISCLAIMED && owner != OWNER_START_UP && owner != OWNER_WAIT;
}

static void adopt(uint8_t *owners, size_t count, bool (*wanted)(CodeOwner owner)) {
    for (FunctionId id = 0; id < count; id++)
        if (wanted(owners[id]))
            owners[id] = OWNER_NOTHING_ELSE;
}

Owners *owners_find(const Profile *profile, const FullTree *full, const Query *query, Error *error) {
    Owners *owners = memory_alloc(1, sizeof *owners);
    *owners = (Owners){.references = 1, .of = owner_classify(profile->recording, profile->symbols)};
    for (size_t i = 0; i < query->owner_rules.count; i++) {
        if (!apply_rule(owners->of, profile->symbols, &query->owner_rules.items[i], error)) {
            owners_release(owners);
            return NULL;
        }
    }
    // A fix may leave so few samples that none is in the user's code.
    const FullTreeSide *side = &full->sides[MAIN_SERIES];
    if (query->baseline != NO_ID && full->sides[OTHER_SERIES].event->samples > side->event->samples)
        side = &full->sides[OTHER_SERIES];
    if (!user_has_enough(owners->of, full, side)) {
        adopt(owners->of, profile->symbols->functions.count, is_dependency);
        if (!user_has_enough(owners->of, full, side))
            adopt(owners->of, profile->symbols->functions.count, is_guessed_library);
    }
    return owners;
}

const Frame *owners_innermost_frame(const Owners *owners, const Profile *profile, StackId stack, bool inlines) {
    const Stack *stacks = profile->recording->stacks.items;
    for (; stack != NO_ID; stack = stacks[stack].parent) {
        FrameRun run = profile->symbols->runs[stacks[stack].location];
        for (uint32_t i = inlines ? run.count : 1; i-- > 0;) {
            const Frame *frame = &profile->symbols->frames.items[run.first + i];
            if (owner_is_user(owners->of[frame->function]))
                return frame;
        }
    }
    return NULL;
}

Owners *owners_retain(Owners *owners) {
    if (owners)
        atomic_fetch_add(&owners->references, 1);
    return owners;
}

void owners_release(Owners *owners) {
    if (!owners || atomic_fetch_sub(&owners->references, 1) != 1)
        return;
    free(owners->of);
    free(owners);
}
