#include "core/query/full_tree.h"

#include "core/model/library_names.h"
#include "core/model/wait_names.h"
#include "core/query/align.h"
#include "core/query/idle_waits.h"

// A stack gets draft nodes under each heading (process or thread) that it occurs in. Most occur in one, which
// `placements` holds; `elsewhere` has the rest.
typedef struct {
    NodeId heading, node;
} Placement;

typedef struct {
    const Recording *recording;
    const Symbols *symbols;
    const Query *query;
    FunctionId *alias; // For each function, or NULL.
    Draft draft;
    PlaceId *frame_places; // For each frame. NULL unless sites are wanted.
    IdVec *places;         // For each draft node, likewise.
    NodeId *headings;      // For each function.
    Placement *placements; // For each stack.
    IdMap elsewhere;
    uint8_t *states; // For each stack.
    IdVec unplaced;
    WaitNamer waits;
} Drafting;

static NodeId add_node(Drafting *drafting, NodeId parent, FunctionId function, unsigned flags) {
    vec_push(&drafting->draft,
             (DraftNode){parent, drafting->alias ? drafting->alias[function] : function, (uint8_t)flags});
    if (drafting->frame_places)
        vec_push(drafting->places, 0);
    return (NodeId)drafting->draft.count - 1;
}

static NodeId heading_of(Drafting *drafting, ThreadId thread) {
    if (thread == NO_ID)
        return 0;
    FunctionId function = query_heading(drafting->query, drafting->symbols->threads[thread]);
    if (drafting->headings[function] == NO_ID)
        drafting->headings[function] = add_node(drafting, 0, function, 0);
    return drafting->headings[function];
}

static NodeId find_placed(const Drafting *drafting, NodeId heading, StackId stack) {
    Placement placement = drafting->placements[stack];
    if (placement.heading == heading || placement.heading == NO_ID)
        return placement.node;
    return idmap_get(&drafting->elsewhere, hash_pair(heading, stack));
}

static NodeId remember_placed(Drafting *drafting, NodeId heading, StackId stack, NodeId node) {
    if (drafting->placements[stack].heading == NO_ID)
        drafting->placements[stack] = (Placement){heading, node};
    else
        idmap_set(&drafting->elsewhere, hash_pair(heading, stack), node);
    return node;
}

static NodeId add_frames(Drafting *drafting, NodeId heading, NodeId parent, StackId stack) {
    FrameRun run = drafting->symbols->runs[drafting->recording->stacks.items[stack].location];
    for (uint32_t i = 0; i < run.count; i++) {
        const Frame *frame = &drafting->symbols->frames.items[run.first + i];
        FunctionId group =
            drafting->query->group_unnamed ? symbols_function(drafting->symbols, frame->function)->group : 0;
        if (group && drafting->draft.items[parent].function == group)
            continue;
        if (!drafting->query->inlines && (frame->flags & FRAME_INLINED) && parent != heading)
            continue;
        parent = add_node(drafting, parent, group ? group : frame->function, frame->flags);
        if (drafting->frame_places)
            vec_last(drafting->places) = drafting->frame_places[run.first + i];
    }
    return remember_placed(drafting, heading, stack, parent);
}

static NodeId place_stack(Drafting *drafting, NodeId heading, StackId stack) {
    NodeId node = NO_ID;
    for (; stack != NO_ID; stack = drafting->recording->stacks.items[stack].parent) {
        node = find_placed(drafting, heading, stack);
        if (node != NO_ID)
            break;
        vec_push(&drafting->unplaced, stack);
    }
    if (stack == NO_ID)
        node = heading;
    while (drafting->unplaced.count)
        node = add_frames(drafting, heading, node, vec_pop(&drafting->unplaced));
    return node;
}

// A wait's row takes the place of the scheduler's frames.
static NodeId place_wait(Drafting *drafting, NodeId heading, StackId stack) {
    NodeId node = find_placed(drafting, heading, stack);
    if (node != NO_ID)
        return node;
    WaitEnd end = wait_namer_end(&drafting->waits, stack);
    node = place_stack(drafting, heading, end.caller);
    if (end.kind == WAIT_NONE)
        return node;
    const Location *row = &drafting->recording->locations.items[drafting->recording->stacks.items[stack].location];
    node = add_node(drafting, node, drafting->symbols->wait_rows[end.kind], row->flags & FRAME_JOINED);
    return remember_placed(drafting, heading, stack, node);
}

