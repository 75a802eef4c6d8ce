#include "loaders/formats/callgrind/call_graph.h"

#include <math.h>

// A graph has exponentially many paths. One that costs less than this part of the whole is joined with the costliest
// path through the same call, so the stacks grow with the size of the graph.
#define SMALLEST_PATH 1e-4
// Costs of calls and of their callees may differ by this much without a caller being missing.
#define ROUNDING 1e-3

// One way in which a function is reached.
typedef struct {
    StackId callers;
    double share; // Of the function's cost.
    uint64_t calls;
    bool inferred;
    double unplaced; // Own cost that has not been given to a line yet.
} GraphPath;

typedef struct {
    uint32_t first_row, first_call_in; // Lists, through next_row and next_call_in.
    uint32_t rank;                     // Callers come first, but for the calls that close a cycle.
    uint32_t cycle;                    // Functions that can reach each other have the same.
    double own, total, root_cost;
    uint32_t only_caller;
    bool is_ambiguous; // It is reached through several chains of functions.
    VEC(GraphPath) paths;
} GraphNode;

typedef struct {
    uint32_t row;
    double cost;
} GraphLine;

typedef struct {
    const CostGraph *graph;
    const GraphCosts *costs;
    Builder *builder;
    Sample sample;
    EventId event;
    GraphNode *nodes;
    uint32_t *next_row, *next_call_in;
    double *flow; // For each call: the part of its callee's total that it gets.
    IdVec order;  // By rank.
    VEC(GraphLine) lines;
    double smallest;
} Unfolding;

uint32_t call_graph_row(CostGraph *graph, uint32_t function, uint32_t callee, GraphPlace place) {
    uint64_t hash = hash_mix(hash_u64(hash_pair(function, callee)), hash_pair(place.file, place.line));
    HashProbe probe = hashindex_probe(&graph->row_index, hash);
    for (uint32_t id; hashindex_next(&graph->row_index, &probe, &id);) {
        const GraphRow *row = &graph->rows.items[id];
        if (row->function == function && row->callee == callee && row->place.file == place.file &&
            row->place.line == place.line)
            return id;
    }
    uint32_t id = (uint32_t)graph->rows.count;
    hashindex_add(&graph->row_index, hash, id);
    vec_push(&graph->rows, (GraphRow){function, callee, place, 0});
    return id;
}

void call_graph_free(CostGraph *graph) {
    vec_free(&graph->functions);
    vec_free(&graph->rows);
    hashindex_free(&graph->row_index);
}

static double row_cost(const Unfolding *unfolding, uint32_t row) {
    return row < unfolding->costs->count ? unfolding->costs->items[row] : 0;
}

// The shape of the graph

static double link_rows(Unfolding *unfolding) {
    const CostGraph *graph = unfolding->graph;
    for (size_t i = 0; i < graph->functions.count; i++)
        unfolding->nodes[i] = (GraphNode){NO_ID, NO_ID, .rank = NO_ID, .cycle = NO_ID, .only_caller = NO_ID};
    double whole = 0;
    for (uint32_t id = (uint32_t)graph->rows.count; id-- > 0;) {
        const GraphRow *row = &graph->rows.items[id];
        GraphNode *node = &unfolding->nodes[row->function];
        unfolding->next_row[id] = node->first_row;
        node->first_row = id;
        if (row->callee == NO_ID) {
            node->own += row_cost(unfolding, id);
            whole += row_cost(unfolding, id);
        } else {
            unfolding->next_call_in[id] = unfolding->nodes[row->callee].first_call_in;
            unfolding->nodes[row->callee].first_call_in = id;
        }
    }
    return whole;
}

// Depth first. A function gets the highest free rank once all that it calls have theirs.
static void rank_from(Unfolding *unfolding, uint32_t start, uint32_t *next_rows, bool *seen, uint32_t *free_ranks) {
    IdVec path = {0};
    seen[start] = true;
    next_rows[start] = unfolding->nodes[start].first_row;
    vec_push(&path, start);
    while (path.count) {
        uint32_t function = vec_last(&path), row = next_rows[function];
        if (row == NO_ID) {
            unfolding->nodes[function].rank = --*free_ranks;
            unfolding->order.items[*free_ranks] = vec_pop(&path);
            continue;
        }
        next_rows[function] = unfolding->next_row[row];
        uint32_t callee = unfolding->graph->rows.items[row].callee;
        if (callee != NO_ID && !seen[callee]) {
            seen[callee] = true;
            next_rows[callee] = unfolding->nodes[callee].first_row;
            vec_push(&path, callee);
        }
    }
    vec_free(&path);
}

