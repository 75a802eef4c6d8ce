// The text of `perf script`: a header line for each sample, its frames from the innermost, and a blank line.
#include "loaders/formats/common/format.h"
#include "loaders/formats/stacks/perf_script_lines.h"
#include "loaders/formats/stacks/perf_script_stack.h"
#include "loaders/input/lines.h"

typedef enum {
    BETWEEN_SAMPLES,
    AFTER_HEADER,
    AFTER_HEADER_AND_BLANK,
    AFTER_SINGLE_FRAME, // The header line held the sample's only frame.
    IN_CALL_CHAIN
} State;

// Headers mostly repeat the event and the thread of the one before.
typedef struct {
    StrBuf event_name, command;
    bool has_period;
    uint32_t pid, tid;
} LastHeader;

typedef struct {
    Builder *builder;
    Lines lines;
    ScriptStack stack;
    bool has_headers; // False for -F ip,sym,dso, which leaves only blank lines between samples.
    State state;
    EventId event;
    Sample sample;
    LastHeader last;
    IdMap events;        // By name, and by whether samples have periods.
    IdMap process_names; // By pid: the command of the main thread.
    bool looked_ahead;
    size_t samples;
} Reader;

typedef struct {
    size_t lines, timed_headers, other_headers, frames;
} Survey;

static Survey survey_head(const Input *input) {
    Survey survey = {0};
    Lines lines = lines_open_head(input);
    bool after_blank = true;
    for (Str line; lines_next(&lines, &line) && survey.lines < 400;) {
        ScriptHeader header;
        ScriptFrame frame;
        bool is_blank = !str_trim(line).len || line.ptr[0] == '#';
        bool is_header = !is_blank && line.ptr[0] != '\t' && perf_script_parse_header(line, &header);
        survey.lines += !is_blank;
        if (is_header && header.has_time && (header.event.len || header.tid != NO_ID))
            survey.timed_headers++;
        else if (is_header && (after_blank || header.event.len))
            survey.other_headers++;
        Str text = is_header && header.rest.len ? header.rest : line;
        if (!is_blank && perf_script_parse_frame(text, &frame) && frame.has_address)
            survey.frames += frame.file.len || (line.ptr[0] == '\t' && line.len >= 17);
        after_blank = is_blank;
    }
    lines_free(&lines);
    return survey;
}

static Sniff perf_script_sniff(const Input *input) {
    Survey survey = survey_head(input);
    size_t known = survey.timed_headers + survey.other_headers + survey.frames;
    if (survey.frames && known * 3 >= survey.lines)
        return SNIFF_LIKELY;
    return survey.timed_headers && survey.timed_headers * 5 >= survey.lines ? SNIFF_MAYBE : SNIFF_NO;
}

static bool is_clock(Str event) {
    return str_starts(event, "cpu-clock") || str_starts(event, "task-clock");
}

static EventId find_event(Reader *reader, const ScriptHeader *header) {
    Str name = header->event.len ? header->event : STR("samples");
    uint64_t key = hash_pair(builder_string(reader->builder, name), header->has_period);
    EventId event = idmap_get(&reader->events, key);
    if (event == NO_ID) {
        Unit unit = !header->has_period ? UNIT_SAMPLES : is_clock(name) ? UNIT_NANOSECONDS : UNIT_EVENTS;
        uint32_t flags = (header->has_time ? EVENT_HAS_TIME : 0u) | (is_clock(name) ? EVENT_TIMER : 0u);
        event = builder_event(reader->builder, name, unit, flags);
        idmap_set(&reader->events, key, event);
    }
    return event;
}

// A thread can be sampled before its main thread is. One pass over the rest then finds the names of all processes.
static void look_ahead(Reader *reader) {
    Lines ahead = lines_ahead(&reader->lines);
    ScriptHeader header;
    for (Str line; lines_next(&ahead, &line);)
        if (line.len && line.ptr[0] != '\t' && perf_script_parse_header(line, &header) && header.pid == header.tid)
            idmap_intern(&reader->process_names, header.pid, builder_string(reader->builder, header.command));
    lines_free(&ahead);
    reader->looked_ahead = true;
}

