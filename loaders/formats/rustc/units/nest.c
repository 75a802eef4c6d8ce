#include "loaders/formats/rustc/units/tree.h"

// How many doubtful lines are looked past for a certain child, which makes them children too.
#define UNKNOWN_RUN_LIMIT 64

// Two passes of the catalogue. Where releases differ on whether they nest, the build's own figures vote.
typedef struct {
    bool looked_up;
    Nesting nesting;
    uint32_t fits, misfits;
} Relation;

typedef struct {
    Relation *relations;
    IdVec open; // The passes that have no parent yet, oldest first.
    bool voting;
    bool any_total; // Clippy and the oldest releases print none, and end with linking.
    size_t overlaps;
} Nester;

static Relation *relation_of(Nester *nester, const Pass *child, const Pass *parent) {
    Relation *relation =
        &nester->relations[catalogue_rank(child->info) * catalogue_size() + catalogue_rank(parent->info)];
    if (!relation->looked_up)
        *relation = (Relation){.looked_up = true, .nesting = catalogue_nesting(child->info, parent->info)};
    return relation;
}

// How far rounding alone can take a time from the truth.
static int64_t slack_of(const Pass *pass) {
    return pass->rounded ? MILLISECOND / 2 : 1000;
}

static void vote(Relation *relation, const Pass *child, const Pass *parent, int64_t room) {
    bool fits = child->duration <= room + 2 * slack_of(child);
    if (fits && child->duration <= 4 * slack_of(child)) {
        if (!child->rss_start || child->rss_start == child->rss_end)
            return;
        fits = llabs(parent->rss_start - child->rss_start) < llabs(parent->rss_start - child->rss_end) ||
               parent->rss_start < MIN(child->rss_start, child->rss_end);
    }
    relation->fits += fits;
    if (!fits)
        relation->misfits++;
}

static bool catalogue_adopts(Nester *nester, const Pass *child, const Pass *parent, int64_t room) {
    Relation *relation = relation_of(nester, child, parent);
    if (relation->nesting != NESTS_SOMETIMES)
        return relation->nesting == NESTS_ALWAYS;
    if (nester->voting)
        vote(relation, child, parent, room);
    return nester->voting || relation->fits > 4 * relation->misfits;
}

// A line that ends with the memory that `parent` starts with came before it, not within it.
static bool memory_adopts(const Pass *child, const Pass *parent, int64_t room) {
    return child->rss_start && parent->rss_start && child->duration <= room + slack_of(child) &&
           child->rss_start >= parent->rss_start && child->rss_end != parent->rss_start;
}

// The place in `open` from which all passes are children of `parent`.
static size_t first_child(Nester *nester, const Pass *passes, const Pass *parent) {
    size_t first = nester->open.count;
    int64_t room = parent->duration;
    for (size_t place = first; place-- > 0 && first - place <= UNKNOWN_RUN_LIMIT;) {
        const Pass *child = &passes[nester->open.items[place]];
        if (child->info && parent->info) {
            if (relation_of(nester, child, parent)->nesting == NESTS_NEVER)
                break;
            first = catalogue_adopts(nester, child, parent, room) ? place : first;
        } else if (first == place + 1 && memory_adopts(child, parent, room)) {
            first = place;
        }
        room = MAX(room - child->duration, -SECOND);
    }
    return first;
}

static size_t first_indented_child(const Nester *nester, const Pass *passes, const Pass *parent) {
    size_t first = nester->open.count;
    while (first && passes[nester->open.items[first - 1]].indent > parent->indent)
        first--;
    return first;
}

// Pasted logs are indented as a whole, and their first line often is not; only old releases indent by depth.
static bool is_indented(const CompileUnit *unit) {
    size_t changes = 0;
    for (size_t i = 1; i < unit->passes.count; i++) {
        const Pass *pass = &unit->passes.items[i];
        if (pass->rss_start || !pass->rounded)
            return false;
        if (pass->indent != pass[-1].indent && (i > 1 || pass->indent < pass[-1].indent))
            changes++;
    }
    return changes > 0;
}

// Gives the open passes from `first` on to a parent that lasted `duration`. With -Zthreads siblings overlap, and those
// that do not fit are set beside it.
static void adopt(Nester *nester, Pass *passes, size_t first, uint32_t parent, int64_t duration) {
    int64_t room = duration + MILLISECOND / 2;
    for (size_t place = first; place < nester->open.count; place++) {
        Pass *child = &passes[nester->open.items[place]];
        child->parent = parent;
        if (child->duration <= room + slack_of(child)) {
            room -= MAX(child->duration - slack_of(child), 0);
        } else if (!nester->voting) {
            child->parallel = true;
            nester->overlaps++;
        }
    }
    nester->open.count = first;
}

static void close_unit(Nester *nester, CompileUnit *unit) {
    const Pass *total = unit_find_pass(unit, "total");
    if (total) {
        unit->total = total->duration;
        unit->finished = true;
        adopt(nester, unit->passes.items, 0, NO_ID, unit->total);
    } else if (!unit->total && unit->passes.count) {
        for (size_t place = 0; place < nester->open.count; place++)
            unit->total = MIN(unit->total + unit->passes.items[nester->open.items[place]].duration, TIME_LIMIT);
        unit->finished |= !nester->any_total && &vec_last(&unit->passes) == unit_find_pass(unit, "link");
    }
}

static void nest_unit(Nester *nester, CompileUnit *unit) {
    Pass *passes = unit->passes.items;
    bool indented = is_indented(unit);
    nester->open.count = 0;
    for (uint32_t i = 0; i < unit->passes.count; i++) {
        Pass *pass = &passes[i];
        pass->parent = NO_ID;
        if (pass->parallel || pass_has(pass, PASS_TOTAL))
            continue;
        size_t first = indented ? first_indented_child(nester, passes, pass) : first_child(nester, passes, pass);
        adopt(nester, passes, first, i, pass->duration);
        vec_push(&nester->open, i);
    }
    nester->any_total |= unit_find_pass(unit, "total") != NULL;
    if (!nester->voting)
        close_unit(nester, unit);
}

void nest_passes(RustBuild *build) {
    Nester nester = {.relations = memory_zeroed(catalogue_size() * catalogue_size(), sizeof(Relation))};
    for (int round = 0; round < 2; round++) {
        nester.voting = round == 0;
        for (size_t i = 0; i < build->units.count; i++)
            nest_unit(&nester, &build->units.items[i]);
    }
    if (nester.overlaps)
        build_note(build,
                   "%zu pass%s did not fit into the time of the pass or unit above, and %s shown as parallel, outside "
                   "the sums. The compiler used several threads, or lines of two compilers were mixed up.",
                   nester.overlaps, nester.overlaps == 1 ? "" : "es", nester.overlaps == 1 ? "is" : "are");
    free(nester.relations);
    vec_free(&nester.open);
}
