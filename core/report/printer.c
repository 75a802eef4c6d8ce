#include "core/report/printer.h"

#include "core/base/utf8.h"
#include "core/model/names.h"

enum {
    PIPE_WIDTH = 80, // Columns line up as on a terminal this wide, but for the names that are too long.
    NARROWEST_NAME = 16,
    NARROWEST_PARAGRAPH = 24
};

void printer_line(const Printer *printer, const char *format, ...) {
    StrBuf raw = {0}, inert = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&raw, format, arguments);
    va_end(arguments);
    Str text = strbuf_str(&raw);
    while (str_eat_suffix(&text, " "))
        continue;
    utf8_add_inert(&inert, text, printer->ascii);
    fprintf(printer->out, "%s\n", strbuf_text(&inert));
    strbuf_free(&raw);
    strbuf_free(&inert);
}

void printer_blank(const Printer *printer) {
    fputc('\n', printer->out);
}

void printer_paragraph(const Printer *printer, const char *label, const char *text) {
    size_t indent = utf8_width(str_from(label));
    size_t width = printer->width ? MAX(printer->width, indent + NARROWEST_PARAGRAPH) - indent : SIZE_MAX;
    Str rest = str_from(text);
    do {
        Str line = str_cut(&rest, '\n');
        size_t line_width = str_starts(line, "  ") ? SIZE_MAX : width;
        do {
            Str piece = utf8_wrap(&line, line_width);
            printer_line(printer, "%*s%.*s", *label ? 0 : (int)indent, label, STR_ARG(piece));
            label = "";
        } while (line.len);
    } while (rest.len);
}

void printer_add_name(const Printer *printer, StrBuf *line, Str name, size_t reserved) {
    size_t taken = utf8_width(strbuf_str(line)) + reserved, start = line->len;
    size_t width = MAX(printer->width ? printer->width : PIPE_WIDTH, taken + NARROWEST_NAME) - taken;
    if (printer->width)
        name_shorten(line, name, width, printer->ascii);
    else
        strbuf_add(line, name);
    strbuf_repeat(line, ' ', width - MIN(width, utf8_width(str_skip(strbuf_str(line), start))));
}
