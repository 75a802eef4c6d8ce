#include "loaders/annotate/listing/listing.h"

enum {
    LINES_BEFORE = 2,
    LINES_AFTER = 1,
    LONGEST_SHOWN_GAP = 40, // Lines without code between two that have some.
    MOST_PARTS = 4          // Calls, and fields, under one line.
};

#define SMALLEST_PART 0.005

typedef struct {
    uint32_t file, number, line;
    double file_weight;
} OwnLine;

typedef struct {
    const Annotation *annotation;
    Listing rows;
    uint32_t *first_call;             // For each line, or NO_ID.
    uint32_t *first_data, *next_data; // For each line, a list of its instructions that have a data weight.
} Lister;

const char *show_name(Show show) {
    if (show == SHOW_SOURCE)
        return "source";
    return show == SHOW_BOTH ? "both" : "asm";
}

static ListingRow row_at_line(const Annotation *annotation, ListingKind kind, uint32_t index, uint32_t line) {
    const CodeLine *code = &annotation->lines.items[line];
    return (ListingRow){kind, index, code->number ? code->file : NO_ID, code->number, line, {0, 0}, 0};
}

static void add_plain(Listing *rows, ListingKind kind, uint32_t index) {
    vec_push(rows, (ListingRow){.kind = kind, .index = index, .file = NO_ID, .line = NO_ID});
}

static void add_part(Lister *lister, ListingKind kind, uint32_t index, uint32_t line, double part) {
    ListingRow row = row_at_line(lister->annotation, kind, index, line);
    row.part = part;
    if (part > 0 && part >= SMALLEST_PART * heat_total(lister->annotation->heat))
        vec_push(&lister->rows, row);
}

static void add_calls(Lister *lister, uint32_t line) {
    const Annotation *annotation = lister->annotation;
    uint32_t first = lister->first_call[line];
    for (uint32_t id = first; id < annotation->calls.count && id - first < MOST_PARTS; id++)
        if (annotation->calls.items[id].line == line)
            add_part(lister, LISTING_CALL, id, line, heat_total(annotation->calls.items[id].heat));
}

static bool same_data(const CodeData *a, const CodeData *b) {
    return a->reason == b->reason && strcmp(a->type, b->type) == 0 && strcmp(a->field, b->field) == 0 &&
           strcmp(a->variable, b->variable) == 0;
}

// Takes the costliest instruction off the line's list, and with it those that touch the same.
static void add_costliest_data(Lister *lister, uint32_t line) {
    const CodeInstruction *instructions = lister->annotation->instructions.items;
    uint32_t best = lister->first_data[line];
    for (uint32_t id = best; id != NO_ID; id = lister->next_data[id])
        best = instructions[id].data.weight > instructions[best].data.weight ? id : best;
    double weight = 0;
    for (uint32_t *link = &lister->first_data[line]; *link != NO_ID;) {
        if (same_data(&instructions[*link].data, &instructions[best].data)) {
            weight += instructions[*link].data.weight;
            *link = lister->next_data[*link];
        } else {
            link = &lister->next_data[*link];
        }
    }
    add_part(lister, LISTING_DATA, best, line, weight);
}

static void add_own_line(Lister *lister, uint32_t line) {
    const CodeLine *code = &lister->annotation->lines.items[line];
    ListingRow row = row_at_line(lister->annotation, LISTING_SOURCE, code->file, line);
    row.heat = code->heat;
    vec_push(&lister->rows, row);
    add_calls(lister, line);
    for (size_t i = 0; i < MOST_PARTS && lister->first_data[line] != NO_ID; i++)
        add_costliest_data(lister, line);
}

// The lines [from, to), as far as the file has them.
static void add_context(Lister *lister, uint32_t file, uint64_t from, uint64_t to) {
    for (uint64_t number = from; number < to && number <= lister->annotation->files.items[file].line_count; number++)
        vec_push(&lister->rows, (ListingRow){LISTING_SOURCE, file, file, (uint32_t)number, NO_ID, {0, 0}, 0});
}

static void add_between(Lister *lister, const OwnLine *before, const OwnLine *line) {
    bool same_file = before && before->file == line->file;
    if (same_file && line->number - before->number <= LONGEST_SHOWN_GAP) {
        add_context(lister, line->file, (uint64_t)before->number + 1, line->number);
        return;
    }
    if (before)
        add_context(lister, before->file, (uint64_t)before->number + 1, (uint64_t)before->number + 1 + LINES_AFTER);
    if (line->number)
        add_plain(&lister->rows, same_file ? LISTING_GAP : LISTING_FILE, line->file);
    add_context(lister, line->file, line->number > LINES_BEFORE ? line->number - LINES_BEFORE : 1, line->number);
}

static int compare_own_lines(const void *left, const void *right) {
    const OwnLine *a = left, *b = right;
    if (!a->number != !b->number)
        return a->number ? -1 : 1;
    if (a->file_weight != b->file_weight)
        return COMPARE(b->file_weight, a->file_weight);
    return a->file != b->file ? COMPARE(a->file, b->file) : COMPARE(a->number, b->number);
}

