// The format of callgrind and cachegrind, which Xdebug, pyprof2calltree and others write too: `key: value` headers,
// `key=name` lines that say where we are, and lines of positions and costs.
#include "core/base/match.h"
#include "loaders/formats/callgrind/call_graph.h"
#include "loaders/formats/common/marks.h"
#include "loaders/input/lines.h"
#include "loaders/input/numbers.h"

#define MAX_POSITIONS 3
#define MAX_EVENTS 64

// "(12) name" defines a number that "(12)" repeats. Objects, files and functions are numbered apart.
typedef enum {
    NAMES_OF_OBJECTS,
    NAMES_OF_FILES,
    NAMES_OF_FUNCTIONS,
    NAME_KINDS
} NameKind;

typedef struct {
    StrId name;
    GraphCosts costs;
    double sum, stated_sum;
} CostColumn;

typedef struct {
    const Load *load;
    Builder *builder;
    Lines lines;
    IdMap numbered[NAME_KINDS]; // To builder strings.
    CostGraph graph;
    IdMap functions; // By object and name.
    VEC(CostColumn) events;
    IdVec columns; // The event of each column. The parts of a file may differ in them.
    size_t position_count, line_position;
    uint64_t positions[MAX_POSITIONS];

    StrId object, function_file, file, called_object, called_file; // The last two are NO_ID if not given.
    uint32_t function, callee;
    bool in_call; // The next costs are those of the calls that were just counted.
    uint64_t calls;

    StrId command;
    uint32_t pid, tid;
    bool by_callgrind, has_calls, is_complete;
    size_t threads, negative_costs;
} Callgrind;

static Str text_of(const Callgrind *reader, StrId id) {
    return strpool_str(&builder_recording(reader->builder)->strings, id);
}

static Str take_word(Str *text) {
    *text = str_trim(*text);
    size_t end = 0;
    while (end < text->len && text->ptr[end] != ' ' && text->ptr[end] != '\t')
        end++;
    Str word = str_slice(*text, 0, end);
    *text = str_skip(*text, end);
    return word;
}

static bool parse_whole(Str word, uint64_t *value) {
    return number_parse_address(word, value) || str_to_u64(word, 10, value);
}

// Names

static StrId read_name(Callgrind *reader, NameKind kind, Str text) {
    Str name = text;
    uint64_t number;
    bool is_numbered = str_eat(&name, "(") && parse_whole(str_cut(&name, ')'), &number);
    name = is_numbered ? str_trim(name) : text;
    StrId id = builder_string(reader->builder, str_is(name, "???") ? (Str){0} : name);
    if (is_numbered && name.len)
        idmap_set(&reader->numbered[kind], number, id);
    else if (is_numbered)
        id = idmap_get(&reader->numbered[kind], number);
    if (id == NO_ID)
        lines_skip(&reader->lines, "the name %.*s has not been defined", STR_ARG(text));
    return id == NO_ID ? 0 : id;
}

// callgrind adds 'LEVEL to a function that recurses and, with --separate-callers, 'CALLER. In the graph these stay
// apart, which makes its paths more exact.
static Str without_context(Str name) {
    size_t depth = 0;
    for (size_t i = 1; i < name.len; i++) {
        if (name.ptr[i] == '\'' && (!depth || number_digits(str_skip(name, i + 1)) == name.len - i - 1))
            return str_slice(name, 0, i);
        if (name.ptr[i] == '<' && !str_ends(str_slice(name, 0, i), "operator") && name.ptr[i - 1] != '<')
            depth++;
        if (depth && name.ptr[i] == '>')
            depth--;
    }
    return name;
}

static uint32_t find_function(Callgrind *reader, StrId object, StrId file, StrId name) {
    uint32_t id = idmap_intern(&reader->functions, hash_pair(object, name), (uint32_t)reader->graph.functions.count);
    if (id < reader->graph.functions.count)
        return id;
    Location location = {.module = NO_ID, .file = file};
    if (object)
        location.module = builder_module(reader->builder, &(Module){.kind = MODULE_LABEL, .path = object});
    Str text = reader->by_callgrind ? without_context(text_of(reader, name)) : text_of(reader, name);
    if (!text.len || number_parse_address(text, &location.address)) {
        location.flags = text.len ? LOCATION_HAS_ADDRESS : 0;
        location.cause = CAUSE_UNNAMED_IN_INPUT;
    } else {
        marks_name_foreign(reader->builder, &location, str_slice(text, 0, str_find(text, "@@")));
    }
    vec_push(&reader->graph.functions, location);
    return id;
}

