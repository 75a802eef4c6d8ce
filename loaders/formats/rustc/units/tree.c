#include "loaders/formats/rustc/units/tree.h"

#include "core/model/units.h"
#include "loaders/formats/rustc/units/findings.h"
#include "loaders/formats/rustc/units/labels.h"

#define UNTIMED_REMARK "Time in no pass: starting up, loading dependencies, and unlisted short passes."
#define UNKNOWN_REMARK "A pass that perfwalk does not know; its place in the tree is inferred."
#define QUERY_REMARK "A query or an activity of the compiler. A query runs once, and its first caller pays."
#define SMALLER_REMARK "Queries that are too small to list one by one."
#define NO_ITEM_REMARK "Work for which the compiler names no item, such as that on a whole crate or codegen unit."
#define PROFILER_REMARK "What recording the items cost. It is in no total."
#define LEAD_SHARE 25 // An item gets a hot path of its own from this part of its unit's work on.
#define RIVALS_IN_REMARK 6

// A pass, or a whole unit, laid out in time. Its children are placed from the last to the first.
typedef struct {
    StackId stack;
    int64_t start, length;
    int64_t children;   // The sum of their lengths.
    int64_t preceding;  // The sum of its earlier siblings' lengths.
    int64_t free_until; // Where the earliest child that has been placed starts.
    uint64_t memory;
    int64_t detailed;    // The part of its own time that a self-profile accounts for.
    uint32_t next_piece; // The first of those pieces that has not been placed, or NO_ID.
} Span;

// One of a unit's item costs.
typedef struct {
    uint32_t next; // Of the same span, or NO_ID.
    int64_t left;  // The time that has not been placed.
    StackId stack;
} Piece;

typedef struct {
    Lead lead;
    double weight;
} RankedLead;

typedef struct {
    Builder *builder;
    const RustBuild *build;
    EventId event;
    ThreadId thread;
    VEC(Span) spans; // For each pass of the current unit, and then for the unit.
    VEC(Piece) pieces;
    VEC(RankedLead) leads;
    CriticalPath path;
    ItemSums items;
    IdMap item_places;   // From a name to its costliest sum.
    IdMap lacking_items; // Names of passes.
    bool knows_members;
} Tree;

static StrId copy_string(const Tree *tree, StrId id) {
    return builder_string(tree->builder, strpool_str(&tree->build->strings, id));
}

static StackId push_frame(const Tree *tree, StackId parent, StrId name, const char *remark, unsigned flags) {
    Location location = {.module = NO_ID,
                         .name = name,
                         .remark = builder_string(tree->builder, str_from(remark)),
                         .flags = (uint16_t)flags};
    return builder_stack(tree->builder, parent, builder_location(tree->builder, &location));
}

static StackId push_heading(const Tree *tree, StackId parent, const char *name, const char *remark, unsigned flags) {
    return push_frame(tree, parent, builder_string(tree->builder, str_from(name)), remark, flags);
}

// A pass's remark is what it does, and then what makes it slow. Where items would tell, their command replaces that.
static StackId push_pass(const Tree *tree, StackId parent, const Pass *pass, bool measured) {
    StrBuf remark = {0};
    if (pass->info)
        strbuf_add_text(&remark, pass->info->remark);
    else
        strbuf_add_text(&remark, measured ? QUERY_REMARK : UNKNOWN_REMARK);
    if (idmap_get(&tree->lacking_items, pass->name) != NO_ID) {
        strbuf_truncate(&remark, str_find(strbuf_str(&remark), ". "));
        strbuf_add_text(&remark, ". By function: ");
        findings_add_items_command(tree->build, &remark);
    }
    StackId stack = push_frame(tree, parent, copy_string(tree, pass->name), strbuf_text(&remark),
                               pass->parallel ? FRAME_PARALLEL : 0);
    strbuf_free(&remark);
    return stack;
}

