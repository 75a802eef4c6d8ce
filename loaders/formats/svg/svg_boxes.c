#include "loaders/formats/svg/svg_boxes.h"

#include "core/base/sorted.h"
#include "loaders/formats/common/roots.h"
#include "loaders/input/numbers.h"
#include "loaders/input/unit_words.h"

// How many rows without a readable box may lie between a box and its nearest caller.
#define WIDEST_GAP 64
// The share by which sums of decimals may be off.
#define ROUNDING 1e-9

// A box's place in the tree.
typedef struct {
    uint32_t parent; // A box, or NO_ID.
    uint32_t depth;  // Its row; 0 for "all".
    StackId stack;
    ThreadId thread;
    double self;
} Place;

void svg_boxes_add(SvgBoxes *boxes, Str title, double x, double y, double width) {
    title = str_trim(title);
    // A box that rounding has left without a width could belong to either neighbour of its caller.
    if (width <= 0)
        return;
    size_t open = str_find_last_char(title, '(');
    if (open == STR_NOT_FOUND || !str_ends(title, "%)"))
        return;
    Str figures = str_skip(title, open + 1);
    size_t comma = str_find(figures, ", ");
    Str amount = str_slice(figures, 0, comma), count = str_cut(&amount, ' ');
    Box box = {.x = x, .y = y, .width = width};
    if (comma == STR_NOT_FOUND || number_parse(&(NumberStyle){.points = 1}, count, false, &box.total) != NUMBER_OK)
        return;
    box.name = strpool_add(&boxes->names, str_trim(str_slice(title, 0, open)));
    boxes->unit = strpool_add(&boxes->names, amount);
    boxes->shows_change |= str_find_char(figures, ';') != STR_NOT_FOUND;
    vec_push(&boxes->boxes, box);
}

static int compare_boxes(const void *first, const void *second) {
    const Box *a = first, *b = second;
    if (a->y != b->y)
        return COMPARE(a->y, b->y);
    return a->x != b->x ? COMPARE(a->x, b->x) : COMPARE(a->width, b->width);
}

static double row_total(const SvgBoxes *boxes, double y) {
    double total = 0;
    for (size_t i = 0; i < boxes->boxes.count; i++)
        total += boxes->boxes.items[i].y == y ? boxes->boxes.items[i].total : 0;
    return total;
}

// Sorts by row from the root, then from the left. The root is at the bottom, unless the graph hangs from its top.
static void sort_from_root(SvgBoxes *boxes) {
    vec_sort(&boxes->boxes, compare_boxes);
    const Box *first = &boxes->boxes.items[0];
    double top = row_total(boxes, first->y), bottom = row_total(boxes, vec_last(&boxes->boxes).y);
    if (top > bottom || (top == bottom && str_is(strpool_str(&boxes->names, first->name), "all")))
        return;
    for (size_t i = 0; i < boxes->boxes.count; i++)
        boxes->boxes.items[i].y = -boxes->boxes.items[i].y;
    vec_sort(&boxes->boxes, compare_boxes);
}

// The box among [from, to) that holds the point, or NO_ID.
static uint32_t find_holder(const Box *items, uint32_t from, uint32_t to, double point) {
    uint32_t low = from + (uint32_t)sorted_rank(to - from, i, items[from + i].x <= point);
    return low > from && point <= items[low - 1].x + items[low - 1].width ? low - 1 : NO_ID;
}

// A box's parent is the one in the nearest row before that holds its middle; edges are rounded, so they decide nothing.
static void find_parents(const SvgBoxes *boxes, Place *places) {
    const Box *items = boxes->boxes.items;
    IdVec row_starts = {0};
    for (uint32_t i = 0; i < boxes->boxes.count; i++) {
        if (!i || items[i].y != items[i - 1].y)
            vec_push(&row_starts, i);
        uint32_t depth = (uint32_t)row_starts.count - 1, parent = NO_ID;
        for (uint32_t row = depth; parent == NO_ID && row > 0 && depth - row <= WIDEST_GAP; row--)
            parent =
                find_holder(items, row_starts.items[row - 1], row_starts.items[row], items[i].x + items[i].width / 2);
        places[i] = (Place){parent, depth, NO_ID, NO_ID, items[i].total};
        if (parent != NO_ID)
            places[parent].self -= items[i].total;
    }
    vec_free(&row_starts);
}

