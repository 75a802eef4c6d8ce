#include "core/base/utf8.h"

#include <stdlib.h>
#include <wchar.h>

// The first character that needs a sequence of each length.
static const uint32_t SMALLEST[] = {0, 0, 0x80, 0x800, 0x10000};

static size_t sequence_length(uint8_t lead) {
    if (lead < 0xc2 || lead >= 0xf5)
        return 0;
    if (lead < 0xe0)
        return 2;
    return lead < 0xf0 ? 3 : 4;
}

static uint32_t decode(const uint8_t *bytes, size_t length) {

    uint32_t character = bytes[0] & (0xffu >> (length + 1));
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return UTF8_INVALID;
        character = character << 6 | (bytes[i] & 0x3fu);
    }
    bool surrogate = character >= 0xd800 && character <= 0xdfff;
    return character < SMALLEST[length] || character > 0x10ffff || surrogate ? UTF8_INVALID : character;
}

uint32_t utf8_next(Str *text) {
    const uint8_t *bytes = (const uint8_t *)text->ptr;
    uint32_t character = bytes[0];
    size_t length = 1;
    if (character >= 0x80) {
        size_t wanted = sequence_length(bytes[0]);
        character = wanted && wanted <= text->len ? decode(bytes, wanted) : UTF8_INVALID;
        length = character == UTF8_INVALID ? 1 : wanted;
    }
    *text = (Str){text->ptr + length, text->len - length};
    return character;
}

void utf8_add(StrBuf *out, uint32_t character) {
    if (character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
        character = 0xfffd;
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = 0; // Bytes after the first.
    while (more < 3 && character >= SMALLEST[more + 2])
        more++;
    strbuf_add_char(out, (char)(leads[more] | character >> (6 * more)));
    while (more--)
        strbuf_add_char(out, (char)(0x80 | (character >> (6 * more) & 0x3f)));
}

// How many bytes at the start are ASCII, rounded down to a multiple of eight.
static size_t ascii_run(Str text) {
    size_t at = 0;
    for (uint64_t word; at + 8 <= text.len; at += 8) {
        memcpy(&word, text.ptr + at, 8);
        if (word & 0x8080808080808080u)
            break;
    }
    return at;
}

bool utf8_valid(Str text) {
    while (text.len) {
        text = str_skip(text, ascii_run(text));
        if (text.len && utf8_next(&text) == UTF8_INVALID)
            return false;
    }
    return true;
}

// -1 for a character that the locale does not know.
static int locale_width(uint32_t character) {
    return character < 0x80 || MB_CUR_MAX == 1 ? 1 : wcwidth((wchar_t)character);
}

bool utf8_printable(uint32_t character) {
    if (character < 0xa0)
        return character >= 0x20 && character < 0x7f;
    bool reorders = character == 0x61c || character == 0x200e || character == 0x200f ||
                    (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
    return character <= 0x10ffff && !reorders && locale_width(character) >= 0;
}

static size_t char_width(uint32_t character) {
    return utf8_printable(character) ? (size_t)locale_width(character) : 1;
}

size_t utf8_width(Str text) {
    size_t width = ascii_run(text);
    for (text = str_skip(text, width); text.len;)
        width += char_width(utf8_next(&text));
    return width;
}

Str utf8_head(Str text, size_t width) {
    size_t length = 0, used = 0;
    for (Str rest = text; rest.len;) {
        used += char_width(utf8_next(&rest));
        if (used > width)
            break;
        length = text.len - rest.len;
    }
    return str_slice(text, 0, length);
}

Str utf8_tail(Str text, size_t width) {
    for (size_t left = utf8_width(text); left > width;)
        left -= char_width(utf8_next(&text));
    return text;
}

void utf8_add_inert(StrBuf *out, Str text, bool ascii) {
    const char *run = text.ptr;
    while (text.len) {
        const char *start = text.ptr;
        uint32_t character = utf8_next(&text);
        if (utf8_printable(character) && (character < 0x80 || !ascii))
            continue;
        strbuf_add(out, (Str){run, (size_t)(start - run)});
        strbuf_repeat(out, '?', char_width(character));
        run = text.ptr;
    }
    strbuf_add(out, (Str){run, (size_t)(text.ptr - run)});
}

Str utf8_wrap(Str *text, size_t width) {
    Str line = utf8_head(*text, width);
    if (!line.len && text->len) {
        Str rest = *text;
        utf8_next(&rest);
        line = str_slice(*text, 0, text->len - rest.len);
    }
    Str with_next = str_slice(*text, 0, line.len + 1);
    size_t end = str_find_char(with_next, '\n');
    if (end == STR_NOT_FOUND && line.len < text->len) {
        end = str_find_last_char(with_next, ' ');
        if (end != STR_NOT_FOUND && str_trim(str_slice(line, 0, end)).len == 0)
            end = STR_NOT_FOUND;
    }
    line = str_slice(line, 0, end);
    *text = str_skip(*text, end == STR_NOT_FOUND ? line.len : line.len + 1);
    return line;
}
