#include "core/findings/edits.h"

#include "core/model/name_parts.h"

#include <stdlib.h>

enum {
    TAB_WIDTH = 8
};

Str edits_line(SourceText text, uint32_t number) {
    return number && number <= text.count ? str_trim(text.lines[number - 1]) : (Str){0};
}

bool edits_differ(SourceText text, SourceText other) {
    if (!text.count || !other.count)
        return false;
    for (size_t i = 0; i < MIN(text.count, other.count); i++)
        if (!str_equal(text.lines[i], other.lines[i]))
            return true;
    return text.count != other.count;
}

// Without a comment at its end. Empty for a line that has no code.
static Str code_of(SourceText text, uint32_t number) {
    Str line = edits_line(text, number);
    if (str_is(line, "*") || str_starts(line, "* ") || str_starts(line, "*/") || str_starts(line, "# "))
        return (Str){0};
    line = str_trim(str_slice(line, 0, str_find(line, "//")));
    bool ends_in_comment = str_ends(line, "*/") || str_starts(line, "/*");
    return ends_in_comment ? str_trim(str_slice(line, 0, str_find(line, "/*"))) : line;
}

// Directives and labels stand at the margin, however deep they are.
static bool shows_depth(SourceText text, uint32_t number) {
    Str code = code_of(text, number);
    bool is_label = str_ends(code, ":") && !str_contains(code, " ");
    return code.len && !str_starts(code, "#") && !is_label;
}

static size_t indent_of(SourceText text, uint32_t number) {
    Str line = text.lines[number - 1];
    size_t indent = 0;
    for (size_t i = 0; i < line.len && (line.ptr[i] == ' ' || line.ptr[i] == '\t'); i++)
        indent += line.ptr[i] == '\t' ? TAB_WIDTH : 1;
    return indent;
}

// The last word of the name without its arguments: "find" for "ns::Table<int>::find(int) const". Released with free().
static char *own_name(Str name) {
    StrBuf bare = {0};
    name_add_bare(&bare, name_without_build_suffix(name));
    size_t start = bare.len;
    while (start && name_is_word_byte(bare.ptr[start - 1]))
        start--;
    char *word = str_copy(str_skip(strbuf_str(&bare), start));
    strbuf_free(&bare);
    return word;
}

// Moves `code` past the next place where it has that whole word. False if there is none.
static bool skip_past_word(Str *code, const char *word) {
    size_t length = strlen(word);
    for (size_t at = 0; length && at + length <= code->len; at++) {
        bool starts = at == 0 || !name_is_word_byte(code->ptr[at - 1]);
        bool ends = at + length == code->len || !name_is_word_byte(code->ptr[at + length]);
        if (starts && ends && str_starts(str_skip(*code, at), word)) {
            *code = str_trim(str_skip(*code, at + length));
            return true;
        }
    }
    return false;
}

static bool may_define(Str code, const char *name) {
    if (str_ends(code, ";"))
        return false;
    while (skip_past_word(&code, name))
        if (str_starts(code, "(") || str_starts(code, "<"))
            return true;
    return false;
}

// The nearest line at or above `first` that names the function and encloses all below it; or 0.
static uint32_t find_head(SourceText text, const char *name, uint32_t first) {
    size_t least = SIZE_MAX;
    for (uint32_t number = first; number > 0; number--) {
        if (!shows_depth(text, number) || indent_of(text, number) > least)
            continue;
        least = indent_of(text, number);
        if (may_define(code_of(text, number), name))
            return number;
    }
    return 0;
}

// The last line that lies deeper than the head, from `last` on.
static uint32_t find_end(SourceText text, uint32_t head, uint32_t last) {
    for (uint32_t number = last + 1; number <= text.count; number++) {
        if (!shows_depth(text, number))
            continue;
        if (indent_of(text, number) <= indent_of(text, head))
            break;
        last = number;
    }
    return last;
}

static bool may_skip_work(Str code) {
    static const char *const words[] = {"if", "return", "break", "continue", "goto", "else", "while", "static"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (skip_past_word(&code, words[i]))
            return true;
    return str_contains(code, "{") || str_contains(code, "}");
}

// Compares the lines from `first` to `last` with those of `other` from `at` on.
static Edit compare_at(SourceText text, uint32_t first, uint32_t last, SourceText other, uint32_t at) {
    Edit edit = EDIT_NONE;
    for (uint32_t number = first; number <= last; number++) {
        Str code = code_of(text, number);
        if (!code.len)
            continue;
        for (; !str_equal(code, code_of(other, at)); at++) {
            if (number == first || at > other.count || may_skip_work(code_of(other, at)))
                return EDIT_FUNCTION;
            if (code_of(other, at).len)
                edit = EDIT_ADDITION;
        }
        at++;
    }
    return edit;
}

static Edit compare_anywhere(SourceText text, uint32_t first, uint32_t last, SourceText other) {
    Edit least = EDIT_FUNCTION;
    for (uint32_t at = 1; at <= other.count && least != EDIT_NONE; at++) {
        Edit edit = compare_at(text, first, last, other, at);
        least = MIN(least, edit);
    }
    return least;
}

// A closure has no head to be found by, so its sampled lines stand for it.
Edit edits_find(SourceText text, Str name, SampledLines lines, SourceText cheaper) {
    if (!lines.first || lines.last > text.count || !cheaper.count)
        return EDIT_NONE;
    if (compare_anywhere(text, lines.costliest, lines.costliest, cheaper) != EDIT_NONE)
        return EDIT_STATEMENT;
    char *word = own_name(name);
    uint32_t head = find_head(text, word, lines.first);
    free(word);
    if (!head)
        return compare_anywhere(text, lines.first, lines.last, cheaper);
    return compare_anywhere(text, head, find_end(text, head, lines.last), cheaper);
}
