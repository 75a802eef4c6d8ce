#include "core/findings/statements.h"

#include "core/model/name_parts.h"
#include "core/query/costly.h"

#define LEAST_SHARE 0.01 // Of the selection, for a statement to be looked at.
// A call gives way to a statement below it that holds this share of it. The more a call looks like a mere phase of the
// program, the sooner it does.
#define DOMINANT_SHARE (2.0 / 3) // Always.
#define LINE_SHARE 0.5           // If that statement's cost is its own.
#define GATHERED_SHARE (1.0 / 3) // If the call only dispatches, or is most of the run.
#define WHOLE_RUN_GATHERED 0.25  // If it is the whole run.

// Of the selection.
#define PLAIN_TO_SEE 0.3 // A line that holds so much needs no call to speak for it.
#define MOST_OF_RUN 0.8
#define WHOLE_RUN 0.97

#define WRAPPED_SHARE 0.9 // Of a wrapper's cost lies in a library.
#define MOST_CANDIDATES 512u
#define MOST_STATEMENT_LINES 8

// One of the user's frames at one line. They are in preorder, and those below frame f are (f, end).
typedef struct {
    uint32_t site, key, parent, end;
    double total;
} UserFrame;

typedef struct {
    uint32_t key, heaviest; // The second is its costliest frame.
    double total, own;
    double in_libraries;    // With what they call back on its own line, as a lambda.
    const CostlyLine *line; // Its costliest, or NULL.
    uint32_t callee;        // The costliest frame of the function that takes most of it, or NO_ID.
    double in_callee;
    bool is_wrapper;
    bool is_hidden; // It is a wrapper, or no statement at all.
} Candidate;

typedef struct {
    const Analysis *analysis;
    LineReader source;
    ChargedSites sites;
    VEC(UserFrame) frames;
    VEC(Candidate) candidates;
    uint32_t *candidate_of; // For each key, or NO_ID. All lines of a statement have the same.
    double *below;          // Row a, column b: the cost of the stacks on which candidate b first comes after a.
} Ranking;

static double *below(const Ranking *ranking, size_t upper, size_t lower) {
    return &ranking->below[upper * ranking->candidates.count + lower];
}

// A small function has no candidate, and matters only as the callee of one. Most of a large tree is left out by this.
static bool is_needed(const Ranking *ranking, const bool *is_small, uint32_t site) {
    const ChargedSites *sites = &ranking->sites;
    if (is_small[charges_function(sites, site)] && is_small[charges_function(sites, sites->tree.parent[site])])
        return false;
    return charges_is_users(sites, site);
}

// Those of the user's that are too small even for a statement that they share with a closure.
static bool *find_small_functions(const Analysis *analysis) {
    size_t count = analysis_symbols(analysis)->functions.count;
    bool *is_small = memory_alloc(count, sizeof *is_small);
    double least = LEAST_SHARE * analysis_selected(analysis);
    for (FunctionId id = 0; id < count; id++)
        is_small[id] = owner_is_user(analysis->owners->of[id]) && analysis->main.functions[id].total < least / 2;
    return is_small;
}

// Children come after their parents, so a pass from the end has each subtree's cost and size in time.
static void list_frames(Ranking *ranking) {
    const ChargedSites *sites = &ranking->sites;
    struct {
        double total;
        uint32_t frames; // The user's, in its subtree. Later, where the next child's go.
        uint32_t user;   // The innermost frame at or above it.
    } *rows = memory_zeroed(sites->tree.count, sizeof *rows);
    bool *is_small = find_small_functions(ranking->analysis);
    for (uint32_t site = sites->tree.count; site-- > 1;) {
        rows[site].total += charges_weight(sites, site);
        if (rows[site].total > 0 && is_needed(ranking, is_small, site))
            rows[site].frames++;
        rows[sites->tree.parent[site]].total += rows[site].total;
        rows[sites->tree.parent[site]].frames += rows[site].frames;
    }
    vec_reserve(&ranking->frames, rows[0].frames);
    ranking->frames.count = rows[0].frames;
    rows[0].frames = 0;
    rows[0].user = NO_ID;
    for (uint32_t site = 1; site < sites->tree.count; site++) {
        uint32_t parent = sites->tree.parent[site], first = rows[parent].frames, end = first + rows[site].frames;
        rows[parent].frames = end;
        rows[site].frames = first;
        rows[site].user = rows[parent].user;
        if (first == end || !is_needed(ranking, is_small, site))
            continue;
        ranking->frames.items[first] =
            (UserFrame){site, charges_key(sites, site), rows[site].user, end, rows[site].total};
        rows[site].user = first;
        rows[site].frames++;
    }
    free(is_small);
    free(rows);
}

