#include "loaders/input/json_scan.h"

#include "core/base/utf8.h"
#include "core/base/vec.h"

#define REPLACEMENT_CHARACTER 0xfffd

static bool is_space(char byte) {
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static bool is_word(char byte) {
    return (byte >= '0' && byte <= '9') || byte == '.' || byte == '-' || byte == '+' || (byte >= 'a' && byte <= 'z') ||
           (byte >= 'A' && byte <= 'Z');
}

JsonScan scan_open(const Input *input, Progress *progress) {
    return (JsonScan){.text = {(const char *)input->bytes, input->size}, .pace = {input, progress, 0}};
}

char scan_peek(JsonScan *scan) {
    if (scan->failed)
        return 0;
    while (scan->position < scan->text.len && is_space(scan->text.ptr[scan->position]))
        scan->position++;
    return scan->position < scan->text.len ? scan->text.ptr[scan->position] : '\0';
}

static bool eat(JsonScan *scan, char wanted) {
    if (scan_peek(scan) != wanted)
        return false;
    scan->position++;
    return true;
}

static void skip_string(JsonScan *scan) {
    for (size_t i = scan->position + 1; i < scan->text.len; i++) {
        if (scan->text.ptr[i] == '"') {
            scan->position = i + 1;
            return;
        }
        if (scan->text.ptr[i] == '\\')
            i++;
    }
    scan->position = scan->text.len;
    scan->failed = true;
}

// A number that runs into the end of the text may have lost digits, so it fails too.
static void skip_word(JsonScan *scan) {
    size_t start = scan->position;
    while (scan->position < scan->text.len && is_word(scan->text.ptr[scan->position]))
        scan->position++;
    if (scan->position == start || scan->position == scan->text.len)
        scan->failed = true;
}

// Only counts brackets, so any depth of nesting is safe.
static void skip_container(JsonScan *scan) {
    size_t depth = 0;
    while (scan->position < scan->text.len && pace_keep(&scan->pace, scan->position)) {
        char byte = scan->text.ptr[scan->position];
        if (byte == '"') {
            skip_string(scan);
            continue;
        }
        scan->position++;
        if (byte == '{' || byte == '[')
            depth++;
        else if (byte == '}' || byte == ']')
            depth--;
        if (depth == 0)
            return;
    }
    scan->failed = true;
}

Str scan_value(JsonScan *scan) {
    char first = scan_peek(scan);
    size_t start = scan->position;
    if (first == '"')
        skip_string(scan);
    else if (first == '{' || first == '[')
        skip_container(scan);
    else if (!scan->failed)
        skip_word(scan);
    return scan->failed ? STR("") : str_slice(scan->text, start, scan->position);
}

JsonScan scan_defer(JsonScan *scan) {
    JsonScan before = *scan;
    scan_value(scan);
    return before;
}

bool scan_enter(JsonScan *scan, char opener) {
    if (eat(scan, opener))
        return true;
    scan_value(scan);
    return false;
}

// A comma before the closing bracket is allowed: tracers that write as they go leave one.
static bool next_item(JsonScan *scan, char closer) {
    eat(scan, ',');
    if (eat(scan, closer))
        return false;
    if (scan_peek(scan) == 0 || !pace_keep(&scan->pace, scan->position))
        scan->failed = true;
    return !scan->failed;
}

bool scan_element(JsonScan *scan) {
    return next_item(scan, ']');
}

static Str unquote(Str spelling) {
    return str_slice(spelling, 1, spelling.len - 1);
}

bool scan_member(JsonScan *scan, Str *key) {
    if (!next_item(scan, '}'))
        return false;
    if (scan_peek(scan) != '"')
        scan->failed = true;
    *key = unquote(scan_value(scan));
    if (!eat(scan, ':'))
        scan->failed = true;
    return !scan->failed;
}

JsonScan scan_find(JsonScan object, const char *key) {
    if (scan_enter(&object, '{'))
        for (Str found; scan_member(&object, &found); scan_value(&object))
            if (str_is(found, key))
                return object;
    object.failed = true;
    return object;
}

double scan_find_number(JsonScan object, const char *key) {
    JsonScan member = scan_find(object, key);
    double value;
    return scan_number(&member, &value) ? value : 0;
}

static uint32_t take_code_unit(Str *rest) {
    uint64_t unit;
    if (rest->len < 4 || !str_to_u64(str_slice(*rest, 0, 4), 16, &unit))
        return REPLACEMENT_CHARACTER;
    *rest = str_skip(*rest, 4);
    return (uint32_t)unit;
}

// What follows "\u". A character beyond the basic plane is spelled as two surrogates.
static uint32_t take_character(Str *rest) {
    uint32_t high = take_code_unit(rest);
    if (high != 0 && (high & 0xf800) != 0xd800)
        return high;
    Str after = *rest;
    uint32_t low = str_eat(&after, "\\u") ? take_code_unit(&after) : 0;
    if ((high & 0xfc00) != 0xd800 || (low & 0xfc00) != 0xdc00)
        return REPLACEMENT_CHARACTER;
    *rest = after;
    return 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff);
}

static Str unescape(Str rest, StrBuf *out) {
    static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
    strbuf_truncate(out, 0);
    while (rest.len) {
        strbuf_add(out, str_cut(&rest, '\\'));
        if (!rest.len)
            break;
        char escape = rest.ptr[0];
        const char *letter = memchr(letters, escape, sizeof letters - 1);
        rest = str_skip(rest, 1);
        if (escape == 'u')
            utf8_add(out, take_character(&rest));
        else
            strbuf_add_char(out, letter ? controls[letter - letters] : escape);
    }
    return strbuf_str(out);
}

Str scan_text(JsonScan *scan, StrBuf *scratch) {
    char first = scan_peek(scan);
    Str spelling = scan_value(scan);
    if (first != '"')
        return first == '-' || (first >= '0' && first <= '9') ? spelling : STR("");
    Str text = unquote(spelling);
    return str_find_char(text, '\\') == STR_NOT_FOUND ? text : unescape(text, scratch);
}

bool scan_number(JsonScan *scan, double *value) {
    bool quoted = scan_peek(scan) == '"';
    Str spelling = scan_value(scan);
    uint64_t whole;
    if (!str_to_u64(spelling, 10, &whole))
        return str_to_double(quoted ? unquote(spelling) : spelling, value);
    *value = (double)whole;
    return true;
}

uint32_t scan_index(JsonScan *scan) {
    double value;
    bool fits = scan_number(scan, &value) && value >= 0 && value < NO_ID;
    return fits && value == (uint32_t)value ? (uint32_t)value : NO_ID;
}

void scan_describe_failure(const JsonScan *scan, StrBuf *out) {
    size_t line = 1, line_start = 0;
    for (size_t i = 0; i < scan->position; i++) {
        if (scan->text.ptr[i] == '\n') {
            line++;
            line_start = i + 1;
        }
    }
    strbuf_printf(out, "%s line %zu, column %zu",
                  scan->position == scan->text.len ? "is cut short at" : "stops being valid JSON at", line,
                  scan->position - line_start + 1);
}