static void rank_functions(Unfolding *unfolding) {
    uint32_t count = (uint32_t)unfolding->graph->functions.count, free_ranks = count;
    uint32_t *next_rows = ids_new(count);
    bool *seen = memory_zeroed(count, sizeof *seen);
    vec_reserve(&unfolding->order, count);
    unfolding->order.count = count;
    for (int takes_called = 0; takes_called < 2; takes_called++)
        for (uint32_t function = 0; function < count; function++)
            if (!seen[function] && (takes_called || unfolding->nodes[function].first_call_in == NO_ID))
                rank_from(unfolding, function, next_rows, seen, &free_ranks);
    free(next_rows);
    free(seen);
}

// Kosaraju's method: in the order of rank, the unclaimed functions that can reach one form a cycle with it.
static void find_cycles(Unfolding *unfolding) {
    IdVec pending = {0};
    for (size_t rank = 0; rank < unfolding->order.count; rank++) {
        vec_push(&pending, unfolding->order.items[rank]);
        while (pending.count) {
            GraphNode *node = &unfolding->nodes[vec_pop(&pending)];
            if (node->cycle != NO_ID)
                continue;
            node->cycle = (uint32_t)rank;
            for (uint32_t row = node->first_call_in; row != NO_ID; row = unfolding->next_call_in[row])
                vec_push(&pending, unfolding->graph->rows.items[row].function);
        }
    }
    vec_free(&pending);
}

// The cost of each call

typedef enum {
    CALL_FROM_OUTSIDE,
    CALL_WITHIN_CYCLE, // Its cost may hold itself many times over.
    CALL_CLOSING_CYCLE,
    CALL_KINDS
} CallKind;

static CallKind call_kind(const Unfolding *unfolding, uint32_t id) {
    const GraphRow *row = &unfolding->graph->rows.items[id];
    const GraphNode *caller = &unfolding->nodes[row->function], *callee = &unfolding->nodes[row->callee];
    if (caller->cycle != callee->cycle)
        return CALL_FROM_OUTSIDE;
    return caller->rank < callee->rank ? CALL_WITHIN_CYCLE : CALL_CLOSING_CYCLE;
}

// Calls from outside a cycle have exact costs and are served first. The calls within it share what is left.
static void divide_among_callers(Unfolding *unfolding, GraphNode *node, double stated_total) {
    double stated[CALL_KINDS] = {0};
    uint32_t calls[CALL_KINDS] = {0};
    for (uint32_t row = node->first_call_in; row != NO_ID; row = unfolding->next_call_in[row]) {
        stated[call_kind(unfolding, row)] += row_cost(unfolding, row);
        calls[call_kind(unfolding, row)]++;
    }
    double served[CALL_KINDS] = {[CALL_FROM_OUTSIDE] = node->total};
    bool lacks_caller = !calls[CALL_CLOSING_CYCLE] && stated[CALL_FROM_OUTSIDE] < stated_total * (1 - ROUNDING);
    if (calls[CALL_WITHIN_CYCLE] || lacks_caller || !calls[CALL_FROM_OUTSIDE]) {
        served[CALL_FROM_OUTSIDE] = MIN(stated[CALL_FROM_OUTSIDE], node->total);
        *(calls[CALL_WITHIN_CYCLE] ? &served[CALL_WITHIN_CYCLE] : &node->root_cost) =
            node->total - served[CALL_FROM_OUTSIDE];
    }
    for (uint32_t row = node->first_call_in; row != NO_ID; row = unfolding->next_call_in[row]) {
        CallKind kind = call_kind(unfolding, row);
        unfolding->flow[row] =
            served[kind] * (stated[kind] > 0 ? row_cost(unfolding, row) / stated[kind] : 1.0 / calls[kind]);
    }
}

