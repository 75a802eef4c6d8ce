#include "core/findings/changes.h"

#include <math.h>

enum {
    MOST_CHANGES = 8,
    MOST_READ = 64,   // Functions whose source is compared, for one change.
    MOST_MATCHED = 32 // Lines of a function, on each side.
};

#define MOST_OF_IT 0.5   // Of a change.
#define EDITED_PART 0.25 // Of a change: enough for an edited function, as a fix may be spread over a few.
#define LEAST_PART 0.02  // Of the first change, for another to be listed.

// A function's part in the samples that no change has explained yet.
typedef struct {
    Costs cost;   // Self is all that is not in others of the user's functions.
    double depth; // Of its outermost calls, times their weight.
} Holding;

typedef struct {
    const Analysis *analysis;
    SideReader source;
    ChargedSites sides[MOST_SERIES];
    uint32_t function_count;
    double *net_parts;  // For each function: see change_net_parts.
    bool *is_spent;     // For each function.
    Holding *holdings;  // For each function.
    bool *is_explained; // For each node of the full tree.
    Costs *costs;       // Likewise, of the samples that are not.
} Ranking;

static const Shape *full_shape(const Ranking *ranking) {
    return &ranking->analysis->full->shape;
}

static bool is_users(const Ranking *ranking, NodeId node) {
    const Analysis *analysis = ranking->analysis;
    bool is_left = transformed_tree_image(transformed_tree_unfolded(analysis->transformed), node) != NO_ID;
    return is_left && owner_is_user(analysis->owners->of[full_shape(ranking)->function[node]]);
}

static double own_weight(const Ranking *ranking, size_t series, NodeId node) {
    const Analysis *analysis = ranking->analysis;
    if (ranking->is_explained[node] || transformed_tree_follow(analysis->transformed, node) == NO_ID)
        return 0;
    return analysis->sums->series[series].own.self[node] * analysis->series[series].scale;
}

static void sum_nodes(Ranking *ranking) {
    const Shape *shape = full_shape(ranking);
    memset(ranking->costs, 0, shape->count * sizeof(Costs));
    for (NodeId node = shape->count; node-- > 1;) {
        Costs *cost = &ranking->costs[node];
        for (size_t series = 0; series < MOST_SERIES; series++) {
            cost->of[series].self += own_weight(ranking, series, node);
            cost->of[series].total += own_weight(ranking, series, node);
        }
        NodeId parent = shape->parent[node];
        if (starts_parallel(shape->flags[node], shape->flags[parent]))
            continue;
        Costs totals = {.main.total = cost->main.total, .other.total = cost->other.total};
        costs_add(&ranking->costs[parent], is_users(ranking, node) ? totals : *cost);
    }
}

static void sum_holdings(Ranking *ranking) {
    const Shape *shape = full_shape(ranking);
    sum_nodes(ranking);
    memset(ranking->holdings, 0, ranking->function_count * sizeof(Holding));
    NodeId *covered_until = memory_zeroed(ranking->function_count, sizeof *covered_until);
    uint32_t *depths = memory_zeroed(shape->count, sizeof *depths);
    for (NodeId node = 1; node < shape->count; node++) {
        depths[node] = depths[shape->parent[node]] + 1;
        if (!is_users(ranking, node))
            continue;
        FunctionId function = shape->function[node];
        Holding *holding = &ranking->holdings[function];
        Costs cost = ranking->costs[node];
        if (node < covered_until[function])
            cost = costs_self_only(cost);
        costs_add(&holding->cost, cost);
        holding->depth += depths[node] * (cost.main.total + cost.other.total);
        covered_until[function] = MAX(covered_until[function], shape->end[node]);
    }
    free(depths);
    free(covered_until);
}

// The growth that a function holds, or 0 if that is noise.
static double held_by(const Ranking *ranking, FunctionId function) {
    const Analysis *analysis = ranking->analysis;
    Costs left = ranking->holdings[function].cost, all = analysis_function_cost(analysis, function);
    if (ranking->is_spent[function] || !costs_have_total(left))
        return 0;
    double growth = analysis_heat(analysis, left).total;
    bool is_real = change_of_total(analysis, left) > CHANGE_NOISE && change_of_total(analysis, all) > CHANGE_NOISE;
    bool agrees = growth * analysis_heat(analysis, all).total > 0;
    return is_real && agrees ? growth * ranking->net_parts[function] : 0;
}

typedef struct {
    PlaceId place;
    double weight;
    FunctionId calls;
} LineCost;

typedef VEC(LineCost) LineCosts;

static int compare_lines(const void *left, const void *right) {
    const LineCost *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->place, b->place);
}

// A sample counts at the function's innermost frame, under the first function that is called from there.
typedef struct {
    PlaceId place;
    FunctionId calls;
} LineContext;

