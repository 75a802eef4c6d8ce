#include "core/query/charges.h"

#define LEADING_SHARE 0.2 // A call below this share of its line is not where the line's cost is.

// Weights summed by a key and an id.
typedef struct {
    uint32_t key, id;
    double weight;
} PairSum;

// A node is mostly in one pair only. So a pair is first sought in a slot of its node, and seldom needs hashing.
typedef struct {
    VEC(PairSum) pairs;
    uint32_t *rows; // For each slot, its first pair. Once ranked: for each key, its heaviest.
    IdMap others;
} PairSums;

static void pair_add(PairSums *sums, uint32_t slot, PairSum pair) {
    uint32_t fresh = (uint32_t)sums->pairs.count, row = sums->rows[slot];
    if (row == NO_ID)
        row = sums->rows[slot] = fresh;
    else if (vec_at(&sums->pairs, row)->id != pair.id || sums->pairs.items[row].key != pair.key)
        row = idmap_intern(&sums->others, hash_pair(pair.key, pair.id), fresh);
    if (row == fresh)
        vec_push(&sums->pairs, pair);
    else
        vec_at(&sums->pairs, row)->weight += pair.weight;
}

// Nothing can be added afterwards.
static void pair_rank(PairSums *sums, size_t key_count) {
    free(sums->rows);
    sums->rows = ids_new(key_count);
    for (uint32_t row = 0; row < sums->pairs.count; row++) {
        uint32_t *best = &sums->rows[sums->pairs.items[row].key];
        if (*best == NO_ID || sums->pairs.items[row].weight > sums->pairs.items[*best].weight)
            *best = row;
    }
}

static PairSum pair_heaviest(const PairSums *sums, uint32_t key) {
    return sums->rows[key] == NO_ID ? (PairSum){key, NO_ID, 0} : *vec_at(&sums->pairs, sums->rows[key]);
}

static void pair_free(PairSums *sums) {
    vec_free(&sums->pairs);
    free(sums->rows);
    idmap_free(&sums->others);
}

// What lies at or above a site, of the frames that the transforms have left. All are sites, or NO_ID.
typedef struct {
    uint32_t user; // The innermost of the user's.
    uint32_t call; // The first library frame below that, other than glue.
    uint32_t last; // The innermost of any kind.
} SiteContext;

typedef struct {
    ChargedSites sites;
    const Shape *shape;
    SiteContext *contexts;
    CostlyLines *lines;
    PairSums by_node, by_callee; // Of each line: the user's nodes, and the library functions.
    PairSums rows;               // Of each line: the nodes of its calls into libraries, and the user's for the rest.
} Charging;

static NodeId node_of(const Charging *charging, uint32_t site) {
    return transformed_tree_image(charging->sites.transformed, charges_node(&charging->sites, site));
}

static void find_contexts(Charging *charging) {
    charging->contexts = memory_alloc(charging->sites.tree.count, sizeof(SiteContext));
    charging->contexts[0] = (SiteContext){NO_ID, NO_ID, NO_ID};
    for (uint32_t site = 1; site < charging->sites.tree.count; site++) {
        SiteContext context = charging->contexts[charging->sites.tree.parent[site]];
        if (charges_is_left(&charging->sites, site)) {
            CodeOwner owner = charging->sites.owners[charges_function(&charging->sites, site)];
            if (owner_is_user(owner))
                context = (SiteContext){site, NO_ID, site};
            else if (context.call == NO_ID && owner_is_library(owner) && !owner_is_glue(owner))
                context.call = site;
            context.last = site;
        }
        charging->contexts[site] = context;
    }
}

static void charge_sites(Charging *charging) {
    for (uint32_t site = 1; site < charging->sites.tree.count; site++) {
        SiteContext context = charging->contexts[site];
        double weight = charges_weight(&charging->sites, site);
        if (context.user == NO_ID || weight == 0 ||
            (charging->sites.full->shape.flags[charges_node(&charging->sites, site)] & FRAME_PARALLEL))
            continue;
        uint32_t key = charges_key(&charging->sites, context.user);
        NodeId user = node_of(charging, context.user);
        NodeId call = context.call == NO_ID ? NO_ID : node_of(charging, context.call);
        NodeId row = call == NO_ID ? user : call;
        pair_add(&charging->by_node, user, (PairSum){key, user, weight});
        if (context.call != NO_ID)
            pair_add(&charging->by_callee, key,
                     (PairSum){key, charges_function(&charging->sites, context.call), weight});
        pair_add(&charging->rows, row, (PairSum){key, row, weight});
    }
}

