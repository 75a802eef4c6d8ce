// Flame graphs as input: our own by the data inside them, and those of other tools by their boxes.
#include "core/base/bounds.h"
#include "loaders/formats/svg/svg_boxes.h"
#include "loaders/formats/svg/svg_data.h"
#include "loaders/formats/svg/svg_write.h"
#include "loaders/input/lines.h"
#include "loaders/input/unit_words.h"

#include <expat.h>

#define BATCH_BYTES ((size_t)1 << 20)
#define NO_BREAK_SPACE "\u00a0"

typedef enum {
    IN_OTHER,
    IN_TITLE,
    IN_FRAMES,
    IN_NODES
} Element;

typedef struct {
    XML_Parser parser;
    Frames frames;
    SvgBoxes boxes;
    SvgData data;
    Element element;
    StrBuf text; // The last title, or the unfinished line of the data.
    bool has_title;
} Reader;

static Sniff svg_sniff(const Input *input) {
    Str head = str_trim(input_head(input));
    bool is_xml = str_starts(head, "<?xml") || str_starts(head, "<svg") || str_starts(head, "<!DOCTYPE svg") ||
                  str_starts(head, "<!--");
    // A saved web page can start in the same ways, and have icons.
    return is_xml && str_find(head, "<svg") < str_find(head, "<html") ? SNIFF_SURE : SNIFF_NO;
}

static Str attribute(const XML_Char **attributes, const char *name) {
    for (; *attributes; attributes += 2)
        if (strcmp(attributes[0], name) == 0)
            return str_from(attributes[1]);
    return (Str){0};
}

static bool number_attribute(const XML_Char **attributes, const char *name, double *value) {
    Str text = str_trim(attribute(attributes, name));
    str_eat_suffix(&text, "%");
    return str_to_double(text, value);
}

// inferno gives exact places, in samples, beside the rounded ones that are drawn.
static void read_rect(Reader *reader, const XML_Char **attributes) {
    double x, y, width;
    bool has_place = (number_attribute(attributes, "fg:x", &x) && number_attribute(attributes, "fg:w", &width)) ||
                     (number_attribute(attributes, "x", &x) && number_attribute(attributes, "width", &width));
    if (reader->has_title && has_place && number_attribute(attributes, "y", &y))
        svg_boxes_add(&reader->boxes, strbuf_str(&reader->text), x, y, width);
    reader->has_title = false;
}

static void read_event(SvgData *data, const XML_Char **attributes) {
    strbuf_truncate(&data->event, 0);
    strbuf_add(&data->event, attribute(attributes, "event"));
    data->unit = unit_words_parse(attribute(attributes, "unit")).unit;
}

static void XMLCALL on_start(void *context, const XML_Char *name, const XML_Char **attributes) {
    Reader *reader = context;
    Str tag = str_from(name);
    if (str_is(tag, "title"))
        reader->element = IN_TITLE;
    else if (str_is(tag, "pw:frames"))
        reader->element = IN_FRAMES;
    else if (str_is(tag, "pw:nodes"))
        reader->element = IN_NODES;
    else
        reader->element = IN_OTHER;
    if (reader->element != IN_OTHER)
        strbuf_truncate(&reader->text, 0);
    if (reader->element == IN_NODES)
        read_event(&reader->data, attributes);
    if (str_is(tag, "rect") && !reader->data.locations.count)
        read_rect(reader, attributes);
}

static void XMLCALL on_end(void *context, __attribute__((unused)) const XML_Char *name) {
    Reader *reader = context;
    reader->has_title |= reader->element == IN_TITLE;
    reader->element = IN_OTHER;
}

static void read_data_line(Reader *reader) {
    Str line = str_trim(strbuf_str(&reader->text));
    if (line.len && reader->element == IN_FRAMES)
        svg_data_read_frame(&reader->data, &reader->frames, line);
    else if (line.len)
        svg_data_read_node(&reader->data, &reader->frames, line);
    strbuf_truncate(&reader->text, 0);
}