static int compare_candidates(const void *left, const void *right) {
    const Candidate *a = left, *b = right;
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(b->heaviest, a->heaviest);
}

// So many can only be links of long chains. Those that have much cost of their own are where the chains lead.
static void drop_excess(Ranking *ranking) {
    const CostlyLines *lines = ranking->analysis->lines;
    double least = LEAST_SHARE * analysis_selected(ranking->analysis);
    IdMap costly = {0};
    for (size_t i = 0; i < lines->costly.count && lines->costly.items[i].total >= least; i++)
        idmap_set(&costly, charges_line_key(&ranking->sites, &lines->costly.items[i]), 0);
    size_t kept = 0;
    for (size_t i = 0; i < ranking->candidates.count; i++)
        if (i < MOST_CANDIDATES || idmap_get(&costly, ranking->candidates.items[i].key) != NO_ID)
            ranking->candidates.items[kept++] = ranking->candidates.items[i];
    ranking->candidates.count = kept;
    idmap_free(&costly);
}

// In a recursion a statement counts once, at its outermost frame.
static void find_candidates(Ranking *ranking) {
    size_t key_count = ranking->sites.key_count;
    double *totals = memory_zeroed(key_count, sizeof *totals);
    uint32_t *covered_until = memory_zeroed(key_count, sizeof *covered_until), *heaviest = ids_new(key_count);
    for (uint32_t id = 0; id < ranking->frames.count; id++) {
        const UserFrame *frame = &ranking->frames.items[id];
        if (id < covered_until[frame->key])
            continue;
        covered_until[frame->key] = frame->end;
        totals[frame->key] += frame->total;
        if (heaviest[frame->key] == NO_ID || frame->total > ranking->frames.items[heaviest[frame->key]].total)
            heaviest[frame->key] = id;
    }
    double least = LEAST_SHARE * analysis_selected(ranking->analysis);
    for (uint32_t key = 0; key < key_count; key++)
        if (totals[key] > 0 && totals[key] >= least)
            vec_push(&ranking->candidates, (Candidate){key, heaviest[key], totals[key], .callee = NO_ID});
    vec_sort(&ranking->candidates, compare_candidates);
    drop_excess(ranking);
    ranking->candidate_of = ids_new(key_count);
    for (uint32_t id = 0; id < ranking->candidates.count; id++)
        ranking->candidate_of[ranking->candidates.items[id].key] = id;
    free(totals);
    free(covered_until);
    free(heaviest);
}

static void sum_pairs(Ranking *ranking) {
    size_t count = ranking->candidates.count;
    ranking->below = memory_zeroed(count * count, sizeof *ranking->below);
    uint32_t *open_until = memory_zeroed(count, sizeof *open_until);
    IdVec path = {0};
    for (uint32_t id = 0; id < ranking->frames.count; id++) {
        const UserFrame *frame = &ranking->frames.items[id];
        uint32_t candidate = ranking->candidate_of[frame->key];
        if (candidate == NO_ID || id < open_until[candidate])
            continue;
        while (path.count && open_until[vec_last(&path)] <= id)
            path.count--;
        for (size_t i = 0; i < path.count; i++)
            *below(ranking, path.items[i], candidate) += frame->total;
        open_until[candidate] = frame->end;
        vec_push(&path, candidate);
    }
    vec_free(&path);
    free(open_until);
}

static FunctionId frame_function(const Ranking *ranking, uint32_t frame) {
    return charges_function(&ranking->sites, vec_at(&ranking->frames, frame)->site);
}

