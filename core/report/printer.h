// Where a text report goes. Everything printed through it is inert on a terminal.
#pragma once

#include "core/base/str.h"

#include <stdio.h>

typedef struct {
    FILE *out;
    size_t width; // Of the terminal. 0 when the output is not one: names are then whole.
    bool ascii;
    bool json;
    size_t limit; // The most rows to print; 0 for the report's own choice.
} Printer;

// Prints one line; the newline is added.
PRINTF_LIKE(2, 3) void printer_line(const Printer *printer, const char *format, ...);
void printer_blank(const Printer *printer);

// Prints text wrapped to the width, the first line after `label` and the others indented as far. A line that starts
// with two spaces is a command, and is never wrapped.
void printer_paragraph(const Printer *printer, const char *label, const char *text);

// Adds a function's name to a line that has `reserved` columns still to come, shortened and padded to fill the rest.
void printer_add_name(const Printer *printer, StrBuf *line, Str name, size_t reserved);
