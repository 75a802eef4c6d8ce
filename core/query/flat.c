#include "core/query/flat.h"

#include <math.h>

static FlatRow function_row(const Analysis *analysis, FunctionId function) {
    return (FlatRow){.name = targets_group_name(analysis_symbols(analysis), function, GROUP_FUNCTION),
                     .function = function,
                     .members = 1};
}

static void add_counts(const Analysis *analysis, NodeId node, FlatRow *row) {
    row->calls += analysis->main.weights.calls ? analysis->main.weights.calls[node] : 0;
    row->memory = MAX(row->memory, analysis->main.weights.memory ? analysis->main.weights.memory[node] : 0);
}

// As analysis_sum_by, for all series.
static Costs *sum_series_by(const Analysis *analysis, const uint32_t *keys, size_t key_count) {
    Costs *sums = memory_zeroed(key_count, sizeof *sums);
    for (size_t series = 0; series < analysis->series_count; series++) {
        Cost *costs = analysis_sum_by(analysis, series, keys, key_count);
        for (size_t key = 0; key < key_count; key++)
            sums[key].of[series] = costs[key];
        free(costs);
    }
    return sums;
}

// A heading is listed only if samples end at it, so that the self costs always add up.
static FlatRows function_rows(const Analysis *analysis) {
    const Symbols *symbols = analysis_symbols(analysis);
    const Shape *shape = analysis->shape;
    Costs *closed = analysis->folds ? sum_series_by(analysis, NULL, symbols->functions.count) : NULL;
    FlatRows rows = {0};
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        FlatRow row = function_row(analysis, id);
        row.cost =
            closed && owner_is_library(analysis->owners->of[id]) ? closed[id] : analysis_function_cost(analysis, id);
        if ((analysis->main.weights.calls || analysis->main.weights.memory) && (!closed || row.cost.main.total > 0))
            for (uint32_t i = shape->function_start[id]; i < shape->function_start[id + 1]; i++)
                add_counts(analysis, shape->by_function[i], &row);
        bool counts = costs_have_total(row.cost) || row.calls;
        if (function_is_code(symbols_function(symbols, id)) ? counts : costs_have_self(row.cost))
            vec_push(&rows, row);
    }
    free(closed);
    return rows;
}

static FlatRows group_rows(const Analysis *analysis, const FlatRows *members, Grouping grouping) {
    const Symbols *symbols = analysis_symbols(analysis);
    uint32_t *keys = ids_new(symbols->functions.count);
    StrPool names = {0};
    FlatRows rows = {0};
    for (size_t i = 0; i < members->count; i++) {
        const FlatRow *member = &members->items[i];
        Str name = targets_group_name(symbols, member->function, grouping);
        uint32_t key = keys[member->function] = strpool_add(&names, name) - 1;
        if (key >= rows.count)
            vec_push(&rows, (FlatRow){.name = name, .function = member->function});
        FlatRow *row = &rows.items[key];
        row->members++;
        row->calls += member->calls;
        row->memory = MAX(row->memory, member->memory);
        if (member->cost.main.self > row->cost.main.self) {
            row->function = member->function;
            row->cost = member->cost;
        }
    }
    Costs *costs = sum_series_by(analysis, keys, rows.count);
    for (size_t i = 0; i < rows.count; i++)
        rows.items[i].cost = costs[i];
    free(costs);
    free(keys);
    strpool_free(&names);
    return rows;
}

FlatRows flat_rows(const Analysis *analysis, Grouping grouping) {
    FlatRows rows = function_rows(analysis);
    if (grouping != GROUP_FUNCTION) {
        FlatRows groups = group_rows(analysis, &rows, grouping);
        vec_free(&rows);
        rows = groups;
    }
    flat_sort(analysis, &rows, SORT_SELF);
    return rows;
}

typedef struct {
    const Analysis *analysis;
    const Symbols *symbols;
    FlatSort sort;
} Order;

static bool names_a_function(const Order *by, const FlatRow *row) {
    return row->name.ptr == symbols_name(by->symbols, row->function);
}

static int compare_names(const Order *by, const FlatRow *a, const FlatRow *b) {
    if (names_a_function(by, a) && names_a_function(by, b))
        return COMPARE(by->analysis->name_ranks[a->function], by->analysis->name_ranks[b->function]);
    int order = memcmp(a->name.ptr, b->name.ptr, MIN(a->name.len, b->name.len));
    return order ? order : COMPARE(a->name.len, b->name.len);
}

// Of two changes of one size, the growth comes first.
static int compare_changes(double a, double b) {
    return fabs(a) != fabs(b) ? COMPARE(fabs(b), fabs(a)) : COMPARE(b, a);
}

static int compare_second(const Analysis *analysis, const FlatRow *a, const FlatRow *b) {
    return analysis->other.role == ROLE_DIVISOR ? COMPARE(b->cost.other.self, a->cost.other.self) : 0;
}

