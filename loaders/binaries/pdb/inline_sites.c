#include "loaders/binaries/pdb/inline_sites.h"

#include "core/base/bounds.h"

enum {
    S_INLINESITE = 0x114d,
    S_INLINESITE_END = 0x114e,
    S_INLINESITE2 = 0x115d,
};

// An inline site's code and lines are a little program of these "binary annotations".
typedef enum {
    OP_END,
    OP_SET_OFFSET,
    OP_SET_PIECE,
    OP_ADD_OFFSET,
    OP_SET_LENGTH,
    OP_SET_FILE,
    OP_ADD_LINE,
    OP_SET_LINE_END,
    OP_SET_RANGE_KIND,
    OP_SET_COLUMN,
    OP_ADD_COLUMN_END,
    OP_ADD_OFFSET_AND_LINE,
    OP_SET_LENGTH_AND_ADD_OFFSET,
    OP_SET_COLUMN_END,
} Operation;

typedef struct {
    InlineSites *sites;
    InlineSpan state; // Its span starts at the current address.
    bool open;        // The last span has no length yet, and lasts until the next one starts.
} Decoder;

// Big-endian, in one, two or four bytes as the top bits say.
static uint32_t read_operand(Cursor *program) {
    uint32_t first = cursor_u8(program);
    if (first < 0x80)
        return first;
    uint32_t value = (first & 0x3f) << 8 | cursor_u8(program);
    if (first < 0xc0)
        return value;
    value = (value & 0x1fff) << 8 | cursor_u8(program);
    return value << 8 | cursor_u8(program);
}

// The sign is the lowest bit.
static void add_to_line(Decoder *decoder, uint32_t operand) {
    decoder->state.source.line += operand & 1 ? -(operand >> 1) : operand >> 1;
}

static void close_span(Decoder *decoder, uint32_t end) {
    if (!decoder->open)
        return;
    decoder->open = false;
    Span *span = &vec_last(&decoder->sites->spans).span;
    span->end = end;
    if (span->end <= span->start)
        decoder->sites->spans.count--;
}

static void open_span(Decoder *decoder, uint32_t advance) {
    decoder->state.span.start += advance;
    close_span(decoder, decoder->state.span.start);
    vec_push(&decoder->sites->spans, decoder->state);
    decoder->open = true;
}

// False where the rest of the program cannot be followed.
static bool run_operation(Decoder *decoder, uint32_t operation, uint32_t operand, Cursor *program) {
    uint32_t *address = &decoder->state.span.start;
    switch (operation) {
    case OP_SET_OFFSET:
        *address = decoder->sites->procedure->entry + operand;
        return true;
    case OP_SET_PIECE:
        return operand == 0;
    case OP_ADD_OFFSET:
        open_span(decoder, operand);
        return true;
    case OP_SET_LENGTH:
        *address += operand;
        close_span(decoder, *address);
        return true;
    case OP_SET_FILE:
        decoder->state.source.file = operand;
        return true;
    case OP_ADD_LINE:
        add_to_line(decoder, operand);
        return true;
    case OP_ADD_OFFSET_AND_LINE:
        add_to_line(decoder, operand >> 4);
        open_span(decoder, operand & 0xf);
        return true;
    case OP_SET_LENGTH_AND_ADD_OFFSET:
        // Unlike OP_SET_LENGTH, this leaves the address at the start of the span.
        open_span(decoder, read_operand(program));
        close_span(decoder, *address + operand);
        return true;
    default:
        return operation != OP_END && operation <= OP_SET_COLUMN_END;
    }
}

static void read_site(InlineSites *sites, const Compiland *compiland, CodeViewRecord record, InlineSpan site) {
    cursor_skip(&record.body, 8); // The parent and the end.
    site.inlinee = cursor_u32(&record.body);
    if (record.kind == S_INLINESITE2)
        cursor_skip(&record.body, 4); // A count of calls.
    site.source = compiland_declaration(compiland, site.inlinee);
    site.span.start = sites->procedure->entry;
    size_t first = sites->spans.count;
    Decoder decoder = {.sites = sites, .state = site};
    for (bool more = true; more;) {
        uint32_t operation = read_operand(&record.body), operand = read_operand(&record.body);
        more = !record.body.failed && run_operation(&decoder, operation, operand, &record.body);
    }
    close_span(&decoder, decoder.state.span.start);
    // Lines count from the function's declaration, and mean nothing without it.
    for (size_t i = first; site.source.file == NO_ID && i < sites->spans.count; i++)
        sites->spans.items[i].source = site.source;
}

static int compare_spans(const void *a, const void *b) {
    const InlineSpan *left = a, *right = b;
    if (left->depth != right->depth)
        return COMPARE(left->depth, right->depth);
    int order = span_compare(a, b);
    return order ? order : COMPARE(right->site, left->site);
}

static void index_depths(InlineSites *sites) {
    vec_sort(&sites->spans, compare_spans);
    for (uint32_t i = 0; i < sites->spans.count; i++) {
        while (sites->depth_ends.count <= sites->spans.items[i].depth)
            vec_push(&sites->depth_ends, i);
        vec_last(&sites->depth_ends) = i + 1;
    }
}

void inline_sites_read(InlineSites *sites, const Compiland *compiland, const Procedure *procedure) {
    sites->procedure = procedure;
    sites->spans.count = sites->depth_ends.count = 0;
    Cursor rest = cursor_at(&compiland->symbols, 0, procedure->inner_end);
    cursor_seek(&rest, procedure->inner_start);
    IdVec callers = {0};
    uint32_t count = 0;
    for (CodeViewRecord record; codeview_next(&rest, &record);) {
        if (record.kind == S_INLINESITE_END && callers.count)
            callers.count--;
        if (record.kind != S_INLINESITE && record.kind != S_INLINESITE2)
            continue;
        InlineSpan site = {.depth = (uint32_t)callers.count, .site = count++};
        site.parent = callers.count ? vec_last(&callers) : NO_ID;
        if (site.depth < LIMIT_INLINE_DEPTH)
            read_site(sites, compiland, record, site);
        vec_push(&callers, site.site);
    }
    vec_free(&callers);
    index_depths(sites);
}

const InlineSpan *inline_sites_callee(const InlineSites *sites, const InlineSpan *caller, uint32_t address) {
    uint32_t depth = caller ? caller->depth + 1 : 0;
    if (depth >= sites->depth_ends.count)
        return NULL;
    uint32_t first = depth ? sites->depth_ends.items[depth - 1] : 0;
    const InlineSpan *callee =
        spans_search(sites->spans.items + first, sites->depth_ends.items[depth] - first, sizeof *callee, address);
    return callee && callee->parent == (caller ? caller->site : NO_ID) ? callee : NULL;
}

void inline_sites_free(InlineSites *sites) {
    vec_free(&sites->spans);
    vec_free(&sites->depth_ends);
}
