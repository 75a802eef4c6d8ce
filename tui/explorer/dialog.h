// The two ways to ask the user something: a line of text, or a choice from a menu. While one is open it takes all keys.
#pragma once

#include "core/base/vec.h"
#include "tui/explorer/keyboard.h"
#include "tui/explorer/list.h"

typedef struct Explorer Explorer;

typedef struct {
    const char *label;
    const char *advice; // Shown above the line.
    void (*accept)(Explorer *explorer, const char *text);
    void (*change)(Explorer *explorer, const char *text); // May be NULL, as may `cancel`.
    void (*cancel)(Explorer *explorer);
} Question;

// A zeroed Prompt is closed.
typedef struct {
    const Question *question;
    StrBuf text;
    size_t caret;
} Prompt;

void prompt_open(Prompt *prompt, const Question *question, const char *text);
void prompt_press(Prompt *prompt, Explorer *explorer, const Key *key);
void prompt_draw(const Prompt *prompt, Pen pen);
void prompt_close(Prompt *prompt);

// The path that an answer means, with ~/ as the home directory. Released with free().
char *prompt_path(const char *text);

typedef void MenuChoice(Explorer *explorer, size_t index);

// A zeroed Menu is closed.
typedef struct {
    const char *title;
    MenuChoice *choose;
    VEC(char *) items;
    List list;
} Menu;

void menu_open(Menu *menu, const char *title, MenuChoice *choose);
PRINTF_LIKE(2, 3) void menu_add(Menu *menu, const char *format, ...);
void menu_press(Menu *menu, Explorer *explorer, const Key *key);
// Draws it over the bottom of the area.
void menu_draw(Menu *menu, const Theme *theme, Area area);
void menu_close(Menu *menu);