static void find_flows(Unfolding *unfolding) {
    for (size_t rank = unfolding->order.count; rank-- > 0;) {
        GraphNode *node = &unfolding->nodes[unfolding->order.items[rank]];
        double stated_total = 0;
        node->total = node->own;
        for (uint32_t row = node->first_row; row != NO_ID; row = unfolding->next_row[row]) {
            stated_total += row_cost(unfolding, row);
            node->total += unfolding->flow[row];
        }
        divide_among_callers(unfolding, node, stated_total);
    }
}

// Stacks

static StackId add_frame(Unfolding *unfolding, uint32_t function, const GraphPath *path, const GraphPlace *place) {
    Location location = unfolding->graph->functions.items[function];
    if (place && place->file) {
        location.file = place->file;
        location.line = place->line;
    }
    location.flags |= path->inferred ? FRAME_INFERRED : 0;
    return builder_stack(unfolding->builder, path->callers, builder_location(unfolding->builder, &location));
}

// The path's calls count in its first sample.
static void add_sample(Unfolding *unfolding, uint32_t function, GraphPath *path, const GraphPlace *place, double cost) {
    if (cost <= 0 && !path->calls)
        return;
    unfolding->sample.stack = add_frame(unfolding, function, path, place);
    unfolding->sample.weight = cost;
    unfolding->sample.calls = path->calls;
    builder_sample(unfolding->builder, unfolding->event, &unfolding->sample);
    path->calls = 0;
}

// Divides a whole number by shares that add up to one, so that the parts are whole and add up too.
typedef struct {
    double whole, shares, given;
} Division;

static double take_part(Division *division, double share, bool is_last) {
    division->shares += share;
    double until = is_last ? division->whole : MIN(round(division->whole * division->shares), division->whole);
    double part = until - division->given;
    division->given = until;
    return part;
}

static int compare_lines(const void *a, const void *b) {
    const GraphLine *left = a, *right = b;
    return left->cost != right->cost ? COMPARE(right->cost, left->cost) : COMPARE(left->row, right->row);
}

static void add_line_cost(Unfolding *unfolding, GraphPath *path, GraphLine *line, double cost) {
    const GraphRow *row = &unfolding->graph->rows.items[line->row];
    add_sample(unfolding, row->function, path, &row->place, cost);
    line->cost -= cost;
    path->unplaced -= cost;
}

// Each path gets its share of each line, where that is worth a row. The crumbs are then paired off, which keeps the
// sums of both paths and lines without a row for every pair.
static void add_own_costs(Unfolding *unfolding, uint32_t function) {
    GraphNode *node = &unfolding->nodes[function];
    unfolding->lines.count = 0;
    for (uint32_t row = node->first_row; row != NO_ID; row = unfolding->next_row[row])
        if (unfolding->graph->rows.items[row].callee == NO_ID && row_cost(unfolding, row) > 0)
            vec_push(&unfolding->lines, (GraphLine){row, row_cost(unfolding, row)});
    vec_sort(&unfolding->lines, compare_lines);
    GraphLine *lines = unfolding->lines.items;
    Division own = {.whole = node->own};
    for (size_t i = 0; i < node->paths.count; i++) {
        GraphPath *path = &node->paths.items[i];
        path->unplaced = take_part(&own, path->share, i + 1 == node->paths.count);
        for (size_t l = 0; l < unfolding->lines.count; l++) {
            double part = floor(row_cost(unfolding, lines[l].row) * path->share);
            if (part < MAX(unfolding->smallest / 10, 1))
                break;
            add_line_cost(unfolding, path, &lines[l], MIN(part, MIN(lines[l].cost, path->unplaced)));
        }
    }
    for (size_t i = 0, l = 0; i < node->paths.count; i++) {
        GraphPath *path = &node->paths.items[i];
        while (path->unplaced > 0 && l < unfolding->lines.count) {
            add_line_cost(unfolding, path, &lines[l], MIN(lines[l].cost, path->unplaced));
            if (lines[l].cost <= 0)
                l++;
        }
        add_sample(unfolding, function, path, NULL, 0);
    }
}