static StackId push_item(const Tree *tree, StackId parent, const Item *item) {
    StrBuf remark = {0};
    uint32_t place = idmap_get(&tree->item_places, item->name);
    const ItemSum *sum = place == NO_ID ? NULL : &tree->items.sums.items[place];
    if (sum) {
        strbuf_printf(&remark, "%s over all passes: ", units_weight((double)sum->total, UNIT_NANOSECONDS).text);
        if (!findings_advise_item(&tree->items, sum, &remark))
            findings_describe_item(sum, &remark);
    }
    Location location = {.module = NO_ID,
                         .name = copy_string(tree, item->name),
                         .file = copy_string(tree, item->file),
                         .line = item->line,
                         .remark = builder_string(tree->builder, strbuf_str(&remark)),
                         .flags = item->kind == ITEM_GENERIC ? LOCATION_LIBRARY_CODE : LOCATION_USER_CODE};
    strbuf_free(&remark);
    return builder_stack(tree->builder, parent, builder_location(tree->builder, &location));
}

static StackId push_cost(const Tree *tree, StackId stack, const UnitItems *items, const ItemCost *cost) {
    if (cost->item == NO_ID && items->items.count)
        stack = push_heading(tree, stack, "no item", NO_ITEM_REMARK, FRAME_LABEL);
    stack = cost->query ? push_frame(tree, stack, copy_string(tree, cost->query), QUERY_REMARK, 0)
                        : push_heading(tree, stack, "smaller queries", SMALLER_REMARK, FRAME_LABEL);
    if (cost->step)
        stack = push_frame(tree, stack, copy_string(tree, cost->step), QUERY_REMARK, 0);
    return cost->item == NO_ID ? stack : push_item(tree, stack, &items->items.items[cost->item]);
}

static void describe_job(const Tree *tree, uint32_t id, StrBuf *out) {
    const CargoJob *job = &tree->build->jobs.items[id];
    const JobStanding *standing = &tree->path.jobs[id];
    if (standing->step != NO_ID) {
        const PathStep *step = &tree->path.steps.items[standing->step];
        strbuf_printf(out, "%s on the critical path. ", units_weight((double)step->time, UNIT_NANOSECONDS).text);
        if (findings_advise_step(tree->build, &tree->path, step, out)) {
            strbuf_add_char(out, ' ');
            return;
        }
    } else if (standing->slack != TIME_UNKNOWN) {
        strbuf_printf(out, "Off the critical path, with %s%s of slack. ", tree->build->needs_complete ? "" : "at most ",
                      units_weight((double)standing->slack, UNIT_NANOSECONDS).text);
    }
    if (job->cpu != TIME_UNKNOWN)
        strbuf_printf(out, "CPU %s. ", units_weight((double)job->cpu, UNIT_NANOSECONDS).text);
    if (findings_describe_dependents(tree->build, &tree->path, id, out))
        strbuf_add_char(out, ' ');
}

static void describe_unit(const RustBuild *build, const CompileUnit *unit, StrBuf *out) {
    if (unit->replayed)
        strbuf_add_text(out, "Not compiled in this build: cargo repeated old lines. ");
    if (!unit->finished)
        strbuf_add_text(out, "It printed no total, so it took longer than shown. ");
    if (unit->exact) {
        if (unit->name.version)
            strbuf_printf(out, "Version %s.", build_text(build, unit->name.version));
    } else if (labels_count_rivals(unit)) {
        strbuf_add_text(out, unit->name.package ? "A guess. Could also be " : "Could be ");
        labels_add_rivals(build, unit, RIVALS_IN_REMARK, out);
        strbuf_add_char(out, '.');
    } else {
        strbuf_add_text(out, unit->name.package ? "A guess, with no other candidate."
                                                : "The log does not say which crate this is.");
    }
}

static StackId push_unit(const Tree *tree, const CompileUnit *unit, uint32_t job, UnitLabels labels) {
    unsigned flags = FRAME_LABEL | (unit->exact ? 0 : FRAME_INFERRED);
    if (tree->knows_members)
        flags |= unit->member ? LOCATION_USER_CODE : LOCATION_LIBRARY_CODE;
    const char *caution =
        unit->exact ? "" : "Inferred from the log. --target-dir or `perfwalk cargo` gives exact names.";
    StackId crate = push_frame(tree, NO_ID, copy_string(tree, labels.crate), caution, flags);
    StrBuf remark = {0};
    if (job != NO_ID)
        describe_job(tree, job, &remark);
    describe_unit(tree->build, unit, &remark);
    StackId stack = push_frame(tree, crate, copy_string(tree, labels.unit), strbuf_text(&remark), flags);
    strbuf_free(&remark);
    return stack;
}