// Of the function that each candidate calls most. Only a recursion's outermost calls count, as they do in its total.
static void find_callees(Ranking *ranking) {
    typedef struct {
        uint32_t heaviest, covered_until;
        double total;
    } Call;
    VEC(Call) calls = {0};
    IdMap call_of_pair = {0};
    for (uint32_t id = 0; id < ranking->frames.count; id++) {
        const UserFrame *frame = &ranking->frames.items[id];
        uint32_t caller =
            frame->parent == NO_ID ? NO_ID : ranking->candidate_of[ranking->frames.items[frame->parent].key];
        if (caller == NO_ID)
            continue;
        Candidate *candidate = &ranking->candidates.items[caller];
        if (candidate->key == frame->key) {
            if (!charges_is_users(&ranking->sites, ranking->sites.tree.parent[frame->site]))
                candidate->in_libraries += frame->total;
            continue;
        }
        uint32_t row =
            idmap_intern(&call_of_pair, hash_pair(caller, frame_function(ranking, id)), (uint32_t)calls.count);
        if (row == calls.count)
            vec_push(&calls, (Call){.heaviest = id});
        Call *call = vec_at(&calls, row);
        if (id < call->covered_until)
            continue;
        call->covered_until = frame->end;
        call->total += frame->total;
        if (frame->total > ranking->frames.items[call->heaviest].total)
            call->heaviest = id;
        if (call->total > candidate->in_callee) {
            candidate->in_callee = call->total;
            candidate->callee = call->heaviest;
        }
    }
    vec_free(&calls);
    idmap_free(&call_of_pair);
}

static PlaceId place_of(const Ranking *ranking, const Candidate *candidate) {
    return charges_place(&ranking->sites, ranking->frames.items[candidate->heaviest].site);
}

// The candidate's own line, or one above or below it.
static Str read_line(const Ranking *ranking, const Candidate *candidate, int offset) {
    SourcePlace place = costly_source(ranking->analysis, place_of(ranking, candidate));
    if (!ranking->source.read || (int64_t)place.line + offset < 1)
        return (Str){0};
    place.line = (uint32_t)((int64_t)place.line + offset);
    return ranking->source.read(ranking->source.context, frame_function(ranking, candidate->heaviest), place);
}

static bool has_word(Str text, Str word) {
    for (size_t start = 0, end = 0; start < text.len; start = end + 1) {
        for (end = start; end < text.len && name_is_word_byte(text.ptr[end]);)
            end++;
        if (word.len && str_equal(str_slice(text, start, end), word))
            return true;
    }
    return false;
}

// Whether the text has the function's own name, without its scopes.
static bool names_function(const Ranking *ranking, Str text, FunctionId function) {
    StrBuf bare = {0};
    name_add_bare(&bare, str_from(symbols_name(analysis_symbols(ranking->analysis), function)));
    size_t start = bare.len;
    while (start > 0 && name_is_word_byte(bare.ptr[start - 1]))
        start--;
    bool found = has_word(text, str_skip(strbuf_str(&bare), start));
    strbuf_free(&bare);
    return found;
}

// By the operator or the bracket that leaves a line open, or that the next begins with.
static bool continues(Str line, Str next) {
    line = str_trim(str_slice(line, 0, str_find(line, "//")));
    bool is_left_open = line.len && strchr("(=+-|&?,", line.ptr[line.len - 1]);
    bool is_taken_up = next.len && strchr(".|?", next.ptr[0]);
    return is_left_open || is_taken_up || str_starts(next, "&& ") || str_starts(next, "<< ") || str_starts(next, "+ ");
}

// From a line near the candidate's up to the first of its statement or signature.
static int find_first_line(const Ranking *ranking, const Candidate *candidate, int offset) {
    while (offset > -MOST_STATEMENT_LINES &&
           continues(read_line(ranking, candidate, offset - 1), read_line(ranking, candidate, offset)))
        offset--;
    return offset;
}

// The same for all the lines of one statement.
static uint64_t statement_hash(const Ranking *ranking, const Candidate *candidate) {
    int offset = find_first_line(ranking, candidate, 0);
    SourcePlace place = costly_source(ranking->analysis, place_of(ranking, candidate));
    return hash_mix(hash_pair(place.file, place.line - (uint32_t)-offset),
                    frame_function(ranking, candidate->heaviest));
}

