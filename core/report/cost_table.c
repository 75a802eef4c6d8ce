#include "core/report/cost_table.h"

#include "core/query/change.h"

#include <stdio.h>

enum {
    ENOUGH_SAMPLES = 25, // With fewer of either event, chance alone moves a ratio by a fifth or more.
    LONGEST_HEADING = 12,
    RATIO_WITH_UNIT = 10 // Columns, as for "~14.4 MB/s".
};

// The part of a row that a column shows.
typedef enum {
    OF_TOTAL,
    OF_SELF,
    OF_LEADING, // The total if that is wanted, and otherwise the self cost.
    OF_CALLS,
    OF_MEMORY
} Quantity;

typedef enum {
    WIDTH_WEIGHT = -1, // The table's own.
    WIDTH_CHANGE = -2  // That, and room for the signs.
} Width;

typedef enum {
    IN_PLAIN = 1 << 0,
    IN_SIDES = 1 << 1,   // A diff, with its weights before and after.
    IN_CHANGES = 1 << 2, // A diff without them.
    IN_PART = 1 << 3,    // CPU time beside wall time.
    IN_RATIO = 1 << 4,   // Two events and their ratio.
    IN_ALL = 0xff
} Layout;

typedef struct {
    const char *heading; // NULL for the name of the series' event.
    int width;
    TableCell (*cell)(const CostTable *table, const FlatRow *row, size_t series, Quantity quantity);
    size_t series;
    Quantity quantity;
    unsigned layouts;
    bool (*applies)(const CostTable *table); // NULL for always.
} Column;

static Layout layout_of(const CostTable *table) {
    if (table->analysis->other.role == ROLE_BASELINE)
        return table->sides ? IN_SIDES : IN_CHANGES;
    if (table->analysis->other.role == ROLE_DIVISOR)
        return IN_RATIO;
    // A column with nothing in it gives way.
    bool has_part = table->analysis->other.role == ROLE_PART && table->analysis->other.weights.total[0] > 0;
    return has_part ? IN_PART : IN_PLAIN;
}

bool cost_table_is_plain(const CostTable *table) {
    return layout_of(table) == IN_PLAIN;
}

bool cost_table_is_wide(const CostTable *table) {
    return layout_of(table) & (IN_SIDES | IN_RATIO);
}

// On screen every percentage of a diff is of the total before, so that the columns can be compared.
static double whole_of(const CostTable *table) {
    const Analysis *analysis = table->analysis;
    return table->on_screen && layout_of(table) == IN_SIDES ? analysis->other.whole : analysis->main.whole;
}

Figure cost_table_weight(const CostTable *table, double weight) {
    return table->absolute ? units_weight(weight, table->analysis->main.event->unit)
                           : units_percent(weight, whole_of(table));
}

Figure cost_table_change(const CostTable *table, double change) {
    return table->absolute ? units_weight_change(change, table->analysis->main.event->unit)
                           : units_percent_change(change, whole_of(table));
}

static double part_of(Cost cost, Quantity quantity) {
    return quantity == OF_SELF ? cost.self : cost.total;
}

static TableCell weight_cell(const CostTable *table, const FlatRow *row, size_t series, Quantity quantity) {
    double weight = part_of(row->cost.of[series], quantity);
    if (weight == 0 && (table->on_screen || !table->sides))
        return (TableCell){.figure = {"."}, .tone = TONE_NOTHING};
    const Series *own = &table->analysis->series[series];
    if (own->role != ROLE_DIVISOR)
        return (TableCell){.figure = cost_table_weight(table, weight)};
    return (TableCell){.figure = table->absolute ? units_weight(weight, own->event->unit)
                                                 : units_percent(weight, own->whole)};
}

static bool is_amount(Unit unit) {
    return unit == UNIT_NANOSECONDS || unit == UNIT_BYTES;
}

static bool ratio_has_unit(const Analysis *analysis) {
    Unit above = analysis->main.event->unit, below = analysis->other.event->unit;
    return above != below && (is_amount(above) || is_amount(below));
}

Figure cost_table_ratio(const Analysis *analysis, double ratio) {
    if (!ratio_has_unit(analysis))
        return units_ratio(ratio);
    Unit above = analysis->main.event->unit, below = analysis->other.event->unit;
    const char *per = below == UNIT_BYTES ? "/B" : "";
    if (below == UNIT_NANOSECONDS) {
        ratio *= 1e9;
        per = "/s";
    }
    Figure amount = is_amount(above) ? units_weight(ratio, above) : units_ratio(ratio), figure;
    snprintf(figure.text, sizeof figure.text, "%.28s%s", amount.text, per);
    return figure;
}

