// Draws along one row of the screen. All text is made inert, and whatever passes the pen's end is cut off.
#pragma once

#include "core/base/str.h"
#include "tui/explorer/theme.h"

typedef struct {
    int top, left, height, width;
} Area;

// Both cut rows off an area, at most as many as it has, and return them.
Area area_take_top(Area *area, int height);
Area area_take_bottom(Area *area, int height);

bool area_holds(Area area, int row, int column);

typedef struct {
    const Theme *theme;
    int row, column, end;
    bool selected; // Everything is drawn in the cursor's style.
} Pen;

// `row` counts from the area's top. Outside the area, the pen has no room.
Pen pen_at(const Theme *theme, Area area, int row);

static inline int pen_room(const Pen *pen) {
    return pen->end - pen->column;
}

// Makes the rest of the row the cursor.
void pen_select(Pen *pen);

// Both cut columns off the pen, at most as many as it has, and return a pen for them.
Pen pen_take(Pen *pen, int width);
Pen pen_take_right(Pen *pen, int width);

void pen_skip(Pen *pen, int width);
void pen_str(Pen *pen, Style style, Str text);
void pen_text(Pen *pen, Style style, const char *text);
PRINTF_LIKE(3, 4) void pen_printf(Pen *pen, Style style, const char *format, ...);

// Right-aligned in the next `width` columns.
void pen_figure(Pen *pen, Style style, const char *text, int width);

// At the pen's right end, which then ends a column before the text.
void pen_flush_right(Pen *pen, Style style, const char *text);

// Text that ends in an ellipsis if it does not fit.
void pen_clipped(Pen *pen, Style style, Str text);

// Text that starts with one, as suits a path.
void pen_tail(Pen *pen, Style style, Str text);

// A function's name, shortened to fit.
void pen_name(Pen *pen, Style style, Str name);

// Repeats a glyph to the pen's end.
void pen_fill(Pen *pen, Style style, const char *glyph);

// A bar in the next `width` columns, for a share from 0 to 1.
void pen_bar(Pen *pen, Style style, double share, int width);
