#include "tui/explorer/dialog.h"

#include "core/base/utf8.h"

void prompt_open(Prompt *prompt, const Question *question, const char *text) {
    prompt_close(prompt);
    prompt->question = question;
    strbuf_add_text(&prompt->text, text);
    prompt->caret = prompt->text.len;
}

void prompt_close(Prompt *prompt) {
    strbuf_free(&prompt->text);
    *prompt = (Prompt){0};
}

static size_t prompt_previous(const Prompt *prompt) {
    size_t at = prompt->caret;
    while (at > 0) {
        at--;
        bool continues_character = (prompt->text.ptr[at] & 0xc0) == 0x80;
        if (!continues_character)
            break;
    }
    return at;
}

static size_t prompt_next(const Prompt *prompt) {
    Str rest = str_skip(strbuf_str(&prompt->text), prompt->caret);
    if (rest.len > 0)
        utf8_next(&rest);
    return prompt->text.len - rest.len;
}

static size_t prompt_word_start(const Prompt *prompt) {
    size_t at = prompt_previous(prompt);
    while (at > 0 && !strchr(" /", prompt->text.ptr[at - 1]))
        at--;
    return at;
}

// `character` may be 0, for none.
static void prompt_replace(Prompt *prompt, Explorer *explorer, size_t from, size_t to, uint32_t character) {
    StrBuf text = {0};
    strbuf_add(&text, str_slice(strbuf_str(&prompt->text), 0, from));
    if (character)
        utf8_add(&text, character);
    prompt->caret = text.len;
    strbuf_add(&text, str_skip(strbuf_str(&prompt->text), to));
    strbuf_free(&prompt->text);
    prompt->text = text;
    if (prompt->question->change)
        prompt->question->change(explorer, strbuf_text(&text));
}

// The prompt closes first, so that the answer may open another.
static void prompt_finish(Prompt *prompt, Explorer *explorer, bool accepted) {
    Prompt finished = *prompt;
    *prompt = (Prompt){0};
    if (accepted)
        finished.question->accept(explorer, strbuf_text(&finished.text));
    else if (finished.question->cancel)
        finished.question->cancel(explorer);
    prompt_close(&finished);
}

void prompt_press(Prompt *prompt, Explorer *explorer, const Key *key) {
    if (key->character)
        prompt_replace(prompt, explorer, prompt->caret, prompt->caret, key->character);
    else if (key_is(key, "Enter") || key_is(key, "Esc"))
        prompt_finish(prompt, explorer, key_is(key, "Enter"));
    else if (key_is(key, "Backspace"))
        prompt_replace(prompt, explorer, prompt_previous(prompt), prompt->caret, 0);
    else if (key_is(key, "Delete"))
        prompt_replace(prompt, explorer, prompt->caret, prompt_next(prompt), 0);
    else if (key_is(key, "Ctrl-W"))
        prompt_replace(prompt, explorer, prompt_word_start(prompt), prompt->caret, 0);
    else if (key_is(key, "Ctrl-U"))
        prompt_replace(prompt, explorer, 0, prompt->caret, 0);
    else if (key_is(key, "Left"))
        prompt->caret = prompt_previous(prompt);
    else if (key_is(key, "Right"))
        prompt->caret = prompt_next(prompt);
    else if (key_is(key, "Home") || key_is(key, "Ctrl-A"))
        prompt->caret = 0;
    else if (key_is(key, "End") || key_is(key, "Ctrl-E"))
        prompt->caret = prompt->text.len;
}

void prompt_draw(const Prompt *prompt, Pen pen) {
    Str text = strbuf_str(&prompt->text);
    size_t after = prompt_next(prompt);
    pen_text(&pen, STYLE_KEY, prompt->question->label);
    pen_str(&pen, STYLE_PLAIN, utf8_tail(str_slice(text, 0, prompt->caret), (size_t)MAX(pen_room(&pen) - 2, 0)));
    pen_str(&pen, STYLE_CURSOR, after > prompt->caret ? str_slice(text, prompt->caret, after) : STR(" "));
    pen_str(&pen, STYLE_PLAIN, str_skip(text, after));
}

char *prompt_path(const char *text) {
    const char *home = getenv("HOME");
    return home && str_starts(str_from(text), "~/") ? memory_printf("%s%s", home, text + 1) : memory_strdup(text);
}

void menu_open(Menu *menu, const char *title, MenuChoice *choose) {
    menu_close(menu);
    menu->title = title;
    menu->choose = choose;
}

void menu_add(Menu *menu, const char *format, ...) {
    StrBuf text = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&text, format, arguments);
    va_end(arguments);
    vec_push(&menu->items, strbuf_take(&text));
    list_set_count(&menu->list, menu->items.count);
}

void menu_close(Menu *menu) {
    for (size_t i = 0; i < menu->items.count; i++)
        free(menu->items.items[i]);
    vec_free(&menu->items);
    *menu = (Menu){0};
}

static void menu_finish(Menu *menu, Explorer *explorer, size_t index) {
    MenuChoice *choose = menu->choose;
    menu_close(menu);
    choose(explorer, index);
}

void menu_press(Menu *menu, Explorer *explorer, const Key *key) {
    if (key_is(key, "Enter") || (key_is(key, "Click") && list_click(&menu->list, key->row, key->column))) {
        menu_finish(menu, explorer, menu->list.cursor);
    } else if (key->character >= '1' && key->character < '1' + MIN(menu->items.count, 9)) {
        menu_finish(menu, explorer, key->character - '1');
    } else if (key_is(key, "Esc") || key_is(key, "Backspace") || key_is(key, "q") || key_is(key, "Click")) {
        menu_close(menu);
    } else {
        for (size_t i = 0; keys_at(i); i++)
            if (keys_binds(keys_at(i), key->name))
                list_act(&menu->list, keys_at(i)->action);
    }
}

void menu_draw(Menu *menu, const Theme *theme, Area area) {
    Area box = area_take_bottom(&area, (int)menu->items.count + 1);
    Pen title = pen_at(theme, area_take_top(&box, 1), 0);
    pen_printf(&title, STYLE_FAINT, "%s%s", theme->glyphs->rule, theme->glyphs->rule);
    pen_printf(&title, STYLE_HEADING, " %s ", menu->title);
    pen_fill(&title, STYLE_FAINT, theme->glyphs->rule);
    size_t end = list_place(&menu->list, box);
    for (size_t i = menu->list.top; i < end; i++) {
        Pen pen = list_pen(&menu->list, theme, i);
        pen_printf(&pen, STYLE_KEY, " %c  ", i < 9 ? (char)('1' + i) : ' ');
        pen_clipped(&pen, STYLE_PLAIN, str_from(menu->items.items[i]));
        pen_fill(&pen, STYLE_PLAIN, " ");
    }
}