static int compare_lines(const void *left, const void *right, void *name_ranks) {
    const CostlyLine *a = left, *b = right;
    const uint32_t *ranks = name_ranks;
    if (a->total != b->total)
        return COMPARE(b->total, a->total);
    return a->function != b->function ? COMPARE(ranks[a->function], ranks[b->function]) : COMPARE(a->place, b->place);
}

static CostlyLine describe_line(const Charging *charging, uint32_t key) {
    const Shape *shape = charging->shape;
    PairSum user = pair_heaviest(&charging->by_node, key), row = pair_heaviest(&charging->rows, key);
    PairSum callee = pair_heaviest(&charging->by_callee, key);
    return (CostlyLine){.place = key < charging->sites.place_count ? key : 0,
                        .function = shape->function[user.id],
                        .calls = callee.id,
                        .in_calls = callee.weight,
                        .node = row.weight >= LEADING_SHARE * user.weight ? row.id : user.id};
}

static void list_lines(Charging *charging, size_t key_count) {
    CostlyLines *lines = charging->lines;
    uint32_t *row_of = ids_new(key_count);
    for (size_t i = 0; i < charging->by_node.pairs.count; i++) {
        PairSum pair = charging->by_node.pairs.items[i];
        if (row_of[pair.key] == NO_ID) {
            row_of[pair.key] = (uint32_t)lines->costly.count;
            vec_push(&lines->costly, describe_line(charging, pair.key));
        }
        lines->costly.items[row_of[pair.key]].total += pair.weight;
        lines->costly.items[row_of[pair.key]].contexts++;
    }
    for (size_t i = 0; i < charging->by_callee.pairs.count; i++) {
        PairSum pair = charging->by_callee.pairs.items[i];
        lines->costly.items[row_of[pair.key]].in_libraries += pair.weight;
    }
    free(row_of);
    if (lines->costly.count)
        qsort_r(lines->costly.items, lines->costly.count, sizeof(CostlyLine), compare_lines,
                (void *)charging->sites.full->name_ranks);
    lines->rank_of = ids_new(charging->sites.place_count);
    for (uint32_t rank = 0; rank < lines->costly.count; rank++)
        if (lines->costly.items[rank].place)
            lines->rank_of[lines->costly.items[rank].place] = rank;
}

static void find_own_lines(Charging *charging) {
    double *most = memory_zeroed(charging->shape->count, sizeof *most);
    for (size_t i = 0; i < charging->by_node.pairs.count; i++) {
        PairSum pair = charging->by_node.pairs.items[i];
        if (pair.key < charging->sites.place_count && pair.weight > most[pair.id]) {
            most[pair.id] = pair.weight;
            charging->lines->nodes[pair.id].own = pair.key;
        }
    }
    free(most);
}

// The site that makes a site's call, if that is of its node's parent; otherwise NO_ID.
static uint32_t calling_site(const Charging *charging, uint32_t site, NodeId node) {
    SiteContext above = charging->contexts[charging->sites.tree.parent[site]];
    NodeId parent = charging->shape->parent[node];
    if (above.last != NO_ID && node_of(charging, above.last) == parent)
        return above.last;
    return above.user != NO_ID && node_of(charging, above.user) == parent ? above.user : NO_ID;
}