static bool read_owner(const SvgBoxes *boxes, Builder *builder, Str name, Place *place) {
    Owner owner;
    if (place->parent == NO_ID || place->depth > 2)
        return false;
    Str first = place->depth == 1 ? name : strpool_str(&boxes->names, boxes->boxes.items[place->parent].name);
    if (roots_recognise(first, place->depth == 1 ? (Str){0} : name, &owner) != place->depth)
        return false;
    place->stack = NO_ID;
    place->thread = roots_thread(builder, &owner);
    return true;
}

static void place_stack(const SvgBoxes *boxes, Frames *frames, Place *places, size_t index) {
    Place *place = &places[index];
    Str name = strpool_str(&boxes->names, boxes->boxes.items[index].name);
    const Place *parent = place->parent == NO_ID ? NULL : &places[place->parent];
    if (parent) {
        place->stack = parent->stack;
        place->thread = parent->thread;
    }
    bool lacks_callers = place->depth > (parent ? parent->depth + 1 : 0);
    if (lacks_callers)
        place->stack = frames_left_out(frames, place->stack);
    if (!place->depth && (!name.len || str_is(name, "all")))
        return;
    if (lacks_callers || !read_owner(boxes, frames->builder, name, place))
        place->stack = builder_stack(frames->builder, place->stack, frames_parse(frames, name));
}

// Returns how many boxes weigh less than those on top of them.
static size_t tally_boxes(const SvgBoxes *boxes, Frames *frames, ScaledUnit unit, StackSums *tally) {
    Place *places = memory_alloc(boxes->boxes.count, sizeof *places);
    find_parents(boxes, places);
    size_t overfull = 0;
    for (size_t i = 0; i < boxes->boxes.count; i++) {
        place_stack(boxes, frames, places, i);
        double self = places[i].self;
        if (self < -ROUNDING * boxes->boxes.items[i].total)
            overfull++;
        StackId stack = places[i].stack == NO_ID && self > 0 ? frames_left_out(frames, NO_ID) : places[i].stack;
        uint64_t samples = unit.unit == UNIT_SAMPLES ? MAX(tally_round(self), 1) : 1;
        stack_sums_add(tally, (StackSum){stack, places[i].thread, self * unit.scale, samples, 0});
    }
    free(places);
    return overfull;
}

bool svg_boxes_finish(SvgBoxes *boxes, Frames *frames) {
    if (!boxes->boxes.count)
        return false;
    sort_from_root(boxes);
    Str word = boxes->unit ? strpool_str(&boxes->names, boxes->unit) : STR("samples");
    ScaledUnit unit = unit_words_parse(word);
    Counts counts = {0};
    size_t overfull = tally_boxes(boxes, frames, unit, &counts.after);
    bool has_stacks = !counts_empty(&counts);
    counts_finish(&counts, frames, unit.unit == UNIT_NANOSECONDS ? STR("time") : word, unit.unit);
    builder_note(frames->builder,
                 "A flame graph leaves out its narrowest boxes; their weight counts as their callers' own.%s",
                 boxes->shows_change ? " Of this differential graph, only the widths are read." : "");
    if (overfull)
        builder_note(frames->builder,
                     "Boxes that weigh less than their callees, as when counts were rounded: %zu. Their totals here "
                     "are the sums of their callees.",
                     overfull);
    return has_stacks;
}

void svg_boxes_free(SvgBoxes *boxes) {
    vec_free(&boxes->boxes);
    strpool_free(&boxes->names);
}
