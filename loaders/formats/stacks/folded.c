// Collapsed stacks: `root;...;leaf COUNT` on each line, or `... BEFORE AFTER` for a diff.
#include "loaders/formats/common/counts.h"
#include "loaders/formats/stacks/folded_stack.h"
#include "loaders/formats/stacks/folded_write.h"
#include "loaders/input/lines.h"
#include "loaders/input/numbers.h"

// What a pass over the lines has seen.
typedef struct {
    size_t lines;      // That are neither blank nor comments.
    size_t counted;    // That end in a number,
    size_t two_counts; // in two,
    size_t nested;     // whose stack has several frames,
    size_t one_name;   // or is a single name rather than words.
    bool binary;
    NumberStyle style;
} Survey;

typedef struct {
    Lines lines;
    Frames frames;
    FoldedStacks stacks;
    bool is_diff;
    NumberStyle style;
} Reader;

static bool is_comment(Str line) {
    return !line.len || line.ptr[0] == '#' || str_starts(line, "//");
}

// Takes the last word off a trimmed line.
static Str take_last_word(Str *line) {
    size_t start = line->len;
    while (start && line->ptr[start - 1] != ' ' && line->ptr[start - 1] != '\t')
        start--;
    Str word = str_skip(*line, start);
    *line = str_trim(str_slice(*line, 0, start));
    return word;
}

// A spreadsheet quotes a line that holds a comma.
static Str clean_line(Str line) {
    line = str_trim(line);
    if (line.len > 2 && line.ptr[0] == '"' && line.ptr[line.len - 1] == '"')
        return str_slice(line, 1, line.len - 1);
    return line;
}

static bool is_count(Str word) {
    return number_like(word) && !str_ends(word, "%");
}

// Prose has "; " and words apart; a stack has semicolons between names, and spaces only inside a name's brackets.
static void survey_stack(Survey *survey, Str stack) {
    bool spaced = false;
    size_t depth = 0;
    for (size_t i = 0; i < stack.len; i++) {
        char byte = stack.ptr[i];
        if (byte == ';' && i + 1 < stack.len && stack.ptr[i + 1] != ' ') {
            survey->nested++;
            return;
        }
        if (byte == '(' || byte == '<' || byte == '[')
            depth++;
        if (depth && (byte == ')' || byte == '>' || byte == ']'))
            depth--;
        spaced |= (byte == ' ' || byte == '\t' || byte == ',' || byte == '"' || byte == '=') && !depth;
    }
    bool is_name = !spaced && !number_like(stack) && !str_ends(stack, ":");
    if (is_name || spelling_is_verbatim(stack))
        survey->one_name++;
}

static void survey_line(Survey *survey, Str line) {
    survey->lines++;
    survey->binary |= memchr(line.ptr, 0, line.len) != NULL;
    Str count = take_last_word(&line);
    if (!line.len || !is_count(count))
        return;
    survey->counted++;
    number_observe(&survey->style, count, false);
    Str rest = line, first_count = take_last_word(&rest);
    if (rest.len && is_count(first_count)) {
        survey->two_counts++;
        number_observe(&survey->style, first_count, false);
        line = rest;
    }
    survey_stack(survey, line);
}

// Releases the lines.
static Survey survey_lines(Lines lines) {
    Survey survey = {.style.usual = '.'};
    for (Str line; lines_next(&lines, &line);) {
        line = clean_line(line);
        if (!is_comment(line))
            survey_line(&survey, line);
    }
    lines_free(&lines);
    return survey;
}

static Sniff folded_sniff(const Input *input) {
    Survey survey = survey_lines(lines_open_head(input));
    size_t stacks = survey.nested + survey.one_name;
    if (!stacks || (survey.binary && survey.nested * 2 <= survey.lines))
        return SNIFF_NO;
    bool plausible = survey.nested ? stacks * 3 >= survey.lines || survey.counted == survey.lines
                                   : survey.counted == survey.lines && stacks * 2 > survey.lines;
    return plausible ? SNIFF_MAYBE : SNIFF_NO;
}

