#include "core/base/pattern.h"

#include <ctype.h>
#include <locale.h>
#include <regex.h>
#include <stdlib.h>

// The C library expands counted repeats, so that a short expression such as a{9999}{9999} could take gigabytes.
enum {
    MAX_REPEATS = 2000
};

struct Pattern {
    char *literal;
    bool ignore_case;
    bool has_regex; // Without operators the literal is enough, and far quicker to look for.
    regex_t regex;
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

// Names are full of braces and people write \d, so a brace that starts no count is literal and \d is a digit.
// Returns the product of the counted repeats.
static double to_posix(const char *expression, StrBuf *out) {
    double repeats = 1;
    for (const char *at = expression; *at; at++) {
        if (at[0] == '\\' && at[1]) {
            strbuf_add(out, at[1] == 'd' ? STR("[0-9]") : (Str){at, 2});
            at++;
            continue;
        }
        if (*at == '{' && isdigit((unsigned char)at[1])) {
            char *end;
            double least = (double)strtoul(at + 1, &end, 10),
                   most = *end == ',' ? (double)strtoul(end + 1, NULL, 10) : 0;
            repeats *= MAX(1, MAX(least, most));
        } else if (*at == '{') {
            strbuf_add_char(out, '\\');
        }
        strbuf_add_char(out, *at);
    }
    return repeats;
}

// In a multibyte locale the C library matches many times more slowly, so expressions are compiled for bytes.
static int compile_for_bytes(regex_t *regex, const char *expression, int flags) {
    locale_t bytes = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t old = bytes ? uselocale(bytes) : (locale_t)0;
    int status = regcomp(regex, expression, flags);
    if (bytes) {
        uselocale(old);
        freelocale(bytes);
    }
    return status;
}

static bool compile(Pattern *pattern, const char *expression, Error *error) {
    StrBuf posix = {0};
    int flags = REG_EXTENDED | REG_NOSUB | (pattern->ignore_case ? REG_ICASE : 0);
    int status = to_posix(expression, &posix) > MAX_REPEATS
                     ? REG_ESIZE
                     : compile_for_bytes(&pattern->regex, strbuf_text(&posix), flags);
    strbuf_free(&posix);
    if (status == 0)
        return true;
    char reason[128];
    regerror(status, &pattern->regex, reason, sizeof reason);
    reason[0] = (char)tolower((unsigned char)reason[0]);
    return error_set(error, "put \\ before a character that is meant as itself", "bad pattern '%s': %s", expression,
                     reason);
}

Pattern *pattern_compile(const char *expression, Error *error) {
    Pattern *pattern = memory_zeroed(1, sizeof *pattern);
    pattern->ignore_case = !has_capital(expression);
    pattern->has_regex = strpbrk(expression, "\\^$.[|()*+?{") != NULL;
    if (pattern->has_regex && !compile(pattern, expression, error)) {
        free(pattern);
        return NULL;
    }
    pattern->literal = memory_strdup(expression);
    return pattern;
}

// A name that was copied from the screen, such as f(char*), finds itself although it is full of operators.
bool pattern_matches(const Pattern *pattern, const char *text) {
    if ((pattern->ignore_case ? strcasestr(text, pattern->literal) : strstr(text, pattern->literal)) != NULL)
        return true;
    return pattern->has_regex && regexec(&pattern->regex, text, 0, NULL, 0) == 0;
}

void pattern_free(Pattern *pattern) {
    if (!pattern)
        return;
    if (pattern->has_regex)
        regfree(&pattern->regex);
    free(pattern->literal);
    free(pattern);
}
