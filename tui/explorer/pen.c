#include "tui/explorer/pen.h"

#include "core/base/hash.h"
#include "core/base/utf8.h"
#include "core/model/names.h"

#include <curses.h>
#include <math.h>

static int clamp(int value, int most) {
    return MAX(0, MIN(value, most));
}

Area area_take_top(Area *area, int height) {
    Area taken = {area->top, area->left, clamp(height, area->height), area->width};
    area->top += taken.height;
    area->height -= taken.height;
    return taken;
}

Area area_take_bottom(Area *area, int height) {
    height = clamp(height, area->height);
    area->height -= height;
    return (Area){area->top + area->height, area->left, height, area->width};
}

bool area_holds(Area area, int row, int column) {
    return row >= area.top && row < area.top + area.height && column >= area.left && column < area.left + area.width;
}

Pen pen_at(const Theme *theme, Area area, int row) {
    bool inside = row >= 0 && row < area.height;
    return (Pen){theme, area.top + row, area.left, area.left + (inside ? MAX(area.width, 0) : 0), false};
}

void pen_select(Pen *pen) {
    pen->selected = true;
    Pen background = *pen;
    pen_fill(&background, STYLE_CURSOR, " ");
}

Pen pen_take(Pen *pen, int width) {
    Pen taken = *pen;
    pen_skip(pen, width);
    taken.end = pen->column;
    return taken;
}

Pen pen_take_right(Pen *pen, int width) {
    Pen taken = *pen;
    pen->end -= clamp(width, pen_room(pen));
    taken.column = pen->end;
    return taken;
}

void pen_skip(Pen *pen, int width) {
    pen->column += clamp(width, pen_room(pen));
}

void pen_str(Pen *pen, Style style, Str text) {
    if (pen_room(pen) <= 0 || text.len == 0)
        return;
    Str shown = utf8_head(text, (size_t)pen_room(pen));
    StrBuf inert = {0};
    utf8_add_inert(&inert, shown, pen->theme->ascii);
    (void)attrset((int)pen->theme->attributes[pen->selected ? STYLE_CURSOR : style]);
    mvaddstr(pen->row, pen->column, strbuf_text(&inert));
    (void)attrset(A_NORMAL);
    strbuf_free(&inert);
    pen_skip(pen, (int)utf8_width(shown));
}

void pen_text(Pen *pen, Style style, const char *text) {
    pen_str(pen, style, str_from(text));
}

void pen_printf(Pen *pen, Style style, const char *format, ...) {
    StrBuf text = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&text, format, arguments);
    va_end(arguments);
    pen_str(pen, style, strbuf_str(&text));
    strbuf_free(&text);
}

void pen_figure(Pen *pen, Style style, const char *text, int width) {
    pen_skip(pen, width - (int)utf8_width(str_from(text)));
    pen_text(pen, style, text);
}

void pen_flush_right(Pen *pen, Style style, const char *text) {
    if (!*text)
        return;
    Pen right = pen_take_right(pen, (int)utf8_width(str_from(text)));
    pen_clipped(&right, style, str_from(text));
    pen_take_right(pen, 1);
}

void pen_clipped(Pen *pen, Style style, Str text) {
    if (pen_room(pen) <= 0)
        return;
    size_t room = (size_t)pen_room(pen);
    bool fits = utf8_head(text, room).len == text.len;
    pen_str(pen, style, fits ? text : utf8_head(text, room - 1));
    if (!fits)
        pen_text(pen, style, pen->theme->glyphs->ellipsis);
}

void pen_tail(Pen *pen, Style style, Str text) {
    if ((int)utf8_width(text) > pen_room(pen))
        pen_text(pen, style, pen->theme->glyphs->ellipsis);
    pen_str(pen, style, utf8_tail(text, (size_t)pen_room(pen)));
}

// A name of templates can run to kilobytes, and the next frame shows nearly the same names at the same widths.
// So recent results are remembered. This one lasts until the next call.
static Str shorten_name(const Theme *theme, Str name, size_t width) {
    enum {
        SLOTS = 1024
    };
    static struct {
        uint64_t key;
        StrBuf text;
    } recent[SLOTS];
    uint64_t key = hash_mix(hash_bytes(name.ptr, name.len), theme->ascii ? ~width : width);
    StrBuf *text = &recent[key % SLOTS].text;
    if (recent[key % SLOTS].key != key) {
        recent[key % SLOTS].key = key;
        strbuf_truncate(text, 0);
        name_shorten(text, name, width, theme->ascii);
    }
    return strbuf_str(text);
}

void pen_name(Pen *pen, Style style, Str name) {
    if (pen_room(pen) > 0)
        pen_str(pen, style, shorten_name(pen->theme, name, (size_t)pen_room(pen)));
}

void pen_fill(Pen *pen, Style style, const char *glyph) {
    StrBuf run = {0};
    for (int i = 0; i < pen_room(pen); i++)
        strbuf_add_text(&run, glyph);
    pen_str(pen, style, strbuf_str(&run));
    strbuf_free(&run);
}

void pen_bar(Pen *pen, Style style, double share, int width) {
    Pen bar = pen_take(pen, width);
    int eighths = share > 0 ? (int)lround(MIN(share, 1) * width * 8) : 0;
    for (; eighths > 0; eighths -= 8)
        pen_text(&bar, style, pen->theme->glyphs->bar[MIN(eighths, 8)]);
}
