#include "loaders/formats/rustc/units/tree.h"

#include "loaders/formats/rustc/units/labels.h"

#define UNTIMED_REMARK "Time in no pass: starting up, loading dependencies, and unlisted short passes."
#define UNKNOWN_REMARK "A pass that perfwalk does not know; its place in the tree is inferred."
#define RIVALS_IN_REMARK 6

// A pass, or a whole unit, laid out in time. Its children are placed from the last to the first.
typedef struct {
    StackId stack;
    int64_t start, length;
    int64_t children;   // The sum of their lengths.
    int64_t preceding;  // The sum of its earlier siblings' lengths.
    int64_t free_until; // Where the earliest child that has been placed starts.
    uint64_t memory;
} Span;

typedef struct {
    Builder *builder;
    const RustBuild *build;
    EventId event;
    ThreadId thread;
    VEC(Span) spans; // For each pass of the current unit, and then for the unit.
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

static StackId push_unit(const Tree *tree, const CompileUnit *unit, UnitLabels labels) {
    unsigned flags = FRAME_LABEL | (unit->exact ? 0 : FRAME_INFERRED);
    const char *caution =
        unit->exact ? "" : "Inferred from the log. --target-dir or `perfwalk cargo` gives exact names.";
    StackId crate = push_frame(tree, NO_ID, copy_string(tree, labels.crate), caution, flags);
    StrBuf remark = {0};
    describe_unit(tree->build, unit, &remark);
    StackId stack = push_frame(tree, crate, copy_string(tree, labels.unit), strbuf_text(&remark), flags);
    strbuf_free(&remark);
    return stack;
}

static void add_sample(const Tree *tree, const Span *span, int64_t from, int64_t to) {
    Sample sample = {.stack = span->stack,
                     .thread = tree->thread,
                     .weight = (double)(to - from),
                     .time = (uint64_t)from,
                     .memory = span->memory};
    builder_sample(tree->builder, tree->event, &sample);
}

static Span *parent_span(const Tree *tree, const Pass *pass) {
    return pass->parent == NO_ID ? &vec_last(&tree->spans) : &tree->spans.items[pass->parent];
}

// Rounding can make children a millisecond longer than their parent, which then grows to hold them.
static void measure_spans(Tree *tree, const CompileUnit *unit) {
    tree->spans.count = unit->passes.count + 1;
    vec_reserve(&tree->spans, tree->spans.count);
    memset(tree->spans.items, 0, tree->spans.count * sizeof(Span));
    for (size_t i = 0; i < unit->passes.count; i++) {
        const Pass *pass = &unit->passes.items[i];
        Span *span = &tree->spans.items[i], *parent = parent_span(tree, pass);
        span->length = MAX(pass->duration, span->children);
        span->memory = (uint64_t)MAX(pass->rss_start, pass->rss_end);
        span->preceding = parent->children;
        if (!pass->parallel && !pass_has(pass, PASS_TOTAL))
            parent->children = MIN(parent->children + span->length, 2 * TIME_LIMIT);
    }
    Span *whole = &vec_last(&tree->spans);
    const Pass *total = unit_find_pass(unit, "total");
    whole->start = MAX(unit->start, 0);
    whole->length = MAX(unit->total, whole->children);
    whole->free_until = whole->start + whole->length;
    whole->memory = total ? (uint64_t)MAX(total->rss_start, total->rss_end) : 0;
}

// A pass starts when it is known to, as far as its siblings leave room, and otherwise straight after them. The gap
// that follows it is its parent's own time.
static void place_span(const Tree *tree, const Pass *pass, Span *span, Span *parent) {
    int64_t earliest = parent->start + span->preceding;
    if (pass->parallel) {
        span->start = pass->start != TIME_UNKNOWN ? pass->start : MAX(parent->free_until - span->length, parent->start);
    } else {
        span->start = MAX(MIN(pass->start, parent->free_until - span->length), earliest);
        if (span->start + span->length < parent->free_until)
            add_sample(tree, parent, span->start + span->length, parent->free_until);
        parent->free_until = span->start;
    }
    span->free_until = span->start + span->length;
}

static void add_unit(Tree *tree, const CompileUnit *unit, UnitLabels labels) {
    const StrPool *strings = &tree->build->strings;
    tree->thread = builder_thread(tree->builder, NO_ID, NO_ID, strpool_str(strings, labels.crate),
                                  strpool_str(strings, labels.unit));
    StackId root = push_unit(tree, unit, labels);
    measure_spans(tree, unit);
    Span *whole = &vec_last(&tree->spans);
    bool has_untimed = whole->length > whole->children || !whole->children;
    whole->stack =
        has_untimed ? push_frame(tree, root, builder_string(tree->builder, STR("untimed")), UNTIMED_REMARK, 0) : root;
    for (size_t i = unit->passes.count; i-- > 0;) {
        const Pass *pass = &unit->passes.items[i];
        Span *span = &tree->spans.items[i], *parent = parent_span(tree, pass);
        if (pass_has(pass, PASS_TOTAL))
            continue;
        span->stack = push_frame(tree, parent == whole ? root : parent->stack, copy_string(tree, pass->name),
                                 pass->info ? pass->info->remark : UNKNOWN_REMARK, pass->parallel ? FRAME_PARALLEL : 0);
        place_span(tree, pass, span, parent);
    }
    for (size_t i = 0; i < unit->passes.count; i++) {
        const Span *span = &tree->spans.items[i];
        if (!pass_has(&unit->passes.items[i], PASS_TOTAL))
            add_sample(tree, span, span->start, MAX(span->free_until, span->start));
    }
    if (has_untimed)
        add_sample(tree, whole, whole->start, MAX(whole->free_until, whole->start));
}

// A timeline needs the start of every unit. Replayed ones have none, and would be drawn where nothing ran.
static EventId add_event(Builder *builder, const RustBuild *build, uint32_t run) {
    bool timed = true;
    for (size_t i = 0; i < build->units.count; i++)
        timed &= build->units.items[i].run != run || build->units.items[i].start != TIME_UNKNOWN;
    char *name = build_run_name(run);
    unsigned flags =
        EVENT_MEASURED | EVENT_OWN_ROOTS | (timed ? EVENT_HAS_TIME | EVENT_SPANS : 0) | (run ? 0 : EVENT_PREFERRED);
    EventId event = builder_event(builder, str_from(name), UNIT_NANOSECONDS, flags);
    free(name);
    return event;
}

bool tree_add_build(Builder *builder, RustBuild *build, Progress *progress) {
    UnitLabels *labels = labels_make(build);
    Tree tree = {.builder = builder, .build = build};
    progress_begin(progress, "Nesting passes", build->units.count);
    for (size_t i = 0; i < build->units.count && progress_set(progress, i); i++) {
        const CompileUnit *unit = &build->units.items[i];
        if (!i || unit->run != unit[-1].run)
            tree.event = add_event(builder, build, unit->run);
        add_unit(&tree, unit, labels[i]);
    }
    for (size_t i = 0; i < build->facts.count; i++)
        builder_fact(builder, build->facts.items[i].label, "%s", build_text(build, build->facts.items[i].value));
    for (size_t i = 0; i < build->notes.count; i++)
        builder_note(builder, "%s", build_text(build, build->notes.items[i]));
    vec_free(&tree.spans);
    free(labels);
    return !progress_cancelled(progress);
}