static TableCell ratio_cell(const CostTable *table, const FlatRow *row, size_t series, Quantity quantity) {
    (void)series;
    const Analysis *analysis = table->analysis;
    double weight = part_of(row->cost.main, quantity), divisor = part_of(row->cost.other, quantity);
    if (divisor == 0)
        return (TableCell){.figure = {"."}, .tone = TONE_NOTHING};
    bool is_rough = weight < ENOUGH_SAMPLES * analysis->main.grain || divisor < ENOUGH_SAMPLES * analysis->other.grain;
    TableCell cell = {.tone = is_rough ? TONE_NOISE : TONE_PLAIN};
    snprintf(cell.figure.text, sizeof cell.figure.text, "%s%.30s", is_rough ? "~" : "",
             cost_table_ratio(analysis, weight / divisor).text);
    return cell;
}

static TableCell change_cell(const CostTable *table, const FlatRow *row, size_t series, Quantity quantity) {
    (void)series;
    static const Tone tones[] = {
        [CHANGE_NONE] = TONE_NOTHING, [CHANGE_NOISE] = TONE_NOISE,   [CHANGE_GREW] = TONE_GREW,
        [CHANGE_NEW] = TONE_GREW,     [CHANGE_SHRANK] = TONE_SHRANK, [CHANGE_VANISHED] = TONE_SHRANK};
    const Analysis *analysis = table->analysis;
    Change change = quantity == OF_SELF ? change_of_self(analysis, row->cost) : change_of_total(analysis, row->cost);
    Figure size = cost_table_change(table, part_of(analysis_heat(analysis, row->cost), quantity));
    TableCell cell = {.tone = tones[change]};
    snprintf(cell.figure.text, sizeof cell.figure.text, "%s%.30s",
             change == CHANGE_NOISE && table->on_screen ? "~" : "", size.text);
    return cell;
}

static TableCell count_cell(const CostTable *table, const FlatRow *row, size_t series, Quantity quantity) {
    (void)series;
    uint64_t count = quantity == OF_CALLS ? row->calls : row->memory;
    if (count == 0)
        return (TableCell){.tone = TONE_NOTHING};
    if (quantity == OF_MEMORY)
        return (TableCell){.figure = units_weight((double)count, UNIT_BYTES)};
    bool is_too_long = table->on_screen && count >= 1000000000;
    return (TableCell){.figure = is_too_long ? units_weight((double)count, UNIT_EVENTS) : units_count(count)};
}

static bool has_self(const CostTable *table) {
    return table->self;
}

static bool has_no_self(const CostTable *table) {
    return !table->self;
}

static bool has_total_and_self(const CostTable *table) {
    return table->total && table->self;
}

static bool has_calls(const CostTable *table) {
    return table->counts && table->analysis->main.weights.calls;
}

static bool has_memory(const CostTable *table) {
    return table->counts && table->analysis->main.weights.memory;
}

static const Column COLUMNS[] = {
    {"Total", WIDTH_WEIGHT, weight_cell, MAIN_SERIES, OF_TOTAL, IN_PLAIN, has_total_and_self},
    {"Cost", WIDTH_WEIGHT, weight_cell, MAIN_SERIES, OF_TOTAL, IN_PLAIN, has_no_self},
    {"Wall", WIDTH_WEIGHT, weight_cell, MAIN_SERIES, OF_TOTAL, IN_PART, NULL},
    {"CPU", WIDTH_WEIGHT, weight_cell, OTHER_SERIES, OF_TOTAL, IN_PART, NULL},
    {"Self", WIDTH_WEIGHT, weight_cell, MAIN_SERIES, OF_SELF, IN_PLAIN | IN_PART, has_self},
    {NULL, WIDTH_WEIGHT, weight_cell, MAIN_SERIES, OF_LEADING, IN_RATIO, NULL},
    {NULL, WIDTH_WEIGHT, weight_cell, OTHER_SERIES, OF_LEADING, IN_RATIO, NULL},
    {"Ratio", 7, ratio_cell, MAIN_SERIES, OF_LEADING, IN_RATIO, NULL},
    {"Self", WIDTH_WEIGHT, weight_cell, MAIN_SERIES, OF_SELF, IN_RATIO, has_total_and_self},
    {"In self", 7, ratio_cell, MAIN_SERIES, OF_SELF, IN_RATIO, has_total_and_self},
    {"Before", WIDTH_WEIGHT, weight_cell, OTHER_SERIES, OF_LEADING, IN_SIDES, NULL},
    {"After", WIDTH_WEIGHT, weight_cell, MAIN_SERIES, OF_LEADING, IN_SIDES, NULL},
    {"Change", WIDTH_CHANGE, change_cell, MAIN_SERIES, OF_LEADING, IN_SIDES, NULL},
    {"In self", WIDTH_CHANGE, change_cell, MAIN_SERIES, OF_SELF, IN_SIDES, has_total_and_self},
    {"Total +/-", WIDTH_CHANGE, change_cell, MAIN_SERIES, OF_TOTAL, IN_CHANGES, has_self},
    {"Self +/-", WIDTH_CHANGE, change_cell, MAIN_SERIES, OF_SELF, IN_CHANGES, has_self},
    {"Cost +/-", WIDTH_CHANGE, change_cell, MAIN_SERIES, OF_TOTAL, IN_CHANGES, has_no_self},
    {"Calls", 11, count_cell, MAIN_SERIES, OF_CALLS, IN_ALL, has_calls},
    {"Memory", 8, count_cell, MAIN_SERIES, OF_MEMORY, IN_ALL, has_memory},
};

