#include "core/base/str.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static int lower(char byte) {
    return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
}

static bool is_space(char byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static Str last_bytes(Str text, size_t count) {
    return text.len > count ? str_skip(text, text.len - count) : text;
}

bool str_is(Str text, const char *other) {
    return str_equal(text, str_from(other));
}

bool str_is_nocase(Str text, const char *other) {
    for (size_t i = 0; i < text.len; i++)
        if (!other[i] || lower(text.ptr[i]) != lower(other[i]))
            return false;
    return !other[text.len];
}

bool str_starts(Str text, const char *prefix) {
    for (size_t i = 0; prefix[i]; i++)
        if (i == text.len || text.ptr[i] != prefix[i])
            return false;
    return true;
}

bool str_starts_nocase(Str text, const char *prefix) {
    return str_is_nocase(str_slice(text, 0, strlen(prefix)), prefix);
}

bool str_ends(Str text, const char *suffix) {
    return str_is(last_bytes(text, strlen(suffix)), suffix);
}

bool str_ends_nocase(Str text, const char *suffix) {
    return str_is_nocase(last_bytes(text, strlen(suffix)), suffix);
}

bool str_contains(Str text, const char *needle) {
    return str_find(text, needle) != STR_NOT_FOUND;
}

static size_t index_of(Str text, const char *found) {
    return found ? (size_t)(found - text.ptr) : STR_NOT_FOUND;
}

size_t str_find(Str text, const char *needle) {
    return text.len ? index_of(text, memmem(text.ptr, text.len, needle, strlen(needle))) : STR_NOT_FOUND;
}

size_t str_find_char(Str text, char wanted) {
    return text.len ? index_of(text, memchr(text.ptr, wanted, text.len)) : STR_NOT_FOUND;
}

size_t str_find_last_char(Str text, char wanted) {
    return text.len ? index_of(text, memrchr(text.ptr, wanted, text.len)) : STR_NOT_FOUND;
}

bool str_eat(Str *text, const char *prefix) {
    if (!str_starts(*text, prefix))
        return false;
    *text = str_skip(*text, strlen(prefix));
    return true;
}

bool str_eat_suffix(Str *text, const char *suffix) {
    if (!str_ends(*text, suffix))
        return false;
    text->len -= strlen(suffix);
    return true;
}

Str str_cut(Str *rest, char separator) {
    size_t at = str_find_char(*rest, separator);
    Str before = str_slice(*rest, 0, at);
    *rest = str_skip(*rest, before.len + 1);
    return before;
}

Str str_trim(Str text) {
    while (text.len && is_space(text.ptr[text.len - 1]))
        text.len--;
    while (text.len && is_space(text.ptr[0]))
        text = (Str){text.ptr + 1, text.len - 1};
    return text;
}

Str str_basename(Str path) {
    size_t start = path.len;
    while (start > 0 && path.ptr[start - 1] != '/' && path.ptr[start - 1] != '\\')
        start--;
    return str_skip(path, start);
}

// More than 15 for a byte that is no digit. It is a table because hexadecimal mixes digits and letters at random, so
// that a branch would often be mispredicted.
static unsigned digit_value(char byte) {
    static const uint8_t ONE_MORE[UINT8_MAX + 1] = {['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
                                                    12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16};
    return ONE_MORE[(uint8_t)byte] - 1u;
}

bool str_to_u64(Str text, unsigned base, uint64_t *value) {
    uint64_t sum = 0;
    for (size_t i = 0; i < text.len; i++) {
        unsigned digit = digit_value(text.ptr[i]);
        if (digit >= base || __builtin_mul_overflow(sum, base, &sum) || __builtin_add_overflow(sum, digit, &sum))
            return false;
    }
    if (text.len)
        *value = sum;
    return text.len > 0;
}

// The program never sets LC_NUMERIC, so strtod reads a point.
bool str_to_double(Str text, double *value) {
    uint64_t whole;
    if (str_to_u64(text, 10, &whole)) {
        *value = (double)whole;
        return true;
    }
    char digits[128];
    if (text.len == 0 || text.len >= sizeof digits)
        return false;
    memcpy(digits, text.ptr, text.len);
    digits[text.len] = '\0';
    if (strspn(digits, "0123456789+-.eE") != text.len)
        return false;
    char *end;
    double number = strtod(digits, &end);
    if (*end || !isfinite(number))
        return false;
    *value = number;
    return true;
}

char *str_copy(Str text) {
    char *copy = memory_alloc(text.len + 1, 1);
    if (text.len)
        memcpy(copy, text.ptr, text.len);
    copy[text.len] = '\0';
    return copy;
}

// Returns where the `count` new bytes go.
static char *extend(StrBuf *buffer, size_t count) {
    if (!buffer->ptr || count >= buffer->capacity - buffer->len) {
        buffer->capacity = MAX(MAX(buffer->len + count + 1, 64), buffer->capacity * 2);
        buffer->ptr = memory_resize(buffer->ptr, buffer->capacity, 1);
    }
    buffer->len += count;
    buffer->ptr[buffer->len] = '\0';
    return buffer->ptr + (buffer->len - count);
}

void strbuf_add(StrBuf *buffer, Str text) {
    if (text.len)
        memcpy(extend(buffer, text.len), text.ptr, text.len);
}

void strbuf_add_text(StrBuf *buffer, const char *text) {
    strbuf_add(buffer, str_from(text));
}

void strbuf_add_char(StrBuf *buffer, char byte) {
    *extend(buffer, 1) = byte;
}

void strbuf_repeat(StrBuf *buffer, char byte, size_t count) {
    memset(extend(buffer, count), byte, count);
}

void strbuf_printf(StrBuf *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void strbuf_vprintf(StrBuf *buffer, const char *format, va_list arguments) {
    char usual[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(usual, sizeof usual, format, arguments);
    if (length >= (int)sizeof usual)
        vsnprintf(extend(buffer, (size_t)length), (size_t)length + 1, format, again);
    else if (length > 0)
        strbuf_add(buffer, (Str){usual, (size_t)length});
    va_end(again);
}

void strbuf_add_shell_word(StrBuf *buffer, const char *word) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";
    if (*word && !word[strspn(word, plain)]) {
        strbuf_add_text(buffer, word);
        return;
    }
    strbuf_add_char(buffer, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            strbuf_add_text(buffer, "'\\''");
        else if (*word == '\n') // A command is shown on one line, and the rest of this word must not look like another.
            strbuf_add_char(buffer, '?');
        else
            strbuf_add_char(buffer, *word);
    }
    strbuf_add_char(buffer, '\'');
}

void strbuf_truncate(StrBuf *buffer, size_t length) {
    if (length < buffer->len) {
        buffer->len = length;
        buffer->ptr[length] = '\0';
    }
}

const char *strbuf_text(const StrBuf *buffer) {
    return buffer->ptr ? buffer->ptr : "";
}

Str strbuf_str(const StrBuf *buffer) {
    return (Str){strbuf_text(buffer), buffer->len};
}

char *strbuf_take(StrBuf *buffer) {
    char *text = buffer->ptr ? buffer->ptr : memory_strdup("");
    *buffer = (StrBuf){0};
    return text;
}

void strbuf_free(StrBuf *buffer) {
    free(buffer->ptr);
    *buffer = (StrBuf){0};
}
