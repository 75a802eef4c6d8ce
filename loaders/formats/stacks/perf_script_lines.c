#include "loaders/formats/stacks/perf_script_lines.h"

#include "loaders/input/lines.h"
#include "loaders/input/numbers.h"

// The columns that perf gives a field, with the blank before it.
enum {
    SHORTEST_ID_COLUMNS = 6,
    PERIOD_COLUMNS = 11,
    TIME_COLUMNS = 14,
    ADDRESS_COLUMNS = 17,
    SOURCE_CODE_INDENT = 10,
    ID_SLACK = 2,        // Newer versions pad an id to seven columns, not five.
    COMMAND_COLUMNS = 16 // Padded to this only where there is no call chain.
};

#define LONGEST_COMMAND 256 // The kernel's limit is 15 bytes, but other tools write this format too.
#define SURVEYED_LINES 4000

// A word, and the columns that it takes with the blanks before it.
typedef struct {
    Str text;
    size_t columns;
    Str rest;
} ScriptWord;

static bool is_blank(char byte) {
    return byte == ' ' || byte == '\t';
}

static ScriptWord first_word(Str text) {
    size_t start = 0;
    while (start < text.len && is_blank(text.ptr[start]))
        start++;
    size_t end = start;
    while (end < text.len && !is_blank(text.ptr[end]))
        end++;
    return (ScriptWord){str_slice(text, start, end), end, {text.ptr + end, text.len - end}};
}

// `rest` is what stands before the word.
static ScriptWord last_word(Str text) {
    size_t end = text.len;
    while (end && is_blank(text.ptr[end - 1]))
        end--;
    size_t start = end;
    while (start && !is_blank(text.ptr[start - 1]))
        start--;
    size_t before = start;
    while (before && is_blank(text.ptr[before - 1]))
        before--;
    return (ScriptWord){str_slice(text, start, end), end - before, {text.ptr, before}};
}

static bool is_hex(Str word) {
    uint64_t value;
    return str_to_u64(word, 16, &value);
}

static bool ends_in_colon(Str word) {
    return word.len > 1 && word.ptr[word.len - 1] == ':';
}

// Frames