// A name may end in a number, so a file is a diff only if nearly every line has two.
static bool survey_shows_diff(const Survey *survey) {
    size_t single = survey->counted - survey->two_counts;
    return survey->two_counts && single * 10 <= survey->two_counts;
}

static bool take_count(Reader *reader, Str *line, double *count) {
    Str word = take_last_word(line);
    NumberStatus status = str_ends(word, "%") ? NUMBER_BAD : number_parse(&reader->style, word, false, count);
    if (status == NUMBER_AMBIGUOUS)
        lines_skip(&reader->lines, "the comma in %.*s may mark thousands or decimals", STR_ARG(word));
    else if (status == NUMBER_BAD)
        lines_skip(&reader->lines, "it does not end in %s", reader->is_diff ? "two counts" : "a count");
    return status == NUMBER_OK || status == NUMBER_ASSUMED;
}

// The usual end of a line, one space and a few digits, needs no locale. Comments, quotes and indents start below '0'.
static bool take_plain_count(Str *line, double *count) {
    uint64_t value = 0, scale = 1;
    size_t end = line->len;
    for (; end > 2 && scale < 1000000000000000u && line->ptr[end - 1] >= '0' && line->ptr[end - 1] <= '9'; scale *= 10)
        value += scale * (uint64_t)(line->ptr[--end] - '0');
    if (scale == 1 || line->ptr[end - 1] != ' ' || line->ptr[end - 2] <= ' ' || line->ptr[0] <= '/')
        return false;
    line->len = end - 1;
    *count = (double)value;
    return true;
}

static bool take_counts(Reader *reader, Str *line, double *before, double *after) {
    if (!take_plain_count(line, after)) {
        *line = clean_line(*line);
        if (is_comment(*line) || !take_count(reader, line, after))
            return false;
    }
    if (reader->is_diff && !take_plain_count(line, before) && !take_count(reader, line, before))
        return false;
    if (!line->len)
        lines_skip(&reader->lines, "a count has no stack");
    return line->len > 0;
}

static void read_lines(Reader *reader) {
    for (Str line; lines_next(&reader->lines, &line);) {
        double before = 0, after;
        if (!take_counts(reader, &line, &before, &after))
            continue;
        FoldedStack *stack = folded_stack_parse(&reader->stacks, &reader->frames, line);
        stack->before += before;
        stack->after += after;
    }
}

// The stacks are distinct already, so they need no tally.
static bool emit_stacks(const Reader *reader) {
    Builder *builder = reader->frames.builder;
    CountEvents events = counts_add_events(&reader->frames, reader->is_diff, STR("samples"), UNIT_SAMPLES);
    bool any = false;
    for (size_t i = 0; i < reader->stacks.known.count; i++) {
        const FoldedStack *row = &reader->stacks.known.items[i];
        any |= counts_add(builder, events.before, row->stack, row->thread, row->before);
        any |= counts_add(builder, events.after, row->stack, row->thread, row->after);
    }
    return any;
}

static bool folded_load(const Load *load, Error *error) {
    Survey survey = survey_lines(lines_open_head(load->input));
    // The first lines of a sorted file may all end in the same numbered name.
    if (survey_shows_diff(&survey) && input_head(load->input).len < load->input->size)
        survey = survey_lines(lines_open(load->input, load->progress));
    Reader reader = {.lines = lines_open(load->input, load->progress),
                     .frames = frames_open(load),
                     .is_diff = survey_shows_diff(&survey),
                     .style = survey.style};
    read_lines(&reader);

    bool ok =
        emit_stacks(&reader) || lines_fail_empty(&reader.lines, "stacks with a count above zero",
                                                 "write each line as `main;work 1234`, without thousands marks", error);
    folded_stacks_free(&reader.stacks);
    frames_close(&reader.frames);
    return lines_close(&reader.lines, load->builder, error) && ok;
}

const Format folded_format = {.name = "folded",
                              .summary = "collapsed stacks, with one count or two",
                              .sniff = folded_sniff,
                              .load = folded_load,
                              .grows = true,
                              .write = folded_write,
                              .extension = ".folded"};
