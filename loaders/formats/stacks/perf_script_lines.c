#include "loaders/formats/stacks/perf_script_lines.h"

#include "core/base/vec.h"
#include "loaders/input/numbers.h"

// perf pads a period to ten columns and an id to at most seven, each after one space.
#define PERIOD_COLUMNS 11

static bool is_blank(char byte) {
    return byte == ' ' || byte == '\t';
}

static Str take_first_word(Str *text) {
    size_t start = 0;
    while (start < text->len && is_blank(text->ptr[start]))
        start++;
    size_t end = start;
    while (end < text->len && !is_blank(text->ptr[end]))
        end++;
    Str word = {text->ptr + start, end - start};
    *text = (Str){text->ptr + end, text->len - end};
    return word;
}

// Returns the last word, and in `before` what precedes it without the blanks between.
static Str last_word(Str text, Str *before) {
    size_t end = text.len;
    while (end && is_blank(text.ptr[end - 1]))
        end--;
    size_t start = end;
    while (start && !is_blank(text.ptr[start - 1]))
        start--;
    Str word = {text.ptr + start, end - start};
    while (start && is_blank(text.ptr[start - 1]))
        start--;
    *before = (Str){text.ptr, start};
    return word;
}

static bool ends_in_colon(Str word) {
    return word.len > 1 && word.ptr[word.len - 1] == ':';
}

// "1668.267037:", with up to nine decimals.
static bool parse_time(Str word, uint64_t *time) {
    size_t whole = number_digits(word);
    if (whole == 0 || whole > 10 || word.len < whole + 3 || word.ptr[whole] != '.')
        return false;
    Str decimals = {word.ptr + whole + 1, word.len - whole - 2};
    uint64_t seconds, fraction;
    if (decimals.len > 9 || !str_to_u64((Str){word.ptr, whole}, 10, &seconds) || !str_to_u64(decimals, 10, &fraction))
        return false;
    for (size_t i = decimals.len; i < 9; i++)
        fraction *= 10;
    *time = seconds * 1000000000u + fraction;
    return true;
}

// perf prints -1 for a task that has exited.
static bool parse_id(Str word, uint32_t *id) {
    *id = NO_ID;
    return number_parse_id(word, id) || str_is(word, "-1");
}

static bool parse_ids(Str word, ScriptHeader *header) {
    uint32_t pid = NO_ID, tid;
    if (memchr(word.ptr, '/', word.len) && !parse_id(str_cut(&word, '/'), &pid))
        return false;
    if (!parse_id(word, &tid))
        return false;
    header->pid = pid;
    header->tid = tid;
    return true;
}

static bool is_cpu(Str word) {
    return word.len > 2 && word.ptr[0] == '[' && word.ptr[word.len - 1] == ']' &&
           (number_digits(str_skip(word, 1)) == word.len - 2 || str_is(word, "[-01]"));
}

// The letters of -F +misc.
static bool is_mode(Str word) {
    for (size_t i = 0; i < word.len; i++)
        if (!strchr("KUHGgMESp", word.ptr[i]))
            return false;
    return word.len && word.len < 4;
}

// Reads `COMM [PID/]TID [[CPU]] [MODE]` from the right. Returns false if it has no id.
static bool parse_task(Str text, ScriptHeader *header) {
    Str before, word = last_word(text, &before);
    if (is_mode(word) && before.len)
        word = last_word(before, &before);
    if (is_cpu(word))
        word = last_word(text = before, &before);
    bool has_ids = parse_ids(word, header);
    header->command = str_trim(has_ids ? before : text);
    return has_ids;
}

static void parse_after_time(Str rest, ScriptHeader *header) {
    Str after = rest, word = take_first_word(&after);
    Str after_next = after, next = take_first_word(&after_next);
    // Without an event, a number here might also be an address, which perf pads to sixteen columns.
    bool fits_period = ends_in_colon(next) || !next.len || rest.len - after.len <= PERIOD_COLUMNS + 1;
    if (fits_period && str_to_u64(word, 10, &header->period)) {
        header->has_period = true;
        rest = after;
        word = next;
        after = after_next;
    }
    if (ends_in_colon(word)) {
        header->event = (Str){word.ptr, word.len - 1};
        rest = after;
    }
    header->rest = str_trim(rest);
}

static bool parse_without_time(Str task, ScriptHeader *header) {
    Str before, word = last_word(task, &before);
    ScriptHeader with_period = *header;
    bool is_wide = (size_t)(word.ptr - task.ptr) + word.len - before.len >= PERIOD_COLUMNS;
    if (is_wide && str_to_u64(word, 10, &with_period.period) &&
        (parse_task(before, &with_period) || header->event.len)) {
        *header = with_period;
        return header->has_period = true;
    }
    return parse_task(task, header) && header->command.len;
}

bool perf_script_parse_header(Str line, ScriptHeader *header) {
    *header = (ScriptHeader){.pid = NO_ID, .tid = NO_ID};
    Str event = {0}, after_event = {0}, rest = line;
    for (Str word; (word = take_first_word(&rest)).len;) {
        if (!ends_in_colon(word))
            continue;
        if (parse_time(word, &header->time)) {
            header->has_time = true;
            parse_task((Str){line.ptr, (size_t)(word.ptr - line.ptr)}, header);
            parse_after_time(rest, header);
            return true;
        }
        if (!event.len && word.ptr > line.ptr) {
            event = word;
            after_event = rest;
        }
    }
    if (!event.len)
        return parse_without_time(line, header);
    header->event = (Str){event.ptr, event.len - 1};
    header->rest = str_trim(after_event);
    return parse_without_time((Str){line.ptr, (size_t)(event.ptr - line.ptr)}, header);
}

// The file is the last bracket that follows a space; it may hold brackets itself, as in "(/a.out (deleted))".
static Str take_file(Str *text) {
    if (!text->len || text->ptr[text->len - 1] != ')')
        return (Str){0};
    size_t depth = 0;
    for (size_t i = text->len; i-- > 0;) {
        depth += text->ptr[i] == ')';
        if (text->ptr[i] == '(' && --depth == 0) {
            if (i && !is_blank(text->ptr[i - 1]))
                break;
            Str file = str_slice(*text, i + 1, text->len - 1);
            *text = str_trim(str_slice(*text, 0, i));
            return file;
        }
    }
    return (Str){0};
}

bool perf_script_parse_frame(Str line, ScriptFrame *frame) {
    *frame = (ScriptFrame){0};
    line = str_trim(line);
    frame->has_address = str_to_u64(take_first_word(&line), 16, &frame->address);
    line = str_trim(line);
    frame->file = take_file(&line);
    bool has_file = frame->file.len > 0;
    if (str_is(frame->file, "inlined")) {
        frame->inlined = true;
        frame->file = take_file(&line);
    }
    size_t plus = str_find_last_char(line, '+');
    uint64_t offset;
    if (plus != STR_NOT_FOUND && number_parse_address(str_skip(line, plus + 1), &offset))
        line.len = plus;
    frame->symbol = line;
    return frame->has_address || (has_file && line.len);
}
