#include "core/query/hot.h"

#include "core/query/flat.h"

#include <math.h>

#define SCATTER_SHARE 0.2 // A child below this share of its parent does not carry the path on.
#define PATH_SHARE 0.01   // A branch below this share of the root starts no path.
#define FADED_SHARE 0.05  // A path has faded below both this share of its start and PATH_SHARE of the root.
#define SPREAD_SHARE 0.02 // A function below this share of the selection is not hot.

static double heat_of(const Outline *outline, BranchId id) {
    return analysis_heat(outline_analysis(outline), outline_branch(outline, id).cost).total;
}

static double own_heat_of(const Outline *outline, BranchId id) {
    return analysis_heat(outline_analysis(outline), outline_branch(outline, id).cost).self;
}

// What runs in parallel is no part of its caller's cost, so no path leads into it.
static bool is_on_the_way(const Outline *outline, BranchId id) {
    Branch branch = outline_branch(outline, id);
    return !starts_parallel(branch.flags, outline_branch(outline, branch.parent).flags);
}

// The first of the children from `from` on that a path can take, or NO_ID.
static BranchId next_child(Outline *outline, BranchId parent, BranchId from) {
    Children children = outline_children(outline, parent);
    for (BranchId child = MAX(from, children.first); child < children.first + children.count; child++)
        if (is_on_the_way(outline, child))
            return child;
    return NO_ID;
}

// The root is no frame, so a path always leaves it.
static HotPath follow_heaviest(Outline *outline, BranchId start) {
    double faded = fmin(FADED_SHARE * heat_of(outline, start), PATH_SHARE * heat_of(outline, 0));
    for (BranchId at = start;;) {
        Branch branch = outline_branch(outline, at);
        BranchId child = next_child(outline, at, 0);
        if (child == NO_ID)
            return (HotPath){start, at, HOT_STOP_SELF, 0};
        double heat = heat_of(outline, child);
        if (branch.function != FUNCTION_ROOT && (own_heat_of(outline, at) >= heat || heat <= 0))
            return (HotPath){start, at, HOT_STOP_SELF, 0};
        if (branch.function != FUNCTION_ROOT && heat < fmax(SCATTER_SHARE * heat_of(outline, at), faded))
            return (HotPath){start, at, HOT_STOP_SCATTER, 0};
        at = child;
    }
}

// Children are sorted, so of those that a path passes over only the first can be the heaviest; its next sibling takes
// its place once it has been used.
static void offer_passed_over(Outline *outline, HotPath path, BranchId root, IdVec *offers) {
    BranchId offer = next_child(outline, path.end, 0);
    for (BranchId at = path.end;; at = outline_branch(outline, at).parent) {
        if (offer != NO_ID)
            vec_push(offers, offer);
        if (at == root || at == outline_branch(outline, path.start).parent)
            return;
        offer = next_child(outline, outline_branch(outline, at).parent, at + 1);
    }
}

static BranchId take_heaviest(const Outline *outline, IdVec *offers) {
    if (offers->count == 0)
        return NO_ID;
    size_t best = 0;
    for (size_t i = 1; i < offers->count; i++)
        if (heat_of(outline, offers->items[i]) > heat_of(outline, offers->items[best]))
            best = i;
    BranchId heaviest = offers->items[best];
    offers->items[best] = vec_last(offers);
    offers->count--;
    return heaviest;
}

static HotPath path_to_node(Outline *outline, BranchId root, NodeId node, PlaceId place) {
    const Analysis *analysis = outline_analysis(outline);
    BranchId end = outline_find_node(outline, node), child = next_child(outline, end, 0);

    if (analysis_role(analysis, node) == FOLD_CALL)
        return (HotPath){root, end, HOT_STOP_LIBRARY, place};
    bool scatters = !place && child != NO_ID && own_heat_of(outline, end) < heat_of(outline, child);
    return (HotPath){root, end, scatters ? HOT_STOP_SCATTER : HOT_STOP_SELF, place};
}

// Wall time is looked at for its waits, so the costliest leads unless running dwarfs it.
static size_t leading_line(const CostlyLines *lines) {
    const CostlyLine *costly = lines->costly.items;
    for (size_t i = 0; lines->wait_of && i < lines->costly.count && costly[i].total >= costly[0].total / 3; i++)
        if (wait_is_blocked(lines->wait_of[costly[i].node]))
            return i;
    return 0;
}