static void XMLCALL on_text(void *context, const XML_Char *bytes, int length) {
    Reader *reader = context;
    Str text = {bytes, (size_t)length};
    if (reader->element == IN_OTHER || reader->text.len > LIMIT_LINE_BYTES)
        return;
    while (reader->element != IN_TITLE && str_find_char(text, '\n') != STR_NOT_FOUND) {
        strbuf_add(&reader->text, str_cut(&text, '\n'));
        read_data_line(reader);
    }
    // Editors and web pages put no-break spaces among a title's figures.
    for (size_t at; reader->element == IN_TITLE && (at = str_find(text, NO_BREAK_SPACE)) != STR_NOT_FOUND;) {
        strbuf_printf(&reader->text, "%.*s ", (int)at, text.ptr);
        text = str_skip(text, at + strlen(NO_BREAK_SPACE));
    }
    strbuf_add(&reader->text, text);
}

// The lines have been recoded, so the parser is told to expect UTF-8 whatever the file declares. It fetches nothing,
// and refuses entities that multiply the input.
static XML_Parser parser_new(Reader *reader) {
    XML_Parser parser = XML_ParserCreate("UTF-8");
    if (parser) {
        XML_SetUserData(parser, reader);
        XML_SetElementHandler(parser, on_start, on_end);
        XML_SetCharacterDataHandler(parser, on_text);
    }
    return parser;
}

static bool parse_lines(XML_Parser parser, Lines *lines, size_t *blank_lines) {
    StrBuf batch = {0};
    bool ok = true, started = false;
    for (Str line; ok && lines_next(lines, &line);) {
        if (!started)
            line = str_trim(line);
        if (!started && !line.len) {
            ++*blank_lines;
            continue;
        }
        started = true;
        strbuf_add(&batch, line);
        strbuf_add_char(&batch, '\n');
        if (batch.len >= BATCH_BYTES) {
            ok = XML_Parse(parser, batch.ptr, (int)batch.len, false) == XML_STATUS_OK;
            strbuf_truncate(&batch, 0);
        }
    }
    ok = ok && XML_Parse(parser, strbuf_text(&batch), (int)batch.len, true) == XML_STATUS_OK;
    strbuf_free(&batch);
    return ok;
}

static bool read_graph(Reader *reader, Lines *lines, Error *error) {
    static const char remedy[] = "perfwalk reads the graphs of inferno, cargo-flamegraph, flamegraph.pl and its own";
    size_t line = 0;
    bool well_formed = parse_lines(reader->parser, lines, &line);
    const char *fault = XML_ErrorString(XML_GetErrorCode(reader->parser));
    line += XML_GetCurrentLineNumber(reader->parser);
    if (!svg_data_finish(&reader->data, &reader->frames) && !svg_boxes_finish(&reader->boxes, &reader->frames))
        return well_formed ? error_set(error, remedy, "this SVG is no flame graph")
                           : error_set_line(error, line, remedy, "the SVG is damaged: %s", fault);
    if (!well_formed)
        builder_note(reader->frames.builder, "The SVG is damaged at line %zu (%s); what follows was not read.", line,
                     fault);
    return true;
}

static bool svg_load(const Load *load, Error *error) {
    Reader reader = {0};
    reader.parser = parser_new(&reader);
    if (!reader.parser)
        return error_set(error, NULL, "there is no memory for an XML parser");
    reader.frames = frames_open(load);
    Lines lines = lines_open(load->input, load->progress);
    bool ok = read_graph(&reader, &lines, error);
    XML_ParserFree(reader.parser);
    svg_boxes_free(&reader.boxes);
    strbuf_free(&reader.text);
    frames_close(&reader.frames);
    return lines_close(&lines, load->builder, error) && ok;
}

const Format svg_format = {.name = "svg",
                           .summary = "a flame graph",
                           .sniff = svg_sniff,
                           .load = svg_load,
                           .write = svg_write,
                           .extension = ".svg"};