// The lines of one statement take the key of the costliest, and the candidates are found again.
static void join_lines(Ranking *ranking) {
    IdMap key_of_statement = {0};
    uint32_t *joined = ids_new(ranking->sites.key_count);
    bool any = false;
    for (size_t id = 0; id < ranking->candidates.count; id++) {
        const Candidate *candidate = &ranking->candidates.items[id];
        uint32_t key = idmap_intern(&key_of_statement, statement_hash(ranking, candidate), candidate->key);
        if (key != candidate->key) {
            joined[candidate->key] = key;
            any = true;
        }
    }
    if (any) {
        for (UserFrame *frame = ranking->frames.items; frame < vec_end(&ranking->frames); frame++)
            if (joined[frame->key] != NO_ID)
                frame->key = joined[frame->key];
        ranking->candidates.count = 0;
        free(ranking->candidate_of);
        find_candidates(ranking);
        for (uint32_t key = 0; key < ranking->sites.key_count; key++)
            if (joined[key] != NO_ID)
                ranking->candidate_of[key] = ranking->candidate_of[joined[key]];
    }
    free(joined);
    idmap_free(&key_of_statement);
}

// A function whose whole body is one call of a library does nothing that could be changed. The line that calls it
// could, unless many share the cost.
static bool is_wrapper(const Ranking *ranking, uint32_t id) {
    const Candidate *candidate = &ranking->candidates.items[id];
    uint32_t parent = ranking->frames.items[candidate->heaviest].parent;
    if (parent == NO_ID || candidate->in_libraries < WRAPPED_SHARE * candidate->total)
        return false;
    uint32_t caller = ranking->candidate_of[ranking->frames.items[parent].key];
    if (caller == NO_ID || *below(ranking, caller, id) < GATHERED_SHARE * candidate->total)
        return false;
    Str text = read_line(ranking, candidate, 0), opening = read_line(ranking, candidate, -1);
    bool is_one_call = str_contains(text, "(") && !has_word(text, STR("for")) && !has_word(text, STR("while"));
    if (!is_one_call || !str_ends(opening, "{"))
        return false;
    int signature = find_first_line(ranking, candidate, str_is(opening, "{") ? -2 : -1);
    FunctionId function = frame_function(ranking, candidate->heaviest);
    return names_function(ranking, read_line(ranking, candidate, signature), function) &&
           str_is(read_line(ranking, candidate, 1), "}");
}

static bool is_inlined(const Ranking *ranking, uint32_t frame) {
    NodeId node = charges_node(&ranking->sites, vec_at(&ranking->frames, frame)->site);
    return ranking->analysis->full->shape.flags[node] & FRAME_INLINED;
}

// Where the compiler has split a function, its first part calls the rest, and one of the two is inlined.
static bool joins_parts(const Ranking *ranking, const Candidate *candidate) {
    if (candidate->callee == NO_ID || candidate->own > 0)
        return false;
    bool calls_itself = frame_function(ranking, candidate->callee) == frame_function(ranking, candidate->heaviest);
    return calls_itself && (is_inlined(ranking, candidate->heaviest) || is_inlined(ranking, candidate->callee));
}

static void add_charges(Ranking *ranking) {
    const CostlyLines *lines = ranking->analysis->lines;
    for (size_t i = 0; i < lines->costly.count; i++) {
        const CostlyLine *line = &lines->costly.items[i];
        uint32_t id = ranking->candidate_of[charges_line_key(&ranking->sites, line)];
        if (id == NO_ID)
            continue;
        Candidate *candidate = vec_at(&ranking->candidates, id);
        candidate->own += line->total;
        candidate->in_libraries += line->in_libraries;
        if (!candidate->line)
            candidate->line = line;
    }
    for (uint32_t id = 0; id < ranking->candidates.count; id++) {
        Candidate *candidate = &ranking->candidates.items[id];
        candidate->is_wrapper = is_wrapper(ranking, id);
        candidate->is_hidden = candidate->is_wrapper || joins_parts(ranking, candidate);
    }
}

// The most that one statement below another holds of it, and one whose cost is mostly its own.
typedef struct {
    double any, line;
} Largest;

// In a cycle of calls each comes after the other, and the one that does so more often is the lower.
static Largest find_largest_below(const Ranking *ranking, size_t upper) {
    Largest largest = {0};
    for (size_t lower = 0; lower < ranking->candidates.count; lower++) {
        double total = *below(ranking, upper, lower);
        const Candidate *candidate = &ranking->candidates.items[lower];
        if (candidate->is_hidden || total <= *below(ranking, lower, upper))
            continue;
        largest.any = MAX(largest.any, total);
        if (candidate->own >= candidate->total / 2)
            largest.line = MAX(largest.line, total);
    }
    return largest;
}