// One row for each line and each function that it calls.
static LineCosts sum_calls(const Ranking *ranking, FunctionId function, size_t series) {
    const ChargedSites *sites = &ranking->sides[series];
    LineContext *contexts = memory_zeroed(sites->tree.count, sizeof *contexts);
    LineCosts calls = {0};
    IdMap rows = {0};
    for (uint32_t site = 1; site < sites->tree.count; site++) {
        LineContext context = contexts[sites->tree.parent[site]];
        FunctionId here = charges_function(sites, site);
        if (here == function)
            context = (LineContext){charges_place(sites, site), NO_ID};
        else if (context.calls == NO_ID && charges_is_left(sites, site) && !owner_is_glue(sites->owners[here]))
            context.calls = here;
        contexts[site] = context;
        double weight = charges_weight(sites, site) * ranking->analysis->series[series].scale;
        if (!context.place || weight == 0 || ranking->is_explained[charges_node(sites, site)])
            continue;
        uint32_t row = idmap_intern(&rows, hash_pair(context.place, context.calls), (uint32_t)calls.count);
        if (row == calls.count)
            vec_push(&calls, (LineCost){context.place, 0, context.calls});
        vec_at(&calls, row)->weight += weight;
    }
    idmap_free(&rows);
    free(contexts);
    return calls;
}

// A function's lines on one side, costliest first.
static LineCosts sum_lines(const Ranking *ranking, FunctionId function, size_t series) {
    LineCosts calls = sum_calls(ranking, function, series), lines = {0};
    vec_sort(&calls, compare_lines);
    IdMap rows = {0};
    VEC(double) heaviest = {0};
    for (const LineCost *call = calls.items; call < vec_end(&calls); call++) {
        uint32_t row = idmap_intern(&rows, call->place, (uint32_t)lines.count);
        if (row == lines.count) {
            vec_push(&lines, (LineCost){call->place, 0, call->calls});
            vec_push(&heaviest, call->weight);
        }
        LineCost *line = vec_at(&lines, row);
        line->weight += call->weight;
        if (*vec_at(&heaviest, row) < MOST_OF_IT * line->weight)
            line->calls = NO_ID;
    }
    vec_sort(&lines, compare_lines);
    vec_free(&heaviest);
    idmap_free(&rows);
    vec_free(&calls);
    return lines;
}

static SourcePlace source_of(const Ranking *ranking, PlaceId place) {
    return ranking->analysis->full->places.items[place];
}

static SourceText read_side(const Ranking *ranking, size_t series, StrId file) {
    return ranking->source.read ? ranking->source.read(ranking->source.context, series, file) : (SourceText){0};
}

static Str text_of(const Ranking *ranking, size_t series, PlaceId place) {
    SourcePlace source = source_of(ranking, place);
    return edits_line(read_side(ranking, series, source.file), source.line);
}

static size_t costlier_series(double growth) {
    return growth > 0 ? MAIN_SERIES : OTHER_SERIES;
}

static size_t opposite_series(size_t series) {
    return series == MAIN_SERIES ? OTHER_SERIES : MAIN_SERIES;
}

static Edit find_edit(const Ranking *ranking, FunctionId function, size_t series) {
    StrId file = symbols_function(analysis_symbols(ranking->analysis), function)->file;
    if (!file || !ranking->analysis->full->sites.count ||
        !edits_differ(read_side(ranking, MAIN_SERIES, file), read_side(ranking, OTHER_SERIES, file)))
        return EDIT_NONE;
    LineCosts lines = sum_lines(ranking, function, series);
    if (!lines.count)
        return EDIT_NONE;
    SourcePlace costliest = source_of(ranking, lines.items[0].place);
    SampledLines sampled = {costliest.line, costliest.line, costliest.line};
    for (const LineCost *line = lines.items; line < vec_end(&lines); line++) {
        SourcePlace source = source_of(ranking, line->place);
        if (source.file == costliest.file) {
            sampled.first = MIN(sampled.first, source.line);
            sampled.last = MAX(sampled.last, source.line);
        }
    }
    vec_free(&lines);
    Str name = str_from(symbols_name(analysis_symbols(ranking->analysis), function));
    return edits_find(read_side(ranking, series, costliest.file), name, sampled,
                      read_side(ranking, opposite_series(series), costliest.file));
}

static int64_t shift_between(const Ranking *ranking, const LineCost *line, const LineCost *other) {
    return (int64_t)source_of(ranking, other->place).line - source_of(ranking, line->place).line;
}

