#include "loaders/formats/rustc/units/time_line.h"

#include "loaders/formats/rustc/units/fields.h"
#include "loaders/input/numbers.h"

#include <ctype.h>

#define MEGABYTE 1000000

// Steps over a control sequence, whose ESC is already gone.
static void skip_escape(Str *rest) {
    size_t length = 0;
    if (str_eat(rest, "[")) {
        while (length < rest->len && rest->ptr[length] < '@')
            length++;
    } else if (str_eat(rest, "]")) {
        while (length < rest->len && rest->ptr[length] != '\a' && rest->ptr[length] != '\\')
            length++;
    } else if (str_starts(*rest, "(")) {
        length = 1;
    }
    *rest = str_skip(*rest, length + 1);
}

static bool needs_cleaning(Str line) {
    for (size_t i = 0; i < line.len; i++)
        if (line.ptr[i] == '\r' || line.ptr[i] == '\033' || line.ptr[i] == '&' || line.ptr[i] == '\xc2')
            return true;
    return false;
}

Str time_line_clean(Str line, StrBuf *scratch) {
    if (!needs_cleaning(line))
        return line;
    strbuf_truncate(scratch, 0);
    bool returned = false;
    while (line.len) {
        if (str_eat(&line, "\r")) {
            returned = true;
            continue;
        }
        if (str_eat(&line, "\033")) {
            skip_escape(&line);
            continue;
        }
        if (returned)
            strbuf_truncate(scratch, 0);
        returned = false;
        // A web page has its own spellings of spaces, quotes and the arrow.
        if (str_eat(&line, "\xc2\xa0") || str_eat(&line, "&nbsp;")) {
            strbuf_add_char(scratch, ' ');
        } else if (str_eat(&line, "&gt;")) {
            strbuf_add_char(scratch, '>');
        } else if (str_eat(&line, "&quot;")) {
            strbuf_add_char(scratch, '"');
        } else {
            strbuf_add_char(scratch, line.ptr[0]);
            line = str_skip(line, 1);
        }
    }
    return strbuf_str(scratch);
}

static bool eat_word(Str *rest, const char *word) {
    Str trimmed = str_trim(*rest);
    if (!str_eat(&trimmed, word))
        return false;
    *rest = trimmed;
    return true;
}

static Str take_digits(Str *rest) {
    Str digits = str_slice(*rest, 0, number_digits(*rest));
    *rest = str_skip(*rest, digits.len);
    return digits;
}

// Always three decimals, which tells a pass from a time in prose.
static bool take_seconds(Str *rest, int64_t *duration) {
    uint64_t seconds, milliseconds;
    *rest = str_trim(*rest);
    if (!str_to_u64(take_digits(rest), 10, &seconds) || seconds >= TIME_LIMIT / SECOND || !str_eat(rest, "."))
        return false;
    Str decimals = take_digits(rest);
    if (decimals.len != 3 || !str_to_u64(decimals, 10, &milliseconds))
        return false;
    *duration = (int64_t)seconds * SECOND + (int64_t)milliseconds * MILLISECOND;
    return true;
}

static bool take_megabytes(Str *rest, int64_t *bytes) {
    uint64_t megabytes;
    *rest = str_trim(*rest);
    if (!str_to_u64(take_digits(rest), 10, &megabytes) || megabytes > RSS_LIMIT / MEGABYTE || !eat_word(rest, "MB"))
        return false;
    *bytes = (int64_t)megabytes * MEGABYTE;
    return true;
}

static bool take_memory(Str *rest, TimeLine *parsed) {
    if (eat_word(rest, "rss start:"))
        return take_megabytes(rest, &parsed->rss_start);
    if (eat_word(rest, "rss end:"))
        return take_megabytes(rest, &parsed->rss_end);
    if (!eat_word(rest, "rss:") || !take_megabytes(rest, &parsed->rss_end))
        return false;
    if (!eat_word(rest, "->") && !eat_word(rest, "\xe2\x86\x92"))
        return true;
    parsed->rss_start = parsed->rss_end;
    if (!take_megabytes(rest, &parsed->rss_end))
        return false;
    return !eat_word(rest, "(") || str_ends(str_cut(rest, ')'), "MB");
}