static HotPaths paths_to_lines(Outline *outline, BranchId root, size_t limit) {
    const CostlyLines *lines = outline_analysis(outline)->lines;
    HotPaths paths = {0};
    size_t leading = leading_line(lines);
    for (size_t i = 0; i < MIN(lines->costly.count, limit); i++) {
        // The leading line moves to the front, and those that it passes move back by one.
        size_t rank = i;
        if (i <= leading)
            rank = i == 0 ? leading : i - 1;
        const CostlyLine *line = &lines->costly.items[rank];
        if (i > 0 && line->total < PATH_SHARE * heat_of(outline, 0))
            break;
        vec_push(&paths, path_to_node(outline, root, line->node, line->place));
    }
    return paths;
}

static double closed_heat(const Analysis *analysis, NodeId node) {
    return analysis_heat(analysis, analysis_closed_cost(analysis, node)).self;
}

static bool is_in_users_code(const Analysis *analysis, NodeId node) {
    NodeId caller = analysis_role(analysis, node) == FOLD_CALL ? analysis->shape->parent[node] : node;
    return owner_is_user(analysis->owners->of[analysis->shape->function[caller]]);
}

// The rows under `root` with the most cost of their own, or in a diff the most growth. Each holds 1% of the root, so
// there are few to keep in order.
static HotPaths paths_to_rows(Outline *outline, BranchId root, size_t limit) {
    const Analysis *analysis = outline_analysis(outline);
    Branch top = outline_branch(outline, root);
    double least = PATH_SHARE * fmax(top.cost.main.total, analysis_before(analysis, top.cost).total);
    IdVec nodes = {0};
    for (NodeId node = top.node; node < analysis->shape->end[top.node];) {
        if (analysis->main.weights.total[node] < least || analysis_role(analysis, node) == FOLD_INSIDE) {
            node = analysis->shape->end[node];
            continue;
        }
        double heat = closed_heat(analysis, node);
        if (heat > 0 && heat >= least && is_in_users_code(analysis, node)) {
            vec_push(&nodes, node);
            for (NodeId *at = &vec_last(&nodes); at > nodes.items && closed_heat(analysis, at[-1]) < heat; at--) {
                at[0] = at[-1];
                at[-1] = node;
            }
        }
        node++;
    }
    HotPaths paths = {0};
    for (size_t i = 0; i < MIN(nodes.count, limit); i++)
        vec_push(&paths, path_to_node(outline, root, nodes.items[i], costly_place_of(analysis, nodes.items[i])));
    vec_free(&nodes);
    return paths;
}

// NO_ID if a filter or a transform has removed it.
static BranchId find_lead(Outline *outline, StackId stack) {
    const Profile *profile = outline_analysis(outline)->profile;
    IdVec functions = {0};
    for (; stack != NO_ID; stack = profile->recording->stacks.items[stack].parent) {
        FrameRun run = profile->symbols->runs[profile->recording->stacks.items[stack].location];
        vec_push(&functions, profile->symbols->frames.items[run.first].function);
    }
    BranchId at = 0;
    while (functions.count && at != NO_ID)
        at = outline_find_child(outline, at, vec_pop(&functions));
    vec_free(&functions);
    return at;
}

static HotPaths paths_to_leads(Outline *outline, size_t limit) {
    const Recording *recording = analysis_recording(outline_analysis(outline));
    HotPaths paths = {0};
    for (size_t i = 0; i < recording->leads.count && paths.count < limit; i++) {
        BranchId lead = find_lead(outline, recording->leads.items[i].stack);
        if (lead != NO_ID && (!paths.count || heat_of(outline, lead) >= PATH_SHARE * heat_of(outline, 0))) {
            HotPath path = follow_heaviest(outline, lead);
            bool is_closed = recording->leads.items[i].is_closed;
            vec_push(&paths,
                     is_closed ? (HotPath){0, lead, HOT_STOP_LIBRARY, 0} : (HotPath){0, path.end, path.stop, 0});
        }
    }
    return paths;
}

