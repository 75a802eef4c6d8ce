// The maps that bpftrace prints, as text or with -f json: `@NAME[KEY, ...]: VALUE`, where a key that is a stack has a
// frame on each line. Each map with stacks is an event.
//
// Nothing says which key is the kernel's stack, and many entries have only one. So a first pass finds that out.
#include "core/model/name_parts.h"
#include "loaders/formats/common/stack_sums.h"
#include "loaders/formats/stacks/ebpf_stack.h"
#include "loaders/input/json_scan.h"
#include "loaders/input/lines.h"
#include "loaders/input/numbers.h"

#define MAX_KEYS 64

typedef struct {
    uint64_t stack_keys, kernel_keys; // A bit for each key.
    size_t entries;
    double last_value;
    bool printed_again, has_histograms, has_statistics, has_other_keys;
    StackSums sums;
} BpfMap;

typedef struct {
    Builder *builder;
    Lines lines;
    bool is_surveying;
    StrPool names;
    VEC(BpfMap) maps; // For each of `names`.
    EbpfStack stack;

    // The entry that is being read.
    enum {
        ENTRY_NONE,
        ENTRY_IN_KEYS,
        ENTRY_IN_HISTOGRAM
    } state;
    StrId map;
    StrBuf keys, scratch;
    double bucket_counts;
} BpfReader;

// Entries

// Adds the frames of the stacks among `wanted`, a set of keys, and returns the first key that is a word. Frames have
// lines of their own; the other keys stand on the first line and on those that start with a comma.
static Str read_keys(BpfReader *reader, BpfMap *map, uint64_t wanted) {
    Str word = {0};
    size_t key = 0;
    bool is_first = true;
    for (Str rest = strbuf_str(&reader->keys); rest.len; is_first = false) {
        Str line = str_trim(str_cut(&rest, '\n'));
        uint64_t bit = (uint64_t)1 << MIN(key, MAX_KEYS - 1);
        if (is_first || str_starts(line, ",")) {
            for (size_t i = 0; i < line.len; i++)
                if (line.ptr[i] == ',')
                    key++;
            while (line.len) {
                Str text = str_trim(str_cut(&line, ','));
                if (!word.len && !number_like(text))
                    word = text;
                else
                    map->has_other_keys |= text.len > 0;
            }
        } else if (line.len && reader->is_surveying) {
            map->stack_keys |= bit;
            map->kernel_keys |= !(map->kernel_keys & bit) && ebpf_frame_shows_kernel(line) ? bit : 0;
        } else if (line.len && wanted & bit) {
            ebpf_stack_add(&reader->stack, line);
        }
    }
    return word;
}

static void add_entry(BpfReader *reader, double value) {
    BpfMap *map = &reader->maps.items[reader->map];
    reader->state = ENTRY_NONE;
    Str process = read_keys(reader, map, map->kernel_keys);
    if (reader->is_surveying || !map->stack_keys) {
        if (reader->is_surveying)
            map->entries++;
        return;
    }
    size_t kernel_frames = reader->stack.pending.count;
    read_keys(reader, map, ~map->kernel_keys);
    StackId stack = ebpf_stack_take(&reader->stack, NO_ID, kernel_frames);
    ThreadId thread = process.len ? builder_thread(reader->builder, NO_ID, NO_ID, process, process) : NO_ID;
    tally_add_count(&map->sums, stack, thread, value);
    // A map of plain numbers is printed in rising order.
    map->printed_again |= value < map->last_value && !map->has_statistics && !map->has_histograms;
    map->last_value = value;
}

static void begin_entry(BpfReader *reader, Str map) {
    reader->map = strpool_add(&reader->names, map);
    while (reader->maps.count <= reader->map)
        vec_push(&reader->maps, (BpfMap){0});
    strbuf_truncate(&reader->keys, 0);
    reader->state = ENTRY_IN_KEYS;
}

static void drop_entry(BpfReader *reader, const char *why) {
    if (reader->maps.items[reader->map].stack_keys)
        lines_skip(&reader->lines, "the entry that ends here %s", why);
    else if (reader->is_surveying)
        reader->maps.items[reader->map].entries++;
    reader->state = ENTRY_NONE;
}

// Text

static void end_entry(BpfReader *reader) {
    if (reader->state == ENTRY_IN_HISTOGRAM && reader->bucket_counts > 0)
        add_entry(reader, reader->bucket_counts);
    else if (reader->state != ENTRY_NONE)
        drop_entry(reader, "has no value");
}

static bool parse_count(Str text, double *count) {
    return number_parse(&(NumberStyle){0}, str_trim(text), true, count) == NUMBER_OK;
}

