// The answers as text, or as JSON if the printer asks for it. docs/reports.md describes each.
#pragma once

#include "core/findings/changes.h"
#include "core/findings/findings.h"
#include "core/query/flat.h"
#include "core/query/hot.h"
#include "core/report/printer.h"

void report_info(const Printer *printer, const Recording *recording);
// The analysis must have its costly lines. The findings may be of other analyses of its profile.
void report_hot(const Printer *printer, Analysis *analysis, Direction direction, const Findings *findings);

void report_top(const Printer *printer, const Analysis *analysis);
void report_symbols(const Printer *printer, const Analysis *analysis);
// The analysis must have its lines.
void report_diff(const Printer *printer, const Analysis *analysis, SideReader source);

// Branches below `threshold`, a share of the whole, are left out; in text they are summed in one row.
void report_tree(const Printer *printer, Analysis *analysis, Direction direction, double threshold);