static uint8_t *find_states(const Recording *recording, const Symbols *symbols) {
    uint8_t *states = memory_alloc(recording->stacks.count, 1);
    for (StackId id = 0; id < recording->stacks.count; id++) {
        Stack stack = recording->stacks.items[id];
        const Frame *frame = &symbols->frames.items[symbols->runs[stack.location].first];
        const Function *function = symbols_function(symbols, frame->function);
        FunctionKind kind = function->kind;
        unsigned state = stack.parent == NO_ID ? 0 : states[stack.parent] & ~(unsigned)(STACK_UNNAMED | STACK_SUSPECT);
        state |= function->cause == CAUSE_UNVERIFIED_BINARY ? STACK_SUSPECT : 0;
        state |= kind == FUNCTION_UNRESOLVED ? STACK_UNNAMED : 0;
        state |= kind == FUNCTION_BROKEN ? STACK_UNNAMED | STACK_BROKEN : 0;
        state |= frame->flags & FRAME_JOINED ? STACK_JOINED : 0;
        state |= frame->flags & FRAME_PARALLEL ? STACK_PARALLEL : 0;
        state |= frame->flags & FRAME_INFERRED ? STACK_INFERRED : 0;
        states[id] = (uint8_t)state;
    }
    return states;
}

static bool draft_side(Drafting *drafting, FullTreeSide *side, EventId id, Progress *progress) {
    const Event *event = side->event = &drafting->recording->events.items[id];
    side->nodes = memory_alloc(event->count, sizeof *side->nodes);
    side->states = memory_alloc(event->count, 1);
    bool has_headings = drafting->query->by != BY_NONE && event_traits(event)->has_threads;
    progress_begin(progress, "Building the tree", event->count);
    for (size_t i = 0; i < event->count; i++) {
        if (i % 16384 == 0 && !progress_set(progress, i))
            return false;
        NodeId heading = has_headings ? heading_of(drafting, event->thread[i]) : 0;
        side->nodes[i] = event_traits(event)->has_waits ? place_wait(drafting, heading, event->stack[i])
                                                        : place_stack(drafting, heading, event->stack[i]);
        side->states[i] = drafting->states[event->stack[i]];
    }
    side->idle = event_traits(event)->has_waits ? idle_waits_find(drafting->waits.profile, event) : NULL;
    for (size_t i = 0; side->idle && i < event->count; i++)
        side->idle_weight += side->idle[i] ? event->weights[i] : 0;
    return true;
}

// An optimiser can leave a library's line in a function without saying what was inlined there.
static bool is_stray_line(const Symbols *symbols, const Frame *frame) {
    const Function *function = symbols_function(symbols, frame->function);
    if (!function->has_definition || frame->file == function->file)
        return false;
    return library_by_source(strpool_str(&symbols->strings, frame->file)) !=
           library_by_source(strpool_str(&symbols->strings, function->file));
}

// Returns the place of each frame, or NULL if none has a line.
static PlaceId *find_places(FullTree *full, const Symbols *symbols) {
    PlaceId *places = memory_zeroed(symbols->frames.count, sizeof *places);
    IdMap known = {0};
    vec_push(&full->places, (SourcePlace){0});
    for (size_t i = 0; i < symbols->frames.count; i++) {
        const Frame *frame = &symbols->frames.items[i];
        if (frame->file && frame->line && !is_stray_line(symbols, frame))
            places[i] = idmap_intern(&known, hash_pair(frame->file, frame->line), (PlaceId)full->places.count);
        if (places[i] == full->places.count)
            vec_push(&full->places, (SourcePlace){frame->file, frame->line});
    }
    idmap_free(&known);
    if (full->places.count > 1)
        return places;
    vec_free(&full->places);
    free(places);
    return NULL;
}

// The sites are the nodes of the draft. This takes over their places and their nodes in the shape.
static void keep_sites(FullTree *full, const Draft *draft, PlaceId *places, NodeId *nodes, size_t side_count) {
    full->sites = (SiteTree){(uint32_t)draft->count, memory_alloc(draft->count, sizeof(uint32_t)), nodes, places};
    for (size_t i = 0; i < draft->count; i++)
        full->sites.parent[i] = draft->items[i].parent;
    for (FullTreeSide *side = full->sides; side < full->sides + side_count; side++) {
        side->sites = memory_alloc(side->event->count, sizeof *side->sites);
        memcpy(side->sites, side->nodes, side->event->count * sizeof *side->sites);
    }
}

