#include "loaders/formats/svg/svg_write.h"

#include "core/base/utf8.h"
#include "core/model/names.h"
#include "core/model/units.h"
#include "core/query/change.h"
#include "core/report/describe.h"
#include "loaders/formats/common/speller.h"

#include <math.h>

// In pixels. The script has the same figures.
#define PAGE_WIDTH 1200
#define MARGIN 10
#define ROW_HEIGHT 17
#define BAR_HEIGHT 64
#define CHARACTER_WIDTH 7.3
#define NARROWEST_BOX 0.3

// Where a node's box is, in units of weight and in rows from the bottom.
typedef struct {
    double x, next_child;
    uint32_t row, depth;
} Spot;

typedef struct {
    const Analysis *analysis;
    FILE *out;
    Progress *progress;
    Spot *spots;
    double scale; // Pixels for each unit of weight.
    uint32_t rows;
    StrBuf text;
    bool shows_change;
} Writer;

// XML also forbids the last two characters of the basic plane.
static void write_text(FILE *out, Str text) {
    static const char *const entities[] = {['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['"'] = "&quot;"};
    while (text.len) {
        const char *start = text.ptr;
        uint32_t character = utf8_next(&text);
        if (!utf8_printable(character) || character == 0xfffe || character == 0xffff)
            fputc('?', out);
        else if (character < COUNT_OF(entities) && entities[character])
            fputs(entities[character], out);
        else
            fwrite(start, 1, (size_t)(text.ptr - start), out);
    }
}

static bool is_drawn(const Writer *writer, NodeId node) {
    return writer->analysis->main.weights.total[node] * writer->scale >= NARROWEST_BOX;
}

// A parallel subtree is no part of its caller's total, so it stands beside the root.
static void lay_out(Writer *writer) {
    const Shape *shape = writer->analysis->shape;
    const double *total = writer->analysis->main.weights.total;
    Spot *spots = writer->spots = memory_zeroed(shape->count, sizeof *spots);
    double width = total[0];
    for (NodeId node = 1; node < shape->count; node++) {
        Spot *parent = &spots[shape->parent[node]];
        bool beside = shape->flags[node] & ~shape->flags[shape->parent[node]] & FRAME_PARALLEL;
        double *next = beside ? &width : &parent->next_child;
        spots[node] = (Spot){*next, *next, beside ? 0 : parent->row + 1, parent->depth + 1};
        *next += total[node];
    }
    writer->scale = width > 0 ? (PAGE_WIDTH - 2 * MARGIN) / width : 0;
    for (NodeId node = 0; node < shape->count; node++)
        if (is_drawn(writer, node))
            writer->rows = MAX(writer->rows, spots[node].row + 1);
}

static uint32_t colour_of(unsigned red, unsigned green, unsigned blue) {
    return red << 16 | green << 8 | blue;
}

// A name has the same colour in every graph.
static uint32_t frame_colour(const Symbols *symbols, FunctionId id, unsigned flags) {
    const Function *function = symbols_function(symbols, id);
    Str name = strpool_str(&symbols->strings, function->name);
    unsigned shade = (unsigned)(hash_bytes(name.ptr, name.len) % 50);
    if (function->kind == FUNCTION_UNRESOLVED || function->kind == FUNCTION_BROKEN || flags & FRAME_HIDDEN)
        return colour_of(185 + shade / 2, 185 + shade / 2, 185 + shade / 2);
    if (function->kind != FUNCTION_CODE)
        return colour_of(170 + shade / 2, 190 + shade / 2, 230);
    if (flags & FRAME_JIT)
        return colour_of(110 + shade, 200 + shade / 2, 110 + shade);
    if (flags & FRAME_KERNEL)
        return colour_of(205 + shade / 2, 170 + shade / 2, 110);
    return colour_of(245, 120 + 2 * shade, flags & FRAME_INLINED ? 130 : 65);
}

static bool is_noise(const Analysis *analysis, Costs cost) {
    Change change = change_of_total(analysis, cost);
    return change == CHANGE_NONE || change == CHANGE_NOISE;
}

static uint32_t change_colour(const Analysis *analysis, Costs cost) {
    if (is_noise(analysis, cost))
        return colour_of(225, 225, 225);
    double change = (cost.main.total - cost.other.total) / MAX(cost.main.total, cost.other.total);
    unsigned pale = (unsigned)lround(215 - 125 * fabs(change));
    return change > 0 ? colour_of(255, pale, pale) : colour_of(pale, pale, 255);
}

// "NAME (1,639 samples, 8.06%)", as other flame graphs have it.
static void write_title(const Writer *writer, Str name, Costs cost) {
    const Analysis *analysis = writer->analysis;
    Unit unit = analysis_event(analysis)->unit;
    fputs("<title>", writer->out);
    write_text(writer->out, name);
    fprintf(writer->out, " (%s %s, %.2f%%", units_exact(cost.main.total).text,
            unit == UNIT_NANOSECONDS ? "ns" : unit_name(unit), 100 * cost.main.total / analysis->main.whole);
    if (writer->shows_change)
        fprintf(writer->out, "; %+.2f%%", 100 * (cost.main.total - cost.other.total) / analysis->main.whole);
    fputs(")</title>", writer->out);
}

static void write_box(Writer *writer, NodeId node) {
    const Analysis *analysis = writer->analysis;
    const Symbols *symbols = analysis_symbols(analysis);
    FunctionId function = analysis->shape->function[node];
    Str name = str_from(symbols_name(symbols, function));
    Costs cost = analysis_cost(analysis, node);
    double x = MARGIN + writer->spots[node].x * writer->scale, width = cost.main.total * writer->scale;
    unsigned y = BAR_HEIGHT + (writer->rows - 1 - writer->spots[node].row) * ROW_HEIGHT;
    uint32_t colour = writer->shows_change ? change_colour(analysis, cost)
                                           : frame_colour(symbols, function, analysis->shape->flags[node]);
    fputs("<g>", writer->out);
    write_title(writer, name, cost);
    fprintf(writer->out, "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"#%06x\"/>", x, y, width,
            ROW_HEIGHT - 1, colour);
    if (width >= 6 + 3 * CHARACTER_WIDTH) {
        strbuf_truncate(&writer->text, 0);
        name_shorten(&writer->text, name, (size_t)((width - 6) / CHARACTER_WIDTH), false);
        fprintf(writer->out, "<text x=\"%.2f\" y=\"%u\">", x + 3, y + 12);
        write_text(writer->out, strbuf_str(&writer->text));
        fputs("</text>", writer->out);
    }
    fputs("</g>\n", writer->out);
}

static void write_bar(Writer *writer) {
    const Analysis *analysis = writer->analysis;
    StrBuf *text = &writer->text;
    strbuf_truncate(text, 0);
    describe_event(analysis, text);
    strbuf_add_text(text, "  ");
    describe_coverage(analysis, text);
    strbuf_add_text(text, "  ");
    describe_selection(analysis, text);
    fprintf(writer->out,
            "<g id=\"bar\"><rect width=\"100%%\" height=\"%d\" fill=\"#fafafa\"/>"
            "<text x=\"%d\" y=\"18\" font-weight=\"bold\">",
            BAR_HEIGHT - 4, MARGIN);
    write_text(writer->out, strbuf_str(text));
    fprintf(writer->out, "</text><text id=\"details\" x=\"%d\" y=\"54\">", MARGIN);
    if (writer->shows_change)
        fprintf(writer->out, "Red grew, blue shrank, grey is unchanged or within noise; %s are compared.",
                analysis->query.normalize ? "shares" : "absolute weights");
    fputs("</text></g>\n", writer->out);
}

static void write_frame(Writer *writer, Speller *speller, NodeId node) {
    const Symbols *symbols = analysis_symbols(writer->analysis);
    FunctionId function = writer->analysis->shape->function[node];
    strbuf_truncate(&writer->text, 0);
    speller_add_node(speller, node, &writer->text);
    Str fields[] = {strbuf_str(&writer->text), str_from(symbols_name(symbols, function)),
                    str_from(symbols_module(symbols, function))};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        write_text(writer->out, fields[i]);
        fputc('\t', writer->out);
    }
    fprintf(writer->out, "#%06x\n", frame_colour(symbols, function, writer->analysis->shape->flags[node]));
}

// Numbers the frames of the nodes that have weight, or a parallel subtree that has. The others get NO_ID.
static uint32_t *write_frames(Writer *writer) {
    const Shape *shape = writer->analysis->shape;
    uint32_t *frames = ids_new(shape->count);
    for (NodeId node = shape->count - 1; node > 0; node--) {
        Costs cost = analysis_cost(writer->analysis, node);
        if (costs_have_total(cost) || frames[node] != NO_ID)
            frames[node] = frames[shape->parent[node]] = 0;
    }
    Speller speller = speller_open(writer->analysis);
    speller.modules = speller.marks = true;
    IdMap numbers = {0};
    fputs("<pw:frames>\n", writer->out);
    for (NodeId node = 1; node < shape->count && progress_add(writer->progress, 1); node++) {
        if (frames[node] == NO_ID)
            continue;
        uint32_t fresh = (uint32_t)numbers.count;
        frames[node] = idmap_intern(&numbers, hash_pair(shape->function[node], shape->flags[node]), fresh);
        if (frames[node] == fresh)
            write_frame(writer, &speller, node);
    }
    fputs("</pw:frames>\n", writer->out);
    idmap_free(&numbers);
    speller_close(&speller);
    return frames;
}

static void write_data(Writer *writer) {
    const Analysis *analysis = writer->analysis;
    FILE *out = writer->out;
    fputs("<metadata xmlns:pw=\"urn:perfwalk:flame-graph:1\">", out);
    uint32_t *frames = write_frames(writer);
    fputs("<pw:nodes event=\"", out);
    write_text(out, strpool_str(&analysis_recording(analysis)->strings, analysis_event(analysis)->name));
    fprintf(out, "\" unit=\"%s\" whole=\"%s\">\n", unit_name(analysis_event(analysis)->unit),
            units_exact(analysis->main.whole).text);
    for (NodeId node = 1; node < analysis->shape->count && progress_add(writer->progress, 1); node++) {
        if (frames[node] == NO_ID)
            continue;
        Costs cost = analysis_cost(analysis, node);
        fprintf(out, "%u %u %s", writer->spots[node].depth - 1, frames[node], units_exact(cost.main.self).text);
        if (writer->shows_change)
            fprintf(out, " %s %d", units_exact(cost.other.self).text, is_noise(analysis, cost));
        fputc('\n', out);
    }
    fputs("</pw:nodes></metadata>\n", out);
    free(frames);
}

bool svg_write(Analysis *analysis, FILE *out, Progress *progress, Error *error) {
    Writer writer = {
        .analysis = analysis, .out = out, .progress = progress, .shows_change = analysis_is_diff(analysis)};
    progress_begin(progress, "Drawing the flame graph", 3 * (uint64_t)analysis->shape->count);
    lay_out(&writer);
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" font-family=\"monospace\" "
            "font-size=\"12\">\n"
            "<style>text{white-space:pre} #boxes g,.button{cursor:pointer} #boxes g:hover rect{stroke:#000} "
            ".button{fill:#0645ad} .above{opacity:.55}</style>\n",
            PAGE_WIDTH, BAR_HEIGHT + writer.rows * ROW_HEIGHT + MARGIN);
    write_data(&writer);
    fputs("<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n<g id=\"boxes\">\n", out);
    for (NodeId node = 0; node < analysis->shape->count && progress_add(progress, 1); node++)
        if (is_drawn(&writer, node))
            write_box(&writer, node);
    fputs("</g>\n", out);
    write_bar(&writer);
    fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", svg_script);
    free(writer.spots);
    strbuf_free(&writer.text);
    return !progress_cancelled(progress) || error_set_cancelled(error);
}
