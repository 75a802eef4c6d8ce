#include "loaders/input/lines.h"

#include "core/base/bounds.h"
#include "core/base/utf8.h"

#include <stdio.h>

#define ASCII_LOOKAHEAD ((size_t)16 << 10)
#define REPORTED_LINES 5
#define NO_BREAK_SPACE 0xa0

Lines lines_open(const Input *input, Progress *progress) {
    Str head = input_head(input);
    bool only_returns = str_find_char(head, '\n') == STR_NOT_FOUND && str_find_char(head, '\r') != STR_NOT_FOUND;
    progress_begin(progress, "Reading lines", input->size);
    return (Lines){
        .input = input, .pace = {input, progress, 0}, .end = input->size, .terminator = only_returns ? '\r' : '\n'};
}

Lines lines_open_head(const Input *input) {
    Lines lines = lines_open(input, NULL);
    lines.plain_spaces = true;
    Str head = input_head(input);
    if (head.len < input->size) {
        // A first line that is longer than the head is read whole.
        Str reach = {head.ptr, MIN(input->size, (size_t)LIMIT_LINE_BYTES + 1)};
        size_t last = str_find_last_char(head, lines.terminator);
        if (last == STR_NOT_FOUND)
            last = str_find_char(reach, lines.terminator);
        lines.end = last == STR_NOT_FOUND ? reach.len : last + 1;
    }
    return lines;
}

Lines lines_ahead(const Lines *lines) {
    Lines ahead = *lines;
    ahead.recoded = ahead.skipped_examples = (StrBuf){0};
    return ahead;
}

static size_t ascii_length(const uint8_t *bytes, size_t size) {
    size_t length = 0;
    for (uint64_t words[4]; size - length >= sizeof words; length += sizeof words) {
        memcpy(words, bytes + length, sizeof words);
        if ((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080u)
            break;
    }
    while (length < size && bytes[length] < 0x80)
        length++;
    return length;
}

// Code page 1252 is Latin-1 but for these 32 bytes.
static uint32_t windows_character(uint8_t byte) {
    static const uint16_t from_0x80[32] = {0x20ac, 0xfffd, 0x201a, 0x0192, 0x201e, 0x2026, 0x2020, 0x2021,
                                           0x02c6, 0x2030, 0x0160, 0x2039, 0x0152, 0xfffd, 0x017d, 0xfffd,
                                           0xfffd, 0x2018, 0x2019, 0x201c, 0x201d, 0x2022, 0x2013, 0x2014,
                                           0x02dc, 0x2122, 0x0161, 0x203a, 0x0153, 0xfffd, 0x017e, 0x0178};
    return byte >= 0x80 && byte < 0xa0 ? from_0x80[byte - 0x80] : byte;
}

static Str as_utf8(Lines *lines, Str line, size_t start) {
    size_t reach = MIN(lines->end - start, line.len + ASCII_LOOKAHEAD);
    lines->ascii_end = start + ascii_length(lines->input->bytes + start, reach);
    if (lines->ascii_end >= start + line.len)
        return line;
    // Files that were joined keep their byte-order marks.
    str_eat(&line, "\xef\xbb\xbf");
    bool is_utf8 = utf8_valid(line);
    if (is_utf8 && !lines->plain_spaces)
        return line;
    strbuf_truncate(&lines->recoded, 0);
    while (line.len) {
        uint32_t character = is_utf8 ? utf8_next(&line) : windows_character((uint8_t)line.ptr[0]);
        if (!is_utf8)
            line = str_skip(line, 1);
        utf8_add(&lines->recoded, character == NO_BREAK_SPACE && lines->plain_spaces ? ' ' : character);
    }
    return strbuf_str(&lines->recoded);
}

bool lines_next(Lines *lines, Str *line) {
    size_t start = lines->position;
    if (start >= lines->end || lines->too_long || lines->cancelled)
        return false;
    lines->cancelled = !pace_keep(&lines->pace, start);
    if (lines->cancelled)
        return false;
    const char *text = (const char *)lines->input->bytes + start;
    size_t reach = MIN(lines->end - start, (size_t)LIMIT_LINE_BYTES + 1);
    const char *stop = memchr(text, lines->terminator, reach);
    size_t length = stop ? (size_t)(stop - text) : reach;
    lines->number++;
    if (length > LIMIT_LINE_BYTES) {
        lines->too_long = true;
        return false;
    }
    lines->position = stop ? start + length + 1 : start + length;
    while (length && text[length - 1] == '\r')
        length--;
    *line = (Str){text, length};
    if (start + length > lines->ascii_end)
        *line = as_utf8(lines, *line, start);
    return true;
}

void lines_skip(Lines *lines, const char *why, ...) {
    lines->skipped++;
    if (lines->skipped > REPORTED_LINES)
        return;
    StrBuf reason = {0};
    va_list arguments;
    va_start(arguments, why);
    strbuf_vprintf(&reason, why, arguments);
    va_end(arguments);
    if (lines->skipped == 1) {
        lines->first_skipped = lines->number;
        snprintf(lines->first_reason, sizeof lines->first_reason, "%s", strbuf_text(&reason));
    }
    strbuf_printf(&lines->skipped_examples, "%sline %zu (%s)", lines->skipped > 1 ? ", " : "", lines->number,
                  strbuf_text(&reason));
    strbuf_free(&reason);
}

bool lines_fail_empty(const Lines *lines, const char *what, const char *remedy, Error *error) {
    if (lines->skipped)
        return error_set_line(error, lines->first_skipped, remedy, "%s, and the file has no readable %s",
                              lines->first_reason, what);
    return error_set(error, remedy, "the file has no %s", what);
}

void lines_free(Lines *lines) {
    strbuf_free(&lines->recoded);
    strbuf_free(&lines->skipped_examples);
}

bool lines_close(Lines *lines, Builder *builder, Error *error) {
    if (builder && lines->skipped)
        builder_note(builder, "Skipped %zu bad line%s: %s%s.", lines->skipped, lines->skipped == 1 ? "" : "s",
                     strbuf_text(&lines->skipped_examples), lines->skipped > REPORTED_LINES ? " and more" : "");
    lines_free(lines);
    if (lines->cancelled)
        return error_set_cancelled(error);
    if (lines->too_long)
        return error_set_line(error, lines->number, "check that this is a text profile",
                              "the line is longer than %u MB", LIMIT_LINE_BYTES >> 20);
    return true;
}