static ThreadId find_thread(Reader *reader, const ScriptHeader *header) {
    Builder *builder = reader->builder;
    if (header->pid == NO_ID)
        return header->command.len || header->tid != NO_ID
                   ? builder_thread(builder, NO_ID, header->tid, header->command, header->command)
                   : NO_ID;
    if (header->pid == header->tid)
        idmap_set(&reader->process_names, header->pid, builder_string(builder, header->command));
    if (!reader->looked_ahead && idmap_get(&reader->process_names, header->pid) == NO_ID)
        look_ahead(reader);
    StrId name = idmap_get(&reader->process_names, header->pid);
    Str process = name == NO_ID ? header->command : strpool_str(&builder_recording(builder)->strings, name);
    return builder_thread(builder, header->pid, header->tid, process, header->command);
}

static bool remember(StrBuf *last, Str text) {
    if (str_equal(strbuf_str(last), text))
        return false;
    strbuf_truncate(last, 0);
    strbuf_add(last, text);
    return true;
}

static void finish_sample(Reader *reader) {
    if (reader->state == BETWEEN_SAMPLES)
        return;
    bool is_single = reader->state == AFTER_SINGLE_FRAME;
    StackId root = is_single ? builder_broken_root(reader->builder, CAUSE_NO_CALL_GRAPH, NO_ID) : NO_ID;
    reader->sample.stack = perf_script_stack_take(&reader->stack, root);
    builder_sample(reader->builder, reader->event, &reader->sample);
    reader->samples++;
    reader->state = BETWEEN_SAMPLES;
}

static void begin_sample(Reader *reader, const ScriptHeader *header) {
    LastHeader *last = &reader->last;
    bool is_first = reader->event == NO_ID;
    if (remember(&last->event_name, header->event) || last->has_period != header->has_period || is_first)
        reader->event = find_event(reader, header);
    if (remember(&last->command, header->command) || last->pid != header->pid || last->tid != header->tid || is_first)
        reader->sample.thread = find_thread(reader, header);
    last->has_period = header->has_period;
    last->pid = header->pid;
    last->tid = header->tid;
    reader->sample.weight = header->has_period ? (double)header->period : 1;
    if (header->has_time)
        reader->sample.time = header->time;
    reader->state = AFTER_HEADER;
    // A tracepoint's fields may end in brackets as a frame does, but they do not start with an address.
    ScriptFrame frame;
    if (header->rest.len && perf_script_parse_frame(header->rest, &frame) && frame.has_address &&
        perf_script_stack_add(&reader->stack, header->rest))
        reader->state = AFTER_SINGLE_FRAME;
}

static void read_header(Reader *reader, const ScriptHeader *header) {
    finish_sample(reader);
    Str record = header->event.len ? header->event : header->rest;
    uint64_t lost;
    if (!str_starts(record, "PERF_RECORD_"))
        begin_sample(reader, header);
    else if (str_eat(&record, "PERF_RECORD_LOST lost ") && str_to_u64(record, 10, &lost))
        builder_source(reader->builder)->lost_records += lost;
}

// "# hostname : build7", from --header.
static void read_comment(Reader *reader, Str line) {
    Builder *builder = reader->builder;
    Str value = str_skip(line, 1), key = str_trim(str_cut(&value, ':'));
    value = str_trim(value);
    if (str_is(key, "hostname"))
        builder_source(builder)->host = builder_string(builder, value);
    else if (str_is(key, "os release"))
        builder_source(builder)->kernel_release = builder_string(builder, value);
    else if (str_is(key, "arch"))
        builder_source(builder)->architecture = builder_string(builder, value);
    else if (str_is(key, "cmdline") && !reader->samples)
        builder_fact(builder, "Command", "%.*s", STR_ARG(value));
}