// A number; stats()'s "count 6, average 2, total 12"; or nothing, before the rows of a histogram.
static void read_value(BpfReader *reader, Str text) {
    BpfMap *map = &reader->maps.items[reader->map];
    size_t total = str_find(text, "total ");
    if (total != STR_NOT_FOUND) {
        map->has_statistics = true;
        text = str_skip(text, total + strlen("total "));
        str_eat(&text, "= ");
        text = str_cut(&text, '}');
    }
    double value;
    if (!str_trim(text).len) {
        reader->state = ENTRY_IN_HISTOGRAM;
        reader->bucket_counts = 0;
    } else if (parse_count(text, &value)) {
        add_entry(reader, value);
    } else {
        drop_entry(reader, "has a value that is no count");
    }
}

// "[4K, 8K)    12 |@@@@    |".
static bool read_bucket(BpfReader *reader, Str text) {
    Str figures = str_trim(str_cut(&text, '|'));
    double count;
    if (!text.len || !parse_count(str_skip(figures, str_find_last_char(figures, ' ')), &count))
        return false;
    reader->bucket_counts += count;
    reader->maps.items[reader->map].has_histograms = true;
    return true;
}

// A frame may hold "]:" too, as in "[with T = int]::f", but it neither opens an entry nor starts with punctuation.
static void read_key_line(BpfReader *reader, Str text, bool is_first) {
    bool may_close = is_first || str_starts(text, ",") || str_starts(text, "]");
    size_t close = may_close ? str_find_last_char(text, ']') : STR_NOT_FOUND;
    if (close != STR_NOT_FOUND && !str_starts(str_skip(text, close), "]:"))
        close = STR_NOT_FOUND;
    strbuf_add(&reader->keys, str_slice(text, 0, close));
    strbuf_add_char(&reader->keys, '\n');
    if (close != STR_NOT_FOUND)
        read_value(reader, str_skip(text, close + 2));
}

// The length of the "@NAME" that opens an entry, or 0.
static size_t map_name_length(Str text) {
    size_t length = 1;
    while (length < text.len && name_is_word_byte(text.ptr[length]))
        length++;
    Str rest = str_skip(text, length);
    return str_starts(text, "@") && (str_starts(rest, "[") || str_starts(rest, ":")) ? length : 0;
}

// JSON

// A number, {"count": 6, "average": 2, "total": 12}, or a histogram's [{"min": 0, "max": 1, "count": 3}, ...].
static bool read_json_value(BpfMap *map, JsonScan scan, double *value) {
    char first = scan_peek(&scan);
    map->has_statistics |= first == '{';
    map->has_histograms |= first == '[';
    if (first == '{')
        scan = scan_find(scan, "total");
    if (first != '[')
        return scan_number(&scan, value) && *value >= 0;
    *value = 0;
    for (scan_enter(&scan, '['); scan_element(&scan);)
        *value += scan_find_number(scan_defer(&scan), "count");
    return *value >= 0;
}

static void read_json_map(BpfReader *reader, Str name, JsonScan *scan) {
    if (!scan_enter(scan, '{')) {
        begin_entry(reader, name);
        drop_entry(reader, "has no keys");
        return;
    }
    for (Str key; scan_member(scan, &key);) {
        begin_entry(reader, name);
        JsonScan quoted = {.text = {key.ptr - 1, key.len + 2}};
        strbuf_add(&reader->keys, scan_text(&quoted, &reader->scratch));
        double value;
        if (read_json_value(&reader->maps.items[reader->map], scan_defer(scan), &value))
            add_entry(reader, value);
        else
            drop_entry(reader, "has a value that is no count");
    }
}

static bool is_json_map(Str text) {
    JsonScan data = scan_find((JsonScan){.text = text}, "data");
    Str name;
    return scan_enter(&data, '{') && scan_member(&data, &name) && str_starts(name, "@");
}

static void read_json(BpfReader *reader, Str text) {
    JsonScan data = scan_find((JsonScan){.text = text}, "data");
    scan_enter(&data, '{');
    for (Str name; scan_member(&data, &name);)
        read_json_map(reader, name, &data);
    if (data.failed)
        lines_skip(&reader->lines, "its JSON is damaged or cut short");
}

// The file

static bool is_greeting(Str text) {
    return str_starts(text, "Attaching ") || str_starts(text, "Attached ") ||
           (str_starts(text, "{") && str_contains(str_slice(text, 0, 40), "\"attached_probes\""));
}