// How far the function has moved in its file: the distance at which most of the two sides' costs meet.
static int64_t find_shift(const Ranking *ranking, const LineCosts *lines, const LineCosts *others) {
    int64_t best = 0;
    double most = 0;
    for (size_t pair = 0; pair < lines->count * others->count; pair++) {
        int64_t shift =
            shift_between(ranking, &lines->items[pair / others->count], &others->items[pair % others->count]);
        double met = 0;
        for (const LineCost *line = lines->items; line < vec_end(lines); line++)
            for (const LineCost *other = others->items; other < vec_end(others); other++)
                if (shift_between(ranking, line, other) == shift && line->calls == other->calls)
                    met += MIN(line->weight, other->weight);
        if (met > most || (met == most && llabs(shift) < llabs(best))) {
            best = shift;
            most = met;
        }
    }
    return best;
}

// What a line costs on the other side. It is known there by its text, or else by how far its neighbours have moved.
static double cost_opposite(const Ranking *ranking, size_t series, const LineCost *line, const LineCosts *others,
                            int64_t shift) {
    Str text = text_of(ranking, series, line->place);
    const LineCost *found = NULL;
    int64_t nearest = INT64_MAX;
    for (const LineCost *other = others->items; other < vec_end(others); other++) {
        Str other_text = text_of(ranking, opposite_series(series), other->place);
        int64_t distance = llabs(shift_between(ranking, line, other) - shift);
        bool is_same = text.len && other_text.len ? str_equal(text, other_text) : distance == 0;
        if (is_same && distance < nearest) {
            found = other;
            nearest = distance;
        }
    }
    return found ? found->weight : 0;
}

static void find_line(const Ranking *ranking, FunctionChange *change) {
    if (!ranking->analysis->full->sites.count)
        return;
    LineCosts lines = sum_lines(ranking, change->function, change->series);
    LineCosts others = sum_lines(ranking, change->function, opposite_series(change->series));
    lines.count = MIN(lines.count, MOST_MATCHED);
    others.count = MIN(others.count, MOST_MATCHED);
    int64_t shift = find_shift(ranking, &lines, &others);
    double most = 0;
    for (const LineCost *line = lines.items; line < vec_end(&lines); line++) {
        double more = line->weight - cost_opposite(ranking, change->series, line, &others, shift);
        if (more > most) {
            most = more;
            change->place = line->place;
            change->calls = line->calls;
        }
    }
    if (change->place)
        change->text = text_of(ranking, change->series, change->place);
    vec_free(&lines);
    vec_free(&others);
}

static NodeId find_node(const Analysis *analysis, FunctionId function, double growth) {
    const Shape *shape = analysis->shape;
    NodeId best = NO_ID;
    double most = -INFINITY;
    for (uint32_t i = shape->function_start[function]; i < shape->function_start[function + 1]; i++) {
        double part = analysis_heat(analysis, analysis_cost(analysis, shape->by_function[i])).total / growth;
        if (part > most) {
            best = shape->by_function[i];
            most = part;
        }
    }
    return best;
}

typedef struct {
    FunctionId function;
    double part; // Of the largest change.
    double depth;
} Holder;

typedef VEC(Holder) Holders;

// Those that hold most of it come first, the deepest leading; then the others, by their parts.
static int compare_holders(const void *left, const void *right) {
    const Holder *a = left, *b = right;
    if (a->part > MOST_OF_IT && b->part > MOST_OF_IT && a->depth != b->depth)
        return COMPARE(b->depth, a->depth);
    return a->part != b->part ? COMPARE(b->part, a->part) : COMPARE(a->function, b->function);
}

static Holders list_holders(const Ranking *ranking, double largest) {
    Holders holders = {0};
    for (FunctionId id = 0; id < ranking->function_count; id++) {
        const Holding *holding = &ranking->holdings[id];
        double part = held_by(ranking, id) / largest;
        if (part >= EDITED_PART)
            vec_push(&holders,
                     (Holder){id, part, holding->depth / (holding->cost.main.total + holding->cost.other.total)});
    }
    vec_sort(&holders, compare_holders);
    return holders;
}

static void mark_explained(Ranking *ranking, FunctionId function) {
    const Shape *shape = full_shape(ranking);
    for (uint32_t i = shape->function_start[function]; i < shape->function_start[function + 1]; i++) {
        NodeId node = shape->by_function[i];
        if (!ranking->is_explained[node])
            memset(&ranking->is_explained[node], true, shape->end[node] - node);
    }
}

// A function that was not edited, and below which the change scatters, leaves its parts to be listed after it.
static void spend(Ranking *ranking, const FunctionChange *change, const Holders *holders) {
    double own = analysis_heat(ranking->analysis, ranking->holdings[change->function].cost).self;
    ranking->is_spent[change->function] = true;
    if (change->is_edited || own / change->held > MOST_OF_IT) {
        mark_explained(ranking, change->function);
        return;
    }
    for (const Holder *holder = holders->items; holder < vec_end(holders) && holder->part > MOST_OF_IT; holder++)
        ranking->is_spent[holder->function] = true;
}