// Old releases print "NAME [CRATE.HASH-cgu.0]" and "NAME(CRATE.HASH-cgu.0)" for each codegen unit, and put other
// details in parentheses too.
static void set_name(Str name, TimeLine *parsed) {
    size_t open = 0;
    if (str_ends(name, "]"))
        open = str_find(name, " [");
    else if (str_ends(name, ")"))
        open = str_find(name, "(");
    if (open && open != STR_NOT_FOUND) {
        Str detail = str_skip(name, open + (name.ptr[open] == ' ' ? 2 : 1));
        if (str_contains(detail, "-cgu."))
            parsed->crate_hint = str_cut(&detail, '.');
        name = str_slice(name, 0, open);
    }
    parsed->name = name;
}

static Str without_markup(Str name) {
    name = str_trim(str_slice(name, 0, MIN(str_find(name, "</"), str_find(name, "<br"))));
    while (str_eat_suffix(&name, "`") || str_eat_suffix(&name, "\""))
        name = str_trim(name);
    return name;
}

// `alone` says that no word comes before "time:".
static TimeLineResult parse_text(Str rest, bool alone, TimeLine *parsed) {
    TimeLineResult failure = str_contains(str_slice(rest, 0, 32), "; rss") ? TIME_LINE_DAMAGED : TIME_LINE_NONE;
    if (!take_seconds(&rest, &parsed->duration))
        return failure;
    bool has_memory = str_eat(&rest, ";");
    if (has_memory && !take_memory(&rest, parsed))
        return failure;
    Str name = without_markup(rest);
    if (!name.len || !isalpha((unsigned char)name.ptr[0]) || str_contains(name, "time:"))
        return failure;
    set_name(name, parsed);
    parsed->rounded = true;
    if (has_memory)
        return TIME_LINE_READ;
    // With neither memory nor a tab, "time: 1.250 seconds" could be anyone's words.
    bool tabbed = str_contains(str_slice(rest, 0, 2), "\t");
    bool is_unit = name.len <= 3 || str_starts(name, "sec");
    bool plausible = tabbed || catalogue_find(parsed->name) || (alone && !is_unit && rest.ptr[0] == ' ');
    return plausible ? TIME_LINE_READ : TIME_LINE_NONE;
}

// rustc does not escape the name, so it is cut out before the rest is read as JSON.
static TimeLineResult parse_json(Str rest, TimeLine *parsed) {
    size_t end = str_find(rest, "\",\"time\":");
    if (!end || end == STR_NOT_FOUND)
        return TIME_LINE_DAMAGED;
    set_name(str_slice(rest, 0, end), parsed);
    char figures[256] = "{";
    Str tail = str_slice(rest, end + 2, end + sizeof figures);
    memcpy(figures + 1, tail.ptr, tail.len);
    json_t *object = json_loadb(figures, tail.len + 1, JSON_DISABLE_EOF_CHECK, NULL);
    bool read = field_seconds(object, "time", &parsed->duration);
    parsed->rss_start = field_bytes(object, "rss_start");
    parsed->rss_end = field_bytes(object, "rss_end");
    json_decref(object);
    return read ? TIME_LINE_READ : TIME_LINE_DAMAGED;
}

TimeLineResult time_line_parse(Str line, TimeLine *parsed) {
    size_t at = str_find(line, "time:");
    if (at == STR_NOT_FOUND)
        return TIME_LINE_NONE;
    *parsed = (TimeLine){0};
    while (parsed->indent < at && line.ptr[at - parsed->indent - 1] == ' ')
        parsed->indent++;
    Str rest = str_skip(line, at + strlen("time:"));
    if (eat_word(&rest, "{\"pass\":\""))
        return parse_json(rest, parsed);
    return parse_text(rest, parsed->indent == at || !islower((unsigned char)line.ptr[at - parsed->indent - 1]), parsed);
}

Pass time_line_pass(const TimeLine *parsed, RustBuild *build) {
    Pass pass = build_pass(build, parsed->name);
    pass.crate_hint = build_string(build, parsed->crate_hint);
    pass.duration = parsed->duration;
    pass.rss_start = parsed->rss_start;
    pass.rss_end = parsed->rss_end;
    pass.indent = (uint8_t)MIN(parsed->indent, UINT8_MAX);
    pass.rounded = parsed->rounded;
    pass.parallel |= parsed->crate_hint.len > 0;
    return pass;
}