static void read_function(Callgrind *reader, Str value) {
    reader->file = reader->function_file;
    reader->function =
        find_function(reader, reader->object, reader->file, read_name(reader, NAMES_OF_FUNCTIONS, value));
}

// A callee is in the caller's object and file unless the lines before it say otherwise.
static void read_callee(Callgrind *reader, Str value) {
    reader->callee = find_function(reader, reader->called_object != NO_ID ? reader->called_object : reader->object,
                                   reader->called_file != NO_ID ? reader->called_file : reader->file,
                                   read_name(reader, NAMES_OF_FUNCTIONS, value));
    reader->called_object = reader->called_file = NO_ID;
}

static bool read_calls(Callgrind *reader, Str value) {
    reader->in_call = reader->has_calls = true;
    if (parse_whole(take_word(&value), &reader->calls))
        return true;
    reader->calls = 0;
    return false;
}

// Jumps cost nothing, but they may define names.
static bool read_place(Callgrind *reader, Str key, Str value) {
    if (str_is(key, "fn"))
        read_function(reader, value);
    else if (str_is(key, "cfn"))
        read_callee(reader, value);
    else if (str_is(key, "calls"))
        return read_calls(reader, value);
    else if (str_is(key, "fl"))
        reader->file = reader->function_file = read_name(reader, NAMES_OF_FILES, value);
    else if (str_is(key, "fi") || str_is(key, "fe"))
        reader->file = read_name(reader, NAMES_OF_FILES, value);
    else if (str_is(key, "cfi") || str_is(key, "cfl"))
        reader->called_file = read_name(reader, NAMES_OF_FILES, value);
    else if (str_is(key, "ob"))
        reader->object = read_name(reader, NAMES_OF_OBJECTS, value);
    else if (str_is(key, "cob"))
        reader->called_object = read_name(reader, NAMES_OF_OBJECTS, value);
    else if (str_is(key, "jfi") || str_is(key, "jfn"))
        read_name(reader, str_is(key, "jfi") ? NAMES_OF_FILES : NAMES_OF_FUNCTIONS, value);
    else
        return str_is(key, "jump") || str_is(key, "jcnd");
    return true;
}

// Costs

// A position is a number, "+N" or "-N" from the last one, or "*" for the same.
static bool read_position(Str word, uint64_t *position) {
    bool rises = str_eat(&word, "+"), falls = !rises && str_eat(&word, "-");
    uint64_t number;
    if (!parse_whole(word, &number))
        return str_is(word, "*");
    if (rises)
        *position = *position + number;
    else if (falls)
        *position = *position - number;
    else
        *position = number;
    return true;
}

// Costs at the end that are zero may be left out, and old versions of cachegrind write a zero as ".".
static bool parse_costs(const Callgrind *reader, Str text, double *costs) {
    for (size_t i = 0; i < reader->columns.count; i++) {
        Str word = take_word(&text);
        uint64_t whole = 0;
        if (!word.len || str_is(word, ".") || parse_whole(word, &whole))
            costs[i] = (double)whole;
        else if (!str_to_double(word, &costs[i]) || costs[i] > 0x1p64)
            return false;
    }
    return !str_trim(text).len;
}

static bool read_costs(Callgrind *reader, Str text) {
    bool is_call = reader->in_call;
    reader->in_call = reader->is_complete = false;
    double costs[MAX_EVENTS];
    memset(costs, 0, reader->columns.count * sizeof *costs);
    for (size_t i = 0; i < reader->position_count; i++)
        if (!read_position(take_word(&text), &reader->positions[i]))
            return false;
    if (!parse_costs(reader, text, costs) || reader->function == NO_ID || (is_call && reader->callee == NO_ID))
        return false;
    uint64_t line = reader->line_position < reader->position_count ? reader->positions[reader->line_position] : 0;
    uint32_t row = call_graph_row(&reader->graph, reader->function, is_call ? reader->callee : NO_ID,
                                  (GraphPlace){reader->file, line < NO_ID && reader->file ? (uint32_t)line : 0});
    reader->graph.rows.items[row].calls += is_call ? reader->calls : 0;
    for (size_t i = 0; i < reader->columns.count; i++) {
        CostColumn *event = &reader->events.items[reader->columns.items[i]];
        if (costs[i] < 0 && !is_call)
            reader->negative_costs++;
        if (costs[i] <= 0)
            continue;
        while (event->costs.count <= row)
            vec_push(&event->costs, 0);
        event->costs.items[row] += costs[i];
        event->sum += is_call ? 0 : costs[i];
    }
    return true;
}