static void read_line(BpfReader *reader, Str line) {
    str_eat(&line, "^C");
    Str text = str_trim(line);
    if (!text.len || (reader->state == ENTRY_IN_HISTOGRAM && read_bucket(reader, text)))
        return;
    size_t name = map_name_length(text);
    if (reader->state == ENTRY_IN_KEYS && !name) {
        read_key_line(reader, text, false);
        return;
    }
    if (!name && reader->state == ENTRY_NONE && str_ends(text, "|"))
        return; // A row of a histogram that has no keys, and has been counted.
    end_entry(reader);
    if (name)
        begin_entry(reader, str_slice(text, 0, name));
    if (name && text.ptr[name] == '[')
        read_key_line(reader, str_skip(text, name + 1), true);
    else if (name)
        drop_entry(reader, "has no keys");
    else if (is_json_map(text))
        read_json(reader, text);
    else if (!is_greeting(text))
        lines_skip(&reader->lines, "it is no part of a map");
}

static void read_lines(BpfReader *reader, const Load *load) {
    reader->lines = lines_open(load->input, load->progress);
    reader->lines.plain_spaces = true;
    for (Str line; lines_next(&reader->lines, &line);)
        read_line(reader, line);
    end_entry(reader);
}

static void emit_map(Builder *builder, const BpfMap *map, Str name) {
    bool is_unnamed = str_is(name, "@");
    EventId event =
        builder_event(builder, is_unnamed ? STR("samples") : name, is_unnamed ? UNIT_SAMPLES : UNIT_EVENTS, 0);
    stack_sums_emit(&map->sums, builder, event);
    if (map->has_other_keys)
        builder_note(builder, "%.*s is summed over its keys other than stacks and the first word.", STR_ARG(name));
    if (map->has_histograms || map->has_statistics)
        builder_note(builder, "Of each entry of %.*s, only the %s is read.", STR_ARG(name),
                     map->has_histograms ? "histogram's count" : "total");
    if (map->printed_again)
        builder_note(builder,
                     "%.*s seems to be printed more than once. Its sum is right only if it was cleared each time.",
                     STR_ARG(name));
}

static bool emit_maps(const BpfReader *reader) {
    size_t emitted = 0, skipped = 0;
    for (StrId id = 0; id < reader->maps.count; id++) {
        const BpfMap *map = &reader->maps.items[id];
        if (map->sums.rows.count)
            emit_map(reader->builder, map, strpool_str(&reader->names, id));
        if (map->sums.rows.count > 0)
            emitted++;
        skipped += map->stack_keys ? 0 : map->entries;
    }
    if (skipped)
        builder_note(reader->builder, "Entries of maps that have no stack among their keys are skipped: %zu.", skipped);
    return emitted;
}

static bool bpftrace_load(const Load *load, Error *error) {
    BpfReader reader = {.builder = load->builder, .stack.frames.builder = load->builder, .is_surveying = true};
    builder_source(load->builder)->platform = PLATFORM_LINUX;
    read_lines(&reader, load);
    lines_free(&reader.lines);
    reader.is_surveying = false;
    read_lines(&reader, load);
    bool ok =
        emit_maps(&reader) ||
        error_set(error, "count stacks, as in: bpftrace -e 'profile:hz:99 { @[comm, kstack, ustack] = count(); }'",
                  "this output of bpftrace has no map with a stack as its key");
    for (size_t i = 0; i < reader.maps.count; i++)
        stack_sums_free(&reader.maps.items[i].sums);
    vec_free(&reader.maps);
    strpool_free(&reader.names);
    strbuf_free(&reader.keys);
    strbuf_free(&reader.scratch);
    ebpf_stack_free(&reader.stack);
    return lines_close(&reader.lines, load->builder, error) && ok;
}

static Sniff bpftrace_sniff(const Input *input) {
    Lines lines = lines_open_head(input);
    bool found = false;
    for (Str line; !found && lines_next(&lines, &line);) {
        str_eat(&line, "^C");
        Str text = str_trim(line);
        size_t name = map_name_length(text);
        found = (name && text.ptr[name] == '[' &&
                 (str_ends(text, "[") || str_ends(text, ",") || str_contains(text, "]: "))) ||
                (is_greeting(text) && str_contains(text, "probe")) ||
                (str_starts(text, "{\"type\"") && is_json_map(text));
    }
    lines_free(&lines);
    return found ? SNIFF_LIKELY : SNIFF_NO;
}

const Format bpftrace_format = {
    .name = "bpftrace", .summary = "bpftrace's maps of stacks", .sniff = bpftrace_sniff, .load = bpftrace_load};
