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

// The length of a command's first word, with the spaces before it. A quoted space does not end it.
static size_t word_length(Str command) {
    size_t at = 0;
    while (at < command.len && command.ptr[at] == ' ')
        at++;
    for (char quote = 0; at < command.len && (quote || command.ptr[at] != ' '); at++) {
        if (command.ptr[at] == '\\' && quote != '\'')
            at++;
        else if (command.ptr[at] == quote)
            quote = 0;
        else if (!quote && (command.ptr[at] == '\'' || command.ptr[at] == '"'))
            quote = command.ptr[at];
    }
    return MIN(at, command.len);
}

static bool ends_in_quote(Str text) {
    bool is_open = false;
    for (size_t i = 0; i < text.len; i++) {
        bool is_escaped = !is_open && i > 0 && text.ptr[i - 1] == '\\';
        if (text.ptr[i] == '\'' && !is_escaped)
            is_open = !is_open;
    }
    return is_open;
}

// Takes one line off a command, and ends it with a backslash if more follows, so that the lines run as they are pasted.
// Only a word that is wider than the screen is cut. A single quote that is open there is closed, and `reopens` set.
static void command_wrap(Str *rest, size_t width, bool *reopens, StrBuf *line) {
    StrBuf whole = {0};
    strbuf_printf(&whole, "%s%.*s", *reopens ? "'" : "", STR_ARG(*rest));
    Str text = strbuf_str(&whole), fitting = utf8_head(text, MAX(width, 8) - 2);
    size_t end = utf8_width(text) <= width ? text.len : 0;
    size_t added = *reopens ? 1 : 0;
    while (end < text.len) {
        size_t next = end + word_length(str_skip(text, end));
        if (next > fitting.len)
            break;
        end = next;
    }
    bool cuts_word = end == 0;
    if (cuts_word)
        end = fitting.len;
    strbuf_add(line, str_slice(text, 0, end));
    *reopens = cuts_word && ends_in_quote(str_slice(text, 0, end));
    if (end < text.len && cuts_word) {
        strbuf_add_text(line, *reopens ? "'\\" : "\\");
    } else if (end < text.len) {
        strbuf_add_text(line, " \\");
        end++; // The space between the words.
    }
    *rest = str_skip(*rest, end - added);
    strbuf_free(&whole);
}

// A command that is too long for its place starts at the left edge, where it can be selected without the margin.
static int command_draw(const Theme *theme, Str command, Area area, int margin, int line) {
    int indent = (int)utf8_width(command) > area.width - margin ? 0 : margin;
    if (indent == 0)
        command = str_trim(command);
    StrBuf piece = {0};
    for (bool reopens = false; command.len;) {
        strbuf_truncate(&piece, 0);
        command_wrap(&command, (size_t)(area.width - indent), &reopens, &piece);
        Pen pen = pen_at(theme, area, line++);
        pen_skip(&pen, indent);
        pen_str(&pen, STYLE_STRONG, strbuf_str(&piece));
    }
    strbuf_free(&piece);
    return line;
}

// Returns the line after the paragraph.
static int paragraph_draw(const Theme *theme, Paragraph paragraph, Area area, int margin, int line) {
    Str text = str_from(paragraph.text);
    Pen label = pen_at(theme, area, line);
    pen_text(&label, text.len ? STYLE_KEY : STYLE_HEADING, paragraph.label);
    if (text.len == 0 || (int)utf8_width(str_from(paragraph.label)) >= margin)
        line++;
    while (text.len > 0) {
        Str rest = str_cut(&text, '\n');
        if (str_starts(rest, "  ")) {
            line = command_draw(theme, rest, area, margin, line);
            continue;
        }
        do {
            Pen pen = pen_at(theme, area, line++);
            pen_skip(&pen, margin);
            pen_str(&pen, STYLE_PLAIN, utf8_wrap(&rest, (size_t)(area.width - margin)));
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