static void read_blank(Reader *reader) {
    if (reader->state == AFTER_HEADER || reader->state == AFTER_HEADER_AND_BLANK)
        reader->state = AFTER_HEADER_AND_BLANK;
    else
        finish_sample(reader);
}

static void read_frame(Reader *reader, Str line) {
    if (reader->state == BETWEEN_SAMPLES && !reader->has_headers)
        begin_sample(reader, &(ScriptHeader){.pid = NO_ID, .tid = NO_ID});
    if (reader->state == BETWEEN_SAMPLES) {
        lines_skip(&reader->lines, "no sample starts here");
        return;
    }
    // What followed the event was then a data address or a tracepoint's fields.
    if (reader->state == AFTER_SINGLE_FRAME)
        reader->stack.calls.count = 0;
    reader->state = IN_CALL_CHAIN;
    if (!perf_script_stack_add(&reader->stack, line))
        lines_skip(&reader->lines, "it is not a frame");
}

// A source line is indented by two spaces, and is "file.c:12" or, where there is none, "module[address]".
static bool is_source_line(const Reader *reader, Str line) {
    if (!reader->stack.calls.count || line.len < 4 || !str_starts(line, "  ") || line.ptr[2] == ' ')
        return false;
    str_eat_suffix(&line, " (inlined)");
    size_t colon = str_find_last_char(line, ':');
    uint64_t number;
    return str_ends(line, "]") || str_is(line, "  ??:?") ||
           (colon != STR_NOT_FOUND && str_to_u64(str_skip(line, colon + 1), 10, &number));
}

// Mail turns tabs into spaces or drops them, so the indent alone does not tell a header from a frame.
static bool is_header(const Reader *reader, Str line, ScriptHeader *header) {
    if (line.ptr[0] == '\t' || !reader->has_headers || !perf_script_parse_header(line, header))
        return false;
    return header->has_time || reader->state == BETWEEN_SAMPLES || reader->state == AFTER_HEADER_AND_BLANK ||
           (reader->state != IN_CALL_CHAIN && header->event.len);
}

static void read_line(Reader *reader, Str line) {
    ScriptHeader header;
    bool expects_frame = reader->state == IN_CALL_CHAIN || reader->state == AFTER_HEADER;
    if (expects_frame && perf_script_stack_add_known(&reader->stack, line))
        reader->state = IN_CALL_CHAIN;
    else if (!str_trim(line).len)
        read_blank(reader);
    else if (line.ptr[0] == '#' && (line.len == 1 || line.ptr[1] == ' '))
        read_comment(reader, line);
    else if (is_source_line(reader, line))
        perf_script_stack_add_source(&reader->stack, line);
    else if (is_header(reader, line, &header))
        read_header(reader, &header);
    else
        read_frame(reader, line);
}

static bool perf_script_load(const Load *load, Error *error) {
    Survey survey = survey_head(load->input);
    Reader reader = {.builder = load->builder,
                     .lines = lines_open(load->input, load->progress),
                     .stack.builder = load->builder,
                     .has_headers = survey.timed_headers || survey.other_headers || !survey.frames,
                     .event = NO_ID};
    builder_source(load->builder)->platform = PLATFORM_LINUX;
    reader.lines.plain_spaces = true;
    for (Str line; lines_next(&reader.lines, &line);)
        read_line(&reader, line);
    finish_sample(&reader);

    bool ok = reader.samples || lines_fail_empty(&reader.lines, "samples", "save it with `perf script > FILE`", error);
    perf_script_stack_free(&reader.stack);
    strbuf_free(&reader.last.event_name);
    strbuf_free(&reader.last.command);
    idmap_free(&reader.events);
    idmap_free(&reader.process_names);
    return lines_close(&reader.lines, load->builder, error) && ok;
}

const Format perf_script_format = {
    .name = "perf-script", .summary = "the text of perf script", .sniff = perf_script_sniff, .load = perf_script_load};
