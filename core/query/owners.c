#include "core/query/owners.h"

#include "core/model/library_names.h"
#include "core/query/targets.h"

#define NEXT_TO_NOTHING 0.01 // Of the event's weight.
#define NEARLY_ALL 0.75      // Of a wrapper's cost. A quick malloc costs little more than the call of it.
#define SAMPLES_FOR_WORDING 1024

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

// A function that may be a thin wrapper, by its name or by its type.
typedef struct {
    FunctionId function;
    Str wrapped; // The name that its own is made from. If that is empty, it wraps an allocator.
} Wrapper;

static bool wraps_allocator(const Wrapper *wrapper) {
    return !wrapper->wrapped.len || library_is_allocator(wrapper->wrapped);
}

// A C library has several names for a function, such as __GI___libc_write and __strlen_avx2.
static bool is_wrapped(const Wrapper *wrapper, Str callee) {
    if (wraps_allocator(wrapper))
        return library_is_allocator(callee);
    callee = str_slice(callee, 0, MIN(str_find_char(callee, '@'), str_find_char(callee, '(')));
    while (callee.len) {
        if (str_equal(str_slice(callee, 0, str_find_char(callee, '_')), wrapper->wrapped) ||
            str_equal(callee, wrapper->wrapped))
            return true;
        (void)str_cut(&callee, '_');
    }
    return false;
}

// The totals of all series together, so that both sides of a diff are judged.
static double *sum_totals(const FullTree *full) {
    double *totals = memory_zeroed(full->shape.count, sizeof *totals);
    for (const FullTreeSide *side = full->sides; side < full->sides + MOST_SERIES; side++)
        for (size_t i = 0; side->event && i < side->event->count; i++)
            totals[side->nodes[i]] += side->event->weights[i];
    for (NodeId node = full->shape.count; node-- > 1;)
        totals[full->shape.parent[node]] += totals[node];
    return totals;
}

// A wrapper of an allocator may also clear or fill the memory. `totals` are summed when they are first needed.
static bool only_wraps(const Wrapper *wrapper, const uint8_t *owners, const Symbols *symbols, const FullTree *full,
                       double **totals) {
    const Shape *shape = &full->shape;
    const NodeId *first = shape->by_function + shape->function_start[wrapper->function];
    const NodeId *end = shape->by_function + shape->function_start[wrapper->function + 1];
    bool calls_it = false;
    IdVec calls = {0};
    for (const NodeId *node = first; node < end; node++) {
        for (NodeId child = *node + 1; child < shape->end[*node]; child = shape->end[child]) {
            FunctionId callee = shape->function[child];
            Str name = str_from(symbols_name(symbols, callee));
            bool is_library = owner_is_library(owners[callee]);
            bool is_it = (is_library || library_wrapped_name(name).len) && is_wrapped(wrapper, name);
            calls_it = calls_it || is_it;
            // Without the C library's debug info, its variants of memset and memcpy have no names.
            bool is_unnamed = symbols_function(symbols, shape->function[child])->kind == FUNCTION_UNRESOLVED;
            bool fills = is_library && wraps_allocator(wrapper) && (is_unnamed || library_fills_memory(name));
            if (is_it || fills)
                vec_push(&calls, child);
        }
    }
    if (calls_it && !*totals)
        *totals = sum_totals(full);
    double all = 0, in_calls = 0;
    for (const NodeId *node = first; calls_it && node < end; node++)
        all += (*totals)[*node];
    for (size_t i = 0; calls_it && i < calls.count; i++)
        in_calls += (*totals)[calls.items[i]];
    vec_free(&calls);
    return calls_it && in_calls >= NEARLY_ALL * all;
}

// Costs alone cannot tell a wrapper from a small function with a costly loop, so its name or its type must agree.
static void find_wrappers(uint8_t *owners, const Symbols *symbols, const FullTree *full) {
    double *totals = NULL;
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        if (!owner_is_user(owners[id]) || owners[id] == OWNER_STATED_USER)
            continue;
        Wrapper wrapper = {id, library_wrapped_name(str_from(symbols_name(symbols, id)))};
        bool may_wrap = wrapper.wrapped.len || (symbols_function(symbols, id)->traits & TRAIT_LIKE_MALLOC);
        if (may_wrap && only_wraps(&wrapper, owners, symbols, full, &totals))
            owners[id] = OWNER_WRAPPER;
    }
    free(totals);
}

// Only words depend on it, so some of the samples are enough.
static bool is_mostly_packaged(const uint8_t *owners, const FullTree *full) {
    const FullTreeSide *side = &full->sides[MAIN_SERIES];
    double packaged = 0, own = 0;
    for (size_t i = 0; i < side->event->count; i += 1 + side->event->count / SAMPLES_FOR_WORDING) {
        NodeId node = side->nodes[i];
        while (node && !owner_is_user(owners[full->shape.function[node]]))
            node = full->shape.parent[node];
        CodeOwner owner = owners[full->shape.function[node]];
        if (owner == OWNER_PACKAGED || owner == OWNER_NOTHING_ELSE)
            packaged += side->event->weights[i];
        else if (owner_is_user(owner))
            own += side->event->weights[i];
    }
    return packaged > own;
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
    return owner == OWNER_DEPENDENCY_PATH || owner == OWNER_DEPENDENCY_NAME || owner == OWNER_DEPENDENCY_MODULE ||
           owner == OWNER_GENERATED || owner == OWNER_BUILT_ELSEWHERE;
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
    find_wrappers(owners->of, profile->symbols, full);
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
    owners->is_packaged = is_mostly_packaged(owners->of, full);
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