static void index_parts(Lister *lister) {
    const Annotation *annotation = lister->annotation;
    lister->first_call = ids_new(annotation->lines.count);
    lister->first_data = ids_new(annotation->lines.count);
    lister->next_data = ids_new(annotation->instructions.count);
    for (uint32_t id = (uint32_t)annotation->calls.count; id-- > 0;)
        lister->first_call[annotation->calls.items[id].line] = id;
    for (uint32_t id = 0; id < annotation->instructions.count; id++) {
        const CodeInstruction *instruction = &annotation->instructions.items[id];
        if (instruction->data.weight > 0) {
            lister->next_data[id] = lister->first_data[instruction->line];
            lister->first_data[instruction->line] = id;
        }
    }
}

static Listing list_source(const Annotation *annotation) {
    double *file_weights = memory_zeroed(annotation->files.count, sizeof *file_weights);
    for (size_t i = 0; i < annotation->lines.count; i++)
        file_weights[annotation->lines.items[i].file] += heat_total(annotation->lines.items[i].heat);
    VEC(OwnLine) own = {0};
    for (uint32_t id = 0; id < annotation->lines.count; id++) {
        const CodeLine *line = &annotation->lines.items[id];
        if (line->is_own && (line->number || heat_total(line->heat) > 0))
            vec_push(&own, (OwnLine){line->file, line->number, id, file_weights[line->file]});
    }
    vec_sort(&own, compare_own_lines);
    Lister lister = {.annotation = annotation};
    index_parts(&lister);
    for (size_t i = 0; i < own.count; i++) {
        add_between(&lister, i ? &own.items[i - 1] : NULL, &own.items[i]);
        add_own_line(&lister, own.items[i].line);
    }
    free(lister.first_call);
    free(lister.first_data);
    free(lister.next_data);
    free(file_weights);
    vec_free(&own);
    return lister.rows;
}

static uint32_t innermost_line(const CodeInstruction *instruction) {
    return instruction->inlined_count ? instruction->inlined[instruction->inlined_count - 1].line : instruction->line;
}

// `shown` holds the own and the innermost line that the rows above are of.
static void add_line_headings(const Annotation *annotation, uint32_t id, uint32_t shown[2], Listing *rows) {
    const CodeInstruction *instruction = &annotation->instructions.items[id];
    uint32_t own = instruction->line, inner = innermost_line(instruction);
    if (!annotation->lines.items[inner].number || !annotation->lines.items[own].number)
        return;
    if (own != shown[0] || (!instruction->inlined_count && inner != shown[1]))
        vec_push(rows, row_at_line(annotation, LISTING_SOURCE, annotation->lines.items[own].file, own));
    if (instruction->inlined_count && (own != shown[0] || inner != shown[1]))
        vec_push(rows, row_at_line(annotation, LISTING_INLINED, id, inner));
    shown[0] = own;
    shown[1] = inner;
}

static void list_body(const Annotation *annotation, const CodeBody *body, bool with_source, Listing *rows) {
    uint32_t shown[2] = {NO_ID, NO_ID};
    for (uint32_t id = body->first; id < body->first + body->count; id++) {
        const CodeInstruction *instruction = &annotation->instructions.items[id];
        if (instruction->after_gap && id > body->first)
            add_plain(rows, LISTING_GAP, 0);
        if (with_source)
            add_line_headings(annotation, id, shown, rows);
        ListingRow row = row_at_line(annotation, LISTING_INSTRUCTION, id, instruction->line);
        row.heat = instruction->heat;
        vec_push(rows, row);
    }
}

Listing listing_make(const Annotation *annotation, Show show) {
    if (show == SHOW_SOURCE)
        return list_source(annotation);
    Listing rows = {0};
    for (uint32_t id = 0; id < annotation->bodies.count; id++) {
        if (annotation->bodies.count > 1 || annotation->bodies.items[id].inlined)
            add_plain(&rows, LISTING_BODY, id);
        list_body(annotation, &annotation->bodies.items[id], show == SHOW_BOTH, &rows);
    }
    return rows;
}

static bool has_lines(const Annotation *annotation, bool with_text) {
    for (size_t i = 0; i < annotation->lines.count; i++) {
        const CodeLine *line = &annotation->lines.items[i];
        if (line->is_own && line->number && (!with_text || annotation->files.items[line->file].path))
            return true;
    }
    return false;
}

Show listing_possible(const Annotation *annotation, Show wanted) {
    if (!has_lines(annotation, false))
        return SHOW_ASSEMBLY;
    return annotation->instructions.count ? wanted : SHOW_SOURCE;
}

bool listing_has_source(const Annotation *annotation) {
    return has_lines(annotation, true);
}

static int compare_heat(const void *left, const void *right, void *listing) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const ListingRow *rows = ((const Listing *)listing)->items;
    double first = heat_total(rows[a].heat), second = heat_total(rows[b].heat);
    return first != second ? COMPARE(second, first) : COMPARE(a, b);
}

IdVec listing_hottest(const Listing *listing) {
    IdVec order = {0};
    for (uint32_t id = 0; id < listing->count; id++)
        if (heat_total(listing->items[id].heat) > 0)
            vec_push(&order, id);
    if (order.count)
        qsort_r(order.items, order.count, sizeof *order.items, compare_heat, (void *)listing);
    return order;
}
