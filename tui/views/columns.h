// The columns that the trees and lists share: figures at the left, the module at the right, and the name between.
#pragma once

#include "tui/explorer/explorer.h"

#include "core/report/cost_table.h"

typedef struct {
    const Explorer *explorer;
    CostTable table;
    bool is_crowded; // The figures of two series leave less room for the rest.
    bool bar_is_self;
    int bar, module, call_site; // Widths. 0 leaves a column out.
} Columns;

// Figures as the user has chosen to see them.
CostTable columns_table(const Explorer *explorer);

// Those that the analysis has and that fit. The caller may switch some off.
Columns columns_plan(const Explorer *explorer, int width);

// Where libraries are folded and the profile has lines, the place of each call takes the module's column.
void columns_plan_call_sites(Columns *columns, int width);

// A weight, or the change in a total, as a percentage or in the event's unit: whichever the user has chosen.
Figure columns_weight(const Explorer *explorer, double weight);
Figure columns_change(const Explorer *explorer, Costs cost);

// Marks the column of `sorted`, unless that is NULL. Leaves the pen for the name's heading.
void columns_draw_headings(const Columns *columns, Pen *pen, const FlatSort *sorted);

// Leaves the pen for the name.
void columns_draw_figures(const Columns *columns, Pen *pen, const FlatRow *row, const char *module);

// A function's name with its marks, in the rest of the pen. `tag` follows them, or is NULL.
void columns_draw_name(const Explorer *explorer, Pen *pen, FunctionId function, uint8_t flags, Costs cost,
                       const char *tag);

// For the footer: what the change in a row means, if it has one.
void columns_describe_change(const Explorer *explorer, Costs cost, StrBuf *out);