static void add_sample(const Tree *tree, StackId stack, const Span *span, int64_t from, int64_t length) {
    Sample sample = {.stack = stack,
                     .thread = tree->thread,
                     .weight = (double)length,
                     .time = (uint64_t)from,
                     .memory = span->memory};
    builder_sample(tree->builder, tree->event, &sample);
}

// Fills a stretch of a span's own time, with its pieces first. The record does not say when in a pass an item was at
// work, so they follow each other.
static void fill_span(Tree *tree, Span *span, int64_t from, int64_t to) {
    bool is_empty = from == to;
    while (span->next_piece != NO_ID && from < to) {
        Piece *piece = &tree->pieces.items[span->next_piece];
        int64_t length = MIN(piece->left, to - from);
        add_sample(tree, piece->stack, span, from, length);
        from += length;
        piece->left -= length;
        span->next_piece = piece->left ? span->next_piece : piece->next;
    }
    if (from < to || is_empty)
        add_sample(tree, span->stack, span, from, to - from);
}

// The pieces of a parallel pass ran on several threads, so they may overlap, and add up to more than it lasted.
static void fill_parallel_span(const Tree *tree, const Span *span) {
    int64_t offset = 0;
    for (uint32_t id = span->next_piece; id != NO_ID; id = tree->pieces.items[id].next) {
        const Piece *piece = &tree->pieces.items[id];
        offset = offset + piece->left > span->length ? 0 : offset;
        add_sample(tree, piece->stack, span, span->start + offset, piece->left);
        offset += piece->left;
    }
    if (span->detailed < span->length)
        add_sample(tree, span->stack, span, span->start + span->detailed, span->length - span->detailed);
}

static Span *parent_span(const Tree *tree, const Pass *pass) {
    return pass->parent == NO_ID ? &vec_last(&tree->spans) : &tree->spans.items[pass->parent];
}

// Gives each item cost to the span of its pass, or else to the unit's.
static void share_out_costs(Tree *tree, const CompileUnit *unit) {
    IdMap passes = {0};
    for (uint32_t i = 0; i < unit->passes.count && unit->items.costs.count; i++)
        if (!pass_has(&unit->passes.items[i], PASS_TOTAL))
            idmap_set(&passes, unit->passes.items[i].name, i);
    tree->pieces.count = 0;
    for (uint32_t i = 0; i < unit->items.costs.count; i++) {
        const ItemCost *cost = &unit->items.costs.items[i];
        Span *span = &tree->spans.items[MIN(idmap_get(&passes, cost->pass), unit->passes.count)];
        vec_push(&tree->pieces, (Piece){span->next_piece, cost->time, NO_ID});
        span->next_piece = i;
        span->detailed = time_add(span->detailed, cost->time);
    }
    idmap_free(&passes);
}

static void push_pieces(Tree *tree, const CompileUnit *unit, const Span *span) {
    for (uint32_t id = span->next_piece; id != NO_ID; id = tree->pieces.items[id].next)
        tree->pieces.items[id].stack = push_cost(tree, span->stack, &unit->items, &unit->items.costs.items[id]);
}

// Rounding can make children a millisecond longer than their parent, which then grows to hold them.
static void measure_spans(Tree *tree, const CompileUnit *unit) {
    tree->spans.count = unit->passes.count + 1;
    vec_reserve(&tree->spans, tree->spans.count);
    for (size_t i = 0; i < tree->spans.count; i++)
        tree->spans.items[i] = (Span){.next_piece = NO_ID};
    share_out_costs(tree, unit);
    for (size_t i = 0; i < unit->passes.count; i++) {
        const Pass *pass = &unit->passes.items[i];
        Span *span = &tree->spans.items[i], *parent = parent_span(tree, pass);
        span->length = MAX(pass->duration, span->children + (pass->parallel && !span->children ? 0 : span->detailed));
        span->memory = (uint64_t)MAX(pass->rss_start, pass->rss_end);
        span->preceding = parent->children;
        if (!pass->parallel && !pass_has(pass, PASS_TOTAL))
            parent->children = MIN(parent->children + span->length, 2 * TIME_LIMIT);
    }
    Span *whole = &vec_last(&tree->spans);
    const Pass *total = unit_find_pass(unit, "total");
    whole->start = MAX(unit->start, 0);
    whole->length = MAX(unit->total, whole->children + whole->detailed);
    whole->free_until = whole->start + whole->length;
    whole->memory = total ? (uint64_t)MAX(total->rss_start, total->rss_end) : 0;
}

