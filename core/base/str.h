// Borrowed slices of text, and a growable text buffer. Neither depends on the locale.
#pragma once

#include "core/base/memory.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// Not NUL-terminated. A zeroed Str is empty.
typedef struct {
    const char *ptr;
    size_t len;
} Str;

#define STR(literal) ((Str){"" literal, sizeof(literal) - 1})
// For "%.*s".
#define STR_ARG(text) (int)(text).len, ((text).ptr ? (text).ptr : "")
#define STR_NOT_FOUND SIZE_MAX

// NULL gives the empty slice.
static inline Str str_from(const char *text) {
    return (Str){text, text ? strlen(text) : 0};
}

static inline bool str_equal(Str a, Str b) {
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

// Bounds are clamped to the slice.
static inline Str str_slice(Str text, size_t from, size_t to) {
    to = MIN(to, text.len);
    return from < to ? (Str){text.ptr + from, to - from} : (Str){text.ptr, 0};
}

static inline Str str_skip(Str text, size_t count) {
    return str_slice(text, count, text.len);
}

bool str_is(Str text, const char *other);
bool str_is_nocase(Str text, const char *other);
bool str_starts(Str text, const char *prefix);
bool str_starts_nocase(Str text, const char *prefix);
bool str_ends(Str text, const char *suffix);
bool str_ends_nocase(Str text, const char *suffix);
bool str_contains(Str text, const char *needle);

// These return an index, or STR_NOT_FOUND.
size_t str_find(Str text, const char *needle);
size_t str_find_char(Str text, char wanted);
size_t str_find_last_char(Str text, char wanted);

// Removes the prefix or suffix if it is there, and says whether it was.
bool str_eat(Str *text, const char *prefix);
bool str_eat_suffix(Str *text, const char *suffix);

// Returns the text before the first separator, and leaves in `rest` what follows it. Without one, takes everything.
Str str_cut(Str *rest, char separator);

// Without ASCII white space at either end.
Str str_trim(Str text);

// The part after the last / or \.
Str str_basename(Str path);

// The whole slice must be digits of the base (10 or 16, without prefix), and the value must fit.
bool str_to_u64(Str text, unsigned base, uint64_t *value);

// The whole slice must be a finite decimal number, with a point and perhaps a sign and an exponent.
bool str_to_double(Str text, double *value);

// A NUL-terminated copy, released with free().
char *str_copy(Str text);

// A zeroed buffer is empty and ready. Its text is NUL-terminated.
typedef struct {
    char *ptr;
    size_t len, capacity;
} StrBuf;

void strbuf_add(StrBuf *buffer, Str text);
void strbuf_add_text(StrBuf *buffer, const char *text);
void strbuf_add_char(StrBuf *buffer, char byte);
void strbuf_repeat(StrBuf *buffer, char byte, size_t count);
PRINTF_LIKE(2, 3) void strbuf_printf(StrBuf *buffer, const char *format, ...);
PRINTF_LIKE(2, 0) void strbuf_vprintf(StrBuf *buffer, const char *format, va_list arguments);

// Adds `word` so that a POSIX shell reads it as one word. It is quoted only where it needs to be.
void strbuf_add_shell_word(StrBuf *buffer, const char *word);

// Shortens the text to `length` bytes, if it is longer. The memory is kept.
void strbuf_truncate(StrBuf *buffer, size_t length);

// Both are valid until the buffer changes, and never NULL.
const char *strbuf_text(const StrBuf *buffer);
Str strbuf_str(const StrBuf *buffer);

// Hands over the text, to be released with free(), and leaves the buffer empty.
char *strbuf_take(StrBuf *buffer);
void strbuf_free(StrBuf *buffer);