// None where the user's code has no place that stands out.
static HotPaths paths_to_places(Outline *outline, BranchId root, size_t limit) {
    const Analysis *analysis = outline_analysis(outline);
    if (analysis_recording(analysis)->leads.count && analysis->query.libraries != LIBRARIES_SHOW && root == 0 &&
        outline_direction(outline) == OUTLINE_TOP_DOWN && analysis_comparison(analysis)->has_causes)
        return paths_to_leads(outline, limit);
    if (!analysis->folds || outline_direction(outline) != OUTLINE_TOP_DOWN ||
        analysis_role(analysis, outline_branch(outline, root).node) != FOLD_PLAIN)
        return (HotPaths){0};
    bool holds_all = outline_branch(outline, root).cost.main.total == analysis_selected(analysis);
    if (holds_all && costly_lines_lead(analysis))
        return paths_to_lines(outline, root, limit);
    return paths_to_rows(outline, root, limit);
}

HotPath hot_path_from(Outline *outline, BranchId start) {
    HotPaths paths = paths_to_places(outline, start, 1);
    HotPath path = paths.count ? paths.items[0] : follow_heaviest(outline, start);
    vec_free(&paths);
    return path;
}

HotPaths hot_paths(Outline *outline, BranchId root, size_t limit) {
    HotPaths paths = paths_to_places(outline, root, limit);
    if (paths.count)
        return paths;
    IdVec offers = {0};
    Branch top = outline_branch(outline, root);
    BranchId start = top.has_children || top.function != FUNCTION_ROOT ? root : NO_ID;
    while (start != NO_ID && paths.count < limit) {
        vec_push(&paths, follow_heaviest(outline, start));
        offer_passed_over(outline, vec_last(&paths), root, &offers);
        start = take_heaviest(outline, &offers);
        if (start != NO_ID &&
            (heat_of(outline, start) <= 0 || heat_of(outline, start) < PATH_SHARE * top.cost.main.total))
            break;
    }
    vec_free(&offers);
    return paths;
}

void hot_describe_stop(Outline *outline, HotPath path, StrBuf *out) {
    Branch end = outline_branch(outline, path.end);
    const RoleTraits *comparison = analysis_comparison(outline_analysis(outline));
    const char *noun = comparison->heat_name;
    bool top_down = outline_direction(outline) == OUTLINE_TOP_DOWN;
    double own = own_heat_of(outline, path.end), all = heat_of(outline, path.end);
    Children children = outline_children(outline, path.end);
    if (top_down && symbols_function(analysis_symbols(outline_analysis(outline)), end.function)->wait)
        strbuf_add_text(out, "nothing is recorded below it");
    else if (path.stop == HOT_STOP_LIBRARY)
        strbuf_add_text(out, "it goes on in a library");
    else if (path.stop == HOT_STOP_SCATTER && !outline_analysis(outline)->folds &&
             heat_of(outline, children.first) >= SCATTER_SHARE * all)
        strbuf_printf(out, "no %s holds %.0f%% of the whole", top_down ? "callee" : "caller", 100 * PATH_SHARE);
    else if (path.stop == HOT_STOP_SCATTER)
        strbuf_printf(out, "the %s scatters over %u %s", noun, children.count, top_down ? "callees" : "callers");
    else if (!comparison->has_causes && own <= 0)
        strbuf_add_text(out, "nothing grew here");
    else if (!top_down)
        strbuf_add_text(out, end.has_children ? "most of these stacks have no further caller" : "it has no caller");
    else if (own >= all)
        strbuf_printf(out, "all of this call's %s is its own", noun);
    else
        strbuf_printf(out, "%.0f%% of this call's %s is its own", fmin(99, round(100 * own / all)), noun);
}

// The outermost call of a recursion holds all of its total, so there only its own cost shows how it is spread.
static bool is_in_one_place(const Analysis *analysis, FunctionId function) {
    const Shape *shape = analysis->shape;
    Cost whole = analysis->main.functions[function];
    NodeId heaviest = analysis_heaviest_node(analysis, function);
    if (analysis->main.weights.total[heaviest] <= whole.total / 2)
        return false;
    double most = 0;
    for (uint32_t i = shape->function_start[function]; i < shape->function_start[function + 1]; i++)
        most = fmax(most, analysis->main.weights.self[shape->by_function[i]]);
    return whole.self < SPREAD_SHARE * analysis_selected(analysis) || most > whole.self / 2;
}