// Children come after their parents, so one pass from the end has each site's total in time. Samples that go on into
// the user's code are no part of a folded library's rows, so those have a total of their own.
static void find_calling_lines(Charging *charging) {
    struct {
        double all, library;
    } *totals = memory_zeroed(charging->sites.tree.count, sizeof *totals);
    PairSums calls = {.rows = ids_new(charging->shape->count)};
    for (uint32_t site = charging->sites.tree.count; site-- > 1;) {
        double own = charges_weight(&charging->sites, site);
        double all = totals[site].all + own, library = totals[site].library + own;
        NodeId node = all > 0 ? node_of(charging, site) : NO_ID;
        totals[charging->sites.tree.parent[site]].all += all;
        totals[charging->sites.tree.parent[site]].library += charging->contexts[site].user == site ? 0 : library;
        uint32_t caller = node == NO_ID ? NO_ID : calling_site(charging, site, node);
        double weight = transformed_tree_role(charging->sites.transformed, node) == FOLD_PLAIN ? all : library;
        if (caller != NO_ID && charges_place(&charging->sites, caller))
            pair_add(&calls, node, (PairSum){node, charges_place(&charging->sites, caller), weight});
    }
    pair_rank(&calls, charging->shape->count);
    for (uint32_t row = 0; row < calls.pairs.count; row++) {
        PairSum pair = calls.pairs.items[row], heaviest = pair_heaviest(&calls, pair.key);
        NodeLines *node = &charging->lines->nodes[pair.key];
        node->called_at = heaviest.id;
        if (pair.id != heaviest.id && pair.weight >= heaviest.weight / 20)
            node->called_elsewhere_too = true;
    }
    pair_free(&calls);
    free(totals);
}

ChargedSites charges_sites(const Symbols *symbols, const FullTree *full, const SampleSums *sums,
                           const TransformedTree *transformed, const Owners *owners) {
    ChargedSites sites = {full, transformed, full->sites, sums->at_sites, .owners = owners->of};
    if (!full->sites.count) {
        sites.tree = (SiteTree){.count = full->shape.count, .parent = full->shape.parent};
        sites.weights = sums->series[MAIN_SERIES].own.self;
    }
    sites.place_count = (uint32_t)MAX(full->places.count, 1);
    sites.key_count = sites.place_count + (uint32_t)symbols->functions.count;
    return sites;
}

CostlyLines *charges_find(const Symbols *symbols, const FullTree *full, const SampleSums *sums,
                          const TransformedTree *transformed, const Owners *owners) {
    const Shape *shape = transformed ? &transformed->shape : &full->shape;
    ChargedSites sites = charges_sites(symbols, full, sums, transformed, owners);
    size_t key_count = sites.key_count;
    Charging charging = {
        .sites = sites,
        .shape = shape,
        .lines = memory_zeroed(1, sizeof(CostlyLines)),
        .by_node.rows = ids_new(shape->count),
        .by_callee.rows = ids_new(key_count),
        .rows.rows = ids_new(shape->count),
    };
    find_contexts(&charging);
    charge_sites(&charging);
    pair_rank(&charging.by_node, key_count);
    pair_rank(&charging.by_callee, key_count);
    pair_rank(&charging.rows, key_count);
    list_lines(&charging, key_count);
    if (full->sites.count) {
        charging.lines->nodes = memory_zeroed(shape->count, sizeof(NodeLines));
        find_own_lines(&charging);
        find_calling_lines(&charging);
    }
    free(charging.contexts);
    pair_free(&charging.by_node);
    pair_free(&charging.by_callee);
    pair_free(&charging.rows);
    return charging.lines;
}

void charges_find_waits(CostlyLines *lines, const Symbols *symbols, const TransformedTree *folded,
                        const Weights *weights) {
    const Shape *shape = &folded->shape;
    lines->wait_of = memory_zeroed(shape->count, 1);
    for (NodeId call = 1; call < shape->count; call++) {
        if (folded->marks[call].role != FOLD_CALL)
            continue;
        double sums[WAIT_KIND_COUNT] = {0};
        for (NodeId node = call + 1; node < shape->end[call]; node++)
            sums[symbols_function(symbols, shape->function[node])->wait] += weights->self[node];
        for (WaitKind kind = WAIT_CPU_QUEUE; kind < WAIT_KIND_COUNT; kind++)
            if (sums[kind] > weights->total[call] / 2)
                lines->wait_of[call] = (uint8_t)kind;
    }
}

void charges_free(CostlyLines *lines) {
    if (!lines)
        return;
    vec_free(&lines->costly);
    free(lines->nodes);
    free(lines->wait_of);
    free(lines->rank_of);
    free(lines);
}
