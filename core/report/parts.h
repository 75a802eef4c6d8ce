// What the reports have in common.
#pragma once

#include "core/query/outline.h"
#include "core/report/cost_table.h"
#include "core/report/json.h"
#include "core/report/printer.h"

// The file, the event, how far it can be trusted, and what is selected; then a blank line.
void parts_print_header(const Printer *printer, const Analysis *analysis);

// The headings of the table's columns, then `more`, and those of the function and the module.
void parts_print_titles(const Printer *printer, const CostTable *table, const char *more);

// Prints `line`, then the function's name, marks and module. The line is left empty.
void parts_print_function(const Printer *printer, StrBuf *line, const Analysis *analysis, FunctionId id, uint8_t flags);

// The same for a row of a folded tree, with what it tells of recursion.
void parts_print_folded(const Printer *printer, StrBuf *line, const Analysis *analysis, FunctionId id, uint8_t flags,
                        FoldMark fold);

// The usual columns of a tree or a list.
CostTable parts_table(const Analysis *analysis, Direction direction);

void parts_add_cells(TableCells cells, StrBuf *line);

// A branch's cells, and the gap before its name.
void parts_add_costs(const CostTable *table, const Branch *branch, StrBuf *line);

// A ParagraphSink whose context is a Printer.
void parts_print_paragraph(void *printer, const char *label, const char *text);

// Opens the report's object with `event`, `unit`, `total` and `selected`.
JsonWriter parts_begin_json(const Printer *printer, const Analysis *analysis);

// `name`, `module`, `resolved`, and `cause` and the marks where there are any.
void parts_write_function(JsonWriter *json, const Symbols *symbols, FunctionId id, uint8_t flags);

// `self` and `total` for each series, and `calls` and `memory` where the event has them.
void parts_write_costs(JsonWriter *json, const Analysis *analysis, Costs cost, uint64_t calls, uint64_t memory);
