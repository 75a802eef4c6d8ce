#include "core/base/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8

#include <ctype.h>
#include <pcre2.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    MATCH_STEPS = 200000, // From one starting place.
    MATCH_HEAP_KILOBYTES = 32 << 10,
    AUTOMATON_WORDS = 4096
};

// Backtracking is quickest on nearly every expression. The automaton is never exponential, and knows no back
// references.
typedef enum {
    ENGINE_BACKTRACKING,
    ENGINE_AUTOMATON,
    ENGINE_GAVE_UP
} MatchEngine;

struct Pattern {
    char *literal;
    bool ignore_case;
    pcre2_code *code; // NULL without operators: the literal is then enough, and far quicker to look for.
    pcre2_match_context *limits;
    _Atomic MatchEngine *engine;
};

static bool has_capital(const char *expression) {
    for (; *expression; expression++) {
        if (*expression == '\\' && expression[1])
            expression++;
        else if (*expression >= 'A' && *expression <= 'Z')
            return true;
    }
    return false;
}

// In brackets a backslash is itself, unless it starts a class such as \d.
static bool needs_escape_in_brackets(const char *at) {
    if (*at == '\\')
        return !at[1] || !strchr("dDsSwW", at[1]);
    return strchr(":.=", *at) != NULL;
}

// Returns the last character taken.
static const char *add_brackets(const char *at, StrBuf *out) {
    const char *first = at[1] == '^' ? at + 2 : at + 1;
    strbuf_add(out, (Str){at, (size_t)(first - at)});
    for (at = first; *at && (*at != ']' || at == first); at++) {
        const char *class_end = str_starts(str_from(at), "[:") ? strstr(at, ":]") : NULL;
        if (class_end) {
            strbuf_add(out, (Str){at, (size_t)(class_end + 1 - at)});
            at = class_end + 1;
        } else if (needs_escape_in_brackets(at)) {
            strbuf_add_char(out, '\\');
        }
        strbuf_add_char(out, *at);
    }
    strbuf_add_text(out, *at ? "]" : "");
    return *at ? at : at - 1;
}

static void add_escape(char escaped, StrBuf *out) {
    static const char marks[] = "<>`'";
    static const char *const anchors[] = {"\\b(?=\\w)", "\\b(?<=\\w)", "\\A", "\\z"};
    if (strchr(marks, escaped))
        strbuf_add_text(out, anchors[strchr(marks, escaped) - marks]);
    else if (escaped >= '1' && escaped <= '9')
        strbuf_printf(out, "\\g{%c}", escaped);
    else
        strbuf_printf(out, "%s%c", isalnum((unsigned char)escaped) && !strchr("bBdDsSwW", escaped) ? "" : "\\",
                      escaped);
}

// Respells what PCRE2 would refuse or read otherwise than POSIX does:
// a repeat of a repeat as in char**, a lone ), a brace that starts no count, \< and \>, and backslashes in paths.
static void respell_posix(const char *expression, StrBuf *out) {
    size_t open_groups = 0;
    for (const char *at = expression; *at; at++) {
        size_t repeats = strspn(at, "*+?");
        if (*at == '\\' && at[1]) {
            add_escape(*++at, out);
        } else if (*at == '[') {
            at = add_brackets(at, out);
        } else if (repeats) {
            char same[] = {*at, '\0'};
            strbuf_add_text(out, strspn(at, same) == repeats ? same : "*");
            at += repeats - 1;
        } else {
            bool closes_nothing = *at == ')' && !open_groups;
            bool starts_no_count = *at == '{' && !isdigit((unsigned char)at[1]);
            bool literal = closes_nothing || starts_no_count;
            if (*at == '(')
                open_groups++;
            else if (*at == ')' && open_groups)
                open_groups--;
            strbuf_printf(out, "%s%c", literal ? "\\" : "", *at);
        }
    }
}

static bool compile(Pattern *pattern, Error *error) {
    StrBuf respelled = {0};
    respell_posix(pattern->literal, &respelled);
    int status;
    PCRE2_SIZE offset;
    uint32_t options = PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY | (pattern->ignore_case ? PCRE2_CASELESS : 0);
    pattern->code = pcre2_compile((PCRE2_SPTR)strbuf_text(&respelled), respelled.len, options, &status, &offset, NULL);
    strbuf_free(&respelled);
    if (!pattern->code) {
        PCRE2_UCHAR reason[160];
        pcre2_get_error_message(status, reason, sizeof reason);
        return error_set(error, "put \\ before a character that is meant as itself", "bad pattern '%s': %s",
                         pattern->literal, (const char *)reason);
    }
    pattern->limits = pcre2_match_context_create(NULL);
    if (!pattern->limits)
        return error_set(error, NULL, "out of memory");
    pcre2_set_match_limit(pattern->limits, MATCH_STEPS);
    pcre2_set_heap_limit(pattern->limits, MATCH_HEAP_KILOBYTES);
    return true;
}

Pattern *pattern_compile(const char *expression, Error *error) {
    Pattern *pattern = memory_zeroed(1, sizeof *pattern);
    pattern->literal = memory_strdup(expression);
    pattern->ignore_case = !has_capital(expression);
    pattern->engine = memory_zeroed(1, sizeof *pattern->engine);
    if (!strpbrk(expression, "\\^$.[|()*+?{") || compile(pattern, error))
        return pattern;
    pattern_free(pattern);
    return NULL;
}

static int match_by(MatchEngine engine, const Pattern *pattern, PCRE2_SPTR text, pcre2_match_data *data) {
    if (engine == ENGINE_BACKTRACKING)
        return pcre2_match(pattern->code, text, PCRE2_ZERO_TERMINATED, 0, 0, data, pattern->limits);
    int states[AUTOMATON_WORDS];
    return pcre2_dfa_match(pattern->code, text, PCRE2_ZERO_TERMINATED, 0, PCRE2_DFA_SHORTEST, data, pattern->limits,
                           states, COUNT_OF(states));
}

// A name that was copied from the screen, such as f(char*), finds itself although it is full of operators.
bool pattern_matches(const Pattern *pattern, const char *text) {
    const char *itself = pattern->ignore_case ? strcasestr(text, pattern->literal) : strstr(text, pattern->literal);
    if (itself)
        return true;
    if (!pattern->code)
        return false;
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    int status = PCRE2_ERROR_NOMATCH;
    for (MatchEngine engine = *pattern->engine; engine != ENGINE_GAVE_UP; engine = *pattern->engine) {
        status = match_by(engine, pattern, (PCRE2_SPTR)text, data);
        if (status >= PCRE2_ERROR_NOMATCH)
            break;
        atomic_compare_exchange_strong(pattern->engine, &engine, engine + 1);
    }
    pcre2_match_data_free(data);
    return status >= 0;
}

bool pattern_check(const Pattern *pattern, Error *error) {
    if (!pattern || atomic_load(pattern->engine) != ENGINE_GAVE_UP)
        return true;
    return error_set(error, "write it without back references or repeats of repeats",
                     "the pattern '%s' takes too much time or memory to match", pattern->literal);
}

void pattern_free(Pattern *pattern) {
    if (!pattern)
        return;
    pcre2_code_free(pattern->code);
    pcre2_match_context_free(pattern->limits);
    free((void *)pattern->engine);
    free(pattern->literal);
    free(pattern);
}
