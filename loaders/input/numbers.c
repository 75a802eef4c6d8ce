#include "loaders/input/numbers.h"

#define MAX_NUMBER_BYTES 400
// Above any 64-bit count, and still a weight when it is a time in seconds.
#define MAX_NUMBER 1e20

// Takes one thousands mark off the text. Spaces, no-break spaces and apostrophes group in every locale.
static bool eat_group_mark(Str *text, char decimal) {
    static const char *const marks[] = {" ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x89", "\xe2\x80\x99"};
    if (str_eat(text, decimal == '.' ? "," : "."))
        return true;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (str_eat(text, marks[i]))
            return true;
    return false;
}

static size_t move_digits(Str *text, char *plain, size_t *length) {
    size_t count = number_digits(*text);
    memcpy(plain + *length, text->ptr, count);
    *length += count;
    *text = str_skip(*text, count);
    return count;
}

// Groups have three digits, or two before the last as in India's 12,34,567.
static bool move_whole_part(Str *text, char decimal, char *plain, size_t *length) {
    size_t group = move_digits(text, plain, length);
    if (group == 0 || group > 3 || plain[0] == '0' || !eat_group_mark(text, decimal))
        return true;
    do
        group = move_digits(text, plain, length);
    while ((group == 2 || group == 3) && eat_group_mark(text, decimal));
    return group == 3;
}

static bool parse_with_mark(Str text, char decimal, double *value) {
    char plain[MAX_NUMBER_BYTES + 2];
    size_t length = 0;
    if (!move_whole_part(&text, decimal, plain, &length))
        return false;
    if (text.len && text.ptr[0] == decimal) {
        text = str_skip(text, 1);
        if (number_digits(text)) {
            if (!length)
                plain[length++] = '0';
            plain[length++] = '.';
            move_digits(&text, plain, &length);
        }
    }
    if (!length || (text.len && text.ptr[0] != 'e' && text.ptr[0] != 'E'))
        return false;
    memcpy(plain + length, text.ptr, text.len);
    return str_to_double((Str){plain, length + text.len}, value) && *value < MAX_NUMBER;
}

// The text under each decimal mark.
typedef struct {
    bool has_point, has_comma;
    double point, comma;
} Readings;

static Readings read_both(Str text) {
    Readings readings = {0};
    uint64_t plain;
    if (str_to_u64(text, 10, &plain))
        return (Readings){true, true, (double)plain, (double)plain};
    text = str_trim(text);
    str_eat(&text, "+");
    if (str_eat_suffix(&text, "%"))
        str_eat_suffix(&text, "\xc2\xa0");
    text = str_trim(text);
    if (text.len && text.len <= MAX_NUMBER_BYTES) {
        readings.has_point = parse_with_mark(text, '.', &readings.point);
        readings.has_comma = parse_with_mark(text, ',', &readings.comma);
    }
    return readings;
}

void number_observe(NumberStyle *style, Str text, bool whole) {
    Readings readings = read_both(text);
    bool shows_point = readings.has_point && !readings.has_comma;
    bool shows_comma = readings.has_comma && !readings.has_point;
    if (whole && !shows_point && !shows_comma) {
        shows_point = readings.point > readings.comma;
        shows_comma = readings.comma > readings.point;
    }
    if (shows_point)
        style->points++;
    if (shows_comma)
        style->commas++;
}

NumberStatus number_parse(const NumberStyle *style, Str text, bool whole, double *value) {
    Readings readings = read_both(text);
    if (!readings.has_point && !readings.has_comma)
        return NUMBER_BAD;
    if (readings.has_point != readings.has_comma || readings.point == readings.comma) {
        *value = readings.has_point ? readings.point : readings.comma;
        return NUMBER_OK;
    }
    if (style->points != style->commas && !whole) {
        *value = style->points > style->commas ? readings.point : readings.comma;
        return NUMBER_OK;
    }
    if (whole) {
        *value = MAX(readings.point, readings.comma);
        return NUMBER_OK;
    }
    if (!style->usual || str_find_char(text, style->usual) == STR_NOT_FOUND)
        return NUMBER_AMBIGUOUS;
    *value = MIN(readings.point, readings.comma);
    return NUMBER_ASSUMED;
}

bool number_like(Str text) {
    Readings readings = read_both(text);
    return readings.has_point || readings.has_comma;
}

bool number_parse_address(Str text, uint64_t *address) {
    return text.len > 2 && text.ptr[0] == '0' && (text.ptr[1] == 'x' || text.ptr[1] == 'X') &&
           str_to_u64(str_skip(text, 2), 16, address);
}

bool number_parse_id(Str text, uint32_t *id) {
    uint64_t value;
    if (!str_to_u64(text, 10, &value) || value >= UINT32_MAX)
        return false;
    *id = (uint32_t)value;
    return true;
}
