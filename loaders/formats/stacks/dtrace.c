// Stacks as DTrace and blondie print them: a frame on each line from the innermost, then a line with only the count.
#include "core/base/bounds.h"
#include "loaders/formats/common/counts.h"
#include "loaders/input/lines.h"
#include "loaders/input/numbers.h"

typedef struct {
    Lines lines;
    Frames frames;
    Counts counts;
    IdVec pending; // Innermost first.
    bool indented; // Frames are indented, which tells them from DTrace's own messages.
} Reader;

typedef struct {
    size_t lines, frames, indented_frames, stacks;
} Survey;

static bool is_indented(Str line) {
    return line.len && (line.ptr[0] == ' ' || line.ptr[0] == '\t');
}

static bool looks_like_frame(Str text) {
    uint64_t address;
    return str_find_char(text, '`') != STR_NOT_FOUND || number_parse_address(text, &address);
}

static Survey survey_head(const Input *input) {
    Survey survey = {0};
    Lines lines = lines_open_head(input);
    bool has_frame = false;
    for (Str line; lines_next(&lines, &line);) {
        Str text = str_trim(line);
        if (text.len > 0)
            survey.lines++;
        if (text.len && number_digits(text) == text.len) {
            if (has_frame)
                survey.stacks++;
            has_frame = false;
        } else if (looks_like_frame(text)) {
            survey.frames++;
            if (is_indented(line))
                survey.indented_frames++;
            has_frame = true;
        }
    }
    lines_free(&lines);
    return survey;
}

static Sniff dtrace_sniff(const Input *input) {
    Survey survey = survey_head(input);
    return survey.stacks && (survey.frames + survey.stacks) * 5 >= survey.lines * 2 ? SNIFF_LIKELY : SNIFF_NO;
}

// The column headings, the row of the probe that ended the run ("  8  35077  :tick-60s"), and dtrace's remarks.
static bool is_banner(Str text) {
    size_t cpu = number_digits(text);
    bool is_probe = cpu && cpu < text.len && text.ptr[cpu] == ' ' && number_digits(str_trim(str_skip(text, cpu))) &&
                    str_find_char(text, ':') != STR_NOT_FOUND;
    return is_probe || (str_starts(text, "CPU ") && str_ends(text, "FUNCTION:NAME")) || str_starts(text, "dtrace:") ||
           text.ptr[0] == '#';
}

static void finish_stack(Reader *reader, double count) {
    StackId stack = NO_ID;
    while (reader->pending.count)
        stack = builder_stack(reader->frames.builder, stack, vec_pop(&reader->pending));
    tally_add_count(&reader->counts.after, stack, NO_ID, count);
}

static void drop_stack(Reader *reader) {
    if (reader->pending.count)
        lines_skip(&reader->lines, "the stack that ends here has no count");
    reader->pending.count = 0;
}

// A blank line ends nothing: DTrace prints one between the kernel's and the user's part of a stack.
static void read_line(Reader *reader, Str line) {
    Str text = str_trim(line);
    double count;
    if (!text.len)
        return;
    if (number_digits(text) && number_parse(&(NumberStyle){0}, text, true, &count) == NUMBER_OK) {
        finish_stack(reader, count);
    } else if (is_banner(text)) {
        return;
    } else if (reader->indented && !is_indented(line) && !(reader->lines.number == 1 && looks_like_frame(text))) {
        lines_skip(&reader->lines, "it is neither a frame nor a count");
    } else if (reader->pending.count <= LIMIT_STACK_DEPTH) {
        LocationId location = frames_parse_in_stack(&reader->frames, text, reader->pending.count > 0);
        vec_push(&reader->pending, location);
    }
}

static bool dtrace_load(const Load *load, Error *error) {
    Survey survey = survey_head(load->input);
    Reader reader = {.lines = lines_open(load->input, load->progress),
                     .frames = frames_open(load),
                     .indented = survey.indented_frames * 2 >= survey.frames};
    reader.lines.plain_spaces = true;
    builder_source(load->builder)->sampling.recorder = RECORDER_DTRACE;
    for (Str line; lines_next(&reader.lines, &line);)
        read_line(&reader, line);
    drop_stack(&reader);

    bool ok = !counts_empty(&reader.counts) ||
              lines_fail_empty(&reader.lines, "stacks", "each stack must end in a line with only its count", error);
    counts_finish(&reader.counts, &reader.frames, STR("samples"), UNIT_SAMPLES);
    vec_free(&reader.pending);
    frames_close(&reader.frames);
    return lines_close(&reader.lines, load->builder, error) && ok;
}

const Format dtrace_format = {
    .name = "dtrace", .summary = "stacks from DTrace or blondie", .sniff = dtrace_sniff, .load = dtrace_load};
