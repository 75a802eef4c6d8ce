#include "tui/views/code/annotate_visit.h"

#include "core/query/outline.h"
#include "loaders/annotate/listing/wording.h"

// Where the cursor is, in terms that outlast an annotation.
typedef struct {
    uint64_t address; // Or 0.
    const char *file;
    uint32_t number;
} Place;

Visit visit_make(Analysis *analysis, Subject subject) {
    return (Visit){.analysis = analysis_retain(analysis), .subject = subject};
}

static void translate_nodes(Analysis *from, Analysis *to, FunctionId function, IdVec *nodes) {
    Outline *before = outline_new(from, OUTLINE_TOP_DOWN), *after = outline_new(to, OUTLINE_TOP_DOWN);
    size_t count = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        BranchId branch = outline_find_node(before, nodes->items[i]);
        if (branch != NO_ID)
            nodes->items[count++] = branch;
    }
    outline_translate(before, after, nodes->items, count);
    nodes->count = 0;
    for (size_t i = 0; i < count; i++)
        if (nodes->items[i] != NO_ID && outline_branch(after, nodes->items[i]).function == function)
            nodes->items[nodes->count++] = outline_branch(after, nodes->items[i]).node;
    outline_free(before);
    outline_free(after);
}

bool visit_translate(Visit *visit, Analysis *analysis) {
    Subject *subject = &visit->subject;
    if (subject->function == NO_ID && analysis_recording(analysis) != analysis_recording(visit->analysis))
        return false;
    if (subject->function != NO_ID) {
        FunctionId function = profile_translate(visit->analysis->profile, subject->function, analysis->profile);
        if (function == NO_ID)
            return false;
        subject->function = function;
    }
    if (subject->nodes.count)
        translate_nodes(visit->analysis, analysis, subject->function, &subject->nodes);
    if (!analysis_is_diff(analysis))
        subject->series = MAIN_SERIES;
    if (analysis->profile != visit->analysis->profile)
        visit->wanted_line = (SourcePlace){0};
    analysis_release(visit->analysis);
    visit->analysis = analysis_retain(analysis);
    visit->is_current = false;
    return true;
}

const ListingRow *visit_row(const Visit *visit) {
    return visit->rows.count ? &visit->rows.items[visit->list.cursor] : NULL;
}

void visit_go(Visit *visit, size_t row) {
    List *list = &visit->list;
    size_t height = (size_t)list->area.height;
    list->cursor = row;
    if (row < list->top || row >= list->top + height)
        list->top = row - MIN(row, height / 2);
}

uint32_t visit_find_instruction(const Visit *visit, uint32_t instruction) {
    uint32_t line = visit->annotation->instructions.items[instruction].line;
    for (uint32_t id = 0; id < visit->rows.count; id++) {
        const ListingRow *row = &visit->rows.items[id];
        if (visit->show == SHOW_SOURCE ? row->kind == LISTING_SOURCE && row->line == line
                                       : row->kind == LISTING_INSTRUCTION && row->index == instruction)
            return id;
    }
    return NO_ID;
}

static Place place_of_cursor(const Visit *visit) {
    const ListingRow *row = visit_row(visit);
    Place place = {visit->wanted, symbols_text(analysis_symbols(visit->analysis), visit->wanted_line.file),
                   visit->wanted_line.line};
    if (!row || !visit->moved || visit->wanted)
        return place;
    if (row->kind == LISTING_INSTRUCTION || row->kind == LISTING_INLINED || row->kind == LISTING_DATA)
        place.address = visit->annotation->instructions.items[row->index].address;
    if (row->file != NO_ID) {
        place.file = visit->annotation->files.items[row->file].recorded;
        place.number = row->number;
    }
    return place;
}

// Of the rows of a line, the hottest.
static uint32_t find_place(const Visit *visit, Place place) {
    const Annotation *annotation = visit->annotation;
    for (uint32_t id = 0; place.address && id < annotation->instructions.count; id++)
        if (annotation->instructions.items[id].address == place.address)
            return visit_find_instruction(visit, id);
    uint32_t best = NO_ID;
    for (uint32_t id = 0; place.number && id < visit->rows.count; id++) {
        const ListingRow *row = &visit->rows.items[id];
        if (row->number == place.number && strcmp(annotation->files.items[row->file].recorded, place.file) == 0 &&
            (best == NO_ID || heat_total(row->heat) > heat_total(visit->rows.items[best].heat)))
            best = id;
    }
    return best;
}

static void make_rows(Visit *visit, Show show, Place place) {
    size_t above = visit->list.cursor - MIN(visit->list.top, visit->list.cursor);
    vec_free(&visit->rows);
    vec_free(&visit->hottest);
    visit->show = listing_possible(visit->annotation, show);
    visit->rows = listing_make(visit->annotation, visit->show);
    visit->hottest = listing_hottest(&visit->rows);
    visit->margin = wording_margin_width(visit->annotation, &visit->rows);
    visit->jumped.count = 0;
    uint32_t row = find_place(visit, place);
    if (row == NO_ID)
        row = visit->hottest.count ? visit->hottest.items[0] : 0;
    list_set_count(&visit->list, visit->rows.count);
    visit->list.cursor = row;
    visit->list.top = row - MIN(row, visit->moved ? above : (size_t)visit->list.area.height / 2);
    visit->moved = visit->moved || visit->wanted;
    visit->wanted = 0;
}

void visit_adopt(Visit *visit, Annotation *annotation, Show show) {
    Annotation *old = visit->annotation;
    Place place = place_of_cursor(visit);
    visit->annotation = annotation;
    visit->is_current = true;
    make_rows(visit, show, place);
    annotation_free(old);
}

void visit_show(Visit *visit, Show show) {
    make_rows(visit, show, place_of_cursor(visit));
}

Subject visit_callee(const Visit *visit, FunctionId callee) {
    Subject subject = {.function = callee};
    const Shape *shape = visit->analysis->shape;
    for (size_t i = 0; !visit->all_paths && i < visit->subject.nodes.count; i++) {
        NodeId caller = visit->subject.nodes.items[i];
        // Only inlined calls lie between a function and what one of its instructions calls.
        for (NodeId node = caller + 1; node < shape->end[caller];) {
            bool found = shape->function[node] == callee;
            if (found)
                vec_push(&subject.nodes, node);
            node = !found && shape->flags[node] & FRAME_INLINED ? node + 1 : shape->end[node];
        }
    }
    return subject;
}

void visit_free(Visit *visit) {
    annotation_free(visit->annotation);
    analysis_release(visit->analysis);
    vec_free(&visit->subject.nodes);
    vec_free(&visit->rows);
    vec_free(&visit->hottest);
    vec_free(&visit->jumped);
}