// Extends the caller's paths, of which the first is the costliest, by one call.
static void follow_call(Unfolding *unfolding, uint32_t id) {
    const GraphRow *row = &unfolding->graph->rows.items[id];
    const GraphNode *caller = &unfolding->nodes[row->function];
    GraphNode *callee = &unfolding->nodes[row->callee];
    CallKind kind = call_kind(unfolding, id);
    size_t count = 1;
    double kept = 0;
    for (; count < caller->paths.count && caller->paths.items[count].share * unfolding->flow[id] > unfolding->smallest;
         count++)
        kept += caller->paths.items[count].share;
    Division calls = {.whole = MIN((double)row->calls, 0x1p62)};
    for (size_t i = 0; i < count; i++) {
        double share = i ? caller->paths.items[i].share : MAX(1 - kept, 0);
        GraphPath path = {.callers = add_frame(unfolding, row->function, &caller->paths.items[i], &row->place),
                          .share = callee->total > 0 ? share * unfolding->flow[id] / callee->total : 0,
                          .calls = (uint64_t)take_part(&calls, share, i + 1 == count),
                          .inferred = caller->is_ambiguous || kind != CALL_FROM_OUTSIDE};
        // The callee has had its turn, and its cost is shown further up. Only the calls are left to show.
        if (kind == CALL_CLOSING_CYCLE)
            add_sample(unfolding, row->callee, &path, NULL, 0);
        else
            vec_push(&callee->paths, path);
    }
    if (kind == CALL_CLOSING_CYCLE)
        return;
    callee->is_ambiguous |= caller->is_ambiguous || kind == CALL_WITHIN_CYCLE ||
                            (callee->only_caller != NO_ID && callee->only_caller != row->function);
    callee->only_caller = row->function;
}

static int compare_paths(const void *a, const void *b) {
    const GraphPath *left = a, *right = b;
    return left->share != right->share ? COMPARE(right->share, left->share) : COMPARE(left->callers, right->callers);
}

static void add_function(Unfolding *unfolding, uint32_t function) {
    GraphNode *node = &unfolding->nodes[function];
    if (node->root_cost > 0 || !node->paths.count) {
        node->is_ambiguous |= node->paths.count > 0;
        vec_push(&node->paths, (GraphPath){NO_ID, .share = node->total > 0 ? node->root_cost / node->total : 1});
    }
    vec_sort(&node->paths, compare_paths);
    add_own_costs(unfolding, function);
    for (uint32_t row = node->first_row; row != NO_ID; row = unfolding->next_row[row])
        if (unfolding->graph->rows.items[row].callee != NO_ID)
            follow_call(unfolding, row);
}

bool call_graph_emit(const CostGraph *graph, const GraphCosts *costs, EventId event, ThreadId thread, const Load *load,
                     Error *error) {
    Unfolding unfolding = {.graph = graph,
                           .costs = costs,
                           .builder = load->builder,
                           .sample.thread = thread,
                           .event = event,
                           .nodes = memory_alloc(graph->functions.count, sizeof(GraphNode)),
                           .next_row = ids_new(graph->rows.count),
                           .next_call_in = ids_new(graph->rows.count),
                           .flow = memory_zeroed(graph->rows.count, sizeof(double))};
    unfolding.smallest = MAX(link_rows(&unfolding) * SMALLEST_PATH, 1);
    rank_functions(&unfolding);
    find_cycles(&unfolding);
    find_flows(&unfolding);
    bool ok = true;
    for (size_t rank = 0; rank < unfolding.order.count; rank++) {
        ok = ok && builder_check(load->builder, error) &&
             (!progress_cancelled(load->progress) || error_set_cancelled(error));
        if (ok)
            add_function(&unfolding, unfolding.order.items[rank]);
        vec_free(&unfolding.nodes[unfolding.order.items[rank]].paths);
    }
    free(unfolding.nodes);
    free(unfolding.next_row);
    free(unfolding.next_call_in);
    free(unfolding.flow);
    vec_free(&unfolding.order);
    vec_free(&unfolding.lines);
    return ok;
}