static bool draft_sides(FullTree *full, Draft *draft, IdVec *places, const Profile *profile, const Query *query,
                        Progress *progress) {
    const Recording *recording = profile->recording;
    Drafting drafting = {.recording = recording,
                         .symbols = profile->symbols,
                         .query = query,
                         .frame_places = query->lines ? find_places(full, profile->symbols) : NULL,
                         .places = places,
                         .waits.profile = profile,
                         .headings = ids_new(profile->symbols->functions.count),
                         .placements = memory_alloc(recording->stacks.count, sizeof(Placement)),
                         .states = find_states(recording, profile->symbols)};
    memset(drafting.placements, 0xff, recording->stacks.count * sizeof(Placement));
    if (query->baseline != NO_ID)
        drafting.alias = full->alias = align_functions(profile, query->baseline, query->event);
    add_node(&drafting, NO_ID, FUNCTION_ROOT, 0);
    SeriesPlan plans[MOST_SERIES];
    size_t count = query_plan_series(query, recording, plans);
    bool done = true;
    for (size_t i = 0; done && i < count; i++)
        done = draft_side(&drafting, &full->sides[i], plans[i].event, progress);
    *draft = drafting.draft;
    free(drafting.frame_places);
    free(drafting.headings);
    free(drafting.placements);
    free(drafting.states);
    idmap_free(&drafting.elsewhere);
    vec_free(&drafting.unplaced);
    wait_namer_free(&drafting.waits);
    return done;
}

static int compare_names(const void *left, const void *right, void *symbols) {
    FunctionId a = *(const FunctionId *)left, b = *(const FunctionId *)right;
    int order = strcmp(symbols_name(symbols, a), symbols_name(symbols, b));
    if (!order)
        order = strcmp(symbols_module(symbols, a), symbols_module(symbols, b));
    return order ? order : COMPARE(a, b);
}

static uint32_t *rank_names(Symbols *symbols) {
    size_t count = symbols->functions.count;
    uint32_t *order = ids_new(count), *ranks = ids_new(count);
    for (FunctionId id = 0; id < count; id++)
        order[id] = id;
    qsort_r(order, count, sizeof *order, compare_names, symbols);
    for (uint32_t rank = 0; rank < count; rank++)
        ranks[order[rank]] = rank;
    free(order);
    return ranks;
}

FullTree *full_tree_build(const Profile *profile, const Query *query, Progress *progress) {
    FullTree *full = memory_zeroed(1, sizeof *full);
    full->references = 1;
    Draft draft;
    IdVec places = {0};
    if (!draft_sides(full, &draft, &places, profile, query, progress)) {
        vec_free(&places);
        vec_free(&draft);
        full_tree_release(full);
        return NULL;
    }
    NodeId *map = shape_from_draft(&full->shape, &draft, profile->symbols->functions.count);
    if (places.count)
        keep_sites(full, &draft, places.items, map, query->baseline == NO_ID ? 1 : 2);
    vec_free(&draft);
    for (FullTreeSide *side = full->sides; side < full->sides + MOST_SERIES && side->event; side++)
        for (size_t i = 0; i < side->event->count; i++)
            side->nodes[i] = map[side->nodes[i]];
    if (!places.count)
        free(map);
    full->name_ranks = rank_names(profile->symbols);
    return full;
}

bool full_tree_is_shared(const Query *a, const Query *b) {
    return a->event == b->event && a->baseline == b->baseline && a->beside == b->beside &&
           a->adds_cpu_time == b->adds_cpu_time && a->by == b->by && a->inlines == b->inlines &&
           a->group_unnamed == b->group_unnamed && a->lines == b->lines;
}

FullTree *full_tree_retain(FullTree *full) {
    atomic_fetch_add(&full->references, 1);
    return full;
}

void full_tree_release(FullTree *full) {
    if (!full || atomic_fetch_sub(&full->references, 1) != 1)
        return;
    shape_free(&full->shape);
    free(full->name_ranks);
    free(full->alias);
    free(full->sites.parent);
    free(full->sites.node);
    free(full->sites.place);
    vec_free(&full->places);
    for (size_t i = 0; i < MOST_SERIES; i++) {
        free(full->sides[i].nodes);
        free(full->sides[i].sites);
        free(full->sides[i].states);
        free(full->sides[i].idle);
    }
    free(full);
}