// Headers

static bool read_events(Callgrind *reader, Str text) {
    reader->columns.count = 0;
    for (Str word; (word = take_word(&text)).len;) {
        StrId name = builder_string(reader->builder, word);
        uint32_t event = 0;
        while (event < reader->events.count && reader->events.items[event].name != name)
            event++;
        if (event == MAX_EVENTS || reader->columns.count == MAX_EVENTS)
            return false;
        if (event == reader->events.count)
            vec_push(&reader->events, (CostColumn){.name = name});
        vec_push(&reader->columns, event);
    }
    return true;
}

static void read_position_kinds(Callgrind *reader, Str text) {
    reader->position_count = 0;
    reader->line_position = MAX_POSITIONS;
    for (Str word; reader->position_count < MAX_POSITIONS && (word = take_word(&text)).len; reader->position_count++)
        if (str_is(word, "line"))
            reader->line_position = reader->position_count;
}

static bool read_totals(Callgrind *reader, Str text) {
    double costs[MAX_EVENTS];
    if (!parse_costs(reader, text, costs))
        return false;
    for (size_t i = 0; i < reader->columns.count; i++)
        reader->events.items[reader->columns.items[i]].stated_sum += costs[i];
    return reader->is_complete = true;
}

static bool read_header(Callgrind *reader, Str key, Str value) {
    Words others = WORDS("version", "part", "desc", "event", "summary", "pid", "thread", "cmd", "creator");
    if (str_is(key, "events"))
        return read_events(reader, value);
    if (str_is(key, "totals"))
        return read_totals(reader, value);
    uint32_t tid = reader->tid;
    if (str_is(key, "positions"))
        read_position_kinds(reader, value);
    else if (str_is(key, "creator"))
        reader->by_callgrind = str_starts(value, "callgrind");
    else if (str_is(key, "cmd"))
        reader->command = builder_string(reader->builder, value);
    else if (str_is(key, "pid"))
        number_parse_id(value, &reader->pid);
    else if (str_is(key, "thread") && number_parse_id(value, &reader->tid))
        if (tid != reader->tid)
            reader->threads++;
    return match_any(key, MATCH_WHOLE, others) || str_is(key, "positions");
}

// The length of the lower-case word before a ':' or a '=', or 0.
static size_t key_length(Str line) {
    size_t length = 0;
    while (length < line.len && line.ptr[length] >= 'a' && line.ptr[length] <= 'z')
        length++;
    return length < line.len && (line.ptr[length] == ':' || line.ptr[length] == '=') ? length : 0;
}

static void read_line(Callgrind *reader, Str line) {
    // Xdebug starts each run that it appends with a row of '='.
    if (!line.len || line.ptr[0] == '#' || line.ptr[0] == '=')
        return;
    size_t length = key_length(line);
    Str key = str_slice(line, 0, length), value = str_trim(str_skip(line, length + 1));
    if (!length && !read_costs(reader, line))
        lines_skip(&reader->lines, "it is not a function's position and costs");
    else if (length && !(line.ptr[length] == '=' ? read_place : read_header)(reader, key, value))
        lines_skip(&reader->lines, "%.*s is unknown or malformed", STR_ARG(str_slice(line, 0, MIN(length + 1, 20))));
}

// The file