static int compare_by(const Order *order, FlatSort sort, const FlatRow *a, const FlatRow *b) {
    switch (sort) {
    case SORT_SELF:
        return compare_changes(analysis_heat(order->analysis, a->cost).self,
                               analysis_heat(order->analysis, b->cost).self);
    case SORT_TOTAL:
        return compare_changes(analysis_heat(order->analysis, a->cost).total,
                               analysis_heat(order->analysis, b->cost).total);
    case SORT_SECOND:
        return compare_second(order->analysis, a, b);
    case SORT_NAME:
        return compare_names(order, a, b);
    case SORT_MODULE:
        return strcmp(symbols_module(order->symbols, a->function), symbols_module(order->symbols, b->function));
    case SORT_CALLS:
        return COMPARE(b->calls, a->calls);
    }
    return 0;
}

static int compare_rows(const void *left, const void *right, void *context) {
    const Order *order = context;
    const FlatRow *a = left, *b = right;
    const FlatSort keys[] = {order->sort, SORT_SELF, SORT_TOTAL, SORT_SECOND, SORT_NAME, SORT_MODULE};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        int result = compare_by(order, keys[i], a, b);
        if (result)
            return result;
    }
    return COMPARE(a->function, b->function);
}

void flat_sort(const Analysis *analysis, FlatRows *rows, FlatSort sort) {
    if (rows->count > 1)
        qsort_r(rows->items, rows->count, sizeof(FlatRow), compare_rows,
                &(Order){analysis, analysis_symbols(analysis), sort});
}

void flat_keep_order(const Analysis *was, const FlatRows *earlier, const Analysis *analysis, Grouping grouping,
                     FlatRows *rows) {
    IdMap places = {0};
    for (uint32_t i = 0; i < rows->count; i++)
        idmap_intern(&places, hash_bytes(rows->items[i].name.ptr, rows->items[i].name.len), i);
    FlatRows sorted = {0};
    bool *taken = memory_zeroed(rows->count, sizeof *taken);
    for (const FlatRow *old = earlier->items; old < vec_end(earlier); old++) {
        uint32_t place = idmap_get(&places, hash_bytes(old->name.ptr, old->name.len));
        if (place != NO_ID && !taken[place]) {
            vec_push(&sorted, rows->items[place]);
            taken[place] = true;
        } else if (place == NO_ID && old->function != NO_ID) {
            FunctionId empty = profile_translate(was->profile, old->function, analysis->profile);
            if (empty != NO_ID)
                vec_push(&sorted, (FlatRow){.function = empty,
                                            .name = targets_group_name(analysis_symbols(analysis), empty, grouping)});
        }
    }
    for (size_t i = 0; i < rows->count; i++)
        if (!taken[i])
            vec_push(&sorted, rows->items[i]);
    free(taken);
    idmap_free(&places);
    vec_free(rows);
    *rows = sorted;
}

FlatRows flat_sum_nodes(const Analysis *analysis, const IdVec *nodes, bool by_caller) {
    const Shape *shape = analysis->shape;
    FlatRows rows = {0};
    IdVec covered_until = {0};
    IdMap row_of = {0};
    for (size_t i = 0; i < nodes->count; i++) {
        NodeId node = nodes->items[i], named = by_caller ? shape->parent[node] : node;
        if (named == 0 || named == NO_ID || !analysis_node_counts(analysis, node))
            continue;
        uint32_t row = idmap_intern(&row_of, shape->function[named], (uint32_t)rows.count);
        if (row >= rows.count) {
            vec_push(&rows, function_row(analysis, shape->function[named]));
            vec_push(&covered_until, 0);
        }
        Costs cost = analysis_cost(analysis, node);
        costs_add(&rows.items[row].cost, node < covered_until.items[row] ? costs_self_only(cost) : cost);
        covered_until.items[row] = MAX(covered_until.items[row], shape->end[node]);
        add_counts(analysis, node, &rows.items[row]);
    }
    vec_free(&covered_until);
    idmap_free(&row_of);
    flat_sort(analysis, &rows, SORT_TOTAL);
    return rows;
}

FlatRows flat_callers(const Analysis *analysis, FunctionId function) {
    const uint32_t *start = &analysis->shape->function_start[function];
    IdVec nodes = {.items = analysis->shape->by_function + start[0], .count = start[1] - start[0]};
    return flat_sum_nodes(analysis, &nodes, true);
}

static int compare_ids(const void *a, const void *b) {
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

FlatRows flat_callees(const Analysis *analysis, FunctionId function) {
    const Shape *shape = analysis->shape;
    IdVec nodes = {0};
    bool in_order = true;
    for (uint32_t i = shape->function_start[function]; i < shape->function_start[function + 1]; i++) {
        NodeId node = shape->by_function[i];
        for (NodeId child = node + 1; child < shape->end[node]; child = shape->end[child]) {
            in_order = in_order && (nodes.count == 0 || child > vec_last(&nodes));
            vec_push(&nodes, child);
        }
    }
    if (!in_order)
        vec_sort(&nodes, compare_ids);
    FlatRows rows = flat_sum_nodes(analysis, &nodes, false);
    vec_free(&nodes);
    return rows;
}
