#include "tui/views/page.h"

#include "core/base/utf8.h"
#include "tui/explorer/explorer.h"

void page_add(void *page, const char *label, const char *text) {
    Page *self = page;
    Paragraph paragraph = {arena_copy(&self->arena, str_from(label)), arena_copy(&self->arena, str_from(text))};
    vec_push(&self->paragraphs, paragraph);
}

void page_printf(Page *page, const char *label, const char *format, ...) {
    StrBuf text = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&text, format, arguments);
    va_end(arguments);
    page_add(page, label, strbuf_text(&text));
    strbuf_free(&text);
}

void page_clear(Page *page) {
    arena_free(&page->arena);
    vec_free(&page->paragraphs);
    *page = (Page){.top = page->top, .height = page->height};
}

static int page_margin(const Page *page, int width) {
    size_t widest = 0;
    for (size_t i = 0; i < page->paragraphs.count; i++)
        if (*page->paragraphs.items[i].text)
            widest = MAX(widest, utf8_width(str_from(page->paragraphs.items[i].label)));
    return MIN((int)widest + 2, width / 3);
}

// Returns the line after the paragraph. A command that is too long for its place starts at the left edge and is cut at
// the right one, so that it can be copied from the screen.
static int paragraph_draw(const Theme *theme, Paragraph paragraph, Area area, int margin, int line) {
    Str text = str_from(paragraph.text);
    Pen label = pen_at(theme, area, line);
    pen_text(&label, text.len ? STYLE_KEY : STYLE_HEADING, paragraph.label);
    if (text.len == 0 || (int)utf8_width(str_from(paragraph.label)) >= margin)
        line++;
    while (text.len > 0) {
        Str rest = str_cut(&text, '\n');
        bool command = str_starts(rest, "  ");
        int indent = command && (int)utf8_width(rest) > area.width - margin ? 0 : margin;
        do {
            Pen pen = pen_at(theme, area, line++);
            pen_skip(&pen, indent);
            Str piece = command ? utf8_head(rest, (size_t)(area.width - indent)) : (Str){0};
            rest = str_skip(rest, piece.len);
            pen_str(&pen, command ? STYLE_STRONG : STYLE_PLAIN,
                    command ? piece : utf8_wrap(&rest, (size_t)(area.width - indent)));
        } while (rest.len > 0);
    }
    return line;
}

static int page_lay_out(const Page *page, const Theme *theme, Area area) {
    int line = -page->top, margin = page_margin(page, area.width);
    for (size_t i = 0; i < page->paragraphs.count; i++)
        line = paragraph_draw(theme, page->paragraphs.items[i], area, margin, line);
    return line + page->top;
}

void page_draw(void *page, Explorer *explorer, Area area, Footer *footer) {
    (void)footer;
    Page *self = page;
    const Theme *theme = &explorer->theme;
    Pen rule = pen_at(theme, area_take_bottom(&area, 1), 0);
    self->height = area.height;
    self->lines = page_lay_out(self, theme, (Area){.width = area.width});
    self->top = MAX(0, MIN(self->top, self->lines - area.height));
    page_lay_out(self, theme, area);
    if (self->top + area.height < self->lines)
        pen_flush_right(&rule, STYLE_KEY, "more below");
    pen_fill(&rule, STYLE_FAINT, theme->glyphs->rule);
}

bool page_act(void *page, Explorer *explorer, Action action) {
    (void)explorer;
    Page *self = page;
    int step = MAX(self->height - 1, 1);
    if (action == ACTION_UP || action == ACTION_DOWN)
        self->top += action == ACTION_UP ? -1 : 1;
    else if (action == ACTION_PAGE_UP || action == ACTION_PAGE_DOWN || action == ACTION_TOGGLE)
        self->top += action == ACTION_PAGE_UP ? -step : step;
    else if (action == ACTION_FIRST || action == ACTION_LAST)
        self->top = action == ACTION_FIRST ? 0 : INT32_MAX / 2;
    else
        return false;
    self->top = MAX(0, self->lines ? MIN(self->top, self->lines - self->height) : self->top);
    return true;
}

bool page_has_use_for(const void *page, Action action) {
    const Page *self = page;
    return action != ACTION_PAGE_DOWN || self->top + self->height < self->lines;
}

void page_close(void *page) {
    page_clear(page);
}