// The file is the last bracket that follows a space; it may hold brackets itself, as in "(/a.out (deleted))".
static Str take_file(Str *text) {
    if (!text->len || text->ptr[text->len - 1] != ')')
        return (Str){0};
    size_t depth = 0;
    for (size_t i = text->len; i-- > 0;) {
        if (text->ptr[i] == ')')
            depth++;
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
    ScriptWord address = first_word(line);
    // -F +brstackinsn lists instructions, indented as frames are.
    if (str_starts(address.rest, "\tinsn: ") || str_starts(address.rest, "\tilen: "))
        return false;
    frame->has_address = str_to_u64(address.text, 16, &frame->address);
    line = str_trim(address.rest);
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

static bool is_page_size(Str word) {
    size_t digits = number_digits(word);
    return str_is(word, "N/A") || (digits && digits + 1 == word.len && strchr("KMG", word.ptr[digits]));
}

// "FROM/TO/P/-/-/0", where the letter says whether the branch was predicted.
static bool is_branch(Str word) {
    return str_contains(word, "/P/") || str_contains(word, "/M/") || str_contains(word, "/-/-/");
}

static bool is_trailing_field(ScriptWord word) {
    bool is_physical_address = word.columns == ADDRESS_COLUMNS - 1 && word.text.len < word.columns && is_hex(word.text);
    return is_physical_address || is_page_size(word.text) ||
           (!str_ends(word.text, ")") && (is_branch(word.text) || str_contains(word.text, ":0x")));
}

Str perf_script_without_trailer(Str text) {
    static const char *const openings[] = {" ABI:", " ilen: ", " insn: ", "\t IPC: ", " BPF output: "};
    if (str_ends(text, ")") && str_find_char(text, '\t') == STR_NOT_FOUND)
        return text;
    for (size_t i = 0; i < COUNT_OF(openings); i++)
        text = str_slice(text, 0, str_find(text, openings[i]));
    for (ScriptWord word; (word = last_word(text)).text.len && is_trailing_field(word);)
        text = word.rest;
    return text;
}

// Data addresses, weights and a tracepoint's fields may come first. The sampled address is the last padded one.
static Str find_frame(Str rest, size_t indent, bool padded) {
    Str frame = {0};
    for (ScriptWord word = first_word(rest); word.text.len; word = first_word(word.rest), indent = 0) {
        if (word.columns + indent >= ADDRESS_COLUMNS && is_hex(word.text))
            frame = (Str){word.text.ptr, word.text.len + word.rest.len};
        else if (str_starts(word.text, "ABI:"))
            break;
    }
    if (!frame.len && is_hex(first_word(rest).text) && (!padded || str_ends(rest, ")")))
        frame = str_trim(rest);
    // A tab starts the disassembly.
    return perf_script_without_trailer(padded ? str_cut(&frame, '\t') : frame);
}

bool perf_script_is_source_place(Str line) {
    if (line.len < 4 || !str_starts(line, "  ") || line.ptr[2] == ' ')
        return false;
    line = perf_script_without_trailer(line);
    str_eat_suffix(&line, " (inlined)");
    size_t colon = str_find_last_char(line, ':');
    uint64_t number;
    return str_ends(line, "]") || str_is(line, "  ??:?") ||
           (colon != STR_NOT_FOUND && str_to_u64(str_skip(line, colon + 1), 10, &number));
}

bool perf_script_is_source_code(Str line) {
    Str number = str_trim(str_slice(line, 1, SOURCE_CODE_INDENT));
    return str_starts(line, "|") && number.len && number_digits(number) == number.len;
}

// Headers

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

// One attempt to read a line's fields from some word on.
typedef struct {
    ScriptHeader header;
    const ScriptLayout *layout;
    Str rest;
    size_t indent; // 1 at the start of the line, where no blank comes before a field.
    size_t slack;  // Blanks that may belong to the field before, which is padded on its right.
    ScriptWord word;
} FieldScan;

static void scan_from(FieldScan *scan, Str rest, size_t indent, size_t slack) {
    scan->rest = rest;
    scan->indent = indent;
    scan->slack = slack;
    scan->word = first_word(rest);
    scan->word.columns += indent;
}

static bool has_columns(const FieldScan *scan, size_t least, size_t most) {
    most = MAX(most, scan->word.text.len + 1) + scan->slack;
    return !scan->layout->padded || (scan->word.columns >= least && scan->word.columns <= most);
}

// perf prints -1 for a task that has exited.
static bool parse_id(Str word, uint32_t *id) {
    *id = NO_ID;
    return number_parse_id(word, id) || str_is(word, "-1");
}

static bool read_ids(FieldScan *scan) {
    Str word = scan->word.text;
    uint32_t pid = NO_ID, tid;
    bool has_pid = str_find_char(word, '/') != STR_NOT_FOUND;
    if (has_pid ? !parse_id(str_cut(&word, '/'), &pid)
                : !has_columns(scan, SHORTEST_ID_COLUMNS, SHORTEST_ID_COLUMNS + ID_SLACK))
        return false;
    if (!parse_id(word, &tid))
        return false;
    scan->header.pid = pid;
    scan->header.tid = tid;
    size_t padding = SHORTEST_ID_COLUMNS + ID_SLACK - 1;
    scan_from(scan, scan->word.rest, 0, has_pid ? padding - MIN(word.len, padding) : 0);
    return true;
}

static bool take_word_if(FieldScan *scan, bool fits) {
    if (fits)
        scan_from(scan, scan->word.rest, 0, 0);
    return fits;
}

static bool read_cpu(FieldScan *scan) {
    Str word = scan->word.text;
    return take_word_if(scan, str_eat(&word, "[") && str_eat_suffix(&word, "]") && word.len >= 3 &&
                                  (number_digits(word) == word.len || str_is(word, "-01")));
}

// The letters of -F +misc, padded on the right to five columns.
static bool read_mode(FieldScan *scan) {
    Str word = scan->word.text;
    for (size_t i = 0; i < word.len; i++)
        if (!word.ptr[i] || !strchr("KUHGgMESp", word.ptr[i]))
            return false;
    if (!word.len || word.len > 3 ||
        (scan->layout->padded && scan->word.rest.len && !str_starts(scan->word.rest, "  ")))
        return false;
    scan_from(scan, scan->word.rest, 0, 5 - word.len);
    return true;
}

// "2024-05-01 09:31:04.386615", from -F +tod.
static bool read_date(FieldScan *scan) {
    Str date = scan->word.text;
    if (date.len != 10 || number_digits(date) != 4 || date.ptr[4] != '-')
        return false;
    ScriptWord clock = first_word(scan->word.rest);
    if (clock.text.len < 8 || clock.text.ptr[2] != ':')
        return false;
    scan_from(scan, clock.rest, 0, 0);
    return true;
}

static bool read_time(FieldScan *scan) {
    return take_word_if(scan, ends_in_colon(scan->word.text) && has_columns(scan, TIME_COLUMNS, SIZE_MAX / 2) &&
                                  parse_time(scan->word.text, &scan->header.time));
}

// Without the padding, only what follows tells a period from an address.
static bool read_period(FieldScan *scan) {
    if (!number_digits(scan->word.text))
        return false;
    Str next = first_word(scan->word.rest).text;
    bool fits = ends_in_colon(next) && scan->header.fields & SCRIPT_TIME;
    if (scan->layout->padded)
        fits |= has_columns(scan, PERIOD_COLUMNS, PERIOD_COLUMNS);
    else if (scan->header.fields & (SCRIPT_IDS | SCRIPT_TIME))
        fits |= !next.len || ends_in_colon(next) || (is_hex(next) && next.len > 4);
    return take_word_if(scan, fits && str_to_u64(scan->word.text, 10, &scan->header.period));
}

static bool read_event(FieldScan *scan) {
    if (!ends_in_colon(scan->word.text))
        return false;
    scan->header.event = str_slice(scan->word.text, 0, scan->word.text.len - 1);
    return take_word_if(scan, true);
}

// Any text may follow a time or a tracepoint. Otherwise only an address or another padded field may.
static bool rest_fits(const FieldScan *scan) {
    const ScriptHeader *header = &scan->header;
    if (!scan->word.text.len || header->fields & SCRIPT_TIME || str_find_char(header->event, ':') != STR_NOT_FOUND)
        return true;
    return scan->layout->padded ? scan->word.columns >= ADDRESS_COLUMNS : is_hex(scan->word.text);
}

static bool read_fields(FieldScan *scan) {
    static bool (*const readers[])(FieldScan *) = {read_ids,  read_cpu,    read_mode, read_date,
                                                   read_time, read_period, read_event};
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        unsigned field = (unsigned)SCRIPT_IDS << i;
        if (scan->layout->allowed & field && readers[i](scan))
            scan->header.fields |= field;
        else if (scan->layout->required & field)
            return false;
    }
    bool is_anchored = scan->header.fields & (SCRIPT_TIME | SCRIPT_EVENT);
    return rest_fits(scan) && (is_anchored || scan->header.command.len <= COMMAND_COLUMNS);
}

// The reading with the most fields is taken; among equals, one that uses up the line, then one that has a command
// where it is expected, and then the first.
static int rate_reading(const FieldScan *scan, bool expects_command) {
    unsigned fields = scan->header.fields;
    return 4 * __builtin_popcount(fields & ~(unsigned)SCRIPT_COMMAND) + 2 * !scan->word.text.len +
           (expects_command && fields & SCRIPT_COMMAND);
}

// Tries each place at which the command could end.
static bool read_header(const ScriptLayout *layout, Str line, ScriptHeader *header) {
    bool is_aligned = layout->padded && str_starts(line, "  ");
    bool may_be_nameless = layout->required & SCRIPT_COMMAND || !str_trim(str_slice(line, 0, COMMAND_COLUMNS + 1)).len;
    FieldScan best = {0};
    int best_rating = -1;
    for (size_t end = 0, step = 1; step && end <= LONGEST_COMMAND; end += step) {
        FieldScan scan = {.header = {.pid = NO_ID, .tid = NO_ID}, .layout = layout};
        scan.header.command = str_trim(str_slice(line, 0, end));
        scan.header.fields = end ? SCRIPT_COMMAND : 0;
        // A name that ends in a blank, or is empty, leaves more blanks before the next field.
        scan_from(&scan, (Str){line.ptr + end, line.len - end}, !end,
                  end ? 1 : may_be_nameless * (COMMAND_COLUMNS + 1u));
        step = scan.word.text.len && layout->allowed & SCRIPT_COMMAND ? scan.word.columns - scan.indent : 0;
        bool may_end_here = !end || !is_aligned || end == COMMAND_COLUMNS || end + 1 == COMMAND_COLUMNS;
        int rating = may_end_here && read_fields(&scan)
                         ? rate_reading(&scan, is_aligned || layout->required & SCRIPT_COMMAND)
                         : -1;
        if (rating > best_rating) {
            best = scan;
            best_rating = rating;
        }
        if (best_rating >= 4 && end + step > COMMAND_COLUMNS && best.header.fields & SCRIPT_TIME)
            break;
    }
    if (best_rating < 0)
        return false;
    *header = best.header;
    header->frame = find_frame(best.rest, best.indent, layout->padded);
    return true;
}

static bool guess_header(Str line, bool padded, ScriptHeader *header) {
    return read_header(&(ScriptLayout){.allowed = SCRIPT_ANY_FIELD, .padded = padded}, line, header);
}

// A line with a time is a header even in another layout, as when two files were joined.
bool perf_script_parse_header(const ScriptLayout *layout, Str line, ScriptHeader *header) {
    return read_header(layout, line, header) || (guess_header(line, false, header) && header->fields & SCRIPT_TIME);
}

// The layout

// What the headers with one anchor have in common. The anchor is a time, or else an event, or else nothing.
typedef struct {
    size_t count;
    unsigned in_all, in_any;
} HeaderKind;

typedef struct {
    ScriptLayout layout;
    HeaderKind kinds[3];
    size_t headers, padded_headers;
    size_t breaks; // Blank lines between two frames.
    enum {
        SURVEY_BETWEEN,
        SURVEY_AFTER_HEADER, // One without a frame of its own.
        SURVEY_AFTER_FRAME,
        SURVEY_AFTER_BREAK
    } state;
    ScriptHeader waiting; // Without a time, a header counts only once a frame follows it.
} ScriptSurvey;

static bool looks_padded(Str line, const ScriptHeader *header) {
    ScriptHeader strict;
    if (!str_contains(line, "  ") && !str_ends(line, " "))
        return false;
    return guess_header(line, true, &strict) && (strict.fields & SCRIPT_TIME) >= (header->fields & SCRIPT_TIME);
}

static void count_header(ScriptSurvey *survey, const ScriptHeader *header) {
    HeaderKind *kind = &survey->kinds[2];
    if (header->fields & SCRIPT_TIME)
        kind = &survey->kinds[0];
    else if (header->fields & SCRIPT_EVENT)
        kind = &survey->kinds[1];
    kind->in_all = kind->count++ ? kind->in_all & header->fields : header->fields;
    kind->in_any |= header->fields;
    if (!header->frame.len)
        survey->layout.known_lines++;
}

// Other text can start with a word of hexadecimal digits too, so a frame is evidence only with a file or padding.
static void count_frame(ScriptSurvey *survey, Str text, bool is_padded) {
    ScriptFrame frame;
    if (!perf_script_parse_frame(text, &frame) || !frame.has_address)
        return;
    bool is_known = frame.file.len || is_padded;
    if (is_known) {
        survey->layout.frames++;
        survey->layout.known_lines++;
    }
}

static void survey_frame(ScriptSurvey *survey, Str line) {
    ScriptWord address = first_word(line);
    bool has_tab = line.ptr[0] == '\t', is_padded = is_blank(line.ptr[0]) && address.columns == ADDRESS_COLUMNS;
    count_frame(survey, line, is_padded && (has_tab || address.rest.len || address.text.len > 5));
    if (survey->state == SURVEY_AFTER_HEADER && !(survey->waiting.fields & SCRIPT_TIME) && !survey->waiting.frame.len)
        count_header(survey, &survey->waiting);
    survey->layout.has_tabs |= has_tab;
    survey->layout.has_chains |= has_tab || survey->state == SURVEY_AFTER_HEADER;
    if (survey->state == SURVEY_AFTER_BREAK)
        survey->breaks++;
    survey->state = SURVEY_AFTER_FRAME;
}

static void survey_header(ScriptSurvey *survey, Str line, const ScriptHeader *header) {
    bool has_time = header->fields & SCRIPT_TIME;
    survey->headers++;
    survey->padded_headers += looks_padded(line, header);
    if (has_time && header->fields & (SCRIPT_IDS | SCRIPT_EVENT))
        survey->layout.timed_headers++;
    if (has_time || header->frame.len)
        count_header(survey, header);
    if (header->frame.len)
        count_frame(survey, header->frame, survey->layout.padded && first_word(header->frame).text.len > 5);
    survey->waiting = *header;
    // The "frame" before a call chain is a data address.
    survey->state = SURVEY_AFTER_HEADER;
}

static void survey_line(ScriptSurvey *survey, Str line) {
    ScriptHeader header;
    ScriptFrame frame;
    bool in_chain =
        survey->state == SURVEY_AFTER_FRAME || (survey->state == SURVEY_AFTER_HEADER && !survey->waiting.frame.len);
    bool is_trailer = in_chain && line.len && line.ptr[0] == ' ' && survey->layout.has_tabs;
    if (!str_trim(is_trailer ? perf_script_without_trailer(line) : line).len) {
        survey->state = survey->state >= SURVEY_AFTER_FRAME ? SURVEY_AFTER_BREAK : SURVEY_BETWEEN;
        return;
    }
    bool is_header = line.ptr[0] != '\t' && guess_header(line, survey->layout.padded, &header) && header.fields;
    bool is_sure = is_header && (header.fields & SCRIPT_TIME || (survey->layout.padded && header.frame.len));
    if (!is_sure && (str_starts(line, "# ") || str_is(line, "#") || perf_script_is_source_place(line) ||
                     perf_script_is_source_code(line)))
        return;
    if (str_contains(line, "PERF_RECORD_") || (is_header && str_is(header.event, "metric")))
        return;
    survey->layout.lines++;
    bool is_frame = perf_script_parse_frame(line, &frame) && frame.has_address;
    if (is_sure || (is_header && !(is_frame && in_chain)))
        survey_header(survey, line, &header);
    else if (is_frame)
        survey_frame(survey, line);
}

static ScriptSurvey survey_head(const Input *input, bool padded) {
    ScriptSurvey survey = {.layout.padded = padded};
    Lines lines = lines_open_head(input);
    // Text of another kind shows itself early.
    for (Str line; survey.layout.lines < (survey.layout.known_lines ? SURVEYED_LINES : SURVEYED_LINES / 10) &&
                   lines_next(&lines, &line);)
        survey_line(&survey, line);
    lines_free(&lines);
    return survey;
}

// A field that perf printed is in every header, whereas a part of a name that looks like one is only in some. Those
// that cannot be mistaken are always allowed, as the events of one file may differ in them.
ScriptLayout perf_script_find_layout(const Input *input) {
    ScriptSurvey survey = survey_head(input, false);
    if (survey.padded_headers * 2 > survey.headers || !survey.headers)
        survey = survey_head(input, true);
    const HeaderKind *usual = survey.kinds;
    for (size_t i = 1; i < COUNT_OF(survey.kinds); i++)
        usual = survey.kinds[i].count > usual->count ? &survey.kinds[i] : usual;
    ScriptLayout layout = survey.layout;
    layout.has_chains |= !usual->count && survey.breaks;
    layout.has_headers = usual->count || !layout.has_chains;
    layout.required = usual->in_all | (usual->in_any & SCRIPT_COMMAND);
    if (!usual->count && !layout.frames)
        layout.required = SCRIPT_COMMAND | SCRIPT_IDS | SCRIPT_TIME;
    layout.allowed = layout.required;
    if (layout.required & SCRIPT_IDS) {
        layout.allowed |= SCRIPT_CPU | SCRIPT_MODE | SCRIPT_DATE;
        layout.required &= ~(unsigned)(SCRIPT_CPU | SCRIPT_MODE | SCRIPT_DATE);
    }
    if (layout.required & SCRIPT_TIME) {
        layout.allowed |= SCRIPT_PERIOD | SCRIPT_EVENT;
        layout.required &= ~(unsigned)(SCRIPT_PERIOD | SCRIPT_EVENT);
    }
    return layout;
}