// No one place may hold half of the function's cost. If one caller holds nearly all, that caller is the finding, unless
// the function is hot by its own work, as malloc is behind a wrapper.
static bool is_spread(const Analysis *analysis, FunctionId function, SpreadFunction *spread) {
    double total = analysis->main.functions[function].total;
    if (!function_is_code(symbols_function(analysis_symbols(analysis), function)) || total <= 0 ||
        total < SPREAD_SHARE * analysis_selected(analysis) || is_in_one_place(analysis, function) ||
        analysis_role(analysis, analysis_heaviest_node(analysis, function)) == FOLD_INSIDE)
        return false;
    FlatRows callers = flat_callers(analysis, function);
    *spread = (SpreadFunction){function, (uint32_t)callers.count, 0};
    bool has_many = callers.count > 1 && callers.items[0].cost.main.total < 0.9 * total;
    vec_free(&callers);
    const Shape *shape = analysis->shape;
    // A function that is always inlined and does next to nothing itself is only glue, such as a closure's call.
    bool is_glue = analysis->main.functions[function].self < total / 10;
    for (uint32_t i = shape->function_start[function]; i < shape->function_start[function + 1]; i++) {
        if (analysis->main.weights.total[shape->by_function[i]] > 0)
            spread->places++;
        is_glue = is_glue && (shape->flags[shape->by_function[i]] & FRAME_INLINED);
    }
    return (has_many && !is_glue) ||
           analysis->main.functions[function].self >= SPREAD_SHARE * analysis_selected(analysis);
}

// A dispatcher is called from everywhere and holds nearly everything, which says nothing. So where there are too many
// functions to list, callees' cost counts only as far as the function also does work of its own.
static double near_cost(const Analysis *analysis, FunctionId function) {
    const Cost *cost = &analysis->main.functions[function];
    return cost->self + sqrt(cost->self * (cost->total - cost->self));
}

static int compare_spread(const void *left, const void *right, void *context) {
    FunctionId a = ((const SpreadFunction *)left)->function, b = ((const SpreadFunction *)right)->function;
    int order = COMPARE(near_cost(context, b), near_cost(context, a));
    return order ? order : COMPARE(a, b);
}

static int compare_totals(const void *left, const void *right, void *context) {
    const Cost *costs = context;
    FunctionId a = ((const SpreadFunction *)left)->function, b = ((const SpreadFunction *)right)->function;
    return costs[a].total != costs[b].total ? COMPARE(costs[b].total, costs[a].total) : COMPARE(a, b);
}

SpreadFunctions hot_spread_functions(const Analysis *analysis, size_t limit) {
    SpreadFunctions found = {0};
    SpreadFunction spread;
    for (FunctionId function = 0; function < analysis_symbols(analysis)->functions.count; function++)
        if (is_spread(analysis, function, &spread))
            vec_push(&found, spread);
    if (found.count) {
        qsort_r(found.items, found.count, sizeof spread, compare_spread, (void *)analysis);
        found.count = MIN(found.count, limit);
        qsort_r(found.items, found.count, sizeof spread, compare_totals, analysis->main.functions);
    }
    return found;
}

// Some formats leave out the ids, and Linux may add the CPU, as in "swapper/3".
static bool thread_is_idle(const Recording *recording, const Thread *thread) {
    Str name = strpool_str(&recording->strings, thread->process);
    name = str_cut(&name, '/');
    return (thread->pid == 0 || thread->pid == NO_ID) && (str_is(name, "swapper") || str_is(name, "Idle"));
}

NodeId hot_idle_node(const Analysis *analysis) {
    const Recording *recording = analysis_recording(analysis);
    for (ThreadId id = 0; id < recording->threads.count; id++) {
        if (!thread_is_idle(recording, &recording->threads.items[id]))
            continue;
        ThreadFunctions rows = analysis_symbols(analysis)->threads[id];
        NodeId node = analysis_heaviest_node(analysis, query_heading(&analysis->query, rows));
        if (node != NO_ID && analysis->main.weights.total[node] >= analysis_selected(analysis) / 10)
            return node;
    }
    return NO_ID;
}