// A pass starts when it is known to, as far as its siblings leave room, and otherwise straight after them. The gap
// that follows it is its parent's own time.
static void place_span(Tree *tree, const Pass *pass, Span *span, Span *parent) {
    int64_t earliest = parent->start + span->preceding;
    if (pass->parallel) {
        span->start = pass->start != TIME_UNKNOWN ? pass->start : MAX(parent->free_until - span->length, parent->start);
    } else {
        span->start = MAX(MIN(pass->start, parent->free_until - span->length), earliest);
        if (span->start + span->length < parent->free_until)
            fill_span(tree, parent, span->start + span->length, parent->free_until);
        parent->free_until = span->start;
    }
    span->free_until = span->start + span->length;
}

// The hot paths of a unit lead to its costliest items or, without any, to its costliest pass that is on the critical
// path. Their weights share out `time`. `lead` leads to the unit itself.
static void add_leads(Tree *tree, const CompileUnit *unit, Lead lead, int64_t time) {
    int64_t until = lead.critical_time ? (int64_t)(lead.critical_start + lead.critical_time) : INT64_MAX;
    const ItemCostVec *costs = &unit->items.costs;
    size_t count = unit->items.items.count, before = tree->leads.count;
    int64_t *totals = memory_zeroed(count, sizeof *totals), work = 0;
    uint32_t *costliest = ids_new(count);
    for (uint32_t i = 0; i < costs->count; i++) {
        uint32_t item = costs->items[i].item;
        work = time_add(work, costs->items[i].time);
        if (item == NO_ID)
            continue;
        totals[item] = time_add(totals[item], costs->items[i].time);
        if (costliest[item] == NO_ID || costs->items[i].time > costs->items[costliest[item]].time)
            costliest[item] = i;
    }
    work = MAX(work, unit->total);
    for (size_t i = 0; i < count; i++) {
        if (totals[i] > work / LEAD_SHARE) {
            // An item is something to change, so a costly one comes before any whole unit.
            double weight = (double)time * (double)totals[i] / (double)work, all = (double)tree->path.end;
            vec_push(&tree->leads, (RankedLead){lead, weight > all / LEAD_SHARE ? all + weight : weight});
            vec_last(&tree->leads).lead.stack = tree->pieces.items[costliest[i]].stack;
        }
    }
    const Span *longest = NULL;
    for (size_t i = 0; i < unit->passes.count; i++) {
        const Pass *pass = &unit->passes.items[i];
        const Span *span = &tree->spans.items[i];
        if (pass->parent == NO_ID && !pass->parallel && !pass_has(pass, PASS_TOTAL) && span->start < until &&
            (!longest || span->length > longest->length))
            longest = span;
    }
    lead.is_closed = tree->knows_members && !unit->member;
    lead.stack = longest && !lead.is_closed ? longest->stack : lead.stack;
    if (tree->leads.count == before)
        vec_push(&tree->leads, (RankedLead){lead, (double)time});
    free(totals);
    free(costliest);
}

static void lead_to_unit(Tree *tree, const CompileUnit *unit, uint32_t job, StackId root) {
    uint32_t place = job == NO_ID ? NO_ID : tree->path.jobs[job].step;
    if (place != NO_ID) {
        int64_t start = tree->build->jobs.items[job].start, time = tree->path.steps.items[place].time;
        add_leads(tree, unit, (Lead){root, tree->thread, false, (uint64_t)start, (uint64_t)time}, time);
    } else if (!tree->path.steps.count && tree->items.sums.count) {
        add_leads(tree, unit, (Lead){.stack = root, .thread = tree->thread}, unit->total);
    }
}