static EventId add_event(Callgrind *reader, CostColumn *column, uint32_t flags) {
    static const struct {
        const char *name;
        Unit unit;
        double scale;
    } units[] = {{"ns", UNIT_NANOSECONDS, 1},
                 {"Time_(10ns)", UNIT_NANOSECONDS, 10},
                 {"Time_(µs)", UNIT_NANOSECONDS, 1000},
                 {"Memory_(bytes)", UNIT_BYTES, 1}};
    Str name = text_of(reader, column->name);
    Unit unit = UNIT_EVENTS;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (!str_is(name, units[i].name))
            continue;
        unit = units[i].unit;
        for (size_t row = 0; row < column->costs.count; row++)
            column->costs.items[row] *= units[i].scale;
    }
    return builder_event(reader->builder, name, unit, flags | EVENT_MEASURED);
}

static void describe(Callgrind *reader) {
    Builder *builder = reader->builder;
    const CostColumn *first = reader->events.items;
    if (reader->command)
        builder_fact(builder, "Command", "%.*s", STR_ARG(text_of(reader, reader->command)));
    if (reader->has_calls)
        builder_fact(builder, "Paths", "from pairs of caller and callee; those marked inferred are estimates");
    if (reader->by_callgrind && !reader->is_complete)
        builder_note(builder, "The file does not end with its totals, so it is cut short and costs are missing.");
    else if (first->stated_sum > first->sum)
        builder_note(builder, "The file's lines hold %.0f of the %.0f %.*s that it states.", first->sum,
                     first->stated_sum, STR_ARG(text_of(reader, first->name)));
    if (reader->threads > 1)
        builder_note(builder, "The file's threads are summed.");
    if (reader->negative_costs)
        builder_note(builder, "Negative costs, as of memory that was freed, are skipped: %zu.", reader->negative_costs);
}

static bool emit_events(Callgrind *reader, Error *error) {
    Str command = text_of(reader, reader->command), process = str_basename(take_word(&command));
    uint32_t tid = reader->threads == 1 ? reader->tid : NO_ID;
    ThreadId thread = process.len ? builder_thread(reader->builder, reader->pid, tid, process, (Str){0}) : NO_ID;
    uint32_t flags = EVENT_PREFERRED;
    progress_begin(reader->load->progress, "Following calls", reader->events.count);
    for (size_t i = 0; i < reader->events.count; i++) {
        CostColumn *column = &reader->events.items[i];
        if (column->sum <= 0)
            continue;
        if (!call_graph_emit(&reader->graph, &column->costs, add_event(reader, column, flags), thread, reader->load,
                             error))
            return false;
        progress_set(reader->load->progress, i + 1);
        flags = 0;
    }
    if (flags)
        return lines_fail_empty(
            &reader->lines, "costs",
            "let the program end, and with --separate-threads open the files that end in -01 and so on", error);
    describe(reader);
    return true;
}

static bool callgrind_load(const Load *load, Error *error) {
    Callgrind reader = {.load = load,
                        .builder = load->builder,
                        .lines = lines_open(load->input, load->progress),
                        .position_count = 1,
                        .called_object = NO_ID,
                        .called_file = NO_ID,
                        .function = NO_ID,
                        .callee = NO_ID,
                        .pid = NO_ID,
                        .tid = NO_ID};
    reader.lines.plain_spaces = true;
    for (Str line; lines_next(&reader.lines, &line);)
        read_line(&reader, str_trim(line));
    bool ok = emit_events(&reader, error);
    for (size_t i = 0; i < NAME_KINDS; i++)
        idmap_free(&reader.numbered[i]);
    for (size_t i = 0; i < reader.events.count; i++)
        vec_free(&reader.events.items[i].costs);
    call_graph_free(&reader.graph);
    idmap_free(&reader.functions);
    vec_free(&reader.events);
    vec_free(&reader.columns);
    return lines_close(&reader.lines, load->builder, error) && ok;
}

static Sniff callgrind_sniff(const Input *input) {
    Lines lines = lines_open_head(input);
    bool has_events = false, found = false;
    for (Str line; !found && lines.number < 200 && lines_next(&lines, &line);) {
        line = str_trim(line);
        has_events |= str_starts(line, "events:");
        found = str_is(line, "# callgrind format") || (has_events && str_starts(line, "fn="));
    }
    lines_free(&lines);
    return found ? SNIFF_SURE : SNIFF_NO;
}

const Format callgrind_format = {.name = "callgrind",
                                 .summary = "callgrind's or cachegrind's output, with call counts",
                                 .sniff = callgrind_sniff,
                                 .load = callgrind_load};