// As opposed to a call through a pointer, which only dispatches.
static bool names_its_callee(const Ranking *ranking, const Candidate *candidate) {
    if (candidate->callee == NO_ID || !place_of(ranking, candidate))
        return false;
    if (is_inlined(ranking, candidate->callee))
        return true;
    return names_function(ranking, read_line(ranking, candidate, 0), frame_function(ranking, candidate->callee));
}

static bool counts_in_full(const Ranking *ranking, const Candidate *candidate, Largest largest) {
    double total = candidate->total, selected = analysis_selected(ranking->analysis);
    if (largest.any >= DOMINANT_SHARE * total)
        return false;
    bool is_direct = names_its_callee(ranking, candidate);
    if (is_direct && candidate->in_callee < DOMINANT_SHARE * total) // As in `a(x) + b(x)`.
        return true;
    if (total >= WHOLE_RUN * selected)
        return largest.any < WHOLE_RUN_GATHERED * total;
    if (total >= MOST_OF_RUN * selected || !is_direct)
        return largest.any < GATHERED_SHARE * total;
    return largest.line < MIN(LINE_SHARE * total, PLAIN_TO_SEE * selected);
}

// A function without lines stands for all the calls of it.
static Statement call_statement(const Ranking *ranking, const Candidate *candidate, double largest_below) {
    PlaceId place = place_of(ranking, candidate);
    uint32_t called = place ? candidate->callee : candidate->heaviest;
    NodeId node = charges_node(&ranking->sites, ranking->frames.items[called].site);
    uint32_t first_below = ranking->candidate_of[ranking->frames.items[called].key];
    bool calls_wrapper = first_below != NO_ID && ranking->candidates.items[first_below].is_wrapper &&
                         candidate->in_callee >= candidate->total / 2;
    return (Statement){.place = place,
                       .function = frame_function(ranking, candidate->heaviest),
                       .is_call = !calls_wrapper,
                       .calls = frame_function(ranking, called),
                       .node = transformed_tree_image(ranking->analysis->transformed, node),
                       .total = candidate->total,
                       .largest_below = largest_below};
}

static int compare_statements(const void *left, const void *right, void *name_ranks) {
    const Statement *a = left, *b = right;
    const uint32_t *ranks = name_ranks;
    if (a->total != b->total)
        return COMPARE(b->total, a->total);
    return a->function != b->function ? COMPARE(ranks[a->function], ranks[b->function]) : COMPARE(a->place, b->place);
}

static Statement line_statement(const CostlyLine *line, double total) {
    FunctionId calls = costly_line_is_call(line) ? line->calls : NO_ID;
    return (Statement){line->place, line->function, .calls = calls, .node = line->node, .total = total};
}

// A line that gives way to those below it still has the cost that is its own.
static Statements list_statements(const Ranking *ranking) {
    Statements statements = {0};
    double least = LEAST_SHARE * analysis_selected(ranking->analysis);
    for (size_t id = 0; id < ranking->candidates.count; id++) {
        const Candidate *candidate = &ranking->candidates.items[id];
        if (candidate->is_hidden)
            continue;
        Largest largest = find_largest_below(ranking, id);
        bool in_full = counts_in_full(ranking, candidate, largest);
        double total = in_full ? candidate->total : candidate->own;
        if (in_full && candidate->own < total / 2 && candidate->callee != NO_ID)
            vec_push(&statements, call_statement(ranking, candidate, largest.line));
        else if (candidate->line && total >= least)
            vec_push(&statements, line_statement(candidate->line, total));
    }
    if (statements.count)
        qsort_r(statements.items, statements.count, sizeof(Statement), compare_statements,
                (void *)ranking->analysis->name_ranks);
    return statements;
}

Statements statements_rank(const Analysis *analysis, LineReader source) {
    Ranking ranking = {analysis, source,
                       .sites = charges_sites(analysis_symbols(analysis), analysis->full, analysis->sums,
                                              analysis->transformed, analysis->owners)};
    list_frames(&ranking);
    find_candidates(&ranking);
    join_lines(&ranking);
    sum_pairs(&ranking);
    find_callees(&ranking);
    add_charges(&ranking);
    Statements statements = list_statements(&ranking);
    vec_free(&ranking.frames);
    vec_free(&ranking.candidates);
    free(ranking.candidate_of);
    free(ranking.below);
    return statements;
}
