#include "loaders/text/svg_boxes.h"

#include "loaders/input/numbers.h"
#include "loaders/text/roots.h"

// A box's place in the tree.
typedef struct {
    uint32_t parent; // A box, or NO_ID.
    uint32_t depth;  // 0 for "all".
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

// Sorts by row from the root, then from the left. The root is at the bottom, unless the graph hangs from its top.
static void sort_from_root(SvgBoxes *boxes) {
    vec_sort(&boxes->boxes, compare_boxes);
    const Box *top = &boxes->boxes.items[0], *bottom = &vec_last(&boxes->boxes);
    bool top_is_all = str_is(strpool_str(&boxes->names, top->name), "all");
    if (top->total > bottom->total || (top->total == bottom->total && top_is_all))
        return;
    for (size_t i = 0; i < boxes->boxes.count; i++)
        boxes->boxes.items[i].y = -boxes->boxes.items[i].y;
    vec_sort(&boxes->boxes, compare_boxes);
}

// A box's parent is the one in the row before that holds its middle; edges are rounded, so they decide nothing.
static void find_parents(const SvgBoxes *boxes, Place *places) {
    const Box *items = boxes->boxes.items;
    size_t candidate = 0, row_start = 0;
    for (size_t i = 0; i < boxes->boxes.count; i++) {
        if (items[i].y != items[row_start].y) {
            candidate = row_start;
            row_start = i;
        }
        double middle = items[i].x + items[i].width / 2;
        while (candidate + 1 < row_start && items[candidate].x + items[candidate].width < middle)
            candidate++;
        bool holds = candidate < row_start && items[candidate].x <= middle &&
                     middle <= items[candidate].x + items[candidate].width;
        places[i] = (Place){holds ? (uint32_t)candidate : NO_ID, row_start > 0, NO_ID, NO_ID, items[i].total};
        if (holds) {
            places[i].depth = places[candidate].depth + 1;
            places[candidate].self -= items[i].total;
        }
    }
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
    if (place->parent != NO_ID) {
        place->stack = places[place->parent].stack;
        place->thread = places[place->parent].thread;
    } else if (place->depth) {
        place->stack = frames_left_out(frames, NO_ID);
    } else if (!name.len || str_is(name, "all")) {
        return;
    }
    if (!read_owner(boxes, frames->builder, name, place))
        place->stack = builder_stack(frames->builder, place->stack, frames_parse(frames, name));
}

// Returns the factor from the graph's unit to ours.
static double find_unit(Str word, Unit *unit) {
    static const struct {
        const char *word;
        Unit unit;
        double factor;
    } units[] = {{"samples", UNIT_SAMPLES, 1},  {"bytes", UNIT_BYTES, 1},      {"ns", UNIT_NANOSECONDS, 1},
                 {"us", UNIT_NANOSECONDS, 1e3}, {"ms", UNIT_NANOSECONDS, 1e6}, {"", UNIT_SAMPLES, 1}};
    *unit = UNIT_EVENTS;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (str_is_nocase(word, units[i].word)) {
            *unit = units[i].unit;
            return units[i].factor;
        }
    return 1;
}

bool svg_boxes_finish(SvgBoxes *boxes, Frames *frames) {
    if (!boxes->boxes.count)
        return false;
    sort_from_root(boxes);
    Place *places = memory_alloc(boxes->boxes.count, sizeof *places);
    find_parents(boxes, places);
    Unit unit;
    Str word = strpool_str(&boxes->names, boxes->unit);
    double factor = find_unit(word, &unit);
    Counts counts = {0};
    for (size_t i = 0; i < boxes->boxes.count; i++) {
        place_stack(boxes, frames, places, i);
        bool is_narrow_rest = places[i].stack == NO_ID && places[i].self > 0;
        StackId stack = is_narrow_rest ? frames_left_out(frames, NO_ID) : places[i].stack;
        tally_add_count(&counts.after, stack, places[i].thread, places[i].self * factor);
    }
    free(places);
    bool has_stacks = !counts_empty(&counts);
    counts_finish(&counts, frames, unit == UNIT_NANOSECONDS ? STR("time") : word.len ? word : STR("samples"), unit);
    builder_note(frames->builder,
                 "A flame graph leaves out its narrowest boxes; their weight counts as their callers' "
                 "own.%s",
                 boxes->shows_change ? " Of this differential graph, only the widths are read." : "");
    return has_stacks;
}

void svg_boxes_free(SvgBoxes *boxes) {
    vec_free(&boxes->boxes);
    strpool_free(&boxes->names);
}