// Among those that hold most of the change, the deepest with the most telling edit. A smaller one counts only if none
// of those was edited.
static Edit choose_holder(const Ranking *ranking, const Holders *holders, FunctionChange *change) {
    Edit best = EDIT_NONE;
    for (size_t i = 0; i < MIN(holders->count, MOST_READ) && best != EDIT_STATEMENT; i++) {
        if (best != EDIT_NONE && holders->items[i].part <= MOST_OF_IT)
            break;
        Edit edit = find_edit(ranking, holders->items[i].function, change->series);
        if (edit > best) {
            change->function = holders->items[i].function;
            best = edit;
        }
    }
    return best;
}

static FunctionChange take_change(Ranking *ranking, double largest) {
    Holders holders = list_holders(ranking, largest);
    FunctionChange change = {vec_at(&holders, 0)->function, .series = costlier_series(largest), .calls = NO_ID};
    change.is_edited = choose_holder(ranking, &holders, &change) != EDIT_NONE;
    change.node = find_node(ranking->analysis, change.function, largest);
    change.cost = analysis_function_cost(ranking->analysis, change.function);
    change.change = change_of_total(ranking->analysis, change.cost);
    change.held = held_by(ranking, change.function);
    double unexplained = analysis_heat(ranking->analysis, ranking->holdings[change.function].cost).total;
    change.is_remainder = unexplained / analysis_heat(ranking->analysis, change.cost).total < MOST_OF_IT;
    find_line(ranking, &change);
    spend(ranking, &change, &holders);
    vec_free(&holders);
    return change;
}

// Of a growth and a gain that are equal, the growth.
static double largest_held(const Ranking *ranking) {
    double largest = 0;
    for (FunctionId id = 0; id < ranking->function_count; id++) {
        double held = held_by(ranking, id);
        if (fabs(held) > fabs(largest) || held == fabs(largest))
            largest = held;
    }
    return largest;
}

// A closure shares its line with the function around it.
static bool has_line(const FunctionChanges *changes, const FunctionChange *change) {
    for (const FunctionChange *earlier = changes->items; earlier < vec_end(changes); earlier++)
        if (change->place && earlier->place == change->place && earlier->series == change->series)
            return true;
    return false;
}

// Among shares, what one function loses the others gain. The edited one is then the cause.
static void lead_with_edit(FunctionChanges *changes) {
    for (size_t i = 0; i < changes->count; i++) {
        FunctionChange change = changes->items[i];
        if (change.is_edited && fabs(change.held) > MOST_OF_IT * fabs(changes->items[0].held)) {
            memmove(changes->items + 1, changes->items, i * sizeof change);
            changes->items[0] = change;
            return;
        }
    }
}

// Where only shares are known, work that took another's place cannot be told from a new name. So it counts in full if
// nothing else has changed.
static void count_moves_if_alone(Ranking *ranking) {
    if (!ranking->analysis->query.normalize)
        return;
    sum_holdings(ranking);
    if (largest_held(ranking) != 0)
        return;
    for (FunctionId id = 0; id < ranking->function_count; id++)
        ranking->net_parts[id] = 1;
}

FunctionChanges changes_rank(const Analysis *analysis, SideReader source) {
    const Symbols *symbols = analysis_symbols(analysis);
    ChargedSites after =
        charges_sites(symbols, analysis->full, analysis->sums, analysis->transformed, analysis->owners);
    ChargedSites before = after;
    before.weights = analysis->sums->before_at_sites;
    Ranking ranking = {.analysis = analysis,
                       .source = source,
                       .sides = {[MAIN_SERIES] = after, [OTHER_SERIES] = before},
                       .function_count = (uint32_t)symbols->functions.count,
                       .net_parts = change_net_parts(analysis),
                       .is_spent = memory_zeroed(symbols->functions.count, sizeof(bool)),
                       .holdings = memory_alloc(symbols->functions.count, sizeof(Holding)),
                       .is_explained = memory_zeroed(analysis->full->shape.count, sizeof(bool)),
                       .costs = memory_alloc(analysis->full->shape.count, sizeof(Costs))};
    count_moves_if_alone(&ranking);
    FunctionChanges changes = {0};
    for (int round = 0; round < MOST_CHANGES; round++) {
        sum_holdings(&ranking);
        double largest = largest_held(&ranking);
        double least = changes.count ? LEAST_PART * fabs(changes.items[0].held) : 0;
        if (fabs(largest) <= least)
            break;
        FunctionChange change = take_change(&ranking, largest);
        if (!has_line(&changes, &change))
            vec_push(&changes, change);
    }
    lead_with_edit(&changes);
    free(ranking.net_parts);
    free(ranking.is_spent);
    free(ranking.holdings);
    free(ranking.is_explained);
    free(ranking.costs);
    return changes;
}
