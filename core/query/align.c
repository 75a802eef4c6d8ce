#include "core/query/align.h"

#include "core/model/name_parts.h"

enum {
    IN_BEFORE = 1,
    IN_AFTER = 2
};

typedef struct {
    const Symbols *symbols;
    uint8_t *sides; // For each function.
    StrId *stems;   // For each function: what is left of its name, in `pool`.
    StrPool pool;
    FunctionId *alias;
} Alignment;

static void mark_side(const Profile *profile, EventId id, uint8_t side, uint8_t *sides) {
    const Recording *recording = profile->recording;
    const Symbols *symbols = profile->symbols;
    const Event *event = &recording->events.items[id];
    bool *seen = memory_zeroed(recording->stacks.count, sizeof *seen);
    for (size_t i = 0; i < event->count; i++) {
        if (event->thread[i] != NO_ID) {
            sides[symbols->threads[event->thread[i]].process] |= side;
            sides[symbols->threads[event->thread[i]].thread] |= side;
        }
        for (StackId at = event->stack[i]; at != NO_ID && !seen[at]; at = recording->stacks.items[at].parent) {
            seen[at] = true;
            FrameRun run = symbols->runs[recording->stacks.items[at].location];
            for (uint32_t frame = run.first; frame < run.first + run.count; frame++)
                sides[symbols->frames.items[frame].function] |= side;
        }
    }
    free(seen);
}

// A thread's name ends in its id, which no two runs share.
static Str stem_of(const Symbols *symbols, const Function *function) {
    Str name = strpool_str(&symbols->strings, function->name);
    if (function->kind == FUNCTION_THREAD)
        return str_slice(name, 0, str_find_last_char(name, ' '));
    return name_without_build_suffix(name);
}

static void join(Alignment *alignment, FunctionId function, FunctionId leader) {
    alignment->alias[function] = leader;
    alignment->sides[leader] |= alignment->sides[function];
}

// Clones of one function in one module are one function.
static void merge_clones(Alignment *alignment) {
    IdMap leaders = {0};
    for (FunctionId id = (FunctionId)alignment->symbols->functions.count; id-- > 0;) {
        const Function *function = symbols_function(alignment->symbols, id);
        if (function->kind == FUNCTION_CODE && alignment->sides[id])
            join(alignment, id, idmap_intern(&leaders, hash_pair(alignment->stems[id], function->module), id));
    }
    idmap_free(&leaders);
}

static bool is_unpaired(const Alignment *alignment, FunctionId id, uint8_t side) {
    return alignment->alias[id] == id && alignment->sides[id] == side;
}

// A function that only one side has is paired with one of the same name that only the other has, in another module.
// An address is no name, so unresolved code is never paired.
static void pair_by_name(Alignment *alignment) {
    const Symbols *symbols = alignment->symbols;
    IdMap heads = {0};
    FunctionId none = (FunctionId)symbols->functions.count, *next = ids_new(none);
    for (FunctionId id = none; id-- > 0;) {
        FunctionKind kind = symbols_function(symbols, id)->kind;
        if (is_unpaired(alignment, id, IN_AFTER) && kind != FUNCTION_UNRESOLVED) {
            next[id] = idmap_get(&heads, hash_pair(alignment->stems[id], kind));
            idmap_set(&heads, hash_pair(alignment->stems[id], kind), id);
        }
    }
    for (FunctionId id = 0; id < none; id++) {
        uint64_t key = hash_pair(alignment->stems[id], symbols_function(symbols, id)->kind);
        FunctionId partner = idmap_get(&heads, key);
        if (is_unpaired(alignment, id, IN_BEFORE) && partner < none) {
            join(alignment, id, partner);
            idmap_set(&heads, key, MIN(next[partner], none));
        }
    }
    free(next);
    idmap_free(&heads);
}

static FunctionId only_unpaired(const Alignment *alignment, FunctionKind kind, uint8_t side) {
    FunctionId found = NO_ID;
    for (FunctionId id = 0; id < alignment->symbols->functions.count; id++) {
        if (symbols_function(alignment->symbols, id)->kind != kind || !is_unpaired(alignment, id, side))
            continue;
        if (found != NO_ID)
            return NO_ID;
        found = id;
    }
    return found;
}

// Two builds of a program often have two names, such as app-old and app-new.
static void pair_renamed(Alignment *alignment, FunctionKind kind) {
    FunctionId before = only_unpaired(alignment, kind, IN_BEFORE), after = only_unpaired(alignment, kind, IN_AFTER);
    if (before != NO_ID && after != NO_ID)
        join(alignment, before, after);
}

FunctionId *align_functions(const Profile *profile, EventId before, EventId after) {
    const Symbols *symbols = profile->symbols;
    size_t count = symbols->functions.count;
    Alignment alignment = {
        .symbols = symbols, .sides = memory_zeroed(count, 1), .stems = ids_new(count), .alias = ids_new(count)};
    mark_side(profile, before, IN_BEFORE, alignment.sides);
    mark_side(profile, after, IN_AFTER, alignment.sides);
    for (FunctionId id = 0; id < count; id++) {
        alignment.alias[id] = id;
        alignment.stems[id] = strpool_add(&alignment.pool, stem_of(symbols, symbols_function(symbols, id)));
    }
    merge_clones(&alignment);
    pair_by_name(&alignment);
    pair_renamed(&alignment, FUNCTION_PROCESS);
    pair_renamed(&alignment, FUNCTION_THREAD);
    for (FunctionId id = 0; id < count; id++)
        alignment.alias[id] = alignment.alias[alignment.alias[id]];
    free(alignment.sides);
    free(alignment.stems);
    strpool_free(&alignment.pool);
    return alignment.alias;
}
