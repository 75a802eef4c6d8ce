// Labelled paragraphs to scroll through, wrapped to the screen as they are drawn. A zeroed Page is empty.
#pragma once

#include "core/base/arena.h"
#include "core/base/vec.h"
#include "tui/explorer/view.h"

typedef struct {
    const char *label, *text;
} Paragraph;

typedef struct {
    Arena arena;
    VEC(Paragraph) paragraphs;
    int top;           // The first line on screen,
    int lines, height; // and how many there were, and fitted, at the last drawing.
} Page;

// A ParagraphSink, whose context is the page. A label without a text is a heading. The texts are copied.
void page_add(void *page, const char *label, const char *text);
PRINTF_LIKE(3, 4) void page_printf(Page *page, const char *label, const char *format, ...);

// Empties the page but keeps its place.
void page_clear(Page *page);

// These have the form of a View's functions, for a view whose state starts with a Page.
void page_draw(void *page, Explorer *explorer, Area area, Footer *footer);
bool page_act(void *page, Explorer *explorer, Action action);
bool page_has_use_for(const void *page, Action action);
void page_close(void *page);