static void add_unit(Tree *tree, const CompileUnit *unit, uint32_t job, UnitLabels labels) {
    const StrPool *strings = &tree->build->strings;
    tree->thread = builder_thread(tree->builder, NO_ID, NO_ID, strpool_str(strings, labels.crate),
                                  strpool_str(strings, labels.unit));
    StackId root = push_unit(tree, unit, job, labels);
    measure_spans(tree, unit);
    Span *whole = &vec_last(&tree->spans);
    bool has_untimed = whole->length > whole->children || !whole->children;
    whole->stack = has_untimed ? push_heading(tree, root, "untimed", UNTIMED_REMARK, 0) : root;
    push_pieces(tree, unit, whole);
    for (size_t i = unit->passes.count; i-- > 0;) {
        const Pass *pass = &unit->passes.items[i];
        Span *span = &tree->spans.items[i], *parent = parent_span(tree, pass);
        if (pass_has(pass, PASS_TOTAL))
            continue;
        span->stack =
            push_pass(tree, parent == whole ? root : parent->stack, pass, !pass->line && unit->items.recorded);
        push_pieces(tree, unit, span);
        place_span(tree, pass, span, parent);
    }
    for (size_t i = 0; i < unit->passes.count; i++) {
        Span *span = &tree->spans.items[i];
        if (unit->passes.items[i].parallel && span->detailed && !span->children)
            fill_parallel_span(tree, span);
        else if (!pass_has(&unit->passes.items[i], PASS_TOTAL))
            fill_span(tree, span, span->start, MAX(span->free_until, span->start));
    }
    if (has_untimed)
        fill_span(tree, whole, whole->start, MAX(whole->free_until, whole->start));
    if (unit->items.profiler)
        add_sample(tree,
                   push_heading(tree, root, "the profiler's own work", PROFILER_REMARK, FRAME_LABEL | FRAME_PARALLEL),
                   whole, whole->start, unit->items.profiler);
    lead_to_unit(tree, unit, job, root);
}

// A timeline needs the start of every unit. Replayed ones have none, and would be drawn where nothing ran.
static EventId add_event(Builder *builder, const RustBuild *build, uint32_t run) {
    bool timed = true;
    for (size_t i = 0; i < build->units.count; i++)
        timed &= build->units.items[i].run != run || build->units.items[i].start != TIME_UNKNOWN;
    char *name = build_run_name(run);
    unsigned flags = EVENT_MEASURED;
    if (timed)
        flags |= EVENT_HAS_TIME | EVENT_SPANS;
    if (run == 0)
        flags |= EVENT_PREFERRED;
    EventId event = builder_event_measuring(builder, MEASURE_BUILD_TIME, str_from(name), UNIT_NANOSECONDS, flags);
    free(name);
    return event;
}

static int compare_leads(const void *left, const void *right) {
    const RankedLead *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->lead.stack, b->lead.stack);
}

static void describe_build(Tree *tree) {
    const RustBuild *build = tree->build;
    builder_source(tree->builder)->elapsed = (uint64_t)build->elapsed;
    for (size_t i = 0; i < build->facts.count; i++)
        builder_fact(tree->builder, build->facts.items[i].label, "%s", build_text(build, build->facts.items[i].value));
    for (size_t i = 0; i < build->notes.count; i++)
        builder_note(tree->builder, "%s", build_text(build, build->notes.items[i]));
    vec_sort(&tree->leads, compare_leads);
    for (size_t i = 0; i < tree->leads.count; i++)
        builder_lead(tree->builder, &tree->leads.items[i].lead);
}

bool tree_add_build(Builder *builder, RustBuild *build, Progress *progress) {
    UnitLabels *labels = labels_make(build);
    uint32_t *jobs = build_jobs_of_units(build);
    Tree tree = {.builder = builder,
                 .build = build,
                 .path = critical_path_find(build),
                 .items = findings_sum_items(build),
                 .lacking_items = findings_passes_lacking_items(build)};
    for (uint32_t i = 0; i < tree.items.sums.count; i++)
        idmap_intern(&tree.item_places, tree.items.sums.items[i].item.name, i);
    for (size_t i = 0; i < build->units.count; i++)
        tree.knows_members |= build->units.items[i].member;
    progress_begin(progress, "Nesting passes", build->units.count);
    for (size_t i = 0; i < build->units.count && progress_set(progress, i); i++) {
        const CompileUnit *unit = &build->units.items[i];
        if (!i || unit->run != unit[-1].run)
            tree.event = add_event(builder, build, unit->run);
        add_unit(&tree, unit, jobs[i], labels[i]);
    }
    describe_build(&tree);
    vec_free(&tree.spans);
    vec_free(&tree.pieces);
    vec_free(&tree.leads);
    vec_free(&tree.items.sums);
    critical_path_free(&tree.path);
    idmap_free(&tree.item_places);
    idmap_free(&tree.lacking_items);
    free(jobs);
    free(labels);
    return !progress_cancelled(progress);
}