static bool is_shown(const CostTable *table, const Column *column) {
    return (column->layouts & layout_of(table)) && (!column->applies || column->applies(table));
}

static Quantity quantity_of(const CostTable *table, const Column *column) {
    if (column->quantity != OF_LEADING)
        return column->quantity;
    return table->total ? OF_TOTAL : OF_SELF;
}

// A long name loses what stands before its last colon or, if only modifiers such as ":u" follow that, those.
static Figure event_heading(const Analysis *analysis, size_t series) {
    const char *text = recording_text(analysis_recording(analysis), analysis->series[series].event->name);
    const char *colon = strrchr(text, ':');
    Str name = str_from(text);
    if (name.len > LONGEST_HEADING && colon)
        name = strlen(colon) <= 4 ? str_slice(name, 0, (size_t)(colon - text)) : str_from(colon + 1);
    Figure heading = {0};
    for (size_t i = 0; i < MIN(name.len, LONGEST_HEADING); i++)
        heading.text[i] = (char)(name.ptr[i] >= ' ' && name.ptr[i] <= '~' ? name.ptr[i] : '?');
    if (name.len > LONGEST_HEADING)
        memset(heading.text + LONGEST_HEADING - 2, '.', 2);
    return heading;
}

static Figure heading_of(const CostTable *table, const Column *column) {
    Figure heading = {0};
    if (column->heading) {
        snprintf(heading.text, sizeof heading.text, "%s", column->heading);
        return heading;
    }
    Figure names[] = {event_heading(table->analysis, MAIN_SERIES), event_heading(table->analysis, OTHER_SERIES)};
    static const Figure places[] = {{"First"}, {"Second"}};
    return strcmp(names[0].text, names[1].text) != 0 ? names[column->series] : places[column->series];
}

static int width_of(const CostTable *table, const Column *column) {
    if (!column->heading) {
        int gap = table->on_screen && column->series == OTHER_SERIES ? 1 : 0; // After the mark of the sorted column.
        return MAX(table->figure, (int)strlen(heading_of(table, column).text) + gap);
    }
    if (column->cell == ratio_cell && ratio_has_unit(table->analysis))
        return RATIO_WITH_UNIT;
    if (column->width == WIDTH_CHANGE)
        return table->figure + (table->on_screen ? 2 : 1);
    if (column->width == WIDTH_WEIGHT)
        return table->figure;
    return table->on_screen ? column->width : column->width + 1;
}

static bool orders_rows(const CostTable *table, const Column *column, FlatSort sort) {
    static const FlatSort sorts[] = {[OF_TOTAL] = SORT_TOTAL, [OF_SELF] = SORT_SELF, [OF_CALLS] = SORT_CALLS};
    bool is_side = column->cell == weight_cell && column->layouts == IN_SIDES;
    if (is_side || column->quantity == OF_MEMORY || column->series != MAIN_SERIES || column->cell == ratio_cell)
        return false;
    return sorts[quantity_of(table, column)] == sort;
}

TableCells cost_table_headings(const CostTable *table, const FlatSort *sorted) {
    TableCells cells = {0};
    for (const Column *column = COLUMNS; column < COLUMNS + COUNT_OF(COLUMNS); column++) {
        if (!is_shown(table, column))
            continue;
        TableCell *cell = &cells.items[cells.count++];
        cell->figure = heading_of(table, column);
        cell->width = width_of(table, column);
        cell->is_sorted = sorted && orders_rows(table, column, *sorted);
    }
    return cells;
}

TableCells cost_table_row(const CostTable *table, const FlatRow *row) {
    TableCells cells = {0};
    for (const Column *column = COLUMNS; column < COLUMNS + COUNT_OF(COLUMNS); column++) {
        if (!is_shown(table, column))
            continue;
        TableCell *cell = &cells.items[cells.count++];
        *cell = column->cell(table, row, column->series, quantity_of(table, column));
        cell->width = width_of(table, column);
    }
    return cells;
}
