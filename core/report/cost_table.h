// The figures at the left of a row, in every tree and list of functions. One table of columns serves the views and the
// text reports: they say what they have room for, and place the cells that they are given.
#pragma once

#include "core/model/units.h"
#include "core/query/flat.h"

typedef struct {
    const Analysis *analysis;
    bool total, self; // The costs that are wanted. Series are set side by side in the first of them.
    bool counts;      // Calls and memory too, where the event has them.
    bool absolute;    // Weights are in the event's unit, and not percentages.
    bool sides;       // A diff gives its weights before and after, and not only the change.
    bool on_screen;
    int figure; // The width of a weight.
} CostTable;

typedef enum {
    TONE_PLAIN,
    TONE_NOTHING, // A view draws its own sign for this.
    TONE_NOISE,
    TONE_GREW,
    TONE_SHRANK
} Tone;

// It is to be aligned right, and followed by a space.
typedef struct {
    Figure figure;
    Tone tone;
    int width;
    bool is_sorted;
} TableCell;

typedef struct {
    TableCell items[8];
    size_t count;
} TableCells;

// Whether it shows one series alone; and whether it needs three columns for each cost.
bool cost_table_is_plain(const CostTable *table);
bool cost_table_is_wide(const CostTable *table);

// `sorted` may be NULL.
TableCells cost_table_headings(const CostTable *table, const FlatSort *sorted);
TableCells cost_table_row(const CostTable *table, const FlatRow *row);

// A weight of the main series, or a change in one, as the table would give it.
Figure cost_table_weight(const CostTable *table, double weight);
Figure cost_table_change(const CostTable *table, double change);

// A ratio of the first event to the second, with its unit if it has one: "0.32", "14.4 us" or "69.4 k/s".
Figure cost_table_ratio(const Analysis *analysis, double ratio);
