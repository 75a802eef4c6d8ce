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
    unsigned fields;
    uint32_t pid, tid;
} LastHeader;

typedef struct {
    Builder *builder;
    Lines lines;
    ScriptStack stack;
    ScriptLayout layout;
    State state;
    EventId event;
    Sample sample;
    LastHeader last;
    IdMap events;        // By name, and by whether samples have periods.
    IdMap process_names; // By pid: the command of the main thread.
    bool looked_ahead;
    size_t samples;
} Reader;

static Sniff perf_script_sniff(const Input *input) {
    ScriptLayout layout = perf_script_find_layout(input);
    if (layout.frames && layout.known_lines * 3 >= layout.lines)
        return SNIFF_LIKELY;
    return layout.timed_headers && layout.timed_headers * 5 >= layout.lines ? SNIFF_MAYBE : SNIFF_NO;
}

static bool is_clock(Str event) {
    return str_starts(event, "cpu-clock") || str_starts(event, "task-clock");
}

static EventId find_event(Reader *reader, const ScriptHeader *header) {
    Str name = header->event.len ? header->event : STR("samples");
    bool has_period = header->fields & SCRIPT_PERIOD;
    uint64_t key = hash_pair(builder_string(reader->builder, name), has_period);
    EventId event = idmap_get(&reader->events, key);
    if (event == NO_ID) {
        Unit unit = UNIT_EVENTS;
        if (!has_period)
            unit = UNIT_SAMPLES;
        else if (is_clock(name))
            unit = UNIT_NANOSECONDS;
        uint32_t flags = (header->fields & SCRIPT_TIME ? EVENT_HAS_TIME : 0u) | (is_clock(name) ? EVENT_TIMER : 0u);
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
        if (line.len && line.ptr[0] != '\t' && perf_script_parse_header(&reader->layout, line, &header) &&
            header.pid == header.tid)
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
    if (remember(&last->event_name, header->event) || last->fields != header->fields || is_first)
        reader->event = find_event(reader, header);
    if (remember(&last->command, header->command) || last->pid != header->pid || last->tid != header->tid || is_first)
        reader->sample.thread = find_thread(reader, header);
    last->fields = header->fields;
    last->pid = header->pid;
    last->tid = header->tid;
    reader->sample.weight = header->fields & SCRIPT_PERIOD ? (double)header->period : 1;
    if (header->fields & SCRIPT_TIME)
        reader->sample.time = header->time;
    reader->state = AFTER_HEADER;
    if (header->frame.len && perf_script_stack_add(&reader->stack, header->frame))
        reader->state = AFTER_SINGLE_FRAME;
}

// -F +metric repeats a sample's header before a figure of its own.
static void read_header(Reader *reader, const ScriptHeader *header) {
    finish_sample(reader);
    if (!str_is(header->event, "metric"))
        begin_sample(reader, header);
}

// The lines of --show-mmap-events and its like are no samples.
static bool read_record(Reader *reader, Str line) {
    size_t start = str_find(line, "PERF_RECORD_");
    if (start == STR_NOT_FOUND || (start && line.ptr[start - 1] != ' '))
        return false;
    finish_sample(reader);
    Str record = str_trim(str_skip(line, start));
    uint64_t lost;
    if (str_eat(&record, "PERF_RECORD_LOST lost ") && str_to_u64(record, 10, &lost))
        builder_source(reader->builder)->lost_records += lost;
    return true;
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
    if (reader->state == BETWEEN_SAMPLES && !reader->layout.has_headers)
        begin_sample(reader, &(ScriptHeader){.pid = NO_ID, .tid = NO_ID});
    if (reader->state == BETWEEN_SAMPLES ||
        (reader->state == AFTER_SINGLE_FRAME && !reader->layout.has_chains && line.ptr[0] != '\t')) {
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

// Mail turns tabs into spaces or drops them. A frame can then pass for a header that has no time, so its place decides.
static bool is_header(const Reader *reader, Str line, ScriptHeader *header) {
    const ScriptLayout *layout = &reader->layout;
    if (!layout->has_headers || !perf_script_parse_header(layout, line, header))
        return false;
    if (header->fields & SCRIPT_TIME)
        return true;
    if (!layout->has_chains)
        return header->frame.len || header->event.len;
    if (layout->has_tabs)
        return (reader->samples || !str_starts(line, "# ")) &&
               (header->frame.len || !perf_script_is_source_place(line));
    return reader->state == BETWEEN_SAMPLES || reader->state == AFTER_HEADER_AND_BLANK ||
           (reader->state != IN_CALL_CHAIN && header->event.len);
}

// After a call chain, the fields that follow the frames stand where the blank line would.
static bool is_trailer(const Reader *reader, Str line) {
    return reader->layout.has_tabs && reader->state != BETWEEN_SAMPLES && line.ptr[0] == ' ' &&
           !str_trim(perf_script_without_trailer(line)).len;
}

static void read_untabbed(Reader *reader, Str line) {
    ScriptHeader header;
    if (is_trailer(reader, line))
        read_blank(reader);
    else if (read_record(reader, line) || perf_script_is_source_code(line))
        return;
    else if (is_header(reader, line, &header))
        read_header(reader, &header);
    else if (line.ptr[0] == '#' && (line.len == 1 || line.ptr[1] == ' '))
        read_comment(reader, line);
    else if (reader->stack.calls.count && perf_script_is_source_place(line))
        perf_script_stack_add_source(&reader->stack, perf_script_without_trailer(line));
    else
        read_frame(reader, line);
}

static void read_line(Reader *reader, Str line) {
    bool expects_frame = reader->state == IN_CALL_CHAIN || reader->state == AFTER_HEADER;
    if (expects_frame && perf_script_stack_add_known(&reader->stack, line))
        reader->state = IN_CALL_CHAIN;
    else if (!str_trim(line).len)
        read_blank(reader);
    else if (line.ptr[0] == '\t')
        read_frame(reader, line);
    else
        read_untabbed(reader, line);
}

static bool perf_script_load(const Load *load, Error *error) {
    Reader reader = {.builder = load->builder,
                     .lines = lines_open(load->input, load->progress),
                     .stack.builder = load->builder,
                     .layout = perf_script_find_layout(load->input),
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
