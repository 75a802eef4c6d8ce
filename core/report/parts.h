// What the reports have in common.
#pragma once

#include "core/query/outline.h"
#include "core/report/json.h"
#include "core/report/printer.h"
#include "core/report/units.h"

// The file, the event, how far it can be trusted, and what is selected; then a blank line.
void parts_print_header(const Printer *printer, const Analysis *analysis);

// The titles of a table whose rows start with `lead`.
void parts_print_titles(const Printer *printer, const char *lead);

// Prints `line`, then the function's name, marks and module. The line is left empty.
void parts_print_function(const Printer *printer, StrBuf *line, const Analysis *analysis, FunctionId id, uint8_t flags);

// A percentage, or a dot for nothing.
Figure parts_percent(double part, double whole);

// The Total and Self columns of a tree, or the one cost of a tree of callers; then calls and memory where the event has
// them. And their titles.
void parts_add_costs(const Analysis *analysis, Direction direction, const Branch *branch, StrBuf *line);
void parts_add_cost_titles(const Analysis *analysis, Direction direction, StrBuf *line);

// A ParagraphSink whose context is a Printer.
void parts_print_paragraph(void *printer, const char *label, const char *text);

// Opens the report's object with `event`, `unit`, `total` and `selected`.
JsonWriter parts_begin_json(const Printer *printer, const Analysis *analysis);

// `name`, `module`, `resolved`, and `cause` and the marks where there are any.
void parts_write_function(JsonWriter *json, const Symbols *symbols, FunctionId id, uint8_t flags);

// `self` and `total`, their `_before` twins in a diff, and `calls` and `memory` where the event has them.
void parts_write_costs(JsonWriter *json, const Analysis *analysis, Cost cost, uint64_t calls, uint64_t memory);
